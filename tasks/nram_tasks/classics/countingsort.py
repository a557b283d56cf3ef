"""The `countingsort` task."""

from nram_tasks.classics.base import Classic, Rng
from nram_tasks.classics.sampling import draw_list


def solve(xs: list[int]) -> list[int]:
    counts = [0] * len(xs)
    for x in xs:
        counts[x] += 1
    ordered = []
    for value in range(len(xs)):
        for _ in range(counts[value]):
            ordered.append(value)
    return ordered


def sample(rng: Rng, size: int) -> tuple[list[int]]:
    return (draw_list(rng, 0, size - 1, size),)


class CountingSort(Classic):
    """Sort n items that are all below n, in linear time."""

    name = "countingsort"
    function = solve
    sampler = sample
    step_terms = (0, 12, 12)
    longest_answer = (1, 0)
