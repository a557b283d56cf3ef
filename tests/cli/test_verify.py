"""`nram-bench verify`: true results pass, and each kind of edit fails and names its run."""

import csv
import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import nram_bench
from nram_bench.config.resolved import settings_key
from nram_bench.evaluation import scores
from nram_bench.reports.bundle import publish
from nram_bench.reports.report import build_report
from nram_bench.storage.identity import code_key, file_hash
from nram_search import Search

METHODS = """
from pathlib import Path

import numpy as np

import nram_bench

Path("imported").touch()


class Guess(nram_bench.Method):
    name = "guess"

    def attempt(self, problem, rng):
        while True:
            text = f"if r1 == 0:\\n    r1 = read(0)\\nelse:\\n    write({rng.randint(3)}, read(r1)); halt"
            yield nram_bench.compile_program(text)


class Drift(nram_bench.Method):
    name = "drift"

    def attempt(self, problem, rng):
        while True:
            yield lambda memory, shift=rng.randint(1, 8): np.roll(memory, shift, axis=1)
"""
SMALL = {"extends": "none", "name": "default", "machine": {"registers": 3, "steps": [0, 4]}}
SOLVED = {"solved": True, "solved_error": 0.0}


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    """`guess` solves `access`. Two updates do not solve `swap`, nor does `drift`, a timed predictor."""
    folder = tmp_path_factory.mktemp("originals")
    (folder / "methods.py").write_text(METHODS)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        nram_bench.run("access", method="methods.py:Guess", seconds=20, seeds="0-1", out="runs")
        nram_bench.run("swap", method="methods.py:Drift", seconds=0.3, out="runs")
        nram_bench.run("swap", recipe=SMALL, updates=2, out="runs")
        report = build_report(nram_bench.load_results("runs"), score="robust", seconds=15)
        publish(report, Path("bundle"), (), ["tasks"], ["svg"])
    (folder / "imported").unlink()
    return folder


@pytest.fixture
def verify(cli, originals, tmp_path):
    shutil.copytree(originals, tmp_path, dirs_exist_ok=True)

    def call(*arguments, status=0):
        ended, output, messages = cli("verify", *arguments)
        assert (ended, messages) == (status, ""), output
        return output.partition("FAILED:")[2] if status else output

    return call


def edit(pattern, **changes):
    """The first such record, with changes that may be functions of the old value."""
    path = min(Path("runs").glob(f"{pattern}-*.json"))
    record = json.loads(path.read_text())
    record |= {name: new(record[name]) if callable(new) else new for name, new in changes.items()}
    path.write_text(json.dumps(record))
    return record


def edit_row(method, **changes):
    rows = list(csv.DictReader(Path("bundle/runs.csv").read_text().splitlines()))
    (row := next(row for row in rows if row["method"] == method)).update(changes)
    with Path("bundle/runs.csv").open("w", newline="") as file:
        csv.writer(file).writerows([list(row), *(each.values() for each in rows)])
    return row


def faultless(errors):
    return errors | {"discrete": dict.fromkeys(errors["discrete"], 0)}


def validated(history):
    return [attempt | {"validation": [0, 0, 0, 0]} for attempt in history]


def test_true_results_pass_and_what_was_not_checked_is_said(verify):
    assert "3  models, scored again" in (output := verify("runs", "--list"))
    assert "1  runs with no model here" in output
    assert f"key {edit('swap/drift')['key']}" in output
    assert "18  tables, against their runs.csv" in verify("bundle", "runs")


