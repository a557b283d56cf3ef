"""What the plots share: their style, their panels and their axes. templates/plots.toml has the styles."""

import io
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import matplotlib
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from nram_bench.errors import printable
from nram_bench.reports.render import read_style
from nram_bench.reports.table import format_number

Styles = dict[str, dict[str, Any]]
"""Arguments of `Axes.plot`, by label."""
_Content = TypeVar("_Content")

STYLE = read_style("plots.toml")
MOST_COLUMNS = 4
_MOST_PANELS = 60
_MOST_LINES = 30
_LONGEST_LABEL = 70
_TITLE_FIT = 150  # A title's size in points, times its characters, that an inch holds.
# In inches.
_PANEL_WIDTH = 3.1
_PANEL_HEIGHT = 1.6
_BETWEEN = 0.75
_LEFT = 0.75
_RIGHT = 0.4
_EDGE = 0.08
_ABOVE_PANEL = 0.4
_BELOW_PANELS = 0.7
_TITLE_LINE = 0.2
_LEGEND_LINE = 0.2
_TO_X_LABEL = 0.28
_TO_Y_LABEL = 0.52
_LEAST_WIDTH = 6.5
_PHONE_WIDTH = 4.55
_NO_DATE: dict[str, dict[str, Any]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


@contextmanager
def use_style() -> Iterator[None]:
    with matplotlib.rc_context(STYLE["matplotlib"]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # A name in a script that the font lacks.
        yield


@use_style()
def save_image(figure: Figure, kind: str) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=kind, metadata=_NO_DATE.get(kind))
    return file.getvalue()


def assign_styles(labels: Sequence[str]) -> Styles:
    """Give the first labels a style each. If any are left out, a last entry says so."""
    styles = {
        label: {name: cycle[place % len(cycle)] for name, cycle in STYLE["cycles"].items()}
        for place, label in enumerate(labels[:_MOST_LINES])
    }
    if len(labels) > _MOST_LINES:
        styles[f"only the first {_MOST_LINES} are drawn"] = {"linestyle": "", "marker": ""}
    return styles


def start_figure(
    title: str,
    contents: Mapping[str, _Content],
    legend: Styles,
    axis_labels: tuple[str, str],
    most_columns: int = MOST_COLUMNS,
) -> tuple[Figure, list[tuple[Axes, _Content]]]:
    """Make a figure with a titled panel for each of the contents. Fewer columns than usual suit a phone."""
    panels = min(len(contents), _MOST_PANELS)
    if panels < len(contents):
        title += f" (the first {panels} of {len(contents)})"
    rows = math.ceil(panels / most_columns)
    columns = math.ceil(panels / rows)
    width = max(_LEAST_WIDTH, _PANEL_WIDTH * columns) if most_columns == MOST_COLUMNS else _PHONE_WIDTH
    # The space keeps matplotlib from hiding a label that starts with an underscore.
    labels = [f" {_shorten(label)}" for label in legend]
    label_width = 0.8 + 0.07 * max(map(len, labels))
    across = max(1, min(len(labels), int(width / label_width)))
    top = _TITLE_LINE * (title.count("\n") + 1) + _ABOVE_PANEL
    bottom = _LEGEND_LINE * math.ceil(len(labels) / across) + _BELOW_PANELS
    panel_height = _PANEL_HEIGHT * (1.5 if rows == 1 else 1)
    panel_width = (width - _LEFT - _RIGHT - _BETWEEN * (columns - 1)) / columns
    height = top + rows * panel_height + (rows - 1) * _BETWEEN + bottom

    # The margins are fixed, since matplotlib's own layout measures every tick several times over.
    figure = Figure((width, height))
    figure.suptitle(title, y=1 - _EDGE / height, fontsize=11 if width >= _LEAST_WIDTH else 9)
    handles = [Line2D([], [], **style) for style in legend.values()]
    figure.legend(handles, labels, loc="lower center", ncols=across)
    grid = figure.add_gridspec(
        rows,
        columns,
        left=_LEFT / width,
        right=1 - _RIGHT / width,
        bottom=bottom / height,
        top=1 - top / height,
        wspace=_BETWEEN / panel_width,
        hspace=_BETWEEN / panel_height,
    )
    for place, name in enumerate(list(contents)[:panels]):
        axes = figure.add_subplot(grid[place])
        axes.set_title(
            _shorten(name), fontsize=min(10, _TITLE_FIT * panel_width / max(1, len(_shorten(name))))
        )
        axes.set_xlabel(axis_labels[0] if place >= panels - columns else "")
        axes.set_ylabel(axis_labels[1] if place % columns == 0 else "")
        axes.xaxis.set_label_coords(0.5, -_TO_X_LABEL / panel_height)
        axes.yaxis.set_label_coords(-_TO_Y_LABEL / panel_width, 0.5)
    return figure, list(zip(figure.axes, contents.values(), strict=False))


def _shorten(text: str) -> str:
    """Cut in the middle, since what tells two labels apart is at the end."""
    text = printable(text)
    half = _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL else f"{text[:half]}…{text[-half:]}"


def show_shares(axes: Axes) -> None:
    axes.set_ylim(-0.04, 1.04)
    axes.set_yticks([0, 0.5, 1], ["0%", "50%", "100%"])


def show_costs(axes: Axes, least: float, most: float) -> None:
    axes.set(xscale="log", xlim=(least, max(1.3 * most, 12 * least)))
    axes.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 3) if most < 100 * least else (1,)))
    label_log_axis(axes.xaxis)


def label_log_axis(axis: Axis) -> None:
    axis.set_major_formatter(lambda value, _: format_number(value))
    axis.set_minor_locator(ticker.NullLocator())
