"""The tasks of results/held-back, against plain answers and their own reference programs."""

import itertools
import tomllib
from pathlib import Path

import numpy as np
import pytest

from nram_bench.checks import check_task
from nram_bench.machine.batch import UNSCORED
from nram_bench.registry import Registry
from tests.tasks.solvers import array_at, linked, list_nodes, tree_nodes
from tests.tasks.test_references import require_clean

FOLDER = Path(__file__).parents[2] / "results" / "held-back"
TASKS = tomllib.loads((FOLDER / "experiment.toml").read_text(encoding="utf-8"))["runs"][0]["tasks"]


def division(memory, size):
    return dict(enumerate(divmod(*array_at(memory, 0, 2))))


def fibonacci(memory, size):
    cells = array_at(memory, 0, 3)
    for _ in range(cells[0]):
        cells.append(cells[-1] + cells[-2])
    return {cell: cells[cell] % len(memory) for cell in range(3, size + 3)}


def histogram(memory, size):
    values = array_at(memory, 1, size)
    assert max(values) <= size
    return dict(enumerate(map(values.count, range(1, size + 1)), memory[0]))


def longestrun(memory, size):
    return {0: max(len(list(run)) for _, run in itertools.groupby(array_at(memory, 1, size)))}


def listmiddle(memory, size):
    return {0: list_nodes(memory, size)[size // 2]}


def listdelete(memory, size):
    return linked(memory, [node for node in list_nodes(memory, size) if memory[node + 1] != memory[1]])


def ancestor(memory, size):
    def path(key):
        nodes = [memory[0]]
        while memory[nodes[-1]] != key:
            nodes.append(memory[nodes[-1] + (1 if key < memory[nodes[-1]] else 2)])
        return nodes

    assert set(memory[1:3]) <= {memory[node] for node in tree_nodes(memory, size)}
    return {0: [a for a, b in zip(path(memory[1]), path(memory[2]), strict=False) if a == b][-1]}


def mirror(memory, size):
    assert memory[memory[1] :] == [0] * (size + 1)
    cells = dict(enumerate(memory[2 : memory[1]], 2))
    for node in tree_nodes(memory, size):
        cells[node + 1], cells[node + 2] = cells[node + 2], cells[node + 1]
    return cells


@pytest.mark.parametrize("name", TASKS)
def test_examples_have_the_plain_answer(name):
    task = Registry().task(str(FOLDER / name))
    for size, spare in itertools.product((1, 2, 3, 10, 50), (0, 1, 17)):
        batch = task.batch(np.random.RandomState(size), size, 30, task.cells(size) + spare)
        for memory, expected in zip(batch.start.tolist(), batch.expected.tolist(), strict=True):
            scored = {cell: value for cell, value in enumerate(expected) if value != UNSCORED}
            assert scored == globals()[task.name](memory, size)


@pytest.mark.parametrize("name", TASKS)
@pytest.mark.usefixtures("test_set_size")
def test_the_task_conforms_and_its_reference_is_clean(name):
    task = Registry().task(str(FOLDER / name))
    assert not any(result.failure or result.remark for result in check_task(task))
    require_clean(task, task.reference(), (1, 2, 3, 50))