@pytest.mark.parametrize(
    ("run", "changes", "problem"),
    [
        ("swap/drift", {"solved": True}, "solved is true, but its solved_error is"),
        ("swap/drift", {"fit": True}, "fit is true"),
        ("swap/drift", {"fit": True, "fit_error": 0}, "fit_error is 0, but its errors by size"),
        ("swap/drift", {"robust": True}, "robust is true"),
        ("swap/drift", {"clean": True}, "clean, but not robust"),
        ("access/guess", {"errors": lambda e: e | {"robust": {5: 0}}}, "no error for size 50"),
        (
            "swap/drift",
            {"robust": True, "errors": lambda e: e | {"robust": {5: 0}}},
            "robust, but not solved",
        ),
        (
            "swap/drift",
            {"solved": None, "notes": {"solved": "too few"}},
            "solved is missing, but its solved_",
        ),
        ("swap/drift", {"robust": None}, "no robust score, and no note"),
        ("swap/default", {"clean": None}, "clean is missing, but its model gets false"),
        ("access/guess", {"live_gates": 1}, "its live_gates is 1, but its model has"),
        ("swap/drift", SOLVED, "solved_error is 0, but its errors by size"),
        ("swap/drift", SOLVED | {"errors": faultless}, "on validation"),
        ("swap/default", SOLVED | {"errors": faultless, "history": validated}, "but its model gets false"),
        ("swap/default", {"history": validated}, "its validation errors begin"),
        ("access/guess", {"status": "failed"}, "but it failed"),
        ("access/guess", {"history": []}, "never had a candidate"),
        ("access/guess", {"cpu_seconds": lambda seconds: seconds / 2}, "but its attempts took"),
        ("access/guess", {"found_seconds": 30}, "after its end"),
        ("access/guess", {"seed": 7}, "another seed"),
        ("access/guess", {"task": "merge"}, "is not the 'merge' here"),
        ("access/guess", {"stopped_early": True}, "its attempts say otherwise"),
        ("access/guess", {"method": "drift"}, "not those that its recipe_key stands for"),
        ("access/guess", {"method": "external"}, "made attempts here"),
        ("access/guess", {"recipe": lambda old: old | {"budget": {"seconds": 1}}}, "recipe_key stands for"),
    ],
)
def test_an_edited_record_fails(verify, run, changes, problem):
    record = edit(run, **changes)
    (failure,) = (
        line for line in verify(f"runs/{run.split('/')[0]}", status=1).splitlines() if " key " in line
    )
    assert record["key"] in failure
    assert problem in failure


def forge(pattern, settings=(), **changes):
    """Edit a record and its settings, and make its recipe's key fit them."""
    record = edit(pattern, **changes)
    for key, value in dict(settings).items():
        section, name = key.split(".")
        record["recipe"][section][name] = value
    key = settings_key(record["method"], record["recipe"], record["asked_settings"])
    edit(pattern, recipe=record["recipe"], recipe_key=key)


def spend(name, amount):
    """Changes after which the run's first attempt took all this."""
    return {name: amount, "history": lambda old: [old[0] | {name: amount}, *(a | {name: 0} for a in old[1:])]}


@pytest.mark.parametrize(
    ("run", "settings", "changes", "problem"),
    [
        ("swap/default", {"budget.updates": 1}, {}, "it made 2 updates, but its budget is 1"),
        ("access/guess", {}, spend("cpu_seconds", 60), "it took 60 CPU seconds, but its budget is 20"),
        ("access/guess", {}, spend("cpu_seconds", 21) | {"found_seconds": None}, "it took 21 CPU seconds"),
        ("swap/drift", {}, spend("cpu_seconds", 60), "it took 60 CPU seconds"),
        ("swap/drift", {"budget.validations": 1}, spend("validations", 5), "it made 5 validations"),
        ("swap/default", {"machine.registers": 2}, {}, "its machine.registers is 2, but its model's is 3"),
        ("swap/default", {"machine.controller": "lstm"}, {}, "its machine.controller is lstm"),
        ("swap/default", {"machine.hidden": []}, {}, "its machine.hidden is []"),
        ("swap/default", {"machine.gates": ["read", "write"]}, {}, "machine.gates are not its model's"),
        ("swap/default", {"machine.repeat": 10**12}, {}, "machine.gates are not its model's"),
        ("swap/default", {}, {"method": "search", "method_key": code_key(Search)}, "'search' does not take"),
    ],
)
def test_a_run_that_overspent_or_is_mislabelled_fails_with_its_key_mended_too(
    verify, run, settings, changes, problem
):
    forge(run, settings, **changes)
    assert problem in verify(min(Path("runs").glob(f"{run}-*.json")), status=1)


def test_one_run_that_was_made_twice_in_one_second_passes(verify):
    original = edit("access/guess")
    shutil.copytree("runs/access", "first")
    edit("access/guess", **spend("cpu_seconds", 2 * original["cpu_seconds"]))
    assert "differ from its copy's" in verify("first", "runs/access", status=1)
    edit("access/guess", test_seconds=original["test_seconds"] + 0.001)
    verify("first", "runs/access")


def test_a_test_that_did_not_end_is_not_tried_again(verify, monkeypatch):
    unfinished = dict.fromkeys(("robust", "fit"), scores.NOT_ENDED)
    untested = {"robust": False, "clean": False, "fit": False, "fit_error": None, "notes": unfinished}
    edit("access/guess", **untested, errors=lambda errors: {"discrete": errors["discrete"]})
    monkeypatch.setattr(scores._FinalTest, "test_robust", lambda test: pytest.fail("It would never end."))
    assert "1  models, scored again" in verify(min(Path("runs/access").glob("*.json")))


