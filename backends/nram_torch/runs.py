"""A whole run on one device: its steps, and its fuzzy output. In every tensor the examples come last."""

from collections.abc import Iterator

import torch
from torch import Tensor

from nram_bench.machine.model import Model
from nram_torch.circuit import Circuit
from nram_torch.networks import network_of


def steps(
    model: Model,
    circuit: Circuit,
    flat: Tensor,
    state: Tensor,
    count: int,
    noise: Tensor | None = None,
    clip: float = 0.0,
    values: Tensor | None = None,
) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Each step's state, its logits before any noise, and its chances of `values`. `flat` is the weights."""
    network, tensors = network_of(model.controller), model.tensors()
    assert network is not None
    sizes = [tensor.size for tensor in tensors.values()]
    parts = zip(tensors.items(), flat.split_with_sizes(sizes), strict=True)
    weights = {name: part.view(tensor.shape) for (name, tensor), part in parts}
    carry = state.new_zeros(state.shape[2], model.controller.carry_size)
    step, inputs = circuit.stepper(state, clip, values), state[: model.machine.registers, 0].T
    for index in range(count):
        logits, carry = network(weights, inputs, carry)
        logits = logits.T.contiguous()
        state, inputs, chances = step(state, logits if noise is None else logits + noise[index])
        yield state, logits, chances


def output(model: Model, circuit: Circuit, flat: Tensor, start: Tensor, limits: Tensor, halt: bool) -> Tensor:
    """Each state, weighted by its chance of being last."""
    running, total = torch.ones_like(start[0, 0]), torch.zeros_like(start)
    for done, (state, logits, _) in enumerate(steps(model, circuit, flat, start, int(limits.max())), start=1):
        willing = logits[-1] if halt else torch.full_like(running, -torch.inf)
        willing = willing.masked_fill(done >= limits, torch.inf)
        stop, running = running * willing.sigmoid(), running * (-willing).sigmoid()
        total = total.addcmul(stop, state)
        if running.is_cpu and not running.any():  # Asking a GPU would make the host wait for every step.
            break
    return total
