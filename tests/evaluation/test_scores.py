import dataclasses
import functools

import numpy as np
import pytest

from nram_bench import MLP, Batch, InputError, Machine, Model, StepLimit, get_backend, get_gate, get_task
from nram_bench.evaluation.error_rates import discrete_errors, fuzzy_errors
from nram_bench.evaluation.fuzzy import fuzzy_outputs
from nram_bench.evaluation.scores import score_model
from nram_bench.evaluation.validation import Validator
from nram_bench.method import ValidationSettings


def constant_model(gates, wires, step_limit=None):
    machine = Machine(1, tuple(map(get_gate, gates)))
    tensors = {"layers.0.weight": np.zeros((1, machine.logits)), "layers.0.bias": machine.wiring(wires)}
    return Model.from_tensors(machine, MLP(), tensors, step_limit=step_limit)


def incrementer():
    """Adds 1 to one cell a step and never stops, so it is right only until it wraps around."""
    return constant_model(["read", "inc", "write", "inc"], [0, 1, 0, 2, 0, 4], StepLimit(1, 0))


def test_error_is_the_share_of_scored_cells_that_are_wrong():
    examples = {
        1: [Batch([[1, 1, 1]], [[2, 2, -1]], 1), Batch([[0, 0, 0, 0]], [[1, 0, 0, -1]], 1)],
        2: [Batch([[1, 1, 1]], [[2, 2, -1]], 2)],
    }
    assert discrete_errors(incrementer(), examples) == {1: 1 / 5, 2: 0}
    assert fuzzy_errors(get_backend("numpy"), incrementer(), examples) == {1: 1 / 5, 2: 0}


def test_a_program_that_leans_on_its_step_limit_is_solved_but_not_robust():
    scores = score_model(incrementer(), get_task("increment"), get_backend())
    assert (scores.fit, scores.solved, scores.robust) == (True, True, False)
    unlimited = dataclasses.replace(incrementer(), step_limit=None)
    assert not score_model(unlimited, get_task("increment"), get_backend()).solved


@pytest.mark.parametrize(
    ("size", "memories", "rows", "fit", "solved", "robust"),
    [
        (20, range(22, 26), slice(None), False, False, False),
        (20, [22], slice(1), True, False, False),
        (40, [42], slice(1), True, False, False),
        (1000, range(2004, 2008), slice(1), True, True, False),
    ],
)
def test_each_score_sees_mistakes_at_any_one_of_its_sizes(size, memories, rows, fit, solved, robust):
    def mistaken(start):
        final = start.copy()
        final[:, 0] = start[np.arange(len(start)), start[:, 0]]
        if np.count_nonzero(start[0, 1:]) == size and start.shape[1] in memories:
            final[rows, 0] = 0
        return final

    scores = score_model(mistaken, get_task("access"), get_backend("numpy"))
    assert (scores.fit, scores.solved, scores.robust) == (fit, solved, robust)


def test_nan_is_never_a_right_answer():
    broken = incrementer().with_weights(np.full(len(incrementer().weights), np.nan))
    with np.errstate(invalid="ignore"):
        assert fuzzy_errors(get_backend("numpy"), broken, {1: [Batch([[0, 0]], [[0, 0]])]}) == {1: 1}


def test_fuzzy_execution_that_cannot_fit_is_refused_with_an_estimate():
    with pytest.raises(InputError, match=r"needs about [\d,.]+ GB"):
        next(fuzzy_outputs(get_backend("numpy"), incrementer(), Batch(np.zeros((1, 100_000), int))))


def test_validation_keeps_to_training_sizes_and_can_demand_robustness():
    task, sizes = get_task("increment"), set()
    sample = task.sample
    task.sample = lambda rng, size, *rest: sizes.add(size) or sample(rng, size, *rest)

    def validate(**settings):
        fuzzy = functools.partial(fuzzy_errors, get_backend())
        return Validator(task, fuzzy, ValidationSettings(examples=16, **settings), 0)(incrementer())

    assert validate(mode="both") == [0, 0, 0, 0]
    screen, whole, robust, *unreached = validate(mode="both", robust=True)
    assert (screen, whole, unreached) == (0, 0, [1, 1])
    assert robust > 0.5
    assert sizes == set(task.train_sizes)
