"""Each sampler against a plain solver, which checks the layout and then works out the answer itself."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest

from nram_bench.machine.batch import UNSCORED
from nram_bench.registry import Registry


def array_at(memory, start, size, spare=1):
    values = memory[start : start + size]
    assert all(1 <= value <= len(memory) - spare for value in values)
    return values


def list_nodes(memory, header, size):
    nodes = [memory[0]]
    while memory[nodes[-1]] and len(nodes) <= size:
        nodes.append(memory[nodes[-1]])
    assert len(nodes) == size
    assert all(node >= header and (node - header) % 2 == 0 and memory[node + 1] for node in nodes)
    return nodes


def unused(memory, header, nodes, width):
    used = {node + offset for node in nodes for offset in range(width)}
    return [memory[cell] for cell in range(header, len(memory)) if cell not in used]


def access(memory, size):
    assert not any(memory[size + 1 :])
    assert 1 <= memory[0] <= size
    return {0: array_at(memory, 1, size)[memory[0] - 1]}


def increment(memory, size):
    assert not any(memory[size:])
    return {cell: value + 1 for cell, value in enumerate(array_at(memory, 0, size, spare=2))}


def copy(memory, size):
    assert memory[0] == size + 1
    assert not any(memory[size + 1 :])
    return dict(enumerate(array_at(memory, 1, size), memory[0]))


def reverse(memory, size):
    copied = copy(memory, size)
    return dict(zip(copied, reversed(copied.values()), strict=True))


def swap(memory, size):
    p, q = memory[:2]
    assert p != q
    assert {p, q} <= set(range(2, size + 2))
    assert not any(memory[size + 2 :])
    values = array_at(memory, 2, size)
    return {p: values[q - 2], q: values[p - 2]}


def permutation(memory, size):
    order = memory[1 : size + 1]
    assert memory[0] == size + 1
    assert sorted(order) == list(range(size))
    assert not any(memory[2 * size + 1 :])
    values = array_at(memory, memory[0], size)
    return {cell: values[index] for cell, index in enumerate(order, 1)}


def listk(memory, size):
    nodes = list_nodes(memory, 3, size)
    assert memory[2] == 2
    assert not any(unused(memory, 3, nodes, 2))
    return {2: memory[nodes[memory[1]] + 1]}


def listsearch(memory, size):
    nodes = list_nodes(memory, 2, size)
    assert all(unused(memory, 2, nodes, 2))
    return {0: next(node for node in nodes if memory[node + 1] == memory[1])}


def merge(memory, size):
    a, b, output = memory[:3]
    first, second = array_at(memory, a, b - a - 1, spare=2), array_at(memory, b, output - b - 1, spare=2)
    assert a == 3
    assert memory[b - 1] == memory[output - 1] == len(memory) - 1
    assert 0 < len(first) == size - len(second) < size
    assert (first, second) == (sorted(first), sorted(second))
    assert not any(memory[output:])
    return dict(enumerate(sorted(first + second), output))


def in_order(memory, node):
    return [*in_order(memory, memory[node + 1]), node, *in_order(memory, memory[node + 2])] if node else []


def walkbst(memory, size):
    header = memory.index(0, 2) + 1
    nodes = in_order(memory, memory[0])
    assert memory[1] == 1
    assert len(nodes) == size
    assert all(node >= header and (node - header) % 3 == 0 for node in nodes)
    assert all(low < high for low, high in itertools.pairwise([0, *(memory[node] for node in nodes)]))
    assert not any(unused(memory, header, nodes, 3))
    node = memory[0]
    for turn in memory[2 : header - 1]:
        assert turn in (1, 2)
        node = memory[node + turn]
    assert node in nodes
    return {1: memory[node]}


# solver, training sizes, then the cells and the steps at size 10
TASKS = [
    (access, range(1, 21), 12, 8),
    (increment, range(1, 16), 12, 48),
    (copy, range(1, 16), 22, 48),
    (reverse, range(1, 16), 22, 48),
    (swap, range(2, 21), 13, 8),
    (permutation, range(1, 7), 22, 48),
    (listk, range(1, 11), 23, 48),
    (listsearch, range(1, 7), 23, 48),
    (merge, range(2, 11), 25, 68),
    (walkbst, range(1, 11), 43, 48),
]


def draw(name, size, count, spare=0):
    task = Registry().task(name)
    return task.batch(np.random.RandomState(size), size, count, task.cells(size) + spare)


@pytest.mark.parametrize(("solver", "sizes", "cells", "steps"), TASKS)
def test_examples_are_laid_out_and_answered_as_documented(solver, sizes, cells, steps):
    task = Registry().task(solver.__name__)
    assert (task.train_sizes, task.cells(10), task.step_limit.at(10)) == (sizes, cells, steps)
    for size, spare in itertools.product((sizes[0], 3, 10, 1000), (0, 1, 2, 17)):
        batch = draw(task.name, size, 2 if size == 1000 else 40, spare)
        for memory, expected in zip(batch.start.tolist(), batch.expected.tolist(), strict=True):
            scored = {cell: value for cell, value in enumerate(expected) if value != UNSCORED}
            assert scored == solver(memory, size)


def assert_shares(outcomes, shares):
    counts = Counter(outcomes)
    assert set(counts) == set(shares)
    for outcome, share in shares.items():
        mean = share * counts.total()
        assert abs(counts[outcome] - mean) < 4.5 * math.sqrt(mean)


@pytest.mark.parametrize(
    ("name", "cells", "outcomes"),
    [
        ("access", [0], [(1,), (2,), (3,)]),
        ("access", [3], [(value,) for value in range(1, 7)]),
        ("increment", [2], [(value,) for value in range(1, 6)]),
        ("swap", [0, 1], list(itertools.permutations((2, 3, 4), 2))),
        ("permutation", [1, 2, 3], list(itertools.permutations(range(3)))),
        ("listk", [0, 1], list(itertools.product((3, 5, 7, 9), range(3)))),
        ("listsearch", [0], [(2,), (4,), (6,), (8,)]),
        ("merge", [1], [(5,), (6,)]),
    ],
)
def test_choices_are_uniform(name, cells, outcomes):
    drawn = draw(name, 3, 3000, spare=2).start[:, cells].tolist()
    assert_shares(map(tuple, drawn), dict.fromkeys(outcomes, 1 / len(outcomes)))


def test_tree_paths_lead_to_a_uniform_node_of_a_random_tree():
    paths = [tuple(memory[2 : memory.index(0, 2)]) for memory in draw("walkbst", 3, 6000).start.tolist()]
    # Of the six insertion orders, four give the root a left child, and one gives each path of two turns.
    two_turns = dict.fromkeys(itertools.product((1, 2), repeat=2), 1 / 18)
    assert_shares(paths, {(): 1 / 3, (1,): 2 / 9, (2,): 2 / 9} | two_turns)


def test_registers_never_trains_on_its_held_out_inputs():
    training, held_out = draw("registers", 1, 20_000), Registry().task("registers").held_out()
    held_out_inputs = set(map(tuple, held_out.start.tolist()))
    assert len(held_out_inputs) == len(held_out.start) == 37_500
    assert held_out_inputs.isdisjoint(map(tuple, training.start.tolist()))
    assert_shares((training.start[:, 1] == 1).tolist(), {True: 0.5, False: 0.5})
    for examples in (training, held_out):
        assert examples.expected.tolist() == [[int(b == 1), c, a] for a, b, c in examples.start.tolist()]
