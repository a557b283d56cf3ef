"""A run's attempts: restart the method and validate what it yields, until one passes or a limit is met."""

import contextlib
import math
from collections.abc import Generator, Iterator
from typing import Any

import numpy as np

from nram_bench.compile_time import pausing_with
from nram_bench.discrete import prepare_discrete
from nram_bench.errors import InputError, SetupError, shown
from nram_bench.machine import Model
from nram_bench.method import Candidate, Feedback
from nram_bench.registry import instance
from nram_bench.runner import caps
from nram_bench.runner.best import restore
from nram_bench.runner.clock import Clock, Limit, OutOfTime, Span, Stage
from nram_bench.runner.host import Host
from nram_bench.runner.judge import blaming_computer
from nram_bench.runner.setup import Setup
from nram_bench.runner.tree import Usage
from nram_bench.runner.watchdog import Offspring, keeping_time
from nram_bench.sources import is_built_in
from nram_bench.storage.records import Found, Outcome, Progress

# The counters that may end a run. Only a rerun has a cap on offers, to stop where its model came.
_CAPPED = ("updates", "validations", "offers", "attempts")


class Observer:
    """Is told how a run goes. This one ignores it all."""

    def on_span(self, learner: "Learner", span: Span) -> None:
        """Another stage or limit has come into force."""

    def on_change(self, learner: "Learner", urgent: bool) -> None:
        """The progress has changed. It is `urgent` if a kill would now lose a result."""

    def on_validation(
        self,
        learner: "Learner",
        candidate: Candidate | str,
        errors: list[float],
        loss: float | None,
        best: bool,
    ) -> bool:
        """A candidate has been validated. Return True to stop the run."""
        return False

    def on_attempt(self, learner: "Learner") -> None:
        """An attempt has ended."""


class _OutOfOffers(BaseException):
    """A rerun has reached the offer that it was to repeat."""


