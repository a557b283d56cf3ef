"""The leaderboard suite by suite, with the stricter scores and the programs' sizes."""

import pandas as pd

from nram_bench.analysis.columns import MEASURES
from nram_bench.analysis.leaderboard import Leaderboard
from nram_bench.reports import cells
from nram_bench.reports.report import Report
from nram_bench.reports.table import MISSING, Cell, Row, Table, format_number
from nram_bench.reports.tables import define_table, ranking

_SCORES = ("solved", "robust", "clean")


@define_table("suites", place=15, needs=ranking.NEEDS, is_usual=lambda report: report.is_contest)
def make_suites(report: Report) -> Table | None:
    board = report.leaderboard
    if not board:
        return None
    rows = []
    for suite, tasks in board.suites.items():
        for label in board.entrants.index:
            runs = board.runs[(board.runs["entrant"] == label) & board.runs["task_label"].isin(tasks)]
            values = {"tasks run": Cell(f"{runs['task_label'].nunique()} of {len(tasks)}")}
            values |= {score: _count_tasks(board, label, tasks, score) for score in _SCORES}
            solutions = runs[runs[report.score].fillna(False)]
            values |= {name.replace("_", " "): _format_median(solutions[name]) for name in MEASURES}
            rows.append(Row({"suite": suite, "method": label}, values))
    notes = [
        *ranking.list_warnings(report, board),
        "A task counts for a score if more than half of its runs have it. A dash was not run or not scored.",
        cells.explain_measures(report.score),
    ]
    return Table("Scores by suite", rows, notes)


def _count_tasks(board: Leaderboard, label: str, tasks: list[str], score: str) -> Cell:
    scored = board.get_cells(label, tasks, f"{score}_runs")
    passed = board.get_cells(label, tasks, score)
    return Cell(str((2 * passed > scored).sum())) if scored.any() else MISSING


def _format_median(values: pd.Series) -> Cell:
    return MISSING if values.isna().all() else Cell(format_number(values.median()))
