"""What the tables say."""

import json
import re
import shutil
import subprocess
import sys

import pytest

from nram_bench.analysis.results import load_results
from nram_bench.errors import InputError
from nram_bench.evaluation.scores import Errors
from nram_bench.reports import tables
from nram_bench.reports.output import render
from nram_bench.reports.report import build_report
from nram_bench.reports.summary import summary_text
from nram_bench.reports.table import Cell, Row, Table
from nram_bench.reports.tables import make_tables
from tests.reports import synthetic
from tests.reports.synthetic import failed, rate, record, report_on, runs, store


def table_of(folder, records, name, by=(), score="solved", baseline=None):
    return make_tables(build_report(load_results(store(folder, records)), by, score, baseline), [name])[name]


def rows_of(*arguments, **options):
    table = table_of(*arguments, **options)
    columns = table.keys | table.values
    return [dict(zip(columns, map(str, row), strict=True)) for row in zip(*columns.values(), strict=True)]


def test_the_summary_has_counts_intervals_budget_and_all_that_was_spent(tmp_path):
    budget = {"budget": {"updates": 5000, "attempts": 1, "attempt_updates": 3000}}
    records = [*runs(4, 9, settings=budget), failed(seed=9, settings=budget)]
    assert rows_of(tmp_path, records, "summary") == [
        {
            **{"task": "copy", "backend": "numba", "recipe": "default", "method": "gradient"},
            "budget": "3,000 updates (1 attempt)",
            **dict.fromkeys(("fit", "solved", "robust", "clean"), "4 of 10 (17–69%)"),
            **{"failed": "1", "updates per solution": "1,000", "seconds per solution": "2.5"},
        }
    ]


def test_a_search_has_no_budget_in_updates(tmp_path):
    settings = {"budget": {"updates": 0, "attempts": 30}, "search": {"candidates": 1000}}
    (row,) = rows_of(tmp_path, [record(settings=settings)], "summary")
    assert row["budget"] == "30 attempts (1,000 candidates per attempt)"


def test_a_missing_cell_differs_from_a_zero(tmp_path):
    records = [record(solved=False), record("swap", backend="torch"), record("registers", robust=None)]
    assert [row["robust"] for row in rows_of(tmp_path, records, "summary")][::2] == ["0 of 1 (0–79%)", "–"]
    copy = rows_of(tmp_path, records, "backends")[0]
    assert (copy["numba solved"], copy["numba seconds"], copy["torch solved"]) == (
        "0 of 1 (0–79%)",
        "> 1",
        "–",
    )


def test_cost_counts_search_and_is_unknown_for_a_model_from_elsewhere(tmp_path):
    search = runs(1, 2, name="a", settings={"search": {"candidates": 9}}, candidates=700, updates=0)
    external = record(name="b", method="external", recipe={"name": "b"}, updates=0, cpu_seconds=0, history=[])
    first, second = rows_of(tmp_path, [*search, external], "cost")
    assert (first["method"], first["candidates"], first["examples"]) == ("search", "1,400", "12,800")
    assert first["updates"] == "–"
    assert (second["method"], second["updates"], second["seconds"]) == ("external", "–", "–")


def test_the_papers_table_has_ten_tasks_and_the_errors_of_the_validated_model(tmp_path):
    errors = Errors(fuzzy={10: 0.02, 50: 0.25}, discrete={10: 0.5}, extrapolation_examples=64)
    chosen = record(
        "merge", seed=1, solved=False, validation=[0], errors=errors, fit_error=0.02, solved_error=0.5
    )
    rows = rows_of(tmp_path, [record("merge", validation=[0.1]), chosen, record("registers")], "paper")
    assert [row["task"] for row in rows][::3] == ["access", "reverse", "listk", "walkbst"]
    assert list(rows[8].values())[4:11] == ["1%", "weak", "hurts", "2%", "25%", "50%", "1 of 2 (9–91%)"]
    assert rows[8]["robust"] == "1 of 2 (9–91%)"
    assert rows[8]["seconds per solution"] == "2"
    assert rows[0]["discrete error"] == rows[0]["solved"] == "–"


