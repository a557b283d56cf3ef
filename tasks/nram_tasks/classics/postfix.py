"""The `postfix` task."""

from nram_tasks.classics.base import Classic, Rng
from nram_tasks.classics.sampling import draw_integer


def solve(tokens: list[int]) -> int:
    stack = []
    for token in tokens:
        if token > 1:
            stack.append(token)
        else:
            top = stack.pop()
            stack[-1] += top if token == 0 else -top
    return stack[-1]


def _draw_tree(rng: Rng, numbers: int) -> list[int]:
    if numbers == 1:
        return [draw_integer(rng, 2, 9)]
    left = draw_integer(rng, 1, numbers - 1)
    return [*_draw_tree(rng, left), *_draw_tree(rng, numbers - left), draw_integer(rng, 0, 1)]


def sample(rng: Rng, size: int) -> tuple[list[int]]:
    return (_draw_tree(rng, size),)


class Postfix(Classic):
    """Evaluate a postfix expression, in which 0 adds, 1 subtracts, and other tokens are numbers."""

    name = "postfix"
    function = solve
    sampler = sample
    step_terms = (0, 12, 12)
