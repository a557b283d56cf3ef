"""The `bstsearch` task."""

import numpy as np

from nram_bench.machine.batch import StepLimit
from nram_bench.task import Examples
from nram_tasks.base import BuiltInTask
from nram_tasks.sampling import slots, uniform, zeroed
from nram_tasks.trees import tree_keys, write_tree


class BSTSearch(BuiltInTask):
    """Find the node of a binary search tree that has a given key.

    The memory is root, the key and then (key, left, right) nodes. The address goes to cell 0.
    """

    name = "bstsearch"
    memory_layout = (
        "root, a key, nodes (key, left, right). Answer: the address of the node with that key, in cell 0."
    )
    suites = ("textbook",)
    train_sizes = range(1, 9)
    step_limit = StepLimit(4, 8)
    program = """
        registers(key, link, node, compared, found, right)
        if key == 0 and link == 0:
            link = 1
        elif key == 0:
            key, link = read(link), 0
        elif node == 0:
            node = read(link)
        elif compared == 0:
            x = read(node)
            compared, found, right = 1, eq(x, key), lt(x, key)
        elif found == 0:
            link, node, compared = node + 1 + right, 0, 0
        else:
            write(0, node); halt
    """

    def cells(self, size: int) -> int:
        return 4 * size + 5

    def sample(self, rng: np.random.RandomState, size: int, count: int, memory_size: int) -> Examples:
        memory, expected = zeroed(count, memory_size)
        keys = tree_keys(rng, memory_size, count, size)
        addresses = slots(rng, 2, memory_size, 3, count, size)
        rows = np.arange(count)
        targets = uniform(rng, 0, size - 1, count)
        memory[:, 1] = keys[rows, targets]
        # Unlinked nodes with the wanted key defeat a scan of the memory.
        decoys = uniform(rng, 1, memory_size - 1, count, (memory_size - 2) // 3, 3)
        decoys[:, :, 0] = np.where(uniform(rng, 0, 1, *decoys.shape[:2]), memory[:, 1:2], decoys[:, :, 0])
        memory[:, 2 : 2 + decoys[0].size] = decoys.reshape(count, -1)
        write_tree(memory, addresses, keys)
        memory[:, 0] = addresses[:, 0]
        expected[:, 0] = addresses[rows, targets]
        return Examples(memory, expected)
