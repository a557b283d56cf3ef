"""What the tables say."""

import subprocess
import sys

import pytest

from nram_bench.analysis.results import load_results
from nram_bench.errors import InputError
from nram_bench.evaluation.scores import Errors
from nram_bench.reports.output import tables_of
from nram_bench.reports.report import Report
from nram_bench.reports.summary import summary_text
from tests.reports import synthetic
from tests.reports.synthetic import failed, rate, record, runs, store


def table_of(folder, records, name, by=(), score="solved", baseline=None):
    return tables_of(Report(load_results(store(folder, records)), by, score, baseline), [name])[name]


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
            **{"failed": "1", "updates per solution": "1,000", "seconds per solution": "5"},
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
        "> 2",
        "–",
    )


def test_cost_counts_search_and_is_unknown_for_a_model_from_elsewhere(tmp_path):
    search = runs(1, 2, name="a", settings={"search": {"candidates": 9}}, candidates=700, updates=0)
    external = record(name="b", method="external", recipe={"name": "b"}, updates=0, seconds=0, history=[])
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
    assert rows[8]["seconds of one core per solution"] == "2"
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


def test_the_summary_imports_nothing_slow():
    code = "import sys, nram_bench.reports.summary; print({'scipy.stats', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_clean_is_counted_only_over_the_runs_that_have_it(tmp_path):
    records = [record(), record(seed=1, clean=False), record(seed=2, old=True), record("swap", clean=None)]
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


def test_the_notes_quote_the_papers_rates_and_our_own_settings(tmp_path):
    ours = {"curriculum": {"largest": 12}, "optimizer": {"gradient_noise": 0.25}}
    notes = " ".join(table_of(tmp_path, [record(name="paper", settings=ours)], "paper").notes)
    assert "about 11% of seeds converged, and about 1% without gradient noise" in notes
    assert "curriculum.largest 12 and gradient noise 0.25." in notes
