"""A controller in NumPy, with its own backward pass, works on every backend."""

from collections.abc import Mapping

import numpy as np

from nram_bench import Controller, InputError

Tensors = Mapping[str, np.ndarray]


class Lookup(Controller):
    """A row of logits for each pattern of zero registers, weighted by the pattern's probability."""

    name = "lookup"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.hidden:
            raise InputError("The lookup controller has no hidden layers. Set machine.hidden = [].")

    def shapes(self, inputs: int, outputs: int) -> dict[str, tuple[int, ...]]:
        return {"table": (2**inputs, outputs), "bias": (outputs,)}

    @property
    def output_layer(self) -> tuple[str, str]:
        return "table", "bias"

    def forward(
        self, tensors: Tensors, inputs: np.ndarray, carry: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        # batch × pattern × register: the probability that the register is as the pattern has it
        factors = np.where(_patterns(inputs.shape[1]), inputs[:, None], 1 - inputs[:, None])
        return factors.prod(axis=2) @ tensors["table"] + tensors["bias"], carry, factors

    def backward(
        self,
        tensors: Tensors,
        saved: np.ndarray,
        d_logits: np.ndarray,
        d_carry: np.ndarray,
        d_tensors: Tensors,
    ) -> tuple[np.ndarray, np.ndarray]:
        factors, registers = saved, saved.shape[2]
        d_tensors["table"][...] += factors.prod(axis=2).T @ d_logits
        d_tensors["bias"][...] += d_logits.sum(axis=0)
        other_factors = np.where(np.eye(registers, dtype=bool), 1, factors[:, :, None]).prod(axis=3)
        d_factors = (d_logits @ tensors["table"].T)[:, :, None] * other_factors
        return np.where(_patterns(registers), d_factors, -d_factors).sum(axis=1), d_carry


def _patterns(registers: int) -> np.ndarray:
    """pattern × register: whether the register is 0."""
    return (np.arange(2**registers)[:, None] >> np.arange(registers)) & 1 == 1
