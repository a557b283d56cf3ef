"""One circuit step, eager or compiled."""

import types
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from nram_bench.errors import InputError
from nram_bench.machine.layout import Machine
from nram_torch.gates import Form, form_of, table_of


class Circuit(nn.Module):
    """One step of a machine, wired by logits from anywhere. It has no parameters, and runs at any M."""

    def __init__(self, machine: Machine) -> None:
        super().__init__()
        self.machine = machine
        self._forms = [(form_of(gate), gate.arity) for gate in machine.gates]

    def forward(
        self, registers: Tensor, memory: Tensor, logits: Tensor, clip: float = 0.0
    ) -> tuple[Tensor, Tensor]:
        """The next registers (batch × register × value) and memory (batch × cell × value).

        `logits` is batch × logit. Unless `clip` is 0, the gradient is cut to ±clip behind the division.
        """
        count, modulus, machine = registers.shape[0], registers.shape[-1], self.machine
        cells = modulus if machine.uses_memory or memory.numel() else 0
        needed = (count, machine.registers, modulus), (count, cells, modulus), (count, machine.logits)
        if (registers.shape, memory.shape, logits.shape) != needed:
            given = tuple(tuple(tensor.shape) for tensor in (registers, memory, logits))
            raise InputError(f"The registers, memory and logits have shapes {given}, but need {needed}.")
        tables = [table_of(gate, modulus, logits.dtype, logits.device) for gate in machine.gates]
        return self._step(tables, registers, memory, logits, clip)

    def _step(
        self, tables: list[Tensor], registers: Tensor, memory: Tensor, logits: Tensor, clip: float
    ) -> tuple[Tensor, Tensor]:
        return _step(
            self._forms, tables, registers, memory, logits, logits.new_tensor(clip) if clip else None
        )


class CompiledCircuit(Circuit):
    """The step under `torch.compile`, with M and the batch size symbolic."""

    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        # PyTorch allows few graphs per code object, so each machine gets its own.
        own_step = types.FunctionType(_step.__code__.replace(), _step.__globals__)
        self._compiled: Callable[..., Any] = torch.compile(own_step, dynamic=True, fullgraph=True)

    def _step(
        self, tables: list[Tensor], registers: Tensor, memory: Tensor, logits: Tensor, clip: float
    ) -> tuple[Tensor, Tensor]:
        if len(logits) == 1:  # PyTorch would compile again for a size of one.
            return super()._step(tables, registers, memory, logits, clip)
        # Every call uses the one graph, with or without clipping or a need for gradients.
        training = torch.is_grad_enabled()
        with torch.set_grad_enabled(True):
            inputs = [
                (
                    tensor if training and tensor.requires_grad else tensor.detach().requires_grad_()
                ).contiguous()
                for tensor in (registers, memory, logits)
            ]
            limit = logits.new_tensor(clip or torch.inf)
            registers, memory = self._compiled(self._forms, tables, *inputs, limit)
        return (registers, memory) if training else (registers.detach(), memory.detach())


def _step(
    forms: Sequence[tuple[Form, int]],
    tables: Sequence[Tensor],
    registers: Tensor,
    memory: Tensor,
    logits: Tensor,
    clip: Tensor | None,
) -> tuple[Tensor, Tensor]:
    width = int(registers.shape[1])
    sizes = [arity * (width + index) for index, (_, arity) in enumerate(forms)]
    *wirings, update, _ = torch.split(logits, [*sizes, width * (width + len(forms)), 1], dim=1)
    sources = registers
    waiting: list[Tensor] = []  # Results are joined to the sources only when a gate is about to choose.
    for (form, arity), table, wiring in zip(forms, tables, wirings, strict=True):
        arguments: Sequence[Tensor] = ()
        if arity:
            sources, waiting = torch.cat([sources, *waiting], dim=1) if waiting else sources, []
            arguments = _average(wiring, arity, sources).unbind(1)
        result, memory = form(arguments, memory, table)
        waiting.append(result[:, None])
    registers = _average(update, width, torch.cat([sources, *waiting], dim=1))
    return _normalise(registers, clip), _normalise(memory, clip)


def _average(logits: Tensor, wires: int, sources: Tensor) -> Tensor:
    return torch.bmm(torch.unflatten(logits, 1, (wires, -1)).softmax(dim=2), sources)


def _normalise(values: Tensor, clip: Tensor | None) -> Tensor:
    if clip is not None:
        values = _ClipGradient.apply(values, clip)  # type: ignore[no-untyped-call]
    return values * values.sum(dim=2, keepdim=True).reciprocal()


class _ClipGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, limit: Tensor) -> Tensor:
        ctx.save_for_backward(limit)
        return values.view_as(values)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        (limit,) = ctx.saved_tensors
        return gradient.clamp(-limit, limit), None
