"""Call a typed model on Python values."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from nram_bench import limits
from nram_bench.discrete import run_discrete
from nram_bench.examples.layout import Layout, count_items
from nram_bench.examples.task import LEAST_STEPS, MOST_STEPS, STEPS_PER_TURN
from nram_bench.machine import Model
from nram_bench.machine.words import LEAST
from nram_bench.signature import Example


class Answer(NamedTuple):
    """A call's outputs, or else why it has none."""

    outputs: tuple[Any, ...] | None
    steps: int
    failure: str | None = None


def call_model(
    model: Model, inputs: Sequence[Any], steps: int | None, *, is_function: bool, halt: bool
) -> Answer:
    """Run a typed model on one example. `is_function` says that its answer counts only once it has halted."""
    assert model.signature
    layout = Layout(model.signature)
    example = Example(tuple(inputs), ())
    if steps is None:
        steps = limits.STEPS if is_function else _guess_steps(model, example.inputs)
    outputs = zip(model.signature.outputs, layout.output_cells, strict=True)
    length_cells = [cell + 1 for parameter, cell in outputs if parameter.is_sequence]
    room = 2 * count_items(example.inputs) + 2
    while True:
        batch = layout.wide_batch([example], room, steps)
        outcome = run_discrete(model, batch, halt=halt)
        taken = int(outcome.steps[0])
        longest = int(outcome.memory[0, length_cells].max(initial=0))
        if longest <= room or longest > limits.STEPS:
            break
        room = 2 * longest
    if outcome.faulted[0]:
        return Answer(None, taken, "it faulted, as on an index out of range, a division by 0 or an overflow")
    values = layout.decode(batch.start[0], outcome.memory[0])
    # Until its end, a compiled function keeps its first output at one of these.
    if is_function and taken == steps and values[0] in (None, LEAST):
        return Answer(None, taken, f"it did not end within {steps:,} steps")
    if None in values:
        return Answer(None, taken, "it left an output that is not of its type")
    return Answer(values, taken)


def _guess_steps(model: Model, inputs: tuple[Any, ...]) -> int:
    """Guess the task's step limit from the inputs alone, as an export does."""
    lengths = [len(value) for value in inputs if isinstance(value, str | list)]
    largest = max((abs(value) for value in inputs if isinstance(value, int)), default=0)
    steps = min(LEAST_STEPS + STEPS_PER_TURN * (2 * sum(lengths) + largest) ** 2, MOST_STEPS)
    if model.step_limit:
        steps = min(steps, model.step_limit.at(max(lengths or [largest])))
    return max(1, steps)
