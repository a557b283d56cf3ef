"""The distinct values and tests of one scope, by cost, and their growth by the operators."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from nram_bench import Array
from nram_search.structured.enumeration.expressions import Expression

_Operator = Callable[[Array, Array], Array]
_MISSING = -70_001.0  # Stands for NaN in a hash.
_CHUNK_CELLS = 2**17


def _divide(a: Array, b: Array) -> Array:
    return np.floor(a / np.where(b == 0, np.nan, b))


def _remainder(a: Array, b: Array) -> Array:
    return a - b * _divide(a, b)


_SYMMETRIC_VALUES: dict[str, _Operator] = {
    "add $0 $1": np.add,
    "mul $0 $1": np.multiply,
    "min $0 $1": np.minimum,
    "max $0 $1": np.maximum,
    "abs sub $0 $1": lambda a, b: np.abs(a - b),
}
_ORDERED_VALUES: dict[str, _Operator] = {
    "sub $0 $1": np.subtract,
    "div $0 $1": _divide,
    "mod $0 $1": _remainder,
}
_SYMMETRIC_TESTS: dict[str, _Operator] = {
    "equal $0 $1": np.equal,
    "unequal $0 $1": lambda a, b: (a < b) | (a > b),
}
_ORDERED_TESTS: dict[str, _Operator] = {"less $0 $1": np.less, "at_most $0 $1": np.less_equal}
_DIVISIBILITY: dict[str, _Operator] = {
    "equal mod $0 $1 0": lambda a, b: _remainder(a, b) == 0,
    "unequal mod $0 $1 0": lambda a, b: np.abs(_remainder(a, b)) > 0,
}
_CONNECTIVES: dict[str, _Operator] = {"both $0 $1": np.logical_and, "either $0 $1": np.logical_or}


class Rows(NamedTuple):
    """Expressions, and what each gives in each cell of their scope."""

    data: Array
    expressions: list[Expression]

    def head(self, count: int) -> "Rows":
        """The first so many."""
        return Rows(self.data[:count], self.expressions[:count])

    def at(self, cells: Array) -> "Rows":
        """The same expressions in other cells."""
        return Rows(np.take(self.data, cells, axis=1), self.expressions)


class Bank:
    """Values, or tests, no two of which agree in every cell."""

    def __init__(self, cells: int, dtype: type) -> None:
        self.tried = 0
        self._empty = Rows(np.zeros((0, cells), dtype=dtype), [])
        self._levels: dict[int, list[Rows]] = defaultdict(list)
        self._waiting: dict[int, list[Rows]] = defaultdict(list)
        self._seen: set[float] = set()
        self._weights = np.random.default_rng(0).integers(2**27, size=cells).astype(float)

    def offer(self, cost: int, rows: Rows) -> None:
        """Leave expressions to be admitted once the cheaper ones are there."""
        self._waiting[cost].append(rows)

    def admit(self, cost: int) -> None:
        """Take in what was offered at this cost."""
        for rows in self._waiting.pop(cost, []):
            new = self._find_new(rows.data)
            self._levels[cost].append(Rows(rows.data[new], [rows.expressions[row] for row in new]))

    def combine(self, cost: int, operators: dict[str, _Operator], left: Rows, right: Rows) -> None:
        """Add each operator's results on every pair of operands."""
        count, cells = right.data.shape
        step = max(1, _CHUNK_CELLS // max(1, count * cells))
        for template, operator in operators.items():
            for first in range(0, len(left.data) if count else 0, step):
                data = operator(left.data[first : first + step, None], right.data).reshape(-1, cells)
                new = self._find_new(data)
                made = [
                    (template, left.expressions[first + k // count], right.expressions[k % count])
                    for k in new
                ]
                self._levels[cost].append(Rows(data[new], made))

    def level(self, cost: int) -> Rows:
        """The expressions of one cost."""
        parts = self._levels[cost]
        if len(parts) != 1:
            joined = self._join(parts)
            # The operators take turns, so that a level's head has the simplest uses of each.
            order = np.argsort([rank for rows in parts for rank in range(len(rows.data))], kind="stable")
            self._levels[cost] = [
                Rows(joined.data[order], [joined.expressions[row] for row in order.tolist()])
            ]
        return self._levels[cost][0]

    def levels(self, most: int) -> Iterator[tuple[int, Rows]]:
        """The cheapest so many expressions, cost by cost."""
        for cost in sorted(self._levels):
            rows = self.level(cost).head(most)
            most -= len(rows.data)
            if len(rows.data):
                yield cost, rows

    def cheapest(self, most: int = 10**9) -> Rows:
        """The cheapest so many expressions, in order."""
        return self._join([rows for _, rows in self.levels(most)])

    def _join(self, parts: list[Rows]) -> Rows:
        data = np.concatenate([rows.data for rows in (self._empty, *parts)], dtype=self._empty.data.dtype)
        return Rows(data, [expression for rows in parts for expression in rows.expressions])

    def _find_new(self, data: Array) -> list[int]:
        self.tried += len(data)
        words = np.packbits(data, axis=1) if data.dtype == bool else np.fmax(data, _MISSING)
        keys = (words.astype(float) @ self._weights[: words.shape[1]]).tolist()
        new = []
        for row, key in enumerate(keys):
            if key not in self._seen:
                self._seen.add(key)
                new.append(row)
        return new


def grow(
    values: Bank, tests: Bank, lookups: Callable[[Rows], list[Rows]], most_cost: int, width: int
) -> None:
    """Fill both banks up to a cost. An operator costs 1, and is tried on about `width` pairs a cost."""
    for cost in range(1, most_cost + 1):
        tests.admit(cost)
        for rows in lookups(values.level(cost - 2).head(width // 4)):
            values.offer(cost, rows)
        values.admit(cost)
        for low in range(1, (cost + 1) // 2):
            high = cost - 1 - low
            small = values.level(low).head(int(width**0.5))
            large = values.level(high).head(width // max(1, len(small.data)))
            values.combine(cost, _SYMMETRIC_VALUES | _ORDERED_VALUES, small, large)
            tests.combine(cost, _SYMMETRIC_TESTS | _ORDERED_TESTS, small, large)
            values.combine(cost, _ORDERED_VALUES, large, small)
            tests.combine(cost, _ORDERED_TESTS, large, small)
            tests.combine(cost, _DIVISIBILITY, large.head(width // 8), small)
            if high == 2:
                tests.combine(cost, _DIVISIBILITY, small, large)
    cheap = values.cheapest(int((30 * width) ** 0.5))
    tests.combine(most_cost + 1, _SYMMETRIC_TESTS | _ORDERED_TESTS, cheap, cheap)
    for rows in lookups(values.cheapest(8 * width)):
        values.offer(most_cost + 1, rows)
    values.admit(most_cost + 1)
    simple = tests.cheapest(int((6 * width) ** 0.5))
    tests.combine(most_cost + 1, _CONNECTIVES, simple, simple)
