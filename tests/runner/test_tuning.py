import shutil
import tomllib

import pytest
from typer.testing import CliRunner

from nram_bench import InputError
from nram_bench.cli.app import app
from nram_bench.config.recipes import resolve_recipe
from nram_bench.evaluation import test_sets
from nram_bench.registry import Registry
from nram_bench.runner import tuning

pytestmark = pytest.mark.needs("optuna")


@pytest.fixture
def tune(sweeps):
    """Gives the outcome, with the recipe that it wrote and the lines that it printed."""

    def tune(trials, space, *, task=None, method="Guess", base=("choices=1", "attempts=1"), attempts=4):
        registry, lines = Registry(), []
        task = registry.task(task or sweeps.task())
        recipe = resolve_recipe(task, registry, "default", [base], method and sweeps.method(method))
        options = {"attempts": attempts, "space": space, "report": lines.append}
        tuned = tuning.tune(task, "numba", recipe, registry, trials, sweeps.out, **options)
        return tuned, resolve_recipe(task, registry, tuned.path).settings, lines

    return tune


def test_tuning_beats_a_bad_base_on_validation_alone_and_resumes(tune, monkeypatch):
    monkeypatch.delattr(test_sets, "_freeze")
    base = {"learning_rate": 1e-6, "updates": 200, "validation.examples": 16}
    options = {"task": "access", "method": None, "base": base, "attempts": 2}
    space = {"optimizer": {"learning_rate": [0.02, 0.03]}}
    first, values, _ = tune(1, space, **options)
    assert values.optimizer.learning_rate == 1e-6
    resumed, values, lines = tune(3, space, **options)
    assert [line.partition(":")[0] for line in lines] == ["Trial 1", "Trial 2"]
    assert resumed.score > first.score
    assert resumed.cpu_seconds > first.cpu_seconds
    assert values.optimizer.learning_rate in (0.02, 0.03)


def test_any_method_is_tuned_in_its_own_space(tune):
    _, values, _ = tune(4, None)
    assert values.choices in (2, 3)


def test_the_base_is_tried_even_if_the_first_trial_was_interrupted(tune, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    options = {"base": ["choices=2", "attempts=1"], "attempts": 8}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(tuning, "_try_once", interrupt)
        tune(2, {"choices": [1]}, **options)
    assert tune(2, {"choices": [1]}, **options)[1].choices == 2


def test_a_torn_study_carries_on_without_symbolic_links(tune, sweeps, monkeypatch):
    monkeypatch.delattr("os.symlink")
    tune(2, None)
    with (sweeps.out / "studies.log").open("a") as journal:
        journal.write('{"op_code": 5, "work')
    tuned, _, lines = tune(3, None)
    assert (tuned.trials, len(lines)) == (3, 1)


def test_an_invalid_combination_is_left_out(tune):
    base = {"updates": 2, "validation.examples": 4}
    space = {"controller": ["mlp", "rnn"], "hidden": [[4], [4, 4]]}
    tuned, _, lines = tune(12, space, task="access", method=None, base=base, attempts=1)
    assert tuned.trials == 12
    assert any("left out" in line for line in lines)


def test_a_file_of_examples_is_tuned_from_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, numbers in {"sums.csv": range(6), "later.csv": range(6, 9)}.items():
        (tmp_path / name).write_text("a,b,sum\n" + "".join(f"{n},{n % 3},{n + n % 3}\n" for n in numbers))
    options = "--task sums.csv --test later.csv --method gradient --trials 2 --attempts 1 --set updates=2"
    result = CliRunner().invoke(app, ["tune", *options.split()], catch_exceptions=False)
    assert "An attempt failed" not in result.output
    assert tomllib.loads((tmp_path / "runs/tuning/sums/tuned.toml").read_text())["method"] == "gradient"


def test_an_edited_task_starts_a_new_study(tune, sweeps):
    file = sweeps.folder / "tiny.py"
    shutil.copy(sweeps.recipe.with_suffix(".py"), file)
    assert [len(tune(2, None, task=f"{file}:Tiny")[2]) for _ in range(2)] == [2, 0]
    file.write_text(file.read_text().replace("+ 1)", "+ 2)"))
    assert len(tune(2, None, task=f"{file}:Tiny")[2]) == 2


def test_one_lucky_attempt_does_not_save_a_trial_from_pruning(tune, monkeypatch):
    credits = iter([2] * 4 * 9 + [4] + [0] * 8)
    monkeypatch.setattr(tuning, "_try_once", lambda *_: (next(credits), 1))
    assert tune(5, None, attempts=9)[2][-1] == "Trial 4: pruned after 4 attempts."


@pytest.mark.parametrize("space", [{}, {"choices": 2}, {"choice": [2]}, {"choices": [-1]}])
def test_a_bad_space_is_refused(tune, space):
    with pytest.raises(InputError, match="choices"):
        tune(1, space)


def test_a_typed_search_has_nothing_to_tune(tune):
    def double(n: int) -> int:
        return 2 * n

    with pytest.raises(InputError, match="nothing to tune"):
        tune(1, None, task=double, method=None, base=())
