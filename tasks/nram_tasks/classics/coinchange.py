"""The `coinchange` task."""

from nram_tasks.classics.base import Classic, Rng
from nram_tasks.classics.sampling import draw_integer, draw_list


def solve(coins: list[int], amount: int) -> int:
    fewest = [0] * (amount + 1)
    for total in range(1, amount + 1):
        best = total
        for coin in coins:
            if coin <= total:
                best = min(best, fewest[total - coin] + 1)
        fewest[total] = best
    return fewest[amount]


def sample(rng: Rng, size: int) -> tuple[list[int], int]:
    others = draw_list(rng, 2, size + 2, draw_integer(rng, 1, 3))
    return [1, *others], draw_integer(rng, 1, 2 * size)


class CoinChange(Classic):
    """Find the fewest coins that make an amount, where each may be used many times."""

    name = "coinchange"
    function = solve
    sampler = sample
    step_terms = (0, 24, 12)
