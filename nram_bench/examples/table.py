"""What a file of examples holds, whatever its format, and the way from there to typed examples."""

import functools
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from nram_bench import limits
from nram_bench.errors import InputError, shown
from nram_bench.examples import values
from nram_bench.examples.names import column_name, is_output, python_names
from nram_bench.signature import MOST_INPUTS, MOST_OUTPUTS, Example, Parameter, Signature

_DECLARED = re.compile(r"(.*?)\s*:\s*(int|bool|str|list\[int\])\s*", re.IGNORECASE | re.DOTALL)


class Row(NamedTuple):
    """An example, and where it stands."""

    file: str
    number: int  # As a spreadsheet counts rows. In JSON Lines the line, and in an array the place from 1.
    example: Example


@dataclass
class Table:
    """Columns of cells that have no type yet."""

    file: str
    headers: list[str]
    is_text: bool  # Whether the cells are text, or else JSON values.
    numbers: list[int] = field(default_factory=list)
    cells: list[list[Any]] = field(default_factory=list)  # row × column
    test_from: int | None = None  # The number of the row at which the test part starts.

    def add(self, number: int, cells: list[Any]) -> None:
        """Add a row, unless that is one too many."""
        if len(self.numbers) == limits.EXAMPLE_ROWS:
            raise too_many_rows(self.file)
        self.numbers.append(number)
        self.cells.append(cells)

    @property
    def names(self) -> list[str]:
        """Each column's plain name."""
        return [column_name(_split_header(header)[0]) for header in self.headers]

    def fault(self, number: int, column: int, message: str) -> InputError:
        """An error that says where a cell stands."""
        label = shown(self.headers[column]) if self.headers[column] else column + 1
        return InputError(f"{self.file}, row {number}, column {label}: {message}")


def too_many_rows(file: str) -> InputError:
    """The error for a file past the limit."""
    return InputError(f"{file} has over {limits.EXAMPLE_ROWS:,} rows, which is the limit. Give a part of it.")


def no_examples(file: str) -> InputError:
    """The error for a file that has nothing to learn from."""
    return InputError(f"{file} has no examples. Give a row for each, with its inputs and its output.")


def infer_signature(table: Table) -> Signature:
    """Name the inputs and the outputs, and find their types."""
    if not any(any(cell != "" for cell in cells) for cells in table.cells):
        raise no_examples(table.file)
    inputs, outputs = _split_columns(table)
    columns = [*inputs, *outputs]
    defaults = ["x"] * len(inputs) + ["output"] * len(outputs)
    wanted = [table.names[column] or default for column, default in zip(columns, defaults, strict=True)]
    types = [_infer_type(table, column) for column in columns]
    parameters = tuple(map(Parameter, python_names(wanted), types))
    return Signature(parameters[: len(inputs)], parameters[len(inputs) :])


def read_rows(table: Table, signature: Signature, like: Table | None = None) -> list[Row]:
    """Turn the rows into examples. It empties the table as it goes, so that both are never held at once.

    Columns that have the names of those in `like` are taken in its order.
    """
    columns = _match_columns(table, signature, like)
    types = [each.type for each in (*signature.inputs, *signature.outputs)]
    if table.is_text:
        parsers = [values.cell_parser(kind) for kind in types]
    else:
        parsers = [functools.partial(values.require_type, kind) for kind in types]
    # Spreadsheets save a blank row as empty cells, which are data only if every column holds strings.
    skips_blanks = table.is_text and set(types) != {"str"}
    split = len(signature.inputs)
    rows = []
    table.cells.reverse()
    for number in table.numbers:
        cells = table.cells.pop()
        if skips_blanks and not "".join(cells).strip():
            continue
        parsed = []
        for column, parse in zip(columns, parsers, strict=True):
            try:
                parsed.append(parse(cells[column]))
            except values.BadValueError as error:
                raise table.fault(number, column, str(error)) from None
        rows.append(Row(table.file, number, Example(tuple(parsed[:split]), tuple(parsed[split:]))))
    if not rows:
        raise no_examples(table.file)
    return rows


def _split_header(header: str) -> tuple[str, str | None]:
    """Split "code:str" into the name and the declared type."""
    match = _DECLARED.fullmatch(header)
    return (match[1], match[2].lower()) if match else (header, None)


def _split_columns(table: Table) -> tuple[list[int], list[int]]:
    """Find the inputs' columns and the outputs'."""
    every = range(len(table.headers))
    outputs = [column for column in every if is_output(table.headers[column])] or list(every[-1:])
    inputs = [column for column in every if column not in outputs]
    if not 1 <= len(inputs) <= MOST_INPUTS or len(outputs) > MOST_OUTPUTS:
        raise InputError(
            f"{table.file} has {len(inputs)} input and {len(outputs)} output columns, but a task has 1 to "
            f"{MOST_INPUTS} inputs and 1 to {MOST_OUTPUTS} outputs. The outputs are the columns with "
            "'output' in their header, or else the last one."
        )
    return inputs, outputs


def _match_columns(table: Table, signature: Signature, like: Table | None) -> list[int]:
    """Find the column of each input and then each output."""
    if like and sorted(table.names) == sorted(set(like.names)):
        inputs, outputs = _split_columns(like)
        return [table.names.index(like.names[column]) for column in (*inputs, *outputs)]
    inputs, outputs = _split_columns(table)
    if (len(inputs), len(outputs)) != (len(signature.inputs), len(signature.outputs)):
        raise InputError(
            f"{table.file} has {len(inputs)} input and {len(outputs)} output columns, which do not suit "
            f"{signature.header().removesuffix(':')}."
        )
    by_name = {table.names[column]: column for column in inputs}
    wanted = [column_name(parameter.name) for parameter in signature.inputs]
    if sorted(by_name) == sorted(wanted):
        inputs = [by_name[name] for name in wanted]
    return [*inputs, *outputs]


def _infer_type(table: Table, column: int) -> str:
    declared = _split_header(table.headers[column])[1]
    if declared:
        return declared
    cells = [row[column] for row in table.cells]
    kind = values.type_of_cells(cells) if table.is_text else values.type_of_json(cells)
    if kind is None:
        message = "The column holds no integer, truth value, string or list in any row. Fill or remove it."
        raise table.fault(table.numbers[0], column, message)
    return kind
