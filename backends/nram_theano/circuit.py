"""One circuit step and its vector-Jacobian product, compiled once for every M and batch size."""

import functools
from collections.abc import Sequence

import numpy as np

from nram_bench.machine.arrays import Array, State
from nram_bench.machine.gates import Gate
from nram_bench.machine.layout import Machine
from nram_theano.gates import GateGraph, tables
from nram_theano.library import Function, Library, Variable


class Circuit:
    """A machine's graph. Each of its two functions is compiled on first use."""

    def __init__(self, library: Library, machine: Machine, dtype: str) -> None:
        self._library, self._machine, self._dtype = library, machine, dtype
        self._gates = {gate: GateGraph(library, gate, dtype) for gate in machine.gates}
        # One softmax serves every wire if the short ones are padded with −inf.
        reach = np.array([wire.stop - wire.start for wire in machine.wires])
        self._reachable = np.flatnonzero(np.arange(machine.sources) < reach[:, None])
        self._positions = np.full((len(reach), machine.sources), machine.logits - 1)
        self._positions.flat[self._reachable] = np.arange(machine.logits - 1)

        self._registers, self._memory, logits = (library.input(dtype) for _ in range(3))
        table_inputs = [table for graph in self._gates.values() for table in graph.inputs]
        self._inputs = [self._registers, self._memory, logits, *table_inputs]
        scores = library.tensor.exp(logits - logits.max(axis=2, keepdims=True))
        self._weights = scores / _total(scores)
        self._undivided = self._wire()
        self._slots = self._undivided / _total(self._undivided)

    def _wire(self) -> Variable:
        """The new registers and cells, before each is divided by its sum."""
        library, machine = self._library, self._machine
        parts = [(gate.arity, machine.registers + i) for i, gate in enumerate(machine.gates) if gate.arity]
        weights = iter(library.split(self._weights, [*parts, (machine.registers, machine.sources)]))
        sources, memory = self._registers, self._memory
        for reach, gate in enumerate(machine.gates, start=machine.registers):
            arguments = [library.product(next(weights), sources)] if gate.arity else []
            if gate.arity == 2:
                arguments = library.split(arguments[0], [(1, None)] * 2)
            result, memory = self._gates[gate](arguments, memory)
            sources = library.join(sources, reach, result)
        return library.join(library.product(next(weights), sources), machine.registers, memory)

    @functools.cached_property
    def forward(self) -> Function:
        return self._library.compile(self._inputs, [self._slots])

    @functools.cached_property
    def backward(self) -> Function:
        library = self._library
        d_slots = library.input(self._dtype)
        low, high = (library.input(self._dtype, column=True) for _ in range(2))
        # The two divisions are differentiated by hand, in half the passes that `grad` would take.
        d_undivided = (d_slots - _total(d_slots * self._slots)) / _total(self._undivided)
        d_registers, d_memory, d_weights = library.module.grad(
            None,
            [self._registers, self._memory, self._weights],
            known_grads={self._undivided: library.tensor.clip(d_undivided, low, high)},
        )
        d_logits = self._weights * (d_weights - _total(d_weights * self._weights))
        return library.compile([*self._inputs, d_slots, low, high], [d_registers, d_memory, d_logits])

    def step(self, state: State, logits: Array) -> State:
        (slots,) = self.forward(*self._arguments(state, logits))
        return State(slots[:, : self._machine.registers], slots[:, self._machine.registers :])

    def step_vjp(self, state: State, logits: Array, d_next: State, clip: float) -> tuple[State, Array]:
        d_slots = d_next.slots().astype(self._dtype, copy=False)
        high = np.full((*d_slots.shape[:2], 1), clip or np.inf, self._dtype)
        d_registers, d_memory, d_padded = self.backward(*self._arguments(state, logits), d_slots, -high, high)
        d_logits = np.zeros(logits.shape, self._dtype)
        d_logits[:, :-1] = d_padded.reshape(len(logits), -1).take(self._reachable, axis=1)
        return State(d_registers, d_memory), d_logits

    def _arguments(self, state: State, logits: Array) -> list[Array]:
        count, _, modulus = state.registers.shape
        padding = logits.astype(self._dtype)
        padding[:, -1] = -np.inf
        return [
            *(np.asarray(part, self._dtype) for part in state),
            padding.take(self._positions, axis=1),
            *_all_tables(self, count, modulus),
        ]


@functools.lru_cache(maxsize=16)
def _all_tables(circuit: Circuit, count: int, modulus: int) -> list[Array]:
    return [table for gate in circuit._gates for table in tables(gate, count, modulus, circuit._dtype)]


def run_gate(
    library: Library, gate: Gate, dtype: str, arguments: Sequence[Array], memory: Array
) -> tuple[Array, Array]:
    count, _, modulus = memory.shape
    result, after = _gate_function(library, gate, dtype)(
        *(np.asarray(argument, dtype)[:, None] for argument in arguments),
        np.asarray(memory, dtype),
        *tables(gate, count, modulus, dtype),
    )
    return result[:, 0], after


@functools.lru_cache(maxsize=64)
def _gate_function(library: Library, gate: Gate, dtype: str) -> Function:
    graph = GateGraph(library, gate, dtype)
    *arguments, memory = (library.input(dtype) for _ in range(gate.arity + 1))
    return library.compile([*arguments, memory, *graph.inputs], graph(arguments, memory))


def _total(values: Variable) -> Variable:
    return values.sum(axis=2, keepdims=True, acc_dtype=values.dtype)
