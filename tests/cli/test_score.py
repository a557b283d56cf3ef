import csv
import dataclasses
import json
import re
from pathlib import Path

import numpy as np
import pytest

from nram_bench.analysis.results import load_results
from nram_bench.errors import InputError
from nram_bench.machine.batch import StepLimit
from nram_bench.machine.model_file import model_to_bytes
from nram_bench.registry import Registry
from nram_bench.runner.external import score


def save(task, file="theirs.safetensors", /, **changes):
    model = Registry().task(task).reference()
    Path(file).write_bytes(model_to_bytes(dataclasses.replace(model, **changes)))
    return file


def test_a_right_model_passes_all_three_scores_and_is_marked_external(cli):
    status, output, _ = cli("score", save("access"))
    assert status == 0
    assert re.search(r"access +external +yes +yes +yes", output)
    assert re.search(r"^ *1000 +- +- +0%$", output, re.MULTILINE)
    assert [path.name for path in Path().iterdir()] == ["theirs.safetensors"]


def test_a_model_for_another_task_passes_none(cli):
    status, output, _ = cli("score", save("access"), "--task", "Swap", "--json")
    record = json.loads(output)
    assert (status, record["task"], record["method"]) == (0, "swap", "external")
    assert not any(record[name] for name in ("fit", "solved", "robust"))
    assert record["solved_error"] > 0.3


def test_the_models_own_step_limit_holds_for_fit_and_solved(cli):
    record = score(save("access", step_limit=StepLimit(0, 1)))
    assert (record.fit, record.solved, record.robust) == (False, False, False)


def test_each_stored_model_is_one_row_of_a_report(cli):
    for file in (save("access"), save("access"), save("swap", "wrong.safetensors")):
        assert cli("score", file, "--task", "access", "--out", "runs")[0] == 0
    records = {path: json.loads(path.read_text()) for path in Path("runs").rglob("*.json")}
    assert sorted(record["recipe"]["name"] for record in records.values()) == ["theirs", "wrong"]
    for path, record in records.items():
        assert score(path.parent / record["model"], "access").key == record["key"]
    status, table, _ = cli("report", "runs", "--format", "md")
    assert status == 0
    assert re.search(r"theirs.*external.*1 of 1", table)
    assert re.search(r"wrong.*external.*0 of 1", table)


def test_scoring_again_keeps_the_extrapolation_that_was_stored(cli):
    for options in (["--extrapolate"], []):
        assert cli("score", save("access"), "--out", "runs", *options)[0] == 0
    (row,) = csv.DictReader(cli("report", "runs", "--format", "csv")[1].splitlines())
    assert "50=0" in row["fuzzy_errors"]


def test_a_model_cannot_name_a_file_to_be_run(cli):
    Path("theirs.py").write_text("open('was-run', 'w').close()")
    status, _, messages = cli("score", save("access", task="theirs.py:Task"))
    assert status == 2
    assert "Unknown task" in messages
    assert not Path("was-run").exists()


def test_bad_input_is_refused_and_nothing_is_stored(cli):
    Path("text.safetensors").write_text("not a model")
    for arguments, message in [
        (["nowhere.safetensors"], "no such file"),
        (["text.safetensors"], "Not a whole safetensors file"),
        ([save("access", "anonymous.safetensors", task=None)], "names no task"),
        ([save("copy"), "--task", "registers"], "The examples"),
    ]:
        status, output, messages = cli("score", *arguments, "--out", "runs")
        assert (status, output, messages.count("\n")) == (2, "", 1)
        assert message in messages
    assert not Path("runs").exists()
    with pytest.raises(InputError, match="is a file"):
        score(save("access"), out="text.safetensors")


def copier(memory):
    final = memory.copy()
    for row in final:
        length = row[0] - 1
        row[row[0] : row[0] + length] = row[1 : 1 + length]
    return final


def rows(*columns):
    return load_results("runs").summary[list(columns)].to_numpy().tolist()


def test_a_function_with_three_seeds_is_one_row_with_its_cost_marked_as_stated(cli):
    for seed, predictor in enumerate([copier, np.copy, copier]):
        record = score(predictor, "copy", name="mine", seed=seed, seconds=2 + seed, out="runs")
    assert (record.solved, record.robust, record.clean, record.model) == (True, True, None, None)
    assert (record.seed, record.cpu_seconds, record.cost_stated) == (2, 4, True)
    for form in ("terminal", "md", "latex"):
        table = cli("report", "runs", "--format", form)[1]
        assert re.search(r"2( of |/)3.* 4\.5 \(stated\)", table)
    assert rows("recipe", "solved", "runs", "clean_runs") == [["mine", 2, 3, 0]]
    assert cli("verify", "runs")[0] == 0


def test_without_a_seed_each_predictor_is_a_row_and_has_no_cost(cli):
    for predictor in (np.copy, lambda memory: memory, np.copy):
        assert not score(predictor, "access", name="idle", out="runs").cost_stated
    assert rows("runs", "cpu_seconds") == [[1, 0], [1, 0]]


def test_models_pool_by_name_and_a_seed_scored_again_is_replaced_with_a_warning(cli):
    options = ("--task", "access", "--name", "mine", "--out", "runs")
    assert cli("score", save("access"), "--seed", 0, "--extrapolate", *options)[0] == 0
    assert cli("score", save("swap"), "--seed", 1, "--seconds", 9, *options)[0] == 0
    assert rows("solved", "runs") == [[1, 2]]
    assert "stated)" not in cli("report", "runs")[1]  # One run's cost is unknown, so the row's is.
    with pytest.warns(UserWarning, match="replaces another score of 'mine' on access, seed 0"):
        score(save("swap"), "access", name="mine", seed=0, out="runs")
    assert rows("solved", "runs") == [[0, 2]]
    (aside,) = Path("runs/external/.replaced").iterdir()
    assert sorted(path.suffix for path in aside.iterdir()) == [".json", ".safetensors"]


def test_a_function_in_a_file_is_scored_under_its_own_name(cli):
    Path("mine.py").write_text("import numpy as np\ndef lookup(m): return np.take_along_axis(m, m, axis=1)")
    record = json.loads(cli("score", "mine.py:lookup", "--task", "access", "--json")[1])
    assert (record["recipe"]["name"], record["solved"]) == ("lookup", True)
    assert "Did you mean 'lookup'" in cli("score", "mine.py:lokup", "--task", "access")[2]


@pytest.mark.parametrize(
    ("predictor", "options", "message"),
    [
        (lambda memory: 1 / 0, {}, "predictor failed .* ZeroDivisionError"),
        (lambda memory: memory[:, 1:], {}, r"must return \(\d+, \d+\) integers, not \("),
        (lambda memory: memory / 1, {}, "of float64"),
        (lambda memory: None, {}, "of object"),
        (lambda memory: memory + memory.shape[1], {}, "values from 0 to"),
        (7, {}, "cannot be scored"),
        (np.copy, {"task": None}, "names no task"),
        (lambda memory: memory, {"seed": 0}, "pool under their name"),
        *((np.copy, {"seed": seed}, "[Ss]eed") for seed in (-1, 1.5, "0-2", True)),
        *((np.copy, {"seconds": each}, "above 0") for each in (0, -1, float("nan"), float("inf"), "long")),
    ],
)
def test_a_bad_predictor_seed_or_cost_is_named_and_stores_nothing(tmp_path, predictor, options, message):
    with pytest.raises(InputError, match=message):
        score(predictor, **{"task": "access", "out": tmp_path / "runs"} | options)
    assert not (tmp_path / "runs").exists()
