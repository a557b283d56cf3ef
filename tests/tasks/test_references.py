import pytest

from nram_bench.evaluation import test_sets
from nram_bench.evaluation.scores import score_model
from nram_bench.machine.discrete import run_discrete
from nram_bench.machine.gates import PAPER_GATES
from nram_bench.registry import Registry

PAPER_TASKS = "access increment copy reverse swap permutation listk listsearch merge walkbst".split()  # noqa: SIM905


@pytest.mark.parametrize("name", [*PAPER_TASKS, "registers"])
def test_the_reference_passes_every_score_and_halts_by_itself(name):
    registry = Registry()
    task = registry.task(name)
    model = task.reference()
    scores = score_model(model, task, registry.backend("numba"))
    assert (scores.fit_error, scores.solved_error) == (0, 0)
    assert scores.robust is (True if name in PAPER_TASKS else None)
    for batches in test_sets.solved_set(task).values():
        batch = batches[0]
        assert (run_discrete(model, batch.with_steps(batch.steps + 1)).steps <= batch.steps).all()


@pytest.mark.parametrize("name", PAPER_TASKS)
def test_the_reference_uses_the_papers_gates_once(name):
    machine = Registry().task(name).reference().machine
    assert machine.gates == PAPER_GATES
    assert machine.registers <= 12
