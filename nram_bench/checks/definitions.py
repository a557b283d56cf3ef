"""The machine's mathematics stated a second time, in float64 and without regard for speed.

Every backend, the reference included, inherits the harness's controllers, halting, losses and optimizers.
Agreement between backends therefore says nothing about those, and this module shares no code with them.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from nram_bench.machine import WIDE, Array, Loss, Machine
from nram_bench.machine.controllers import LSTM, MLP, RNN, Controller, Tensors
from nram_bench.machine.gates import BUILT_IN_GATES, READ, WRITE, Gate

_INTEGER_GATES: dict[str, Callable[..., int]] = {
    "zero": lambda: 0,
    "one": lambda: 1,
    "two": lambda: 2,
    "inc": lambda a: a + 1,
    "dec": lambda a: a - 1,
    "negate": lambda a: -a,
    "eq_zero": lambda a: a == 0,
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "lt": lambda a, b: a < b,
    "le": lambda a, b: a <= b,
    "eq": lambda a, b: a == b,
    "min": min,
    "max": max,
    "mul": lambda a, b: a * b,
    "div": lambda a, b: a // b if b else 0,
    "mod": lambda a, b: a % b if b else 0,
    "slt": lambda a, b: a < b,
    "sle": lambda a, b: a <= b,
    "smin": min,
    "smax": max,
}
_SIGNED_GATES = ("div", "mod", "slt", "sle", "smin", "smax")
_UNSIGNED_GATES = ("lt", "le", "min", "max")  # The only ones that are unsigned on wide words.
_BUILT_IN = frozenset(map(id, BUILT_IN_GATES))


def discrete_gate(gate: Gate, words: Sequence[int], modulus: int) -> int | None:
    """The word that a gate gives, or None where a wide word can hold no true result."""
    built_in = id(gate) in _BUILT_IN
    if modulus == WIDE:
        is_signed = not (built_in and gate.name in _UNSIGNED_GATES)
    else:
        is_signed = gate.name in _SIGNED_GATES if built_in else gate.signed
    values = [word - modulus if is_signed and word >= modulus / 2 else word for word in words]
    result = int((_INTEGER_GATES[gate.name] if built_in else gate.function)(*values))
    if modulus == WIDE and is_signed:
        divides_by_zero = built_in and gate.name in ("div", "mod") and values[1] == 0
        if divides_by_zero or not -(2**31) <= result < 2**31:
            return None
    return result % modulus


@functools.lru_cache(maxsize=256)
def integer_results(gate: Gate, modulus: int) -> Array:
    """From one call for each combination of arguments, with the last changing fastest."""
    combinations = itertools.product(range(modulus), repeat=gate.arity)
    return np.array([discrete_gate(gate, words, modulus) for words in combinations])


def fuzzy_gate(gate: Gate, arguments: Sequence[Array], memory: Array) -> tuple[Array, Array]:
    count, cells, modulus = memory.shape
    result, memory = np.zeros((count, modulus)), memory.copy()
    if gate == READ:
        for cell in range(cells):
            result += arguments[0][:, [cell]] * memory[:, cell]
    elif gate == WRITE:
        result[:, 0] = 1
        for cell in range(cells):
            chance = arguments[0][:, [cell]]
            memory[:, cell] = (1 - chance) * memory[:, cell] + chance * arguments[1]
    else:
        for example, row in enumerate(result):
            chances = math.prod(np.ix_(*(argument[example] for argument in arguments)))
            np.add.at(row, integer_results(gate, modulus), np.ravel(chances))
    return result, memory


def control(controller: Controller, tensors: Tensors, inputs: Array, carry: Array) -> tuple[Array, Array]:
    """The logits and the next carry. A plug-in controller is its own definition."""

    def affine(layer: str, x: Array) -> Array:
        return x @ tensors[f"{layer}.weight"] + tensors[f"{layer}.bias"]

    if type(controller) is MLP:
        x = affine("layers.0", inputs)
        for layer in range(1, len(controller.hidden) + 1):
            x = affine(f"layers.{layer}", np.maximum(x, 0))
        return x, carry
    if type(controller) is RNN:
        h = np.tanh(affine("cell", inputs) + carry @ tensors["cell.recurrent"])
        return affine("output", h), h
    if type(controller) is LSTM:
        h, c = np.hsplit(carry, 2)
        x = np.maximum(affine("input", inputs), 0)
        i, f, g, o = np.hsplit(affine("cell", x) + h @ tensors["cell.recurrent"], 4)
        c = _logistic(f) * c + _logistic(i) * np.tanh(g)
        h = _logistic(o) * np.tanh(c)
        return affine("output", h), np.hstack([h, c])
    return controller.forward(tensors, inputs, carry)[:2]


def _logistic(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


def stop_probabilities(halt_logits: Array) -> Array:
    """For one example, given a logit for each step up to its limit."""
    stops, still_running = [], np.ones(())
    for logit in halt_logits[:-1]:
        stops.append(still_running * _logistic(logit))
        still_running = still_running * _logistic(-logit)
    return np.array([*stops, still_running])


def overrun_probability(halt_logits: Array) -> float:
    """The chance that none of these steps halts."""
    return float(stop_probabilities(np.append(halt_logits, 0))[-1])


def example_loss(loss: Loss, stops: Array, right: Array) -> float:
    """`right` is step × scored slot."""

    def guarded(q: Array) -> Array:
        return q + loss.epsilon if loss.guard == "add" else np.maximum(q, loss.epsilon)

    if loss.kind == "paper":
        return -stops @ np.log(guarded(right)).sum(axis=1)
    if loss.kind == "expected":
        return -np.log(guarded(stops @ right)).sum()
    return -np.log(stops @ guarded(right).prod(axis=1))


def entropy(machine: Machine, logits: Array) -> Array:
    """Summed over the wires: … × logit to …."""
    total = np.zeros(logits.shape[:-1])
    for wire in machine.wires:
        log_weights = logits[..., wire] - np.logaddexp.reduce(logits[..., wire], axis=-1, keepdims=True)
        total -= (np.exp(log_weights) * log_weights).sum(axis=-1)
    return total


def descend(
    settings: Any,
    weights: Array,
    gradient_at: Callable[[int, Array], Array],
    rng: np.random.RandomState,
) -> Iterator[Array]:
    """The weights after each update of Adam or SGD, with every technique that `settings` turns on."""
    first_moment = second_moment = np.zeros_like(weights)
    for update in itertools.count():
        g = gradient_at(update, weights)
        if settings.norm_clip and np.linalg.norm(g) > settings.norm_clip:
            g = g / np.linalg.norm(g) * settings.norm_clip
        if settings.normalise and g.any():
            g = g / np.linalg.norm(g) * settings.normalise
        if settings.gradient_noise:
            if update == 0:
                pool = rng.standard_normal(2**16 + len(g))
            noise = pool[int(rng.random_sample() * 2**16) :][: len(g)]
            g = g + noise * (settings.gradient_noise / (1 + update) ** 0.55) ** 0.5
        if settings.name == "adam":
            first_moment = first_moment + (1 - settings.beta1) * (g - first_moment)
            second_moment = second_moment + (1 - settings.beta2) * (g**2 - second_moment)
            corrected_first = first_moment / (1 - settings.beta1 ** (update + 1))
            corrected_second = second_moment / (1 - settings.beta2 ** (update + 1))
            g = corrected_first / (corrected_second**0.5 + settings.epsilon)
        weights = weights - settings.learning_rate * (g + settings.weight_decay * weights)
        yield weights