def test_an_edited_runs_csv_fails(verify):
    row = edit_row("drift", solved="TRUE")
    assert f"key {row['key']} in bundle/runs.csv: solved is true" in verify("bundle", status=1)
    assert "differ from its copy's" in verify("bundle", "runs", status=1)


def test_the_tables_are_not_held_against_another_csv_beside_them(verify):
    lines = Path("bundle/runs.csv").read_text().splitlines()
    Path("bundle/one.csv").write_text("\n".join(lines[:2]))
    assert "tables/" not in verify("bundle")


def test_a_dropped_run_or_an_edited_table_fails(verify):
    table = Path("bundle/tables/leaderboard.tex")
    table.write_text(table.read_text().replace("2 of 2", "3 of 3"))
    assert verify("bundle", status=1).count("tables/") == 1
    lines = Path("bundle/runs.csv").read_text().splitlines()
    Path("bundle/runs.csv").write_text("\n".join(line for line in lines if "drift" not in line))
    assert "tables/summary.md: it has" in verify("bundle", status=1)


@pytest.mark.parametrize("place", ["runs/access", "bundle/models"])
def test_a_swapped_or_missing_model_fails_even_if_the_new_one_is_right(verify, place):
    model = min(Path(place).glob("*.safetensors"))
    nram_bench.save_model(nram_bench.get_task("access").reference(), model)
    assert "is not the file that was scored" in verify(place.removesuffix("/models"), status=1)
    model.unlink()
    assert "missing or damaged" in verify(place.removesuffix("/models"), status=1)


def test_a_swapped_model_fails_with_its_hash_mended_too(verify):
    shutil.copy(
        min(Path("runs/swap").glob("*.safetensors")), model := Path("bundle/models/access.safetensors")
    )
    row = edit_row("guess", model_hash=file_hash(model.read_bytes()))
    assert f"{row['key']} in bundle/runs.csv: its model was trained on 'swap'; fit is" in verify(
        "bundle", status=1
    )


def test_a_run_that_is_copied_to_another_seed_fails_beside_the_original(verify):
    record = edit("swap/default")
    key = record["key"].replace("-0", "-1")
    Path(f"runs/swap/later-{key}.json").write_text(json.dumps(record | {"key": key, "seed": 1}))
    (failure,) = (line for line in verify("runs/swap", status=1).splitlines() if " key " in line)
    assert f"key {key}" in failure
    assert "its validation errors begin" in failure


def test_a_damaged_record_fails(verify):
    min(Path("runs/swap").glob("*.json")).write_text("{")
    assert "it is damaged" in verify("runs/swap", status=1)


@pytest.mark.parametrize("place", ["runs", "bundle"])
def test_reruns_repeat_timed_and_counted_runs(verify, place):
    output = verify(place, "--rerun", 4, "--plugin", "methods.py:Guess,methods.py:Drift")
    assert output.count(": the same;") == 4
    assert "runs with no model" not in output


def test_a_schedule_is_told_truly_in_runs_csv_and_can_be_repeated_from_it(cli, verify):
    choices = {"registers": [3, 4], "machine.steps": [[1, 1], [2, 1]], "learning_rate": [0.25]}
    short = {"attempt_updates": 1, "validation.examples": 8}
    nram_bench.run(
        "swap", recipe={"extends": "none", "schedule": choices}, overrides=short, updates=6, out="varied"
    )
    assert cli("report", "varied", "--where", "learning_rate=0.25", "--out", "varied.csv")[0] == 0
    assert list(nram_bench.load_results("varied.csv").runs["machine.registers"]) == ["one of [3, 4]"]
    assert ": the same;" in verify("varied.csv", "--rerun", 1)


def test_only_a_rerun_exposes_a_forgery_that_agrees_with_itself(verify):
    edit("swap/drift", **SOLVED, errors=faultless, history=validated)
    verify("runs/swap")
    failure = verify("runs/swap", "--rerun", 1, "--plugin", "methods.py:Drift", status=1)
    assert "solved is true, but its rerun gets false" in failure


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"provenance": lambda old: old | {"cpu": "Other"}}, "gradient runs from another kind of processor"),
        ({"method_key": "r1"}, "the method 'gradient' at r1"),
        ({"start_key": "c" * 12}, "started from a model"),
        ({"method": "methods.py:Guess"}, "cannot be set up"),
        ({"backend": "methods.py:Guess"}, "cannot be set up"),
        ({"task": "methods.py:Guess"}, "not installed"),
        ({"task": "guess", "task_key": "a", "task_source": "methods.py:Guess"}, "as it was run is not here"),
        ({"settings": {"optimizer.name": "methods.py:Guess"}}, "is never run"),
        ({"protocol": 1}, "reruns under protocol 1"),
    ],
)
def test_a_run_that_cannot_be_repeated_is_reported_and_no_code_that_it_names_is_run(verify, changes, reason):
    forge("swap/default", **changes, model=None)
    output = verify("runs/swap", "--rerun", 2)
    assert reason in output
    assert "Only 0 of the 2" in output
    assert not Path("imported").exists()


