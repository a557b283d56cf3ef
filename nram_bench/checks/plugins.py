"""What gates, controllers and optimizers promise by themselves, whatever the backend."""

import itertools
from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np

from nram_bench.checks import definitions, inputs
from nram_bench.checks.cases import Case, CheckError, Comparison, Result, call_on_copies, run_cases, seeded
from nram_bench.checks.differences import Slopes, differences
from nram_bench.checks.tolerances import against_differences, rounding
from nram_bench.errors import InputError
from nram_bench.machine.arrays import Array
from nram_bench.machine.controllers import LSTM, MLP, RNN, Controller
from nram_bench.machine.gates import BUILT_IN_GATES, READ, WRITE, Gate
from nram_bench.machine.model import Model
from nram_bench.machine.optimizers import SGD, Adam, Optimizer
from nram_bench.registry import Registry

BUILT_IN = (*BUILT_IN_GATES, MLP, RNN, LSTM, Adam, SGD)

_DTYPES = (np.dtype(np.float64), np.dtype(np.float32))
_HIDDEN_TO_TRY = ((5,), (5, 4), (), (16,))
_CONTROLLER_STAGES = 8
_EXAMPLES = 3
_LEARNING_RATE = 0.01
_UPDATES = 50


def plugin_cases(kind: str, plugin: Any) -> Iterator[Case]:
    if kind == "gate" and plugin not in (READ, WRITE):
        for modulus in (2, 3, 8, 13, 50):
            yield Case(f"m{modulus}", partial(_compare_table, plugin, modulus))
    elif kind == "controller":
        yield Case("forward", partial(_compare_forward, plugin))
        yield Case("backward", partial(_compare_backward, plugin))
        yield Case("named-layers", partial(_compare_named_layers, plugin))
    elif kind == "optimizer":
        for dtype in _DTYPES:
            yield Case(dtype.name, partial(_compare_descent, plugin, dtype))


