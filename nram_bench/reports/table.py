"""A table as text, before it takes the form of any format."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import pandas as pd

from nram_bench.reports.statistics import wilson


class Cell(NamedTuple):
    text: str
    detail: str = ""  # Such as an interval. A format may set it smaller, or on a line of its own.

    def __str__(self) -> str:
        return f"{self.text} ({self.detail})" if self.detail else self.text


MISSING = Cell("–")


@dataclass(frozen=True)
class Table:
    """Columns by heading. No text is escaped yet."""

    title: str
    keys: dict[str, list[str]]  # These say what a row is about.
    values: dict[str, list[Cell]]
    notes: Sequence[str] = ()

    @property
    def headings(self) -> list[str]:
        return [*self.keys, *self.values]

    @property
    def rows(self) -> list[tuple[Cell, ...]]:
        keys = ([Cell(text) for text in column] for column in self.keys.values())
        return list(zip(*keys, *self.values.values(), strict=True))

    def narrowed(self) -> "Table":
        """With the keys that are the same in every row moved into the title."""
        _, *others = self.keys
        filled = {heading: set(self.keys[heading]) - {MISSING.text} for heading in others}
        # A dash is set aside only in a row that has nothing but its first key.
        blank = sum(all(self.keys[h][row] == MISSING.text for h in others) for row in range(len(self.rows)))
        shared = {
            heading: texts.pop()
            for heading, texts in filled.items()
            if len(texts) == 1 and self.keys[heading].count(MISSING.text) == blank
        }
        if not shared:
            return self
        return replace(
            self,
            title=f"{self.title} ({', '.join(f'{heading} {text}' for heading, text in shared.items())})",
            keys={heading: texts for heading, texts in self.keys.items() if heading not in shared},
        )


def printable(text: str) -> str:
    """Line breaks and control characters in a user's name are spelt out, so that they do nothing."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def number(value: float) -> str:
    """Three significant digits, or every digit before the point."""
    if math.isinf(value):
        return "∞"
    return f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.3g}"


def percent(share: float | None) -> Cell:
    """Only a true zero is shown as 0."""
    if share is None or pd.isna(share):
        return MISSING
    if 0 < share < 1e-4:
        return Cell("<0.01%")
    return Cell(f"{100 * share:.{2 if share < 0.01 else 3}g}%" if share else "0")


def rate(successes: int | None, runs: int) -> Cell:
    if successes is None or pd.isna(successes):
        return MISSING
    low, high = wilson(successes, runs)
    digits = max(0, len(str(runs)) - 2)  # Enough that one success or one failure never rounds away.
    return Cell(f"{successes:,} of {runs:,}", f"{_fixed(low, digits)}–{_fixed(high, digits)}%")


def per_success(spent: float, successes: int) -> Cell:
    if successes:
        return Cell(number(spent / successes))
    return Cell(f"> {number(spent)}") if spent else MISSING


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def _fixed(share: float, digits: int) -> str:
    return f"{100 * share:.{digits if 0 < share < 1 else 0}f}"
