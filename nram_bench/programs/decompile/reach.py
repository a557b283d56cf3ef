"""Which circuits a model reaches, found by running it."""

import contextlib
from collections import Counter
from typing import NamedTuple

import numpy as np

from nram_bench.errors import InputError
from nram_bench.evaluation import test_sets
from nram_bench.machine import Batch, Model, StepLimit
from nram_bench.machine.discrete import DiscreteStep, run_discrete_together
from nram_bench.registry import Registry
from nram_bench.task import Task

_RANDOM_MODULI = range(8, 40, 4)
_RANDOM_EXAMPLES = 256
_RANDOM_STEP_LIMIT = StepLimit(4, 8)


class Visit(NamedTuple):
    """What the controller saw in one step, and what it chose."""

    is_zero: tuple[bool, ...]
    wiring: tuple[int, ...]
    halts: bool


class Reach(NamedTuple):
    visits: Counter[Visit]  # In the order of first appearance.
    outputs: frozenset[int]  # The registers that are part of the answer.
    least_modulus: int  # Of those that the task can have.
    inputs: str  # What the model ran on, in words.


def named_task(model: Model, registry: Registry) -> Task | None:
    """Found by name alone: `Registry.task` would also run a Python file that a model file named."""
    with contextlib.suppress(InputError):
        return registry.task(registry.load("task", model.task)) if model.task else None
    return None


def reach(model: Model, task: Task | None, *, halt: bool) -> Reach:
    batches, inputs = _task_inputs(model, task) if task else _random_inputs(model)
    registers = model.machine.registers
    seen: Counter[bytes] = Counter()

    def observe(step: DiscreteStep) -> None:
        parts = (step.sources[:, :registers] == 0, step.circuits, step.halts & halt)
        rows = np.ascontiguousarray(np.column_stack(parts), dtype=np.uint8)  # Sources number under 256.
        seen.update(rows.view(f"V{rows.shape[1]}").ravel().tolist())

    run_discrete_together(model, batches, halt=halt, observe=observe)
    visits = {
        Visit(tuple(map(bool, row[:registers])), tuple(row[registers:-1]), bool(row[-1])): count
        for row, count in seen.items()
    }
    # A filled register that is not scored is still an input, so it must not pass for one that stays 0.
    outputs = frozenset(range(max(batch.filled_registers for batch in batches)))
    least = max(2, task.fixed_modulus or task.cells(task.train_sizes[0])) if task else 2
    return Reach(Counter(visits), outputs, least, f"{sum(map(len, batches)):,} {inputs}")


def _task_inputs(model: Model, task: Task) -> tuple[list[Batch], str]:
    """The test sets, but for the costly sizes that `robust` alone has."""
    largest = max(task.train_sizes[-1], *task.solved_sizes)
    sets = [test_sets.under_limit(test_sets.solved_set(task), model.step_limit)]
    if task.held_out() is None:
        sets.append(test_sets.under_limit(test_sets.fit_set(task), model.step_limit))
    sets.append(test_sets.robust_set(task, [size for size in task.robust_sizes if size <= largest]))
    batches = [batch for examples in sets for batches in examples.values() for batch in batches]
    sizes = f" up to size {largest}" if largest > task.train_sizes[0] else ""
    return batches, f"test examples of {task.name!r}{sizes}"


def _random_inputs(model: Model) -> tuple[list[Batch], str]:
    """Random memories or, for a machine without any, registers. Each has its own share of zeros."""
    rng = np.random.RandomState(0)
    filled = 0 if model.machine.uses_memory else model.machine.registers
    batches = []
    for modulus in _RANDOM_MODULI:
        shape = (_RANDOM_EXAMPLES, filled or modulus)
        is_kept = rng.random_sample(shape) > rng.random_sample((_RANDOM_EXAMPLES, 1)) ** 2
        start = rng.randint(modulus, size=shape) * is_kept
        steps = (model.step_limit or _RANDOM_STEP_LIMIT).at(modulus)
        batches.append(Batch(start, steps=steps, filled_registers=filled, modulus=modulus))
    reason = f"the task {model.task!r} is not installed" if model.task else "the model names no task"
    return batches, f"random inputs,\nsince {reason}"
