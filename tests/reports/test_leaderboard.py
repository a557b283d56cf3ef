"""Methods against each other, at equal compute."""

import pytest

from nram_bench.analysis.groups import feature_runs
from nram_bench.errors import InputError
from nram_bench.reports.render.plots import draw_plots
from nram_bench.reports.tables import make_tables
from tests.reports.synthetic import failed, rate, record, report_on


def timed(method, task, *found, budget=100, **fields):
    """A run for each time at which a solution was found. With None, the run spent its budget in vain."""
    return [
        record(
            task, method, seed, seconds is not None, method=method, method_key="b" * 12,
            settings={"budget": {"seconds": budget, "updates": 0}},
            **{"cpu_seconds": seconds or budget, "found_seconds": seconds or 1} | fields,
        )
        for seed, seconds in enumerate(found)
    ]  # fmt: skip


FIELD = [
    *timed("slow", "copy", 50, 60, 70),
    *timed("slow", "sort", 80, 90, None),
    *timed("fast", "copy", 1, 3, 20),
    *timed("fast", "sort", 2, None, None),
    *timed("fast", "swap", 4, None),
]


def shown(report, name):
    table = make_tables(report, [name])[name]
    columns = table.keys | table.values
    return [list(map(str, row)) for row in zip(*columns.values(), strict=True)], " ".join(table.notes)


def test_a_task_counts_if_most_runs_solve_it_and_failed_runs_cost(tmp_path):
    rows, notes = shown(report_on(tmp_path, FIELD), "leaderboard")
    assert rows == [
        ["slow", "1 of 2 (1 not run)", "1 of 1", "5 of 6", "90", "100 CPU seconds"],
        ["fast", "1 of 2", "0 of 1", "5 of 8", "69.5", "100 CPU seconds"],
    ]
    assert "Warning" not in notes


def test_the_grid_has_every_task_for_every_method(tmp_path):
    assert shown(report_on(tmp_path, FIELD), "grid")[0] == [
        ["copy", "3 of 3 (60 s)", "3 of 3 (8 s)"],
        ["swap", "–", "1 of 2 (104 s)"],
        ["sort", "2 of 3 (135 s)", "1 of 3 (202 s)"],
    ]


def test_seconds_cut_off_both_the_solutions_and_the_cost(tmp_path):
    report = report_on(tmp_path, FIELD, seconds=3)
    assert [row[:5] for row in shown(report, "leaderboard")[0]] == [
        ["fast", "1 of 2", "0 of 1", "3 of 8", "8"],
        ["slow", "0 of 2 (1 not run)", "0 of 1", "0 of 6", "> 18"],
    ]
    late = report.groups.query("method == 'slow'").iloc[0]
    assert list(late[["fit", "solved", "robust", "clean"]]) == [0] * 4
    assert late["discrete_errors"] == {}


def test_a_model_counts_from_when_it_was_found_or_else_from_the_runs_end(tmp_path):
    records = timed("a", "copy", 90, found_seconds=5) + timed("b", "copy", 90, found_seconds=None)
    assert shown(report_on(tmp_path, records, seconds=10), "grid")[0] == [
        ["copy", "1 of 1 (10 s)", "0 of 1 (> 10 s)"]
    ]


def test_only_runs_that_more_time_might_have_changed_are_marked_as_stopped_sooner(tmp_path):
    records = timed("a", "copy", 2, None, None, budget=10)
    records[2].history[0].validation = [0, 0]
    records += [*timed("b", "copy", None), failed(name="c", cpu_seconds=1)]
    report = report_on(tmp_path, records, seconds=50)
    assert [row[4] for row in shown(report, "summary")[0]] == [
        "50 CPU seconds (1 stopped sooner)",
        *["50 CPU seconds"] * 2,
    ]
    for name in ("summary", "leaderboard", "grid"):
        rows, notes = shown(report, name)
        assert str(rows).count("1 stopped sooner") == 1
        assert "with the full time: 1." in notes


def test_a_score_with_no_stated_cost_is_neither_free_nor_within_any_budget(tmp_path):
    records = timed("a", "copy", 9) + timed("external", "copy", 1, cpu_seconds=0, found_seconds=None)
    assert [(row[0], row[3]) for row in shown(report_on(tmp_path, records), "leaderboard")[0]] == [
        *(("a", "9"), ("external", "–"))
    ]
    rows, notes = shown(report_on(tmp_path, records, seconds=10), "grid")
    assert rows == [["copy", "1 of 1 (9 s)", "0 of 1"]]
    assert "no stated seconds, which count as unsolved: 1." in notes


