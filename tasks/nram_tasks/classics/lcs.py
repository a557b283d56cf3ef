"""The `lcs` task."""

from nram_tasks.classics.base import Classic
from nram_tasks.classics.sampling import draw_two_words


def solve(a: list[int], b: list[int]) -> int:
    row = [0] * (len(b) + 1)
    for letter in a:
        diagonal = 0
        for j in range(len(b)):
            above = row[j + 1]
            row[j + 1] = diagonal + 1 if letter == b[j] else max(above, row[j])
            diagonal = above
    return row[len(b)]


class LongestCommon(Classic):
    """Find the length of the longest common subsequence of two words."""

    name = "lcs"
    function = solve
    sampler = draw_two_words
    step_terms = (3, 3, 12)
