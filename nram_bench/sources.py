"""Whose code a module is, which files it is made of, and how a user's file is run."""

import ast
import contextlib
import functools
import hashlib
import importlib.util
import os
import pickle
import re
import sys
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from importlib.machinery import PathFinder
from importlib.metadata import distribution, entry_points
from pathlib import Path
from types import ModuleType

from nram_bench.reads import Reads, noting_reads

IN_FILE = re.compile(r"\s*(.+\.py)(?::\s*(\w*))?\s*", re.IGNORECASE | re.DOTALL)
"""As in "file.py:Name", where the name may be missing."""

Sources = dict[str, bytes]
"""The content of each module's file, by the module's name."""

SCRATCH_VARIABLE = "NRAM_BENCH_SCRATCH"  # In a worker, a folder that is removed even if it is killed.
_FILE = "_file_"  # Stands for the file itself among its sources, and begins its module's name.


@dataclass(eq=False)
class FileRun:
    """A user's file as it was when it was imported."""

    name: str  # Its module's.
    file: Path
    sources: Sources
    modules: list[str] = field(default_factory=list)  # Its own, and the neighbours that it imported.
    reads: Reads = field(default_factory=Reads)


file_runs: dict[str, FileRun] = {}
"""For each module that `run_file` has imported, the file that it came with. The latest are last."""

file_classes: weakref.WeakKeyDictionary[type, tuple[str, FileRun]] = weakref.WeakKeyDictionary()
"""Each class that those modules define, with its name there. It stays when its file is imported again."""


def package_of(module: str) -> str:
    return module.partition(".")[0]


@functools.cache
def _built_in_packages() -> frozenset[str]:
    return frozenset(package_of(point.module) for point in distribution("nram-bench").entry_points)


@functools.cache
def _plugin_packages() -> frozenset[str]:
    installed = entry_points()
    groups = [installed.select(group=group) for group in installed.groups if group.startswith("nram_bench.")]
    return frozenset(package_of(point.module) for points in groups for point in points)


def built_in_folders() -> list[Path]:
    """The folders of our own packages that have been imported."""
    packages = [sys.modules[name] for name in _built_in_packages() if name in sys.modules]
    return [Path(folder) for package in packages for folder in package.__path__]


def is_built_in(plugin: object) -> bool:
    kind = plugin if isinstance(plugin, type) else type(plugin)
    return package_of(kind.__module__) in _built_in_packages()


def is_installed(module: str) -> bool:
    """Whether another process in the same environment can import it, wherever that process starts."""
    package = package_of(module)
    if package in sys.stdlib_module_names or package in _plugin_packages():
        return True
    loaded = getattr(sys.modules.get(package), "__dict__", {})
    place = loaded.get("__file__") or next(iter(loaded.get("__path__", ())), "")
    return package != "__main__" and _in_library(place)


def _in_library(path: str) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(Path(path).parts)


def module_sources(name: str) -> Sources:
    """Return a module's source with that of its local imports. It is empty for a module with no file."""
    if name in file_runs:
        return file_runs[name].sources
    file = Path(getattr(sys.modules.get(name), "__file__", None) or "")
    return _sources_of(name, file) if file.is_file() else {}


def _sources_of(name: str, file: Path) -> Sources:
    """A module's file and those that it imports, in functions too. Libraries are left out."""
    found: Sources = {}
    pending = [(name, file)]
    own = {package_of(name), *_plugin_packages()}
    while pending:
        module, path = pending.pop()
        if module not in found:
            found[module] = path.read_bytes()
            parts = module.split(".")
            package = parts if path.stem == "__init__" else parts[:-1]
            for imported in {module, *_imports(found[module], package)}:
                pending += _files(imported, file.parent, own)
    return found


def _imports(source: bytes, package: list[str]) -> Iterator[str]:
    try:
        nodes = ast.walk(ast.parse(source))
    except (SyntaxError, ValueError):  # Importing it will say so.
        return
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else []
            yield from (".".join(filter(None, [*base, node.module, alias.name])) for alias in node.names)


def _files(name: str, beside: Path, own: set[str]) -> Iterator[tuple[str, Path]]:
    """The files that importing this would run, found without running them."""
    parts = name.split(".")
    folders = [str(beside), *sys.path]
    if parts[0] in sys.stdlib_module_names or parts[0] in _built_in_packages():
        return
    for depth, part in enumerate(parts, start=1):
        module = ".".join(parts[:depth])
        spec = getattr(sys.modules.get(module), "__spec__", None) or PathFinder.find_spec(part, folders)
        if spec is None or (parts[0] not in own and _in_library(spec.origin or "")):
            return
        if spec.origin and spec.origin.endswith(".py"):
            yield module, Path(spec.origin)
        folders = list(spec.submodule_search_locations or ())


