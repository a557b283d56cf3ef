"""The `binarysearch` task."""

from nram_tasks.classics.base import Classic, Rng
from nram_tasks.classics.sampling import draw_integer, draw_list


def solve(xs: list[int], key: int) -> int:
    low = 0
    high = len(xs)
    while low < high:
        middle = (low + high) // 2
        if xs[middle] < key:
            low = middle + 1
        else:
            high = middle
    return low


def sample(rng: Rng, size: int) -> tuple[list[int], int]:
    return sorted(draw_list(rng, 0, 2 * size, size)), draw_integer(rng, 0, 2 * size + 1)


class BinarySearch(Classic):
    """Count the items of an ascending list that are below a key."""

    name = "binarysearch"
    function = solve
    sampler = sample
    step_terms = (0, 0, 6)
    train_sizes = range(1, 21)

    def step_limit(self, size: int) -> int:
        """It grows as the logarithm of the size."""
        return super().step_limit(size) + 6 * size.bit_length()
