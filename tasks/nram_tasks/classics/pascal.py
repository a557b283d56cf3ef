"""The `pascal` task."""

from nram_tasks.classics.base import Classic, Rng
from nram_tasks.classics.sampling import draw_integer


def solve(row: int, modulus: int) -> list[int]:
    numbers = [1]
    for length in range(1, row + 1):
        numbers.append(1)
        for i in range(length - 1, 0, -1):
            numbers[i] = (numbers[i] + numbers[i - 1]) % modulus
    return numbers


def sample(rng: Rng, size: int) -> tuple[int, int]:
    return draw_integer(rng, 0, size), draw_integer(rng, 2, 2 * size + 5)


class Pascal(Classic):
    """Give a row of Pascal's triangle, modulo a number."""

    name = "pascal"
    function = solve
    sampler = sample
    step_terms = (1.5, 6, 12)
    longest_answer = (1, 1)
