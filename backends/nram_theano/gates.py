"""Fuzzy gates as graphs. M is symbolic: all that depends on it comes in as tables.

A distribution is 1 × value × example, so that it has the memory's type and shares its compiled operations.
"""

import functools
from collections.abc import Sequence

import numpy as np

from nram_bench import limits
from nram_bench.machine.arrays import Array
from nram_bench.machine.gates import (
    ADD,
    EQ,
    LE,
    LT,
    MAX,
    MIN,
    NEGATE,
    READ,
    SLE,
    SLT,
    SMAX,
    SMIN,
    SUB,
    WRITE,
    Gate,
)
from nram_theano.library import Library, Variable
from nram_theano.ops import flipped

_CHOICES = (MIN, MAX, SMIN, SMAX)
_ORDER_GATES = (LT, LE, EQ, SLT, SLE, *_CHOICES)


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
        column = total(flipped(pointer))
        kept = (np.ones((1, 1, 1), memory.dtype) - column) * memory
        return self.inputs[0], kept + self.library.product(flipped(pointer), value)

    def _result(self, arguments: Sequence[Variable], memory: Variable) -> Variable:
        gate, product = self.gate, self.library.product
        if gate == READ:
            return product(arguments[0], memory)
        if gate.arity == 0:
            return self.inputs[0]
        if gate.arity == 1:
            return product(arguments[0], self.inputs[0])
        a, b = arguments
        if gate in _ORDER_GATES:
            return product(product(a, self.inputs[0]) * product(b, self.inputs[1]), self.inputs[2])
        if gate in (ADD, SUB):
            return self._difference(a, product(b, self.inputs[0]) if gate == ADD else b)
        return self._from_table(a, b)

    def _difference(self, a: Variable, b: Variable) -> Variable:
        """M + 1 copies of `a`, cut into rows of M + 1, put a[i + j] in row i and column j."""
        product, (repeater, shape, trimmer) = self.library.product, self.inputs[-3:]
        shifted = product(repeater, a).reshape(shape, ndim=3)
        return product(product(b, shifted), trimmer)

    def _from_table(self, a: Variable, b: Variable) -> Variable:
        tensor, (results, shape) = self.library.tensor, self.inputs
        pairs = self.library.product(flipped(a), b).reshape(shape, ndim=3)
        return flipped(tensor.inc_subtensor(tensor.zeros_like(flipped(a))[results], pairs))


def total(values: Variable) -> Variable:
    """The sum of each row."""
    return values.sum(axis=1, keepdims=True, acc_dtype=values.dtype)


def tables(gate: Gate, count: int, modulus: int, dtype: str) -> list[Array]:
    """What a gate's graph needs for `count` examples at one M."""
    if gate.arity == 0 or gate == WRITE:
        constant = np.zeros((1, modulus, count), dtype)
        constant[:, 0 if gate == WRITE else gate.table(modulus)] = 1
        return [constant]
    if gate in (ADD, SUB):
        return [
            *(_matrices(NEGATE, modulus, dtype) if gate == ADD else []),
            np.ones((modulus + 1, 1, count), dtype),
            np.array([modulus, modulus + 1, count]),
            np.eye(modulus + 1, modulus, dtype=dtype)[:, :, None],
        ]
    if gate.arity == 2 and gate not in _ORDER_GATES:
        return [gate.table(modulus).flatten(), np.array([modulus**2, 1, count])]
    return [] if gate == READ else _matrices(gate, modulus, dtype)


@functools.lru_cache(maxsize=256)
def _matrices(gate: Gate, modulus: int, dtype: str) -> list[Array]:
    limits.require_room(f"The table of gate {gate.name!r}", 64 * modulus**2)
    identity = np.eye(modulus, dtype=dtype)
    if gate.arity == 1:
        return [identity[gate.table(modulus), :, None]]
    # The pairs (a, b) fall into 2M groups with one result each. A group is a set of a times a set of b.
    table, values = gate.table(modulus), np.arange(modulus)
    if gate in _CHOICES:
        picks_a = table == values[:, None]
        left, right, results = (identity, ~picks_a), (picks_a.T, identity), np.tile(values, 2)
    else:
        left, right, results = (identity, identity), (table.T == 0, table.T == 1), np.repeat([0, 1], modulus)
    return [
        matrix.astype(dtype)[:, :, None] for matrix in (np.hstack(left), np.hstack(right), identity[results])
    ]
