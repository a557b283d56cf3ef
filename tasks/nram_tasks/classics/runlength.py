"""The `runlength` task."""

from nram_tasks.classics.base import Classic, Rng
from nram_tasks.classics.sampling import draw_values


def solve(xs: list[int]) -> list[int]:
    runs = []
    length = 0
    for i in range(len(xs)):
        length += 1
        if i + 1 == len(xs) or xs[i + 1] != xs[i]:
            runs.append(xs[i])
            runs.append(length)
            length = 0
    return runs


def sample(rng: Rng, size: int) -> tuple[list[int]]:
    xs = draw_values(rng, size)
    for i in range(1, size):
        if rng.random_sample() < 0.5:
            xs[i] = xs[i - 1]
    return (xs,)


class RunLength(Classic):
    """Give each run's value and length, in one list."""

    name = "runlength"
    function = solve
    sampler = sample
    step_terms = (0, 12, 12)
    longest_answer = (2, 0)
