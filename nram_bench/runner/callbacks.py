"""What `run` tells its caller while it works: `callback` each validation, `on_progress` the status."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from nram_bench.machine import Model
from nram_bench.method import Candidate
from nram_bench.runner.clock import OutOfTime
from nram_bench.storage.pickling import dumps


@dataclass(eq=False)
class Validation:
    """A run as it stands once a candidate is validated. The counters are the whole run's, as in a record.

    `loss` and `level` are as the method logged them, and the first of `errors` is the learning curve's.

    >>> seen = []
    >>> _ = nb.run("swap", updates=100, callback=seen.append)
    >>> [(each.task, each.updates) for each in seen]
    [('swap', 50), ('swap', 100)]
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
    counters: dict[str, float]  # Whatever else the method counts.
    loss: float | None  # None unless the method has logged one since the validation before.
    level: int
    errors: list[float]  # On each validation set in turn, with 1 for a set that was not reached.
    best: bool  # Whether it is the best candidate so far, and so the one that would be scored.
    candidate: Candidate | str = field(repr=False)  # A copy. It is text only if that did not compile.
    _stops: bool = field(default=False, init=False, repr=False)

    def stop(self) -> None:
        """End this run when the callback returns. Its best candidate is scored."""
        self._stops = True


@dataclass(frozen=True)
class Status:
    """How far a run has come. `run(on_progress=…)` gets one up to four times a second, from workers too.

    >>> seen = []
    >>> _ = nb.run("swap", updates=100, on_progress=seen.append)
    >>> seen[0].stage, seen[-1].stage
    ('compiling', 'testing')
    """

    key: str
    stage: Literal["compiling", "learning", "testing"]
    cpu_seconds: float
    share_spent: float  # Of the budget, from 0 to 1.
    attempts: int
    candidates: int
    best_error: float | None  # The best candidate's, on the first validation set.
    offered_cost: float | None  # That of the method's offer, if it has made one.


Callback = Callable[[Validation], object]
OnProgress = Callable[[Status], object]


class CallbackFailed(BaseException):
    """Carries a callback's error to the caller. Not an Exception, which would count as the run's failure."""


def call_back(function: Callable[[Any], object], news: Validation | Status) -> None:
    """Call the user's function. What it returns means nothing, since loggers and bars return all sorts."""
    try:
        function(news)
    except OutOfTime:
        raise
    except BaseException as error:
        raise CallbackFailed(error) from None


def asks_to_stop(
    callback: Callback, labels: dict[str, Any], candidate: Candidate | str, state: dict[str, Any]
) -> bool:
    """Show the callback a validation, and return whether it called `stop`."""
    names = {name: labels[name] for name in ("key", "task", "method", "backend", "seed")}
    validation = Validation(**names, **state, recipe=labels["recipe"]["name"], candidate=_copy(candidate))
    call_back(callback, validation)
    return validation._stops


def _copy(candidate: Candidate | str) -> Candidate | str:
    if isinstance(candidate, Model):
        return candidate.with_weights(candidate.weights.copy())
    return pickle.loads(dumps(candidate))
