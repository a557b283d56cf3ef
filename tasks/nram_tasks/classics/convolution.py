"""The `convolution` task."""

from nram_tasks.classics.base import Classic, Rng
from nram_tasks.classics.sampling import draw_integer, draw_list


def solve(a: list[int], b: list[int]) -> list[int]:
    product = [0] * (len(a) + len(b) - 1)
    for i in range(len(a)):
        for j in range(len(b)):
            product[i + j] += a[i] * b[j]
    return product


def sample(rng: Rng, size: int) -> tuple[list[int], list[int]]:
    return draw_list(rng, 0, 3, size), draw_list(rng, 0, 3, draw_integer(rng, 1, size))


class Convolution(Classic):
    """Give the coefficients of the product of two polynomials."""

    name = "convolution"
    function = solve
    sampler = sample
    step_terms = (3, 3, 12)
    longest_answer = (2, 0)
