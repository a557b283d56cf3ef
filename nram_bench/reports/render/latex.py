"""Tables for a paper, in a file that compiles by itself or goes into `\\input`."""

import itertools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from nram_bench.analysis.labels import label_contenders
from nram_bench.errors import printable
from nram_bench.reports.cells import explain_budgets
from nram_bench.reports.render import read_style
from nram_bench.reports.render.folding import Column, fold_into_panels, measure_columns, wrap_group
from nram_bench.reports.table import MISSING, STATED, Cell, Row, Table

# In points: the article class's text and one of its two columns, a digit, and the gap between columns.
_TEXT_WIDTH = 345
_COLUMN_WIDTH = 229
_DIGIT_WIDTH = 4.25
_GAP = 6
# In lines of 8 pt type.
_PAGE_LINES = 54
_SHORT_PANEL = 24  # Such a panel is never split.
_LAST_ROWS = 3  # These stay with the notes.
# In characters.
_CAPTION_LINE = 50
_NOTE_LINE = {"table": 55, "table*": 85}
_MOST_NOTES_IN_A_COLUMN = 600
_USUAL_FLOATS = 5  # Past these, LaTeX is asked for more.

_STYLE = read_style("latex.toml")
_WIDTHS = {char: width for chars, width in _STYLE["widths"].items() for char in chars}
_ESCAPES = str.maketrans(_STYLE["characters"])

# LaTeX makes \@nodocument \relax at \begin{document}, so one file serves pdflatex and \input alike.
_PREAMBLE = r"""% Compile this file by itself, or \input it into a paper that loads booktabs and graphicx.
\expandafter\ifx\csname @nodocument\endcsname\relax \def\nrambenchend{}\else
\documentclass{article}\usepackage{booktabs,graphicx}
\def\nrambenchend{\end{document}}\begin{document}\fi
"""


class _Block(NamedTuple):
    """Some rows of one panel."""

    panel: list[Column]
    rows: list[int]


def format_latex(tables: Mapping[str, Table]) -> str:
    lines = [line for name, table in tables.items() for line in _format_floats(name, abridge(table))]
    return "\n".join([_PREAMBLE, *lines, r"\nrambenchend"]) + "\n"


def abridge(table: Table) -> Table:
    """Keep the brief columns, in one row per task unless the contenders outnumber the tasks."""
    rows = [row for row in table.rows if "recipe" in row.keys]
    if not table.brief or not rows:
        return table.narrow()
    contenders: dict[str, dict[str, Mapping[Any, Cell]]] = defaultdict(dict)
    for label, row in zip(label_contenders([row.keys for row in rows]), rows, strict=True):
        contenders[label][row.keys["task"]] = row.values
    if len(contenders) <= len({row.keys["task"] for row in rows}):
        return _set_side_by_side(replace(table, rows=rows), contenders).narrow()
    kept = {*table.brief, "budget"}
    rows = [Row(keys, {name: values[name] for name in values if name in kept}) for keys, values in rows]
    return replace(table, rows=rows).narrow()


def _set_side_by_side(table: Table, contenders: Mapping[str, Mapping[str, Mapping[Any, Cell]]]) -> Table:
    shared = {heading: cells[0].text for heading, cells in table.keys.items() if len(set(cells)) == 1}
    about_task = {heading: short for heading, short in table.brief.items() if isinstance(short, tuple)}
    about_runs = {heading: short for heading, short in table.brief.items() if isinstance(short, str)}
    first_heading = next(iter(table.brief))
    rows = []
    for task, about in {row.keys["task"]: row.values for row in table.rows}.items():
        values = {short: about[heading] for heading, short in about_task.items()}
        for label, heading in itertools.product(contenders, about_runs):
            text, detail = contenders[label].get(task, {}).get(heading, MISSING)
            keeps_detail = heading == first_heading or detail == STATED
            values[label, about_runs[heading]] = Cell(
                text.replace(" of ", "/"), detail if keeps_detail else ""
            )
        rows.append(Row({"task": task} | shared, values))

    legend = "; ".join(f"“{short}”: {heading}" for heading, short in about_runs.items() if short != heading)
    notes = [f"{legend}."] if legend else []
    if "budget" in table.values:
        budgets = {
            label: {task: values["budget"] for task, values in tasks.items()}
            for label, tasks in contenders.items()
        }
        notes += explain_budgets(budgets)
    return replace(table, rows=rows, notes=[*notes, *table.notes])