class Extras:
    """The plug-ins that backends are tried with. One that fails by itself is no backend's fault."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry

    @cached_property
    def gates(self) -> tuple[Gate, ...]:
        return tuple(self._sound("gate"))

    @cached_property
    def controllers(self) -> tuple[Controller, ...]:
        return tuple(map(_small_controller, self._sound("controller")))

    @cached_property
    def optimizers(self) -> tuple[Optimizer, ...]:
        return tuple(kind(learning_rate=_LEARNING_RATE) for kind in self._sound("optimizer"))

    def _sound(self, kind: str) -> Iterator[Any]:
        for name in self._registry.names(kind):
            try:
                plugin = self._registry.load(kind, name)
            except InputError:
                continue
            if (
                plugin not in BUILT_IN
                and not run_cases(Result(name, kind), plugin_cases(kind, plugin)).failure
            ):
                yield plugin


def _compare_table(gate: Gate, modulus: int) -> Iterator[Comparison]:
    """The table is what backends use. It differs if the function is not pure, or not truly vectorised."""
    table = gate.table(modulus)
    arguments = itertools.product(range(modulus), repeat=gate.arity)
    results = [definitions.integer_gate(gate, values, modulus) for values in arguments]
    yield Comparison("the table", table, np.reshape(results, table.shape))


def _small_controller(kind: type[Controller]) -> Controller:
    for hidden in _HIDDEN_TO_TRY:
        try:
            return kind(hidden)
        except ValueError:
            continue
    raise CheckError(
        f"It must accept one of the hidden widths {[list(hidden) for hidden in _HIDDEN_TO_TRY]}."
    )


def _controller_inputs(kind: type[Controller]) -> tuple[Model, Array, Array]:
    rng, machine = seeded(kind.name), inputs.NO_MEMORY
    model = inputs.random_model(rng, "soft", machine, _small_controller(kind), 0.0)
    seen = rng.random_sample((_EXAMPLES, machine.registers))
    return (
        model,
        inputs.exact(seen),
        inputs.exact(rng.uniform(-1, 1, (_EXAMPLES, model.controller.carry_size))),
    )


def _forward(model: Model, weights: Array, seen: Array, carry: Array) -> Array:
    """The logits and the next carry, side by side."""
    logits, next_carry, _ = model.controller.forward(model.tensors(weights), seen, carry)
    if logits.shape != (len(seen), model.machine.logits) or next_carry.shape != carry.shape:
        raise CheckError(
            f"forward gave shapes {logits.shape} and {next_carry.shape}, "
            f"but needs {(len(seen), model.machine.logits)} and {carry.shape}."
        )
    return np.hstack([logits, next_carry])


def _compare_forward(kind: type[Controller]) -> Iterator[Comparison]:
    model, seen, carry = _controller_inputs(kind)
    alone = [_forward(model, model.weights, seen[[row]], carry[[row]])[0] for row in range(_EXAMPLES)]
    for dtype in _DTYPES:
        together = call_on_copies(partial(_forward, model), dtype, model.weights, seen, carry)
        tensor = f"in a {dtype} batch, against each example alone, the output"
        yield Comparison(tensor, together, alone, rounding(dtype, _CONTROLLER_STAGES))


def _compare_backward(kind: type[Controller]) -> Iterator[Comparison]:
    model, seen, carry = _controller_inputs(kind)
    rng, tensors = seeded("backward"), model.tensors()
    d_outputs = rng.standard_normal((_EXAMPLES, model.machine.logits + carry.shape[1]))
    d_logits, d_carry = np.hsplit(d_outputs.copy(), [model.machine.logits])
    # Later steps have already left their share, which `backward` must add to.
    earlier = rng.standard_normal(len(model.weights))
    d_weights = earlier.copy()
    saved = model.controller.forward(tensors, seen, carry)[2]
    d_seen, d_carry = model.controller.backward(tensors, saved, d_logits, d_carry, model.tensors(d_weights))

    point, ends = [model.weights, seen, carry], np.cumsum([model.weights.size, seen.size])

    def parts(flat: Array) -> list[Array]:
        return [part.reshape(like.shape) for part, like in zip(np.split(flat, ends), point, strict=True)]

    def objective(offsets: Array) -> Array:
        moved = np.concatenate(point, axis=None) + offsets
        return np.array([(_forward(model, *parts(row)) * d_outputs).sum() for row in moved])

    of_weights, of_seen, of_carry = parts(np.arange(ends[-1] + carry.size))
    positions = {"the carry": of_carry, "the inputs": of_seen} | model.tensors(of_weights)
    gradient = np.concatenate([d_weights - earlier, d_seen, d_carry], axis=None)
    yield Comparison("the shapes of the gradients", [d_seen.shape, d_carry.shape], [seen.shape, carry.shape])
    slopes = Slopes(partial(differences, objective), positions, rng)
    yield from slopes.compare(gradient, against_differences(np.float64, _CONTROLLER_STAGES))


def _compare_named_layers(kind: type[Controller]) -> Iterator[Comparison]:
    """Recipes rewrite the layers that a controller names, trusting that they are what it says."""
    model, seen, carry = _controller_inputs(kind)
    controller, tolerance = model.controller, rounding(np.float64, _CONTROLLER_STAGES)
    outputs = _forward(model, model.weights, seen, carry)
    if controller.input_layer:
        weights = model.weights.copy()
        weight, bias = (model.tensors(weights)[name] for name in controller.input_layer)
        bias -= weight.sum(axis=0)
        shifted = _forward(model, weights, seen + 1, carry)
        yield Comparison(
            "with a shift of the inputs undone in input_layer, the output", shifted, outputs, tolerance
        )
    if controller.output_layer:
        weights = model.weights.copy()
        weight, bias = (model.tensors(weights)[name] for name in controller.output_layer)
        weight[...] = 0
        logits = _forward(model, weights, seen, carry)[:, : len(bias)]
        yield Comparison("with output_layer's weight at 0, the logits", logits, [bias] * _EXAMPLES, tolerance)


def _compare_descent(kind: Any, dtype: np.dtype[Any]) -> Iterator[Comparison]:
    """Two attempts at half the squared norm, whose gradient is the weights. One of them is always 0."""
    optimizer = kind(learning_rate=_LEARNING_RATE)
    start = np.linspace(-2, 2, 9, dtype=dtype)

    def attempt() -> Array:
        weights, state = start, optimizer.init(start.copy())
        for _ in range(_UPDATES):
            weights, state = call_on_copies(
                lambda w, g, s=state: optimizer.update(w, g, s), dtype, weights, weights
            )
            if (weights.dtype, weights.shape) != (dtype, start.shape):
                raise CheckError(f"update turned {dtype} {start.shape} into {weights.dtype} {weights.shape}.")
        return weights

    first = attempt().copy()
    if not np.linalg.norm(first) < np.linalg.norm(start):
        raise CheckError(
            f"{_UPDATES} updates did not lower the squared norm: the weights are {first.tolist()}."
        )
    yield Comparison("after a second init and the same gradients, weights", attempt(), first)
