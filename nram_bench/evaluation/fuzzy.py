"""Fuzzy execution in bounded memory, and what it would cost."""

import math
from collections.abc import Iterator

from nram_bench import limits
from nram_bench.backend import Backend
from nram_bench.evaluation.test_sets import EXAMPLES
from nram_bench.examples.task import TypedTask
from nram_bench.machine import Batch, Model, State, StepLimit
from nram_bench.task import Task

_CHUNK_BYTES = 2**27
_LIVE_STATES = 8  # The state, the next one, the output and a step's temporaries.
_LANES = 16  # Vectorised backends work on this many examples at once.
# In examples × steps × M². A small machine does about 10⁹ a second, and no built-in raw task needs 10⁸.
MOST_VALIDATION_WORK = 1e9
MOST_TEST_WORK = 1e10


def estimate_work(task: Task, step_limit: StepLimit | None = None) -> float:
    """The examples × steps × M² of a fuzzy test at the training sizes, or infinity if it cannot be run.

    It goes by the task alone, so that a score does not depend on the computer.
    """
    if isinstance(task, TypedTask) and not task.narrow:
        return math.inf
    work = 0
    for size in task.train_sizes:
        steps = Task.steps(task, size)
        if step_limit:
            steps = min(steps, step_limit.at(size))
        work += EXAMPLES * steps * (task.fixed_modulus or task.cells(size)) ** 2
    return work


def fuzzy_outputs(backend: Backend, model: Model, batch: Batch, *, halt: bool = True) -> Iterator[State]:
    """The fuzzy output of consecutive chunks of the batch."""
    rows = max(batch.cells, batch.modulus) + model.machine.sources
    example_bytes = _LIVE_STATES * (rows * batch.modulus + model.machine.logits) * backend.dtype.itemsize
    limits.require_room(f"Fuzzy execution with M = {batch.modulus:,}", _LANES * example_bytes)
    chunk = _LANES * max(1, _CHUNK_BYTES // (_LANES * example_bytes))
    for first in range(0, len(batch), chunk):
        yield backend.output(model, batch if len(batch) <= chunk else batch[first : first + chunk], halt=halt)
