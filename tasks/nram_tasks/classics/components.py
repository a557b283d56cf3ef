"""The `components` task."""

from nram_tasks.classics.base import Classic, Rng
from nram_tasks.classics.sampling import draw_integer, draw_list


def solve(n: int, sources: list[int], targets: list[int]) -> list[int]:
    least = list(range(n))
    for _ in range(n - 1):
        for edge in range(len(sources)):
            lower = min(least[sources[edge]], least[targets[edge]])
            least[sources[edge]] = lower
            least[targets[edge]] = lower
    return least


def sample(rng: Rng, size: int) -> tuple[int, list[int], list[int]]:
    edges = draw_integer(rng, 0, size)
    return size, draw_list(rng, 0, size - 1, edges), draw_list(rng, 0, size - 1, edges)


class Components(Classic):
    """Find, for each node, the least node that undirected edges connect it to."""

    name = "components"
    function = solve
    sampler = sample
    step_terms = (3, 3, 12)
    longest_answer = (1, 0)
