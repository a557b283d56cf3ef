"""Memory for the kernels, the threads that use it, and NumPy's view of it."""

import functools
import math
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from nram_bench.machine.arrays import Array
from nram_numba.lanes import LANES

_CACHE_LINE = 64
_MOST_BYTES_KEPT = 2**29
_local = threading.local()


def count_groups(examples: int) -> int:
    return -(-examples // LANES)


def borrow(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """Aligned memory with anything in it, until this thread asks again.

    It is kept between calls, since faulting in fresh pages costs as much as the arithmetic on them.
    """
    size = math.prod(shape) * dtype.itemsize
    buffer = getattr(_local, "buffer", None)
    if buffer is None or len(buffer) < size:
        _local.buffer = buffer = None  # Free the old before taking the new.
        buffer = np.empty(size + _CACHE_LINE, np.uint8)
        buffer = buffer[-buffer.ctypes.data % _CACHE_LINE :]
        if size <= _MOST_BYTES_KEPT:
            _local.buffer = buffer
    return np.ndarray(shape, dtype, buffer)


def share_groups(work: Callable[[tuple[int, int]], None], groups: int, threads: int) -> None:
    """Call `work` with each thread's first lane group and the distance to its next."""
    used = min(groups, threads)
    others = [_helpers(threads - 1).submit(work, (first, used)) for first in range(1, used)]
    work((0, used))
    for other in others:
        other.result()


@functools.cache
def _helpers(count: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(count, "nram_numba")


if hasattr(os, "register_at_fork"):  # A forked child inherits the pools, but not their threads.
    os.register_at_fork(after_in_child=_helpers.cache_clear)


def put(workspaces: Array, offset: int, values: Array, width: int) -> None:
    """Store example × item × value from row `offset` of each group, padding every item to `width` rows."""
    examples, items, count = values.shape
    rows = workspaces[:, offset : offset + items * width].reshape(len(workspaces), items, width, LANES)
    rows[:, :, count:] = 0
    whole, left = divmod(examples, LANES)
    rows[:whole, :, :count] = (
        values[: whole * LANES].reshape(whole, LANES, items, count).transpose(0, 2, 3, 1)
    )
    if left:
        last_group = np.minimum(whole * LANES + np.arange(LANES), examples - 1)
        rows[whole, :, :count] = values[last_group].transpose(1, 2, 0)


def take(workspaces: Array, offset: int, shape: tuple[int, ...], width: int) -> Array:
    """The reverse of `put`, as a new array."""
    examples, items, count = shape
    rows = workspaces[:, offset : offset + items * width].reshape(len(workspaces), items, width, LANES)
    by_example = rows[:, :, :count].transpose(0, 3, 1, 2).copy()
    return by_example.reshape(len(workspaces) * LANES, items, count)[:examples]
