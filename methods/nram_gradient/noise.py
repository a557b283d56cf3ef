"""Gumbel noise for the wires' logits."""

import numpy as np

from nram_bench import Array, Batch, Machine
from nram_gradient.settings import OptimizerSettings

_OFFSETS = 2**16


class WiringNoise:
    """Random windows on a pool, since drawing afresh would cost more than the gradient.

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
        self._pool: Array = np.zeros(0, dtype)

    def draw(self, batch: Batch) -> Array:
        """Return step × logit × example. Steady noise is the same in every step."""
        per_step = 0 if self._settings.steady_noise else self._logits
        self._fill(_OFFSETS + (batch.longest - 1) * per_step + self._logits + len(batch))
        pool, size = self._pool, self._pool.itemsize
        offset = int(self._rng.random_sample() * _OFFSETS)
        shape = (batch.longest, self._logits, len(batch))
        return np.ndarray(shape, pool.dtype, pool, offset * size, (per_step * size, size, size))

    def _fill(self, length: int) -> None:
        lacking = length - len(self._pool)
        if lacking > 0:
            uniform = self._rng.random_sample(lacking).clip(1e-300)  # `gumbel` takes its logs one by one.
            more = -self._settings.wiring_noise * np.log(-np.log(uniform))
            self._pool = np.concatenate([self._pool, more], dtype=self._pool.dtype)
            self._pool.flags.writeable = False
