"""The `inversions` task."""

from nram_tasks.classics.base import Classic, Rng
from nram_tasks.classics.sampling import draw_values


def solve(xs: list[int]) -> int:
    count = 0
    for i in range(len(xs)):
        for j in range(i):
            if xs[j] > xs[i]:
                count += 1
    return count


def sample(rng: Rng, size: int) -> tuple[list[int]]:
    return (draw_values(rng, size),)


class Inversions(Classic):
    """Count the pairs of items that are in descending order."""

    name = "inversions"
    function = solve
    sampler = sample
    step_terms = (1.5, 3, 12)
