"""Checks of a task: its examples are repeatable and valid, and its scores can be passed but not for free."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from nram_bench.checks.cases import FAST_BACKEND, Case, CheckError, Comparison, Findings, seeded
from nram_bench.config.recipes import resolve_recipe
from nram_bench.errors import one_line, shown
from nram_bench.evaluation import test_sets
from nram_bench.evaluation.scores import score_model
from nram_bench.examples.task import TypedTask
from nram_bench.machine import Model
from nram_bench.registry import Registry
from nram_bench.runner.plan import Planner
from nram_bench.sources import is_built_in
from nram_bench.task import Task

_EXAMPLES = 32
_LARGE_EXAMPLES = 4
_OVERLAP_EXAMPLES = 2000


def _seed_cases(task: Task, registry: Registry) -> Iterator[Case]:
    for size in sorted({task.train_sizes[0], task.train_sizes[-1]}):
        if isinstance(task, TypedTask):
            yield Case(f"size{size}", partial(_compare_typed_seeds, task, size))
        else:
            yield Case(f"size{size}", partial(_compare_seeds, task, size))


def _example_cases(task: Task, registry: Registry) -> Iterator[Case]:
    for size in sorted({*task.train_sizes, *task.solved_sizes, *task.robust_sizes}):
        if size < task.train_sizes[0]:
            continue
        if isinstance(task, TypedTask):
            yield Case(f"size{size}", partial(_draw_typed, task, size))
        else:
            yield Case(f"size{size}", partial(_draw_at_every_memory_size, task, size))
    if task.held_out() is not None:
        yield Case("held-out", partial(_require_held_out, task))


def _reference_cases(task: Task, registry: Registry) -> Iterator[Case]:
    if (model := task.reference()) is not None:
        yield Case("scores", partial(_require_reference_passes, task, model, registry))


def _idle_cases(task: Task, registry: Registry) -> Iterator[Case]:
    yield Case("scores", partial(_require_idle_fails, task, registry))


def _recipe_cases(task: Task, registry: Registry) -> Iterator[Case]:
    planner = Planner(registry, {})

    def set_up_run(recipe: str) -> None:
        planner.series(task, FAST_BACKEND, resolve_recipe(task, registry, recipe))

    # The default recipe is gradient descent's, which refuses a task that needs wide words.
    usual = "search" if isinstance(task, TypedTask) and not task.narrow else "default"
    return (Case(name, partial(set_up_run, name)) for name in dict.fromkeys([usual, *task.recipes()]))


CASES = {
    "seeds": _seed_cases,
    "examples": _example_cases,
    "reference": _reference_cases,
    "idle": _idle_cases,
    "recipes": _recipe_cases,
}


def _compare_seeds(task: Task, size: int) -> Findings:
    cells = max(test_sets.LEAST_MEMORY, task.cells(size))
    first, other, again = (task.batch(seeded(name), size, _EXAMPLES, cells) for name in ("a", "b", "a"))
    yield Comparison("drawn again from the same seed, start", again.start, first.start)
    yield Comparison("drawn again from the same seed, expected", again.expected, first.expected)
    if size == task.train_sizes[-1] and np.array_equal(first.start, other.start):
        raise CheckError("Two seeds gave the same examples. Draw them with the rng that sample is given.")


def _compare_typed_seeds(task: TypedTask, size: int) -> None:
    first, other, again = (task.draw(seeded(name), size, _EXAMPLES) for name in ("a", "b", "a"))
    if again != first:
        raise CheckError("One seed gave other examples the second time. Draw them with the given rng alone.")
    if size == task.train_sizes[-1] and other == first and not task.from_file:
        raise CheckError("Two seeds gave the same examples. Draw them with the rng that is given.")


def _draw_typed(task: TypedTask, size: int) -> None:
    """Each example must come back from its memory as it was, which it does only with the right types."""
    count = _EXAMPLES if size in task.train_sizes else _LARGE_EXAMPLES
    examples = task.draw(seeded(task.name), size, count)
    if len(examples) != count and not task.from_file:
        raise CheckError(f"It gave {len(examples)} examples when asked for {count}.")
    for example in examples:
        batch = task.wide_batch([example], size)
        inputs = task.layout.decode_inputs(batch.start[0])
        outputs = task.layout.decode(batch.start[0], batch.expected[0])
        if (inputs, outputs) != example:
            raise CheckError(f"{shown(example)} does not suit {task.signature.header().removesuffix(':')}.")


def _draw_at_every_memory_size(task: Task, size: int) -> None:
    cells = task.cells(size)
    bases = (cells, max(test_sets.LEAST_MEMORY, cells), 2 * cells)
    memory_sizes = {max(2, base + spare) for base in bases for spare in range(test_sets.MOST_SPARE_CELLS + 1)}
    for memory_size in [task.fixed_modulus] if task.fixed_modulus else sorted(memory_sizes):
        try:
            for count in (1, _EXAMPLES):
                Task.kept(task, task.batch(seeded(task.name), size, count, memory_size))
        except Exception as error:
            raise CheckError(f"With M = {memory_size}: {one_line(error)}") from error


def _require_held_out(task: Task) -> None:
    ((size, (batch,)),) = test_sets.solved_set(task).items()
    drawn = task.batch(seeded(task.name), size, _OVERLAP_EXAMPLES, batch.modulus)
    if leaked := set(map(tuple, batch.start.tolist())) & set(map(tuple, drawn.start.tolist())):
        raise CheckError(f"sample drew the held-out example {list(min(leaked))}.")


def _require_reference_passes(task: Task, model: Model, registry: Registry) -> Findings:
    scores = score_model(model, task, registry.backend(FAST_BACKEND))
    errors = {"solved": scores.errors.discrete, "fit": scores.errors.fuzzy, "robust": scores.errors.robust}
    for score, by_size in errors.items():
        if getattr(scores, score) is False:
            wrong = [f"its error at size {size} is {error:.2%}" for size, error in by_size.items() if error]
            raise CheckError(f"The reference program is not {score}: {scores.notes.get(score) or wrong[0]}.")
    if scores.clean is False:
        remark = "The reference program is not clean: it does not halt in time, or changes an unscored cell."
        if is_built_in(task):
            raise CheckError(remark)
        yield remark


def _require_idle_fails(task: Task, registry: Registry) -> None:
    scores = score_model(lambda start: start, task, registry.backend(FAST_BACKEND))
    if passed := [score for score in ("fit", "solved", "robust") if getattr(scores, score)]:
        raise CheckError(f"A machine that changes nothing counts as {' and '.join(passed)}.")
