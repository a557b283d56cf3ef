"""The classics against other implementations, worked examples, and their own limits."""

import bisect
import functools
import itertools
import math

import numpy as np
import pytest
from scipy.sparse import csgraph

import nram_bench as nb
from nram_bench.registry import Registry


def subsequences(xs):
    return {part for length in range(len(xs) + 1) for part in itertools.combinations(xs, length)}


def postfix(tokens):
    rest = list(tokens)

    def value():
        token = rest.pop()
        if token > 1:
            return token
        right = value()
        return value() + (1 - 2 * token) * right

    total = value()
    assert not rest
    return total


def nesting(tokens):
    text = "".join(map(str, tokens))
    for _ in tokens:
        text = text.replace("14", "").replace("25", "").replace("36", "")
    return not text


def coinchange(coins, amount):
    totals = {0}
    for used in itertools.count():
        if amount in totals:
            return used
        totals = {total + coin for total in totals for coin in coins}


def editdistance(a, b):
    @functools.cache
    def distance(i, j):
        if i == len(a) or j == len(b):
            return len(a) - i + len(b) - j
        return min(distance(i + 1, j) + 1, distance(i, j + 1) + 1, distance(i + 1, j + 1) + (a[i] != b[j]))

    return distance(0, 0)


def distances(n, sources, targets, weights=None, directed=True):
    graph = np.full((n, n), np.inf)
    np.minimum.at(graph, (np.array(sources, int), np.array(targets, int)), weights or 1)
    return csgraph.dijkstra(graph, directed=directed)


def from_first_node(*graph):
    return [int(each) if math.isfinite(each) else -1 for each in distances(*graph)[0]]


SOLVERS = {
    "binarysearch": bisect.bisect_left,
    "maxsubarray": lambda xs: max(sum(xs[i:j]) for j in range(len(xs) + 1) for i in range(j + 1)),
    "runlength": lambda xs: [each for x, run in itertools.groupby(xs) for each in (x, len(list(run)))],
    "partition": lambda xs, pivot: sorted(xs, key=lambda x: x >= pivot),
    "countingsort": sorted,
    "postfix": postfix,
    "nesting": nesting,
    "inversions": lambda xs: sum(a > b for a, b in itertools.combinations(xs, 2)),
    "select": lambda xs, k: sorted(xs)[k],
    "substring": lambda text, pattern: bytes(text).find(bytes(pattern)),
    "convolution": lambda a, b: np.convolve(a, b).tolist(),
    "primes": lambda most: [p for p in range(2, most + 1) if math.factorial(p - 1) % p == p - 1],
    "pascal": lambda row, modulus: [math.comb(row, k) % modulus for k in range(row + 1)],
    "lis": lambda xs: max(len(part) for part in subsequences(xs) if list(part) == sorted(set(part))),
    "coinchange": coinchange,
    "lcs": lambda a, b: max(map(len, subsequences(a) & subsequences(b))),
    "editdistance": editdistance,
    "hops": from_first_node,
    "components": lambda *graph: np.isfinite(distances(*graph, directed=False)).argmax(axis=1).tolist(),
    "shortestpaths": from_first_node,
}
WORKED = {
    "binarysearch": (([0, 2, 4, 5, 8], 7), 4),
    "maxsubarray": (([-1, 5, 5, 0, 4],), 14),
    "runlength": (([1, 1, 5, 5, 5],), [1, 2, 5, 3]),
    "partition": (([7, 4, 3, 0, 3], 3), [0, 7, 4, 3, 3]),
    "countingsort": (([3, 4, 4, 2, 1],), [1, 2, 3, 4, 4]),
    "postfix": (([9, 7, 1, 8, 4, 0, 1, 5, 1],), -15),
    "nesting": (([1, 1, 2, 5, 1, 4, 3, 6, 4, 4],), True),
    "inversions": (([4, 6, 2, 0, 5],), 6),
    "select": (([5, 4, 5, 4, 2], 4), 5),
    "substring": (([2, 1, 0, 1, 2], [1, 0, 1]), 1),
    "convolution": (([0, 1, 2, 2, 3], [2, 2]), [0, 2, 6, 8, 10, 6]),
    "primes": ((15,), [2, 3, 5, 7, 11, 13]),
    "pascal": ((5, 7), [1, 5, 3, 3, 5, 1]),
    "lis": (([2, 8, 10, 9, 1],), 3),
    "coinchange": (([1, 4, 3], 5), 2),
    "lcs": (([0, 1, 0, 2, 0], [2, 2, 2, 1]), 1),
    "editdistance": (([2, 0, 2, 1, 1], [1, 2, 2, 1]), 3),
    "hops": ((5, [3, 1, 2, 1, 0, 1, 0, 3, 2], [4, 4, 3, 3, 0, 3, 2, 0, 1]), [0, 2, 1, 2, 3]),
    "components": ((5, [0, 1, 4, 1], [3, 2, 3, 2]), [0, 1, 1, 0, 0]),
    "shortestpaths": ((5, [2, 1, 0, 4], [1, 4, 2, 3], [4, 2, 3, 1]), [0, 7, 3, 10, 9]),
}
# At size 5, for each argument: its least and greatest value or item, and for a list its lengths.
RANGES = {
    "binarysearch": [(0, 10, 5, 5), (0, 11)],
    "maxsubarray": [(-5, 5, 5, 5)],
    "runlength": [(0, 12, 5, 5)],
    "partition": [(0, 10, 5, 5), (0, 10)],
    "countingsort": [(0, 4, 5, 5)],
    "postfix": [(0, 9, 9, 9)],
    "nesting": [(1, 6, 9, 10)],
    "inversions": [(0, 12, 5, 5)],
    "select": [(0, 12, 5, 5), (0, 4)],
    "substring": [(0, 2, 5, 5), (0, 2, 1, 3)],
    "convolution": [(0, 3, 5, 5), (0, 3, 1, 5)],
    "primes": [(1, 15)],
    "pascal": [(0, 5), (2, 15)],
    "lis": [(0, 10, 5, 5)],
    "coinchange": [(1, 7, 2, 4), (1, 10)],
    "lcs": [(0, 2, 5, 5), (0, 2, 1, 5)],
    "editdistance": [(0, 2, 5, 5), (0, 2, 1, 5)],
    "hops": [(5, 5), (0, 4, 0, 10), (0, 4, 0, 10)],
    "components": [(5, 5), (0, 4, 0, 5), (0, 4, 0, 5)],
    "shortestpaths": [(5, 5), (0, 4, 0, 10), (0, 4, 0, 10), (1, 4, 0, 10)],
}


