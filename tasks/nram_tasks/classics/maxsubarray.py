"""The `maxsubarray` task."""

from nram_tasks.classics.base import Classic, Rng
from nram_tasks.classics.sampling import draw_list


def solve(xs: list[int]) -> int:
    best = 0
    ending_here = 0
    for x in xs:
        ending_here = max(ending_here + x, 0)
        best = max(best, ending_here)
    return best


def sample(rng: Rng, size: int) -> tuple[list[int]]:
    return (draw_list(rng, -5, 5, size),)


class MaxSubarray(Classic):
    """Find the largest sum of neighbouring items, or 0."""

    name = "maxsubarray"
    function = solve
    sampler = sample
    step_terms = (0, 3, 12)
