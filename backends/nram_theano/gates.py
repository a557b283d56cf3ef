"""Fuzzy gates as graphs. M is symbolic: all that depends on it comes in as tables.

A distribution is batch × 1 × value, so that it has the memory's type and shares its compiled operations.
"""

import functools
from collections.abc import Sequence

import numpy as np

from nram_bench import limits
from nram_bench.machine.arrays import Array
from nram_bench.machine.gates import ADD, EQ, LE, LT, MAX, MIN, NEGATE, READ, SUB, WRITE, Gate
from nram_theano.library import Library, Variable

_ORDER_GATES = (LT, LE, EQ, MIN, MAX)


class GateGraph:
    """One gate's graph. The compiled function takes `tables(…)` for its `inputs`."""

    def __init__(self, library: Library, gate: Gate, dtype: str) -> None:
        self.library, self.gate = library, gate
        self.inputs = [library.input(table.dtype.name, table.ndim) for table in tables(gate, 1, 2, dtype)]

    def __call__(self, arguments: Sequence[Variable], memory: Variable) -> tuple[Variable, Variable]:
        """The result and the memory after the gate."""
        if self.gate != WRITE:
            return self._result(arguments, memory), memory
        pointer, value = arguments
        # Summing one entry gives an axis that broadcasts, with operations that are compiled already.
        column = pointer.dimshuffle(0, 2, 1).sum(axis=2, keepdims=True, acc_dtype=memory.dtype)
        kept = (np.ones((1, 1, 1), memory.dtype) - column) * memory
        return self.inputs[0], kept + self.library.product(pointer, value, flip_left=True)

    def _result(self, arguments: Sequence[Variable], memory: Variable) -> Variable:
        gate, lookup = self.gate, self.library.lookup
        if gate == READ:
            return self.library.product(arguments[0], memory)
        if gate.arity == 0:
            return self.inputs[0]
        if gate.arity == 1:
            return lookup(arguments[0], self.inputs[0])
        a, b = arguments
        if gate in _ORDER_GATES:
            return lookup(lookup(a, self.inputs[0]) * lookup(b, self.inputs[1]), self.inputs[2])
        if gate in (ADD, SUB):
            return self._difference(a, lookup(b, self.inputs[0]) if gate == ADD else b)
        return self._from_table(a, b)

    def _difference(self, a: Variable, b: Variable) -> Variable:
        """M + 1 copies of `a`, cut into rows of M + 1, put a[i + j] in row i and column j."""
        repeater, trimmer = self.inputs[-2:]
        count, modulus = a.shape[0], a.shape[2]
        copies = self.library.product(repeater, a)
        shifted = copies.reshape((count, modulus, repeater.shape[1]))
        return self.library.lookup(self.library.product(b, shifted), trimmer)

    def _from_table(self, a: Variable, b: Variable) -> Variable:
        tensor = self.library.tensor
        pairs = self.library.product(a, b, flip_left=True).reshape((a.shape[0], -1, a.shape[1]))
        by_value = tensor.zeros_like(a).dimshuffle(2, 0, 1)
        return tensor.inc_subtensor(by_value[self.inputs[0]], pairs.dimshuffle(1, 0, 2)).dimshuffle(1, 2, 0)


def tables(gate: Gate, count: int, modulus: int, dtype: str) -> list[Array]:
    """What a gate's graph needs for `count` examples at one M."""
    if gate.arity == 0 or gate == WRITE:
        constant = np.zeros((count, 1, modulus), dtype)
        constant[:, :, 0 if gate == WRITE else gate.table(modulus)] = 1
        return [constant]
    if gate in (ADD, SUB):
        negation = _matrices(NEGATE, modulus, dtype) if gate == ADD else []
        return [*negation, np.ones((count, modulus + 1, 1), dtype), np.eye(modulus + 1, modulus, dtype=dtype)]
    return [] if gate == READ else _matrices(gate, modulus, dtype)


@functools.lru_cache(maxsize=256)
def _matrices(gate: Gate, modulus: int, dtype: str) -> list[Array]:
    limits.require_room(f"The table of gate {gate.name!r}", 64 * modulus**2)
    identity = np.eye(modulus, dtype=dtype)
    if gate.arity == 1:
        return [identity[gate.table(modulus)]]
    if gate not in _ORDER_GATES:
        return [gate.table(modulus).flatten()]
    # The pairs (a, b) fall into 2M groups with one result each. A group is a set of a times a set of b.
    table, values = gate.table(modulus), np.arange(modulus)
    if gate in (MIN, MAX):
        picks_a = table == values[:, None]
        left, right, results = (identity, ~picks_a), (picks_a.T, identity), np.tile(values, 2)
    else:
        left, right, results = (identity, identity), (table.T == 0, table.T == 1), np.repeat([0, 1], modulus)
    return [np.hstack(left).astype(dtype), np.hstack(right).astype(dtype), identity[results]]