def draw(name, size, count):
    return nb.get_task(name).draw(np.random.RandomState(size), size, count)


def test_the_suite_has_the_twenty_and_all_includes_them():
    assert sorted(Registry().suite("classics")) == sorted(SOLVERS)
    assert len(SOLVERS) == 20
    assert set(SOLVERS) < set(Registry().suite("all"))


@pytest.mark.parametrize("name", SOLVERS)
def test_the_answers_agree_with_another_implementation_and_a_worked_example(name):
    inputs, answer = WORKED[name]
    assert type(nb.get_task(name)).function(*inputs) == answer
    for size in (1, 2, 4, 9):
        for example in draw(name, size, 25):
            assert example.outputs == (SOLVERS[name](*example.inputs),)


@pytest.mark.parametrize("name", RANGES)
def test_the_arguments_cover_their_ranges(name):
    found = []
    for values in zip(*(example.inputs for example in draw(name, 5, 300)), strict=True):
        if isinstance(values[0], list):
            items = list(itertools.chain(*values))
            found.append((min(items), max(items), min(map(len, values)), max(map(len, values))))
        else:
            found.append((min(values), max(values)))
    assert found == RANGES[name]


@pytest.mark.parametrize(
    ("name", "is_special", "share"),
    [
        ("nesting", lambda answer: not answer, 0.46),
        ("substring", lambda answer: answer == -1, 0.16),
        ("hops", lambda answer: -1 in answer, 0.48),
    ],
)
def test_the_rarer_kind_of_answer_is_common(name, is_special, share):
    answers = [example.outputs[0] for example in draw(name, 10, 400)]
    assert np.mean(list(map(is_special, answers))) == pytest.approx(share, abs=0.08)


@pytest.mark.parametrize("name", SOLVERS)
def test_the_step_limit_is_about_three_times_what_the_reference_needs(name):
    task = nb.get_task(name)
    model = task.reference()
    for size in (10, 40):
        batch = task.wide_batch(draw(name, size, 100), size)
        assert 2.7 <= task.steps(size) / nb.run_discrete(model, batch).steps.max() <= 4


def test_nesting_has_the_faults_that_no_exchange_of_two_tokens_makes():
    wrong = [tokens for (tokens,), (matched,) in draw("nesting", 1, 1000) if not matched]
    assert [1, 6] in wrong
    assert [2] in wrong
    assert [5] in wrong


LINEAR_SCAN = """
def solve(xs: list[int], key: int) -> int:
    below = 0
    while below < len(xs) and xs[below] < key:
        below += 1
    return below
"""
GUESS_FROM_THE_KEY = """
def solve(xs: list[int], key: int) -> int:
    below = 0
    if key // 3 < len(xs) and xs[key // 3] < key:
        below = key // 3
    while below < len(xs) and xs[below] < key:
        below += 1
    return below
"""
BUBBLE_SORT = """
def solve(xs: list[int]) -> list[int]:
    for end in range(len(xs), 1, -1):
        for i in range(1, end):
            if xs[i - 1] > xs[i]:
                xs[i - 1], xs[i] = xs[i], xs[i - 1]
    return xs
"""


@pytest.mark.parametrize(
    ("name", "text"),
    [("binarysearch", LINEAR_SCAN), ("binarysearch", GUESS_FROM_THE_KEY), ("countingsort", BUBBLE_SORT)],
)
def test_a_slower_algorithm_is_right_but_runs_out_of_steps(name, text):
    task = nb.get_task(name)
    model = nb.compile_program(text)
    batch = task.wide_batch(draw(name, 50, 50), 50)
    patient = batch.with_steps(np.full(50, 10_000))
    assert nb.run_discrete(model, patient).right(patient).all()
    assert not nb.run_discrete(model, batch).right(batch).all()
