"""The reference programs. test_conformance.py scores them on the test sets."""

import numpy as np
import pytest

from nram_bench.machine.batch import UNSCORED
from nram_bench.machine.discrete import run_discrete_together
from nram_bench.machine.gates import PAPER_GATES
from nram_bench.registry import Registry

WITH_MEMORY = [*Registry().suite("paper"), *Registry().suite("textbook")]


def require_clean(task, model, sizes):
    """Also in the tightest memories, which no test set has, and where an address past the end wraps to 0."""
    rng = np.random.RandomState(0)
    batches = [task.batch(rng, size, 100, task.cells(size) + spare) for size in sizes for spare in (0, 1, 9)]
    outcomes = run_discrete_together(model, [batch.with_steps(batch.steps + 1) for batch in batches])
    for batch, outcome in zip(batches, outcomes, strict=True):
        assert (outcome.steps <= batch.steps).all()
        wanted = np.where(batch.expected == UNSCORED, batch.start, batch.expected)
        free = task.scratch(batch.start) & (batch.expected == UNSCORED)
        assert (outcome.memory == wanted)[~free].all()


@pytest.mark.parametrize("name", WITH_MEMORY)
def test_the_reference_is_clean_on_the_papers_machine(name):
    task = Registry().task(name)
    model = task.reference()
    assert model.machine.gates == PAPER_GATES
    assert model.machine.registers <= 9
    require_clean(task, model, task.train_sizes[:5])


def test_the_suites_have_ten_and_sixteen_tasks():
    suites = [Registry().task(name).suites for name in WITH_MEMORY]
    assert (suites.count(("paper",)), suites.count(("textbook",))) == (10, 16)
    assert Registry().task("registers").suites == ()
