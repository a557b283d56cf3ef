"""The `select` task."""

from nram_tasks.classics.base import Classic, Rng
from nram_tasks.classics.sampling import draw_integer, draw_values


def solve(xs: list[int], k: int) -> int:
    found = 0
    for x in xs:
        below = 0
        for other in xs:
            if other < x:
                below += 1
        if below <= k:
            found = max(found, x)
    return found


def sample(rng: Rng, size: int) -> tuple[list[int], int]:
    return draw_values(rng, size), draw_integer(rng, 0, size - 1)


class Select(Classic):
    """Find item k of the sorted list."""

    name = "select"
    function = solve
    sampler = sample
    step_terms = (3, 3, 12)