@pytest.mark.parametrize(
    ("method", "options", "warning"),
    [
        ("b", {"hardware": {"cpu": "Faster"}}, "processors"),
        ("external", {}, "processors"),
        ("b", {"budget": 7}, "budgets differ"),
    ],
)
def test_unequal_compute_is_never_ranked_without_a_warning(tmp_path, method, options, warning):
    report = report_on(tmp_path, timed("a", "copy", 9) + timed(method, "copy", 1, **options))
    assert all(warning in shown(report, name)[1] for name in ("leaderboard", "grid"))
    assert ("Warning" in draw_plots(report, ["tasks"])["tasks"].get_suptitle()) == (warning == "processors")


def test_tasks_of_ones_own_and_assisted_runs_do_not_raise_a_method(tmp_path):
    records = timed("a", "copy", 9) + timed("b", "mine", 1) + timed("b", "yours", 1)
    records += timed("b", "swap", 1, start_key="c" * 12) + timed("b", "sort", 1, stopped_early=True)
    records += timed("b", "copy", 1, task_key="d" * 12)
    rows, notes = shown(report_on(tmp_path, records), "leaderboard")
    assert [row[:3] for row in rows] == [["a", "1 of 1", "–"], ["b", "–", "3 of 3"]]
    assert "started from a model or stopped early: 2." in notes


def test_fewer_seeds_on_a_hard_task_do_not_make_a_row_cheaper(tmp_path):
    records = timed("even", "copy", 2, 2, 2) + timed("even", "sort", None, None, None)
    records += timed("uneven", "copy", 3, 3, 3) + timed("uneven", "sort", None)
    table = make_tables(report_on(tmp_path, records), ["leaderboard"])["leaderboard"]
    assert [cell.text for cell in table.keys["method"]] == ["even", "uneven"]
    assert [cell.text for cell in table.values["seconds per solution"]] == ["102", "103"]
    assert "weigh every task alike" in " ".join(table.notes)


def test_a_namesake_on_one_task_does_not_split_a_methods_row(tmp_path):
    records = timed("a", "copy", 9) + timed("a", "swap", 9) + timed("a", "copy", 1, budget=5)
    rows, _ = shown(report_on(tmp_path, records), "leaderboard")
    assert [row[:2] for row in rows] == [
        ["a (budget.seconds=100), a", "2 of 2"],
        ["a (budget.seconds=5), a", "1 of 2 (1 not run)"],
    ]


def test_a_row_has_one_set_of_settings_on_all_its_tasks(tmp_path):
    def hinted(task):
        return record(task, "mine", method="mine", method_key="b" * 12, settings={"mine": {"hint": task}})

    rows, _ = shown(report_on(tmp_path, [hinted("access"), hinted("swap")]), "leaderboard")
    assert [row[:2] for row in rows] == [
        ["mine (mine.hint=access), mine", "1 of 2 (1 not run)"],
        ["mine (mine.hint=swap), mine", "1 of 2 (1 not run)"],
    ]


@pytest.mark.parametrize(
    ("difference", "label", "division"),
    [
        ({"saw_description": True}, "b (saw the description), b", "protocol 2, saw the description"),
        ({"seconds": 61, "waited_seconds": 60}, "b (mostly waited)", "protocol 2, mostly waited"),
        ({"hardware": {"device": "cuda"}}, "b, numba cuda (mostly waited)", "protocol 2, mostly waited"),
    ],
)
def test_a_row_with_more_than_examples_and_cpu_seconds_is_ranked_apart(tmp_path, difference, label, division):
    records = (
        timed("a", "copy", 9) + timed("b", "copy", 1, **difference) + timed("b", "swap", 1, **difference)
    )
    table = make_tables(report_on(tmp_path, records), ["leaderboard"])["leaderboard"]
    assert table.keys["method"][1].text == label
    assert list(map(str, table.values["rank"])) == ["1 of 1 (protocol 2)", f"1 of 1 ({division})"]


def test_rows_that_waited_are_ranked_by_the_wall_clock_and_a_shared_processor_is_no_waiting(tmp_path):
    records = timed("lean", "copy", 1, seconds=90, waited_seconds=89)
    records += timed("quick", "copy", 5, seconds=20, waited_seconds=15)
    records += timed("crowded", "copy", 7, seconds=70)
    table = make_tables(report_on(tmp_path, records), ["leaderboard"])["leaderboard"]
    columns = (
        table.keys["method"],
        *(table.values[f"{kind}seconds per solution"] for kind in ("", "wall-clock ")),
    )
    assert [[cell.text for cell in row] for row in zip(*columns, strict=True)] == [
        ["crowded", "7", "–"],
        ["quick (mostly waited)", "5", "20"],
        ["lean (mostly waited)", "1", "90"],
    ]


