"""The `brackets` task."""

import numpy as np

from nram_bench.machine.batch import StepLimit
from nram_bench.task import Examples
from nram_tasks.base import BuiltInTask
from nram_tasks.sampling import zeroed


class Brackets(BuiltInTask):
    """Replace each bracket by the address of its partner.

    The memory is 0, n balanced pairs, 0. A 1 opens and a 2 closes.
    """

    name = "brackets"
    memory_layout = (
        "0, balanced 1s (open) and 2s (close), 0. Answer: its partner's address, in place of each bracket."
    )
    suites = ("textbook",)
    train_sizes = range(1, 7)
    step_limit = StepLimit(8, 8)
    program = """
        registers(cell, top, bracket, opens, loaded, partner)
        if cell == 0:
            cell = 1
        elif loaded == 0:
            x = read(cell)
            bracket, opens, loaded = x, eq(x, 1), 1
        elif bracket == 0:
            halt
        elif opens != 0:
            write(cell, top)  # The unclosed brackets form a linked stack, in their own cells.
            cell, top, loaded = cell + 1, cell, 0
        elif partner == 0:
            top, partner = read(top), top
            write(top, cell)
        else:
            write(cell, partner); cell, loaded, partner = cell + 1, 0, 0
    """

    def cells(self, size: int) -> int:
        return 2 * size + 2

    def sample(self, rng: np.random.RandomState, size: int, count: int, memory_size: int) -> Examples:
        memory, expected = zeroed(count, memory_size)
        length = 2 * size
        moves = np.where(rng.random_sample((count, length)) < 0.5, 1, -1)
        walk = np.zeros((count, length + 1), dtype=np.int64)
        walk[:, 1:] = moves.cumsum(axis=1)
        # A bracket that would close at depth 0 opens instead, which lifts the rest of the walk by 2.
        lifts = (1 - np.minimum.accumulate(walk, axis=1)) // 2
        # Once there is only just room to close them all, they all close.
        depth = np.minimum(walk + 2 * lifts, np.arange(length, -1, -1))
        opens = depth[:, 1:] > depth[:, :-1]
        memory[:, 1 : length + 1] = 2 - opens
        # Among the brackets of one level, partners are neighbours.
        levels = np.maximum(depth[:, :-1], depth[:, 1:])
        pairs = 1 + np.argsort(levels, axis=1, kind="stable").reshape(count, size, 2)
        expected[np.arange(count)[:, None, None], pairs] = pairs[:, :, ::-1]
        return Examples(memory, expected)
