"""Fuzzy gates on tensors. A distribution is batch × value, and the memory batch × cell × value.

Eager PyTorch spends its time on dispatch, so each gate takes as few operations as it can: a product with a
small table where running sums would take several.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nram_bench import limits
from nram_bench.machine.gates import ADD, EQ, LE, LT, MAX, MIN, NEGATE, READ, SUB, WRITE, ZERO, Gate

# From the arguments, the memory and the gate's table to the result and the memory.
Form = Callable[[Sequence[Tensor], Tensor, Tensor], tuple[Tensor, Tensor]]


def form_of(gate: Gate) -> Form:
    return _FAST_FORMS.get(gate) or (_constant, _unary, _binary)[gate.arity]


@functools.lru_cache(maxsize=1024)
def table_of(gate: Gate, modulus: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    """What the gate's form needs at one M."""
    limits.require_room(f"The table of gate {gate.name!r}", 64 * modulus**2)
    form, values = form_of(gate), np.arange(modulus)
    results = {READ: ZERO, WRITE: ZERO, ADD: NEGATE, SUB: NEGATE}.get(gate, gate).table(modulus)
    if form is _binary:
        table, dtype = results, torch.int64
    elif form is _comparison:
        table = np.stack([results.T == 0, results.T == 1], axis=1)  # b × result × a
    elif form is _choice:
        table = results == values[:, None]  # a × b: whether a is chosen
        table = np.stack([table.T, ~table])
    else:
        table = results[..., None] == values
    with torch.inference_mode(False):  # A cached table may serve autograd later.
        return torch.tensor(np.ascontiguousarray(table), dtype=dtype, device=device)


def _constant(arguments: Sequence[Tensor], memory: Tensor, table: Tensor) -> tuple[Tensor, Tensor]:
    return table.expand(memory.shape[0], -1), memory


def _unary(arguments: Sequence[Tensor], memory: Tensor, table: Tensor) -> tuple[Tensor, Tensor]:
    return arguments[0] @ table, memory


def _binary(arguments: Sequence[Tensor], memory: Tensor, table: Tensor) -> tuple[Tensor, Tensor]:
    a, b = arguments
    pairs = (a[:, :, None] * b[:, None]).flatten(1)
    return torch.zeros_like(a).scatter_add(1, table.flatten().expand_as(pairs), pairs), memory


def _comparison(arguments: Sequence[Tensor], memory: Tensor, table: Tensor) -> tuple[Tensor, Tensor]:
    a, b = arguments
    given_a = (b @ table.flatten(1)).view(a.shape[0], 2, a.shape[1])
    false_and_true = (given_a * a[:, None]).sum(dim=2)
    return false_and_true @ torch.eye(2, a.shape[1], dtype=a.dtype, device=a.device), memory


def _choice(arguments: Sequence[Tensor], memory: Tensor, table: Tensor) -> tuple[Tensor, Tensor]:
    a, b = arguments
    return torch.addcmul(a * (b @ table[0]), b, a @ table[1]), memory


def _read(arguments: Sequence[Tensor], memory: Tensor, table: Tensor) -> tuple[Tensor, Tensor]:
    return torch.bmm(arguments[0][:, None], memory).squeeze(1), memory


def _write(arguments: Sequence[Tensor], memory: Tensor, table: Tensor) -> tuple[Tensor, Tensor]:
    pointer, value = arguments
    return table.expand_as(value), torch.lerp(memory, value[:, None], pointer[:, :, None])


def _add(arguments: Sequence[Tensor], memory: Tensor, table: Tensor) -> tuple[Tensor, Tensor]:
    a, b = arguments
    return _sub((a, b @ table), memory, table)


def _sub(arguments: Sequence[Tensor], memory: Tensor, table: Tensor) -> tuple[Tensor, Tensor]:
    return _Difference.apply(*arguments, table), memory  # type: ignore[no-untyped-call]


def _difference(a: Tensor, b: Tensor) -> Tensor:
    """Σⱼ a[c + j]·b[j] for every value c, from sliding windows on two copies of `a`."""
    count, modulus = a.shape
    windows = torch.cat([a, a], dim=1).contiguous().as_strided((count, modulus, modulus), (2 * modulus, 1, 1))
    return (windows * b[:, None]).sum(dim=2)


class _Difference(torch.autograd.Function):
    """The gradients of a difference are differences too, so no M × M tensor is kept for them."""

    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor, negation: Tensor) -> Tensor:
        ctx.save_for_backward(a, b, negation)
        return _difference(a, b)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        a, b, negation = ctx.saved_tensors
        return _difference(gradient, b @ negation), _difference(a, gradient), None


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
}
