"""runs.csv: one row per run, written so that it survives a spreadsheet, and read as one leaves it.

The column `settings` holds a run's settings exactly, as JSON. Each setting's own column is there for people.
"""

import csv
import io
import json
import math
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import TypeAdapter

from nram_bench.analysis.columns import COLUMNS, as_text
from nram_bench.analysis.runs import Run, get_settings, list_settings, pack_column
from nram_bench.errors import InputError, about, plain, shown
from nram_bench.storage import upgrade
from nram_bench.storage.records import FORMAT

FILE_NAME = "runs.csv"

_GUARD = "'"  # A spreadsheet takes whatever starts with an apostrophe as text.
_NOT_TEXT_IN_A_SPREADSHEET = re.compile(
    r"""[=+\-@'#\s].* | [\d\s.,:/%$€£e()+-]*\d[\d\s.,:/%$€£e()+-]*(?:[ap]m)? | true | false
    | [\d\s./-]*(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[\s./-]*\d[\d\s.,/-]*
    | \d+[\s./-]*(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_LONGEST_NUMBER = 40
_NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?", re.IGNORECASE)
_SURELY_A_DECIMAL_COMMA = re.compile(r"-?(?:0,\d+|\d+,(?:\d{1,2}|\d{4,}))(?:e[+-]?\d+)?", re.IGNORECASE)
_SWAP_MARKS = str.maketrans(",.", ".,")
_DELIMITERS = ",;\t|"
_find_settings = lru_cache(list_settings)


def format_csv(runs: pd.DataFrame, folder: Path) -> str:
    """Write runs as text, with their models' paths relative to `folder`."""

    def relative_path(model: str) -> str:
        return model and Path(os.path.relpath(model, folder)).as_posix()

    runs = runs.assign(model=runs["model"].map(relative_path), format=FORMAT)
    *first, last = COLUMNS
    settings = [name for name in list_settings(runs) if runs[name].notna().any()]
    names = [*first, *settings, last]
    columns = [map(_format_cell, pack_column(runs, name).tolist()) for name in names]
    return "".join(map(_format_line, [map(_format_cell, names), *zip(*columns, strict=True)]))


@lru_cache(4096, typed=True)  # Most cells repeat the one above.
def _format_cell(value: Any) -> str:
    if not isinstance(value, str):
        return as_text(value)
    return _GUARD + value if _NOT_TEXT_IN_A_SPREADSHEET.fullmatch(value[:_LONGEST_NUMBER]) else value


def _format_line(cells: Iterable[str]) -> str:
    # The csv module quotes a carriage return only if its line ends have one.
    line = io.StringIO()
    csv.writer(line, lineterminator="\r\n").writerow(cells)
    return line.getvalue().removesuffix("\r\n") + "\n"


def is_another_tools(path: Path) -> bool:
    """Whether it has rows and no trace of our headings. One of ours that is damaged is not passed over."""
    content = path.read_bytes().replace(b"\0", b"")
    return b"\n" in content and not re.search(rb"(?i)recipe.key|solved.error|[0-9a-f]{16}-\d", content)


def read_csv(path: Path) -> list[Run]:
    """Read every run. A bad cell refuses the whole file: leaving its row out could flatter the rest."""
    try:
        return parse_csv(path.read_bytes().decode("utf-8-sig"), path)
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path} is not CSV in UTF-8 ({error}). Save it as “CSV UTF-8”.") from error


def parse_csv(text: str, path: Path) -> list[Run]:
    """The runs in the text of the file at `path`."""
    lines = dict(_split_lines(text, path))
    fractions = [name for name, column in COLUMNS.items() if column.dtype == "float64"]
    fraction_cells = (cells.get(name, "") for cells in lines.values() for name in fractions)
    decimal_comma = any(map(_SURELY_A_DECIMAL_COMMA.fullmatch, fraction_cells))
    first_of_series: dict[str, Run] = {}
    runs = []
    for number, cells in lines.items():
        with about(f"{path}, line {number}"):
            run = _parse_run(cells, decimal_comma)
            _require_one_spelling(run, first_of_series.setdefault(run["key"].rpartition("-")[0], run))
        model = run["model"] and str(path.parent / run["model"])
        runs.append(run | {"model": model, "source": "", "file": str(path)})
    return runs


