"""What a run has counted, attempt by attempt, in a history of bounded size."""

import math
import operator
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

from nram_bench.errors import InputError, shown
from nram_bench.runner.tree import Usage
from nram_bench.storage.records import Attempt, Curve, Progress

LISTED_ATTEMPTS = 200  # Later ones are summed in one entry, but for the last.
MOST_CURVE_POINTS = 1_000
MOST_OWN_COUNTERS = 100

_LOGGED = ("updates", "examples", "candidates")  # Those of an attempt's fields that a method adds to.
_SUMMED = (*_LOGGED, "count", "validations", "offers", "seconds", "cpu_seconds")


class Counters:
    """Keeps `progress.attempts` up to date, and has the run's totals at hand."""

    fresh_loss: float | None  # One that was logged since the last validation.
    _logs_examples: bool

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self.attempt = progress.attempts[-1] if progress.attempts else Attempt(count=0)
        self._earlier = Attempt(count=0)  # The sum of those before `attempt`.
        for attempt in progress.attempts[:-1]:
            _add_attempt(self._earlier, attempt)
        self._booked = Usage()
        self._waited_before = progress.waited_seconds
        self._reset()

    def total(self, name: str) -> Any:
        """Return one of an attempt's counters for the whole run."""
        name = "count" if name == "attempts" else name
        return getattr(self._earlier, name) + getattr(self.attempt, name)

    def own_totals(self) -> dict[str, float]:
        """Return the counters that the method has named itself, for the whole run."""
        return _add_counters(self._earlier.counters, self.attempt.counters)

    def start_attempt(self) -> None:
        attempts = self._progress.attempts
        _add_attempt(self._earlier, self.attempt)
        if len(attempts) > LISTED_ATTEMPTS + 1:
            _add_attempt(attempts[LISTED_ATTEMPTS], attempts.pop())
        self.attempt = Attempt(outcome="failed")  # Until it is known to have ended otherwise.
        attempts.append(self.attempt)
        self._reset()

    def book_time(self, learning: Usage) -> None:
        """Give the present attempt the time since the last call. `learning` is the clock's running total."""
        self.attempt.seconds += learning.wall - self._booked.wall
        self.attempt.cpu_seconds += learning.cpu - self._booked.cpu
        self._progress.waited_seconds = self._waited_before + learning.waited
        self._booked = learning

    def count_drawn(self, examples: int) -> None:
        """A method that logs no examples has used all that it drew."""
        if not self._logs_examples:
            self.attempt.examples += examples

    def log(self, loss: float | None, level: int | None, path: Any, counts: Mapping[str, Any]) -> None:
        """Take what a method passes to `Problem.log`."""
        for name, amount in counts.items():
            self.add(name, _read_amount(name, amount))
        if loss is not None:
            if not math.isfinite(loss):
                raise InputError(f"The method's loss is {loss}.")
            self._loss = float(loss)
            self.fresh_loss = self._loss
        if level is not None:
            self.level = operator.index(level)
        if path:
            self._progress.path = str(path)

    def add(self, name: str, amount: float) -> None:
        attempt = self.attempt
        if name == "examples" and amount and not self._logs_examples:
            self._logs_examples = True
            attempt.examples = 0
        if name in _LOGGED:
            setattr(attempt, name, getattr(attempt, name) + amount)
            return
        if name not in attempt.counters and len(self.own_totals().keys() - {name}) >= MOST_OWN_COUNTERS:
            raise InputError(f"A method may name {MOST_OWN_COUNTERS} counters, and {name!r} is one more.")
        attempt.counters[name] = attempt.counters.get(name, 0) + amount

    def count_validation(self, errors: list[float]) -> None:
        """Note a candidate's errors. The curve gets a point if they are the best yet or a loss came."""
        attempt = self.attempt
        is_best = not attempt.validation or errors < attempt.validation
        if is_best:
            attempt.validation = list(errors)
        if is_best or (self.fresh_loss is not None and attempt.validations % self._stride == 0):
            self._add_point(errors[0])
        attempt.validations += 1
        self.fresh_loss = None

    def _add_point(self, error: float) -> None:
        curve = self.attempt.curve
        if len(curve.updates) == MOST_CURVE_POINTS:
            for points in (curve.updates, curve.loss, curve.level, curve.error):
                del points[1::2]
            self._stride *= 2
        curve.updates.append(self.attempt.updates)
        curve.loss.append(round(self._loss, 4))
        curve.level.append(self.level)
        curve.error.append(round(error, 4))

    def _reset(self) -> None:
        self.level = 0
        self.fresh_loss = None
        self._loss = 0.0
        self._logs_examples = False
        self._stride = 1


def _read_amount(name: str, amount: Any) -> float:
    """Return a plain number for what may be NumPy's or PyTorch's."""
    number = amount.item() if hasattr(amount, "item") else amount
    if not isinstance(number, Real) or not math.isfinite(number):
        raise InputError(f"The counter {name} takes a finite number, not {shown(amount)}.")
    if number < 0:
        raise InputError(f"A counter only rises, but {name} was given {number}.")
    if isinstance(number, Integral):
        return int(number)
    if name in _LOGGED:
        raise InputError(f"The counter {name} takes whole numbers, not {number}.")
    return float(number)


def _add_attempt(total: Attempt, attempt: Attempt) -> None:
    for name in _SUMMED:
        setattr(total, name, getattr(total, name) + getattr(attempt, name))
    total.counters = _add_counters(total.counters, attempt.counters)
    total.validation = min(filter(None, [total.validation, attempt.validation]), default=[])
    if total.curve.updates:
        total.curve = Curve()


def _add_counters(first: Mapping[str, float], second: Mapping[str, float]) -> dict[str, float]:
    return {name: first.get(name, 0) + second.get(name, 0) for name in {**first, **second}}
