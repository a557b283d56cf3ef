"""Values and addresses in forms that need no weight of their own, so that one network serves every M."""

import functools
import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from nram_bench import Array

_FREQUENCIES = np.geomspace(math.pi, math.pi / 128, 16)
_HARMONICS = np.arange(1, 5)  # Of the circle of M numbers, on which arithmetic wraps.
_LEAST_NUMBERS = range(6)
FEATURES = 2 * (len(_FREQUENCIES) + len(_HARMONICS)) + len(_LEAST_NUMBERS) + 2

RELATIONS = 4  # The address or the value of one cell, against the address or the value of another.
_REACH = 4
OFFSETS = 2 * _REACH + 1
_USUAL_CELLS = 16

MOST_PAIRS = 2**17
"""Pairs of cells that are compared at once. It bounds memory at any M, and keeps the work in the cache."""


@functools.lru_cache(256)
def encode_numbers(modulus: int, registers: int, *, absolute: bool) -> Array:
    """The features of each number from −registers to M − 1, be it a value or an address.

    Unless they are `absolute`, all but a few numbers look alike, so larger ones hold no surprise.
    """
    numbers = np.arange(-registers, modulus)[:, None]
    angles = numbers * np.concatenate([_FREQUENCIES, 2 * math.pi * _HARMONICS / modulus])
    magnitudes = np.hstack([np.sin(angles), np.cos(angles), 4 * numbers / modulus - 2])
    is_extreme = numbers == [*_LEAST_NUMBERS, modulus - 1]
    return np.hstack([magnitudes * absolute, 2 * is_extreme])


class Pairs:
    """How far each cell's address and value lie from those of each other cell, up to a few steps.

    A value's offset from an address follows a pointer, and its offset from another value compares the two.
    """

    def __init__(self, values: Tensor, registers: int) -> None:
        # Logits grow with log M, so that more cells do not dilute a softmax (Chiang and Cholak, 2022).
        self.sharpness = math.log(1 + values.shape[1], 1 + _USUAL_CELLS)
        addresses = (torch.arange(values.shape[1]) - registers).expand_as(values)
        self._own = torch.stack([addresses, values, addresses, values], dim=1)[..., None]
        self._other = torch.stack([addresses, addresses, values, values], dim=1)[:, :, None] + _REACH
        self._rows = max(1, MOST_PAIRS // values.numel())
        self._whole = self._offsets(slice(None)) if self._rows >= values.shape[1] else None

    def __iter__(self) -> Iterator[tuple[slice, Tensor]]:
        """Some cells at a time, with their offsets from 0 up: example × relation × cell × other cell."""
        for first in range(0, self._own.shape[2], self._rows):
            cells = slice(first, first + self._rows)
            yield cells, self._offsets(cells) if self._whole is None else self._whole

    def _offsets(self, cells: slice) -> Tensor:
        return (self._other - self._own[:, :, cells]).clamp_(0, OFFSETS - 1)
