"""The reference backend: float64, forward only, and the definitions written as plainly as possible."""

from collections.abc import Sequence

import numpy as np

from nram_bench.backend import FEATURES, Backend
from nram_bench.errors import InputError
from nram_bench.machine.arrays import Array, State
from nram_bench.machine.gates import READ, WRITE, Gate
from nram_bench.machine.layout import Machine
from nram_bench.machine.optimizers import Optimizer

__all__ = ["NumpyBackend"]


class NumpyBackend(Backend):
    """The float64 reference, forward only."""

    name = "numpy"
    dtypes = ("float64",)
    features = FEATURES - {"gradient", "activation_clip"}

    def gate(self, gate: Gate, arguments: Sequence[Array], memory: Array) -> tuple[Array, Array]:
        count, _, modulus = memory.shape
        result = np.zeros((count, modulus))
        if gate == READ:
            return np.einsum("bi,biv->bv", arguments[0], memory), memory
        if gate == WRITE:
            pointer, value = arguments[0][:, :, None], arguments[1][:, None, :]
            result[:, 0] = 1
            return result, (1 - pointer) * memory + pointer * value
        # The arguments are independent, so each combination of values has the product of their chances.
        chances = np.ones((count, 1))
        for argument in arguments:
            chances = (chances[:, :, None] * argument[:, None, :]).reshape(count, -1)
        values = gate.table(modulus).flatten()
        for example in range(count):
            result[example] = np.bincount(values, chances[example], modulus)
        return result, memory

    def step(self, machine: Machine, state: State, logits: Array) -> State:
        sources = list(state.registers.swapaxes(0, 1))
        memory = state.memory
        for gate, wires in zip(machine.gates, machine.argument_wires, strict=True):
            arguments = [_average(sources, logits[:, machine.wires[wire]]) for wire in wires]
            result, memory = self.gate(gate, arguments, memory)
            sources.append(result)
        updated = [_average(sources, logits[:, machine.wires[wire]]) for wire in machine.register_wires]
        registers = np.stack(updated, axis=1)
        return State(
            registers / registers.sum(axis=2, keepdims=True), memory / memory.sum(axis=2, keepdims=True)
        )

    def step_vjp(
        self, machine: Machine, state: State, logits: Array, d_next: State, clip: float = 0.0
    ) -> tuple[State, Array]:
        raise InputError("The numpy backend is the forward-only reference. Train on another, such as numba.")

    def optimizer(self, rule: Optimizer) -> Optimizer:
        return rule


def _average(sources: Sequence[Array], logits: Array) -> Array:
    weights = np.exp(logits - logits.max(axis=1, keepdims=True), dtype=np.float64)
    weights /= weights.sum(axis=1, keepdims=True)
    return np.einsum("bs,sbv->bv", weights, np.array(sources))
