import functools
import json
from pathlib import Path

import pytest

TINY = Path(__file__).parents[1] / "runner" / "tiny.py"
RECIPE = ("--recipe", str(TINY.with_suffix(".toml")))


@pytest.fixture
def run(cli):
    return functools.partial(cli, "run")


def records(folder="runs"):
    return [json.loads(path.read_text()) for path in sorted(Path(folder).rglob("*.json"))]


def test_the_table_goes_to_standard_output_and_progress_to_standard_error(run):
    status, table, progress = run("--task", "Access", "--seeds", "4", "--updates", "3")
    (record,) = records()
    assert (status, record["task"], record["seed"], record["updates"]) == (0, "access", 4, 3)
    assert "access" in table
    assert "0 of 1" in table
    assert progress.startswith("[1/1] access on numba, gradient, seed 4: ")

    again = run("--task", "access", "--seed", "4", "--set", "updates=3", "--dtype", "FLOAT32")
    assert again == (0, table, "1 of 1 runs are stored already.\n")


def test_a_failed_run_is_counted_and_the_others_go_on(run):
    Path("experiment.toml").write_text("seeds = '0-9'\nupdates = 2")
    tasks = ("--task", f"{TINY}:Raises,{TINY}:Tiny")
    status, table, progress = run("experiment.toml", *tasks, *RECIPE, "--seeds", "1", "--out", "here")
    assert status == 0
    assert [(each["status"], each["seed"]) for each in records("here")] == [("failed", 1), ("finished", 1)]
    assert "raises" in table
    assert "failed. RuntimeError: no examples" in progress
    assert progress.endswith("1 of 2 runs failed. --retry-failed runs them again.\n")


def test_a_terminal_gets_bars_in_which_names_stay_text(run, monkeypatch):
    for name, value in {"FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": "200"}.items():
        monkeypatch.setenv(name, value)
    status, _, progress = run("--task", f"{TINY}:Tiny", *RECIPE, "--set", 'name="[/bold]\\u0007"')
    assert status == 0
    assert "━" in progress
    assert "[/bold]" in progress
    assert "\a" not in progress


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "Name a task with --task. Known: access"),
        (("absent.toml",), "absent.toml cannot be read"),
        (("--task", "copy", "--backend", "nmba"), "Did you mean 'numba'?"),
        (("--task", "copy", "--device", "cuda"), "has no device 'cuda'"),
        (("--task", "copy", "--threads", "0"), "number of threads"),
        (("--task", "copy", "--dtype", "int8"), "has no dtype 'int8'"),
        (("--task", "copy", "--seeds", "9-0"), "Write 0-9."),
        (("--task", "copy", "--set", "l2=nan"), "loss.l2 must be a finite number"),
    ],
)
def test_bad_input_gets_one_line(run, arguments, message):
    status, table, error = run(*arguments)
    assert (status, table, len(error.splitlines())) == (2, "", 1)
    assert message in error
    assert not Path("runs").exists()
