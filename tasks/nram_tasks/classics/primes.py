"""The `primes` task."""

from nram_tasks.classics.base import Classic, Rng
from nram_tasks.classics.sampling import draw_integer


def solve(most: int) -> list[int]:
    primes = []
    for number in range(2, most + 1):
        divisor = 2
        while number % divisor != 0:
            divisor += 1
        if divisor == number:
            primes.append(number)
    return primes


def sample(rng: Rng, size: int) -> tuple[int]:
    return (draw_integer(rng, 1, 3 * size),)


class Primes(Classic):
    """List the primes up to a number."""

    name = "primes"
    function = solve
    sampler = sample
    step_terms = (2.25, 36, 12)
    longest_answer = (2, 0)
