"""The circuit step under `torch.compile`: one graph forward and one backward, for every M and batch size.

PyTorch differentiates each gate, and the walk over the gates is reversed here. Autograd would keep a copy of
the sources for every gate, and hand some fifty tensors from one graph to the other, which takes longer than
the arithmetic.
"""

import functools
import types
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from nram_bench.compile_time import compiling
from nram_bench.machine.layout import Machine
from nram_torch.circuit import Circuit, Forms, Step, by_wire
from nram_torch.gates import vjp


class _Graphs(NamedTuple):
    forward: Callable[..., tuple[Tensor, ...]]
    backward: Callable[..., tuple[Tensor, Tensor]]


class CompiledCircuit(Circuit):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self._graphs = functools.cache(self._compile)

    def _bind(self, fixed: tuple[Forms, Tensor, Tensor, Tensor], state: Tensor, clip: float) -> Step:
        if state.shape[2] == 1:  # PyTorch would compile again for a size of one.
            return super()._bind(fixed, state, clip)
        graphs = self._graphs(state.dtype, state.device, len(state) > self.machine.registers)
        return functools.partial(_Step.apply, graphs, fixed, state.new_tensor(clip or torch.inf))

    @compiling()
    def _compile(self, dtype: torch.dtype, device: torch.device, has_cells: bool) -> _Graphs:
        """The loops are arranged for the sizes that are seen first, so it traces typical ones."""
        options: dict[str, Any] = {
            "unroll_reductions_threshold": 1,  # An unrolled mixture is computed anew within each M × M loop.
            "size_asserts": False,  # `packed` checks the shapes.
            "cpp_wrapper": device.type == "cpu",  # Allocating from Python takes longer than the kernels.
        }
        if hasattr(torch.compiler, "skip_guard_on_globals_unsafe"):  # No function that it traces is replaced.
            options["guard_filter_fn"] = torch.compiler.skip_guard_on_globals_unsafe
        # PyTorch allows few graphs per code object, so each gets its own.
        own = (types.FunctionType(each.__code__.replace(), globals()) for each in (_forward, _backward))
        graphs = _Graphs(
            *(torch.compile(f, dynamic=False, fullgraph=True, options=dict(options)) for f in own)
        )
        modulus, count = 24, 32
        slots = self.machine.registers + modulus * has_cells
        state = torch.ones(slots, modulus, count, dtype=dtype, device=device)

        def varying(*tensors: Tensor) -> list[Tensor]:
            copies = [tensor.clone() for tensor in tensors]
            for copy in copies:
                sizes = (modulus, count, slots * has_cells)
                torch._dynamo.maybe_mark_dynamic(copy, [i for i, n in enumerate(copy.shape) if n in sizes])
            return copies

        (tables, positions), values = self._tables(state), state.new_zeros(slots, 1, count, dtype=torch.int64)
        fixed = self._forms, *varying(tables), positions, *varying(values)
        with torch.no_grad():
            after = graphs.forward(*fixed, *varying(state, state.new_zeros(self.machine.logits, count)))
            graphs.backward(*fixed, *varying(state.new_tensor(1), *after[:3], state, after[0], *after[3:]))
        return graphs


class _Step(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, graphs: _Graphs, fixed: Any, bound: Tensor, state: Tensor, logits: Tensor) -> Any:
        state = state.detach()  # Or the graphs would compile again for a state that needs a gradient.
        after, inputs, right, *saved = graphs.forward(*fixed, state, logits.detach())
        ctx.backward_graph = functools.partial(graphs.backward, *fixed, bound)
        ctx.save_for_backward(state, after.detach(), *saved)
        return after, inputs, right

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        return None, None, None, *ctx.backward_graph(*(g.contiguous() for g in gradients), *ctx.saved_tensors)


def _forward(
    forms: Forms, tables: Tensor, positions: Tensor, values: Tensor, state: Tensor, logits: Tensor
) -> tuple[Tensor, ...]:
    """The three results of a `Step`, and then what the backward pass needs."""
    width = positions.shape[1] - len(forms)
    weights, memory = by_wire(logits, positions).softmax(dim=1), state[width:]
    *wirings, update = weights[:, :, None].split_with_sizes([*(arity for _, arity in forms), width])
    sources, arguments = _put(state.new_zeros(positions.shape[1], *state.shape[1:]), 0, state[:width]), []
    for index, (form, arity) in enumerate(forms):
        if arity:
            arguments.append((wirings[index] * sources)[:, : width + index].sum(dim=1))
        result, memory = form(arguments[-1].unbind() if arity else (), memory, tables[index])
        sources = _put(sources, width + index, result[None])
    parts = (update * sources).sum(dim=1), memory
    scales = [part.sum(dim=1, keepdim=True).reciprocal() for part in parts]
    after = torch.cat([part * scale for part, scale in zip(parts, scales, strict=True)])
    inputs, right = after[:width, 0].T.clone(memory_format=torch.contiguous_format), after.gather(1, values)
    return after, inputs, right, torch.cat(scales), weights, sources, torch.cat([*arguments, state[:1]])


def _backward(
    forms: Forms,
    tables: Tensor,
    positions: Tensor,
    values: Tensor,
    bound: Tensor,
    d_after: Tensor,
    d_inputs: Tensor,
    d_right: Tensor,
    state: Tensor,
    after: Tensor,
    scale: Tensor,
    weights: Tensor,
    sources: Tensor,
    arguments: Tensor,
) -> tuple[Tensor, Tensor]:
    """The gradients of the state and the logits."""
    width = positions.shape[1] - len(forms)
    value = torch.arange(state.shape[1], device=state.device)[:, None]
    d_after = d_after + (value == values) * d_right
    d_after = _put(d_after, 0, d_after[:width] + (value == 0) * d_inputs.T[:, None])
    d_undivided = ((d_after - (d_after * after).sum(dim=1, keepdim=True)) * scale).clamp(-bound, bound)
    memory, first, gates = state[width:], 0, []
    for index, (form, arity) in enumerate(forms):
        if arity:
            given = arguments[first : first + arity].unbind(), memory, tables[index]
            gates.append((width + index, first, first + arity, functools.partial(vjp, form, *given)))
            memory = form(*given)[1]  # The compiler drops all that no write needs.
            first += arity
    d_wires = _put(state.new_zeros(len(weights), *state.shape[1:]), first, d_undivided[:width])
    d_memory = d_undivided[width:]
    for source, first, later, through_gate in reversed(gates):
        d_result = (weights[later:, source, None] * d_wires[later:]).sum(dim=0)
        d_arguments, d_memory = through_gate(d_result, d_memory)
        for offset, d_argument in enumerate(d_arguments):
            d_wires = _put(d_wires, first + offset, d_argument[None])
    d_weights = (d_wires[:, None] * sources).sum(dim=2)
    d_by_wire = weights * (d_weights - (weights * d_weights).sum(dim=1, keepdim=True))
    reaches = [source for source, first, later, _ in gates for _ in range(first, later)]
    reaches += [width + len(forms)] * width
    d_logits = [d_by_wire[wire, :reach] for wire, reach in enumerate(reaches)]
    d_registers = (weights[:, :width, None] * d_wires[:, None]).sum(dim=0)
    return torch.cat([d_registers, d_memory]), torch.cat([*d_logits, torch.zeros_like(weights[0, :1])])


def _put(rows: Tensor, first: int, new_rows: Tensor) -> Tensor:
    """The compiler does this in place, where it would copy all the rows to assign to a slice."""
    return rows.index_put((torch.arange(first, first + len(new_rows), device=rows.device),), new_rows)
