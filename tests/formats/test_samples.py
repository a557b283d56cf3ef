"""Files that earlier releases wrote. Never edit or replace one: a new format gets a new folder."""

import csv
import io
import json
import shutil
from pathlib import Path

import pytest
import safetensors.numpy

from nram_bench.analysis.models import Finder
from nram_bench.analysis.results import load_results
from nram_bench.evaluation.scores import score_model
from nram_bench.machine import model_file
from nram_bench.registry import Registry
from nram_bench.reports import cells
from nram_bench.reports.output import render
from nram_bench.reports.report import build_report
from nram_bench.storage import records, upgrade
from nram_bench.storage.identity import built_in_task_key
from nram_bench.storage.record_files import read_record
from nram_bench.verification.findings import Findings
from nram_bench.verification.tables import check_tables
from nram_bench.verification.verify import verify

HERE = Path(__file__).parent


def name_of(path):
    return path.relative_to(HERE).as_posix()


RECORDS = sorted(path for path in HERE.rglob("*.json") if path.stem not in ("speed", "timings"))


def test_the_current_formats_have_samples():
    current = HERE / f"v{records.FORMAT}"
    assert {read_record(path).record.format for path in RECORDS if current in path.parents} == {
        records.FORMAT
    }
    assert (current / "bundle" / "runs.csv").exists()
    assert {path.stem for path in HERE.glob(f"v{model_file.FORMAT}/*.safetensors")} >= {"mlp", "rnn", "lstm"}


@pytest.mark.parametrize("path", RECORDS, ids=name_of)
def test_a_record_opens_with_every_value_that_it_holds(path):
    def holds(opened, written):
        if isinstance(written, dict):
            return all(holds(opened[key], value) for key, value in written.items())
        if isinstance(written, list):
            return all(holds(*pair) for pair in zip(opened, written, strict=True))
        return opened == written

    assert holds(read_record(path).record.model_dump(mode="json"), json.loads(path.read_text()))


@pytest.mark.parametrize("path", sorted(HERE.glob("v1/*.safetensors")), ids=name_of)
def test_a_model_opens_and_still_solves_its_task(path):
    registry = Registry()
    model = registry.model(path.with_name(read_record(path.with_suffix(".json")).record.model))
    assert (model.controller.name, model.task) == (path.stem, "access")
    scores = score_model(model, registry.task("access"), registry.backend("numba"))
    assert (scores.fit, scores.solved) == (True, True)


@pytest.mark.parametrize("path", sorted(HERE.glob(f"v{model_file.FORMAT}/*.safetensors")), ids=name_of)
def test_a_model_is_still_written_as_its_sample_was(path):
    written = model_file.model_to_bytes(Registry().model(path))
    tensors, sample = safetensors.numpy.load(written), safetensors.numpy.load_file(path)
    assert {name: value.tolist() for name, value in tensors.items()} == {
        name: value.tolist() for name, value in sample.items()
    }


@pytest.mark.parametrize("path", sorted(HERE.rglob("runs.csv")), ids=name_of)
def test_a_runs_csv_opens_with_every_cell_that_it_holds_and_can_be_written_again(path, tmp_path):
    def read(text):
        rows = csv.DictReader(io.StringIO(text, newline=""))
        return {row["key"]: row for row in rows}

    again = render(build_report(load_results(path)), "csv", path.with_name("other.csv"))
    written, opened = read(path.read_text("utf-8")), read(again)
    assert opened.keys() == written.keys()
    for key, row in written.items():
        filled = {name.removeprefix("run."): cell for name, cell in row.items() if cell and name != "format"}
        assert {name: opened[key][name] for name in filled} == filled
    (tmp_path / "runs.csv").write_text(again, encoding="utf-8")
    assert render(build_report(load_results(tmp_path)), "csv", tmp_path / "other.csv") == again


