"""Which files a stretch of code touches, as Python's audit events tell."""

import contextlib
import functools
import os
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

_WRITING = os.O_WRONLY | os.O_RDWR
_DEVICES = ("/proc", "/sys/", "/dev/")
# These read code, to import it or to show it in a traceback.
_READERS_OF_CODE = ("importlib", "_frozen_importlib", "zipimport", "tokenize", "linecache")

_listening: list["Reads"] = []


@dataclass(eq=False)
class Reads:
    """Paths as the code gave them."""

    began: int = field(default_factory=time.time_ns)
    opened: dict[str, int] = field(default_factory=dict)  # With the time of its last change when it was read.
    written: set[str] = field(default_factory=set)
    paused: bool = False
    mentioned: set[str] = field(default_factory=set)  # In a command, or to a library that opens it itself.


@contextlib.contextmanager
def noting_reads() -> Iterator[Reads]:
    """Note the files and folders that this process opens meanwhile."""
    _install_hook()
    reads = Reads()
    _listening.append(reads)
    try:
        yield reads
    finally:
        _listening.remove(reads)


@functools.cache
def _install_hook() -> None:
    sys.addaudithook(_hear)  # A hook cannot be removed.


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if not _listening or _listening[-1].paused:
        return
    reads = _listening[-1]
    if event in ("open", "os.listdir", "os.scandir"):
        is_writing = event == "open" and arguments[2] & _WRITING
        caller = sys._getframe().f_back
        if caller and not str(caller.f_globals.get("__name__")).startswith(_READERS_OF_CODE):
            for path in _as_paths([arguments[0]]):
                _note_opened(reads, path, is_writing)
    elif event == "os.rename":
        reads.written.update(map(os.path.abspath, _as_paths([arguments[1]])))
    elif event in ("subprocess.Popen", "os.system", "sqlite3.connect"):
        command = arguments[1] if event == "subprocess.Popen" else arguments[0]
        for word in _as_paths(command if isinstance(command, list | tuple) else [command]):
            reads.mentioned.update([word, *word.split()])


def _note_opened(reads: Reads, path: str, is_writing: bool) -> None:
    if is_writing:
        reads.written.add(os.path.abspath(path))
    elif path not in reads.opened and not path.startswith(_DEVICES):
        with contextlib.suppress(OSError, ValueError):
            reads.opened[path] = os.stat(path).st_mtime_ns


def _as_paths(values: Any) -> list[str]:
    return [os.fsdecode(value) for value in values if isinstance(value, str | bytes | os.PathLike)]