def test_the_baseline_verdicts_are_corrected_and_flag_budgets(tmp_path):
    longer = {"budget": {"updates": 77_777_777}}
    records = [
        *runs(4, 20),
        *runs(18, 20, name="a", settings=rate(0.1)),
        *runs(12, 20, name="b", settings=rate(0.2)),  # Alone, this would have p = 0.022.
        *runs(0, 20, name="c", settings=rate(0.3)),
        *runs(20, 20, name="d", settings=longer),
        *runs(4, 20, name="e", settings=rate(0.4)),
    ]
    rows = rows_of(tmp_path, records, "baseline", baseline="Default")
    assert [row["verdict"] for row in rows] == [
        *("baseline", "better", "inconclusive", "inconclusive", "better (unequal budgets)", "inconclusive")
    ]
    assert rows[2]["p"] == "0.067"
    assert rows[1]["difference"].startswith("+70 (+40.")
    assert rows[1]["updates ratio"].startswith("0.222 (")
    assert rows[3]["updates ratio"] == "–"
    assert rows_of(tmp_path, records, "baseline", baseline="a")[1]["verdict"] == "worse"


def test_the_seconds_ratio_is_of_processor_time(tmp_path):
    records = [record(seconds=1, cpu_seconds=1), record(name="b", settings=rate(1), seconds=5, cpu_seconds=3)]
    assert rows_of(tmp_path, records, "baseline", baseline="default")[1]["seconds ratio"] == "3"


def test_compiling_and_testing_are_per_run(tmp_path):
    (row,) = rows_of(tmp_path, runs(2, 4), "cost")
    assert (row["compile seconds per run"], row["test seconds per run"]) == ("0.123", "0.25")


def test_a_repeated_timing_has_its_median(tmp_path):
    synthetic.store_benchmarks(tmp_path / "a.json", [synthetic.timing("torch", 10, s) for s in (1, 2, 9)])
    assert rows_of(tmp_path, [], "speed")[0]["torch"] == "2,000 (1×)"


def test_a_baseline_is_compared_only_on_its_own_task_and_backend(tmp_path):
    mine = {"name": "mine", "settings": rate(0.1)}
    records = [record(), record(**mine), record(backend="torch", **mine), record("swap", **mine)]
    table = table_of(tmp_path, records, "baseline", baseline="default")
    assert list(map(str, table.keys["recipe"])) == ["default", "mine"]
    assert "2 rows" in table.notes[-1]


def test_default_stands_for_the_methods_recipe_on_a_task_that_has_none_of_its_own(tmp_path):
    records = [record(task, "gradient", settings=rate(1)) for task in ("copy", "swap")]
    records += [record("copy"), record("swap", "mine")]
    rows = rows_of(tmp_path, records, "baseline", baseline="default")
    assert [row["recipe"] for row in rows if row["verdict"] == "baseline"] == ["default", "gradient"]


def test_an_ambiguous_baseline_is_refused_until_its_key_is_given(tmp_path):
    records = [record(settings=rate(0.1)), record(settings=rate(0.2))]
    with pytest.raises(InputError, match="could be"):
        table_of(tmp_path, records, "baseline", baseline="default")
    rows = rows_of(tmp_path, records, "baseline", baseline=records[1].recipe_key[:6])
    assert (rows[0]["recipe"], rows[0]["verdict"]) == ("default (optimizer.learning_rate=0.2)", "baseline")


def test_another_score_can_count_as_a_solution(tmp_path):
    (row,) = rows_of(tmp_path, [record(solved=False, fit=True)], "cost", score="FIT")
    assert (row["fit"], row["updates"]) == ("1 of 1 (21–100%)", "400")


def test_grouping_orders_by_a_setting_and_pools_nothing_more(tmp_path):
    records = [record(name=name, settings=rate(r)) for name, r in (("a", 10.0), ("b", 2.0))]
    records.append(record(name="c", settings=rate(2.0) | {"data": {"batch": 3}}))
    rows = rows_of(tmp_path, records, "summary", by=["learning_rate"])
    assert [(row["optimizer.learning_rate"], row["recipe"]) for row in rows] == [
        ("2", "b"),
        ("2", "c"),
        ("10", "a"),
    ]


def test_speed_ratios_stay_within_a_workload_and_a_processor(tmp_path):
    synthetic.store_benchmarks(tmp_path / "a.json", synthetic.timings())
    synthetic.store_benchmarks(tmp_path / "b.json", [synthetic.timing("theano", 10, 1e-9)], cpu="Another")
    rows = rows_of(tmp_path, [], "speed")
    assert [(row["M"], row["numba"], row["torch:eager"], row["theano"]) for row in rows[:3]] == [
        ("10", "–", "–", "1e-06 (1×)"),
        ("10", "1 (1×)", "40 (40×)", "–"),
        ("32", "32.8 (1×)", "1,311 (40×)", "–"),
    ]


