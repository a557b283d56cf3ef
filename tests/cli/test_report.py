"""`nram-bench report`."""

import json
from types import SimpleNamespace
from typing import Any

import numpy as np
import pytest
from pydantic import BaseModel

import nram_bench
from nram_bench.analysis.results import load_results
from tests.reports import synthetic
from tests.reports.synthetic import ODD_NAME, rate, record, store


@pytest.fixture
def report(cli):
    def call(*arguments):
        status, out, err = cli("report", *arguments)
        assert status == 0, err
        return SimpleNamespace(stdout=out, stderr=err)

    return call


@pytest.fixture
def refusal(cli):
    def call(*arguments):
        status, out, err = cli("report", *arguments)
        assert (status, out) == (2, "")
        return err.splitlines()[-1]

    return call


def files(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def runs(tmp_path):
    return store(tmp_path / "runs", synthetic.study())


def test_a_piped_table_has_each_row_on_one_line(report, runs):
    (line,) = (line for line in report(runs).stdout.splitlines() if ODD_NAME in line)
    assert line.split()[-3:] == ["1", "4,000", "10"]


@pytest.mark.parametrize(
    ("name", "start"), [("a/t.MD", "### "), ("t.csv", "task,"), ("t.tex", "% "), ("t.txt", "Success")]
)
def test_the_format_follows_the_suffix(report, runs, tmp_path, name, start):
    assert report(runs, "--out", name).stdout == ""
    assert (tmp_path / name).read_text(encoding="utf-8").startswith(start)


def test_options_pick_runs_and_a_table(report, runs):
    store(runs, [record(name="a, b", settings=rate(0.3))])
    options = ("--task", "Copy,merge", "--backend", "NUMBA", "--recipe", "a, b", "--recipe", "DEFAULT")
    text = report(
        runs, *options, "--where", "method=gradient", "--table", "Cost", "--format", "Markdown"
    ).stdout
    rows = [
        [cell.strip() for cell in line.split("|")[1:4]] for line in text.splitlines() if "gradient" in line
    ]
    assert rows == [["copy", "numba", "default"], ["copy", "numba", "a, b"], ["merge", "numba", "default"]]
    assert text.count("###") == 1


def test_a_damaged_record_is_named_and_blocks_publishing(report, refusal, runs, tmp_path):
    broken = next(runs.iterdir())
    broken.write_text("{")
    result = report(runs)
    assert broken.name in result.stderr
    assert "Damaged records that are not counted: 1." in result.stdout
    assert "must count every run" in refusal(runs, "--publish", "out", "--no-models")
    assert not (tmp_path / "out").exists()


def test_plots_are_saved_in_each_format(report, runs, tmp_path):
    report(runs, "--plots", "figures", "--plot", "errors", "--plot-format", "SVG,pdf")
    assert files(tmp_path / "figures") == {"errors.svg", "errors.pdf"}


def test_a_task_file_named_in_a_record_is_never_run(report, tmp_path):
    (tmp_path / "task.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    runs = store(tmp_path / "runs", [record(f"{tmp_path}/task.py:Task", model="model.safetensors")])
    assert "not installed" in report(runs, "--format", "html", "--plot", "errors", "--extrapolate").stdout
    assert not (tmp_path / "ran").exists()


def test_a_selection_never_replaces_the_file_that_it_came_from(report, refusal, runs, tmp_path):
    report(runs, "--out", "kept/runs.csv")
    assert "would drop 7 of the runs" in refusal("kept", "--task", "copy", "--out", "kept/runs.csv")
    assert len(load_results(tmp_path / "kept").runs) == len(synthetic.study())


ONCE = {"budget.attempts": 1}
GUESS = """
import nram_bench


class Guess(nram_bench.Method):
    name = "guess"

    def attempt(self, problem, rng):
        while True:
            text = f"if r1 == 0:\\n    r1 = read(0)\\nelse:\\n    write({rng.randint(3)}, read(r1)); halt"
            problem.log(guesses=1)
            yield nram_bench.compile_program(text)
"""

SMALL = """
from nram_tasks.access import Access


class Small(Access):
    train_sizes = range(2, 4)
    solved_sizes = (3, 5)
    robust_sizes = ()
"""


class Echo(nram_bench.Method):
    name = "echo"

    def attempt(self, problem, rng):
        yield np.copy


class Double(nram_bench.Method):
    name = "double"

    def attempt(self, problem, rng):
        yield "def solve(n):\n    return n + n"


class Silent(nram_bench.Method):
    name = "silent"

    class Settings(BaseModel):
        options: dict[str, Any] = {}

    def attempt(self, problem, rng):
        yield from ()


def test_methods_of_ones_own_are_reported_and_published_like_any(report, tmp_path):
    (tmp_path / "guess.py").write_text(GUESS)
    nram_bench.run("access", method="guess.py:Guess", seconds=20, seeds="0-4", out="runs")
    for task, method in (("swap", Echo), ("copy", Silent)):
        nram_bench.run(task, method=method, overrides=ONCE, out="runs")
    (row,) = (line for line in report("runs", "--method", "Guess").stdout.splitlines() if "numba" in line)
    assert row.split()[3:7] == ["guess", "20", "CPU", "seconds"]
    assert row.count("5 of 5") >= 3
    report("runs", "--publish", "out", "--plot", "seconds", "--out", "page.html")
    assert files(tmp_path / "out" / "models") == {"access.safetensors"}
    summary = load_results("out").summary.set_index("method")
    assert summary[["solved", "runs", "failed", "clean_runs"]].to_numpy().tolist() == [
        *([5, 5, 0, 5], [0, 1, 0, 1], [0, 1, 0, 0])
    ]
    assert summary.loc["guess", "counted guesses"] >= 5


def test_a_task_of_ones_own_is_given_as_a_plug_in(report, tmp_path):
    (tmp_path / "guess.py").write_text(GUESS)
    (tmp_path / "small.py").write_text(SMALL)
    nram_bench.run("small.py:Small", method="guess.py:Guess", seconds=20, out="runs")
    page = ("runs", "--format", "html", "--plot", "errors")
    assert "Give it with --plugin" in report(*page).stdout
    assert "<pre>" in report(*page, "--plugin", "small.py:Small").stdout


def test_the_page_has_the_program_for_a_file_of_examples_unless_that_has_changed(report, tmp_path):
    (tmp_path / "double.csv").write_text("n,twice\n" + "".join(f"{n},{2 * n}\n" for n in range(80)))
    nram_bench.run("double.csv", method=Double, overrides=ONCE, out="runs")
    page = ("runs", "--format", "html", "--plot", "seconds")
    assert "return n + n" in report(*page).stdout
    (tmp_path / "double.csv").write_text("n,twice\n1,3\n")
    assert "The file double.csv has changed." in report(*page).stdout


def test_a_numpy_number_is_the_same_setting_as_a_plain_one(tmp_path):
    for seed, factor in enumerate([2, np.int64(2)]):
        settings = {"silent.options.factor": factor}
        nram_bench.run("access", method=Silent, overrides=settings | ONCE, seeds=seed, out=tmp_path)
    assert list(load_results(tmp_path).summary["runs"]) == [2]


@pytest.mark.parametrize(
    ("suite", "tasks"), [("paper", ["copy"]), ("Textbook", ["sort"]), ("all", ["copy", "sort"])]
)
def test_a_suite_stands_for_those_of_its_tasks_that_were_run(report, tmp_path, suite, tasks):
    runs = store(tmp_path / "runs", map(record, ["sort", "registers", "copy"]))
    lines = report(runs, "--task", suite, "--format", "csv").stdout.splitlines()
    assert [line.split(",")[0] for line in lines[1:]] == tasks


def test_timings_alone_give_the_speed_table(report, tmp_path):
    (tmp_path / "speed.json").write_text(json.dumps(synthetic.timings()))
    assert "40 (40×)" in report(tmp_path).stdout
    assert "torch" not in report(tmp_path, "--backend", "numba", "--where", "memory_size=10").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--format pdf", "Unknown format 'pdf'"),
        ("--out report.xlsx", "does not say which format"),
        ("--out runs --format md", "not an ordinary file"),
        ("--table sumary", "Did you mean 'summary'"),
        ("--table speed", "needs JSON from pytest-benchmark"),
        ("--table baseline", "needs --baseline"),
        ("--baseline defualt", "Did you mean 'default'"),
        ("--baseline default --task registers", "No other recipe"),
        ("--score best", "Known: clean, fit, robust, solved"),
        ("--task copy,swap", "Nothing has task 'swap'. Present: copy, merge, registers"),
        ("--where learning_rate", "KEY=VALUE"),
        ("--where epsilon=1", "could be loss.epsilon or optimizer.epsilon"),
        ("--by optimizer.lerning_rate", "Did you mean 'optimizer.learning_rate'"),
        ("--by solved", "cannot be grouped by solved"),
        ("--plot errors", "--plots DIR"),
        ("--plots p --plot-format jpg", "Unknown plot format"),
        ("--plots p --plot scaling", "needs timings"),
        ("--format csv --table paper", "one row per run"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(refusal, runs, tmp_path, arguments, message):
    assert message in refusal(runs, *arguments.split())
    assert [path.name for path in tmp_path.iterdir()] == ["runs"]
