"""The `merge` task."""

import numpy as np

from nram_bench.machine.batch import StepLimit
from nram_bench.task import Examples
from nram_tasks.base import BuiltInTask
from nram_tasks.sampling import uniform, zeroed


class Merge(BuiltInTask):
    """Merge two sorted arrays.

    The memory is a, b, o, A, G, B, G: the addresses of A, B and the output, then each array with the
    guard G = M − 1 after it.
    """

    name = "merge"
    memory_layout = (
        "addresses of A, B and the output, then A, M - 1, B, M - 1. "
        "Answer: all values in order, in the output."
    )
    suites = ("paper",)
    train_sizes = range(2, 11)
    step_limit = StepLimit(6, 8)
    program = """
        registers(a, b, output, header, a_value, b_value, a_open, a_first)
        if a == 0:
            a, header = read(0), 1
        elif b == 0:
            b, header = read(header), 2
        elif header != 0:
            output, header = read(header), 0
        elif a_value == 0:
            value = read(a)  # value + 1 is 0 for the guard alone
            a, a_value, a_open, a_first = a + 1, value, value + 1, le(value, b_value)
        elif b_value == 0:
            value = read(b)
            b, b_value, a_first = b + 1, value, le(a_value, value)
        elif a_first == 0:
            write(output, b_value); output, b_value = output + 1, 0
        elif a_open != 0:
            write(output, a_value); output, a_value = output + 1, 0
        else:
            halt
    """

    def cells(self, size: int) -> int:
        return 2 * size + 5

    def sample(self, rng: np.random.RandomState, size: int, count: int, memory_size: int) -> Examples:
        memory, expected = zeroed(count, memory_size)
        guard = memory_size - 1
        output = size + 5
        first_length = uniform(rng, 1, size - 1, count, 1)
        values = uniform(rng, 1, guard - 1, count, size)
        in_second = np.arange(size) >= first_length
        # Lifting B's values above all of A's lets one sort order both arrays.
        both_sorted = np.sort(values + memory_size * in_second, axis=1) % memory_size
        memory[:, 0] = 3
        memory[:, 1:2] = first_length + 4
        memory[:, 2] = output
        memory[:, 3:output] = guard
        np.put_along_axis(memory, 3 + np.arange(size) + in_second, both_sorted, axis=1)
        expected[:, output : output + size] = np.sort(values, axis=1)
        return Examples(memory, expected)
