"""The `binarysearch` task."""

import operator
from collections.abc import Callable

from nram_tasks.classics.base import Classic, Rng
from nram_tasks.classics.sampling import draw_integer, draw_list

_DRAWS = 5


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
    # Were the values always spread evenly, the key would give its own position away.
    picks: list[Callable[[list[int]], int]] = [min, max, operator.itemgetter(0)]
    pick = picks[draw_integer(rng, 0, 2)]
    items = map(pick, rng.randint(2 * size + 1, size=(size, _DRAWS)).tolist())
    return sorted(items), pick(draw_list(rng, 0, 2 * size + 1, _DRAWS))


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
