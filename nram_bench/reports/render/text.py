"""Tables for a terminal and in Markdown."""

import math
import re
import shutil
import sys
import textwrap
from collections.abc import Mapping
from dataclasses import replace

from tabulate import tabulate

from nram_bench.errors import printable
from nram_bench.reports.render.folding import Column, fold_into_panels, lay_out, measure_columns
from nram_bench.reports.table import Table

_GAP = 2  # In characters, between columns.
_PROSE_WIDTH = 110
_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]<>&|~$]|(?<![^\W_])_|_(?![^\W_])")


def measure_terminal() -> float:
    """Its width, which is endless when the output is piped, where a row should stay on one line."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else math.inf


def format_terminal(tables: Mapping[str, Table], width: float) -> str:
    """On one screen, a note stands only under the first table that has it."""
    said: set[str] = set()
    texts = []
    for table in tables.values():
        texts.append(
            _format_for_width(replace(table, notes=[n for n in table.notes if n not in said]), width)
        )
        said.update(table.notes)
    return "\n".join(texts)


def _format_for_width(table: Table, width: float) -> str:
    def measure(line: str) -> int:
        return len(line) + _GAP

    if measure_columns(lay_out(table), measure) > width + _GAP:
        table = table.narrow()
    prose = textwrap.TextWrapper(
        int(min(width, _PROSE_WIDTH)), subsequent_indent="  ", break_on_hyphens=False
    )
    title = prose.fill(printable(table.title))
    panels = map(_format_panel, fold_into_panels(table, width + _GAP, measure))
    notes = "\n".join(prose.fill(printable(note)) for note in table.notes)
    return "\n\n".join(filter(None, [title, *panels, notes])) + "\n"


def _format_panel(panel: list[Column]) -> str:
    # The headings go in as rows, since tabulate would pad its own by two characters a column.
    texts = [[column.heading, "-" * int(measure_columns([column], len)), *column.cells] for column in panel]
    sides = [column.side for column in panel]
    return tabulate(zip(*texts, strict=True), tablefmt="plain", disable_numparse=True, colalign=sides)


def format_markdown(tables: Mapping[str, Table]) -> str:
    parts: list[str] = []
    for table in tables.values():
        columns = lay_out(table)
        headings = [_escape(column.heading) for column in columns]
        rows = zip(*(map(_escape, column.cells) for column in columns), strict=True)
        grid = tabulate(rows, headings, "pipe", disable_numparse=True, colalign=[c.side for c in columns])
        notes = "\n".join(f"- {_escape(note)}" for note in table.notes)
        parts += filter(None, [f"### {_escape(table.title)}", grid, notes])
    return "\n\n".join(parts) + "\n"


def _escape(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", printable(text))
