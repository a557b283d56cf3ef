"""The `reach` task."""

import numpy as np

from nram_bench.machine.arrays import Array
from nram_bench.machine.batch import StepLimit
from nram_bench.task import Examples
from nram_tasks.base import BuiltInTask
from nram_tasks.sampling import uniform, zeroed


class Reach(BuiltInTask):
    """Mark the nodes of a directed graph that can be reached from a given one.

    The memory is start, p and then n (mark, edge, edge) nodes in a row. The cells from p are free for a
    stack or a queue.
    """

    name = "reach"
    memory_layout = (
        "a node's address, p = 3n + 2, nodes (0, edge, edge). "
        "Answer: 1 in the first cell of each node that it leads to."
    )
    suites = ("textbook",)
    train_sizes = range(1, 7)
    step_limit = StepLimit(12, 8)
    program = """
        registers(front, back, waiting, link, edges, node, marked, is_new)
        if back == 0 and link == 0:
            node, link = read(0), 1
        elif back == 0:
            p = read(link)
            front, back = p, p
        elif is_new != 0:
            write(back, marked); back, waiting, is_new = back + 1, waiting + 1, 0
        elif node != 0:
            node, marked, is_new = 0, node, eq(read(node), 0)
            write(node, 1)
        elif edges != 0:
            node, link, edges = read(link), link + 1, edges - 1
        elif waiting != 0:
            front, waiting, link, edges = front + 1, waiting - 1, read(front) + 1, 2
        else:
            halt
    """

    def cells(self, size: int) -> int:
        return 4 * size + 4

    def sample(self, rng: np.random.RandomState, size: int, count: int, memory_size: int) -> Examples:
        memory, expected = zeroed(count, memory_size)
        # Nodes are numbered from 1, and number 0 stands for no edge.
        edges = uniform(rng, 1, size, count, size, 2) * (rng.random_sample((count, size, 2)) >= 0.25)
        first = uniform(rng, 1, size, count, 1)
        address = np.maximum(3 * np.arange(size + 1) - 1, 0)
        free = 3 * size + 2
        memory[:, :1] = address[first]
        memory[:, 1] = free
        memory[:, 3:free:3] = address[edges[:, :, 0]]
        memory[:, 4:free:3] = address[edges[:, :, 1]]
        reached = np.arange(size + 1) == first
        known = 0
        while known < reached.sum():
            known = reached.sum()
            rows, nodes = np.nonzero(reached[:, 1:])
            reached[rows[:, None], edges[rows, nodes]] = True
        expected[:, 2:free:3] = reached[:, 1:]
        return Examples(memory, expected)

    def scratch(self, start: Array) -> Array:
        return np.arange(start.shape[1]) >= start[:, 1:2]
