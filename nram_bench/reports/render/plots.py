"""The plots. A new one is a function and its line in PLOTS."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nram_bench.analysis.columns import Point
from nram_bench.analysis.groups import feature_runs, has_unequal_hardware
from nram_bench.analysis.labels import label_contenders
from nram_bench.analysis.runs import read_curve
from nram_bench.analysis.timings import WORKLOAD, describe_workload, find_medians
from nram_bench.errors import InputError
from nram_bench.reports.render import figures
from nram_bench.reports.render.figures import MOST_COLUMNS, STYLE, Styles, start_figure, use_style
from nram_bench.reports.report import Maker, Report, make_each
from nram_bench.reports.table import STATED, Cell, join_details

_UNEQUAL = "\nWarning: different or unknown processors"
_COST_NAMES = {"updates": "updates", "cpu_seconds": "CPU seconds"}
_TRAINING_SHADE = "#e8e8e8"


@use_style()
def draw_plots(report: Report, names: Sequence[str] = ()) -> dict[str, Figure]:
    """Draw the named plots, or else all that these results have."""
    return make_each(report, "plot", PLOTS, names, PLOTS)


def save_plots(report: Report, names: Sequence[str], kinds: Sequence[str]) -> dict[str, bytes]:
    """The plots' files, by name."""
    drawn = draw_plots(report, names)
    return {f"{name}.{kind}": figures.save_image(drawn[name], kind) for name in drawn for kind in kinds}


def _draw_curves(report: Report) -> Figure | None:
    learners = report.groups[report.groups["updates"] > 0]  # The others have no x-axis.
    curves = {}
    for _, run in feature_runs(report.runs, learners).iterrows():
        if points := read_curve(run, thinned=True):
            curves[f"{run['task_label']}: {run['recipe_label']}, seed {run['seed']}"] = points
    if not curves:
        return None
    title = "Learning curves of the runs chosen on validation"
    figure, panels = start_figure(title, curves, STYLE["curves"], ("updates", "error, loss"))
    for axes, points in panels:
        _draw_curve(axes, points)
    return figure


def _draw_curve(axes: Axes, points: Sequence[Point]) -> None:
    error_style, loss_style, level_style, restart_style = STYLE["curves"].values()
    attempts, updates, loss, level, error = np.array(points).T
    figures.show_shares(axes)
    levels = axes.twinx()
    # One line serves all attempts, with a gap at each restart.
    firsts = np.flatnonzero(np.diff(attempts)) + 1
    restarts = updates[firsts - 1]
    is_alone = np.unique(attempts, return_counts=True)[1] == 1
    x = np.insert(updates, firsts, np.nan)
    dots = (np.insert(firsts, 0, 0) + np.arange(len(firsts) + 1))[is_alone].tolist()
    for values, style in ((error, error_style), (loss / (abs(loss).max() or 1), loss_style)):
        axes.plot(x, np.insert(values, firsts, np.nan), marker=".", markevery=dots, **style)
    axes.vlines(restarts, 0, 1, transform=axes.get_xaxis_transform(), **restart_style)
    levels.plot([0, *updates], [level[0], *level], **level_style)
    levels.set_ylim(*np.multiply(axes.get_ylim(), level.max() + 1))
    levels.locator_params("y", nbins=3, integer=True)
    levels.spines["right"].set_visible(True)
    axes.set_xlim(left=0)
    axes.locator_params("x", nbins=4, integer=True, steps=[1, 2, 5, 10])
    axes.xaxis.set_major_formatter(ticker.EngFormatter(sep=""))


@use_style()
def draw_solved(report: Report, cost: str, columns: int = MOST_COLUMNS) -> Figure | None:
    """Each line ends at the most that any of its runs spent, beyond which nothing is known."""
    score = report.score
    groups = report.groups[(report.groups[cost] > 0) & (report.groups["uncosted"] == 0)]
    if groups.empty:
        return None
    tasks, styles = _arrange_lines(groups)
    title = f"Share of runs that count as {score}, by {_COST_NAMES[cost]} spent"
    if cost == "cpu_seconds" and has_unequal_hardware(report.runs):
        title += _UNEQUAL
    figure, panels = start_figure(title, tasks, styles, (_COST_NAMES[cost], score), columns)
    scored = report.runs[["group", cost, score]].dropna().groupby("group")
    for axes, lines in panels:
        spending = {label: scored.get_group(group.name) for label, group in lines.items()}
        costs = np.concatenate([runs[cost] for runs in spending.values()])
        least = costs[costs > 0].min() / 2
        for label, runs in spending.items():
            solutions = runs.loc[runs[score], cost].tolist()
            _draw_steps(axes, solutions, least, runs[cost].max(), 1 / len(runs), styles, label)
        figures.show_shares(axes)
        figures.show_costs(axes, least, costs.max())
    return figure


@use_style()
def draw_tasks(report: Report, columns: int = MOST_COLUMNS) -> Figure | None:
    """The leaderboard at every budget. Each line ends at the most that any of its runs spent."""
    board = report.leaderboard
    if not board:
        return None
    tasks = board.ranked_tasks
    longest = board.runs[board.runs["task_label"].isin(tasks)].groupby("entrant")["cpu_seconds"].max()
    lines: dict[str, tuple[list[float], float]] = {}
    for label, external in zip(board.entrants.index, board.entrants["external"], strict=True):
        if longest.get(label):
            found = board.get_cells(label, tasks, "solved_at")
            not_run = len(tasks) - len(found)
            remarks = join_details(STATED if external else "", f"not run on {not_run}" if not_run else "")
            lines[str(Cell(label, remarks))] = list(found[found < np.inf]), longest[label]
    if not lines:
        return None
    styles = figures.assign_styles(list(lines))
    title = f"Tasks on which most runs count as {report.score}"
    if has_unequal_hardware(board.runs):
        title += _UNEQUAL
    figure, ((axes, _),) = start_figure(
        title, {"": None}, styles, ("CPU seconds", f"tasks, of {len(tasks)}"), columns
    )
    least = min(time for times, end in lines.values() for time in (*times, end) if time) / 2
    for label, (times, end) in lines.items():
        if label in styles:
            _draw_steps(axes, times, least, end, 1, styles, label)
    axes.set_ylim(-0.04 * len(tasks), 1.04 * len(tasks))
    axes.locator_params("y", integer=True, nbins=6)
    figures.show_costs(axes, least, longest.max())
    return figure