def test_protocols_are_ranked_apart_and_the_note_says_what_can_be_compared(tmp_path):
    records = (
        timed("a", "copy", 9, protocol=1) + timed("a", "swap", 9, protocol=1) + timed("a", "copy", 1, None)
    )
    rows, notes = shown(report_on(tmp_path, records + timed("b", "copy", 3)), "leaderboard")
    assert [(row[0], row[2], row[-1]) for row in rows] == [
        ("a, protocol 1", "2 of 2", "1 of 1 (protocol 1)"),
        ("b, protocol 2", "1 of 1", "1 of 2 (protocol 2)"),
        ("a, protocol 2", "1 of 2", "2 of 2 (protocol 2)"),
    ]
    assert "their solved can be compared" in notes


def test_every_suite_has_a_column_and_a_null_score_is_no_failure(tmp_path):
    records = timed("a", "copy", 9) + timed("a", "inversions", 9) + timed("a", "lis", 9)
    records[-1].solved = None
    table = make_tables(report_on(tmp_path, records), ["leaderboard"])["leaderboard"]
    assert [str(table.values[name][0]) for name in ("paper tasks", "classics tasks", "runs solved")] == [
        *("1 of 1", "1 of 2 (1 not scored)", "2 of 2")
    ]


def test_the_plot_rises_when_most_runs_of_a_task_have_a_solution(tmp_path):
    slow, fast = draw_plots(report_on(tmp_path, FIELD), ["tasks"])["tasks"].axes[0].lines
    assert slow.get_xydata().tolist()[1:] == [[60, 1], [90, 2], [100, 2]]
    assert fast.get_xydata().tolist()[1:] == [[3, 1], [100, 1]]


def test_the_plot_and_the_suites_say_what_was_not_run(tmp_path):
    report = report_on(
        tmp_path, [record("copy", "a"), record("gcd", "a"), record("copy", "b", settings=rate(2))]
    )
    (legend,) = draw_plots(report, ["tasks"])["tasks"].legends
    assert [text.get_text().strip() for text in legend.texts] == ["a, gradient", "b, gradient (not run on 1)"]
    assert shown(report, "suites")[0][-1][:4] == ["textbook", "b, gradient", "0 of 1", "–"]


def test_each_score_counts_the_tasks_of_a_suite_by_majority(tmp_path):
    def scored(task, seed, clean, gates):
        return record(task, seed=seed, robust=True, clean=clean, live_gates=gates, step_share=0.5)

    records = [scored("copy", 0, True, 3), scored("copy", 1, False, 5), scored("swap", 0, True, 10)]
    records.append(record("access", solved=False, robust=False, clean=False, live_gates=99, step_share=1))
    rows, _ = shown(report_on(tmp_path, records), "suites")
    assert rows == [["paper", "default, gradient", "3 of 3", "2", "2", "1", "5", "0.5"]]


def test_of_equally_validated_programs_the_smallest_stands_for_its_task(tmp_path):
    records = [record(live_gates=20), record(name="other", settings=rate(2), live_gates=4)]
    report = report_on(tmp_path, records)
    assert list(feature_runs(report.runs, report.groups)["recipe"]) == ["other"]


def test_a_small_program_of_a_row_that_fails_does_not_stand_for_its_task(tmp_path):
    wrong = record(name="other", settings=rate(2), live_gates=4, solved=False, validation=[0, 0])
    report = report_on(tmp_path, [record(live_gates=20), wrong])
    assert report.runs["validated"].all()
    assert list(feature_runs(report.runs, report.groups)["live_gates"]) == [20]


@pytest.mark.parametrize("seconds", [0, -1, float("nan"), float("inf")])
def test_seconds_must_be_positive(tmp_path, seconds):
    with pytest.raises(InputError, match="above 0"):
        report_on(tmp_path, FIELD, seconds=seconds)


def test_a_baselines_rows_do_not_pass_for_its_backends_work(tmp_path):
    theirs = record(name="theirs", method="transformer", method_key="b" * 12)
    tables = make_tables(
        report_on(tmp_path, [record(name="lstm", method="lstm", uses_backend=False), record("swap"), theirs])
    )
    said = "Runs of lstm do not use the backend that is named for them."
    assert {name for name in tables if said not in tables[name].notes} == {"leaderboard", "suites", "grid"}
