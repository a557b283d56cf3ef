"""The published results, from wherever the package is installed."""

import csv
import re

import pytest

import nram_bench
from nram_bench import published
from nram_bench.reports.output import render
from nram_bench.reports.report import build_report
from tests.reports.synthetic import rate, record, runs, store


@pytest.fixture
def shipped(tmp_path, monkeypatch):
    search = {"name": "search", "settings": {"search": {"candidates": 5}}}
    experiments = {
        "leaderboard": [*runs(2, 2, **search), record("swap", **search), record(name="gradient")],
        "textbook": [*runs(3, 3, **search), record("registers", **search)],
        "ablations": [record(name="no noise", settings=rate(1))],
        "classics": [record("inversions", **search), record("own", **search)],
        "someone": [record(name="theirs", method="theirs", method_key="b" * 12)],
    }
    for name, records in experiments.items():
        report = build_report(nram_bench.load_results(store(tmp_path / "records" / name, records)))
        (folder := tmp_path / "results" / name).mkdir(parents=True)
        (folder / "runs.csv").write_text(render(report, "csv", folder / "runs.csv"), encoding="utf-8")
    monkeypatch.setattr(published, "FOLDER", tmp_path / "results")
    return experiments


def listed(cli, *arguments):
    status, output, messages = cli("report", *arguments, "--format", "csv")
    assert status == 0, messages
    return [
        " ".join([run["task"], run["recipe"], run["seed"]]) for run in csv.DictReader(output.splitlines())
    ]


def test_each_method_comes_from_one_experiment_and_no_run_counts_twice(cli, shipped, tmp_path):
    ours = [
        "copy gradient 0",
        "copy search 0",
        "copy search 1",
        "copy theirs 0",
        "swap search 0",
        "inversions search 0",
    ]
    assert listed(cli, "--published") == ours
    assert listed(cli, store(tmp_path / "mine", shipped["leaderboard"]), "--published") == ours
    assert listed(cli, "published:Ablations") == ["copy no noise 0"]
    assert cli("report", "--published")[1].startswith("Leaderboard")


def test_a_task_outside_the_leaderboard_comes_only_when_it_is_wanted(cli, shipped, tmp_path):
    assert listed(cli, "--published", "--task", "Registers") == ["registers search 0"]
    assert "registers search 0" in listed(cli, store(tmp_path / "mine", [record("registers")]), "--published")


def test_ones_own_row_stands_beside_the_real_ones(cli):
    for seed in range(3):
        nram_bench.score(lambda memory: memory, "copy", name="idle", seed=seed, out="runs")
    table = cli("report", "runs", "--published", "--task", "copy")[1]
    assert len(re.findall(r"^copy .* idle +external .* 0 of 3", table, re.MULTILINE)) == 1
    for method in ("search", "gradient", "lstm", "transformer"):
        assert len(re.findall(rf"^copy .* {method} +150 CPU seconds ", table, re.MULTILINE)) == 1


def test_a_published_model_is_explained_and_run_by_name(cli):
    assert "write(" in cli("explain", "published:Copy")[1]
    memory = ("--memory", "3 5 6 0 0 0 0 0", "--steps", 4)
    assert cli("exec", "published:leaderboard/copy", *memory)[1].split()[3:5] == ["5", "6"]
    assert nram_bench.load_model("published:clean/swap").task == "swap"


def test_a_tasks_name_alone_stands_for_the_leaderboards_model():
    assert published.model_file("published:copy") == published.model_file("published:leaderboard/copy")
    theirs = published.model_file("published:leaderboard/gradient/copy")
    assert theirs == published.FOLDER / "leaderboard/models/gradient/copy.safetensors"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("explain published:cpy", "Did you mean 'copy'"),
        ("explain published:claen/copy", "Did you mean 'clean'"),
        ("explain published:clean/../../leaderboard/models/sort", "Unknown published model"),
        ("report published:nothing", "Unknown published experiment"),
        ("report", "or --published"),
        ("verify", "or --published"),
        ("report published:held-back --seconds 5 --format csv", "one row per run"),
    ],
)
def test_a_mistake_is_named(cli, arguments, message):
    status, output, messages = cli(*arguments.split())
    assert (status, output) == (2, "")
    assert message in messages


def test_the_version_is_printed(cli):
    assert cli("--version") == (0, f"nram-bench {nram_bench.__version__}\n", "")
