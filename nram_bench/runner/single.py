"""One run, from its first attempt to its record."""

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from nram_bench.backend import Backend
from nram_bench.errors import COMPUTERS_FAULTS, SetupError, one_line
from nram_bench.evaluation.scores import Scores, no_scores, score_model
from nram_bench.machine import Model
from nram_bench.method import Candidate
from nram_bench.runner import caps
from nram_bench.runner.attempts import Learner, Observer
from nram_bench.runner.best import restore
from nram_bench.runner.clock import Clock, OutOfTime, Stage
from nram_bench.runner.setup import Setup
from nram_bench.storage.identity import file_hash, stopped_key
from nram_bench.storage.provenance import provenance
from nram_bench.storage.records import Found, Progress, Record
from nram_bench.task import Task

_TOTALS = ("updates", "examples", "candidates", "validations", "seconds", "cpu_seconds")
_COMPILING_TOO_LONG = "Compiling passed its cap before any candidate came. Raise budget.compile_seconds."


class Result(NamedTuple):
    """One run. docs/formats.md lists the record's fields, which are its attributes."""

    record: Record
    model: Model | None  # None if the run failed, or ended with a predictor or with no candidate.


def execute(
    setup: Setup, seed: int, progress: Progress, observer: Observer, *, extrapolate: bool, in_worker: bool
) -> None:
    """Learn and test, and leave the outcome in `progress`. If the method raises, that says why."""
    with threadpool_limits(setup.backend.threads):
        try:
            learner = Learner(setup, seed, progress, observer)
            with learner.keeping_time(owns_process=in_worker):
                learner.make_attempts()
                if progress.best is not None:
                    _test_best(learner, progress.best, observer, extrapolate)
        except SetupError:
            raise
        except COMPUTERS_FAULTS as error:
            advice = "Mend that, and run this again."
            raise SetupError(f"A run cannot go on here: {one_line(error)}. {advice}") from error
        except (Exception, SystemExit) as error:
            progress.failure = one_line(error)


def run_final_test(
    candidate: Candidate,
    task: Task,
    backend: Backend,
    clock: Clock,
    cap: float,
    *,
    extrapolate: bool,
    on_progress: Callable[[Scores], None] = lambda scores: None,
) -> Scores:
    """Score a candidate. If that passes the cap, the scores that were settled by then stand."""
    settled = no_scores(task)

    def settle(scores: Scores) -> None:
        nonlocal settled
        settled = scores
        on_progress(scores)

    with contextlib.suppress(OutOfTime), clock.running(Stage.TESTING, caps.limit_to(cap)):
        return score_model(candidate, task, backend, extrapolate=extrapolate, on_progress=settle)
    return settled


def make_record(setup: Setup, progress: Progress, labels: dict[str, Any]) -> Record:
    """Make the record of a run that has ended. `labels` are the fields that were known beforehand."""
    reason = progress.failure
    if not reason and progress.ended_by == "compile_seconds" and progress.best is None:
        reason = _COMPILING_TOO_LONG
    fields = dict(no_scores(setup.task) if reason or not progress.scores else progress.scores)
    fields |= labels
    fields |= {name: progress.total(name) for name in _TOTALS}
    if progress.stopped:
        fields |= {"key": stopped_key(labels["key"]), "stopped_early": True}
    if progress.best is not None:
        fields["found_seconds"] = progress.best.seconds
        fields["found_validations"] = progress.best.validations
        fields["found_offers"] = progress.best.offers
        if progress.best.model and not reason:
            fields["model_hash"] = file_hash(progress.best.model)
    return Record(
        **fields,
        status="failed" if reason else "finished",
        reason=reason,
        ended_by=progress.ended_by,
        saw_description=progress.saw_description,
        files=progress.files,
        attempts=progress.total("count"),
        waited_seconds=min(progress.waited_seconds, fields["seconds"]),
        compile_seconds=progress.compile_seconds,
        test_seconds=progress.test_seconds,
        history=progress.attempts,
        provenance=provenance(setup.backend, progress.path, setup.recipe.method.libraries),
    )


def _test_best(learner: Learner, best: Found, observer: Observer, extrapolate: bool) -> None:
    setup, progress, clock = learner.setup, learner.progress, learner.clock
    candidate = restore(best, setup.plugins)

    def keep_scores(scores: Scores) -> None:
        progress.scores = scores
        progress.test_seconds = clock.spent(Stage.TESTING).wall
        observer.on_change(learner, True)

    # A typed task is tested in fuzzy mode only in rare cases, and compiling for that takes long.
    if isinstance(candidate, Model) and setup.task.signature is None:
        with contextlib.suppress(OutOfTime):
            learner.host.judge.prepare_backend(candidate)
    cap = learner.test_cap(candidate)
    progress.scores = run_final_test(
        candidate, setup.task, setup.backend, clock, cap, extrapolate=extrapolate, on_progress=keep_scores
    )
    progress.test_seconds = clock.spent(Stage.TESTING).wall
    learner.book_time()
