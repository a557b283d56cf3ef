"""The leaderboard, and the grid behind it."""

import pandas as pd

from nram_bench.analysis.groups import has_unequal_hardware
from nram_bench.analysis.leaderboard import Leaderboard
from nram_bench.reports import cells
from nram_bench.reports.report import Report
from nram_bench.reports.table import MISSING, Cell, Row, Table, join_details
from nram_bench.reports.tables import define_table

NEEDS = "runs from scratch that no callback stopped"
_MOST_ACROSS = 4  # More methods than this stand across only if the tasks outnumber them.


@define_table("leaderboard", place=10, needs=NEEDS, is_usual=lambda report: report.is_contest)
def make_leaderboard(report: Report) -> Table | None:
    board = report.leaderboard
    if not board:
        return None
    score = report.score
    budgets = list_budgets(board, report.seconds)
    is_divided = (board.entrants["rivals"] < len(board.entrants)).any()
    rows = []
    for label, entrant in board.entrants.iterrows():
        label = str(label)
        values = {
            f"{suite} tasks": count_tasks(board, label, tasks, score) for suite, tasks in board.suites.items()
        }
        values[f"runs {score}"] = Cell(cells.describe_rate(entrant, score).text)
        values["seconds per solution"] = cells.describe_cost(entrant, "cpu_seconds", score)
        values |= cells.describe_waiting(entrant, score)
        budget, *others = {cell.text for cell in budgets[label].values()}
        values["budget"] = Cell(
            "varies by task" if others else budget, cells.describe_sooner(entrant["stopped_sooner"])
        )
        if has_unequal_hardware(board.runs):
            values["processor"] = _name_processor(board.runs[board.runs["entrant"] == label])
        if is_divided:
            values["rank"] = Cell(f"{entrant['rank']} of {entrant['rivals']}", _name_division(entrant))
        rows.append(Row({"method": label}, values))

    ranking = (
        "A row is one method with one set of settings. "
        f"A task counts if more than half of its runs are {score}. "
        "Rows are ranked by those tasks, and then by seconds."
    )
    if board.tasks != board.ranked_tasks:
        ranking += " The rank, the runs and the seconds leave the other tasks out."
    if board.entrants["is_weighted"].any():
        ranking += " Where a row has more seeds on some tasks, its seconds weigh every task alike."
    if is_divided:
        ranking += " Each is ranked only among the rows of its kind."
    return Table("Leaderboard", rows, [*list_warnings(report, board), ranking, cells.explain_costs(score)])


@define_table("grid", place=20, needs=NEEDS, is_usual=lambda report: report.is_contest)
def make_grid(report: Report) -> Table | None:
    board = report.leaderboard
    if not board:
        return None
    found = {key: describe_result(group, report.score) for key, group in board.cells.iterrows()}
    methods = list(board.entrants.index)
    rows = []
    if has_methods_across(board):
        for task in board.tasks:
            rows.append(
                Row({"task": task}, {method: found.get((method, task), MISSING) for method in methods})
            )
    else:
        for method in methods:
            rows.append(
                Row({"method": method}, {task: found.get((method, task), MISSING) for task in board.tasks})
            )
    legend = (
        f"Each cell has the runs that count as {report.score}, and CPU seconds per solution, failed runs "
        "included. With none, “>” gives all that was spent. A dash was not run or not scored."
    )
    budgets = cells.explain_budgets(list_budgets(board, report.seconds))
    return Table("Task by method", rows, [*list_warnings(report, board), legend, *budgets])


def has_methods_across(board: Leaderboard) -> bool:
    """The shorter side of the grid runs across."""
    return len(board.entrants) <= max(len(board.tasks), _MOST_ACROSS)


def describe_result(group: pd.Series, score: str) -> Cell:
    """One cell of the grid."""
    rate = cells.describe_rate(group, score)
    if rate == MISSING:
        return MISSING
    cost = cells.describe_cost(group, "cpu_seconds", score)
    seconds = "" if cost == MISSING else f"{cost.text} s"
    return Cell(rate.text, join_details(seconds, cost.detail, cells.describe_sooner(group["stopped_sooner"])))


def list_budgets(board: Leaderboard, within: float | None) -> dict[str, dict[str, Cell]]:
    """By entrant and task."""
    budgets: dict[str, dict[str, Cell]] = {label: {} for label in board.entrants.index}
    for (label, task), (_, group) in zip(board.cells.index, board.cells.iterrows(), strict=True):
        budgets[label][task] = cells.describe_budget(group, within)
    return budgets


def list_warnings(report: Report, board: Leaderboard) -> list[str]:
    warnings = []
    if has_unequal_hardware(board.runs):
        warnings.append(
            "Warning: these seconds come from different or unknown processors, GPUs or thread counts, so the "
            "compute is not equal and the order may be due to that."
        )
    budgets = {budget for by_task in list_budgets(board, None).values() for budget in by_task.values()}
    if len(budgets) > 1 and not report.seconds:
        warnings.append("Warning: the budgets differ, so the compute is not equal.")
    if board.entrants["mostly_waited"].any():
        warnings.append(
            "A row that mostly waited, as for a server or a GPU, had more than its CPU seconds. Such rows "
            "are ranked apart, by their tasks and then by wall-clock seconds."
        )
    if left_out := len(report.runs) - len(board.runs):
        warnings.append(f"Runs that are left out, as started from a model or stopped early: {left_out:,}.")
    return warnings


def count_tasks(board: Leaderboard, label: str, tasks: list[str], score: str) -> Cell:
    """How many of these tasks count for an entrant."""
    own = board.get_cells(label, tasks, f"{score}_runs")
    scored = (own > 0).sum()
    if not scored:
        return MISSING
    absent = f"{len(tasks) - len(own)} not run" if len(own) < len(tasks) else ""
    unscored = f"{len(own) - scored} not scored" if scored < len(own) else ""
    solved = board.get_cells(label, tasks, "solved_at").count()
    return Cell(f"{solved} of {len(tasks)}", join_details(absent, unscored))


def _name_division(entrant: pd.Series) -> str:
    return join_details(
        f"protocol {entrant['protocol']}",
        "saw the description" if entrant["saw_description"] else "",
        "mostly waited" if entrant["mostly_waited"] else "",
    )


def _name_processor(runs: pd.DataFrame) -> Cell:
    if runs["external"].all():
        return Cell("unknown")
    if has_unequal_hardware(runs):
        return Cell("several")
    run = runs.iloc[0]
    return Cell(run["accelerator"] or run["cpu"], f"{run['threads']} threads" if run["threads"] != 1 else "")
