"""Tables for a terminal. Nothing is ever cut off: a table that is too wide is folded."""

import shutil
import sys
import textwrap
from collections.abc import Iterator

from tabulate import tabulate

from nram_bench.reports.table import Cell, Table, printable

_GAP = 2
_NOTE_WIDTH = 110

_Column = tuple[str, list[str]]


def terminal_width() -> int | None:
    """None when the output is piped, where a row should stay on one line."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


def to_terminal(table: Table, width: int | None) -> str:
    note_width = min(width or _NOTE_WIDTH, _NOTE_WIDTH)
    notes = [textwrap.fill(printable(note), note_width, subsequent_indent="  ") for note in table.notes]
    keys = [(printable(heading), list(map(printable, cells))) for heading, cells in table.keys.items()]
    values = [(printable(h), [printable(str(cell)) for cell in cells]) for h, cells in table.values.items()]
    title = printable(table.title)
    if width is not None and _width(keys + values) > width:
        shared = [column for column in keys[1:] if len(set(column[1])) == 1]
        if shared:
            line = ", ".join(f"{heading} {cells[0]}" for heading, cells in shared)
            title += "\n" + textwrap.fill(f"In every row: {line}", width)
        keys = [_wrapped(column, width // 3) for column in keys if column not in shared]
        values = [_narrow(heading, cells) for heading, cells in values]
        if _width(keys + values) > width:
            values = [_narrow(printable(h), list(map(_stacked, cells))) for h, cells in table.values.items()]
    panels = [_panel(keys, part) for part in _parts(keys, values, width)]
    return "\n\n".join(filter(None, [title, *panels, "\n".join(notes)])) + "\n"


def _stacked(cell: Cell) -> str:
    return "\n".join(printable(text) for text in cell if text)


def _narrow(heading: str, cells: list[str]) -> _Column:
    widest = _width([("", cells)]) - _GAP
    return textwrap.fill(heading, max(widest, 10), break_long_words=False), cells


def _wrapped(column: _Column, width: int) -> _Column:
    return column[0], [textwrap.fill(cell, max(width, 1), break_on_hyphens=False) for cell in column[1]]


def _width(columns: list[_Column]) -> int:
    def longest(text: str) -> int:
        return max(map(len, text.split("\n")))

    # tabulate keeps two spare characters beside a heading.
    widths = (max(longest(heading) + 2, *map(longest, cells)) for heading, cells in columns)
    return sum(widths) + _GAP * (len(columns) - 1)


def _parts(keys: list[_Column], values: list[_Column], width: int | None) -> Iterator[list[_Column]]:
    """As many of the value columns at a time as fit beside the keys."""
    part: list[_Column] = []
    for column in values:
        if part and width is not None and _width([*keys, *part, column]) > width:
            yield part
            part = []
        part.append(column)
    yield part


def _panel(keys: list[_Column], values: list[_Column]) -> str:
    headings, cells = zip(*keys, *values, strict=True)
    alignment = ["left"] * len(keys) + ["right"] * len(values)
    return tabulate(zip(*cells, strict=True), headings, disable_numparse=True, colalign=alignment)
