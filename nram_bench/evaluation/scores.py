"""The protocol's scores, and the final test that gives them.

A new score is a field of `Scores` and a stage of `_FinalTest`. Records and reports take it from here.
"""

from collections.abc import Callable
from statistics import fmean

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from nram_bench.backend import Backend
from nram_bench.discrete import count_live_gates
from nram_bench.errors import COMPUTERS_FAULTS, InputError, SetupError, one_line
from nram_bench.evaluation import test_sets
from nram_bench.evaluation.error_rates import fuzzy_errors, measure_error, measure_unclean, run_batches
from nram_bench.evaluation.fuzzy import MOST_TEST_WORK, estimate_work
from nram_bench.evaluation.held_out import LEAST_UNSEEN, find_unseen
from nram_bench.evaluation.test_sets import PROTOCOL, ExampleSet, under_limit
from nram_bench.machine import Batch, Model, Outcome
from nram_bench.method import Candidate
from nram_bench.task import Task

FIT_ERROR = 0.01
NOT_ENDED = "its test did not end in time"


class Errors(BaseModel):
    """The share of scored cells that are wrong, by size. It is 1 at a size where the test crashed."""

    model_config = ConfigDict(allow_inf_nan=False)

    fuzzy: dict[int, float] = {}
    discrete: dict[int, float] = {}
    robust: dict[int, float] = {}  # It ends at the first size with an error.
    extrapolation_examples: int = 0  # Examples at each fuzzy size past the training sizes, if any.


class Scores(BaseModel):
    """What the final test found. A score is None if it does not apply or could not be tested."""

    model_config = ConfigDict(allow_inf_nan=False)

    fit: bool | None = Field(
        default=False, description="at most 1% error in fuzzy mode at the training sizes"
    )
    solved: bool | None = Field(default=False, description="no error in discrete mode on the test examples")
    robust: bool | None = Field(
        default=False, description="solved, and no error on 20 examples at each of three sizes, up to 1,000"
    )
    clean: bool | None = Field(
        default=None, description="robust, halting by itself, and leaving the rest of the memory alone"
    )
    live_gates: int | None = Field(default=None, description="the gates that the model uses")
    step_share: float | None = Field(
        default=None, description="its mean steps as a share of the task's limit"
    )
    fit_error: float | None = None
    solved_error: float | None = None
    errors: Errors = Field(default_factory=Errors)
    notes: dict[str, str] = {}  # By score: why it is null, or why it failed with no wrong answer.


def no_scores(task: Task) -> Scores:
    """The scores of a run that has nothing to test."""
    return Scores(robust=False, clean=False) if task.robust_sizes else Scores(robust=None)


def score_model(
    model: Candidate,
    task: Task,
    backend: Backend,
    *,
    extrapolate: bool = False,
    protocol: int = PROTOCOL,
    on_progress: Callable[[Scores], None] | None = None,
) -> Scores:
    """Apply the test sets. `extrapolate` adds the fuzzy error past the training sizes.

    Before each stage, `on_progress` gets the scores that hold if that stage never ends.
    """
    test = _FinalTest(model, task, backend, protocol)
    stages = {"solved": test.test_solved, "robust": test.test_robust, "fit": test.test_fit}
    if not isinstance(model, Model):
        # A predictor's `fit` is quick, and must not be lost to a hang at a large size.
        stages = {"fit": test.test_fit} | stages
    if extrapolate:
        stages["extrapolation"] = test.measure_extrapolation
    for position, (name, stage) in enumerate(stages.items()):
        if on_progress:
            unfinished = dict.fromkeys(list(stages)[position:], NOT_ENDED)
            on_progress(test.scores.model_copy(update={"notes": test.scores.notes | unfinished}, deep=True))
        try:
            stage()
        except (MemoryError, SetupError) as error:
            test.leave_untested(name, f"its test does not fit in memory ({_describe(error)})")
    return test.scores


