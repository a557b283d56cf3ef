"""The `editdistance` task."""

from nram_tasks.classics.base import Classic
from nram_tasks.classics.sampling import draw_two_words


def solve(a: list[int], b: list[int]) -> int:
    row = list(range(len(b) + 1))
    for letter in a:
        diagonal = row[0]
        row[0] += 1
        for j in range(len(b)):
            above = row[j + 1]
            row[j + 1] = min(above + 1, row[j] + 1, diagonal + (letter != b[j]))
            diagonal = above
    return row[len(b)]


class EditDistance(Classic):
    """Find the fewest insertions, deletions and replacements that turn one word into another."""

    name = "editdistance"
    function = solve
    sampler = draw_two_words
    step_terms = (3, 3, 12)