def run_file(file: Path) -> ModuleType:
    """Import a file afresh with its neighbours, so that an edit or another folder's namesake counts."""
    file = file.resolve()
    _forget_neighbours()
    sources = _sources_of(_FILE, file)
    content = repr([str(file.parent), sorted(sources.items())])
    name = f"{_FILE}{hashlib.sha256(content.encode()).hexdigest()[:12]}"
    return _execute(FileRun(name, file, sources), file.parent)


def rerun_file(run: FileRun, data: Mapping[Path, bytes] | None = None) -> None:
    """Import a file as another process did, even if it has been edited since or is not on this disk.

    `data` are the files beside it that it reads when imported, by their paths from its folder.
    """
    if all(name in file_runs and file_runs[name].name == run.name for name in run.modules):
        return
    _forget_neighbours()
    file, folder = run.file, run.file.parent
    on_disk = _sources_of(_FILE, file) if file.is_file() else {}
    neighbours = {name: source for name, source in run.sources.items() if name != _FILE}
    if not on_disk or any(on_disk.get(name, source) != source for name, source in neighbours.items()):
        folder = write_modules(neighbours)
    if not on_disk:
        file = folder / file.name
        for path, content in {Path(file.name): run.sources[_FILE], **(data or {})}.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content)
    _execute(FileRun(run.name, file, dict(run.sources)), folder)


def write_modules(sources: Sources) -> Path:
    """Write modules into a new temporary folder, from which they can be imported."""
    folder = Path(tempfile.mkdtemp(prefix="nram-bench-", dir=os.environ.get(SCRATCH_VARIABLE)))
    for name, source in sources.items():
        parts = name.split(".")
        if any(other.startswith(f"{name}.") for other in sources):
            parts.append("__init__")
        file = folder.joinpath(*parts).with_suffix(".py")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(source)
    return folder


@contextlib.contextmanager
def importable_by_children(modules: Iterable[str]) -> Iterator[None]:
    """Let the processes of a `spawn` or `forkserver` pool import those of these modules that were files."""
    runs = {file_runs[module].name: file_runs[module] for module in modules if module in file_runs}
    if not runs:
        yield
        return
    with tempfile.TemporaryDirectory(prefix="nram-bench-", dir=os.environ.get(SCRATCH_VARIABLE)) as folder:
        for name, run in runs.items():
            loader = (
                f"import pickle, {__name__}\n{__name__}.rerun_file(pickle.loads({pickle.dumps(run)!r}))\n"
            )
            Path(folder, f"{name}.py").write_text(loader, encoding="utf-8")
        sys.path.append(folder)
        try:
            yield
        finally:
            sys.path.remove(folder)


def _forget_neighbours() -> None:
    for name in [name for name in file_runs if not name.startswith(_FILE)]:
        del file_runs[name]
        sys.modules.pop(name, None)
    importlib.invalidate_caches()


def _execute(run: FileRun, folder: Path) -> ModuleType:
    """Run the file as a module. Its neighbours come from `folder`."""
    before = set(sys.modules)
    module = ModuleType(run.name)
    module.__file__ = str(run.file)
    sys.modules[run.name] = module
    file_runs.pop(run.name, None)
    try:
        with _importing_from(folder), noting_reads() as run.reads:
            exec(compile(run.sources[_FILE], run.file, "exec"), vars(module))
        file_runs[run.name] = run
        run.modules.append(run.name)
    finally:
        for name in sorted(set(sys.modules) - before - {run.name}):
            path = Path(getattr(sys.modules[name], "__dict__", {}).get("__file__") or "")
            if path.is_relative_to(folder) and not is_installed(name):
                file_runs[name] = run
                run.modules.append(name)
                if name not in run.sources:  # It was imported through importlib.
                    run.sources[name] = path.read_bytes()
    for module_name in run.modules:
        for name, value in vars(sys.modules[module_name]).items():
            if isinstance(value, type) and value.__module__ == module_name:
                file_classes.setdefault(value, (name, run))
    return module


@contextlib.contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    was_on_path = str(folder) in sys.path
    wrote_no_bytecode = sys.dont_write_bytecode
    sys.path.insert(0, str(folder))
    sys.dont_write_bytecode = True  # Cached bytecode can miss an edit made within the same second.
    try:
        yield
    finally:
        sys.dont_write_bytecode = wrote_no_bytecode
        sys.path.remove(str(folder))
        if not was_on_path:
            sys.path.append(str(folder))  # Last, for imports in functions, where it hides no library.
