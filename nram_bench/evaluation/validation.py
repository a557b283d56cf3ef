"""Validation: fresh examples from the run's seed, at training sizes only."""

from collections.abc import Callable
from functools import cache, lru_cache, partial
from statistics import fmean
from typing import NamedTuple

import numpy as np

from nram_bench import limits
from nram_bench.evaluation.error_rates import discrete_errors, unclean_shares, wrong_shares
from nram_bench.evaluation.fuzzy import MOST_VALIDATION_WORK, estimate_work
from nram_bench.evaluation.held_out import find_mistakes
from nram_bench.evaluation.test_sets import ExampleSet, draw, draw_narrow, under_limit
from nram_bench.examples.task import TypedTask
from nram_bench.machine import Batch, Model, StepLimit
from nram_bench.method import Candidate, ValidationSettings
from nram_bench.signature import Example
from nram_bench.task import Task

Measure = Callable[[Candidate, ExampleSet], dict[int, float]]
_Draw = Callable[[Task, np.random.RandomState, int, int], list[Batch]]
_Examples = Callable[[StepLimit | None], ExampleSet]  # A set, under a model's own step limit.

SCREEN_SHARE = 8
_STREAM = 0x76616C  # Keeps these examples apart from every attempt's.
_SCREEN, _WHOLE, _ROOMY, _LEVEL_MEMORY, _LEVEL = range(5)  # Each set has a stream of its own.
_LEVEL_EXAMPLES = 32
# Large values and addresses expose programs that fit small memories only.
_ROOMY_MEMORY = 101


class _Stage(NamedTuple):
    measure: Measure
    examples: _Examples


class Validator:
    """A series of example sets. A model meets the next, costlier one only if it has made no error so far."""

    def __init__(self, task: Task, fuzzy_errors: Measure, settings: ValidationSettings, seed: int) -> None:
        self._task = task
        self._seed = seed
        self._fuzzy_errors = fuzzy_errors
        self._stages = self._choose_stages(settings)
        self._level_set = cache(lambda size: _when_needed(partial(self._draw_level, size)))
        self._last_failure: tuple[Candidate, ExampleSet] | None = None

    def __call__(self, model: Candidate) -> list[float]:
        """The error on each set in turn, and 1 for those not reached. Lower lists are better."""
        errors = [1.0] * len(self._stages)
        limit = model.step_limit if isinstance(model, Model) else None
        self._last_failure = None
        for position, stage in enumerate(self._stages):
            examples = stage.examples(limit)
            errors[position] = fmean(stage.measure(model, examples).values())
            if errors[position]:
                self._last_failure = model, examples
                break
        return errors

    def __len__(self) -> int:
        """The number of sets."""
        return len(self._stages)

    @property
    def counterexample(self) -> Example | None:
        """On a typed task, the first example that the last candidate got wrong in discrete mode."""
        if self._last_failure is None or not isinstance(self._task, TypedTask):
            return None
        model, examples = self._last_failure
        batches = (batch for batches in examples.values() for batch in batches if batch.wide)
        mistake = next(find_mistakes(model, self._task, batches), None)
        return mistake.example if mistake else None

    def level_error(self, model: Model, size: int) -> float:
        """The fuzzy error at one size, for the curriculum."""
        return self._fuzzy_errors(model, self._level_set(size)(model.step_limit))[size]

    def _choose_stages(self, settings: ValidationSettings) -> list[_Stage]:
        task = self._task
        mode = self._affordable_mode(settings.mode)
        stages = []
        if mode != "fuzzy" and isinstance(task, TypedTask) and task.from_file:
            # One wrong label in a screen would rank the right program below any that passes it by luck.
            rows = partial(self._draw, draw, _WHOLE, [task.train_sizes[0]], limits.BATCH)
            stages.append(_Stage(wrong_shares, _when_needed(rows)))
        elif mode != "fuzzy":
            stages += self._screen_and_whole(discrete_errors, draw, settings.examples)
        roomy = cache(partial(self._draw_roomy, max(1, settings.examples // 2)))
        if task.robust_sizes and (settings.robust or settings.clean):
            stages.append(_Stage(discrete_errors, lambda limit: roomy()))
        if task.robust_sizes and settings.clean:
            stages.append(_Stage(partial(unclean_shares, task), lambda limit: roomy()))
        if mode != "discrete":
            stages += self._screen_and_whole(self._fuzzy_errors, draw_narrow, settings.examples)
        return stages

    def _affordable_mode(self, mode: str) -> str:
        """Fall back on discrete mode where fuzzy sets would stall the run, or stand in for wide words."""
        if isinstance(self._task, TypedTask):
            return "fuzzy" if mode == "fuzzy" and self._task.narrow else "discrete"
        return mode if estimate_work(self._task) <= MOST_VALIDATION_WORK else "discrete"

    def _screen_and_whole(self, measure: Measure, draw_size: _Draw, count: int) -> list[_Stage]:
        sizes = self._task.train_sizes
        few_sizes = sorted({sizes[len(sizes) * quarter // 4] for quarter in range(4)} | {sizes[-1]})
        screen = partial(self._draw, draw_size, _SCREEN, few_sizes, max(1, count // SCREEN_SHARE))
        whole = partial(self._draw, draw_size, _WHOLE, list(sizes), count)
        return [_Stage(measure, _when_needed(screen)), _Stage(measure, _when_needed(whole))]

    def _rng(self, purpose: int, size: int = 0) -> np.random.RandomState:
        return np.random.RandomState([self._seed, _STREAM, purpose, size])

    def _draw(self, draw_size: _Draw, purpose: int, sizes: list[int], count: int) -> ExampleSet:
        rng = self._rng(purpose)
        return {size: draw_size(self._task, rng, size, count) for size in sizes}

    def _draw_roomy(self, count: int) -> ExampleSet:
        task = self._task
        rng = self._rng(_ROOMY)
        examples = {size: draw(task, rng, size, count, robust=True) for size in task.train_sizes}
        if isinstance(task, TypedTask):
            return examples  # Wide words have all the room that there is.
        for size, batches in examples.items():
            roomy = task.batch(rng, size, max(1, count // 4), task.cells(size) + _ROOMY_MEMORY)
            batches.append(roomy.with_steps(batches[0].longest))
        return examples

    def _draw_level(self, size: int) -> ExampleSet:
        memory_size = draw_narrow(self._task, self._rng(_LEVEL_MEMORY, size), size, 1)[0].modulus
        batch = self._task.batch(self._rng(_LEVEL, size), size, _LEVEL_EXAMPLES, memory_size)
        return {size: [batch]}


def _when_needed(draw_set: Callable[[], ExampleSet]) -> _Examples:
    """Draw a set when it is first needed, and give it under each model's own step limit."""
    drawn = cache(draw_set)
    return lru_cache(4)(lambda limit: under_limit(drawn(), limit))