def _draw_steps(
    axes: Axes, costs: list[float], start: float, end: float, rise: float, styles: Styles, label: str
) -> None:
    """Draw a line that rises at each of the costs."""
    steps = np.clip([start, *sorted(costs), end], start, None)
    heights = rise * np.array([*range(len(costs) + 1), len(costs)])
    axes.plot(steps, heights, drawstyle="steps-post", markevery=[-1], **styles[label])


def _draw_errors(report: Report) -> Figure | None:
    groups = report.groups[report.groups["discrete_errors"].map(len) > 1]
    if groups.empty:
        return None
    tasks, styles = _arrange_lines(groups)
    legend = {label: style | {"linestyle": ""} for label, style in styles.items()}
    legend |= {mode: {"color": "grey", "marker": "o"} | style for mode, style in STYLE["modes"].items()}
    legend["training sizes"] = {"color": _TRAINING_SHADE, "linewidth": 7}
    figure, panels = start_figure(
        "Error of the models chosen on validation", tasks, legend, ("size", "error")
    )
    for axes, lines in panels:
        with suppress(InputError):
            task = report.finder.find_task(next(iter(lines.values())))
            axes.axvspan(0, task.train_sizes[-1], color=_TRAINING_SHADE, linewidth=0)
        for place, (label, group) in enumerate(lines.items()):
            # Many lines coincide at zero, so each is drawn finer than the one beneath it.
            scale = 1 if len(lines) == 1 else 1.7 - place / (len(lines) - 1)
            for mode, style in STYLE["modes"].items():
                errors = group[f"{mode}_errors"]
                marked = [size % 5 == 0 or size == max(errors) for size in errors] or None
                (line,) = axes.plot(
                    list(errors), list(errors.values()), markevery=marked, **styles[label] | style
                )
                line.set(linewidth=scale * line.get_linewidth(), markersize=scale * line.get_markersize())
        figures.show_shares(axes)
        axes.set_xlim(left=0)
    return figure


def _draw_scaling(report: Report) -> Figure | None:
    times = find_medians(report.results.speed).dropna(subset="memory_size")
    times = times[times["memory_size"] > 0]
    # A line has its step limit either tied to M or fixed, and one timing can lie on both.
    tied = times[(times["steps"] == times["memory_size"]).fillna(False)]
    times = pd.concat([times.astype({"steps": object}), tied.assign(steps="= M")], ignore_index=True)
    fixed = [name for name in WORKLOAD if name != "memory_size"]
    times = times[times.groupby(fixed, sort=False, dropna=False)["memory_size"].transform("nunique") > 1]
    if times.empty:
        return None
    varying = [name for name in fixed[1:] if name == "steps" or times[name].nunique(dropna=False) > 1]
    workloads = {}
    for _, same in times.groupby(fixed, sort=False, dropna=False):
        first = same.iloc[0]
        workloads[f"{first['operation']}: {describe_workload(first, varying)}"] = same
    styles = figures.assign_styles(sorted(times["backend_label"].unique()))
    figure, panels = start_figure(
        "Time against memory size", workloads, styles, ("memory size M", "milliseconds")
    )
    for axes, same in panels:
        for label, own in same[same["backend_label"].isin(styles)].groupby("backend_label"):
            axes.loglog(own["memory_size"].tolist(), (1e3 * own["seconds"]).tolist(), **styles[str(label)])
        low, high = np.log10(axes.get_ylim())
        axes.set(ylim=(10 ** np.floor(low), 10 ** np.ceil(high)), xticks=same["memory_size"].tolist())
        figures.label_log_axis(axes.xaxis)
        figures.label_log_axis(axes.yaxis)
    return figure


def _arrange_lines(groups: pd.DataFrame) -> tuple[dict[str, dict[str, pd.Series]], Styles]:
    """Each task's groups by their labels, and a style for each label that is the same in every panel."""
    labels = pd.Series(label_contenders(list(groups["names"])), groups.index)
    labels = labels.mask(groups["mostly_waited"], labels + " (mostly waited)")
    styles = figures.assign_styles(list(labels.unique()))
    tasks: dict[str, dict[str, pd.Series]] = defaultdict(dict)
    for label, (_, group) in zip(labels, groups.iterrows(), strict=True):
        if label in styles:
            tasks[group["task_label"]][label] = group
    return tasks, styles


PLOTS: dict[str, Maker[Figure]] = {
    "curves": Maker(_draw_curves, "finished runs with a learning curve"),
    "updates": Maker(partial(draw_solved, cost="updates"), "runs that took updates"),
    "seconds": Maker(partial(draw_solved, cost="cpu_seconds"), "runs that took time"),
    "tasks": Maker(draw_tasks, "runs from scratch that took time", lambda report: report.has_several_tasks),
    "errors": Maker(_draw_errors, "finished runs of a task with several sizes"),
    "scaling": Maker(_draw_scaling, "timings of one workload at two memory sizes or more"),
}
