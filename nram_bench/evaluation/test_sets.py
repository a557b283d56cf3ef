"""The frozen test sets. They depend on the task alone."""

import zlib
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from nram_bench import limits
from nram_bench.examples.task import TypedTask
from nram_bench.machine import Batch, StepLimit
from nram_bench.task import Task

PROTOCOL = 2
EXAMPLES = 200
ROBUST_EXAMPLES = 20
ROBUST_STEP_FACTOR = 4
EXTRAPOLATION_EXAMPLES = 64
LEAST_MEMORY = 8
MOST_SPARE_CELLS = 3

_SEED = 1  # Protocols 1 and 2 have the same test sets.

ExampleSet = dict[int, list[Batch]]
"""The batches of each size."""


def draw(
    task: Task, rng: np.random.RandomState, size: int, count: int, *, robust: bool = False
) -> list[Batch]:
    """Draw examples for discrete mode, under the protocol's step limit. A typed task's are in wide words."""
    limits.require_within("The number of examples", count, 1, limits.BATCH)
    if isinstance(task, TypedTask):
        batches = list(task.wide_batches(task.draw(rng, size, count), size))
    else:
        batches = draw_narrow(task, rng, size, count, roomy=robust)
    if robust:
        return [batch.with_steps(ROBUST_STEP_FACTOR * batch.steps) for batch in batches]
    return batches


def draw_narrow(
    task: Task, rng: np.random.RandomState, size: int, count: int, *, roomy: bool = False
) -> list[Batch]:
    """Draw examples at the protocol's memory sizes, which fuzzy mode can run too: one batch for each."""
    if task.fixed_modulus:
        return [task.batch(rng, size, count, task.fixed_modulus)]
    least = 2 * task.cells(size) if roomy else max(LEAST_MEMORY, task.cells(size))
    spares, counts = np.unique(rng.randint(MOST_SPARE_CELLS + 1, size=count), return_counts=True)
    pairs = zip(spares.tolist(), counts.tolist(), strict=True)
    return [task.batch(rng, size, examples, least + spare) for spare, examples in pairs]


def under_limit(examples: ExampleSet, step_limit: StepLimit | None) -> ExampleSet:
    """The examples under a model's own step limit, which can only lower the task's."""
    if step_limit is None:
        return examples
    return {
        size: [batch.with_steps(np.minimum(batch.steps, step_limit.at(size))) for batch in batches]
        for size, batches in examples.items()
    }


def fit_set(task: Task) -> ExampleSet:
    """Examples of the training sizes, for fuzzy mode."""
    return _held_out(task) or _freeze(task, "fit", task.train_sizes, partial(draw_narrow, count=EXAMPLES))


def solved_set(task: Task) -> ExampleSet:
    """The task's held-out examples if it has a fixed set, or else examples of each `solved` size."""
    if isinstance(task, TypedTask) and (rows := task.test_examples()) is not None:
        size = task.train_sizes[0]
        return {size: list(task.wide_batches(rows, size))} if rows else {}
    return _held_out(task) or _freeze(task, "solved", task.solved_sizes, partial(draw, count=EXAMPLES))


def robust_set(task: Task, sizes: Iterable[int] | None = None) -> ExampleSet:
    """A few examples of each `robust` size, with more memory and steps."""
    sizes = task.robust_sizes if sizes is None else sizes
    return _freeze(task, "robust", sizes, partial(draw, count=ROBUST_EXAMPLES, robust=True))


def extrapolation_set(task: Task) -> ExampleSet:
    """Examples past the training sizes, for fuzzy mode, where each is costly."""
    sizes = [size for size in task.solved_sizes if size > task.train_sizes[-1]]
    return _freeze(task, "extrapolation", sizes, partial(draw_narrow, count=EXTRAPOLATION_EXAMPLES))


def _held_out(task: Task) -> ExampleSet | None:
    examples = task.held_out()
    if examples is None:
        return None
    size = task.train_sizes[0]
    modulus = task.fixed_modulus or examples.start.shape[1] - task.filled_registers
    return {size: [task.validated(examples, size, modulus)]}


def _freeze(
    task: Task, purpose: str, sizes: Iterable[int], draw_size: Callable[..., list[Batch]]
) -> ExampleSet:
    stream = zlib.crc32(f"{task.name}/{purpose}".encode())
    return {
        size: draw_size(task, np.random.RandomState([_SEED, stream, size]), size)
        for size in sizes
        if size >= task.train_sizes[0]
    }
