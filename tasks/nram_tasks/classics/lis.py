"""The `lis` task."""

from nram_tasks.classics.base import Classic, Rng
from nram_tasks.classics.sampling import draw_list


def solve(xs: list[int]) -> int:
    ending_at = [0] * len(xs)
    longest = 0
    for i in range(len(xs)):
        before = 0
        for j in range(i):
            if xs[j] < xs[i]:
                before = max(before, ending_at[j])
        ending_at[i] = before + 1
        longest = max(longest, before + 1)
    return longest


def sample(rng: Rng, size: int) -> tuple[list[int]]:
    return (draw_list(rng, 0, 2 * size, size),)


class LongestIncreasing(Classic):
    """Find the length of the longest strictly rising subsequence."""

    name = "lis"
    function = solve
    sampler = sample
    step_terms = (1.5, 3, 12)
