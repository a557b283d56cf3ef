"""A stored model against the scores that are claimed for it."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from pydantic import ValidationError
from threadpoolctl import threadpool_limits

from nram_bench.errors import InputError
from nram_bench.evaluation.error_rates import discrete_errors
from nram_bench.evaluation.scores import Scores, score_model
from nram_bench.evaluation.validation import Validator
from nram_bench.machine import Model
from nram_bench.method import ValidationSettings
from nram_bench.registry import Registry
from nram_bench.reports.bundle import is_model_file
from nram_bench.reports.rows import Row, is_external, pack_errors, unpacked
from nram_bench.storage.identity import file_hash
from nram_bench.task import Task
from nram_bench.verification.findings import UncheckedError

# Fuzzy outputs are rounded differently on each backend and processor, and a near tie may fall either way.
_FUZZY_TOLERANCE, _FIT_TOLERANCE = 0.02, 0.001


def file_problem(run: Row) -> str | None:
    if not is_model_file(run["model"]):
        return f"its model {run['model']} is missing or damaged"
    if run["model_hash"] not in ("", file_hash(Path(run["model"]).read_bytes())):
        return f"its model {run['model']} is not the file that was scored"
    return None


def rescored(run: Row, task: Task, registry: Registry, extrapolate: bool) -> Iterator[str]:
    try:
        model = registry.model(Path(run["model"]).absolute())
        backend = registry.backend("numba", dtype="float64" if run["dtype"] == "float64" else "float32")
        with threadpool_limits(backend.threads):
            scores = score_model(model, task, backend, extrapolate=extrapolate, protocol=run["protocol"])
    except InputError as error:
        cause = str(error).removeprefix(f"{Path(run['model']).absolute()}: ")
        raise UncheckedError(f"models that cannot be run here: {cause}") from error
    if not is_external(run) and model.task not in (None, task.name):
        yield f"its model was trained on {model.task!r}"
    yield from differences(run, scores, "its model")
    yield from _validated(run, task, model, scores.solved)


def _validated(run: Row, task: Task, model: Model, solved: bool) -> Iterator[str]:
    """The discrete validation sets follow from the seed, so they tie a model to its run."""
    claimed, examples = unpacked(run, "validation")[:2], run.get("validation.examples", 0)
    # Any right model has no error on them, so there is nothing to learn from one.
    if run.get("validation.mode") in ("discrete", "both") and (any(claimed) or not solved):
        try:
            settings = ValidationSettings(mode="discrete", examples=examples)
        except ValidationError:
            yield f"its validation.examples cannot be {examples}"
            return
        found = Validator(task, discrete_errors, settings, run["seed"])(model)
        if len(claimed) < 2 or not np.allclose(claimed, found, rtol=1e-4, atol=0):
            yield f"its validation errors begin {claimed}, but its model's are {[round(e, 6) for e in found]}"


def differences(run: Row, scores: Scores, source: str) -> Iterator[str]:
    for name in ("solved", "robust", "clean"):
        # The earliest records have no `clean`.
        if run[name] is not None and run[name] != getattr(scores, name):
            yield f"{name} is {run[name]}, but {source} gets {getattr(scores, name)}".lower()
    if run["fit"] != scores.fit and abs((run["fit_error"] or 0) - (scores.fit_error or 0)) > _FIT_TOLERANCE:
        yield f"fit is {str(run['fit']).lower()}, but {source} has an error of {scores.fit_error or 0:.4g}"
    for mode, tolerance in (("discrete", 0), ("robust", 0), ("fuzzy", _FUZZY_TOLERANCE)):
        claimed = unpacked(run, f"{mode}_errors")
        found = unpacked({"fuzzy_errors": pack_errors(getattr(scores.errors, mode))}, "fuzzy_errors")
        if wrong := [
            size for size in claimed if abs(claimed[size] - found.get(size, claimed[size])) > tolerance
        ]:
            size = wrong[0]
            yield f"its {mode} error at size {size} is {claimed[size]:g}, but {source} has {found[size]:g}"
