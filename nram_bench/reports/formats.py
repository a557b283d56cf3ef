"""Tables as Markdown and LaTeX, with every name kept as text."""

import re
import textwrap
import unicodedata
from collections.abc import Sequence

from tabulate import tabulate

from nram_bench.reports.table import Cell, Table, printable

_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]<>&|~$]|(?<![^\W_])_|_(?![^\W_])")

_LATEX_TEXT = {
    **{char: f"\\{char}" for char in "&%$#{}"},
    # The typewriter font has these in LaTeX's default encoding, so that they can be searched for and copied.
    **{char: f"\\texttt{{\\char{ord(char)}}}" for char in '_~^"\\'},
    **{char: f"{{{char}}}" for char in "[]*-"},  # Harmless after a line break, and never joined into a dash.
    "`": r"\texttt{\char18}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "–": "--",
    "−": "$-$",
    "×": r"$\times$",
    "∞": r"$\infty$",
    "“": "``",
    "”": "''",
}
_LATEX_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))
_LATEX_ROWS = 24  # A float cannot break across pages.
_LATEX_HEADING_WIDTH = 10
_LATEX_DETAIL_WIDTH = 22
# LaTeX makes \@nodocument \relax at \begin{document}, so one file serves pdflatex and \input alike.
_LATEX_START = r"""% Compile this file by itself, or \input it into a paper that loads booktabs and graphicx.
\expandafter\ifx\csname @nodocument\endcsname\relax \def\nrambenchend{}\else
\documentclass{article}\usepackage[margin=2cm]{geometry}\usepackage{booktabs,graphicx}
\def\nrambenchend{\end{document}}\begin{document}\fi
"""
_LATEX_END = "\\nrambenchend\n"


def to_markdown(tables: Sequence[Table]) -> str:
    return "\n".join(map(_markdown_table, tables))


def to_latex(tables: Sequence[Table]) -> str:
    return "\n".join([_LATEX_START, *(_latex_table(table.narrowed()) for table in tables), _LATEX_END])


def _markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", printable(text))


def _markdown_table(table: Table) -> str:
    grid = tabulate(
        [[_markdown(str(cell)) for cell in row] for row in table.rows],
        list(map(_markdown, table.headings)),
        "pipe",
        disable_numparse=True,
        colalign=["left"] * len(table.keys) + ["right"] * len(table.values),
    )
    notes = "\n".join(f"- {_markdown(note)}" for note in table.notes)
    return "\n\n".join(filter(None, [f"### {_markdown(table.title)}", grid, notes])) + "\n"


def _latex(text: str) -> str:
    return "".join(map(_latex_character, printable(unicodedata.normalize("NFC", text))))


def _latex_character(char: str) -> str:
    if char in _LATEX_TEXT or char.isascii():
        return _LATEX_TEXT.get(char, char)
    parts = unicodedata.normalize("NFD", char)
    letter, accent = parts[0], parts[1:]
    if letter.isascii() and letter.isalpha() and accent in _LATEX_ACCENTS:
        return f"\\{_LATEX_ACCENTS[accent]}{{{letter}}}"
    return f"{{[}}U+{ord(char):04X}{{]}}"  # pdflatex stops at a character that it has no font for.


def _latex_cell(cell: Cell) -> str:
    details = textwrap.wrap(cell.detail, _LATEX_DETAIL_WIDTH, break_long_words=False)
    return _stack([_latex(cell.text), *(f"\\scriptsize {_latex(line)}" for line in details)], "t", "r")


def _latex_heading(heading: str, side: str) -> str:
    lines = textwrap.wrap(heading, _LATEX_HEADING_WIDTH, break_long_words=False)
    return _stack(list(map(_latex, lines)), "b", side)


def _stack(lines: list[str], edge: str, side: str) -> str:
    text = r"\\[-2pt]".join(lines)
    return f"\\begin{{tabular}}[{edge}]{{@{{}}{side}@{{}}}}{text}\\end{{tabular}}" if lines[1:] else text


def _latex_table(table: Table) -> str:
    sides = "l" * len(table.keys) + "r" * len(table.values)
    rows = [" & ".join(map(_latex_cell, row)) + r" \\" for row in table.rows]
    floats = []
    for start in range(0, len(rows), _LATEX_ROWS):
        last = start + _LATEX_ROWS >= len(rows)
        notes = [f"{_latex(note)}\\par" for note in table.notes if last]
        lines = [
            r"\begin{table}[htbp]",
            r"\centering\small\setlength{\tabcolsep}{4pt}",
            *([r"\addtocounter{table}{-1}"] if start else []),
            f"\\caption{{{_latex(table.title)}{', continued' if start else ''}}}",
            r"\smallskip\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            f"\\begin{{tabular}}{{{sides}}}",
            r"\toprule",
            " & ".join(map(_latex_heading, table.headings, sides)) + r" \\",
            r"\midrule",
            *rows[start : start + _LATEX_ROWS],
            r"\bottomrule",
            r"\end{tabular}}",
            *([r"\par\smallskip\raggedright\footnotesize", *notes] if notes else []),
            r"\end{table}" + ("" if last else r"\clearpage"),
        ]
        floats.append("\n".join(lines) + "\n")
    return "\n".join(floats)
