import csv
import dataclasses
import json
import re
from pathlib import Path

import pytest

from nram_bench.errors import InputError
from nram_bench.experiments.external import score
from nram_bench.machine.batch import StepLimit
from nram_bench.machine.model_file import model_to_bytes
from nram_bench.registry import Registry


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
    assert (record.fit, record.solved, record.robust) == (False, False, True)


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
