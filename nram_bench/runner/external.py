"""The protocol's scores for a model or a predictor that was trained elsewhere."""

import math
import shutil
from collections.abc import Iterable
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from nram_bench import limits
from nram_bench.backend import Backend
from nram_bench.compile_time import compiling, pausing_with
from nram_bench.config.seeds import parse_seeds
from nram_bench.errors import InputError, shown, spelt_as, warn
from nram_bench.evaluation.scores import Scores
from nram_bench.evaluation.test_sets import PROTOCOL
from nram_bench.machine import Model
from nram_bench.machine.model_file import description_of, model_to_bytes
from nram_bench.method import Candidate
from nram_bench.registry import Registry
from nram_bench.runner import caps
from nram_bench.runner.api import BackendLike, TaskLike
from nram_bench.runner.clock import Clock, Stage
from nram_bench.runner.plan import run_key
from nram_bench.runner.setup import require_gates
from nram_bench.runner.single import run_final_test
from nram_bench.runner.watchdog import keeping_time
from nram_bench.storage.identity import code_key, digest, file_hash, name_sources, task_key, value_key
from nram_bench.storage.provenance import provenance
from nram_bench.storage.record_files import StoredRecord, read_record
from nram_bench.storage.records import EXTERNAL, Record
from nram_bench.storage.store import output_folder, save_run
from nram_bench.task import Task


class _Identity(NamedTuple):
    known_by: Any  # What tells a candidate from any other.
    settings: dict[str, Any]
    parts: list[str]  # The keys of its plug-ins.


def score(
    model: Candidate | str | PathLike[str],
    task: TaskLike | None = None,
    backend: BackendLike = "numba",
    *,
    name: str | None = None,
    seed: int | None = None,
    seconds: float | None = None,
    extrapolate: bool = False,
    plugins: Iterable[Any] = (),
    out: str | PathLike[str] | None = None,
) -> Record:
    """Apply the test sets to a model, a model file or a predictor. The record's method is "external".

    A predictor is any function from starting memories (examples × M integers) to final ones. `task` defaults
    to the one that a model names, and `backend` runs the fuzzy tests. `name` stands in the recipe's column of
    a table, and defaults to the file's or the function's. Scores with a `seed` pool under their name into one
    row, and any other is a row of its own. `seconds` is the CPU time of its training, which tables mark as
    stated. With `out`, the record and a copy of a model are stored in that folder.

    >>> nb.score(lambda memory: memory, "copy", name="idle", seed=0, seconds=2.5).solved
    False
    """
    registry = Registry(plugins)
    folder = output_folder(out)
    cost = _read_cost(seconds)
    candidate, own_name = _open_candidate(model, registry)
    name = str(name or "").strip() or own_name
    limits.require_within("The length of a name", len(name), 0, 200)
    number = _read_seed(seed)
    if seed is not None and folder and not name:
        raise InputError("Scores with a seed pool under their name. Give one.")
    name = name or EXTERNAL
    own_task = _choose_task(task, candidate, registry)
    engine = registry.backend(backend)

    keys: dict[str, Any] = {"task_key": task_key(own_task), "backend_key": code_key(engine)}
    scores, times = _test(candidate, own_task, engine, extrapolate)
    # Without a seed, nothing says that two of them are runs of one method.
    identity = _identify(candidate, name, scores) if seed is None else _Identity(name, {}, [])
    keys["recipe_key"] = digest(identity.known_by)[:12]
    fields: dict[str, Any] = dict(scores) | keys | times | cost | name_sources(own_task)
    record = Record(
        **fields,
        protocol=PROTOCOL,
        key=f"{run_key(engine, [keys, identity.parts])}-{number}",
        task=own_task.name,
        backend=engine.name,
        seed=number,
        recipe={"name": name} | identity.settings,
        method=EXTERNAL,
        status="finished",
        provenance=provenance(engine),
    )
    if folder:
        _store(folder / EXTERNAL, record, model_to_bytes(candidate) if isinstance(candidate, Model) else None)
    return record


def _read_seed(seed: Any) -> int:
    if seed is not None and (isinstance(seed, bool) or not isinstance(seed, Integral)):
        raise InputError(f"A score has one seed, a whole number from 0, not {shown(seed)}.")
    (number,) = parse_seeds(int(seed or 0))
    return number


