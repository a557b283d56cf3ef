"""The `nesting` task."""

from nram_tasks.classics.base import Classic, Rng
from nram_tasks.classics.sampling import draw_integer


def solve(tokens: list[int]) -> bool:
    stack = []
    for token in tokens:
        if token <= 3:
            stack.append(token)
        elif len(stack) == 0 or stack.pop() != token - 3:
            return False
    return len(stack) == 0


def sample(rng: Rng, size: int) -> tuple[list[int]]:
    tokens = []
    stack: list[int] = []
    unopened = size
    while unopened or stack:
        if unopened and (not stack or rng.random_sample() < 0.5):
            stack.append(draw_integer(rng, 1, 3))
            tokens.append(stack[-1])
            unopened -= 1
        else:
            tokens.append(stack.pop() + 3)
    if rng.random_sample() < 0.5:
        i, j = rng.choice(len(tokens), 2, replace=False)
        tokens[i], tokens[j] = tokens[j], tokens[i]
    return (tokens,)


class Nesting(Classic):
    """Tell whether brackets match, where 1, 2 and 3 open and 4, 5 and 6 close them."""

    name = "nesting"
    function = solve
    sampler = sample
    step_terms = (0, 12, 12)
