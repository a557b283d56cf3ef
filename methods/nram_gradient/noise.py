"""Noise for the wires' logits and for the gradient.

Both are random windows on a pool, since drawing afresh would cost more than the gradient itself.
"""

from collections.abc import Callable

import numpy as np

from nram_bench import Array, Batch, Machine
from nram_gradient.settings import OptimizerSettings

_OFFSETS = 2**16


class Pool:
    """Numbers that are drawn once, when they are first needed."""

    def __init__(
        self, draw: Callable[[int], Array], dtype: np.dtype[np.floating], rng: np.random.RandomState
    ) -> None:
        self._draw = draw
        self._rng = rng
        self._numbers: Array = np.zeros(0, dtype)

    def take_window(self, length: int) -> Array:
        lacking = _OFFSETS + length - len(self._numbers)
        if lacking > 0:
            self._numbers = np.concatenate([self._numbers, self._draw(lacking)], dtype=self._numbers.dtype)
            self._numbers.flags.writeable = False
        offset = int(self._rng.random_sample() * _OFFSETS)
        return self._numbers[offset : offset + length]


class WiringNoise:
    """Gumbel noise for the wires' logits.

    Each example's window starts one number after the last one's, so that a batch's noise fits in the cache.
    Any one logit still has independent noise in every example.
    """

    def __init__(
        self,
        settings: OptimizerSettings,
        machine: Machine,
        dtype: np.dtype[np.floating],
        rng: np.random.RandomState,
    ) -> None:
        self._settings = settings
        self._logits = machine.logits - 1
        self._rng = rng
        self._pool = Pool(self._draw_gumbel, dtype, rng)

    def draw(self, batch: Batch) -> Array:
        """Return step × logit × example. Steady noise is the same in every step."""
        per_step = 0 if self._settings.steady_noise else self._logits
        window = self._pool.take_window((batch.longest - 1) * per_step + self._logits + len(batch))
        size = window.itemsize
        shape = (batch.longest, self._logits, len(batch))
        return np.ndarray(shape, window.dtype, window, 0, (per_step * size, size, size))

    def _draw_gumbel(self, count: int) -> Array:
        uniform = self._rng.random_sample(count).clip(1e-300)  # `gumbel` takes its logs one by one.
        return -self._settings.wiring_noise * np.log(-np.log(uniform))
