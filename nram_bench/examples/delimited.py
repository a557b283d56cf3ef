"""CSV and TSV, as people type them and as spreadsheets save them."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from nram_bench import limits
from nram_bench.errors import InputError
from nram_bench.examples.names import column_name, is_output
from nram_bench.examples.table import Table, no_examples, too_many_rows
from nram_bench.examples.values import type_of_cell

_DELIMITERS = ",;\t"
_OPENING_ROWS = 50  # These show the delimiter and the header.
_MOST_TITLE_ROWS = 4
# A StringIO would copy the text, at four bytes a letter.
_LINE = re.compile(r"[^\r\n]*(\r\n|\r|\n)|[^\r\n]+")
_LIST_START = re.compile(r'\s*"?\[[-+−.\d\s]+')
_LIST_MIDDLE = re.compile(r"[-+−.\d\s]+")
_LIST_END = re.compile(r'[-+−.\d\s]*\]"?\s*')

Record = tuple[int, list[str]]
"""A row's number and its cells."""


def read_delimited(file: str, text: str) -> Table:
    """Read the header, and the rows below it. A title above the header is left out."""
    if text.count("\n") == text.count("\r\n"):  # Then a line break within a cell was converted as well.
        text = text.replace("\r\n", "\n")
    csv.field_size_limit(max(csv.field_size_limit(), limits.EXAMPLE_FILE_BYTES))
    openings = {delimiter: _read_opening(file, text, delimiter) for delimiter in _DELIMITERS}
    delimiter = _choose_delimiter(file, openings)
    _refuse_if_long(file, text, delimiter)
    opening = openings[delimiter]
    if not _count_regular(opening):
        raise _no_columns(file, text, delimiter)
    has_typed_cells = _is_mostly_typed(opening)
    header_number, headers = _find_header(opening, has_typed_cells)
    # A header typed as "a, b" shows that the space after a separator is no part of a string.
    spaced = all(header.startswith(" ") for header in _without_padding(headers)[1:]) and any(headers)
    table = Table(file, [header.strip() for header in headers], is_text=True)
    for number, cells in _read_records(file, text, delimiter, spaced=spaced):
        if number <= header_number or (len(cells) < len(headers) and _is_blank(cells)):
            continue
        if len(cells) != len(headers):
            cells = _fit_to_header(table, number, cells)
        if _repeats_header(table, cells, has_typed_cells):
            _start_test_part(table, number)
        else:
            table.add(number, cells)
    if any(headers):
        _drop_unnamed_columns(table)
    return table


def _read_records(file: str, text: str, delimiter: str, *, spaced: bool = False) -> Iterator[Record]:
    number = 0
    try:
        lines = (line[0] for line in _LINE.finditer(text))
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=spaced, strict=True)
        for number, cells in enumerate(reader, start=1):
            yield number, cells
    except csv.Error as error:
        raise InputError(
            f"{file}, row {number + 1}: A quoted cell does not end properly ({error}). Put such a cell "
            "in quotation marks, and double those inside it."
        ) from None


def _read_opening(file: str, text: str, delimiter: str) -> list[Record]:
    """Read the first rows that are not blank, as far as this delimiter can."""
    opening = []
    with suppress(InputError):
        records = (record for record in _read_records(file, text, delimiter) if not _is_blank(record[1]))
        for number, cells in itertools.islice(records, _OPENING_ROWS):
            opening.append((number, _join_lists(cells)))
    return opening


def _choose_delimiter(file: str, openings: dict[str, list[Record]]) -> str:
    """Choose the one that gives the most regular rows, then typed cells, and then the file's own suffix."""
    named = "\t" if file.lower().endswith(".tsv") else ","

    def rank(delimiter: str) -> tuple[int, bool, bool]:
        opening = openings[delimiter]
        return _count_regular(opening), _is_mostly_typed(opening), delimiter == named

    return max(openings, key=rank)


def _count_regular(opening: list[Record]) -> int:
    """Count the rows of the commonest width, among those that have several cells."""
    widths = Counter(len(cells) for _, cells in opening if len(cells) > 1)
    return max(widths.values(), default=0)


def _refuse_if_long(file: str, text: str, delimiter: str) -> None:
    """Count the rows first, which is far quicker than keeping them."""
    most = limits.EXAMPLE_ROWS + _OPENING_ROWS
    if text.count("\n") > most:
        filled = (cells for _, cells in _read_records(file, text, delimiter) if cells)
        if next(itertools.islice(filled, most, None), None):
            raise too_many_rows(file)


def _no_columns(file: str, text: str, delimiter: str) -> InputError:
    filled = [number for number, cells in _read_records(file, text, delimiter) if not _is_blank(cells)]
    if not filled:
        return no_examples(file)
    return InputError(
        f"{file}, row {filled[0]}: There is only one column, but an example needs an input and an output. "
        "Separate them by commas, semicolons or tabs."
    )


