"""A task and its setup, packed for another process. What is not installed travels as code."""

import functools
import io
import pickle
import sys
from importlib.metadata import version
from typing import Any

import cloudpickle  # type: ignore[import-untyped, unused-ignore]

from nram_bench.backend import Backend
from nram_bench.errors import InputError
from nram_bench.experiments.fingerprint import Fingerprint
from nram_bench.experiments.origins import is_installed, package_of
from nram_bench.experiments.plan import Cell, Run, plugins_of
from nram_bench.registry import Registry
from nram_bench.task import Task
from nram_bench.training.setup import Setup, set_up


def pack_all(runs: list[Run]) -> dict[Cell, bytes]:
    return {cell: pack(cell) for cell in dict.fromkeys(run.cell for run in runs)}


def pack(cell: Cell) -> bytes:
    setup, backend = cell.setup, cell.setup.backend
    options = {
        "dtype": backend.dtype.name,
        "device": backend.device,
        "mode": backend.mode,
        "threads": backend.threads,
    }
    parts = [cell.task, backend if cell.given_backend else type(backend), *plugins_of(setup)]
    modules = {
        name for part in (*parts, setup.recipe.optimizer.options) for name in Fingerprint(part).modules
    }
    local = {name for name in modules if name in sys.modules and not is_installed(package_of(name))}
    local -= cloudpickle.list_registry_pickle_by_value()
    buffer = io.BytesIO()
    pickle.dump(version("nram-bench"), buffer)
    try:
        for name in local:
            cloudpickle.register_pickle_by_value(sys.modules[name])
        _Pickler(buffer).dump((parts, _code_digests(parts), options, setup.recipe))
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(
            f"Task {cell.task.name!r} or a plug-in cannot be sent to a worker: {error}. "
            "Have it make that object when it needs it, or run one job."
        ) from error
    finally:
        for name in local:
            cloudpickle.unregister_pickle_by_value(sys.modules[name])
    return buffer.getvalue()


@functools.lru_cache(maxsize=8)
def unpack(parcel: bytes) -> tuple[Task, Setup]:
    """Refuses code that is not the sender's, since the record's key would then be false."""
    buffer = io.BytesIO(parcel)
    if (theirs := pickle.load(buffer)) != (ours := version("nram-bench")):
        raise InputError(
            f"A worker has nram-bench {ours}, but the sweep has {theirs}. Install the same on both."
        )
    try:
        parts, digests, options, recipe = pickle.load(buffer)
    except Exception as error:
        raise InputError(
            f"A worker cannot load the task or a plug-in ({type(error).__name__}: {error}). Install it there."
        ) from error
    for part, sent, found in zip(parts, digests, _code_digests(parts), strict=True):
        if sent != found:
            raise InputError(
                f"A worker's code for {part.name!r} is not the sweep's. If it was edited, start both again."
            )
    task, backend, *plugins = parts
    backend = backend if isinstance(backend, Backend) else _shared_backend(backend, **options)
    return task, set_up(task, backend, recipe, Registry(plugins))


def _code_digests(parts: list[Any]) -> list[str]:
    return [Fingerprint(part, code_only=True).digest for part in parts]


@functools.cache
def _shared_backend(kind: type[Backend], **options: Any) -> Backend:
    """One object for all of a worker's runs, so that it compiles once."""
    return kind(**options)


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Adds functools' caches, which otherwise go by name or hold a lock."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, functools.cached_property):
            return functools.cached_property, (value.func,), {"attrname": value.attrname}
        if isinstance(value, functools._lru_cache_wrapper) and not is_installed(package_of(value.__module__)):
            return _cached, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)
