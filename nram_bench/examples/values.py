"""A column's type, and its values: from the text of cells, or from what JSON gave."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from nram_bench import limits
from nram_bench.errors import shown
from nram_bench.signature import GREATEST_INTEGER, LEAST_INTEGER

_INTEGER = re.compile(r"[-+−]?[0-9]+")
_ZERO_PADDED = re.compile(r"0[0-9]+")
# What a spreadsheet writes for a number: with a fraction, an exponent, or separators of thousands.
_NUMBER = re.compile(r"[-+−]?[.,]?[0-9]+([.,'\u00a0\u202f][0-9]+)*\.?([eE][-+]?[0-9]+)?")
_LIST = re.compile(r'"?\[(.*)\]"?', re.DOTALL)
_SEPARATOR = re.compile(r"\s*[,;]\s*|\s+")
# Most cells are plain, and their integers too short to be too wide. These spare them the other tests.
_PLAIN_INTEGER = re.compile(r"-?[0-9]{1,9}")
_PLAIN_LIST = re.compile(r"\[(?:-?[0-9]{1,9}(?:, ?| |(?=\])))*+\]")
_TRUTH = {"true": True, "false": False}
_MOST_DIGITS = 100

_JSON_TYPES = {bool: "bool", int: "int", float: "int", list: "list[int]", str: "str"}
_DESCRIPTIONS = {"int": "an integer", "bool": "true or false", "str": "a string", "list[int]": "a list"}


class BadValueError(ValueError):
    """A value does not suit its column. The reader adds where it stands."""


class TooWideError(BadValueError):
    """An integer does not fit a wide word."""


def type_of_cell(cell: str) -> str:
    """The type that a cell's text suggests. Any number suggests "int", so that a float is refused."""
    text = cell.strip()
    if _NUMBER.fullmatch(text):
        return "int"
    if _LIST.fullmatch(text):
        return "list[int]"
    return "bool" if text.lower() in _TRUTH else "str"


def type_of_cells(cells: Sequence[str]) -> str | None:
    """The type of a column of cells, or None if all are empty.

    A column of text may hold a few cells that look like numbers. If half of them do, or look like lists or
    truth values, the text among them is a mistake. Digits that keep a leading zero are text.
    """
    counts = Counter(type_of_cell(cell) for cell in cells if cell.strip())
    texts = counts.pop("str", 0)
    if not counts:
        return "str" if any(cells) else None
    if texts > counts.total():
        return "str"
    ((commonest, _),) = counts.most_common(1)
    if commonest == "int" and any(_ZERO_PADDED.fullmatch(cell) for cell in cells):
        return "str"
    return commonest


def type_of_json(values: Sequence[Any]) -> str | None:
    """The commonest type among these JSON values, or None if none has a type that a task takes."""
    commonest_first = (kind for kind, _ in Counter(map(type, values)).most_common())
    return next((_JSON_TYPES[kind] for kind in commonest_first if kind in _JSON_TYPES), None)


def cell_parser(kind: str) -> Callable[[str], Any]:
    """The function that reads a cell's text as this type."""
    return {"int": _parse_integer, "bool": _parse_truth, "str": _short, "list[int]": _parse_list}[kind]


def require_type(kind: str, value: Any) -> Any:
    """Give back a Python value if it is of this type, and within the limits."""
    if _JSON_TYPES.get(type(value)) != kind:
        raise BadValueError(f"{shown(value)} is not {_DESCRIPTIONS[kind]}.")
    if kind == "int":
        return _require_integer(value)
    if kind == "list[int]":
        for item in value:
            _require_integer(item)
    return value if kind == "bool" else _short(value)


def _parse_integer(cell: str) -> int:
    if _PLAIN_INTEGER.fullmatch(cell):
        return int(cell)
    text = cell.strip()
    if _INTEGER.fullmatch(text):
        if len(text) > _MOST_DIGITS:
            raise _too_wide(text)
        return _require_integer(int(text.replace("−", "-")))
    if _NUMBER.fullmatch(text):
        raise BadValueError(
            f"{shown(text)} is not an integer in plain digits. Floats are not supported: scale them to "
            "integers, and save numbers without decimals or separators."
        )
    raise _mixed(cell, "int")


def _parse_truth(cell: str) -> bool:
    text = cell.strip().lower()
    if text not in _TRUTH:
        raise _mixed(cell, "bool")
    return _TRUTH[text]


def _parse_list(cell: str) -> list[int]:
    if _PLAIN_LIST.fullmatch(cell):
        return _short(list(map(int, cell[1:-1].replace(",", " ").split())))
    match = _LIST.fullmatch(cell.strip())
    if not match:
        raise _mixed(cell, "list[int]")
    inside = match[1].strip().removesuffix(",").rstrip()
    items = _short(_SEPARATOR.split(inside) if inside else [])
    for item in items:
        if not _NUMBER.fullmatch(item):
            raise BadValueError(f"The list {shown(cell)} holds {shown(item)}, but may hold only integers.")
    return [_parse_integer(item) for item in items]


def _require_integer(value: Any) -> int:
    if type(value) is int and LEAST_INTEGER <= value <= GREATEST_INTEGER:
        return value
    if isinstance(value, float):
        raise BadValueError(f"{value} is a float. Floats are not supported: scale them to integers.")
    if type(value) is not int:
        raise BadValueError(f"A list holds {shown(value)}, but may hold only integers.")
    raise _too_wide(str(value) if value.bit_length() < _MOST_DIGITS else "An integer")


def _short(sequence: Any) -> Any:
    if len(sequence) > limits.EXAMPLE_ITEMS:
        raise BadValueError(f"It has {len(sequence):,} items, and the limit is {limits.EXAMPLE_ITEMS:,}.")
    return sequence


def _too_wide(digits: str) -> TooWideError:
    start = digits if len(digits) <= 30 else f"{digits[:27]}..."
    return TooWideError(f"{start} is too wide. Integers run from {LEAST_INTEGER:,} to {GREATEST_INTEGER:,}.")


def _mixed(cell: str, kind: str) -> BadValueError:
    found = shown(cell) if cell.strip() else "An empty cell"
    return BadValueError(
        f"{found} is not {_DESCRIPTIONS[kind]}, and a column has one type. Correct it, or end the "
        "column's header with :str if it holds text."
    )