def _find_header(opening: list[Record], has_typed_cells: bool) -> Record:
    """Find the header. If there is none, give the row before the first example, and empty headers."""
    wide = [(number, cells) for number, cells in opening if len(cells) > 1]
    width = Counter(len(_without_padding(cells)) for _, cells in wide).most_common(1)[0][0]
    if has_typed_cells:
        shapes = [tuple(map(type_of_cell, cells)) for _, cells in wide]
        usual = Counter(shape for shape in shapes if set(shape) != {"str"}).most_common(1)[0][0]
        above = wide[: shapes.index(usual)]
    else:
        above = wide[:_MOST_TITLE_ROWS]
    candidates = [(number, cells) for number, cells in above if _is_words(cells)]
    if not candidates:
        first = next((number for number, cells in wide if _count_filled(cells) > 1), wide[0][0])
        return first - 1, [""] * width

    def rank(cells: list[str]) -> tuple[bool, bool]:
        return len(_without_padding(cells)) >= width, any(map(is_output, cells))

    header_number, headers = candidates[0]
    for number, cells in candidates[1:]:
        may_be_title = number > header_number + 1 or any(" " in cell for cell in headers)
        # Among strings, a row of words that marks no output is more likely an example.
        may_be_header = has_typed_cells or any(map(is_output, cells))
        if rank(cells) > rank(headers) or (rank(cells) == rank(headers) and may_be_title and may_be_header):
            header_number, headers = number, cells
    return header_number, headers


def _fit_to_header(table: Table, number: int, cells: list[str]) -> list[str]:
    """Mend a row that only seems ragged, or refuse it."""
    width = len(table.headers)
    cells = _join_lists(cells)
    if len(cells) >= width and _is_blank(cells[width:]):
        return cells[:width]
    if any(table.headers) and len(_without_padding(table.headers)) <= len(cells) < width:
        return cells + [""] * (width - len(cells))
    counts = f"The table has {width} columns, but this row has {len(cells)}."
    if len(cells) < width:
        raise table.fault(number, len(cells), f"{counts} Fill in the missing cell.")
    raise InputError(
        f"{table.file}, row {number}, column {width + 1}: {counts} Remove the extra cell, or put a cell "
        "that holds a separator in quotation marks."
    )


def _join_lists(cells: list[str]) -> list[str]:
    """Put together each list that was typed without quotation marks, and so was split at its commas."""
    joined = []
    first = 0
    while first < len(cells):
        last = first
        if _LIST_START.fullmatch(cells[first]):
            end = first + 1
            while end < len(cells) and _LIST_MIDDLE.fullmatch(cells[end]):
                end += 1
            if end < len(cells) and _LIST_END.fullmatch(cells[end]):
                last = end
        joined.append(",".join(cells[first : last + 1]))
        first = last + 1
    return joined


def _repeats_header(table: Table, cells: list[str], has_typed_cells: bool) -> bool:
    """Whether the row is a second header: the first one again, or one that marks the same outputs."""
    if (has_typed_cells and _count_typed(cells[-1:])) or not _is_words(cells):
        return False
    if [column_name(cell.partition(":")[0]) for cell in cells] == table.names:
        return True
    marks = list(map(is_output, cells))
    if not any(marks) or marks != list(map(is_output, table.headers)):
        return False
    return has_typed_cells or all("input" in cell.lower() or is_output(cell) for cell in cells if cell)


def _start_test_part(table: Table, number: int) -> None:
    if table.test_from is not None:
        raise InputError(
            f"{table.file}, row {number}: This is a third header. A file has its training rows, and then "
            "at most one more header, for its test rows."
        )
    table.test_from = number


def _drop_unnamed_columns(table: Table) -> None:
    """Drop the empty columns that spreadsheets add, and the row numbers that data frames write."""
    for column in reversed(range(len(table.headers))):
        if table.headers[column]:
            continue
        rows = zip(table.numbers, table.cells, strict=True)
        filled = [(number, cells[column].strip()) for number, cells in rows if cells[column].strip()]
        labels = {text for _, text in filled}
        is_index = column == 0 and len(labels) == len(filled) and all(map(str.isdigit, labels))
        if filled and not is_index:
            raise table.fault(filled[0][0], column, "The column has no header. Name it, or remove it.")
        del table.headers[column]
        for cells in table.cells:
            del cells[column]


def _is_mostly_typed(opening: list[Record]) -> bool:
    """Whether the examples hold more than strings, which sets them apart from a header."""
    rows = [cells for _, cells in opening if _count_filled(cells) > 1]
    typed = sum(1 for cells in rows if _count_typed(cells))
    return typed > 0 and 3 * typed >= len(rows)


def _is_words(cells: list[str]) -> bool:
    return _count_filled(cells) > 1 and not _count_typed(cells)


def _is_blank(cells: list[str]) -> bool:
    return not "".join(cells).strip()


def _count_filled(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def _count_typed(cells: list[str]) -> int:
    return sum(type_of_cell(cell) != "str" for cell in cells)


def _without_padding(cells: list[str]) -> list[str]:
    end = len(cells)
    while end and not cells[end - 1].strip():
        end -= 1
    return cells[:end]