class _FinalTest:
    """The stages of one model's test. Each fills in its own scores, which count as failed until then."""

    def __init__(self, model: Candidate, task: Task, backend: Backend, protocol: int) -> None:
        self.model = model
        self.task = task
        self.backend = backend
        self.protocol = protocol
        self.step_limit = model.step_limit if isinstance(model, Model) else None
        self.scores = no_scores(task)
        if not isinstance(model, Model):
            self.scores.clean = None  # A predictor does not halt.
        self._crashes: list[BaseException] = []

    def test_solved(self) -> None:
        tests = test_sets.solved_set(self.task)
        errors = self.scores.errors.discrete
        step_shares = []
        for size, batches in under_limit(tests, self.step_limit).items():
            outcomes = self._run("solved", size, batches)
            errors[size] = measure_error(batches, outcomes) if outcomes else 1.0
            for batch, outcome in zip(tests[size], outcomes, strict=False):
                step_shares.append(outcome.steps / batch.steps)
        if self._crashes and not step_shares:
            raise self._crashes[0]  # It never answered, so it is more likely misused than wrong.
        self.scores.solved_error = fmean(errors.values()) if errors else None
        self.scores.solved = not any(errors.values())
        if self.protocol == 1:
            return
        if isinstance(self.model, Model) and step_shares and not self._crashes:
            self.scores.step_share = float(np.concatenate(step_shares).mean())
            self.scores.live_gates = count_live_gates(self.model, self._small_batches(tests))
        if self.scores.solved and (unseen := len(find_unseen(self.task, tests))) < LEAST_UNSEEN:
            reason = f"only {unseen} of its test examples are new to learning, and it takes {LEAST_UNSEEN}"
            self.leave_untested("solved", reason)

    def test_robust(self) -> None:
        """Test `robust` and `clean`. The first error settles both, and spares the costly larger sizes."""
        if self.protocol > 1 and not self.scores.solved:
            return
        errors = self.scores.errors.robust
        clean = True
        for size in sorted(self.task.robust_sizes):
            batches = test_sets.robust_set(self.task, [size]).get(size)
            if batches is None:
                continue
            outcomes = self._run("robust", size, batches)
            errors[size] = measure_error(batches, outcomes) if outcomes else 1.0
            if errors[size]:
                return
            clean = clean and not measure_unclean(self.task, size, batches, outcomes)
        self.scores.robust = True if errors else None
        self.scores.clean = clean if errors and isinstance(self.model, Model) else None

    def test_fit(self) -> None:
        if reason := self._why_not_fuzzy():
            self.leave_untested("fit", reason)
            return
        errors = self._measure_fuzzy("fit", test_sets.fit_set(self.task))
        self.scores.fit_error = fmean(errors.values())
        self.scores.fit = self.scores.fit_error <= FIT_ERROR and "fit" not in self.scores.notes

    def measure_extrapolation(self) -> None:
        if reason := self._why_not_fuzzy():
            self.leave_untested("extrapolation", reason)
            return
        self._measure_fuzzy("extrapolation", test_sets.extrapolation_set(self.task))
        self.scores.errors.extrapolation_examples = test_sets.EXTRAPOLATION_EXAMPLES

    def leave_untested(self, name: str, reason: str) -> None:
        """Make a score null, with those that imply it."""
        self.scores.notes[name] = reason
        nested = {"fit": ["fit"], "solved": ["solved", "robust", "clean"], "robust": ["robust", "clean"]}
        for score in nested.get(name, ()):
            setattr(self.scores, score, None)

    def _why_not_fuzzy(self) -> str | None:
        if self.protocol == 1:
            return None
        if not isinstance(self.model, Model):
            return "a typed task's predictor answers in wide words only" if self.task.signature else None
        if self.model.source and self.task.signature:
            return "the program was compiled for wide words, which run in discrete mode only"
        if estimate_work(self.task, self.step_limit) > MOST_TEST_WORK:
            return "the memory is too large for fuzzy mode"
        return None

    def _measure_fuzzy(self, score: str, tests: ExampleSet) -> dict[int, float]:
        errors: dict[int, float] = {}
        for size, batches in under_limit(tests, self.step_limit).items():
            try:
                errors |= fuzzy_errors(self.backend, self.model, {size: batches})
            except (Exception, SystemExit) as error:
                self._note_crash(score, size, error)
                errors[size] = 1.0
        self.scores.errors.fuzzy |= errors
        return errors

    def _run(self, score: str, size: int, batches: list[Batch]) -> list[Outcome]:
        """The outcomes in discrete mode, or none if a predictor or a user's gate crashed."""
        try:
            return run_batches(self.model, batches)
        except (Exception, SystemExit) as error:
            self._note_crash(score, size, error)
            return []

    def _note_crash(self, score: str, size: int, error: BaseException) -> None:
        if isinstance(error, COMPUTERS_FAULTS):
            raise error
        self._crashes.append(error)
        self.scores.notes.setdefault(score, f"its test crashed at size {size:,} ({_describe(error)})")

    def _small_batches(self, tests: ExampleSet) -> list[Batch]:
        """The tests of the training sizes, if any. Larger ones take longer and seldom reach another gate."""
        sizes = [size for size in tests if size in self.task.train_sizes] or list(tests)[:1]
        return [batch for size in sizes for batch in under_limit(tests, self.step_limit)[size]]


def _describe(error: BaseException) -> str:
    return str(error) if isinstance(error, InputError) else one_line(error)
