"""Tables for a terminal. Nothing is ever cut off: a table that is too wide is folded."""

import shutil
import sys
import textwrap
from collections.abc import Iterator

from tabulate import tabulate

from nram_bench.reports.table import Cell, Table, printable

_GAP = 2
_PROSE_WIDTH = 110
_DETAIL_WIDTH = 18
_HEADING_WIDTH = 8

_Column = tuple[str, list[str]]


def terminal_width() -> int | None:
    """None when the output is piped, where a row should stay on one line."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


def to_terminal(table: Table, width: int | None) -> str:
    """Each step of folding is taken only if the table is still too wide."""
    keys, values = _columns(table)
    if width is not None and _width(keys + values) > width:
        table = table.narrowed()
        keys, values = _columns(table)
        keys = [(heading, [_wrapped(text, width // 3) for text in texts]) for heading, texts in keys]
        values = [_narrow(heading, texts) for heading, texts in values]
        if _width(keys + values) > width:
            values = [_narrow(printable(h), list(map(_stacked, cells))) for h, cells in table.values.items()]
    prose = min(width or _PROSE_WIDTH, _PROSE_WIDTH)
    title, *notes = (
        textwrap.fill(printable(text), prose, subsequent_indent="  ", break_on_hyphens=False)
        for text in (table.title, *table.notes)
    )
    panels = [_panel(keys, part) for part in _parts(keys, values, width)]
    return "\n\n".join(filter(None, [title, *panels, "\n".join(notes)])) + "\n"


def _columns(table: Table) -> tuple[list[_Column], list[_Column]]:
    texts = ([printable(str(cell)) for cell in column] for column in zip(*table.rows, strict=True))
    columns = list(zip(map(printable, table.headings), texts, strict=True))
    return columns[: len(table.keys)], columns[len(table.keys) :]


def _wrapped(text: str, width: int) -> str:
    return textwrap.fill(text, max(width, 1), break_on_hyphens=False)


def _stacked(cell: Cell) -> str:
    return "\n".join([printable(cell.text), *textwrap.wrap(printable(cell.detail), _DETAIL_WIDTH)])


def _narrow(heading: str, texts: list[str]) -> _Column:
    widest = max(_width([("", texts)]), _HEADING_WIDTH)
    return textwrap.fill(heading, widest, break_long_words=False), texts


def _width(columns: list[_Column]) -> int:
    widths = (max(map(len, "\n".join([heading, *texts]).split("\n"))) for heading, texts in columns)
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
    # The headings go in as rows, since tabulate would pad its own by two characters a column.
    columns = [[heading, "-" * _width([(heading, texts)]), *texts] for heading, texts in keys + values]
    alignment = ["left"] * len(keys) + ["right"] * len(values)
    return tabulate(zip(*columns, strict=True), tablefmt="plain", disable_numparse=True, colalign=alignment)
