"""A run's setup, packed for another process. What is not installed travels as code."""

import functools
import pickle
import sys
import tempfile
from dataclasses import replace
from importlib.machinery import PathFinder
from importlib.metadata import version
from pathlib import Path
from typing import Any

from nram_bench.backend import Backend
from nram_bench.errors import InputError, SetupError, one_line
from nram_bench.runner.plan import Series
from nram_bench.runner.setup import Setup
from nram_bench.sources import Sources, is_installed, module_sources
from nram_bench.storage.identity import installed_key, task_key
from nram_bench.storage.pickling import dumps


def pack(series: Series) -> bytes:
    setup, backend = series.setup, series.setup.backend
    options = {name: getattr(backend, name) for name in ("device", "mode", "threads")}
    options["dtype"] = backend.dtype.name
    sent = replace(setup, backend=backend if series.given_backend else type(backend))  # type: ignore[arg-type]
    local = [part.__module__ for part in _parts(sent) if not is_installed(part.__module__)]
    files = {name: text for module in local for name, text in module_sources(module).items()}
    sources = {name: text for name, text in files.items() if name not in sys.modules and name != "_file_"}
    try:
        return pickle.dumps((version("nram-bench"), _installed_keys(sent), options, sources, dumps(sent)))
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(
            f"Task {setup.task.name!r} or a plug-in cannot be sent to a worker: {error}. "
            "Have it make that object when it needs it, or run one job."
        ) from error


@functools.lru_cache(maxsize=8)
def unpack(package: bytes) -> Setup:
    """Refuses code that is not the sender's, since the record's key would then be false."""
    theirs, keys, options, sources, pickled = pickle.loads(package)
    if theirs != (ours := version("nram-bench")):
        raise SetupError(f"A worker has nram-bench {ours}, but the sweep has {theirs}. Install the same.")
    _offer(sources)
    try:
        setup = pickle.loads(pickled)
    except Exception as error:
        raise SetupError(f"A worker cannot load a plug-in ({one_line(error)}). Install it there.") from error
    for name, _ in _installed_keys(setup) ^ keys:
        raise SetupError(f"A worker's code for {name!r} is not the sweep's. If you edited it, restart both.")
    backend = setup.backend if isinstance(setup.backend, Backend) else _made(setup.backend, **options)
    return replace(setup, backend=backend)


_made = functools.cache(lambda kind, **options: kind(**options))  # One backend for all runs compiles once.


def _offer(sources: Sources) -> None:
    """Let a function import the files beside its own, where this computer's disk lacks them."""
    if missing := [name for name in sources if "." in name or not PathFinder.find_spec(name)]:
        sys.path.append(tempfile.mkdtemp(prefix="nram-bench-"))
    for name in missing:
        is_package = any(other.startswith(f"{name}.") for other in sources)
        file = Path(sys.path[-1], *name.split("."), *["__init__"] * is_package).with_suffix(".py")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(sources[name])


def _parts(setup: Setup) -> list[Any]:
    return [setup.task, setup.recipe.method, setup.backend, *setup.plugins]


def _installed_keys(setup: Setup) -> set[tuple[str, str]]:
    """What is installed goes by name, so a worker uses its own copy."""
    installed = [part for part in _parts(setup) if is_installed(part.__module__)]
    return {(part.name, task_key(part) if part is setup.task else installed_key(part)) for part in installed}
