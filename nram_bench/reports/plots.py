"""The plots. templates/plots.toml has their styles."""

import io
import itertools
import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import matplotlib
import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from nram_bench.analysis.results import curve_of
from nram_bench.errors import InputError, printable
from nram_bench.reports import data_file, timings
from nram_bench.reports.leaderboard import Board
from nram_bench.reports.models import task_of
from nram_bench.reports.pools import Pool, featured, unequal_hardware
from nram_bench.reports.report import Makers, Report
from nram_bench.reports.rows import grouped, is_external, varies
from nram_bench.reports.table import MISSING, contenders, number

_Styles = dict[str, dict[str, Any]]

_STYLE = data_file("plots.toml")
_NO_DATE: dict[str, dict[str, Any]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
_PANEL_WIDTH, _PANEL_HEIGHT, _LEAST_WIDTH = 3.1, 2.3, 6.5  # In inches.
_UNEQUAL = "\nWarning: different or unknown processors"
_MOST_COLUMNS, _MOST_PANELS, _MOST_LINES, _LONGEST_LABEL = 4, 40, 30, 70
_OMITTED: _Styles = {f"only the first {_MOST_LINES} are drawn": {"linestyle": "", "marker": ""}}


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE["matplotlib"]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # A name in a script that the font lacks.
        yield


@_styled()
def draw_plots(report: Report, names: Sequence[str] = ()) -> dict[str, Figure]:
    """The named plots, or else all that these results have."""
    return report.make("plot", PLOTS, names, PLOTS)


@_styled()
def image(figure: Figure, kind: str) -> bytes:
    figure.savefig(file := io.BytesIO(), format=kind, metadata=_NO_DATE.get(kind))
    return file.getvalue()


def _curves(report: Report) -> Figure | None:
    learners = [pool for pool in report.pools if pool.total("updates")]  # The others have no x-axis.
    runs = {f"{r['task_label']}: {r['recipe_label']}, seed {r['seed']}": r for r in featured(learners)}
    curves = {title: points for title, run in runs.items() if (points := curve_of(run, thinned=True))}
    error_style, loss_style, level_style, restart_style = _STYLE["curves"].values()
    title = "Learning curves of the runs chosen on validation"
    figure, panels = _figure(title, curves, _STYLE["curves"], "updates", "error, loss")
    for axes, points in panels:
        attempts, updates, loss, level, error = np.array(points).T
        levels, end = _shares(axes).twinx(), 0
        for own in (attempts == attempt for attempt in np.unique(attempts)):
            if end:
                axes.axvline(end, **restart_style)
            marker = "." if own.sum() == 1 else ""
            axes.plot(updates[own], error[own], marker=marker, **error_style)
            axes.plot(updates[own], loss[own] / (abs(loss).max() or 1), marker=marker, **loss_style)
            levels.plot([end, *updates[own]], [level[own][0], *level[own]], **level_style)
            end = updates[own][-1]
        levels.set_ylim(*np.multiply(axes.get_ylim(), level.max() + 1))
        levels.locator_params("y", nbins=5, integer=True)
        levels.spines["right"].set_visible(True)
        axes.set_xlim(left=0)
        axes.locator_params("x", nbins=5, integer=True, steps=[1, 2, 5, 10])
        axes.xaxis.set_major_formatter(ticker.EngFormatter(sep=""))
    return figure


@_styled()
def solved_plot(report: Report, cost: str, columns: int = _MOST_COLUMNS) -> Figure | None:
    """Each line ends at the most that any of its runs spent, beyond which nothing is known."""
    score = report.score
    tasks, styles = _lines([pool for pool in report.pools if pool.cost(cost, score) != MISSING])
    title = f"Share of runs that count as {score}, by {cost} spent"
    title += _UNEQUAL * (cost == "seconds" and unequal_hardware(report.pools))
    figure, panels = _figure(title, tasks, styles, cost, score, columns)
    for axes, lines in panels:
        spending = {label: pool.spending(cost, score) for label, pool in lines.items()}
        costs = np.concatenate(list(spending.values()))[:, 0]
        least, most = costs[costs > 0].min() / 2, costs.max()
        for label, runs in spending.items():
            spent = np.sort(runs[runs[:, 1] > 0, 0].clip(least))
            shares = np.array([*range(len(spent) + 1), len(spent)]) / len(runs)
            steps = [least, *spent, runs[:, 0].max()]
            axes.plot(steps, shares, drawstyle="steps-post", markevery=[-1], **styles[label])
        _log_costs(_shares(axes), least, most)
    return figure


@_styled()
def tasks_plot(report: Report, columns: int = _MOST_COLUMNS) -> Figure | None:
    """The leaderboard at every budget. Each line ends at the most that any of its runs spent."""
    board = Board.of(report)
    tasks, spent = board.ranked_tasks, {label: board.together(label).runs for label in board.entrants}
    ends = {label: max(run["cpu_seconds"] for run in runs) for label, runs in spent.items() if runs}
    ends = {label: end for label, end in ends.items() if end}
    if not ends:
        return None
    names = {label: label + " (stated)" * is_external(spent[label][0]) for label in ends}
    styles = _styles(list(names.values())[:_MOST_LINES])
    legend = styles | (_OMITTED if len(ends) > _MOST_LINES else {})
    title = f"Tasks on which most runs count as {report.score}" + _UNEQUAL * unequal_hardware(board.pools)
    figure, ((axes, _),) = _figure(
        title, {"": None}, legend, "CPU seconds", f"tasks, of {len(tasks)}", columns
    )
    times = {label: [t for t in board.solved_at(label, tasks) if t < math.inf] for label in ends}
    least = min(filter(None, itertools.chain(ends.values(), *times.values()))) / 2
    for label, style in zip(ends, styles.values(), strict=False):
        steps = np.clip([least, *times[label], ends[label]], least, None)
        counts = [*range(len(times[label]) + 1), len(times[label])]
        axes.plot(steps, counts, drawstyle="steps-post", markevery=[-1], **style)
    axes.set_ylim(-0.04 * len(tasks), 1.04 * len(tasks))
    axes.locator_params("y", integer=True, nbins=6)
    _log_costs(axes, least, max(ends.values()))
    return figure


def _errors(report: Report) -> Figure | None:
    tasks, styles = _lines([pool for pool in report.pools if len(pool.errors("discrete")) > 1])
    legend = {label: style | {"linestyle": ""} for label, style in styles.items()}
    legend |= {mode: {"color": "grey", "marker": "o"} | style for mode, style in _STYLE["modes"].items()}
    legend["training sizes"] = {"color": "#e8e8e8", "linewidth": 7}
    figure, panels = _figure("Error of the models chosen on validation", tasks, legend, "size", "error")
    for axes, lines in panels:
        with suppress(InputError):
            largest = task_of(next(iter(lines.values())).chosen, report.registry).train_sizes[-1]
            axes.axvspan(0, largest, color=legend["training sizes"]["color"], linewidth=0)
        for (rank, label), (mode, style) in itertools.product(enumerate(lines), _STYLE["modes"].items()):
            errors = lines[label].errors(mode)
            marked = [size % 5 == 0 or size == max(errors) for size in errors] or None
            (line,) = axes.plot([*errors], [*errors.values()], markevery=marked, **styles[label] | style)
            # Many lines coincide at zero, so each is drawn finer than the one beneath it.
            scale = 1 if len(lines) == 1 else 1.7 - rank / (len(lines) - 1)
            line.set(linewidth=scale * line.get_linewidth(), markersize=scale * line.get_markersize())
        _shares(axes).set_xlim(left=0)
    return figure


def _scaling(report: Report) -> Figure | None:
    times = [time for time in timings.medians(report.results.speed) if time["memory_size"]]
    # A line has its step limit either tied to M or fixed, and one timing can lie on both.
    times += [time | {"steps": "= M"} for time in times if time["steps"] == time["memory_size"]]
    fixed = [name for name in timings.WORKLOAD if name != "memory_size"]
    groups = [group for group in grouped(times, *fixed).values() if varies(group, "memory_size")]
    varying = [name for name in fixed[1:] if name == "steps" or varies(itertools.chain(*groups), name)]
    titled = {f"{group[0]['operation']}: {timings.describe(group[0], varying)}": group for group in groups}
    styles = _styles(sorted({time["backend_label"] for time in itertools.chain(*groups)}))
    figure, panels = _figure("Time against memory size", titled, styles, "memory size M", "milliseconds")
    for axes, group in panels:
        for (label,), own in grouped(group, "backend_label").items():
            axes.loglog([t["memory_size"] for t in own], [1e3 * t["seconds"] for t in own], **styles[label])
        low, high = np.log10(axes.get_ylim())
        axes.set(ylim=(10 ** np.floor(low), 10 ** np.ceil(high)), xticks=[t["memory_size"] for t in group])
        axes.set_xticks([], minor=True)
        _log_ticks(axes.xaxis, axes.yaxis)
    return figure


PLOTS: Makers = {
    "curves": (_curves, "finished runs with a learning curve"),
    "updates": (partial(solved_plot, cost="updates"), "runs that took updates"),
    "seconds": (partial(solved_plot, cost="seconds"), "runs that took time"),
    "tasks": (tasks_plot, "runs from scratch that took time"),
    "errors": (_errors, "finished runs of a task with several sizes"),
    "scaling": (_scaling, "timings of one workload at two memory sizes or more"),
}


def _lines(pools: list[Pool]) -> tuple[dict[str, dict[str, Pool]], _Styles]:
    """Each task's pools by their labels, and a style for each label that is the same in every panel."""
    rivals = contenders([(pool.names, pool) for pool in pools])
    styles = _styles(list(rivals)[:_MOST_LINES])
    tasks = [pool.names["task"] for pool in pools]
    lines = {
        task: {label: rivals[label][task] for label in styles if task in rivals[label]} for task in tasks
    }
    if len(rivals) > _MOST_LINES:
        styles |= _OMITTED
    return {task: own for task, own in lines.items() if own}, styles


def _styles(labels: Iterable[str]) -> _Styles:
    cycles = _STYLE["cycles"].items()
    return {label: {name: each[n % len(each)] for name, each in cycles} for n, label in enumerate(labels)}


def _figure(
    title: str, contents: dict[str, Any], legend: _Styles, xlabel: str, ylabel: str, most: int = _MOST_COLUMNS
) -> tuple[Figure | None, list[tuple[Axes, Any]]]:
    """With a panel for each of the contents, by title, in at most `most` columns."""
    if not (panels := min(len(contents), _MOST_PANELS)):
        return None, []
    rows = math.ceil(panels / most)
    columns = math.ceil(panels / rows)
    width = max(_LEAST_WIDTH, _PANEL_WIDTH * columns) if most == _MOST_COLUMNS else _LEAST_WIDTH * 0.7
    # The space keeps matplotlib from hiding a label that starts with an underscore.
    labels = [f" {_shortened(label)}" for label in legend]
    across = max(1, min(len(labels), int(width / (0.8 + 0.07 * max(map(len, labels))))))
    figure = Figure((width, _PANEL_HEIGHT * max(rows, 1.3) + 0.5 + 0.2 * math.ceil(len(labels) / across)))
    figure.suptitle(title + f" (the first {panels} of {len(contents)})" * (panels < len(contents)))
    handles = [Line2D([], [], **style) for style in legend.values()]
    figure.legend(handles, labels, loc="outside lower center", ncols=across)
    for place, name in zip(range(panels), contents, strict=False):
        axes = figure.add_subplot(rows, columns, place + 1)
        axes.set(xlabel=xlabel * (place >= panels - columns), ylabel=ylabel * (place % columns == 0))
        axes.set_title(_shortened(name), fontsize=10 if len(name) < 36 else 7)
    return figure, list(zip(figure.axes, contents.values(), strict=False))


def _shortened(text: str) -> str:
    """Cut in the middle, since what tells two labels apart is at the end."""
    text, half = printable(text), _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL else f"{text[:half]}…{text[-half:]}"


def _shares(axes: Axes) -> Axes:
    axes.set_ylim(-0.04, 1.04)
    axes.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    return axes


def _log_costs(axes: Axes, least: float, most: float) -> None:
    axes.set(xscale="log", xlim=(least, max(1.3 * most, 12 * least)))
    axes.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 3) if most < 100 * least else (1,)))
    _log_ticks(axes.xaxis)


def _log_ticks(*each: Any) -> None:
    for axis in each:
        axis.set(major_formatter=lambda value, _: number(value), minor_formatter=ticker.NullFormatter())
