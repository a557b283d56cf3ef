"""One circuit step and its vector-Jacobian product, compiled once for every M and batch size."""

import functools
from collections import OrderedDict
from collections.abc import Sequence

import numpy as np

from nram_bench.compile_time import compiling
from nram_bench.machine.arrays import Array, State
from nram_bench.machine.gates import Gate
from nram_bench.machine.layout import Machine
from nram_theano.gates import GateGraph, tables, total
from nram_theano.library import Function, Library, Variable


class Circuit:
    """A machine's graph. Each of its two functions is compiled on first use."""

    @compiling()
    def __init__(self, library: Library, machine: Machine, dtype: str) -> None:
        self._library, self._machine, self._dtype = library, machine, dtype
        self._gates = {gate: GateGraph(library, gate, dtype) for gate in machine.gates}
        # One softmax serves every wire if the short ones are padded with −inf.
        reach = np.array([wire.stop - wire.start for wire in machine.wires])
        self._reachable = np.flatnonzero(np.arange(machine.sources) < reach[:, None])
        self._positions = np.full((len(reach), machine.sources), machine.logits - 1)
        self._positions.flat[self._reachable] = np.arange(machine.logits - 1)

        self._state = [library.input(dtype), library.input(dtype)]
        logits = library.input(dtype)
        table_inputs = [table for graph in self._gates.values() for table in graph.inputs]
        self._inputs = [*self._state, logits, *table_inputs]
        scores = library.tensor.exp(logits - logits.max(axis=1, keepdims=True))
        self._weights = scores * _scale(scores)
        self._undivided = self._wire()

    def _wire(self) -> list[Variable]:
        """The new registers and memory, before each slot is divided by its sum."""
        library, machine = self._library, self._machine
        parts = [(gate.arity, machine.registers + i) for i, gate in enumerate(machine.gates) if gate.arity]
        weights = iter(library.split(self._weights, [*parts, (machine.registers, machine.sources)]))
        sources, rows, memory = self._state[:1], [machine.registers], self._state[1]
        for gate in machine.gates:
            arguments = []
            if gate.arity:  # Results are joined to the sources only when a gate is about to choose.
                sources, rows = [library.join(sources, rows)], [sum(rows)]
                arguments = [library.product(next(weights), sources[0])]
            if gate.arity == 2:
                arguments = library.split(arguments[0], [(1, None)] * 2)
            result, memory = self._gates[gate](arguments, memory)
            sources, rows = [*sources, result], [*rows, 1]
        # A variable whose gradient is given gets no more from a read, so the memory leaves as a view.
        return [library.product(next(weights), library.join(sources, rows)), memory.dimshuffle(0, 1, 2)]

    @functools.cached_property
    def forward(self) -> Function:
        return self._library.compile(self._inputs, [part * _scale(part) for part in self._undivided])

    @functools.cached_property
    @compiling()
    def backward(self) -> Function:
        library = self._library
        d_next, bound = [library.input(self._dtype) for _ in self._state], library.input(self._dtype, 0)
        # The divisions are differentiated by hand, in half the passes that `grad` would take.
        d_undivided = {
            part: library.tensor.clip(
                (d_part - total(d_part * part) * _scale(part)) * _scale(part), -bound, bound
            )
            for part, d_part in zip(self._undivided, d_next, strict=True)
        }
        *d_state, d_weights = library.module.grad(
            None, [*self._state, self._weights], known_grads=OrderedDict(d_undivided)
        )
        d_logits = self._weights * (d_weights - total(d_weights * self._weights))
        return library.compile([*self._inputs, *d_next, bound], [*d_state, d_logits])

    def step(self, state: State, logits: Array) -> State:
        return State(*map(_examples_first, self.forward(*self._arguments(state, logits))))

    def step_vjp(self, state: State, logits: Array, d_next: State, clip: float) -> tuple[State, Array]:
        *d_state, d_padded = self.backward(
            *self._arguments(state, logits),
            *(_examples_last(part, self._dtype) for part in d_next),
            np.array(clip or np.inf, self._dtype),
        )
        d_logits = np.zeros(logits.shape, self._dtype)
        d_logits[:, :-1] = d_padded.reshape(-1, len(logits))[self._reachable].T
        return State(*map(_examples_first, d_state)), d_logits

    def _arguments(self, state: State, logits: Array) -> list[Array]:
        count, _, modulus = state.registers.shape
        padding = logits.T.astype(self._dtype, order="C")
        padding[-1] = -np.inf
        return [
            *(_examples_last(part, self._dtype) for part in state),
            padding.take(self._positions, axis=0),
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
        *(_examples_last(argument[:, None], dtype) for argument in arguments),
        _examples_last(memory, dtype),
        *tables(gate, count, modulus, dtype),
    )
    return result[0].T.copy(), _examples_first(after)


@functools.lru_cache(maxsize=64)
def _gate_function(library: Library, gate: Gate, dtype: str) -> Function:
    graph = GateGraph(library, gate, dtype)
    *arguments, memory = (library.input(dtype) for _ in range(gate.arity + 1))
    return library.compile([*arguments, memory, *graph.inputs], graph(arguments, memory))


def _scale(rows: Variable) -> Variable:
    return np.ones((1, 1, 1), rows.dtype) / total(rows)


def _examples_last(array: Array, dtype: str) -> Array:
    """It copies nothing of an earlier step's result."""
    return np.ascontiguousarray(array.transpose(1, 2, 0), dtype)


def _examples_first(array: Array) -> Array:
    return array.transpose(2, 0, 1)
