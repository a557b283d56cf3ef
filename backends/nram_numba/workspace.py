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

_HUGE_PAGE = 2**21  # NumPy asks Linux for such pages once an array is twice as large.
_MOST_BYTES_KEPT = 2**29
_local = threading.local()


def count_groups(examples: int, size: int = LANES) -> int:
    return -(-examples // size)


def borrow(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """Aligned memory with anything in it, until this thread asks again.

    It is kept between calls, since faulting in fresh pages costs as much as the arithmetic on them.
    """
    size = math.prod(shape) * dtype.itemsize
    buffer = getattr(_local, "buffer", None)
    if buffer is None or len(buffer) < size:
        _local.buffer = buffer = None  # Free the old before taking the new.
        buffer = np.empty(size + 2 * _HUGE_PAGE, np.uint8)
        buffer = buffer[-buffer.ctypes.data % _HUGE_PAGE :]
        if size <= _MOST_BYTES_KEPT:
            _local.buffer = buffer
    return np.ndarray(shape, dtype, buffer)


def share_groups(
    run: Callable[..., None],
    job: tuple[Any, ...],
    shape: tuple[int, int],
    dtype: np.dtype[Any],
    groups: int,
    threads: int,
) -> None:
    """Call `run` on each thread with a workspace, its first group, the stride to its next, and `job`."""
    used = min(groups, threads)
    if used == 1:
        return run(borrow(shape, dtype), 0, 1, *job)

    def work(first: int) -> None:
        run(borrow(shape, dtype), first, used, *job)

    others = [_helpers(threads - 1).submit(work, first) for first in range(1, used)]
    work(0)
    for other in others:
        other.result()
    return None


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
