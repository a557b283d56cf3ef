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
        _alter(rng, tokens)
    return (tokens,)


def _alter(rng: Rng, tokens: list[int]) -> None:
    """Exchange two tokens, replace one, or drop one.

    Exchanges alone keep each kind's opening and closing brackets equal in number, which lets shortcuts pass.
    """
    i, j = rng.choice(len(tokens), 2, replace=False)
    chance = rng.random_sample()
    if chance < 0.5:
        tokens[i], tokens[j] = tokens[j], tokens[i]
    elif chance < 0.8:
        others = [token for token in range(1, 7) if token != tokens[i]]
        tokens[i] = others[rng.randint(len(others))]
    else:
        del tokens[i]


class Nesting(Classic):
    """Tell whether brackets match, where 1, 2 and 3 open and 4, 5 and 6 close them."""

    name = "nesting"
    function = solve
    sampler = sample
    step_terms = (0, 12, 12)
