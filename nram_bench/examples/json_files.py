"""JSON and JSON Lines: an array of objects, objects one after another, or arrays under "train" and "test"."""

import json
import re
from collections.abc import Iterator
from typing import Any

from nram_bench import limits
from nram_bench.errors import InputError, shown
from nram_bench.examples.table import Table, no_examples, too_many_rows

_SPACE = re.compile(r"\s*")


class _Object(tuple[tuple[str, Any], ...]):
    """A JSON object as its pairs, so that a key that comes twice is not lost in silence."""

    __slots__ = ()

    def __repr__(self) -> str:
        return repr(dict(self))


def read_json(file: str, text: str) -> Table:
    """Read each object as a row, with the first one's keys as the headers."""
    if text.count("\n{") > limits.EXAMPLE_ROWS:  # No string holds a line break, so these start objects.
        raise too_many_rows(file)
    table = Table(file, [], is_text=False)
    records = list(_read_values(file, text))
    if len(records) == 1:
        records, table.test_from = _unwrap(file, records[0])
    if len(records) > limits.EXAMPLE_ROWS:
        raise too_many_rows(file)
    if not records:
        raise no_examples(file)
    for number, record in records:
        if not isinstance(record, _Object):
            raise InputError(
                f"{file}, row {number}: {shown(record)} is not an object. Write each example as one, "
                'such as {"xs": [1, 2], "output": 3}.'
            )
        keys = [key for key, _ in record]
        if not table.numbers:
            table.headers = keys
        if keys == table.headers and table.numbers:
            table.add(number, [value for _, value in record])
        else:
            table.add(number, _in_header_order(table, number, record))
    return table


def _read_values(file: str, text: str) -> Iterator[tuple[int, Any]]:
    """Yield each value of the top level, with the line on which it starts."""
    decoder = json.JSONDecoder(object_pairs_hook=_Object)
    line = 1
    start = 0
    end = 0
    for _ in range(limits.EXAMPLE_ROWS + 1):
        space = _SPACE.match(text, end)
        assert space
        line += text.count("\n", start, space.end())
        start = space.end()
        if start == len(text):
            return
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            place = f"line {error.lineno}, column {error.colno}"
            raise InputError(f"{file}, {place}: This is not valid JSON: {error.msg}.") from None
        except (ValueError, RecursionError):
            message = "A value from here on is too wide an integer, or is nested too deeply."
            raise InputError(f"{file}, line {line}: {message}") from None
        yield line, value


def _unwrap(file: str, record: tuple[int, Any]) -> tuple[list[tuple[int, Any]], int | None]:
    """Give the rows of a file's one value, and the number of the first test row."""
    value = record[1]
    if isinstance(value, list):
        return list(enumerate(value, start=1)), None
    parts = {key.lower(): each for key, each in value} if isinstance(value, _Object) else {}
    if "train" not in parts:
        return [record], None
    train = parts.pop("train")
    test = parts.pop("test", [])
    if parts or not isinstance(train, list) or not isinstance(test, list):
        raise InputError(f'{file} must have just "train" and "test", each with an array of examples.')
    return list(enumerate([*train, *test], start=1)), len(train) + 1 if test else None


def _in_header_order(table: Table, number: int, record: _Object) -> list[Any]:
    """Give an object's values. Its keys may come in another order or letter case than the headers."""
    exact = len({header.lower() for header in table.headers}) < len(table.headers)
    spell = str if exact else str.lower
    columns = {spell(header): column for column, header in enumerate(table.headers)}
    cells = {}
    for key, value in record:
        place = f"{table.file}, row {number}, column {shown(key)}"
        if spell(key) not in columns:
            raise InputError(f"{place}: The first example has no such key. Give all the same keys.")
        if columns[spell(key)] in cells:
            raise InputError(f"{place}: The key comes twice. Remove one.")
        cells[columns[spell(key)]] = value
    for column in range(len(table.headers)):
        if column not in cells:
            raise table.fault(number, column, "The key is missing. Give all examples the same keys.")
    return [cells[column] for column in range(len(table.headers))]
