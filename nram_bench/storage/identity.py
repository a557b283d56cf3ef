"""What tells one run from another. Each part is known by what it does, or failing that by its source."""

import contextlib
import functools
import hashlib
import inspect
import json
import sys
import uuid
from collections.abc import Container
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from nram_bench.backend import Backend
from nram_bench.errors import InputError, one_line
from nram_bench.evaluation import test_sets
from nram_bench.examples.task import TypedTask
from nram_bench.machine.gates import BUILT_IN_GATES, Gate
from nram_bench.registry import Registry
from nram_bench.sources import Sources, file_classes, is_built_in, module_sources
from nram_bench.storage.pickling import pickle_hash
from nram_bench.task import Task

_STREAM = 0x6B6579  # Keeps these examples apart from the test sets.
_PLAIN = (bool, int, float, str)
_GATE_MODULI = (8, 61)
_LARGE_MODULUS = 4099
_SAMPLED = 2000


def digest(description: Any) -> str:
    return hashlib.sha256(json.dumps(description, sort_keys=True).encode()).hexdigest()


def stopped_key(key: str) -> str:
    """Under a key of its own, a run that was stopped early is never taken for the complete one."""
    series, _, seed = key.partition("-")
    return f"{digest([series, 'stopped early'])[:16]}-{seed}"


def task_key(task: Task) -> str:
    """Hash what a task asks. A file of examples has the same key under any name."""
    try:
        if not isinstance(task, TypedTask):
            return _hash_memories(task)[:12]
        if task.from_file:
            return task.identity()[:12]
        return digest([task.name, task.identity()])[:12]  # Its name seeds its test sets.
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"Task {task.name!r} cannot draw its examples: {one_line(error)}") from error


def _hash_memories(task: Task) -> str:
    """Hash a task's name, sizes and limits, and as many examples as the tests have at each of their sizes."""
    train = list(map(int, task.train_sizes))
    solved = list(map(int, task.solved_sizes))
    robust = list(map(int, task.robust_sizes))
    form = [task.name, [train, solved, robust], task.filled_registers, task.fixed_modulus]
    draws = [(size, test_sets.EXAMPLES, False) for size in sorted({*train, *solved})]
    draws += [(size, test_sets.ROBUST_EXAMPLES, True) for size in robust]
    arrays: list[Any] = list(task.held_out() or ())
    for size, count, is_robust in draws:
        if size < train[0]:
            continue
        rng = np.random.RandomState([_STREAM, size, is_robust])
        for batch in test_sets.draw(task, rng, size, count, robust=is_robust):
            arrays += [batch.start, batch.expected, batch.steps, Task.kept(task, batch)]
    hashed = hashlib.sha256(digest(form).encode())
    for array in arrays:
        hashed.update(np.ascontiguousarray(array, dtype="<i4").data)
    return hashed.hexdigest()


def name_sources(task: Task) -> dict[str, str | None]:
    """Return a record's fields for where a task came from: a path from the working folder, or a bare name."""
    if not isinstance(task, TypedTask):
        return {}
    return {"task_source": _shorten_path(task.source), "task_test": _shorten_path(task.test_source)}


def _shorten_path(source: str | None) -> str | None:
    if source is None:
        return None
    path = Path(source)
    here = Path.cwd().resolve()
    return path.relative_to(here).as_posix() if path.is_relative_to(here) else path.name


@functools.cache
def built_in_task_key(name: str) -> str | None:
    return task_key(Registry.load_built_in("task", name)()) if name in Registry.built_in("task") else None


def code_key(part: Any) -> str:
    """A built-in part's revision, a gate's table, or else a hash of the source and the state."""
    if isinstance(part, Gate):
        return digest([part.name, None if part in BUILT_IN_GATES else _results(part)])[:12]
    kind = part if inspect.isclass(part) else type(part)
    state = {} if part is kind else vars(part)
    if isinstance(part, Backend):  # The rest is compiled code, or is in a run's key by name.
        state = _plain_members(part, but=("threads", "mode", "device"))
    if is_built_in(kind):
        return f"r{getattr(kind, 'revision', 1)}"
    bases = [_class_key(base) for base in kind.__mro__ if base is kind or any(map(is_built_in, base.__mro__))]
    return digest([bases, value_key(state) if state else None])[:12]


def installed_key(part: Any) -> str:
    """What two computers that have installed the same plug-in agree on, whatever its state."""
    if isinstance(part, Gate) or is_built_in(part):
        return code_key(part)
    return digest(sorted(map(file_hash, module_sources(part.__module__).values())))


def value_key(value: Any) -> str:
    """What cannot be pickled is taken for new: a needless rerun is cheap, and a stale result is not."""
    try:
        return pickle_hash(value)
    except Exception:
        return uuid.uuid4().hex


def _class_key(kind: type) -> Any:
    if is_built_in(kind):
        return [kind.__name__, getattr(kind, "revision", 1)]
    module = kind.__module__
    if kind in file_classes:
        name, run = file_classes[kind]
        named = [name]
        sources = run.sources
        vouched = True
    else:
        named = [name for name, value in vars(sys.modules.get(module, object)).items() if value is kind]
        sources = module_sources(module) if module != "__main__" else {}
        # Files do not vouch for a class that a function made, or that may have been imported before an edit.
        vouched = bool(named and sources) and not _edited_lately(sources)
    constants = {name: repr(value) for name, value in _plain_members(kind).items() if name[0] != "_"}
    files = sorted(map(file_hash, sources.values()))
    return [named[:1], files, constants, None if vouched else value_key(kind)]


def _plain_members(owner: Any, but: Container[str] = ()) -> dict[str, Any]:
    return {name: each for name, each in vars(owner).items() if isinstance(each, _PLAIN) and name not in but}


def _edited_lately(sources: Sources) -> bool:
    files = (getattr(sys.modules.get(name), "__file__", None) for name in sources)
    return any(Path(file).stat().st_mtime > psutil.Process().create_time() for file in files if file)


def file_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _results(gate: Gate) -> list[Any]:
    """Small tables whole, and a sample of a large one, as far as the gate is defined."""
    results = []
    with contextlib.suppress(Exception):
        for modulus in _GATE_MODULI:
            results.append(gate.table(modulus).tolist())
        arguments = np.random.RandomState(_STREAM).randint(_LARGE_MODULUS, size=(gate.arity, _SAMPLED))
        results.append(gate.apply(list(arguments), _LARGE_MODULUS).tolist())
    return results
