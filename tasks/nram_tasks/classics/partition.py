"""The `partition` task."""

from nram_tasks.classics.base import Classic, Rng
from nram_tasks.classics.sampling import draw_integer, draw_list


def solve(xs: list[int], pivot: int) -> list[int]:
    parted = []
    for x in xs:
        if x < pivot:
            parted.append(x)
    for x in xs:
        if x >= pivot:
            parted.append(x)
    return parted


def sample(rng: Rng, size: int) -> tuple[list[int], int]:
    return draw_list(rng, 0, 2 * size, size), draw_integer(rng, 0, 2 * size)


class Partition(Classic):
    """Give the items below a pivot and then the others, both in their order."""

    name = "partition"
    function = solve
    sampler = sample
    step_terms = (0, 12, 12)
    longest_answer = (1, 0)
