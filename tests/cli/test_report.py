"""`nram-bench report`."""

import json
from types import SimpleNamespace

import pytest

from nram_bench.reports.results import load_results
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
    assert line.split()[-3:] == ["1", "4,000", "20"]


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


def test_a_published_folder_gives_its_own_tables_again(report, tmp_path):
    runs = synthetic.store_reference(store(tmp_path / "runs", synthetic.runs(1, 3, task="access")), "access")
    synthetic.store_benchmarks(runs / "benchmarks.json", synthetic.timings())
    out = tmp_path / "results"
    (out / "tables").mkdir(parents=True)
    for name in ("README.md", "experiment.toml", "tables/mine.md", "tables/baseline.md"):
        (out / name).write_text("mine")
    options = ("--publish", out, "--table", "paper,speed", "--plot", "errors")
    report(runs, *options)
    assert files(out) == {
        *("README.md", "experiment.toml", "runs.csv", "timings.json", "models/access.safetensors"),
        *(f"tables/{name}" for name in ("mine.md", "paper.md", "paper.tex", "speed.md", "speed.tex")),
        "plots/errors.png",
    }
    assert (out / "README.md").read_text() == "mine"
    assert (out / "models/access.safetensors").read_bytes() == (runs / "access.safetensors").read_bytes()
    published = load_results(out)
    assert list(published.runs["model"]) == ["", "", "", str(out / "models/access.safetensors")]
    assert published.errors.query("test == 'fuzzy' and size == 50")[["seed", "error"]].values.tolist() == [
        [99, 0]
    ]
    before = {name: (out / name).read_bytes() for name in files(out)}
    assert str(tmp_path).encode() not in b"".join(before.values())
    report(out, *options)
    assert {name: (out / name).read_bytes() for name in files(out)} == before


def test_publishing_needs_models_unless_told_otherwise(report, refusal, runs, tmp_path):
    assert "--no-models" in refusal(runs, "--publish", "out", "--plot", "updates")
    report(runs, "--publish", "out", "--plot", "updates", "--no-models", "--baseline", "default")
    assert {"runs.csv", "tables/baseline.tex"} <= files(tmp_path / "out")
    assert not (tmp_path / "out" / "models").exists()


def test_only_a_model_file_is_published_as_a_model(refusal, tmp_path):
    (tmp_path / "diary.txt").write_text("Not a model.")
    runs = store(tmp_path / "runs", [record(model="../diary.txt")])
    assert "not readable" in refusal(runs, "--publish", tmp_path / "out")


def test_a_task_file_named_in_a_record_is_never_run(report, tmp_path):
    (tmp_path / "task.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    runs = store(tmp_path / "runs", [record(f"{tmp_path}/task.py:Task", model="model.safetensors")])
    assert "not installed" in report(runs, "--format", "html", "--plot", "errors", "--extrapolate").stdout
    assert not (tmp_path / "ran").exists()


def test_a_selection_never_replaces_the_file_that_it_came_from(report, refusal, runs, tmp_path):
    report(runs, "--out", "kept/runs.csv")
    assert "would drop 7 of the runs" in refusal("kept", "--task", "copy", "--out", "kept/runs.csv")
    assert len(load_results(tmp_path / "kept").runs) == len(synthetic.study())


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
        ("--score best", "Known: fit, robust, solved"),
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
