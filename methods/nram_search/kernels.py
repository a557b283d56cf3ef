"""What the kernels for raw memories and for typed tasks share: their cache, and random numbers."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numpy as np

from nram_bench import Array
from nram_numba.compiling import KERNEL_OPTIONS, compile_cached, inlined

# Numba compiles a kernel again for each literal or narrower type that it is given.
as_int = cast(Callable[[Any], int], np.int64)


def entry(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a kernel that Python calls. The cache watches its folder, and is told of this file too."""
    variant = f"{zlib.crc32(Path(__file__).read_bytes()):x}"
    return compile_cached(function, variant=variant, **KERNEL_OPTIONS)


def random_state(rng: np.random.RandomState) -> Array:
    """Seed the generator that `below` and `chance` draw from."""
    return rng.randint(1, 2**63, size=1, dtype=np.uint64)


@inlined
def below(state: Array, bound: int) -> int:
    """Draw an integer from 0 to `bound` − 1.

    This is Marsaglia's xorshift64, since NumPy's generators need reference counting.
    """
    bits = state[0]
    bits ^= bits << np.uint64(13)
    bits ^= bits >> np.uint64(7)
    bits ^= bits << np.uint64(17)
    state[0] = bits
    return as_int(((bits >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32))


@inlined
def chance(state: Array, percent: int) -> bool:
    """Draw True so many times in a hundred."""
    return below(state, 100) < percent