@pytest.mark.parametrize("width", [80, 100, 120])
def test_a_narrow_terminal_gets_every_word_within_its_width(width):
    wide, narrow = summary_text(synthetic.study()), summary_text(synthetic.study(), width)
    assert max(map(len, narrow.splitlines())) <= width < max(map(len, wide.splitlines()))
    assert {word.strip("():") for word in wide.split() if word.strip("-")} <= {
        w.strip("():") for w in narrow.split()
    }


def test_clean_is_counted_only_over_the_runs_that_have_it(tmp_path):
    records = [record(), record(seed=1, clean=False), record(seed=2, clean=None), record("swap", clean=None)]
    mixed, predictor = rows_of(tmp_path, records, "summary", score="clean")
    assert (mixed["solved"], mixed["clean"]) == ("3 of 3 (44–100%)", "1 of 2 (9–91%, 1 not scored)")
    assert mixed["updates per solution"] == "800"
    assert predictor["clean"] == predictor["seconds per solution"] == "–"


def test_a_timed_run_shows_its_budget_and_the_methods_own_counters(tmp_path):
    recipe = {"name": "guess", "budget": {"seconds": 20.0, "attempts": 0}}
    records = runs(2, 3, method="guess", recipe=recipe, updates=0, attempts=2)
    for attempt in (attempt for each in records for attempt in each.history):
        attempt.counters = {"moves": 5}
    assert rows_of(tmp_path, records, "summary")[0]["budget"] == "20 CPU seconds"
    (cost,) = rows_of(tmp_path, records, "cost")
    assert (cost["counted moves"], cost["updates"]) == ("15", "–")


@pytest.mark.parametrize("hardware", [{"cpu": "Faster"}, {"accelerator": "Some GPU"}, {"threads": 2}, None])
def test_seconds_from_unequal_hardware_are_marked(tmp_path, hardware):
    timed = {"budget": {"seconds": 9.0}}
    records = [record(settings=timed), record(name="idea", settings=timed | rate(0.1), hardware=hardware)]
    records.append(record(settings=timed, backend="torch", hardware=hardware))
    baseline, backends = (
        table_of(tmp_path, records, n, baseline="default") for n in ("baseline", "backends")
    )
    marks = [baseline.values[name][1].detail for name in ("verdict", "seconds ratio", "updates ratio")]
    assert marks == (["unequal hardware", "unequal hardware", ""] if hardware else [""] * 3)
    for table in (baseline, backends):
        assert ("different processors" in " ".join(table.notes)) == bool(hardware)
    assert ("hardware" in backends.values) == bool(hardware)


def test_a_row_that_mixes_processors_says_so(tmp_path):
    table = table_of(tmp_path, [record(), record(seed=1, hardware={"cpu": "Faster"})], "summary")
    assert table.notes[0] == "Rows whose seconds come from several processors, GPUs or thread counts: 1."


def test_two_gpus_are_two_columns_of_the_speed_table(tmp_path):
    timings = [
        synthetic.timing("torch", 10, s, device="cuda", accelerator=n) for n, s in (("A", 1), ("B", 2))
    ]
    synthetic.store_benchmarks(tmp_path / "a.json", timings)
    (row,) = rows_of(tmp_path, [], "speed")
    assert (row["torch cuda (A)"], row["torch cuda (B)"]) == ("1,000 (1×)", "2,000 (2×)")


def test_the_notes_quote_the_papers_rates_for_its_best_and_for_random_settings(tmp_path):
    notes = " ".join(table_of(tmp_path, [record()], "paper").notes)
    assert "best settings about 11% of seeds converged" in notes
    assert "random settings it was about 1 in 100" in notes


def test_seconds_are_of_cpu_in_every_table(tmp_path):
    records = [record(seconds=70, cpu_seconds=7), record(backend="torch", seconds=70, cpu_seconds=7)]
    made = make_tables(report_on(tmp_path, records), ["leaderboard", "summary", "paper", "backends", "cost"])
    for name, table in made.items():
        seconds = [h for h in table.values if h in ("seconds", "seconds per solution", "numba seconds")]
        assert {cell.text for heading in seconds for cell in table.values[heading]} - {"–"} == {"7"}, name
    assert made["cost"].values["wall-clock seconds"][0].text == "70"


