"""The plots. Lines differ in dashes and markers as well as in colour, for print and for the colour-blind."""

import io
import itertools
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import (
    EngFormatter,
    FuncFormatter,
    LogLocator,
    MaxNLocator,
    NullFormatter,
    PercentFormatter,
)

from nram_bench.registry import Registry
from nram_bench.reports import timings
from nram_bench.reports.models import chosen_run, installed_task
from nram_bench.reports.pooling import featured, pool_numbers
from nram_bench.reports.report import PLOTS, Report, pick, thinned_curve
from nram_bench.reports.rows import Point, as_text, unpack_errors
from nram_bench.reports.summary import row_keys
from nram_bench.reports.table import number, printable

# Okabe and Ito's palette, without its faint yellow. The three lengths share no factor, so mixes repeat late.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#000000", "#cc79a7", "#e69f00", "#56b4e9")
_DASHES = ("-", "--", ":", "-.")
_MARKERS = "os^Dv"
_GREY = "#777777"
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 1.4,
    "lines.markersize": 4,
    "legend.frameon": False,
    "legend.handlelength": 3.5,
    "text.parse_math": False,  # A name with dollar signs stays text.
    "text.usetex": False,
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "svg.hashsalt": "nram-bench",  # The same results give the same file.
}
_NO_DATE: dict[str, dict[str, Any]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
_PANEL = (3.1, 2.3)  # Inches.
_LEAST_WIDTH = 6.5
_MOST_COLUMNS = 4
_MOST_PANELS = 40
_MOST_LINES = 30
_LONGEST_LABEL = 70
_PLAIN_NUMBERS = FuncFormatter(lambda value, _: number(value))


def draw_plots(report: Report, names: Sequence[str] = ()) -> dict[str, Figure]:
    """The named plots, or else all that these results have."""

    def draw(name: str) -> Figure | None:
        if name == "scaling":
            return _scaling(report.results.speed)
        if not report.pools:
            return None
        return {"curves": _curves, "errors": _errors}.get(name, lambda _: _solved(report, name))(report)

    with _style():
        return pick("plot", names, PLOTS, PLOTS, draw)


def image(figure: Figure, kind: str) -> bytes:
    file = io.BytesIO()
    with _style():
        figure.savefig(file, format=kind, dpi=150, metadata=_NO_DATE.get(kind))
    return file.getvalue()


@contextmanager
def _style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # A name in a script that the font lacks.
        yield


def _curves(report: Report) -> Figure | None:
    runs = report.results.runs
    descents = runs[runs["updates"] > 0]  # A search has no updates to plot against.
    curves = [(run, points) for run in featured(descents) if (points := thinned_curve(run))]
    if not curves:
        return None
    error_style: dict[str, Any] = {"color": _COLOURS[0]}
    loss_style: dict[str, Any] = {"color": _COLOURS[1], "linestyle": "--", "linewidth": 1}
    level_style: dict[str, Any] = {"color": _COLOURS[3], "linestyle": ":", "linewidth": 1.2}
    legend = {
        "validation error": _handle(error_style),
        "training loss, as a share of its largest": _handle(loss_style),
        "curriculum level (right axis)": _handle(level_style),
        "restart": _handle({"color": _GREY, "linewidth": 0.5}),
    }
    figure, panels = _figure(
        "Learning curves of the runs chosen on validation", len(curves), legend, ("updates", "error, loss")
    )
    for axes, (run, points) in zip(panels, curves, strict=False):
        curve, levels = pd.DataFrame(points, columns=Point._fields), axes.twinx()
        largest = curve["loss"].abs().max() or 1
        end = 0
        for _, attempt in curve.groupby("attempt"):
            if end:
                axes.axvline(end, color=_GREY, linewidth=0.5, alpha=0.6, zorder=0)
            updates, marker = attempt["updates"], "." if len(attempt) == 1 else ""
            axes.plot(updates, attempt["error"], marker=marker, **error_style)
            axes.plot(updates, attempt["loss"] / largest, marker=marker, **loss_style)
            level = attempt["level"].to_list()
            levels.plot([end, *updates], [level[0], *level], drawstyle="steps-pre", **level_style)
            end = updates.iloc[-1]
        top = curve["level"].max() + 1
        levels.set_ylim(-0.04 * top, 1.04 * top)
        levels.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        levels.spines["right"].set_visible(True)
        axes.set_xlim(left=0)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        _shares(axes, f"{run['task']}: {run['recipe_label']}, seed {run['seed']}")
    return figure


def _solved(report: Report, cost: str) -> Figure | None:
    """Each line ends at the most that any of its runs spent, beyond which nothing is known."""
    runs, score = report.results.runs, report.score
    members = dict(iter(runs[[cost, score]].groupby(pool_numbers(runs, report.by))))
    places = [p for p, pool in enumerate(report.pools) if pool[cost] > 0 and not pd.isna(pool[score])]
    if not places:
        return None
    tasks, styles = _lines(report, places)
    legend = {label: _handle(style) for label, style in styles.items()}
    figure, panels = _figure(
        f"Share of runs that count as {score}, by {cost} spent", len(tasks), legend, (cost, score)
    )
    for axes, (task, lines) in zip(panels, tasks.items(), strict=False):
        costs = pd.concat([members[place][cost] for _, place in lines])
        least, most = costs[costs > 0].min() / 2, costs.max()
        for label, place in lines:
            own = members[place]
            spent = np.sort(own.loc[own[score].astype(bool), cost].clip(lower=least).to_numpy())
            shares = np.array([0, *range(1, len(spent) + 1), len(spent)]) / len(own)
            steps = [least, *spent, own[cost].max()]
            axes.plot(steps, shares, drawstyle="steps-post", markevery=[-1], **styles[label])
        axes.set_xscale("log")
        axes.set_xlim(least, max(1.3 * most, 12 * least))
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if most < 100 * least else (1,)))
        _log_ticks(axes.xaxis)
        _shares(axes, task)
    return figure


