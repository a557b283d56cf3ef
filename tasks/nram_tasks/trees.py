"""Binary search trees of (key, left, right) nodes, one for each example of a batch."""

import numpy as np

from nram_bench.machine.arrays import Array
from nram_tasks.sampling import distinct


def tree_keys(rng: np.random.RandomState, memory_size: int, count: int, size: int) -> Array:
    """Distinct keys in the order of their insertion.

    One row in four always takes the least or the greatest key left. Its tree is a single path, which a
    program that only copes with shallow trees gets wrong.
    """
    keys = 1 + distinct(rng, memory_size - 1, count, size)
    is_path = rng.random_sample((count, 1)) < 0.25
    least = rng.random_sample((count, size)) < 0.5
    ranks = np.where(least, least.cumsum(axis=1) - 1, size - (~least).cumsum(axis=1))
    return np.where(is_path, np.take_along_axis(np.sort(keys, axis=1), ranks, axis=1), keys)


def write_tree(memory: Array, addresses: Array, keys: Array) -> Array:
    """Write the tree that grows from inserting the keys in order, each node at its address.

    Returns the cell that points at each node but the root.
    """
    rows = np.arange(len(keys))[:, None]
    lower, higher = _earlier_neighbours(keys)
    # A new leaf hangs from whichever of its two neighbours by key was inserted later.
    links = (addresses[rows, np.maximum(lower, higher)] + np.where(higher > lower, 1, 2))[:, 1:]
    memory[rows, addresses] = keys
    memory[rows, addresses + 1] = memory[rows, addresses + 2] = 0
    memory[rows, links] = addresses[:, 1:]
    return links


def _earlier_neighbours(keys: Array) -> tuple[Array, Array]:
    """For each key, the columns of the nearest lower and higher keys before it in its row, or −1."""
    count, size = keys.shape
    rows = np.arange(count)
    by_key = np.argsort(keys, axis=1)
    # Link all the columns by key, then unlink them from the last. The spare column, −1, ends the lists.
    lower, higher = np.full((2, count, size + 1), -1)
    lower[rows[:, None], by_key[:, 1:]] = by_key[:, :-1]
    higher[rows[:, None], by_key[:, :-1]] = by_key[:, 1:]
    for column in reversed(range(size)):
        below, above = lower[:, column], higher[:, column]
        higher[rows, below], lower[rows, above] = above, below
    return lower[:, :size], higher[:, :size]