def test_the_cpu_seconds_of_a_row_that_mostly_waited_are_not_compared(tmp_path):
    records = [record(), record(name="b", settings=rate(1), seconds=50, cpu_seconds=0.1, waited_seconds=49.9)]
    assert (
        rows_of(tmp_path, records, "baseline", baseline="default")[1]["seconds ratio"] == "– (mostly waited)"
    )
    assert [row["wall-clock seconds per solution"] for row in rows_of(tmp_path, [], "summary")] == ["–", "50"]


def test_a_null_score_is_left_out_of_n_and_its_note_stands_under_the_table(tmp_path):
    records = [
        record(fit=None, notes={"fit": "the memory is too large"}),
        record(seed=1, robust=False, notes={"robust": "its test did not end"}, ended_by="wall_seconds"),
    ]
    table = table_of(tmp_path, records, "summary")
    assert str(table.values["fit"][0]) == "1 of 1 (21–100%, 1 not scored)"
    assert "In 1 run, fit is not scored: the memory is too large." in table.notes
    assert "In 1 run, robust failed: its test did not end." in table.notes
    assert "wall-clock limit ended before their CPU seconds were spent: 1." in table.notes[0]


def test_the_size_of_programs_is_the_median_over_the_solutions(tmp_path):
    records = [record(seed=gates, live_gates=gates, step_share=gates / 100) for gates in (4, 5, 30)]
    records += [record(solved=False, live_gates=1, step_share=1), record("swap", protocol=1)]
    (row,) = rows_of(tmp_path, records, "programs")
    assert (row["task"], row["live gates"], row["step share"]) == ("copy", "5", "0.05")


def test_a_counter_may_be_a_fraction_and_have_any_name(tmp_path):
    records = [*runs(1, 2), record("swap")]
    for each in records[:2]:
        each.history[0].counters = {"api.dollars": 0.125}
    assert [row["counted api.dollars"] for row in rows_of(tmp_path, records, "cost")] == ["0.25", "–"]
    text = render(report_on(tmp_path, []), "csv")
    assert "counted" not in text
    (tmp_path / "runs.csv").write_text(text, encoding="utf-8")
    assert list(load_results(tmp_path / "runs.csv").summary["counted api.dollars"]) == [0.25, 0]


def test_a_new_table_is_one_function(tmp_path, monkeypatch):
    tables.list_tables()
    monkeypatch.setattr(tables, "_DEFINED", dict(tables._DEFINED))
    monkeypatch.setattr(tables, "list_tables", tables.list_tables.__wrapped__)

    @tables.define_table("seeds", place=0)
    def make_seeds(report):
        return Table(
            "Seeds",
            [Row(group["names"], {"n": Cell(str(group["runs"]))}) for _, group in report.groups.iterrows()],
        )

    report = report_on(tmp_path, runs(1, 2))
    assert render(report, "md").startswith("### Seeds")
    assert "tab:nram-seeds" in render(report, "latex", tables=["Seeds"])


NEW_SCORES = """
import sys
import pydantic
from nram_bench.evaluation import scores

scores.Scores = pydantic.create_model(
    "Scores",
    __base__=scores.Scores,
    tidy=(bool | None, pydantic.Field(None, description="short")),
    lines=(int | None, pydantic.Field(None, description="its length")),
)
from nram_bench.analysis.results import load_results
from nram_bench.reports.output import render
from nram_bench.reports.report import build_report
from nram_bench.reports.summary import summary_text

report = build_report(load_results(sys.argv[1]), score="tidy")
print(render(report, "terminal", tables=["summary", "programs"]), render(report, "csv"))
print("imported:", {"scipy.stats", "matplotlib"} & set(sys.modules))
"""


def test_a_new_score_is_one_field_and_the_summary_imports_nothing_slow(tmp_path):
    (tmp_path / "run.json").write_text(json.dumps(record().model_dump() | {"tidy": True, "lines": 417}))
    (tmp_path / "runs.csv").write_text(render(report_on(tmp_path / "a", [record(seed=1)]), "csv"), "utf-8")
    shutil.rmtree(tmp_path / "a")
    output = subprocess.check_output(
        [sys.executable, "-X", "utf8", "-c", NEW_SCORES, tmp_path], encoding="utf-8"
    )
    assert re.search(r"clean +tidy +updates", output)
    assert re.search(r"1 not scored\) +– +– +417\n", output)
    assert ",tidy,lines," in output
    assert "imported: set()" in output
