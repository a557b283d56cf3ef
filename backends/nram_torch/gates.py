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
from nram_bench.machine.gates import ADD, EQ, LE, LT, MAX, MIN, READ, SUB, WRITE, ZERO, Gate

# From the arguments, the memory and the gate's table to the result and the memory.
Form = Callable[[Sequence[Tensor], Tensor, Tensor], tuple[Tensor, Tensor]]


def form_of(gate: Gate) -> Form:
    return _FAST_FORMS.get(gate) or (_constant, _unary, _binary)[gate.arity]


@functools.lru_cache(maxsize=1024)
def table_of(gate: Gate, modulus: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    """What the gate's form needs at one M."""
    limits.require_room(f"The table of gate {gate.name!r}", 64 * modulus**2)
    form, values = form_of(gate), np.arange(modulus)
    results = (ZERO if gate in (READ, WRITE, ADD, SUB) else gate).table(modulus)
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
    return _Sum.apply(*arguments), memory  # type: ignore[no-untyped-call]


def _sub(arguments: Sequence[Tensor], memory: Tensor, table: Tensor) -> tuple[Tensor, Tensor]:
    return _Difference.apply(*arguments), memory  # type: ignore[no-untyped-call]


def _slide(extended: Tensor, weights: Tensor) -> Tensor:
    """Σⱼ extended[c + j]·weights[j], for every value c."""
    count, modulus = weights.shape
    windows = extended.as_strided((count, modulus, modulus), (extended.shape[1], 1, 1))
    return (windows * weights[:, None]).sum(dim=2)


def _sum(a: Tensor, b: Tensor) -> Tensor:
    return _slide(torch.cat([a[:, 1:], a], dim=1).contiguous(), b.flip(1))


def _difference(a: Tensor, b: Tensor) -> Tensor:
    return _slide(torch.cat([a, a], dim=1).contiguous(), b)


class _Cyclic(torch.autograd.Function):
    """The gradients of a sum or a difference are sums and differences, so no M × M tensor is kept."""

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        ctx.save_for_backward(*inputs)


class _Sum(_Cyclic):
    @staticmethod
    def forward(a: Tensor, b: Tensor) -> Tensor:
        return _sum(a, b)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        a, b = ctx.saved_tensors
        return _difference(gradient, b), _difference(gradient, a)


class _Difference(_Cyclic):
    @staticmethod
    def forward(a: Tensor, b: Tensor) -> Tensor:
        return _difference(a, b)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        a, b = ctx.saved_tensors
        return _sum(gradient, b), _difference(a, gradient)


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
