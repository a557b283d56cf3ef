"""The `hops` task."""

from nram_tasks.classics.base import Classic, Rng
from nram_tasks.classics.sampling import draw_directed_edges


def solve(n: int, sources: list[int], targets: list[int]) -> list[int]:
    hops = [-1] * n
    hops[0] = 0
    for level in range(n - 1):
        for edge in range(len(sources)):
            if hops[sources[edge]] == level and hops[targets[edge]] < 0:
                hops[targets[edge]] = level + 1
    return hops


def sample(rng: Rng, size: int) -> tuple[int, list[int], list[int]]:
    return size, *draw_directed_edges(rng, size)


class Hops(Classic):
    """Find each node's least number of directed edges from node 0, or −1."""

    name = "hops"
    function = solve
    sampler = sample
    step_terms = (6, 9, 12)
    longest_answer = (1, 0)