def _split_lines(text: str, path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield each run's line number and cells. Titles, blank rows and repeated headers are passed over."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))  # A setting may be a whole prompt.
    lines = io.StringIO(text, newline="").readlines()
    delimiters = (each for line in lines for each in _DELIMITERS if _is_header(line.split(each)))
    delimiter = next(delimiters, None)
    if delimiter is None:
        raise InputError(f"{path} has no header with task, backend and seed. Use `report --format csv`.")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    header: list[str] = []
    for padded in reader:
        cells = [cell.strip() for cell in padded]
        if _is_header(cells):
            header = _parse_header(cells, path)
        elif header and any(cells):
            if len(cells) < len(header) or any(cells[len(header) :]):
                problem = f"has {len(cells)} cells under {len(header)} headings"
                raise InputError(f"{path}, line {reader.line_num} {problem}. Mend or remove that line.")
            yield reader.line_num, dict(zip(header, cells, strict=False))


def _is_header(cells: list[str]) -> bool:
    return {cell.strip().strip('"').lower() for cell in cells} >= {"task", "backend", "seed"}


def _parse_header(cells: list[str], path: Path) -> list[str]:
    names = [cell.removeprefix(_GUARD).lower() for cell in cells]
    names = [name if "." in name else name.replace(" ", "_") for name in names]
    while not names[-1]:
        names.pop()
    if missing := [name for name in upgrade.require_columns(set(names)) if name not in names]:
        raise InputError(f"{path} lacks the column {missing[0]!r}. Keep every column of the file.")
    if repeated := [name for name in names if name and names.count(name) > 1]:
        raise InputError(f"{path} has the column {repeated[0]!r} twice. Remove one.")
    return names


def _parse_run(cells: dict[str, str], decimal_comma: bool) -> Run:
    run = {
        name: _parse_cell(name, cells[name], decimal_comma) if name in cells else column.default
        for name, column in COLUMNS.items()
    }
    for score in ("fit", "solved"):  # A blank would take the run out of n.
        if run[score] is None and score not in run["notes"]:
            raise InputError(f"{score} is blank, but no note says why it was not scored. Correct the cell.")
    settings = {
        name: _parse_setting(name, cells[name], decimal_comma) for name in _find_settings(tuple(cells))
    }
    if run["settings"] is None:
        run |= upgrade.upgrade_row(run, settings)
        return run | {"settings": json.dumps(run["settings"])}
    for name, exact in get_settings(run).items():
        if name in settings and settings[name] != exact and not _is_close(settings[name], exact):
            cell = shown(cells[name])
            raise InputError(
                f"{name} is {cell}, but {shown(exact)} in the column 'settings'. Correct the cell."
            )
    return run


@lru_cache(4096)
def _parse_cell(name: str, cell: str, decimal_comma: bool) -> Any:
    column = COLUMNS[name]
    if column.optional and not cell:
        return None
    try:
        if column.is_numeric:
            return _get_adapter(name).validate_python(_parse_number(cell, decimal_comma))
        return _get_adapter(name).validate_python(column.unpack(cell.removeprefix(_GUARD)))
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{name} is {shown(cell)}, but must be {column.expected}. Correct the cell."
        ) from error


@cache
def _get_adapter(name: str) -> TypeAdapter[Any]:
    return TypeAdapter(COLUMNS[name].annotation)


def _parse_number(cell: str, decimal_comma: bool) -> float | None:
    # Where the comma marks decimals, a point can only mark thousands, and is refused rather than guessed at.
    digits = cell.translate(_SWAP_MARKS) if decimal_comma else cell
    if not _NUMBER.fullmatch(digits):
        return None
    return int(digits) if digits.isdecimal() and len(digits) < _LONGEST_NUMBER else float(digits)


@lru_cache(4096)
def _parse_setting(name: str, cell: str, decimal_comma: bool) -> Any:
    number = _parse_number(cell, decimal_comma)
    if number is not None:
        return number
    if re.fullmatch(r"[\d\s.,%]+", cell) and re.search(r"\d", cell):
        expected = "a plain number, with no thousands separator"
        raise InputError(f"{name} is {shown(cell)}, but must be {expected}. Correct the cell.")
    return {"": None, "true": True, "false": False}.get(cell.lower(), cell.removeprefix(_GUARD))


def _is_close(cell: Any, exact: Any) -> bool:
    """Allow for the digits and the spacing that a spreadsheet or an editor changes."""
    if isinstance(cell, int | float) and isinstance(exact, int | float):
        return math.isclose(cell, exact, rel_tol=1e-5)
    return as_text(cell).split() == as_text(exact).split()


def _require_one_spelling(run: Run, first: Run) -> None:
    """Refuse a name that was retyped in some rows, which would quietly take them out of their group."""

    def fold(text: str) -> str:
        return plain(unicodedata.normalize("NFKC", text)).strip(".")

    for name in ("task", "backend", "method", "mode", "dtype", "device"):
        if run[name] != first[name] and fold(run[name]) == fold(first[name]):
            raise InputError(f"{name} is {shown(run[name])}, but {shown(first[name])} above. Use one.")
