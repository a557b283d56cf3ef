"""The inputs that a model is explained on, and whether it gets them right."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from nram_bench import limits
from nram_bench.discrete import run_discrete
from nram_bench.errors import InputError
from nram_bench.evaluation import test_sets
from nram_bench.machine import UNSCORED, Batch, Model, StepLimit
from nram_bench.programs.agreement import draw_calls
from nram_bench.programs.decompile.reach import estimate_step_work
from nram_bench.registry import Registry
from nram_bench.task import Task

_RANDOM_MODULI = range(8, 40, 4)
_RANDOM_EXAMPLES = 256
_RANDOM_STEP_LIMIT = StepLimit(4, 8)
_RANDOM_SIZES = range(1, 9)  # For a typed model.
_LEAST_TYPED_MODULUS = 8
_FIRST_EXAMPLES = 4
_MOST_WORK_WHEN_WRONG = 1e9


class Trial(NamedTuple):
    """The inputs that a model is explained on."""

    sized_batches: list[tuple[int, Batch]]  # With each one's size.
    description: str  # What they are, in words that follow their count.
    least_modulus: int  # Of those that the task can have.

    @property
    def batches(self) -> list[Batch]:
        return [batch for _, batch in self.sized_batches]

    @property
    def has_answers(self) -> bool:
        return any((batch.expected != UNSCORED).any() for batch in self.batches)


def find_named_task(model: Model, registry: Registry) -> Task | None:
    """Find the model's task by name alone: `Registry.task` would also run a file that a model file named."""
    if model.task:
        with suppress(InputError):
            task = registry.task(registry.load("task", model.task))
            # A file of examples may well share its name with an installed task.
            return task if has_same_types(model, task) else None
    return None


def has_same_types(model: Model, task: Task) -> bool:
    """Whether the task lays its examples out as the model expects, if the model expects anything."""
    return model.signature is None or (
        task.signature is not None and task.signature.types == model.signature.types
    )


def explain_no_task(model: Model) -> str:
    return f"the task {model.task!r} is not installed" if model.task else "the model names no task"


def make_trial(model: Model, task: Task | None) -> Trial:
    """Take the task's test sets, but for the costly sizes that `robust` alone has, or else random inputs."""
    if task is None:
        return Trial(_draw_inputs(model), f"random inputs,\nsince {explain_no_task(model)}", 2)
    largest = _largest_size(task)
    sets = [test_sets.under_limit(test_sets.solved_set(task), model.step_limit)]
    if task.signature is None and task.held_out() is None:
        sets.append(test_sets.under_limit(test_sets.fit_set(task), model.step_limit))
    sets.append(test_sets.robust_set(task, [size for size in task.robust_sizes if size <= largest]))
    sized = [(size, batch) for examples in sets for size, batches in examples.items() for batch in batches]
    if not sized:
        return Trial(_draw_inputs(model), f"random inputs,\nsince {task.name!r} has no test examples", 2)
    sizes = f" up to size {largest}" if largest > task.train_sizes[0] else ""
    least = _LEAST_TYPED_MODULUS if task.signature else task.fixed_modulus or task.cells(task.train_sizes[0])
    return Trial(sized, f"test examples of {task.name!r}{sizes}", max(2, least))


def find_fault(model: Model, task: Task, trial: Trial, *, halt: bool) -> str | None:
    """Say how the model is wrong on the trial, or else at the task's larger sizes. None if it is not."""
    if fault := _describe_mistakes(model, task, trial.sized_batches, halt):
        return fault
    for size in sorted(size for size in task.robust_sizes if size > _largest_size(task)):
        sized = [(size, batch) for batch in test_sets.robust_set(task, [size])[size]]
        if fault := _describe_mistakes(model, task, sized, halt):
            return fault
    return None


def _largest_size(task: Task) -> int:
    return max([task.train_sizes[-1], *task.solved_sizes])


def _describe_mistakes(model: Model, task: Task, sized: list[tuple[int, Batch]], halt: bool) -> str | None:
    """Test from the least size up. A model that is known to be wrong gets only so much more work."""
    (size, batch), *others = sorted(sized, key=lambda pair: pair[0])
    parts = [(size, batch[:_FIRST_EXAMPLES])]
    if len(batch) > _FIRST_EXAMPLES:
        parts.append((size, batch[_FIRST_EXAMPLES:]))
    wrong_sizes: list[int] = []
    tested = 0
    work = 0.0
    for size, batch in parts + others:
        if not (batch.expected != UNSCORED).any():
            return None
        outcome = run_discrete(model, batch, halt=halt)
        wrong_sizes += [size] * np.count_nonzero(~outcome.right(batch))
        tested += len(batch)
        work += estimate_step_work(model) * outcome.steps.sum()
        if wrong_sizes and work > _MOST_WORK_WHEN_WRONG:
            break
    if not wrong_sizes:
        return None
    where = f", first at size {wrong_sizes[0]:,}" if _largest_size(task) > task.train_sizes[0] else ""
    return (
        f"This program is wrong on {len(wrong_sizes):,} of {tested:,} test examples of {task.name!r}{where}."
    )


def _draw_inputs(model: Model) -> list[tuple[int, Batch]]:
    """Draw typed inputs, memories or, for a machine without any, registers."""
    rng = np.random.RandomState(0)
    limit = model.step_limit or _RANDOM_STEP_LIMIT
    if model.signature:
        return [
            (size, draw_calls(rng, model.signature, size).with_steps(min(limit.at(size), limits.STEPS)))
            for size in _RANDOM_SIZES
        ]
    filled = 0 if model.machine.uses_memory else model.machine.registers
    sized = []
    for modulus in _RANDOM_MODULI:
        shape = (_RANDOM_EXAMPLES, filled or modulus)
        # Each example has its own share of zeros.
        is_kept = rng.random_sample(shape) > rng.random_sample((_RANDOM_EXAMPLES, 1)) ** 2
        start = rng.randint(modulus, size=shape) * is_kept
        steps = min(limit.at(modulus), limits.STEPS)
        sized.append((modulus, Batch(start, steps=steps, filled_registers=filled, modulus=modulus)))
    return sized