def test_stated_seconds_and_outside_predictors_are_reported_as_not_checked(verify):
    nram_bench.score(lambda memory: memory, "swap", name="idle", seed=0, seconds=3, out="scored")
    output = verify("scored", "--rerun", 1).partition("Not checked:")[2]
    assert "1  runs with stated seconds" in output
    assert "1  scores of outside predictors" in output


SKETCH = """
import pydantic

import nram_bench


class Sketch(nram_bench.Method):
    name = "sketch"

    class Settings(pydantic.BaseModel):
        fillers: list[str] = ["n - 1", "n + n"]
        weights: dict[int, float] = {2: 1 / 3, 10: 1e300}
        cap: float = float("inf")

    def attempt(self, problem, rng):
        for filler in problem.settings.fillers:
            yield f"def solve(n):\\n    return {filler}"
        return "done"


def double(n: int) -> int:
    return 2 * n
"""


@pytest.fixture(scope="module")
def typed_runs(tmp_path_factory):
    """Runs on a file with one wrong label and a built-in task's name, and on a function."""
    folder = tmp_path_factory.mktemp("typed")
    (folder / "mine.py").write_text(SKETCH)
    (folder / "data").mkdir()
    rows = [f"{n},{2 * n}\n" for n in range(60)]
    (folder / "data/sort.csv").write_text("n,twice\n61,5\n" + "".join(rows[:40]))
    (folder / "data/test.csv").write_text("n,twice\n" + "".join(rows[40:]))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        tasks = [nram_bench.load_task("data/sort.csv", "data/test.csv"), "mine.py:double"]
        recipe = {"name": "two\r\nlines"}
        results = nram_bench.run(tasks, recipe=recipe, method="mine.py:Sketch", seconds=20, out="runs")
        assert [result.record.solved for result in results] == [True, True]
        publish(
            build_report(nram_bench.load_results("runs")), Path("bundle"), ["summary"], ["tasks"], ["svg"]
        )
    return folder


@pytest.fixture
def verify_typed(cli, typed_runs, tmp_path):
    shutil.copytree(typed_runs, tmp_path, dirs_exist_ok=True)

    def call(*arguments, status=0):
        ended, output, messages = cli("verify", *arguments)
        assert (ended, messages) == (status, ""), output
        return output

    return call


def test_a_bundle_of_files_and_functions_is_rerun_with_its_exact_settings(verify_typed):
    output = verify_typed("bundle", "--rerun", 2, "--plugin", "mine.py:Sketch,mine.py:double")
    assert output.count(": the same;") == 2
    assert "2  models, against their source code" in output


def test_a_file_is_found_by_itself_and_a_function_only_when_it_is_given(verify_typed, monkeypatch):
    monkeypatch.chdir("runs")
    output = verify_typed(".")
    assert "1  models, scored again" in output
    assert "The function mine.py:double as it was run is not here" in output


def test_a_file_that_has_moved_or_changed_is_named_and_is_no_evidence_against_its_run(verify_typed):
    shutil.move("data", "elsewhere")
    assert "The file data/sort.csv or data/test.csv is missing" in verify_typed("runs/sort")
    assert "1  models, scored" in verify_typed(
        "runs/sort", "--plugin", "elsewhere/test.csv,elsewhere/sort.csv"
    )
    shutil.copytree("elsewhere", "data")
    Path("data/test.csv").write_text("n,twice\n100,200\n")
    output = verify_typed("runs/sort")
    assert "has changed" in output
    assert "scored again" not in output


def test_a_model_whose_source_code_says_something_else_fails_even_without_its_task(verify_typed):
    path = min(Path("runs/double").glob("*.safetensors"))
    model = nram_bench.load_model(path)
    nram_bench.save_model(replace(model, source=model.source.replace("n + n", "n * n")), path)
    edit("double/two", model_hash=file_hash(path.read_bytes()))
    assert "does not do what its source code says" in verify_typed("runs/double", status=1)