def _errors(report: Report) -> Figure | None:
    chosen = [chosen_run(report.results.runs, pool) for pool in report.pools]
    places = [p for p, run in enumerate(chosen) if len(unpack_errors(run.get("discrete_errors", ""))) > 1]
    if not places:
        return None
    tasks, styles = _lines(report, places)
    modes: dict[str, dict[str, Any]] = {
        "discrete": {"linestyle": "-"},
        "fuzzy": {"linestyle": "--", "markerfacecolor": "none", "markersize": 7, "linewidth": 1},
    }
    legend: dict[str, Any] = {label: _handle(style | {"linestyle": ""}) for label, style in styles.items()}
    legend |= {mode: _handle({"color": _GREY, "marker": "o"} | style) for mode, style in modes.items()}
    legend["training sizes"] = Patch(color="#e8e8e8")
    figure, panels = _figure(
        "Error of the models chosen on validation", len(tasks), legend, ("size", "error")
    )
    registry = Registry()
    for axes, (name, lines) in zip(panels, tasks.items(), strict=False):
        if task := installed_task(name, registry):
            axes.axvspan(0, task.train_sizes[-1], color="#e8e8e8", linewidth=0)
        for (rank, (label, place)), (mode, style) in itertools.product(enumerate(lines), modes.items()):
            errors = unpack_errors(chosen[place][f"{mode}_errors"])
            marked = [row for row, size in enumerate(errors) if size % 5 == 0 or size == max(errors)]
            (line,) = axes.plot(
                list(errors), list(errors.values()), markevery=marked, **styles[label] | style
            )
            # Many lines coincide at zero, so each is drawn finer than the one beneath it.
            scale = 1 if len(lines) == 1 else 1.7 - rank / (len(lines) - 1)
            line.set(linewidth=scale * line.get_linewidth(), markersize=scale * line.get_markersize())
        axes.set_xlim(left=0)
        _shares(axes, name)
    return figure


def _scaling(speed: pd.DataFrame) -> Figure | None:
    times = timings.medians(speed).dropna(subset="memory_size")
    # A line has its step limit either tied to M or fixed, and one timing can lie on both.
    tied = times[times["steps"].eq(times["memory_size"]).fillna(False)]
    times = pd.concat([tied.assign(steps="= M"), times.assign(steps=times["steps"].map(as_text))])
    fixed = [name for name in timings.WORKLOAD if name != "memory_size"]
    groups = [group for _, group in times.groupby(fixed, dropna=False) if group["memory_size"].nunique() > 1]
    if not groups:
        return None
    shown = pd.concat(groups)
    varying = [name for name in fixed[1:] if name == "steps" or shown[name].nunique(dropna=False) > 1]
    styles = _styles(sorted(set(shown["backend_label"])))
    legend = {label: _handle(style) for label, style in styles.items()}
    figure, panels = _figure(
        "Time against memory size", len(groups), legend, ("memory size M", "milliseconds")
    )
    for axes, group in zip(panels, groups, strict=False):
        for label, own in group.sort_values("memory_size").groupby("backend_label"):
            sizes = own["memory_size"].to_numpy(dtype=float)
            axes.loglog(sizes, 1e3 * own["seconds"].to_numpy(), **styles.get(str(label), {}))
        low, high = axes.get_ylim()
        axes.set_ylim(10 ** math.floor(math.log10(low)), 10 ** math.ceil(math.log10(high)))
        axes.set_xticks(sorted(set(group["memory_size"])))
        axes.set_xticks([], minor=True)
        _log_ticks(axes.xaxis)
        _log_ticks(axes.yaxis)
        first = group.iloc[0]
        axes.set_title(printable(first["operation"]) + "\n" + printable(timings.describe(first, varying)))
    return figure


