"""A stored model against the scores that are claimed for it. Each check yields what is wrong."""

import math
from collections.abc import Iterator

import numpy as np
from pydantic import ValidationError
from threadpoolctl import threadpool_limits

from nram_bench.analysis.columns import MEASURES, SCORES
from nram_bench.analysis.models import SCORING_BACKEND
from nram_bench.analysis.runs import Run, get_settings, round_errors
from nram_bench.errors import InputError
from nram_bench.evaluation.error_rates import discrete_errors
from nram_bench.evaluation.scores import NOT_ENDED, Scores, score_model
from nram_bench.evaluation.test_sets import PROTOCOL
from nram_bench.evaluation.validation import Validator
from nram_bench.machine import Model
from nram_bench.method import ValidationSettings
from nram_bench.registry import Registry
from nram_bench.task import Task
from nram_bench.verification.claims import has_note
from nram_bench.verification.findings import UncheckedError, spell

# Fuzzy outputs are rounded differently on each backend and processor, and a near tie may fall either way.
_TOLERANCES = {"discrete": 0, "robust": 0, "fuzzy": 0.02}
_FIT_TOLERANCE = 0.001
_ROUNDING = 1e-4  # Relative.


class _AsFarAsTheRun(Exception):
    """Ends a test before a stage that the run's own test did not get through."""


def rescore(run: Run, model: Model, task: Task, registry: Registry, extrapolate: bool) -> Iterator[str]:
    def stop_in_time(scores: Scores) -> None:
        coming = {stage for stage, note in scores.notes.items() if note == NOT_ENDED} - {"extrapolation"}
        if coming and all(run["notes"].get(stage) == NOT_ENDED for stage in coming):
            raise _AsFarAsTheRun(scores)

    try:
        backend = registry.backend(
            SCORING_BACKEND, dtype="float64" if run["dtype"] == "float64" else "float32"
        )
        with threadpool_limits(backend.threads):
            scores = score_model(
                model,
                task,
                backend,
                extrapolate=extrapolate,
                protocol=run["protocol"],
                on_progress=stop_in_time,
            )
    except _AsFarAsTheRun as stop:
        (scores,) = stop.args
    except InputError as error:
        raise UncheckedError(f"models that cannot be run here: {error}") from error
    yield from compare_scores(run, scores, "its model")
    if run["notes"].get("solved") != NOT_ENDED:
        yield from _check_validation(run, model, task, bool(scores.solved))


def compare_scores(run: Run, scores: Scores, source: str) -> Iterator[str]:
    for name in SCORES:
        found = getattr(scores, name)
        if run[name] != found and not _may_differ(run, scores, name):
            yield f"{name} is {spell(run[name])}, but {source} gets {spell(found)}"
    for name in MEASURES:
        found = getattr(scores, name)
        if None not in (run[name], found) and not math.isclose(run[name], found, rel_tol=_ROUNDING):
            yield f"its {name} is {spell(run[name])}, but {source} has {spell(found)}"
    for mode, tolerance in _TOLERANCES.items():
        errors = round_errors(getattr(scores.errors, mode))
        for size, claimed in run[f"{mode}_errors"].items():
            if abs(claimed - errors.get(size, claimed)) > tolerance:
                yield f"its {mode} error at size {size} is {claimed:g}, but {source} has {errors[size]:g}"
                break


def _may_differ(run: Run, scores: Scores, name: str) -> bool:
    """A test may end in time, or fit in memory, on one computer and not on another."""
    found = getattr(scores, name)
    if name == "fit" and run["fit_error"] is not None and scores.fit_error is not None:
        return abs(run["fit_error"] - scores.fit_error) <= _FIT_TOLERANCE
    if run[name] is None:
        return bool(found) or run["protocol"] < PROTOCOL  # A null must not hide a failure.
    return not run[name] and has_note(run, name)


def _check_validation(run: Run, model: Model, task: Task, solved: bool) -> Iterator[str]:
    """The discrete validation sets follow from the seed, so they tie a model to its run."""
    settings = get_settings(run)
    # Any right model has no error on them, so there is nothing to learn from one.
    if settings.get("validation.mode") not in ("discrete", "both") or (
        solved and not any(run["validation"][:2])
    ):
        return
    examples = settings.get("validation.examples", 0)
    try:
        discrete_only = ValidationSettings(mode="discrete", examples=examples)
    except ValidationError:
        yield f"its validation.examples cannot be {examples}"
        return
    found = Validator(task, discrete_errors, discrete_only, run["seed"])(model)
    claimed = list(run["validation"][: len(found)])
    if len(claimed) < len(found) or not np.allclose(claimed, found, rtol=_ROUNDING, atol=0):
        rounded = [round(error, 6) for error in found]
        yield f"its validation errors begin {claimed}, but its model's are {rounded}"
