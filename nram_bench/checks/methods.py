"""What a method promises: on the easiest task it yields a candidate, and the same one for the same seed."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from nram_bench.checks.cases import FAST_BACKEND, Case, CheckError, Findings, seeded
from nram_bench.config.recipes import resolve_recipe
from nram_bench.registry import Registry, instance
from nram_bench.runner.attempts import Learner, Observer
from nram_bench.runner.best import restore
from nram_bench.runner.plan import Planner
from nram_bench.runner.setup import Setup

_TASK = "access"
_SECONDS = 20
_SEEDS = range(3)  # A method with few choices may repeat itself once by chance.


class _StopAtFirst(Observer):
    """Ends a run at its first candidate. Text that does not compile is none."""

    def on_validation(self, learner: Learner, *_: Any) -> bool:
        return learner.progress.best is not None


def method_cases(method: Any, registry: Registry) -> Iterator[Case]:
    yield Case("repeatable", partial(_require_repeatable, method, registry))


def _require_repeatable(method: Any, registry: Registry) -> Findings:
    """One instance makes every attempt, since a resumed run would lose what it kept between them."""
    task = Registry.load_built_in("task", _TASK)()
    overrides = [{"budget.seconds": _SECONDS}]
    recipe = resolve_recipe(task, registry, "default", overrides, instance(method))
    setup = Planner(registry, {}).series(task, FAST_BACKEND, recipe).setup
    first = [_first_candidate(setup, seed) for seed in _SEEDS]
    again = [_first_candidate(setup, seed) for seed in _SEEDS]
    if first != again:
        raise CheckError("One seed gave two courses. Use only the rng, and keep nothing between attempts.")
    if first.count(first[0]) == len(first):
        yield "Every seed gave the same first candidate. Unless the rng matters later, seeds repeat one run."


def _first_candidate(setup: Setup, seed: int) -> tuple[object, int, int]:
    """Return the model's file or the predictor's answers, and the examples and tries that it took."""
    learner = Learner(setup, seed, observer=_StopAtFirst())
    learner.learn()
    progress = learner.progress
    if progress.best is None:
        raise CheckError(f"It yielded no candidate for {_TASK} within {_SECONDS} seconds.")
    result: object = progress.best.model
    if result is None:
        start = setup.task.batch(seeded(_TASK), 5, 32, 8).start.copy()
        result = np.asarray(restore(progress.best, setup.plugins)(start)).tolist()
    return result, progress.total("examples"), progress.total("candidates")
