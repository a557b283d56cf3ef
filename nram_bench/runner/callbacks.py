"""What `run(callback=…)` is told at each validation."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from nram_bench.machine import Model
from nram_bench.method import Candidate
from nram_bench.storage.pickling import dumps


@dataclass(eq=False)
class Validation:
    """A run as it stands once a candidate is validated. The counters are the whole run's, as in a record.

    `loss` and `level` are as the method logged them, and the first of `errors` is the learning curve's.

    >>> seen = []
    >>> _ = nb.run("swap", updates=200, callback=seen.append)
    >>> [(each.task, each.updates) for each in seen]
    [('swap', 100), ('swap', 200)]
    """

    key: str
    task: str
    method: str
    backend: str
    recipe: str  # Its name.
    seed: int
    attempts: int
    updates: int
    examples: int
    candidates: int
    validations: int
    cpu_seconds: float
    counters: dict[str, int]  # Whatever else the method counts.
    loss: float | None  # None unless the method has logged one since the validation before.
    level: int
    errors: list[float]  # On each validation set in turn, with 1 for a set that was not reached.
    best: bool  # Whether it is the best candidate so far, and so the one that would be scored.
    candidate: Candidate = field(repr=False)  # A copy.
    _stops: bool = field(default=False, init=False, repr=False)

    def stop(self) -> None:
        """End this run when the callback returns. Its best candidate is scored."""
        self._stops = True


Callback = Callable[[Validation], object]


class CallbackFailed(BaseException):
    """Carries a callback's error to the caller. Not an Exception, which would count as the run's failure."""


def asks_to_stop(callback: Callback, labels: dict[str, Any], candidate: Candidate, **state: Any) -> bool:
    """What the callback returns means nothing, since loggers and progress bars return all sorts."""
    names = {name: labels[name] for name in ("key", "task", "method", "backend", "seed")}
    validation = Validation(**names, **state, recipe=labels["recipe"]["name"], candidate=_copy(candidate))
    try:
        callback(validation)
    except BaseException as error:
        raise CallbackFailed(error) from None
    return validation._stops


def _copy(candidate: Candidate) -> Candidate:
    if isinstance(candidate, Model):
        return candidate.with_weights(candidate.weights.copy())
    return pickle.loads(dumps(candidate))
