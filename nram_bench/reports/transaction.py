"""Changing several files of a folder at once: all of them, or none.

New contents and copies of the old are first written to a hidden folder, where a full disk does no harm.
Only then are files renamed into place. If that is cut short, the copies are put back, now or next time.
"""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from nram_bench.errors import InputError

_STAGE = ".publishing"
_STARTED = "started"  # While this file is there, the folder may be half changed.


@contextmanager
def lock_folder(folder: Path) -> Iterator[None]:
    """Keep other commands from publishing in the folder, and undo what a killed one left half done."""
    created = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / f"{_STAGE}.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another command is publishing in {folder}. Wait for it to end.") from None
    try:
        _roll_back(folder)
        yield
    finally:
        with suppress(OSError):
            os.unlink(lock.lock_file)
        lock.release()
        if created:
            with suppress(OSError):
                folder.rmdir()  # Only if nothing was written.


def change_files(folder: Path, files: Mapping[str, bytes], removed: Iterable[str]) -> None:
    """Write and remove files, by their paths within a folder that is locked."""
    stage = folder / _STAGE
    removed = list(removed)
    try:
        for name, content in files.items():
            _write(stage / "new" / name, content)
        for name in (*files, *removed):
            if (folder / name).exists():
                _write(stage / "old" / name, (folder / name).read_bytes())
            else:
                _write(stage / "absent" / name, b"")
        _write(stage / _STARTED, b"")
        for name in files:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(stage / "new" / name, folder / name)
        for name in removed:
            (folder / name).unlink(missing_ok=True)
        (stage / _STARTED).unlink()
    except OSError as error:
        advice = "It is as it was: mend that and run this again."
        raise OSError(error.errno, f"Cannot publish in {folder}: {error.strerror}. {advice}") from error
    finally:
        _roll_back(folder)


def _roll_back(folder: Path) -> None:
    """Undo a change that was started and not completed, and clear the stage."""
    stage = folder / _STAGE
    if (stage / _STARTED).exists():
        for name in _list_files(stage / "old"):
            shutil.move(stage / "old" / name, folder / name)
        for name in _list_files(stage / "absent"):
            with suppress(FileNotFoundError, NotADirectoryError):
                (folder / name).unlink()
        (stage / _STARTED).unlink()
    shutil.rmtree(stage, ignore_errors=True)


def _list_files(folder: Path) -> list[Path]:
    return [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
