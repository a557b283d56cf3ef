"""A runs.csv says what its records say, also after a spreadsheet."""

import csv
import io
import json

import pandas as pd
import pytest

from nram_bench.analysis.columns import as_text
from nram_bench.analysis.results import load_results
from nram_bench.errors import InputError
from nram_bench.reports.output import render
from nram_bench.reports.render.plots import draw_plots
from nram_bench.reports.report import build_report
from tests.reports import synthetic
from tests.reports.synthetic import ODD_NAME, record, store


def report_on(*paths):
    return build_report(load_results(*paths), baseline="default")


def tables(report):
    return render(report, "md")


def grid_of(report):
    return list(csv.reader(io.StringIO(render(build_report(report.results), "csv"), newline="")))


def write(folder, grid, start="", encoding="utf-8", **dialect):
    with (folder / "runs.csv").open("w", newline="", encoding=encoding) as file:
        file.write(start)
        csv.writer(file, **dialect).writerows(grid)
    return folder


def as_a_spreadsheet(cell, decimal="."):
    """Numbers and truth values as Excel saves them."""
    if cell in ("true", "false"):
        return cell.upper()
    try:
        return f"{float(cell):.10G}".replace(".", decimal)
    except ValueError:
        return cell


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return store(tmp_path_factory.mktemp("records"), synthetic.study())


@pytest.fixture(scope="module")
def expected(folder):
    return tables(report_on(folder))


@pytest.fixture(scope="module")
def original(folder):
    return grid_of(report_on(folder))


@pytest.fixture
def grid(original):
    return [list(row) for row in original]


def test_it_gives_the_same_tables_frames_and_lines(tmp_path, folder, grid, expected):
    first, second = report_on(folder), report_on(write(tmp_path, grid))
    assert len(grid) == 1 + len(synthetic.study())
    assert tables(second) == expected
    assert grid_of(second) == grid
    pd.testing.assert_frame_equal(first.results.errors, second.results.errors)
    lines = [
        [
            str(line.get_xydata().tolist())
            for f in draw_plots(r).values()
            for axes in f.axes
            for line in axes.lines
        ]
        for r in (first, second)
    ]
    assert lines[0] == lines[1] != []


def test_beside_its_records_it_adds_nothing(tmp_path, folder, grid, expected):
    assert tables(report_on(write(tmp_path, grid), folder)) == expected


@pytest.mark.parametrize(("delimiter", "decimal"), [(",", "."), (";", ","), ("\t", ",")])
def test_it_survives_a_spreadsheet(tmp_path, grid, expected, delimiter, decimal):
    header, *rows = ([*reversed(row), "", ""] for row in grid)
    rows = [[as_a_spreadsheet(cell, decimal) for cell in row] for row in reversed(rows)]
    edited = [[name.upper() for name in header], *rows[:3], [""] * len(header), [], *rows[3:]]
    write(tmp_path, edited, "My results\r\n\r\n", "utf-8-sig", delimiter=delimiter)
    assert tables(report_on(tmp_path)) == expected


def test_two_files_joined_end_to_end_are_read(tmp_path, grid, expected):
    assert tables(report_on(write(tmp_path, grid[:9] + grid[:1] + grid[9:]))) == expected


@pytest.mark.parametrize(
    "name",
    [ODD_NAME, "+1", "-x", "@SUM(A1)", "'quoted", "1e-3", "0.10", "3-4", "true", "mar-1", "50%", "#N/A"],
)
def test_a_name_that_a_spreadsheet_would_act_on_is_marked_as_text(tmp_path, name):
    header, row = grid_of(build_report(load_results(store(tmp_path / "r", [record(name=name)]))))
    assert row[header.index("recipe")] == f"'{name}"
    assert list(load_results(write(tmp_path, [header, row]) / "runs.csv").runs["recipe"]) == [name]


@pytest.mark.parametrize("name", ["default", "NA", "None", 'a, "b";\nc', "a\r\nb\rc", "größe 名"])
def test_other_names_are_written_and_read_as_they_are(tmp_path, name):
    header, row = grid_of(build_report(load_results(store(tmp_path / "r", [record(name=name)]))))
    assert row[header.index("recipe")] == name
    assert list(load_results(write(tmp_path, [header, row]) / "runs.csv").runs["recipe"]) == [name]


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        *(("updates", cell) for cell in ("1,200", "2.5", "-1", "")),
        *(("seconds", cell) for cell in ("nan", "1e999", "#VALUE!")),
        ("solved", "maybe"),
        ("solved", ""),
        ("status", "running"),
        ("fit_error", "5%"),
        ("discrete_errors", "1..999999999999=0"),
        ("validation", "[0 nan]"),
        ("budget.updates", "100,000"),
        ("format", "3"),
        ("budget.updates", "5"),
        ("settings", "[]"),
        ("clean", "0.5"),
        ("counters", '{"moves": "many"}'),
        ("recipe_key", ""),
    ],
)
def test_a_bad_cell_is_named(tmp_path, grid, column, cell):
    grid[2][grid[0].index(column)] = cell
    with pytest.raises(InputError, match=f"runs.csv, line 3: {column} is"):
        load_results(write(tmp_path, grid))


