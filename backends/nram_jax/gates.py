"""Fuzzy gates. A distribution is value × example, and the memory cell × value × example.

Gates of one form share their code, and differ in their tables. All that depends on M is in those, and no
table leads to a padded value, so such a value keeps a chance of 0.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array as Tensor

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
    ZERO,
    Gate,
)
from nram_jax.padding import padded, room_for_values

# From the table, the memory and two arguments to the result. A form ignores what it does not need.
Form = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]


def form_of(gate: Gate) -> Form:
    return _OWN_FORMS.get(gate) or (constant, _unary, _binary)[gate.arity]


def table_of(gate: Gate, modulus: int, dtype: Any) -> Array:
    """Four matrices, padded with zeros."""
    size, values, form = room_for_values(modulus), np.arange(modulus), form_of(gate)
    results = {READ: ZERO, WRITE: ZERO, ADD: NEGATE, SUB: NEGATE}.get(gate, gate).table(modulus)
    if form is _modular:
        wrapping = np.split(np.arange(2 * size)[:, None] % modulus == values, 2)
        signs = [values[:, None] == results, values[:, None] == values]
        square = [*wrapping, *(signs if gate == ADD else signs[::-1])]
        return np.stack([padded(matrix, (size, size), dtype) for matrix in square])
    if form is _comparison:
        matrices = [results == 0, results == 1]
    elif form is _choice:
        matrices = [results == values[:, None], values != results.T]
    else:
        matrices = [results if form is _binary else values[:, None] == results]
    return padded(np.stack(matrices), (4, size, size), dtype)


def written(memory: Tensor, pointer: Tensor, value: Tensor) -> Tensor:
    return memory + pointer[:, None] * (value - memory)


def constant(table: Tensor, memory: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return jnp.broadcast_to(table[0, :, :1], a.shape)


def _unary(table: Tensor, memory: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return table[0] @ a


def _binary(table: Tensor, memory: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return jnp.zeros_like(a).at[table[0].astype(jnp.int32)].add(a[:, None] * b)


def _read(table: Tensor, memory: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return (a[:, None] * memory).sum(axis=0)


def _comparison(table: Tensor, memory: Tensor, a: Tensor, b: Tensor) -> Tensor:
    false, true = ((a * (table[result] @ b)).sum(axis=0) for result in (0, 1))
    return jnp.pad(jnp.stack([false, true]), ((0, len(a) - 2), (0, 0)))


def _choice(table: Tensor, memory: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return a * (table[0] @ b) + b * (table[1] @ a)


def _modular(table: Tensor, memory: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return table[2].sum(axis=1, keepdims=True) * _signed_difference(table, a, b)


@jax.custom_vjp
def _signed_difference(table: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """The table's third matrix negates `b` for `add`, and its fourth does so for `sub`."""
    return _difference(table, a, table[2] @ b)


def _signed_difference_backward(inputs: tuple[Tensor, ...], gradient: Tensor) -> tuple[None, Tensor, Tensor]:
    """Two more differences, where autodiff would store every shifted copy."""
    table, a, b = inputs
    return None, _difference(table, gradient, table[3] @ b), table[2] @ _difference(table, a, gradient)


_signed_difference.defvjp(lambda *inputs: (_signed_difference(*inputs), inputs), _signed_difference_backward)


def _difference(table: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """Σⱼ a[c + j]·b[j] for every value c. A Fourier transform would blur the smallest chances."""
    size = len(a)
    wrapped = table[:2].reshape(2 * size, size) @ a
    # Copies of it, cut into rows that are one longer, put a[c + j] in row j and column c.
    shifted = jnp.tile(wrapped, (size + 1, 1))[: size * (2 * size + 1)].reshape(size, 2 * size + 1, -1)
    return (shifted[:, :size] * b[:, None]).sum(axis=0)


_OWN_FORMS: dict[Gate, Form] = {
    READ: _read,
    WRITE: constant,
    ADD: _modular,
    SUB: _modular,
    LT: _comparison,
    LE: _comparison,
    EQ: _comparison,
    MIN: _choice,
    MAX: _choice,
    SLT: _comparison,
    SLE: _comparison,
    SMIN: _choice,
    SMAX: _choice,
}
