"""What a method promises: on the easiest task it yields a candidate, and the same one for the same seed."""

import contextlib
import pickle
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from nram_bench.checks.cases import FAST_BACKEND, Case, CheckError, Findings, seeded
from nram_bench.config.recipes import resolve_recipe
from nram_bench.registry import Registry, instance
from nram_bench.runner.attempts import Hooks, Learner
from nram_bench.runner.plan import Planner
from nram_bench.runner.setup import Setup

_TASK, _SECONDS = "access", 20
_SEEDS = range(3)  # A method with few choices may repeat itself once by chance.


class _Yielded(BaseException):
    """The first candidate is enough."""


def method_cases(method: Any, registry: Registry) -> Iterator[Case]:
    yield Case("repeatable", partial(_require_repeatable, method, registry))


def _require_repeatable(method: Any, registry: Registry) -> Findings:
    """One instance makes every attempt, since a resumed run would lose what it kept between them."""
    task, overrides = Registry.load_built_in("task", _TASK)(), [{"budget.seconds": _SECONDS}]
    recipe = resolve_recipe(task, registry, "default", overrides, instance(method))
    setup = Planner(registry, {}).series(task, FAST_BACKEND, recipe).setup
    first, again = ([_first_candidate(setup, seed) for seed in _SEEDS] for _ in range(2))
    if first != again:
        raise CheckError("One seed gave two courses. Use only the rng, and keep nothing between attempts.")
    if first.count(first[0]) == len(first):
        yield "Every seed gave the same first candidate. Unless the rng matters later, seeds repeat one run."


def _first_candidate(setup: Setup, seed: int) -> tuple[object, int, int]:
    """The model's file or the predictor's answers, and the examples and tries that it took."""

    def stop(learner: Learner, improved: bool) -> None:
        raise _Yielded

    learner = Learner(setup, seed, hooks=Hooks(on_validation=stop))
    with contextlib.suppress(_Yielded):
        learner.learn()
        raise CheckError(f"It yielded no candidate for {_TASK} within {_SECONDS} seconds.")
    progress, start = learner.progress, setup.task.batch(seeded(_TASK), 5, 32, 8).start.copy()
    answers = progress.predictor and np.asarray(pickle.loads(progress.predictor)(start)).tolist()
    return progress.model or answers, progress.total("examples"), progress.total("candidates")
