"""The `shortestpaths` task."""

from nram_tasks.classics.base import Classic, Rng
from nram_tasks.classics.sampling import draw_directed_edges, draw_list


def solve(n: int, sources: list[int], targets: list[int], weights: list[int]) -> list[int]:
    unreached = 4 * n  # No path is as long.
    distances = [unreached] * n
    distances[0] = 0
    for _ in range(n - 1):
        for edge in range(len(sources)):
            through = distances[sources[edge]] + weights[edge]
            distances[targets[edge]] = min(distances[targets[edge]], through)
    return [distance if distance < unreached else -1 for distance in distances]


def sample(rng: Rng, size: int) -> tuple[int, list[int], list[int], list[int]]:
    sources, targets = draw_directed_edges(rng, size)
    return size, sources, targets, draw_list(rng, 1, 4, len(sources))


class ShortestPaths(Classic):
    """Find each node's least distance from node 0 along weighted, directed edges, or −1."""

    name = "shortestpaths"
    function = solve
    sampler = sample
    step_terms = (6, 6, 12)
    longest_answer = (1, 0)
