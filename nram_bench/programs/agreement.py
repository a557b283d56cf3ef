"""Whether a model's weights do what its source says."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from nram_bench.discrete import run_discrete_together
from nram_bench.errors import InputError
from nram_bench.examples.layout import Layout
from nram_bench.machine import Array, Batch, Model
from nram_bench.machine.gates import is_constant
from nram_bench.programs.compile.api import compile_program
from nram_bench.programs.compile.code.source import Source, has_function, read_source
from nram_bench.programs.compile.steps.placement import DoesNotFitError
from nram_bench.programs.compile.text import parse
from nram_bench.signature import Example, Signature

_EXAMPLES = 100  # Of each size.
_SIZES = (2, 3, 5, 8, 13, 40)
_STEPS = 20_000
_STEP_FACTOR = 16  # How many times the steps of one model the other may take.
_ROOM = 256
_LARGEST_NOTABLE = 2**30  # With larger values, two equal programs may overflow in different places.
_LETTERS = "ab AZ09().\n"


def source_agrees(model: Model) -> bool:
    """Whether compiling the model's source gives this model. A model without a source agrees.

    Another release may have compiled the same text to other weights. Those must give the same results
    on random inputs, which take in the constants of both models.
    """
    if model.source is None:
        return True
    try:
        is_function = has_function(parse(model.source))
        compiled = _compile_again(model, model.source, is_function)
    except InputError:
        return False
    if compiled.signature != model.signature or compiled.machine.uses_memory != model.machine.uses_memory:
        return False
    has_same_form = compiled.machine == model.machine and compiled.controller == model.controller
    if has_same_form and np.array_equal(compiled.weights, model.weights):
        return True
    batches = _draw_batches(model, compiled)
    if not is_function:  # Its steps are part of its meaning.
        return _end_alike(model, compiled, [batch.with_steps(batch.cells + 8) for batch in batches])
    return _answer_alike(model, compiled, batches) and _answer_alike(compiled, model, batches)


def find_function(model: Model) -> Source | None:
    """Find the function that the model was compiled from, if it has one that agrees with its weights."""
    with suppress(InputError):
        module = parse(model.source or "")
        if has_function(module) and source_agrees(model):
            return read_source(module, model.signature)
    return None


def _compile_again(model: Model, source: str, is_function: bool) -> Model:
    if not is_function:
        # A machine that was made to fit the program may be too tight for the search that places one.
        with suppress(DoesNotFitError):
            return compile_program(source, model.machine, signature=model.signature)
    return compile_program(source, signature=model.signature)


def _end_alike(first: Model, second: Model, batches: list[Batch]) -> bool:
    outcomes = (run_discrete_together(model, batches) for model in (first, second))
    return all(
        np.array_equal(ours.columns(batch), theirs.columns(batch))
        and np.array_equal(ours.steps, theirs.steps)
        for batch, ours, theirs in zip(batches, *outcomes, strict=True)
    )


def _answer_alike(first: Model, second: Model, batches: list[Batch]) -> bool:
    """Whether the second model gives the first one's answer, wherever the first one gives an answer."""
    for batch, outcome in zip(batches, run_discrete_together(first, batches), strict=True):
        rows = np.flatnonzero((outcome.steps < batch.steps) & ~outcome.faulted)
        if len(rows):
            answered = batch[rows].with_steps(_STEP_FACTOR * outcome.steps[rows])
            (other,) = run_discrete_together(second, [answered])
            ours = _read_answers(first, answered, outcome.memory[rows])
            if other.faulted.any() or ours != _read_answers(first, answered, other.memory):
                return False
    return True


def _read_answers(model: Model, batch: Batch, memory: Array) -> list[object]:
    if model.signature is None:
        return memory.tolist()
    return list(map(Layout(model.signature).decode, batch.start, memory))


def _draw_batches(model: Model, compiled: Model) -> list[Batch]:
    rng = np.random.RandomState(0)
    gates = (*model.machine.gates, *compiled.machine.gates)
    constants = {gate.function() + offset for gate in gates if is_constant(gate) for offset in (-1, 0, 1)}
    notable = sorted(value for value in {0, *constants} if abs(value) <= _LARGEST_NOTABLE)
    if model.signature:
        return [draw_calls(rng, model.signature, size, notable) for size in _SIZES]
    filled = 0 if model.machine.uses_memory else model.machine.registers
    starts = {size: rng.randint(size, size=(_EXAMPLES, filled or size)) for size in _SIZES}
    return [
        Batch(start, steps=_STEPS, filled_registers=filled, modulus=size) for size, start in starts.items()
    ]


def draw_calls(
    rng: np.random.RandomState, signature: Signature, size: int, notable: Sequence[int] = ()
) -> Batch:
    """Draw typed inputs up to a size, with the notable numbers among their values."""
    letters = [*_LETTERS, *(chr(code) for code in notable if 0 < code < 0xD800)]

    def draw(kind: str, length: int, numbers: list[int]) -> object:
        if kind == "bool":
            return bool(rng.randint(2))
        if kind == "str":
            return "".join(rng.choice(letters, length))
        return rng.choice(numbers, length if kind == "list[int]" else None).tolist()

    pools = [list(range(size)), list(range(-size, size + 1)), [*range(size), *notable]]
    examples = []
    for number in range(_EXAMPLES):
        lengths = rng.randint(size + 1, size=len(signature.inputs))
        if number % 2:  # Lists that belong together often have to be equally long.
            lengths[:] = lengths[0]
        inputs = [
            draw(kind, n, pools[number % 3]) for kind, n in zip(signature.types[0], lengths, strict=True)
        ]
        examples.append(Example(tuple(inputs), ()))
    return Layout(signature).wide_batch(examples, _ROOM, _STEPS)