def _format_floats(name: str, table: Table) -> Iterator[str]:
    panels = fold_into_panels(table, _TEXT_WIDTH + _GAP, _measure)
    notes = " ".join(table.notes)
    fits_column = len(panels) == 1 and measure_columns(panels[0], _measure) <= _COLUMN_WIDTH
    environment = "table" if fits_column and len(notes) <= _MOST_NOTES_IN_A_COLUMN else "table*"
    room = _PAGE_LINES - len(table.title) // _CAPTION_LINE
    floats = _paginate(panels, room, note_lines=len(notes) // _NOTE_LINE[environment] + 1)
    if len(floats) > _USUAL_FLOATS:
        yield rf"\extrafloats{{{len(floats)}}}"
    for blocks in floats:
        yield rf"\begin{{{environment}}}[tbp]"
        yield r"\centering\footnotesize\setlength{\tabcolsep}{3pt}"
        if blocks is floats[0]:
            yield rf"\caption{{{_escape(table.title)}}}\label{{tab:nram-{name}}}"
        else:
            yield rf"\addtocounter{{table}}{{-1}}\caption[]{{{_escape(table.title)}, continued}}"
        for block in blocks:
            yield from _format_block(block)
        if blocks is floats[-1] and table.notes:
            yield r"\smallskip\raggedright"
            yield from map(_escape, table.notes)
        yield rf"\end{{{environment}}}" + "\n"


def _paginate(panels: list[list[Column]], room: int, note_lines: int) -> list[list[_Block]]:
    """Deal the rows to as many floats as they need, since a float cannot break across pages."""
    floats: list[list[_Block]] = [[]]
    used = 0
    for panel in panels:
        heading_lines = _count_heading_lines(panel)
        row_count = len(panel[0].cells)
        block = None
        for row in range(row_count):
            height = max(_count_lines(column.cells[row]) for column in panel)
            left = row_count - row
            needed = height
            if left <= _LAST_ROWS or (row == 0 and left * height <= _SHORT_PANEL):
                needed = left * height + (note_lines if panel is panels[-1] else 0)
            if block is None:
                needed += heading_lines
            if used and used + needed > room and (row == 0 or left >= _LAST_ROWS):
                floats.append([])
                used = 0
                block = None
            if block is None:
                block = _Block(panel, [])
                floats[-1].append(block)
                used += heading_lines
            block.rows.append(row)
            used += height
    return floats


def _count_heading_lines(panel: list[Column]) -> int:
    """Each rule counts as a line."""
    groups = {column.group for column in panel if column.group}
    above = max((_count_lines(wrap_group(group, panel, _measure)) + 1 for group in groups), default=0)
    return above + max(_count_lines(column.heading) for column in panel) + 2


def _count_lines(text: str) -> int:
    return text.count("\n") + 1


def _format_block(block: _Block) -> Iterator[str]:
    panel = block.panel
    # Widths are estimates, and fonts differ, so whatever is still too wide is scaled.
    yield r"\smallskip\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
    yield r"\begin{tabular}{@{}" + "".join(column.side[0] for column in panel) + "@{}}"
    yield r"\toprule"
    if panel[-1].group:
        yield _format_groups(panel)
    yield " & ".join(_stack(column.heading, "b", column.side[0]) for column in panel) + r" \\"
    yield r"\midrule"
    for row in block.rows:
        yield " & ".join(_stack(column.cells[row], "t", column.side[0]) for column in panel) + r" \\"
    yield r"\bottomrule"
    yield r"\end{tabular}}\par"


def _format_groups(panel: list[Column]) -> str:
    headings = []
    rules = []
    for group, members in itertools.groupby(enumerate(panel, start=1), lambda item: item[1].group):
        places = [place for place, _ in members]
        if group:
            text = _stack(wrap_group(group, panel, _measure), "b", "c")
            headings.append(rf"\multicolumn{{{len(places)}}}{{c}}{{{text}}}")
            rules.append(rf"\cmidrule(lr){{{places[0]}-{places[-1]}}}")
        else:
            headings += [r"\multicolumn{1}{c}{}"] * len(places)
    return " & ".join(headings) + r" \\" + "".join(rules)


def _stack(text: str, edge: str, side: str) -> str:
    """Set a text's lines one above the other."""
    lines = r"\\".join(map(_escape, text.split("\n")))
    return rf"\begin{{tabular}}[{edge}]{{@{{}}{side}@{{}}}}{lines}\end{{tabular}}" if "\n" in text else lines


def _measure(line: str) -> float:
    return sum(_WIDTHS.get(char, _DIGIT_WIDTH) for char in _spell_out(line)) + _GAP


def _spell_out(text: str) -> str:
    """pdflatex stops at a character that it has no font for."""
    text = unicodedata.normalize("NFC", printable(text))
    return re.sub(f"[^ -~{_STYLE['beyond_ascii']}]", lambda char: f"[U+{ord(char[0]):04X}]", text)


def _escape(text: str) -> str:
    return _spell_out(text).translate(_ESCAPES)
