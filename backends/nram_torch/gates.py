"""Fuzzy gates on tensors. A distribution is value × example, and the memory cell × value × example.

With the examples last, every loop runs over them at the full vector width, whatever M is. Eager PyTorch
spends its time on dispatch, so each gate takes as few operations as it can: a product with a small table
where running sums would take several.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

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
    ZERO,
    Gate,
)

# From the arguments, the memory and the gate's table to the result and the memory.
Form = Callable[[Sequence[Tensor], Tensor, Tensor], tuple[Tensor, Tensor]]


def form_of(gate: Gate) -> Form:
    return _FAST_FORMS.get(gate) or (_constant, _unary, _binary)[gate.arity]


def vjp(
    form: Form, arguments: Sequence[Tensor], memory: Tensor, table: Tensor, d_result: Tensor, d_memory: Tensor
) -> tuple[Sequence[Tensor], Tensor]:
    """The gradients of the arguments and of the memory before the gate."""
    if form is not _add and form is not _sub:
        through_gate = torch.func.vjp(lambda given, cells: form(given, cells, table), arguments, memory)[1]
        return through_gate((d_result, d_memory))
    # Within compiled code, `torch.func` would pass over `_Difference.backward`.
    a, b = arguments
    d_subtracted = _difference(a, d_result)
    if form is _add:
        return (_difference(d_result, b), _times(table[0], d_subtracted)), d_memory
    return (_difference(d_result, _times(table[0], b)), d_subtracted), d_memory


@functools.lru_cache(maxsize=64)
def tables_of(gates: tuple[Gate, ...], modulus: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    """Two M × M matrices for each gate, in one tensor, since compiled code pays for every argument."""
    limits.require_room("The gates' tables", (64 + 2 * len(gates) * dtype.itemsize) * modulus**2)
    with torch.inference_mode(False):  # A cached table may serve autograd later.
        tables = torch.empty(len(gates), 2, modulus, modulus, dtype=dtype)
        for table, gate in zip(tables, gates, strict=True):
            table[:] = torch.from_numpy(np.stack(_matrices(gate, modulus)))
        return tables.to(device)


def _matrices(gate: Gate, modulus: int) -> list[Array]:
    form, values = form_of(gate), np.arange(modulus)
    results = {READ: ZERO, WRITE: ZERO, ADD: NEGATE, SUB: NEGATE}.get(gate, gate).table(modulus)
    if form is _comparison:
        return [results == 0, results == 1]
    if form is _choice:
        return [results == values[:, None], values != results.T]  # Where a is chosen, and where b is.
    return [results if form is _binary else values[:, None] == results]


def _times(table: Tensor, values: Tensor) -> Tensor:
    if torch.compiler.is_compiling():  # A sum fuses with its neighbours, where a product calls a library.
        return (table[:, :, None] * values).sum(dim=1)
    return table @ values


def _constant(arguments: Sequence[Tensor], memory: Tensor, table: Tensor) -> tuple[Tensor, Tensor]:
    return table[0, :, :1].expand(-1, memory.shape[2]), memory


def _unary(arguments: Sequence[Tensor], memory: Tensor, table: Tensor) -> tuple[Tensor, Tensor]:
    return _times(table[0], arguments[0]), memory


def _binary(arguments: Sequence[Tensor], memory: Tensor, table: Tensor) -> tuple[Tensor, Tensor]:
    a, b = arguments
    return torch.zeros_like(a).index_add(0, table[0].flatten().long(), (a[:, None] * b).flatten(0, 1)), memory


def _comparison(arguments: Sequence[Tensor], memory: Tensor, table: Tensor) -> tuple[Tensor, Tensor]:
    a, b = arguments
    false_and_true = (_times(table.flatten(0, 1), b).view(2, *a.shape) * a).sum(dim=1)
    return _times(torch.eye(len(a), 2, dtype=a.dtype, device=a.device), false_and_true), memory


def _choice(arguments: Sequence[Tensor], memory: Tensor, table: Tensor) -> tuple[Tensor, Tensor]:
    a, b = arguments
    return torch.addcmul(a * _times(table[0], b), b, _times(table[1], a)), memory


def _read(arguments: Sequence[Tensor], memory: Tensor, table: Tensor) -> tuple[Tensor, Tensor]:
    return (arguments[0][:, None] * memory).sum(dim=0), memory


def _write(arguments: Sequence[Tensor], memory: Tensor, table: Tensor) -> tuple[Tensor, Tensor]:
    pointer, value = arguments
    return table[0, :, :1].expand_as(value), torch.addcmul(memory, pointer[:, None], value - memory)


def _add(arguments: Sequence[Tensor], memory: Tensor, table: Tensor) -> tuple[Tensor, Tensor]:
    a, b = arguments
    return _sub((a, _times(table[0], b)), memory, table)


def _sub(arguments: Sequence[Tensor], memory: Tensor, table: Tensor) -> tuple[Tensor, Tensor]:
    return _Difference.apply(*arguments, table[0]), memory  # type: ignore[no-untyped-call]


def _difference(a: Tensor, b: Tensor) -> Tensor:
    """Σⱼ a[c + j]·b[j] for every value c, from sliding windows on two copies of `a`."""
    modulus, count = a.shape
    windows = torch.cat([a, a]).contiguous().as_strided((modulus, modulus, count), (count, count, 1))
    return (windows * b[:, None]).sum(dim=0)


class _Difference(torch.autograd.Function):
    """The gradients of a difference are differences too, so no M × M tensor is kept for them."""

    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor, negation: Tensor) -> Tensor:
        ctx.save_for_backward(a, b, negation)
        return _difference(a, b)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        a, b, negation = ctx.saved_tensors
        return _difference(gradient, _times(negation, b)), _difference(a, gradient), None


_FAST_FORMS: dict[Gate, Form] = {
    READ: _read,
    WRITE: _write,
    ADD: _add,
    SUB: _sub,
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
