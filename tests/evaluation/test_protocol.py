"""Scores nest, each stands alone, and none rests on what learning saw."""

import functools

import numpy as np
import pytest

import nram_bench as nb
from nram_bench.evaluation.error_rates import fuzzy_errors
from nram_bench.evaluation.fuzzy import MOST_VALIDATION_WORK, estimate_work
from nram_bench.evaluation.scores import NOT_ENDED, score_model
from nram_bench.evaluation.validation import Validator
from nram_bench.method import ValidationSettings
from nram_bench.registry import Registry

COPY_CELL = "if r1 == 0:\n    r1 = 1\nelse:\n    write(0, read(r1)); halt"


class First(nb.Task):
    """Copy cell 1 to cell 0."""

    name = "first"
    train_sizes = range(1, 4)
    solved_sizes = (1, 2, 3, 30)
    robust_sizes = (5, 100)
    step_limit = nb.StepLimit(0, 4)

    def cells(self, size):
        return size + 8

    def sample(self, rng, size, count, memory_size):
        start = np.zeros((count, memory_size), int)
        start[:, 1 : size + 1] = self.values(rng, (count, size), memory_size)
        expected = np.full_like(start, nb.UNSCORED)
        expected[:, 0] = start[:, 1]
        return nb.Examples(start, expected)

    def values(self, rng, shape, memory_size):
        return rng.randint(1, memory_size, shape)


def score(model, task=None, **options):
    return score_model(model, task or First(), nb.get_backend("numpy"), **options)


def right_except(cells, failure):
    """A right predictor, which calls `failure` instead on memories of these sizes."""

    def predict(memory):
        if memory.shape[1] in cells:
            return failure(memory)
        memory[:, 0] = memory[:, 1]
        return memory

    return predict


def raising(error):
    def fail(memory):
        raise error

    return fail


def test_a_model_that_is_not_solved_is_not_robust_except_under_protocol_1():
    wrong_at_size_30 = right_except(range(39, 42), np.zeros_like)
    now, then = score(wrong_at_size_30), score(wrong_at_size_30, protocol=1)
    assert (now.solved, now.robust) == (False, False)
    assert (then.solved, then.robust) == (False, True)


@pytest.mark.parametrize("failure", [raising(IndexError("too long")), raising(SystemExit(3)), np.transpose])
@pytest.mark.parametrize(
    ("cells", "failed", "size", "expected"),
    [
        (range(200, 300), "robust", 100, (True, True, False)),
        (range(38, 42), "solved", 30, (True, False, False)),
    ],
)
def test_a_crash_fails_its_own_score_and_those_above(failure, cells, failed, size, expected):
    scores = score(right_except(cells, failure))
    assert (scores.fit, scores.solved, scores.robust) == expected
    assert list(scores.notes) == [failed]
    assert f"crashed at size {size}" in scores.notes[failed]


def test_a_predictor_that_never_answers_is_bad_input():
    with pytest.raises(nb.InputError, match="must return"):
        score(np.transpose)


def test_a_test_that_does_not_fit_in_memory_is_null():
    scores = score(right_except(range(200, 300), raising(MemoryError())))
    assert (scores.fit, scores.solved, scores.robust) == (True, True, None)
    assert "memory" in scores.notes["robust"]


def test_progress_gives_what_holds_if_a_stage_never_ends():
    seen = []
    final = score(nb.compile_program(COPY_CELL), on_progress=seen.append)
    assert [(each.solved, each.robust, each.clean, each.fit) for each in (*seen, final)] == [
        (False, False, False, False),
        (True, False, False, False),
        (True, True, True, False),
        (True, True, True, True),
    ]
    assert seen[1].notes == {"robust": NOT_ENDED, "fit": NOT_ENDED}
    assert final.notes == {}


def test_a_models_size_is_on_record():
    scores = score(nb.compile_program(COPY_CELL))
    assert (scores.live_gates, scores.step_share) == (
        3,
        2 / 4,
    )  # `one`, `read` and `write`. An unused register gives the 0.


@pytest.mark.parametrize("choices", [1, 4])
def test_solved_is_null_when_learning_sees_all_that_is_tested(choices):
    class Few(First):
        solved_sizes = (1, 2, 3)

        def values(self, rng, shape, memory_size):
            return rng.randint(1, choices + 1, shape)

    scores = score(nb.compile_program(COPY_CELL), Few())
    assert (scores.fit, scores.solved, scores.robust, scores.clean) == (True, None, None, None)
    assert "only 0 of its test examples are new" in scores.notes["solved"]
    assert score(nb.compile_program("halt"), Few()).solved is False


def test_large_values_leave_fuzzy_mode_out_and_keep_the_rest():
    class Large(First):
        robust_sizes = ()

        def cells(self, size):
            return 5000

    model = nb.compile_program(COPY_CELL)
    scores = score(model, Large())
    assert (scores.fit, scores.solved) == (None, True)
    assert "too large for fuzzy mode" in scores.notes["fit"]
    fuzzy = functools.partial(fuzzy_errors, nb.get_backend("numpy"))
    for mode in ("both", "fuzzy"):
        assert Validator(Large(), fuzzy, ValidationSettings(mode=mode, examples=8), 0)(model) == [0, 0]


def test_every_built_in_raw_task_has_a_fuzzy_test():
    tasks = [Registry().task(name) for name in Registry().names("task")]
    assert all(estimate_work(task) < MOST_VALIDATION_WORK for task in tasks if not task.signature)
