"""Unlike things never pass for one another, and one run never counts twice."""

import pytest

from nram_bench.analysis.results import load_results
from nram_bench.analysis.selection import select
from nram_bench.errors import InputError
from nram_bench.reports.render.latex import abridge
from tests.reports.synthetic import rate, record, runs, store
from tests.reports.test_tables import rows_of, table_of

OTHER = "b" * 12


def counts(folder, records, label):
    summary = load_results(store(folder, records)).summary
    return {name: (k, n) for name, k, n in summary[[label, "solved", "runs"]].to_numpy()}


def test_recipes_are_not_compared_across_an_edit_of_their_task(tmp_path):
    records = [
        *runs(0, 6, task="mine"),
        *runs(6, 6, task="mine", task_key=OTHER, name="idea", settings=rate(1)),
    ]
    assert counts(tmp_path, records, "task_label") == {"mine @aaaaaa": (0, 6), "mine @bbbbbb": (6, 6)}
    with pytest.raises(InputError, match="is another task"):
        table_of(tmp_path, records, "baseline", baseline="default")


def test_only_the_built_in_task_stands_beside_the_papers(tmp_path):
    records = [record("merge", task_key=OTHER), record("copy")]
    table = table_of(tmp_path, records, "paper")
    solved = {row["task"]: row["solved"] for row in rows_of(tmp_path, records, "paper")}
    assert (solved["copy"], solved["merge"]) == ("1 of 1 (21–100%)", "–")
    assert table.notes[-1] == "Left out, as not the built-in task: merge @bbbbbb."
    assert [keys["task"] for keys, _ in abridge(table).rows] == ["copy"]


def test_an_old_run_of_a_built_in_task_is_known_by_its_name(tmp_path):
    records = [*runs(3, 3, old=True), *runs(0, 2, protocol=1, method_key="r3")]
    assert counts(tmp_path, records, "method_label") == {"gradient r1": (3, 3), "gradient r3": (0, 2)}
    assert set(load_results(tmp_path).runs["task_label"]) == {"copy"}


def test_an_old_run_of_ones_own_task_is_not_taken_for_a_run_of_a_later_one(tmp_path):
    records = [*runs(3, 3, task="mine", old=True), *runs(0, 2, task="mine", protocol=1)]
    assert counts(tmp_path, records, "task_label") == {"mine @old": (3, 3), "mine @aaaaaa": (0, 2)}


def test_an_old_run_is_not_replaced_by_a_run_of_a_changed_built_in_task(tmp_path):
    records = [record("merge", solved=False, old=True), record("merge", task_key=OTHER)]
    assert counts(tmp_path, records, "task_label") == {"merge": (0, 1), "merge @bbbbbb": (1, 1)}


def test_an_old_task_is_not_taken_for_a_later_built_in_one_of_its_name(tmp_path):
    records = [record("sort", old=True), record("sort", solved=False)]
    assert counts(tmp_path, records, "task_label") == {"sort": (0, 1), "sort @old": (1, 1)}


def test_old_runs_of_edited_source_stay_apart(tmp_path):
    records = [record("mine", old=True), record("mine", solved=False, old=True, code="edited")]
    assert sorted(counts(tmp_path, records, "recipe_label").values()) == [(0, 1), (1, 1)]


def test_revisions_of_a_method_are_not_pooled(tmp_path):
    records = [record(old=True, solved=False), record(seed=1, method_key="r2")]
    assert counts(tmp_path, records, "method_label") == {"gradient r1": (0, 1), "gradient r2": (1, 1)}


@pytest.mark.parametrize(("kind", "name"), [("method", "gradient"), ("backend", "numba"), ("task", "copy")])
def test_a_plug_in_with_a_built_ins_name_is_marked_even_alone(tmp_path, kind, name):
    results = load_results(store(tmp_path, [record(**{f"{kind}_key": OTHER})]))
    assert list(results.runs[f"{kind}_label"]) == [f"{name} @bbbbbb"]
    assert "is not the built-in one" in results.notes[0]
    assert len(select(results, kind, [f"{name} @bbbbbb"]).runs) == 1
