"""A run's scores against its own errors and its task. Each check yields what is wrong."""

import math
from collections.abc import Iterator
from statistics import fmean

from nram_bench.analysis.columns import SCORES, pack_errors
from nram_bench.analysis.runs import Run, get_number, get_settings
from nram_bench.evaluation.scores import FIT_ERROR
from nram_bench.evaluation.validation import SCREEN_SHARE
from nram_bench.examples.task import TypedTask
from nram_bench.storage.records import EXTERNAL
from nram_bench.task import Task
from nram_bench.verification.findings import spell

_ROUNDING = 1e-3  # Relative. A row has errors by size to four digits.
_SCREEN_SIZES = 4
# A model with no error in thousands of test examples does not get this many validation examples all wrong.
_WRONG_EXAMPLES = 5
_LEAST_SUSPECT_ERROR = 0.05


def check_scores(run: Run) -> Iterator[str]:
    claimed = [score for score in SCORES if run[score]]
    if claimed and run["status"] == "failed":
        yield f"it is marked {claimed[0]}, but it failed"
    elif claimed and run["method"] != EXTERNAL and not run["validation"]:
        yield f"it is marked {claimed[0]}, but it never had a candidate"
    if claimed and run["method"] != EXTERNAL and not run["cpu_seconds"]:
        yield f"it is marked {claimed[0]}, but it took no time"

    mean_error = fmean(run["discrete_errors"].values()) if run["discrete_errors"] else None
    if not _is_close(run["solved_error"], mean_error):
        yield _explain_mean(run, "solved_error", mean_error)
    if _contradicts(run, "solved", run["solved_error"], 0):
        yield f"solved is {spell(run['solved'])}, but its solved_error is {spell(run['solved_error'])}"
    if _contradicts(run, "fit", run["fit_error"], FIT_ERROR) and not _is_close(run["fit_error"], FIT_ERROR):
        yield f"fit is {spell(run['fit'])}, but its fit_error is {spell(run['fit_error'])}"
    if _contradicts(run, "robust", max(run["robust_errors"].values(), default=None), 0):
        errors = pack_errors(run["robust_errors"]) or "missing"
        yield f"robust is {spell(run['robust'])}, but its errors are {errors}"

    if run["clean"] and not run["robust"]:
        yield "it is marked clean, but not robust"
    if run["robust"] and not run["solved"] and run["protocol"] > 1:
        yield "it is marked robust, but not solved"
    for score in ("fit", "solved"):
        if run[score] is None and not has_note(run, score):
            yield f"it has no {score} score, and no note that says why"


def has_note(run: Run, score: str) -> bool:
    """Whether a note says why the score is null or failed untested. `solved` speaks for those above it."""
    causes = {"robust": ("solved", "robust"), "clean": ("solved", "robust")}.get(score, (score,))
    return any(cause in run["notes"] for cause in causes)


def _contradicts(run: Run, score: str, error: float | None, most: float) -> bool:
    if error is None:
        return bool(run[score])
    if error > most:
        return run[score] is not False  # A null would take a failure out of n.
    return not run[score] and not has_note(run, score)


def check_against_task(run: Run, task: Task) -> Iterator[str]:
    """A score counts only with an error for every size of its test."""
    least = task.train_sizes[0]
    has_robust_test = any(size >= least for size in task.robust_sizes)
    if run["robust"] is None and has_robust_test and not has_note(run, "robust"):
        yield "it has no robust score, and no note that says why"
    if run["solved_error"] is None:
        return
    sizes = {"fit": task.train_sizes, "solved": task.solved_sizes, "robust": task.robust_sizes}
    has_own_tests = task.test_examples() is not None if isinstance(task, TypedTask) else bool(task.held_out())
    if has_own_tests:
        sizes |= {"fit": (least,), "solved": (least,)}
    for score, mode in (("fit", "fuzzy"), ("solved", "discrete"), ("robust", "robust")):
        untested = [size for size in sizes[score] if size >= least and size not in run[f"{mode}_errors"]]
        if run[score] and untested and not (score == "fit" and isinstance(task, TypedTask)):
            yield f"it is marked {score}, but has no error for size {untested[0]}"
    if run["fuzzy_errors"].keys() >= set(sizes["fit"]) and not isinstance(task, TypedTask):
        mean_error = fmean(run["fuzzy_errors"][size] for size in sizes["fit"])
        if not _is_close(run["fit_error"], mean_error):
            yield _explain_mean(run, "fit_error", mean_error)
    # A file's rows may have wrong labels, and a typed task may have rare cases that only validation met.
    if not isinstance(task, TypedTask) and max(sizes["solved"], default=0) >= task.train_sizes[-1]:
        yield from _check_validation(run, min(len(task.train_sizes), _SCREEN_SIZES))


def _check_validation(run: Run, sizes: int) -> Iterator[str]:
    """Validation has other examples than the test, so only a gross error contradicts `solved`."""
    if not run["solved"] or get_settings(run).get("validation.mode") == "fuzzy":
        return
    examples = sizes * max(1, get_number(run, "validation.examples") // SCREEN_SHARE)
    # The first two sets are the discrete ones. After an error, a 1 stands for a set that was not run.
    error = next(filter(None, run["validation"][:2]), 0)
    if error > max(_LEAST_SUSPECT_ERROR, _WRONG_EXAMPLES / examples):
        yield f"it is marked solved, but its model had an error of {error:.3g} on validation"


def _explain_mean(run: Run, name: str, mean_error: float | None) -> str:
    return f"its {name} is {spell(run[name])}, but its errors by size give {spell(mean_error)}"


def _is_close(one: float | None, other: float | None) -> bool:
    if one is None or other is None:
        return one == other
    return math.isclose(one, other, rel_tol=_ROUNDING)
