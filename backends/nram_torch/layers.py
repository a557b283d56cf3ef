"""Finds a module's first and last affine layers by what they do, whatever their names, kinds and order."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import torch
from torch import Tensor

Weights = Mapping[str, Tensor]
# From the weights, the inputs and the carry to the logits and the next carry.
Network = Callable[[Weights, Tensor, Tensor], tuple[Tensor, Tensor]]
Layer = tuple[str, str]  # The names of a weight, inputs × outputs, and its bias.

_EXAMPLES = 16
_TOLERANCE = 1e-9


class Layers(NamedTuple):
    input: Layer | None
    output: Layer | None


@torch.no_grad()
def find_layers(
    network: Network, shapes: Mapping[str, tuple[int, ...]], inputs: int, carry_size: int
) -> Layers:
    generator = torch.Generator().manual_seed(0)

    def drawn(*shape: int) -> Tensor:
        return torch.rand(shape, generator=generator, dtype=torch.float64)

    weights = {name: (2 * drawn(*shape) - 1) / max(shape[:1] or [1]) ** 0.5 for name, shape in shapes.items()}
    seen, shift, carry = drawn(_EXAMPLES, inputs) / 2, drawn(inputs) / 2, drawn(_EXAMPLES, carry_size)
    outputs = network(weights, seen, carry)

    def takes_all_inputs(weight: str, bias: str) -> bool:
        """Then its bias can undo any shift of them."""
        if shapes[weight][0] != inputs:
            return False
        undone = weights | {bias: weights[bias] - shift @ weights[weight]}
        return all(map(_same, network(undone, seen + shift, carry), outputs))

    def gives_the_logits(weight: str, bias: str) -> bool:
        if shapes[bias] != outputs[0].shape[1:]:
            return False
        return _same(network(weights | {weight: 0 * weights[weight]}, seen, carry)[0], weights[bias])

    found = (
        next((layer for layer in _pairs(shapes) if test(*layer)), None)
        for test in (takes_all_inputs, gives_the_logits)
    )
    return Layers(*found)


def _pairs(shapes: Mapping[str, tuple[int, ...]]) -> Iterator[Layer]:
    """Each matrix, with each vector that its owner has and that could be its bias."""
    for weight, shape in shapes.items():
        if len(shape) != 2:
            continue
        for bias, width in shapes.items():
            if width == shape[1:] and bias.rpartition(".")[0] == weight.rpartition(".")[0]:
                yield weight, bias


def _same(first: Tensor, second: Tensor) -> bool:
    return torch.allclose(first, second, rtol=_TOLERANCE, atol=_TOLERANCE)