class Learner:
    """A method at work on a problem. `progress` stays true at every moment, even if the method raises."""

    def __init__(
        self, setup: Setup, seed: int = 0, progress: Progress | None = None, observer: Observer | None = None
    ) -> None:
        self.setup = setup
        self.progress = progress or Progress()
        self.method = instance(setup.recipe.method)
        self._seed = seed
        self._observer = observer or Observer()
        self.clock = Clock(lambda span: self._observer.on_span(self, span))
        self.host = Host(setup, seed, self.progress, self.clock, self._on_change)
        self.problem = self.host.make_problem()
        self.counters = self.host.counters
        earlier = Usage(self.progress.total("cpu_seconds"), self.progress.total("seconds"))
        self._budget = caps.learning_limit(setup.recipe).less(earlier)
        self._compile_limit = caps.limit_to(caps.compile_cap(setup.recipe, trusted=True))
        self._compiled_before = self.progress.compile_seconds
        self._offspring: Offspring | None = None
        self._is_asked_to_stop = False

    def learn(self) -> None:
        """Make the run's attempts, with no final test."""
        with self.keeping_time():
            self.make_attempts()

    @contextlib.contextmanager
    def keeping_time(self, *, owns_process: bool = False) -> Iterator[None]:
        """Run the clock, with backends' compiling set apart. `owns_process` is for a worker."""
        if self.setup.own_parts():
            self._offspring = Offspring(self.clock, owns_process=owns_process)
        grace = caps.grace_seconds(self.setup.recipe)
        with keeping_time(self.clock, grace, self._offspring), pausing_with(self._compiling):
            yield

    def make_attempts(self) -> None:
        """Learn until the run is over, within `keeping_time`."""
        if not self.progress.learnt:
            self._prepare()
        elif self.progress.offer is None:
            return
        try:
            with self.clock.running(Stage.LEARNING):
                while not self.progress.learnt:
                    self._make_attempt()
                    self._observer.on_attempt(self)
                if self._offspring:
                    self._offspring.stop_busy()
                self._settle_offer()
        finally:
            self.book_time()

    def book_time(self) -> None:
        """Bring the seconds in `progress` up to date."""
        self.counters.book_time(self.clock.spent(Stage.LEARNING))
        compiled = self.clock.spent(Stage.PREPARING) + self.clock.spent(Stage.COMPILING)
        self.progress.compile_seconds = self._compiled_before + compiled.wall

    def share_spent(self) -> float:
        """The share of the budget that is gone, by the cap that is nearest."""
        budget = self.setup.recipe.caps
        shares = [self.counters.total(name) / budget[name] for name in _CAPPED if name in budget]
        if "cpu_seconds" in budget:
            shares.append(self.host.spent().seconds / budget["cpu_seconds"])
        return min(1.0, max(shares, default=0.0))

    def test_cap(self, candidate: Candidate | str) -> float:
        """The seconds that a test of this candidate may take. A user's code need not end by itself."""
        if isinstance(candidate, Model | str):
            trusted = self.setup.has_built_in_machine()
        else:
            trusted = is_built_in(self.method)
        return caps.final_test_cap(self.setup.recipe, trusted=trusted)

    def _prepare(self) -> None:
        cap = caps.compile_cap(self.setup.recipe, trusted=is_built_in(self.method))
        try:
            with self.clock.running(Stage.PREPARING, caps.limit_to(cap)):
                with self._compiling():
                    prepare_discrete()
                with blaming_computer(self.method):
                    self.method.prepare(self.problem)
            if caps.limit_to(cap).is_passed(self.clock.spent(Stage.PREPARING)):
                raise OutOfTime
        except OutOfTime:
            self.progress.ended_by = "compile_seconds"
            self.progress.learnt = True

    @contextlib.contextmanager
    def _compiling(self) -> Iterator[None]:
        with self.clock.standing_aside(Stage.COMPILING, self._compile_limit):
            self.clock.require_time()
            yield

    def _on_change(self, urgent: bool) -> None:
        self._observer.on_change(self, urgent)
        if urgent and self._has_reached("offers"):
            raise _OutOfOffers

    def _make_attempt(self) -> None:
        # Each attempt has a stream of its own, so that a resumed run goes on as an unbroken one would.
        rng = np.random.RandomState([self._seed, self.counters.total("attempts")])
        self.counters.start_attempt()
        try:
            outcome = self._try_start() or self._follow_method(rng)
        except (OutOfTime, _OutOfOffers):
            outcome = "budget"
        except Exception:
            # Stopping a method's processes makes its own code fail in any number of ways.
            if not self.clock.was_enforced:
                raise
            outcome = "budget"
        self.counters.attempt.outcome = outcome
        self.book_time()
        if outcome in ("target", "done", "stopped"):
            self.progress.learnt = True
        else:
            self.progress.ended_by = self._find_spent_limit()
            self.progress.learnt = self.progress.ended_by is not None

    def _try_start(self) -> Outcome | None:
        """Validate the run's starting model before anything else, so that the result is never worse."""
        start = self.problem.start
        if start is None or self.counters.total("attempts") > 1:
            return None
        return self._choose_outcome(self._validate(start, self.host.note_arrival()))

    def _follow_method(self, rng: np.random.RandomState) -> Outcome:
        candidates = _relay(self.method, self.problem, rng)
        feedback = None
        try:
            while True:
                try:
                    with self.clock.running(Stage.LEARNING, self._budget):
                        self.clock.require_time()
                        candidate = candidates.send(feedback if _takes_feedback(candidates) else None)
                        arrival = self.host.note_arrival()
                except StopIteration as end:
                    return _read_return(end.value)
                feedback = self._validate(candidate, arrival)
                if outcome := self._choose_outcome(feedback):
                    return outcome
        finally:
            self._close(candidates)

    def _close(self, candidates: Generator[Any, Any, Any]) -> None:
        """Let the method clean up. Whatever it does there, the attempt has its result."""
        limit = self._budget.not_before(self.clock.spent(Stage.LEARNING))
        with contextlib.suppress(OutOfTime, Exception), self.clock.running(Stage.LEARNING, limit):
            candidates.close()

    def _validate(self, given: Any, arrival: Found) -> Feedback:
        """Validate a candidate that came in time, and keep it if it is the run's best."""
        with self.clock.running(Stage.LEARNING, self._validation_limit(given)):
            candidate, feedback = self.host.judge.validate(given)
        loss = self.counters.fresh_loss
        if isinstance(candidate, str):
            is_best = False
            self.counters.attempt.validations += 1
            self.counters.add("bad_candidates", 1)
        else:
            is_best = self.host.best.consider(candidate, feedback, arrival)
            self.counters.count_validation(feedback)
        self._observer.on_change(self, is_best)
        self._is_asked_to_stop = self._observer.on_validation(self, candidate, list(feedback), loss, is_best)
        return feedback

    def _validation_limit(self, candidate: Any) -> Limit:
        """Validation may run past the budget, for as long as a final test may take."""
        return self._budget.plus(self.test_cap(candidate))

    def _choose_outcome(self, errors: list[float]) -> Outcome | None:
        """Say why the attempt ends here, if it does. A run that would end anyway is not stopped early."""
        if not any(errors):
            return "target"
        if self._has_reached("updates") or self._has_reached("validations"):
            return "budget"
        return "stopped" if self._is_asked_to_stop else None

    def _has_reached(self, counter: str) -> bool:
        return bool(self.counters.total(counter) >= self.setup.recipe.caps.get(counter, math.inf))

    def _find_spent_limit(self) -> str | None:
        """Name the budget's setting that has run out, if one has."""
        learning = self.clock.spent(Stage.LEARNING)
        if learning.cpu >= self._budget.cpu:
            return "seconds"
        if learning.wall >= self._budget.wall:
            require_fair_share(self.setup.recipe.shared.budget.wall_seconds, learning)
            return "wall_seconds"
        if self._compile_limit.is_passed(self.clock.spent(Stage.COMPILING)):
            return "compile_seconds"
        return next(filter(self._has_reached, _CAPPED), None)

    def _settle_offer(self) -> None:
        """Validate the offer, unless a candidate has passed."""
        offer = self.progress.offer
        if offer is None or self.host.best.has_passed:
            return
        self.progress.offer = None
        self._observer.on_change(self, True)  # If its validation has to be killed, it is not tried again.
        arrival = Found(seconds=offer.seconds, validations=offer.validations, offers=offer.offers)
        self._budget = self._budget.not_before(self.clock.spent(Stage.LEARNING))
        with contextlib.suppress(OutOfTime):
            self._validate(restore(offer, self.setup.plugins), arrival)


def require_fair_share(given_wall_seconds: float, learning: Usage) -> None:
    """Refuse to store a run that reached the default wall limit because it could not get a processor."""
    if not given_wall_seconds and learning.waited < learning.wall / 2:
        raise SetupError("This computer is too busy for a run to use its seconds. Use fewer jobs.")


def _relay(method: Any, problem: Any, rng: np.random.RandomState) -> Generator[Any, Any, Any]:
    candidates = method.attempt(problem, rng)
    if not isinstance(candidates, Iterator):
        raise InputError(f"attempt must yield its candidates, but it returned {shown(candidates)}.")
    return (yield from candidates)


def _takes_feedback(generator: Any) -> bool:
    """Whether something can be sent to it. Nothing can while it yields from a plain iterator."""
    while inner := getattr(generator, "gi_yieldfrom", None):
        generator = inner
    return hasattr(generator, "send")


def _read_return(value: Any) -> Outcome:
    if isinstance(value, str) and value in ("stuck", "done"):
        return "stuck" if value == "stuck" else "done"
    if isinstance(value, Model) or callable(value):
        raise InputError("attempt must yield its candidates, but it returned one.")
    return "budget"
