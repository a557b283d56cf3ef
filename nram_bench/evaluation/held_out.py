"""Which test examples are new to learning, and how a model does on those of a typed task."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from nram_bench.evaluation import test_sets
from nram_bench.evaluation.error_rates import run_batches
from nram_bench.evaluation.test_sets import ExampleSet
from nram_bench.examples.task import TypedTask
from nram_bench.machine import Batch, Model, Outcome
from nram_bench.method import Candidate
from nram_bench.signature import Example
from nram_bench.task import Task

LEAST_UNSEEN = 10  # With fewer new examples than this, no error on them means too little.

_PROBE_STREAM = 0x736565
_PROBE_ROUNDS = (25, 100, 200, 400)  # Examples of each training size.
_SATURATED = 0.05  # A round that meets a smaller share of the remaining inputs is the last.


class Mistake(NamedTuple):
    """An example, and the outputs that a model gave instead. They are None if it faulted."""

    example: Example
    outputs: tuple[Any, ...] | None


class HeldOutReport(NamedTuple):
    """On how many held-out examples a model is `right`, out of `total`, and its first mistake."""

    right: int
    total: int
    first_wrong: Mistake | None


def find_unseen(task: Task, tests: ExampleSet) -> set[bytes]:
    """The distinct inputs among the test examples that learning is not likely to draw.

    A fixed test set is apart from the training examples already. A sampler is probed, since one with
    few possible examples gives learning and the test the same ones.
    """
    unseen = {key for batches in tests.values() for batch in batches for key in _input_keys(task, batch)}
    if _has_fixed_tests(task):
        return unseen
    rng = np.random.RandomState(_PROBE_STREAM)
    for count in _PROBE_ROUNDS:
        before = len(unseen)
        for size in task.train_sizes:
            for batch in test_sets.draw(task, rng, size, count):
                unseen.difference_update(_input_keys(task, batch))
        if before - len(unseen) <= _SATURATED * before:
            break
    return unseen


def held_out_report(model: Candidate, task: TypedTask) -> HeldOutReport:
    """Run a model on the test of `solved`, and count each distinct input once.

    A mistake always counts. A right answer does not if learning may have seen the input: one that the
    sampler often draws, or one of a training size where the test has larger sizes.
    """
    limit = model.step_limit if isinstance(model, Model) else None
    tests = test_sets.under_limit(test_sets.solved_set(task), limit)
    larger = {size: batches for size, batches in tests.items() if size not in task.train_sizes}
    unseen = find_unseen(task, larger or tests)
    wrong: set[bytes] = set()
    first_wrong = None
    for batches in tests.values():
        for batch, outcome in zip(batches, run_batches(model, batches), strict=True):
            is_wrong = ~outcome.right(batch)
            if is_wrong.any():
                keys = zip(_input_keys(task, batch), is_wrong, strict=True)
                wrong.update(key for key, counts in keys if counts)
                first_wrong = first_wrong or next(_mistakes(task, batch, outcome))
    right = len(unseen - wrong)
    return HeldOutReport(right, right + len(wrong), first_wrong)


def find_mistakes(model: Candidate, task: TypedTask, batches: Iterable[Batch]) -> Iterator[Mistake]:
    """The examples of these wide batches that a model gets wrong, in their order."""
    for batch in batches:
        (outcome,) = run_batches(model, [batch])
        yield from _mistakes(task, batch, outcome)


def _mistakes(task: TypedTask, batch: Batch, outcome: Outcome) -> Iterator[Mistake]:
    layout = task.layout
    for row in np.flatnonzero(~outcome.right(batch)):
        start = batch.start[row]
        example = Example(layout.decode_inputs(start), layout.decode(start, batch.expected[row]))
        outputs = None if outcome.faulted[row] else layout.decode(start, outcome.memory[row])
        yield Mistake(example, outputs)


def _has_fixed_tests(task: Task) -> bool:
    if isinstance(task, TypedTask):
        return task.test_examples() is not None
    return task.held_out() is not None


def _input_keys(task: Task, batch: Batch) -> list[bytes]:
    """One key for each example, which is the same for equal inputs in memories of any size."""
    start = batch.start
    if isinstance(task, TypedTask):
        # Where the outputs and the scratch room lie depends on the size, and is no part of the input.
        start = start.copy()
        start[:, task.layout.output_cells[0] : task.layout.header_size] = 0
    return [row.tobytes().rstrip(b"\0") for row in start]