def test_old_records_and_their_bundle_say_the_same_of_their_runs():
    from_records = load_results(HERE / "v1" / "runs").runs.set_index("key")
    from_csv = load_results(HERE / "v1" / "bundle").runs.set_index("key").loc[from_records.index]
    inferred = [
        "attempt_limits",
        "uses_backend",
        "cost_stated",
        "stopped_early",
        "recipe_label",
        "machine.steps",
    ]
    assert from_csv[inferred].fillna("").values.tolist() == from_records[inferred].fillna("").values.tolist()
    assert any(str(steps).startswith("one of") for steps in from_records["machine.steps"])


def test_the_earliest_files_get_the_keys_of_what_was_built_in():
    runs = load_results(HERE / "v1" / "mlp.json", HERE / "v1" / "earliest").runs
    assert list(runs["task_key"]) == list(map(built_in_task_key, runs["task"]))
    assert {*runs["method_key"], *runs["backend_key"]} == {"r1"}
    assert all(built_in_task_key(task) == key for task, key in upgrade._FIRST_KEYS["task"].items())


@pytest.mark.parametrize("path", sorted(HERE.glob("v*/speed.json")), ids=name_of)
def test_timings_open_with_every_time_that_they_hold(path):
    times = [entry[name] for entry in json.loads(path.read_text()) for name in ("seconds", "trained_seconds")]
    assert list(load_results(path).speed["seconds"]) == times


@pytest.mark.parametrize("folder", sorted(HERE.glob("v*")), ids=name_of)
def test_everything_passes_verify(folder):
    findings = verify([folder], Finder())
    assert findings.failures == []
    assert findings.checked["models, scored again"] == len(list(folder.rglob("*.safetensors")))
    assert findings.checked["tables, against their runs.csv"] == len(
        [*folder.glob("bundle/tables/*.md"), *folder.glob("bundle/tables/*.tex")]
    )


@pytest.mark.parametrize(
    ("name", "figure", "forged"), [("summary.md", "0 of 1", "1 of 1"), ("cost.tex", "100", "10")]
)
def test_an_edited_figure_in_an_old_bundle_fails(tmp_path, name, figure, forged):
    shutil.copytree(
        HERE / "v1" / "bundle", tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.md", "*.tex")
    )
    text = (HERE / "v1" / "bundle" / "tables" / name).read_text("utf-8")
    (tmp_path / "tables" / name).write_text(text.replace(f" {figure} ", f" {forged} ", 1), "utf-8")
    check_tables(tmp_path / "runs.csv", findings := Findings())
    (failure,) = findings.failures
    assert f"{name}: it has" in failure


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"method": "search"}, "its settings are those of 'gradient'"),
        ({"recipe": {"name": "a", "machine": {"registers": 5}}}, "its machine.registers is 5"),
        ({"recipe": {"name": "a", "budget": {"updates": 99}}}, "but its budget is 99"),
        ({"task": "inversions", "task_key": "b" * 12, "model": None}, None),  # It was someone's own then.
    ],
)
def test_an_old_record_is_held_to_its_labels_and_its_budget(tmp_path, changes, problem):
    shutil.copy(HERE / "v1" / "mlp.safetensors", tmp_path)
    (tmp_path / "run.json").write_text(
        json.dumps(json.loads((HERE / "v1" / "mlp.json").read_text()) | changes)
    )
    failures = verify([tmp_path], Finder()).failures
    assert problem in failures[0] if problem else not failures


@pytest.mark.parametrize(("note", "failures"), [("Rates have a Wilson 95% interval.", 0), ("It is 90%.", 4)])
def test_a_later_release_may_reword_a_note_but_not_change_its_figures(note, failures, monkeypatch):
    monkeypatch.setattr(cells, "RATES_NOTE", note)
    findings = Findings()
    check_tables(HERE / "v2" / "bundle" / "runs.csv", findings)
    assert len(findings.failures) == failures
    assert any("words around" in reason for reason in findings.unchecked) == (not failures)