def _choose_task(given: Any, candidate: Candidate, registry: Registry) -> Task:
    """Return the task that was given, or else the one that the model names."""
    if given:
        task = registry.task(given)
    elif not isinstance(candidate, Model) or not candidate.task:
        what = "model" if isinstance(candidate, Model) else "predictor"
        raise InputError(
            f"The {what} names no task, so give one. Known: {', '.join(registry.names('task'))}."
        )
    elif candidate.signature and not spelt_as(candidate.task, registry.names("task")):
        raise InputError(f"The model is for {shown(candidate.task)}. Give its file or function with --task.")
    else:
        # By name alone: `Registry.task` would also run a Python file that the model file named.
        task = registry.task(registry.load("task", candidate.task))
    signature = candidate.signature if isinstance(candidate, Model) else None
    if signature and (task.signature is None or task.signature.types != signature.types):
        wanted = f"`{task.signature.header()}`" if task.signature else "raw memories"
        raise InputError(f"The model is for `{signature.header()}`, but {task.name!r} has {wanted}.")
    return task


def _open_candidate(given: Any, registry: Registry) -> tuple[Candidate, str]:
    """Return the model or predictor, with the name that it has by itself, if any."""
    if isinstance(given, Model):
        return given, ""
    if isinstance(given, str | PathLike):
        path = Path(given).expanduser()
        return registry.model(path), path.stem
    if not callable(given):
        raise InputError(f"{shown(given)} cannot be scored. Give a model, its file or a function.")
    name = getattr(given, "__name__", "")
    return given, name if name.isidentifier() else ""


def _read_cost(seconds: Any) -> dict[str, Any]:
    if seconds is None:
        return {}
    if isinstance(seconds, bool) or not isinstance(seconds, Real) or not 0 < float(seconds) < math.inf:
        raise InputError(f"seconds must be a number above 0, not {shown(seconds)}. Leave it out if unknown.")
    return dict.fromkeys(("seconds", "cpu_seconds", "found_seconds"), float(seconds)) | {"cost_stated": True}


def _test(
    candidate: Candidate, task: Task, backend: Backend, extrapolate: bool
) -> tuple[Scores, dict[str, Any]]:
    """Return the scores, and a record's fields for the time that they took."""
    clock = Clock()
    cap = caps.FREE_WHEN_UNTIMED
    compiling_apart = pausing_with(lambda: clock.standing_aside(Stage.COMPILING))
    with threadpool_limits(backend.threads), keeping_time(clock, grace=0), compiling_apart:
        if isinstance(candidate, Model):
            require_gates(backend, candidate.machine)
        if isinstance(candidate, Model) and task.signature is None:
            with compiling():
                backend.prepare(candidate, training=False)
        scores = run_final_test(candidate, task, backend, clock, cap, extrapolate=extrapolate)
    times = {
        "compile_seconds": clock.spent(Stage.COMPILING).wall,
        "test_seconds": clock.spent(Stage.TESTING).wall,
    }
    return scores, times


def _identify(candidate: Candidate, name: str, scores: Scores) -> _Identity:
    if not isinstance(candidate, Model):
        return _Identity([name, value_key(candidate), scores.errors.discrete], {}, [])
    form = description_of(candidate).model_dump(mode="json", exclude={"format", "task"})
    parts = [code_key(part) for part in (*candidate.machine.gates, type(candidate.controller))]
    fixed = [tensor.tolist() for _, tensor in sorted(candidate.fixed_tensors().items())]
    return _Identity([form, candidate.weights.tolist(), *fixed], {"machine": form}, parts)


def _store(folder: Path, record: Record, model: bytes | None) -> None:
    """Save under one of two names, so that scoring again without extrapolation keeps the fuller record."""
    plain = folder / f"scored-{record.key}.json"
    fuller = folder / f"extrapolated-{record.key}.json"
    own, other = (fuller, plain) if record.errors.extrapolation_examples else (plain, fuller)

    def is_another_result(path: Path) -> bool:
        found = read_record(path) if path.exists() else None
        if not isinstance(found, StoredRecord):
            return False
        now = record.errors.discrete, record.seconds, model and file_hash(model)
        return (found.record.errors.discrete, found.record.seconds, found.record.model_hash) != now

    for path in filter(is_another_result, (own, other)):
        kept = _set_aside(path)
        name = f"{record.recipe['name']!r} on {record.task}, seed {record.seed}"
        warn(f"This replaces another score of {name}, which is now in {kept}.")
    save_run(own, record, model)


def _set_aside(path: Path) -> Path:
    """Move a record and its model into a hidden folder, which reports leave out."""
    folder = path.parent / ".replaced" / file_hash(path.read_bytes())[:12]
    folder.mkdir(parents=True, exist_ok=True)
    model = path.with_suffix(".safetensors")
    if model.exists():
        shutil.copyfile(model, folder / model.name)  # A record never names a model that is not there.
    path.replace(folder / path.name)
    model.unlink(missing_ok=True)
    return folder
