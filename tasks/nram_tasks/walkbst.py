"""The `walkbst` task."""

import numpy as np

from nram_bench.machine.arrays import Array
from nram_bench.machine.batch import StepLimit
from nram_bench.task import Examples
from nram_tasks.base import BuiltInTask, blank, distinct, uniform

_NO_CHILD = -1


class WalkBST(BuiltInTask):
    """Follow a path down a binary search tree and fetch the value there.

    The memory is root, 1, the path (1 for left, 2 for right), 0 and then (value, left, right) nodes.
    The answer goes to cell 1.
    """

    name = "walkbst"
    train_sizes = range(1, 11)
    step_limit = StepLimit(4, 8)
    program = """
        registers(node, path, link, arrived)
        if node == 0:
            node, path = read(0), 2
        elif arrived != 0:
            write(1, read(node)); halt
        elif link == 0:
            turn = read(path)
            path, link, arrived = path + 1, node + turn, eq(turn, 0)
        else:
            node, link = read(link), 0
    """

    def cells(self, size: int) -> int:
        return 4 * size + 3

    def sample(self, rng: np.random.RandomState, size: int, count: int, memory_size: int) -> Examples:
        memory, expected = blank(count, memory_size)
        values = 1 + distinct(rng, memory_size - 1, count, size)
        targets = uniform(rng, 0, size - 1, count)
        children, paths = _grow_trees(values, targets)
        first_slot = 3 + np.count_nonzero(paths, axis=1)
        slots = distinct(rng, (memory_size - first_slot) // 3, count, size)
        addresses = first_slot[:, None] + 3 * slots
        rows = np.arange(count)
        memory[:, 0] = addresses[:, 0]
        memory[:, 1] = 1
        memory[:, 2 : size + 2] = paths
        memory[rows[:, None], addresses] = values
        pointers = np.where(children == _NO_CHILD, 0, addresses.ravel()[children])
        memory[rows[:, None, None], addresses[:, :, None] + (1, 2)] = pointers
        expected[:, 1] = values[rows, targets]
        return Examples(memory, expected)


def _grow_trees(values: Array, targets: Array) -> tuple[Array, Array]:
    """Insert each row's values in order, into all the trees at once, one level at a time.

    Returns each node's children (tree × node × side) as indices into the flattened values, and the path
    to each tree's target node, padded with 0.
    """
    count, size = values.shape
    flat = values.ravel()
    children = np.full(2 * flat.size, _NO_CHILD, dtype=np.int64)
    paths = np.zeros((count, size), dtype=np.int64)
    is_target = (np.arange(size) == targets[:, None]).ravel()
    falling = np.flatnonzero(np.arange(flat.size) % size)
    above = falling - falling % size
    for depth in range(size):
        if not len(falling):
            break
        goes_right = flat[falling] > flat[above]
        on_path = is_target[falling]
        paths[falling[on_path] // size, depth] = 1 + goes_right[on_path]
        links = 2 * above + goes_right
        # Of the nodes that reach an empty link, the first inserted takes it and the others pass through.
        taken, first = np.unique(links, return_index=True)
        children[taken] = falling[first]
        above = children[links]
        passes = above != falling
        falling, above = falling[passes], above[passes]
    return children.reshape(count, size, 2), paths