def test_a_name_that_was_retyped_in_one_row_does_not_split_the_rows(tmp_path, grid):
    grid[2][grid[0].index("backend")] = "Numba."
    with pytest.raises(InputError, match=r"line 3: backend is 'Numba\.', but 'numba' above"):
        load_results(write(tmp_path, grid))


def test_a_short_row_a_lost_column_and_another_table_are_refused(tmp_path, grid):
    with pytest.raises(InputError, match="line 3 has 20 cells"):
        load_results(write(tmp_path, [*grid[:2], grid[2][:20]]))
    with pytest.raises(InputError, match="lacks the column 'format'"):
        load_results(write(tmp_path, [row[:-1] for row in grid]))
    with pytest.raises(InputError, match="no header"):
        load_results(write(tmp_path, [["a", "b"], [1, 2]]) / "runs.csv")


def test_only_the_chosen_run_keeps_a_curve_and_it_is_thinned(tmp_path):
    records = synthetic.runs(2, 2, attempts=10, points=50)
    grid = grid_of(build_report(load_results(store(tmp_path / "r", records))))
    curves = load_results(write(tmp_path, grid) / "runs.csv").curves
    assert (len(curves), set(curves["seed"]), curves["updates"].max()) == (200, {0}, 50_000)


def test_it_keeps_any_methods_settings_counters_and_scores(tmp_path):
    own = {"guess": {"depth": 3, "word": "1,5", "greedy": False, "weights": {"a": 0.5}}}
    guess = record(method="guess", method_key="1e5" + "0" * 9, settings=own, clean=None, found_seconds=1.5)
    guess.history[0].counters = {"moves": 7}
    first = load_results(store(tmp_path / "r", [guess, record(seed=1)]))
    second = load_results(write(tmp_path, grid_of(build_report(first))) / "runs.csv")
    frames = (each.runs.drop(columns=["source", "curve"]).map(as_text) for each in (first, second))
    pd.testing.assert_frame_equal(*frames)
    (row,) = second.summary.query("method == 'guess'").to_dict("records")
    assert [row[f"guess.{name}"] for name in ("depth", "word", "greedy", "weights.a")] == [
        3,
        "1,5",
        False,
        0.5,
    ]
    assert (row["counted moves"], row["clean"]) == (7, None)


def test_settings_of_every_kind_come_back_exactly_even_from_a_spreadsheet(tmp_path):
    own = {
        "Fillers": ["x - r1", "x", ""],
        "texts": {"a.b": "1", "": " padded ", "none": "", "line": "a\r\nb", "True": "true"},
        "nothing": None,
        "nested": [[1, 2.0], {"k": []}],
        "third": 1 / 3,
        "large": 2**70,
        "prompt": "words " * 40_000,
    }
    made = record(method="guess", settings={"guess": own})
    path = tmp_path / "runs.csv"
    path.write_bytes(render(build_report(load_results(store(tmp_path / "r", [made]))), "csv").encode())
    assert json.loads(load_results(path).runs["settings"][0]) == made.recipe
    header, row = csv.reader(io.StringIO(path.read_bytes().decode(), newline=""))
    write(tmp_path, [header, map(as_a_spreadsheet, row)])
    assert json.loads(load_results(path).runs["settings"][0]) == made.recipe


def test_two_tasks_whose_names_differ_in_case_alone_are_both_read(tmp_path):
    grid = grid_of(build_report(load_results(store(tmp_path / "r", [record("Sum"), record("sum")]))))
    assert list(load_results(write(tmp_path, grid) / "runs.csv").runs["task"]) == ["Sum", "sum"]


@pytest.mark.parametrize("column", ["task_key", "saw_description", "settings"])
def test_a_file_that_lost_a_later_column_is_not_taken_for_an_old_one(tmp_path, grid, column):
    place = grid[0].index(column)
    with pytest.raises(InputError, match=f"lacks the column '{column}'"):
        load_results(write(tmp_path, [row[:place] + row[place + 1 :] for row in grid]))


@pytest.mark.parametrize("text", [".", "..", ",", "%"])
def test_a_setting_of_punctuation_alone_is_text(tmp_path, text):
    stored = store(tmp_path / "r", [record(settings={"mine": {"folder": text}})])
    folder = write(tmp_path, grid_of(build_report(load_results(stored))))
    assert list(load_results(folder / "runs.csv").runs["mine.folder"]) == [text]