def _lines(
    report: Report, places: list[int]
) -> tuple[dict[str, list[tuple[str, int]]], dict[str, dict[str, Any]]]:
    """Each task's pools with their labels, and a style for each label that is the same in every panel."""
    keys = row_keys([report.pools[place] for place in places], report.by)
    names, methods = keys.pop("task"), keys.pop("method")
    parts = [
        [f"{heading} {text}" if heading not in ("backend", "recipe") else text for text in texts]
        for heading, texts in keys.items()
        if heading == "recipe" or len(set(texts)) > 1
    ]
    labels = [
        ", ".join(row) + ("" if method in ("gradient", *row) else f" ({method})")
        for method, *row in zip(methods, *parts, strict=True)
    ]
    styles = _styles(list(dict.fromkeys(labels)))
    if len(styles) > _MOST_LINES:
        styles = dict(itertools.islice(styles.items(), _MOST_LINES))
        styles[f"only the first {_MOST_LINES} are drawn"] = {"linestyle": "", "marker": ""}
    tasks: dict[str, list[tuple[str, int]]] = {}
    for name, label, place in zip(names, labels, places, strict=True):
        if label in styles:
            tasks.setdefault(name, []).append((label, place))
    return tasks, styles


def _styles(labels: Sequence[str]) -> dict[str, dict[str, Any]]:
    mixes = zip(labels, *map(itertools.cycle, (_COLOURS, _DASHES, _MARKERS)), strict=False)
    return {
        label: {"color": colour, "linestyle": dash, "marker": mark} for label, colour, dash, mark in mixes
    }


def _handle(style: dict[str, Any]) -> Line2D:
    return Line2D([], [], **style)


def _figure(
    title: str, panels: int, legend: dict[str, Any], axis_labels: tuple[str, str]
) -> tuple[Figure, list[Axes]]:
    if panels > _MOST_PANELS:
        title, panels = f"{title} (the first {_MOST_PANELS} of {panels})", _MOST_PANELS
    rows = math.ceil(panels / _MOST_COLUMNS)
    columns = math.ceil(panels / rows)
    width = max(_LEAST_WIDTH, _PANEL[0] * columns)
    # The space keeps matplotlib from hiding a label that starts with an underscore.
    labels = [f" {_shortened(label)}" for label in legend]
    legend_columns = max(1, min(len(labels), int(width / (0.8 + 0.07 * max(map(len, labels))))))
    height = _PANEL[1] * max(rows, 1.3) + 0.5 + 0.2 * math.ceil(len(labels) / legend_columns)
    figure = Figure((width, height), layout="constrained")
    figure.suptitle(title)
    figure.legend(list(legend.values()), labels, loc="outside lower center", ncols=legend_columns)
    all_axes = [figure.add_subplot(rows, columns, place + 1) for place in range(panels)]
    for axes in all_axes[-columns:]:
        axes.set_xlabel(axis_labels[0])
    for axes in all_axes[::columns]:
        axes.set_ylabel(axis_labels[1])
    return figure, all_axes


def _shortened(text: str) -> str:
    """Cut in the middle, since what tells two labels apart is at the end."""
    text, half = printable(text), _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL else f"{text[:half]}…{text[-half:]}"


def _shares(axes: Axes, title: str) -> None:
    axes.set_title(_shortened(title), fontsize=10 if len(title) < 36 else 7)
    axes.set_ylim(-0.04, 1.04)
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _log_ticks(axis: Any) -> None:
    axis.set_major_formatter(_PLAIN_NUMBERS)
    axis.set_minor_formatter(NullFormatter())
