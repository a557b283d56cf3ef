"""Finite differences, which every gradient is held to."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from nram_bench.checks.cases import Comparison
from nram_bench.checks.tolerances import NUDGE
from nram_bench.machine.arrays import Array

_DIRECTIONS_PER_TENSOR = 3


def differences(function: Callable[[Array], Array], directions: Array) -> Array:
    """Slopes along each direction. `function` takes all the offsets at once, and gives a row for each."""
    # Four points, since with two the curvature of a long run would be the largest error of all.
    offsets = np.concatenate([multiple * NUDGE * directions for multiple in (1, -1, 2, -2)])
    ahead, behind, far_ahead, far_behind = np.split(function(offsets), 4)
    return (8 * (ahead - behind) - (far_ahead - far_behind)) / (12 * NUDGE)


class Slopes:
    """A function's slopes along a few random directions within each tensor of its flat argument.

    An error in any one coordinate shows along every direction, so the cost does not grow with the tensor.
    """

    def __init__(
        self,
        slopes_along: Callable[[Array], Array],
        positions: Mapping[str, Array],
        rng: np.random.RandomState,
    ) -> None:
        self._names = list(positions)
        size = sum(tensor.size for tensor in positions.values())
        self._directions = np.zeros((len(positions), _DIRECTIONS_PER_TENSOR, size))
        for rows, tensor in zip(self._directions, positions.values(), strict=True):
            rows[:, tensor.ravel()] = rng.standard_normal((len(rows), tensor.size))
        self._slopes = slopes_along(self._directions.reshape(-1, size)).reshape(len(positions), -1)

    def compare(self, gradient: Array, tolerance: float) -> Iterator[Comparison]:
        """Last tensor first, so that a failure names the first that the backward pass got wrong."""
        scale = np.abs(self._slopes).max(initial=1)
        for name, directions, slopes in reversed(
            [*zip(self._names, self._directions, self._slopes, strict=True)]
        ):
            yield Comparison(f"the slope along {name}", directions @ gradient, slopes, tolerance, scale)
