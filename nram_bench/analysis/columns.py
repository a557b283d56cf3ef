"""The columns of a table of runs: the type of each, and its text in a runs.csv.

Every plain field of `Record` and `Provenance` is a column, so a new score or field needs no edit here.
"""

import itertools
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import pandas as pd
from pydantic import BeforeValidator, Field, FiniteFloat

from nram_bench import limits
from nram_bench.evaluation.scores import Scores
from nram_bench.storage.records import FORMAT, Provenance, Record

Point = tuple[int, int, float, int, float]  # One validation, with the values of CURVE.

COUNTS = ("attempts", "updates", "examples", "candidates")
TIMES = ("cpu_seconds", "seconds", "waited_seconds", "compile_seconds", "test_seconds")
CURVE = ("attempt", "updates", "loss", "level", "error")
ERROR_MODES = ("fuzzy", "discrete", "robust")
HARDWARE = ("cpu", "accelerator", "threads")
COUNTED = "counted "  # Before the name of one of a method's own counters.


def as_text(value: Any) -> str:
    """Spell a value in one way, whichever type a DataFrame or a spreadsheet has given it."""
    if isinstance(value, str):
        return value
    if isinstance(value, list | tuple):
        return f"[{' '.join(map(as_text, value))}]"
    if isinstance(value, dict):
        return json.dumps(value, sort_keys=True)
    return "" if pd.isna(value) else str(value).lower().removesuffix(".0")


def pack_errors(errors: Mapping[int, float]) -> str:
    """Write errors by size as in "1..10=0 15=0.25", where a range is consecutive sizes with one error."""
    parts = []
    numbered = enumerate(sorted(errors))
    for (_, error), span in itertools.groupby(numbered, lambda item: (item[1] - item[0], errors[item[1]])):
        first, *rest = (size for _, size in span)
        parts.append(f"{first}..{rest[-1]}={error:.4g}" if rest else f"{first}={error:.4g}")
    return " ".join(parts)


def _unpack_errors(text: str) -> dict[int, str]:
    errors: dict[int, str] = {}
    for part in text.split():
        match = re.fullmatch(r"(\d+)(?:\.\.(\d+))?=(.+)", part)
        if not match or int(match[2] or match[1]) > limits.MEMORY_SIZE:
            raise ValueError(part)
        errors |= dict.fromkeys(range(int(match[1]), int(match[2] or match[1]) + 1), match[3])
    return errors


def _pack_json(value: Any) -> str:
    return json.dumps(value) if value else ""


def _check_settings(text: str) -> str:
    if not isinstance(json.loads(text), dict):
        raise ValueError(text)
    return text


@dataclass(frozen=True, eq=False)
class Column:
    annotation: Any  # The type of its values.
    dtype: str = "object"  # In a DataFrame.
    expected: str = "as `report --format csv` wrote it"  # What a bad cell should have been.
    optional: bool = False  # Whether a value may be None.
    default: Any = None  # For a file that predates the column.
    unpack: Callable[[str], Any] = str
    pack: Callable[[Any], str] | None = None  # For a cell that holds several values.

    @property
    def is_numeric(self) -> bool:
        return self.dtype.lower() in ("int64", "float64")


_Share = Annotated[float, Field(ge=0, le=1)]
_PLAIN_NUMBER = "from 0 up, with no thousands separator"
_TEXT = Column(str, default="")
_NAME = Column(Annotated[str, Field(min_length=1)], expected="filled in")
_TRUTH = Column(bool, "bool", "true or false")
_COUNT = Column(Annotated[int, Field(ge=0, lt=2**63)], "int64", f"a whole number {_PLAIN_NUMBER}")
_AMOUNT = Column(Annotated[FiniteFloat, Field(ge=0)], "float64", f"a plain number {_PLAIN_NUMBER}")
_SHARE = Column(_Share, "float64", "a plain number from 0 to 1", optional=True)
_ERRORS = Column(dict[int, _Share], unpack=_unpack_errors, pack=pack_errors)
_NULLABLE_DTYPES = {"bool": "boolean", "int64": "Int64", "float64": "float64"}


def _json_column(annotation: Any, empty: Any) -> Column:
    def unpack(text: str) -> Any:
        return json.loads(text) if text else empty

    return Column(annotation, default=empty, unpack=unpack, pack=_pack_json)


def _column_for(annotation: Any, default: Any) -> Column | None:
    """The column of a record's field. A field with parts of its own, such as the history, has none."""
    types = set(get_args(annotation)) if get_origin(annotation) in (Union, UnionType) else {annotation}
    if get_origin(annotation) is dict:
        return _json_column(annotation, {})
    if str in types or any(get_origin(kind) is Literal for kind in types):
        return _TEXT
    for kind, column in ((bool, _TRUTH), (float, _AMOUNT), (int, _COUNT)):
        if kind in types and NoneType in types:
            return replace(column, dtype=_NULLABLE_DTYPES[column.dtype], optional=True)
        if kind in types:
            return replace(column, default=default)
    return None


def _list_columns() -> dict[str, Column]:
    columns = dict.fromkeys(("task", "backend", "recipe", "seed", "method", "status"), _NAME)
    for name, field in (Record.model_fields | Provenance.model_fields).items():
        if column := _column_for(field.annotation, field.default):
            columns[name] = column
    status = Annotated[Literal["finished", "failed"], BeforeValidator(str.lower)]
    columns |= dict.fromkeys(("task", "backend", "recipe", "method", "key", "recipe_key"), _NAME)
    columns |= {
        "status": Column(status, expected="finished or failed"),
        "fit_error": _SHARE,
        "solved_error": _SHARE,
        "validations": replace(_COUNT, dtype="Int64", optional=True),
        "versions": _TEXT,
        "counters": _json_column(dict[str, int | FiniteFloat], {}),
        "validation": Column(tuple[_Share, ...], unpack=lambda text: text.strip("[]").split(), pack=as_text),
        **{f"{mode}_errors": _ERRORS for mode in ERROR_MODES},
        "extrapolation_examples": _COUNT,
        "curve": Column(
            tuple[Point, ...],
            unpack=lambda text: [point.split("/") for point in text.split()],
            pack=lambda points: " ".join("/".join(map(as_text, point)) for point in points),
        ),
        "aliases": _json_column(tuple[str, ...], ()),
        "settings": Column(str, unpack=_check_settings),
    }
    # The last column is never empty, so that a row that was cut short cannot pass for a whole one.
    del columns["format"]
    known_format = Annotated[int, Field(ge=0, le=FORMAT)]
    columns["format"] = Column(known_format, "int64", f"at most {FORMAT}; a later one needs an upgrade")
    return columns


COLUMNS = _list_columns()

MEANINGS = {name: field.description for name, field in Scores.model_fields.items() if field.description}
SCORES = tuple(name for name in MEANINGS if not COLUMNS[name].is_numeric)
"""Those that a run passes or fails. Tables give their rates."""
MEASURES = tuple(name for name in MEANINGS if COLUMNS[name].is_numeric)
"""Those that are numbers, such as a model's size. Tables give their medians."""
