"""Files and functions as tasks: their validation, scores and held-out examples."""

import numpy as np
import pytest

import nram_bench as nb
from nram_bench.evaluation.error_rates import discrete_errors
from nram_bench.evaluation.held_out import held_out_report
from nram_bench.evaluation.scores import score_model
from nram_bench.evaluation.validation import Validator
from nram_bench.method import ValidationSettings
from nram_bench.registry import Registry

DOUBLE = "def solve(n: int) -> int:\n    return n + n"
DOUBLE_SIZE = "def solve(n: int) -> int:\n    return 2 * abs(n)"
WRAPS_ROUND = "def solve(n: int) -> int:\n    return n * 65536 * 65536 + n + n"


def double(n: int) -> int:
    return 2 * n


def write_rows(path, rows):
    path.write_text("n,output\n" + "".join(f"{n},{output}\n" for n, output in rows))
    return path


def doubles(numbers):
    return [(n, 2 * n) for n in numbers]


def score(text, task):
    return score_model(nb.compile_program(text), task, nb.get_backend())


def validator(task):
    return Validator(task, discrete_errors, ValidationSettings(examples=16), seed=0)


def test_a_file_or_a_function_stands_for_a_tasks_name(tmp_path):
    file = write_rows(tmp_path / "twice.csv", doubles(range(20)))
    (tmp_path / "mine.py").write_text("def twice(n: int) -> int:\n    return 2 * n\n")
    for given in (file, str(file), f"{tmp_path / 'mine.py'}:twice"):
        assert Registry().task(given).name == "twice"
        assert Registry([given]).task("twice").signature.header() == "def solve(n: int) -> int:"
    assert Registry().task(double).name == "double"
    with pytest.raises(nb.InputError, match="Did you mean 'twice'"):
        Registry().task(f"{tmp_path / 'mine.py'}:twise")


def test_a_function_is_scored_in_wide_words():
    scores = score(DOUBLE, nb.load_task(double))
    assert (scores.fit, scores.solved, scores.robust, scores.clean) == (None, True, True, True)
    assert not score(DOUBLE_SIZE, nb.load_task(double)).solved


def test_an_overflow_is_wrong_even_if_wrapping_round_would_be_right():
    task = nb.load_task(double)
    assert not score(WRAPS_ROUND, task).solved
    assert held_out_report(nb.compile_program(WRAPS_ROUND), task).first_wrong.outputs is None


def test_a_function_of_few_inputs_has_none_to_hold_out():
    task = nb.load_task(double, sampler=lambda rng, size: (int(rng.randint(100)),))
    assert score(DOUBLE, task).solved is None
    assert held_out_report(nb.compile_program(DOUBLE), task) == (0, 0, None)


@pytest.mark.parametrize(("new", "solved"), [(0, None), (9, None), (10, True)])
def test_only_test_rows_that_learning_did_not_see_count(tmp_path, new, solved):
    train = write_rows(tmp_path / "train.csv", doubles(range(30)))
    test = write_rows(tmp_path / "test.csv", doubles(range(30 + new)) * 2)
    task = nb.load_task(train, test)
    assert score(DOUBLE, task).solved is solved
    assert held_out_report(nb.compile_program(DOUBLE), task) == (new, new, None)


def test_the_report_gives_the_first_mistake(tmp_path):
    train = write_rows(tmp_path / "train.csv", doubles(range(30)))
    test = write_rows(tmp_path / "test.csv", doubles([40, -3, 50, -8]))
    report = held_out_report(nb.compile_program(DOUBLE_SIZE), nb.load_task(train, test))
    assert report == (2, 4, (nb.Example((-3,), (-6,)), (6,)))


def test_a_file_is_validated_on_all_of_its_training_rows(tmp_path):
    train = write_rows(tmp_path / "train.csv", [*doubles(range(99)), (1000, 7)])
    validate = validator(nb.load_task(train, write_rows(tmp_path / "test.csv", doubles([-1]))))
    assert validate(nb.compile_program(DOUBLE)) == [0.01]
    assert validate.counterexample == nb.Example((1000,), (7,))


def test_a_counterexample_is_of_the_last_candidate():
    validate = validator(nb.load_task(double))
    assert any(validate(nb.compile_program(DOUBLE_SIZE)))
    (n,), (output,) = validate.counterexample
    assert output == 2 * n < 0
    assert not any(validate(nb.compile_program(DOUBLE)))
    assert validate.counterexample is None


def test_a_predictor_may_answer_with_signed_values():
    task = nb.load_task(double)

    def predict(memory):
        return np.repeat(2 * nb.signed(memory[:, :1]), memory.shape[1], axis=1)

    assert score_model(predict, task, nb.get_backend()).solved
