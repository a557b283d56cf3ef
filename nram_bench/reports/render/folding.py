"""Fitting a table to a terminal or a page. Nothing is cut off or shrunk: what is too wide is folded."""

import itertools
import textwrap
from collections.abc import Callable, Iterable
from enum import IntEnum
from typing import Any, NamedTuple

from nram_bench.errors import printable
from nram_bench.reports.table import Cell, Table

# In characters.
_KEY_WIDTH = 24
_DETAIL_WIDTH = 18
_LEAST_HEADING_WIDTH = 8

Measure = Callable[[str], float]
"""The room that a line of text takes, with the gap beside it."""


class Fold(IntEnum):
    NONE = 0
    WRAP = 1  # Keys and headings take several lines.
    STACK = 2  # Each detail also goes under its value.


class Column(NamedTuple):
    group: str  # A heading above several columns.
    heading: str
    cells: list[str]  # These and the heading may have several lines.
    side: str


def lay_out(table: Table, fold: Fold = Fold.NONE) -> list[Column]:
    def format_key(cell: Cell) -> str:
        text = printable(str(cell))
        return textwrap.fill(text, _KEY_WIDTH, break_on_hyphens=False) if fold >= Fold.WRAP else text

    def format_value(cell: Cell) -> str:
        if fold < Fold.STACK:
            return printable(str(cell))
        return "\n".join([printable(cell.text), *textwrap.wrap(printable(cell.detail), _DETAIL_WIDTH)])

    def build_column(name: Any, texts: list[str], side: str) -> Column:
        group, heading = map(printable, name if isinstance(name, tuple) else ("", name))
        if fold >= Fold.WRAP:
            room = max(_LEAST_HEADING_WIDTH, *map(len, "\n".join(texts).split("\n")))
            heading = textwrap.fill(heading, room, break_long_words=False)
        return Column(group, heading, texts, side)

    keys = [build_column(name, list(map(format_key, cells)), "left") for name, cells in table.keys.items()]
    values = [
        build_column(name, list(map(format_value, cells)), "right") for name, cells in table.values.items()
    ]
    return keys + values


def measure_columns(columns: Iterable[Column], measure: Measure) -> float:
    total = 0.0
    for group, members in itertools.groupby(columns, lambda column: column.group):
        lines = ["\n".join([column.heading, *column.cells]).split("\n") for column in members]
        together = sum(max(map(measure, own)) for own in lines)
        total += max([together, *map(measure, _split_words(group))])
    return total


def wrap_group(group: str, panel: list[Column], measure: Measure) -> str:
    """Wrap a group's heading into as few lines as fit above its columns."""
    room = measure_columns([column for column in panel if column.group == group], measure)
    whole = " ".join(_split_words(group))
    for width in range(len(whole), 0, -1):
        lines = textwrap.wrap(whole, width, break_long_words=False)
        if max(map(measure, lines)) <= room:
            return "\n".join(lines)
    return group


def _split_words(text: str) -> list[str]:
    """Only a word that is too long for any column is cut."""
    return [part for word in text.split() for part in textwrap.wrap(word, _KEY_WIDTH)]


def fold_into_panels(table: Table, room: float, measure: Measure) -> list[list[Column]]:
    """Fold as little as will do. Failing that, the keys stand beside a few of the values at a time."""
    for fold in Fold:
        columns = lay_out(table, fold)
        if measure_columns(columns, measure) <= room:
            return [columns]
    keys = columns[: len(table.keys)]
    values = columns[len(keys) :]
    panels = [keys + values[:1]]
    for previous, column in itertools.pairwise(values):
        starts_group = column.group != previous.group
        needed = [each for each in columns if each.group == column.group] if starts_group else [column]
        if measure_columns(panels[-1] + needed, measure) > room:
            panels.append(list(keys))
        panels[-1].append(column)
    return panels
