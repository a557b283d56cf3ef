"""Muon (Jordan et al., 2024). PyTorch's own needs 2.9, and works in bfloat16, which few CPUs do quickly."""

from collections.abc import Sequence

import torch
from torch import Tensor

_MOMENTUM = 0.95
_ROUNDS, _LINEAR, _CUBIC, _QUINTIC = 5, 3.4445, -4.775, 2.0315


class Muon:
    """Nesterov's momentum, made nearly orthogonal. Matrices of one shape go through it together."""

    def __init__(self, matrices: Sequence[Tensor]) -> None:
        shapes = dict.fromkeys(each.shape for each in matrices)
        self._groups = [[each for each in matrices if each.shape == shape] for shape in shapes]
        self._momenta = [torch.zeros_like(torch.stack(group)) for group in self._groups]

    @torch.no_grad()
    def step(self, rate: float, weight_decay: float) -> None:
        for group, momentum in zip(self._groups, self._momenta, strict=True):
            gradients = torch.stack([each.grad for each in group if each.grad is not None])
            momentum.lerp_(gradients, 1 - _MOMENTUM)
            ahead = gradients.lerp_(momentum, _MOMENTUM)
            _, rows, columns = gradients.shape
            steps = (
                _orthogonal(ahead.mT).mT * (rows / columns) ** 0.5 if rows > columns else _orthogonal(ahead)
            )
            for matrix, step in zip(group, steps, strict=True):
                matrix.mul_(1 - rate * weight_decay).sub_(step, alpha=rate)


def _orthogonal(wide: Tensor) -> Tensor:
    """Newton–Schulz rounds, which bring each matrix's singular values near 1."""
    wide = wide / (wide.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(_ROUNDS):
        gram = wide @ wide.mT
        wide = wide.baddbmm(gram.baddbmm(gram, gram, beta=_CUBIC, alpha=_QUINTIC), wide, beta=_LINEAR)
    return wide
