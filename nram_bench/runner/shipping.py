"""A run's setup, packed for another process.

A plug-in's file is imported there. Other code that is not installed travels as a pickle of its state.
"""

import contextlib
import functools
import importlib
import io
import pickle
import sys
from dataclasses import replace
from importlib.machinery import PathFinder
from importlib.metadata import version
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from nram_bench.backend import Backend
from nram_bench.errors import InputError, SetupError, one_line
from nram_bench.runner.setup import Setup
from nram_bench.sources import (
    FileRun,
    Sources,
    file_runs,
    is_installed,
    module_sources,
    rerun_file,
    write_modules,
)
from nram_bench.storage.identity import installed_key, task_key
from nram_bench.storage.pickling import ship


class _Package(NamedTuple):
    pickled: bytes
    installed: set[tuple[str, str]]  # The name and key of each part that a worker has its own copy of.
    backend_options: dict[str, Any]
    files: list[tuple[FileRun, dict[Path, bytes]]]  # Each with the data that importing it takes.
    modules: list[str]  # Local ones, which are imported for what they set up.
    lazy_sources: Sources  # Modules that only functions import.
    script: str | None


def pack(setup: Setup, *, given_backend: bool = False, remote: bool = False) -> bytes:
    """Pack a setup. A backend is made afresh there, unless it was given as an object.

    `remote` is for a process that may not share this disk.
    """
    backend = setup.backend
    sent = replace(setup, backend=backend if given_backend else type(backend))  # type: ignore[arg-type]
    try:
        shipment = ship(sent)
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(
            f"Task {setup.task.name!r} or a plug-in cannot be sent to a worker: {error}. "
            "Have it make that object when it needs it, or run it in this process."
        ) from error
    used = {file_runs[module].name for module in shipment.modules if module in file_runs}
    runs = [run for name, run in file_runs.items() if name in used]
    sources: Sources = {}
    for module in shipment.modules - {"__main__"} | {part.__module__ for part in _list_local_parts(sent)}:
        sources |= module_sources(module)
    options = {name: getattr(backend, name) for name in ("device", "mode", "threads")}
    package = _Package(
        pickled=shipment.pickled,
        installed=_installed_keys(sent),
        backend_options=options | {"dtype": backend.dtype.name},
        files=[(run, _read_data(run) if remote else {}) for run in runs],
        modules=sorted(filter(_is_worth_importing, shipment.modules)),
        lazy_sources={
            name: text for name, text in sources.items() if name not in sys.modules and name != "_file_"
        },
        script=getattr(sys.modules["__main__"], "__file__", None) if "__main__" in shipment.modules else None,
    )
    return pickle.dumps((version("nram-bench"), pickle.dumps(package)))


@functools.lru_cache(maxsize=1)
def unpack(packed: bytes, *, as_worker: bool = True) -> Setup:
    """Load a setup. A worker refuses code that is not the sender's, since the record's key would be false."""
    theirs, inner = pickle.loads(packed)
    ours = version("nram-bench")
    if theirs != ours:
        raise SetupError(f"A worker has nram-bench {ours}, but the sweep has {theirs}. Install the same.")
    package: _Package = pickle.loads(inner)
    try:
        for run, data in package.files:
            rerun_file(run, data)
        if as_worker:
            _import_local_modules(package)
        unpickler = pickle.Unpickler(io.BytesIO(package.pickled))
        setup, copied = unpickler.load(), unpickler.load()
    except (Exception, SystemExit) as error:
        raise SetupError(f"A worker cannot load a plug-in ({one_line(error)}). Install it there.") from error
    if as_worker:
        _give_names(copied, package.script)
        if differing := _installed_keys(setup) ^ package.installed:
            name, _ = min(differing)
            raise SetupError(
                f"A worker's code for {name!r} is not the sweep's. If you edited it, restart both."
            )
    if isinstance(setup.backend, Backend):
        return setup
    return replace(setup, backend=_make_backend(setup.backend, **package.backend_options))


@functools.cache
def _make_backend(kind: type[Backend], **options: Any) -> Backend:
    """Make one backend for all of a worker's runs, so that it compiles once."""
    return kind(**options)


def _is_worth_importing(module: str) -> bool:
    """Whether it is a local module with a file. One that is still being imported may run this sweep."""
    spec = getattr(sys.modules.get(module), "__spec__", None)
    if spec is None or module == "__main__" or module in file_runs:
        return False
    return spec.has_location and not getattr(spec, "_initializing", False)


def _import_local_modules(package: _Package) -> None:
    """Import them for what their top level sets, such as a library's precision. Their code is pickled."""
    sources = package.lazy_sources
    missing = {
        name: text for name, text in sources.items() if not PathFinder.find_spec(name.partition(".")[0])
    }
    if missing:
        sys.path.append(str(write_modules(missing)))
    for module in package.modules:
        with contextlib.suppress(Exception, SystemExit):  # It need not be on this disk.
            importlib.import_module(module)


def _give_names(copied: dict[tuple[str, str], Any], script: str | None) -> None:
    """Put copied functions and classes where pickle looks for them, as when a method sends one to a pool."""
    for (module, name), value in copied.items():
        setattr(sys.modules.setdefault(module, ModuleType(module)), name, value)
    if script and Path(script).is_file():
        sys.modules["__main__"].__file__ = script  # A spawned process imports it.


def _read_data(run: FileRun) -> dict[Path, bytes]:
    folder = run.file.parent
    paths = [Path(path).resolve() for path in run.reads.opened]
    beside = [path for path in paths if path.is_relative_to(folder) and path.is_file()]
    return {
        path.relative_to(folder): path.read_bytes() for path in beside if "site-packages" not in path.parts
    }


def _list_parts(setup: Setup) -> list[Any]:
    return [setup.task, setup.recipe.method, setup.backend, *setup.plugins]


def _list_local_parts(setup: Setup) -> list[Any]:
    return [part for part in _list_parts(setup) if not is_installed(part.__module__)]


def _installed_keys(setup: Setup) -> set[tuple[str, str]]:
    """What is installed goes by name, so a worker uses its own copy."""
    installed = [part for part in _list_parts(setup) if is_installed(part.__module__)]
    return {(part.name, task_key(part) if part is setup.task else installed_key(part)) for part in installed}
