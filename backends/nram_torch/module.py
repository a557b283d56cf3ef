"""The whole machine as an `nn.Module`."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor, nn

from nram_bench.errors import InputError
from nram_bench.machine.model import Model
from nram_torch.circuit import Circuit
from nram_torch.controllers import network_of


class NRAM(nn.Module):
    """A model's controller and circuit. Its one parameter, `weights`, starts as a copy of the model's.

    Registers are batch × register × value and the memory batch × cell × value, each a distribution.
    """

    def __init__(self, model: Model) -> None:
        super().__init__()
        network = network_of(model.controller)
        if network is None:
            raise InputError(
                f"Controller {model.controller.name!r} is written in NumPy. "
                "Use mlp, rnn, lstm or a ModuleController."
            )
        self._model, self._network = model, network
        self.circuit = Circuit(model.machine)
        self.weights = nn.Parameter(torch.tensor(model.weights))

    def to_model(self) -> Model:
        """The model with today's weights, to save or score."""
        return self._model.with_weights(self.weights.detach().cpu().numpy().copy())

    def forward(
        self, registers: Tensor, memory: Tensor, steps: int | Tensor, *, halt: bool = True
    ) -> tuple[Tensor, Tensor]:
        """The fuzzy output: the registers and memory after each step, weighted by its chance of being last.

        `steps` is the step limit, or one for each example. With `halt=False` each runs to its limit.
        """
        limits = torch.as_tensor(steps, device=registers.device).reshape(-1, 1, 1)
        if limits.is_floating_point() or len(limits) not in (1, len(registers)) or limits.min() < 1:
            raise InputError("Give one whole step limit of at least 1, or one for each example.")
        run = self.run(registers, memory, int(limits.max()))
        output = torch.zeros_like(registers), torch.zeros_like(memory)
        running = registers.new_ones(len(registers), 1, 1)
        for step, (registers, memory, logits) in enumerate(run, start=1):
            willing = logits[:, -1, None, None] if halt else torch.full_like(running, -torch.inf)
            willing = willing.masked_fill(step >= limits, torch.inf)
            stop, running = running * willing.sigmoid(), running * (-willing).sigmoid()
            output = output[0].addcmul(stop, registers), output[1].addcmul(stop, memory)
        return output

    def run(
        self, registers: Tensor, memory: Tensor, steps: int, *, noise: Tensor | None = None, clip: float = 0.0
    ) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """The registers, memory and logits of each step.

        `noise` (step × batch × logit) is added to the logits that wire the circuit, not to those returned.
        """
        shapes = {name: tensor.shape for name, tensor in self._model.tensors().items()}
        parts = torch.split(self.weights, [math.prod(shape) for shape in shapes.values()])
        weights = {name: part.view(shape) for (name, shape), part in zip(shapes.items(), parts, strict=True)}
        carry = registers.new_zeros(len(registers), self._model.controller.carry_size)
        for step in range(steps):
            logits, carry = self._network(weights, registers[:, :, 0], carry)
            wiring = logits if noise is None else logits + noise[step]
            registers, memory = self.circuit(registers, memory, wiring, clip)
            yield registers, memory, logits
