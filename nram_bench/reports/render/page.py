"""The HTML page: one file that needs no network and runs no script."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from matplotlib.figure import Figure

from nram_bench.analysis.columns import MEANINGS, SCORES
from nram_bench.analysis.groups import feature_runs
from nram_bench.analysis.leaderboard import Leaderboard
from nram_bench.errors import InputError, printable
from nram_bench.explain import explain
from nram_bench.reports import cells
from nram_bench.reports.render import TEMPLATES
from nram_bench.reports.render.figures import save_image
from nram_bench.reports.render.plots import draw_plots, draw_solved, draw_tasks
from nram_bench.reports.report import Report
from nram_bench.reports.table import MISSING, Cell, Table, format_count
from nram_bench.reports.tables import ranking

_PHONE_COLUMNS = 2


class _Square(NamedTuple):
    """One cell of the coloured grid."""

    cell: Cell = MISSING
    shade: str = ""
    tip: str = ""


class _Program(NamedTuple):
    run: pd.Series
    text: str = ""
    problem: str = ""  # Why it cannot be shown.


def format_page(report: Report, tables: Mapping[str, Table], plot_names: Sequence[str]) -> str:
    plots = draw_plots(report, plot_names)
    # The plot of seconds that opens the page, and its form for a phone.
    lead = narrow = None
    if report.leaderboard and "tasks" in plots:
        lead = plots.pop("tasks")
        narrow = draw_tasks(report, _PHONE_COLUMNS)
    elif report.leaderboard and "seconds" in plots:
        lead = plots.pop("seconds")
        narrow = draw_solved(report, "cpu_seconds", _PHONE_COLUMNS)
    jinja = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    jinja.filters |= {"printable": printable, "count": format_count, "percent": cells.format_percent}
    jinja.filters["embed"] = _embed
    return jinja.get_template("page.html").render(
        report=report,
        overview=report.leaderboard and _build_overview(report, report.leaderboard),
        meanings={score: MEANINGS[score] for score in SCORES},
        tables={name: table for name, table in tables.items() if name != "grid"},  # The page has its own.
        plots=plots,
        lead=lead,
        narrow=narrow,
        programs=[
            _explain_run(run, report) for _, run in feature_runs(report.runs, report.groups).iterrows()
        ],
    )


def _build_overview(report: Report, board: Leaderboard) -> dict[str, Any]:
    """The coloured grid, as a heading for each column and squares for each row, and its notes."""
    score = report.score
    squares = {key: _build_square(group, report) for key, group in board.cells.iterrows()}
    by_task = {}
    if len(board.tasks) > 1:
        totals = [
            ranking.count_tasks(board, label, board.ranked_tasks, score) for label in board.entrants.index
        ]
        by_task["tasks"] = [_Square(total, "total") for total in totals]
    for task in board.tasks:
        by_task[task] = [squares.get((label, task), _Square()) for label in board.entrants.index]
    across = ranking.has_methods_across(board)
    by_method = dict(zip(board.entrants.index, zip(*by_task.values(), strict=True), strict=True))
    return {
        "headings": list(by_method if across else by_task),
        "rows": by_task if across else by_method,
        "is_long": across and len(board.tasks) > 8,
        "has_totals": len(board.tasks) > 1,
        "warnings": ranking.list_warnings(report, board),
        "budgets": cells.explain_budgets(ranking.list_budgets(board, report.seconds)),
    }


def _build_square(group: pd.Series, report: Report) -> _Square:
    successes = group[report.score]
    runs = group[f"{report.score}_runs"]
    if not runs:
        return _Square()
    if successes in (0, runs):
        shade = "all" if successes else "none"
    else:
        shade = "most" if 2 * successes > runs else "few"
    tip = f"{cells.describe_rate(group, report.score)}, {cells.describe_budget(group, report.seconds)}"
    return _Square(ranking.describe_result(group, report.score), shade, tip)


def _explain_run(run: pd.Series, report: Report) -> _Program:
    try:
        model, task = report.finder.open_model(run)
        return _Program(run, explain(model, task, report.finder.registry).text)
    except (InputError, OSError) as error:
        return _Program(run, problem=str(error))


def _embed(figure: Figure) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(save_image(figure, 'svg')).decode()}"
