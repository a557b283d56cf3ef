"""Each way of solving for the last step finds a program that the engine agrees with."""

import math
import random
from itertools import accumulate, groupby

import pytest

from nram_search.structured.enumeration.enumerator import Enumerator

FUNCTIONS = {
    "a scaled sum": lambda xs: 17 * sum(xs) - 40,
    "a filtered sum": lambda xs: sum(x * x for i, x in enumerate(xs) if x > i),
    "a filtered extreme": lambda xs: max([x for x in xs if x < xs[0]], default=-1),
    "a count of pairs": lambda xs: sum(x == y for i, x in enumerate(xs) for y in xs[:i]),
    "a streak": lambda xs: max([len(list(run)) for odd, run in groupby(x > 2 for x in xs) if odd], default=0),
    "a test of all": lambda xs: all(x >= i for i, x in enumerate(xs)),
    "a filter": lambda xs: [x + 1 for x in xs if xs.count(x) == 1],
    "a threshold": lambda xs: [x for x in xs if x * x > 40],
    "a linear function of two values": lambda xs: [13 * x - 27 * i + 5 for i, x in enumerate(xs)],
    "a product": lambda xs: math.prod(x + 1 for x in xs),
    "a choice": lambda xs: [x * i if x % 2 else xs[-1] for i, x in enumerate(xs)],
    "another length": lambda xs: list(accumulate(xs))[:-1],
}


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_a_proposal_is_right_on_examples_that_it_did_not_see(bench, function):
    rng = random.Random(0)
    inputs = [([rng.randint(0, 9) for _ in range(rng.randint(1, 6))],) for _ in range(150)]
    task = bench(inputs, [function(*each) for each in inputs])
    proposals = Enumerator(task.signature, task.examples[:40], 0, [], width=600).propose()
    assert any(program and not task.try_out(program).wrong.any() for program in proposals)


@pytest.mark.parametrize(
    ("base", "function"),
    [(10, lambda n: int(str(n)[::-1])), (2, lambda n: [int(bit) for bit in f"{n:b}"])],
)
def test_an_integers_digits_are_looped_over(bench, base, function):
    rng = random.Random(0)
    inputs = [(rng.randint(1, 10 ** rng.randint(1, 4)),) for _ in range(150)]
    task = bench(inputs, [function(*each) for each in inputs])
    proposals = Enumerator(task.signature, task.examples[:40], 0, [], width=600, base=base).propose()
    assert any(program and not task.try_out(program).wrong.any() for program in proposals)


def test_weights_are_fitted_only_to_answers_that_are_linear_in_the_items(bench):
    rng = random.Random(0)
    weights = dict(zip("bcdeg", [5, 0, -2, 11, 3], strict=True))
    inputs = [("".join(rng.choices("abcdeg", k=rng.randint(0, 8))),) for _ in range(40)]
    linear = bench(inputs, [sum(weights.get(letter, 0) for letter in word) for (word,) in inputs])
    assert not linear.try_out(linear.vocabulary.table_program).wrong.any()
    assert bench(inputs, [len(set(word)) for (word,) in inputs]).vocabulary.table_program is None
