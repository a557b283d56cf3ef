"""The `unionfind` task."""

import numpy as np

from nram_bench.machine.batch import StepLimit
from nram_bench.task import Examples
from nram_tasks.base import BuiltInTask
from nram_tasks.sampling import distinct, uniform, zeroed


class UnionFind(BuiltInTask):
    """Find a node's root in a forest, and compress the path to it.

    The memory is x and then the parents of nodes 1 … n, where a root is its own parent. The root goes to
    cell 0 and to every node on the way from x.
    """

    name = "unionfind"
    memory_layout = (
        "a node x, the parents of nodes 1 to n. Answer: x's root in cell 0, and the path from x compressed."
    )
    suites = ("textbook",)
    train_sizes = range(1, 11)
    step_limit = StepLimit(6, 8)
    program = """
        registers(root, found, node, compressed)
        if found == 0:
            parent = read(root)  # Cell 0 points at x, so both walks can start there.
            root, found = parent, eq(parent, root)
        elif compressed == 0:
            node, compressed = read(node), eq(node, root)
            write(node, root)
        else:
            halt
    """

    def cells(self, size: int) -> int:
        return size + 2

    def sample(self, rng: np.random.RandomState, size: int, count: int, memory_size: int) -> Examples:
        memory, expected = zeroed(count, memory_size)
        rows = np.arange(count)
        order = np.arange(size)
        nodes = 1 + distinct(rng, size, count, size)
        chained = (rng.random_sample((count, size)) < 0.6) | (rng.random_sample((count, 1)) < 0.25)
        parents = np.where(chained, np.maximum(order - 1, 0), uniform(rng, 0, order, count, size))
        memory[rows[:, None], nodes] = np.take_along_axis(nodes, parents, axis=1)
        memory[:, 0] = uniform(rng, 1, size, count)
        on_path = np.zeros(memory.shape, dtype=bool)
        cell = np.zeros(count, dtype=np.int64)
        while not on_path[rows, cell].all():
            on_path[rows, cell] = True
            cell = memory[rows, cell]
        expected[:, : size + 1] = np.where(on_path, cell[:, None], memory)[:, : size + 1]
        return Examples(memory, expected)
