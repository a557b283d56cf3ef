"""The data files that a user's plug-ins read, such as a prompt. An edit to one makes a new run.

A file is named without an absolute path: "./x" lies in the working folder, "~/x" in the home folder, and any
other name starts from the folder of the method's file.
"""

import ast
import functools
import hashlib
import os
import re
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from nram_bench.reads import Reads
from nram_bench.sources import built_in_folders, file_runs, module_sources

_MOST_FILES = 200
_MOST_HASHED_BYTES = 2**26  # Hashing is on the run's clock. A larger file is known by its size and date.
_CHANGED = "changed while it was in use"
_LIBRARY_FOLDER = re.compile(r"(site|dist)-packages|cache|^torchinductor", re.IGNORECASE)
_SYSTEM_FOLDERS = ("/etc", "/usr", "/lib", "/bin", "/var/lib", sys.prefix, sys.base_prefix)


class DataFiles:
    """Follows one run. `parts` are its plug-ins that are not built in, and `settings` may name files too."""

    def __init__(self, method: Any, parts: Iterable[Any], settings: Any, reads: Reads) -> None:
        self._folder = method_folder(method)
        self.reads = reads
        modules = {part.__module__ for part in parts} - {"__main__"}
        self._at_import = [file_runs[module].reads for module in modules if module in file_runs]
        # Compiled libraries and other processes open files unseen, so names in the code count too.
        words = {*_list_texts(settings), *(word for module in modules for word in _list_literals(module))}
        beside = [str(self._folder / word) for word in sorted(words)]
        self._named = list(filter(os.path.isfile, [*beside, *sorted(words)]))
        self._known: dict[str, str | None] = {}

    def fingerprints(self) -> dict[str, str]:
        """Return a hash for each file that the run has read so far, leaving out those that it made itself."""
        found: dict[str, str] = {}
        for path, changed_at in self._list_inputs().values():
            name = self._name(path)
            if name is not None and len(found) < _MOST_FILES:
                is_as_read = _changed_at(path) == changed_at
                found[name] = (fingerprint(Path(path)) if is_as_read else None) or _CHANGED
        return found

    def _list_inputs(self) -> dict[str, tuple[str, int]]:
        """List each input by its absolute path: the path as it was given, and its last change by then."""
        inputs: dict[str, tuple[str, int]] = {}
        for reads in [*self._at_import, self.reads]:
            for path, changed_at in list(reads.opened.items()):
                if changed_at < reads.began and _is_lasting(path):
                    inputs.setdefault(os.path.abspath(path), (path, changed_at))
        for path in [*self._named, *sorted(self.reads.mentioned)]:
            if os.path.isfile(path) and _changed_at(path) < self.reads.began:
                inputs.setdefault(os.path.abspath(path), (path, _changed_at(path)))
        return {path: found for path, found in inputs.items() if not self._is_written(path)}

    def _is_written(self, path: str) -> bool:
        return any(path in reads.written for reads in [*self._at_import, self.reads])

    def _name(self, path: str) -> str | None:
        if path not in self._known:
            self._known[path] = _choose_name(path, self._folder)
        return self._known[path]


def method_folder(method: Any) -> Path:
    """The folder of the method's file, or the working folder for a method in a script or a notebook."""
    file = getattr(sys.modules.get(method.__module__), "__file__", None)
    return Path(file).parent if file and method.__module__ != "__main__" else Path.cwd()


def find_changes(files: dict[str, str], method: Any, *, may_be_remote: bool = False) -> dict[str, str | None]:
    """Return the present hash of each of these files that has changed, or None for one that has gone."""
    changes = {}
    for name, recorded in files.items():
        path = Path(name).expanduser() if name.startswith(("./", "~/")) else method_folder(method) / name
        present = fingerprint(path)
        if present != recorded and (present or not may_be_remote):
            changes[name] = present
    return changes


def fingerprint(path: Path) -> str | None:
    """Hash a file's content, or a folder's list of files."""
    try:
        if path.is_dir():
            names = sorted(each.name for each in path.iterdir() if not each.name.startswith((".", "__")))
            return _hash(repr(names).encode())
        status = path.stat()
        return _hash_file(path.absolute(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    except OSError:
        return None


@functools.lru_cache(maxsize=1024)
def _hash_file(path: Path, size: int, changed_at: int, touched_at: int) -> str:
    return _hash(
        path.read_bytes() if 0 < size <= _MOST_HASHED_BYTES else f"{size} {size and changed_at}".encode()
    )


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _choose_name(given: str, folder: Path) -> str | None:
    """Name a file for a record. Return None for a library's, the system's, a cache's or a hidden one."""
    path = Path(os.path.abspath(given))
    is_beside = path.is_relative_to(folder) and folder != folder.parent
    is_ours = any(map(path.is_relative_to, built_in_folders()))
    if is_ours or (not is_beside and any(map(path.is_relative_to, _SYSTEM_FOLDERS))):
        return None
    if not os.path.isabs(given):
        name = f"./{Path(os.path.relpath(path)).as_posix()}"
    elif not is_beside and path.is_relative_to(Path.home()):
        name = f"~/{path.relative_to(Path.home()).as_posix()}"
    elif path.anchor == folder.anchor:
        name = Path(os.path.relpath(path, folder)).as_posix()
    else:
        return None
    is_hidden = any(part.startswith(".") and part != ".." for part in Path(name).parts)
    is_in_library = any(map(_LIBRARY_FOLDER.search, Path(name).parts[:-1]))
    return None if is_hidden or is_in_library else name


def _is_lasting(path: str) -> bool:
    """Whether it is a plain file, or a folder other than those in which files come and go anyway."""
    if os.path.isdir(path):
        return os.path.abspath(path) not in map(os.path.abspath, [".", tempfile.gettempdir(), *sys.path])
    return os.path.isfile(path)


def _changed_at(path: str) -> int:
    try:
        return os.stat(path).st_mtime_ns
    except (OSError, ValueError):
        return 0


def _list_literals(module: str) -> Iterator[str]:
    for source in module_sources(module).values():
        yield from _parse_literals(source)


@functools.lru_cache(maxsize=256)
def _parse_literals(source: bytes) -> list[str]:
    try:
        constants = [node.value for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Constant)]
    except (SyntaxError, ValueError):
        return []
    return list(_list_texts(constants))


def _list_texts(value: Any) -> Iterator[str]:
    """List the texts and paths in nested settings that could be a file's name."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from _list_texts(item)
    elif isinstance(value, str | Path) and str(value).isprintable():
        yield str(value)
