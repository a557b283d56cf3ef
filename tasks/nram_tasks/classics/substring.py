"""The `substring` task."""

from nram_tasks.classics.base import Classic, Rng
from nram_tasks.classics.sampling import draw_integer, draw_word


def solve(text: list[int], pattern: list[int]) -> int:
    for start in range(len(text) - len(pattern) + 1):
        matches = 0
        for i in range(len(pattern)):
            if text[start + i] == pattern[i]:
                matches += 1
        if matches == len(pattern):
            return start
    return -1


def sample(rng: Rng, size: int) -> tuple[list[int], list[int]]:
    text = draw_word(rng, size)
    length = draw_integer(rng, 1, (size + 1) // 2)
    if rng.random_sample() < 0.7:
        start = draw_integer(rng, 0, size - length)
        return text, text[start : start + length]
    return text, draw_word(rng, length)


class Substring(Classic):
    """Find the first position of a pattern in a text, or −1."""

    name = "substring"
    function = solve
    sampler = sample
    step_terms = (0.75, 4, 12)
