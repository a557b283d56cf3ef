"""A table as text, before it takes the form of any format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple


class Cell(NamedTuple):
    text: str
    detail: str = ""  # Such as an interval. A format may set it smaller, or on a line of its own.

    def __str__(self) -> str:
        return f"{self.text} ({self.detail})" if self.detail else self.text


MISSING = Cell("–")
STATED = "stated"  # The detail of a cost that was not measured.


class Row(NamedTuple):
    keys: Mapping[str, str]  # What the row is about, by heading.
    values: Mapping[Any, Cell]  # By heading, or by (group, heading). What it leaves out is missing.


@dataclass(frozen=True)
class Table:
    """No text is escaped yet."""

    title: str
    rows: Sequence[Row]
    notes: Sequence[str] = ()
    # The columns that a paper has room for, with short headings. A pair is for one that is about the task.
    brief: Mapping[str, str | tuple[str, str]] = field(default_factory=dict)
    counts_runs: bool = True  # If so, it also gets the notes about the runs.

    def __bool__(self) -> bool:
        return bool(self.rows)

    @property
    def keys(self) -> dict[str, list[Cell]]:
        return _transpose([{heading: Cell(text) for heading, text in row.keys.items()} for row in self.rows])

    @property
    def values(self) -> dict[Any, list[Cell]]:
        return _transpose([row.values for row in self.rows])

    def narrow(self) -> "Table":
        """Drop empty columns, and move the conditions that all rows share into the title."""
        values = self.values
        conditions = dict(list(self.keys.items())[1:])
        if "budget" in values:
            conditions["budget"] = values["budget"]
        shared = {heading: cells[0] for heading, cells in conditions.items() if len(set(cells)) == 1}
        empty = [heading for heading, cells in values.items() if set(cells) == {MISSING}]
        dropped = {*shared, *empty}

        def keep(cells: Mapping[Any, Any]) -> dict[Any, Any]:
            return {heading: cell for heading, cell in cells.items() if heading not in dropped}

        about = ", ".join(f"{heading} {cell}" for heading, cell in shared.items())
        rows = [Row(keep(row.keys), keep(row.values)) for row in self.rows]
        return replace(self, title=f"{self.title}: {about}" if about else self.title, rows=rows)


def _transpose(rows: Sequence[Mapping[Any, Cell]]) -> dict[Any, list[Cell]]:
    return {heading: [row.get(heading, MISSING) for row in rows] for heading in max(rows, key=len)}


def format_number(value: float) -> str:
    """Three significant digits, or every digit before the point."""
    return f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.3g}"


def format_count(amount: float, noun: str) -> str:
    return f"1 {noun}" if amount == 1 else f"{amount:,.15g} {noun}s"


def join_details(*details: str) -> str:
    return ", ".join(filter(None, details))
