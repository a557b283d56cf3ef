"""An output folder. Every file in it is whole, and a run belongs to one sweep at a time."""

import contextlib
import os
import platform
import re
from collections import defaultdict
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from nram_bench.errors import InputError, warn
from nram_bench.storage.identity import file_hash
from nram_bench.storage.record_files import DamagedRecord, StoredRecord, json_files, key_in_name, read_record
from nram_bench.storage.records import Progress, Record


class Store:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._work = folder / ".unfinished"
        self._locks: dict[str, BaseFileLock] = {}
        self._damaged: set[Path] = set()
        self._paths: dict[str, list[Path]] = defaultdict(list)  # By the run's key,
        self._series: dict[str, list[Path]] = defaultdict(list)  # and by that key without its seed.
        if not folder.exists():
            return
        for path in json_files(folder):
            if key := key_in_name(path):
                self._paths[key].append(path)
                self._series[key.partition("-")[0]].append(path)

    def path_for(self, task: str, recipe: str, backend: str, key: str) -> Path:
        return self._folder / _safe(task) / f"{_safe(recipe)}-{_safe(backend)}-{key}.json"

    def find(self, key: str, usual: Path) -> StoredRecord | None:
        """Find the run's fullest record whose model is whole, at its usual path or anywhere else."""
        stored = []
        for path in dict.fromkeys([usual, *self._paths.get(key, ())]):
            found = read_record(path) if path.exists() else None
            if isinstance(found, StoredRecord) and found.record.model and not model_bytes(found):
                found = DamagedRecord(path, f"its model {found.record.model} has changed or gone")
            if isinstance(found, DamagedRecord) and path not in self._damaged:
                self._damaged.add(path)
                warn(f"{path} is damaged, so it does not count as a finished run: {found.reason}.")
            elif isinstance(found, StoredRecord) and found.record.key == key:
                stored.append(found)
        return max(stored, key=_fullness, default=None)

    def list_series(self, series_key: str) -> list[Record]:
        """List the records of a series' seeds that were in the folder when it was opened."""
        found = (read_record(path) for path in self._series.get(series_key, ()))
        return [each.record for each in found if isinstance(each, StoredRecord)]

    def claim(self, key: str) -> bool:
        """Take the run, unless another sweep has it. The system drops the claims of a process that dies."""
        self._work.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self._work / f"{key}.lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            return False
        self._locks[key] = lock
        return True

    def checkpoint(self, key: str) -> Progress:
        path = self._work / f"{key}.checkpoint"
        try:
            progress = Progress.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            return Progress()
        except ValueError:
            warn(f"{path} is damaged, so that run starts over.")
            return Progress()
        return progress if progress.can_resume else Progress()  # A pickle in a file is never loaded.

    def save_checkpoint(self, key: str, progress: Progress) -> None:
        write_atomically(self._work / f"{key}.checkpoint", progress.model_dump_json().encode())

    def release(self, key: str) -> None:
        """Give up a run that has its record. Whoever claims it next finds that, so the lock can go."""
        (self._work / f"{key}.checkpoint").unlink(missing_ok=True)
        lock = self._locks.pop(key)
        lock.release()
        with contextlib.suppress(OSError):
            os.unlink(lock.lock_file)

    def close(self) -> None:
        while self._locks:
            self._locks.popitem()[1].release()


def output_folder(out: str | os.PathLike[str] | None) -> Path | None:
    folder = None if out is None else Path(out).expanduser()
    if folder and folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a folder for the records.")
    return folder


def model_bytes(stored: StoredRecord) -> bytes | None:
    """Read the model's file, if it is there and is the one that was scored."""
    with contextlib.suppress(OSError):
        content = (stored.path.parent / (stored.record.model or "")).read_bytes()
        return content if file_hash(content) == stored.record.model_hash else None
    return None


def save_run(path: Path, record: Record, model: bytes | None) -> None:
    """Write a run. The model goes first, so that a record never names a model that is not there."""
    if model:
        record.model = path.with_suffix(".safetensors").name
        record.model_hash = file_hash(model)
        write_atomically(path.with_name(record.model), model)
    write_atomically(path, record.model_dump_json().encode() + b"\n")


def write_atomically(path: Path, content: bytes) -> None:
    # The name is the same next time, so that a resumed sweep clears what a killed one left.
    partial = path.with_name(f".{path.name}.{_safe(platform.node())}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        advice = "Nothing stored is lost: mend that and run this again."
        raise OSError(error.errno, f"Cannot write {path}: {error.strerror}. {advice}") from error
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def _fullness(stored: StoredRecord) -> tuple[bool, int]:
    return stored.record.status == "finished", stored.record.errors.extrapolation_examples


def _safe(name: str) -> str:
    """A hint for people, fit for any file system. The key is what tells runs apart."""
    return re.sub(r"[^a-z0-9_]+", "-", name.lower())[:40].strip("-") or "unnamed"
