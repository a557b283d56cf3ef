"""Scopes: the top of a program, a loop, or a loop in a loop. Each has a cell for every time it runs."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from nram_bench import Array
from nram_search.structured.enumeration.banks import Bank, Rows, grow

GREATEST = 2**31 - 1
BASES = (10, 2)
_SMALL_DIVISORS = (2, 3, 4, 5, 7, 10)


class Sequences(NamedTuple):
    """One input list of every example."""

    name: str
    items: Array  # example × position, with NaN after each list's end and in the last column.
    lengths: Array


class Loop(NamedTuple):
    """What a scope runs over: a list, or a range of `turns` integers from `first`."""

    header: str
    turns: Array  # For each cell of the enclosing scope.
    source: Sequences | None = None
    first: int = 0


class Fold(NamedTuple):
    """A reduction: its statement, its start, and the same in NumPy, where NaN skips a turn."""

    statement: str
    start: int
    step: Callable[[Array, Array], Array]
    backward: bool = False


def _replace(old: Array, new: Array) -> Array:
    return np.where(np.isnan(new), old, new)


SUM = Fold("+= &$v $0", 0, lambda old, new: _replace(old, old + new))
PRODUCT = Fold("*= &$v $0", 1, lambda old, new: _replace(old, old * new))
LEAST = Fold("min= &$v $0", GREATEST, np.fmin)
MOST = Fold("max= &$v $0", -GREATEST, np.fmax)
FIRST = Fold("= &$v $0 break", -1, _replace, backward=True)
LAST = Fold("= &$v $0", -1, _replace)


def fold_in_base(base: int) -> Fold:
    """Make the fold that reads its values as a number's digits."""
    return Fold(f"= &$v add mul $v {base} $0", 0, lambda old, new: _replace(old, old * base + new))


class Scope:
    """The cells of a scope, and the values and tests that can be worked out in them."""

    def __init__(self, lists: Sequence[Sequences], examples: Array, dtype: type) -> None:
        self.lists = lists
        self.examples = examples  # The one that each cell belongs to.
        self.dtype = dtype
        self.depth = 0
        self.values = Bank(len(examples), dtype)
        self.tests = Bank(len(examples), bool)
        self.leaves: list[tuple[int, Rows]] = []  # The values that an inner scope starts with, by cost.

    def add_leaf(self, cost: int, text: str, data: Array | int) -> None:
        """Add a value that is not made of others."""
        self.add_leaves(cost, Rows(np.full((1, len(self.examples)), data, dtype=self.dtype), [(text,)]))

    def add_leaves(self, cost: int, rows: Rows) -> None:
        """Add values that inner scopes inherit."""
        self.leaves.append((cost, rows))
        self.values.offer(cost, rows)

    def look_up(self, source: Sequences, positions: Array) -> Array:
        """Read a list in every cell."""
        inside = (positions >= 0) & (positions < source.items.shape[1])
        return source.items[self.examples, np.where(inside, positions, -1).astype(int)]

    def grow(self, most_cost: int, width: int) -> None:
        """Make the scope's expressions."""

        def look_up_all(positions: Rows) -> list[Rows]:
            return [
                Rows(
                    self.look_up(source, positions.data),
                    [(f"at {source.name} $0", each) for each in positions.expressions],
                )
                for source in self.lists
            ]

        grow(self.values, self.tests, look_up_all, most_cost, width)


class LoopScope(Scope):
    """The body of a loop. It starts with the leaves of its parent up to a cost, and its own."""

    def __init__(self, parent: Scope, loop: Loop, most_inherited: int) -> None:
        self.parents = np.repeat(np.arange(len(loop.turns)), loop.turns)  # The parent's cell for each cell.
        super().__init__(parent.lists, parent.examples[self.parents], parent.dtype)
        self.parent = parent
        self.loop = loop
        self.depth = parent.depth + 1
        self.opening = f"{loop.header} loop{self.depth}{{ $body"
        self.turn = np.arange(len(self.parents)) - (np.cumsum(loop.turns) - loop.turns)[self.parents]
        self.index = self.turn + loop.first
        index = f"index{self.depth}"
        if loop.source:
            self.add_leaf(1, f"item{self.depth}", self.look_up(loop.source, self.index))
        self.add_leaf(1, index, self.index)
        for source in self.lists:
            self.add_leaf(1, f"at {source.name} {index}", self.look_up(source, self.index))
        self.own = [rows for _, rows in self.leaves]
        for cost, rows in parent.leaves:
            if cost <= most_inherited:
                self.add_leaves(cost, rows.at(self.parents))
        if isinstance(parent, LoopScope):
            self._offer_pairs(self.own[0], parent.own[0].at(self.parents))
        else:
            self._offer_remainders()
        for source in self.lists:
            if isinstance(parent, LoopScope):
                outer = parent.index[self.parents]
                positions = {
                    "at {} add index1 index2": outer + self.index,
                    "at {} sub index1 index2": outer - self.index,
                }
            else:
                positions = {
                    "at {} sub index1 1": self.index - 1,
                    "at {} add index1 1": self.index + 1,
                    "from_end {} add index1 1": source.lengths[self.examples] - 1 - self.index,
                }
            for text, position in positions.items():
                data = self.look_up(source, position)[None]
                self.values.offer(2, Rows(data, [(text.format(source.name),)]))

    def _offer_remainders(self) -> None:
        """Small divisors are common enough that their results should combine with other expressions."""
        item = self.own[0]
        for base in BASES:
            for word, data in (("div", item.data // base), ("mod", item.data % base)):
                self.values.offer(2, Rows(data, [(f"{word} $0 {base}", *item.expressions)]))
        for divisor in _SMALL_DIVISORS:
            template = f"equal mod $0 {divisor} 0"
            self.tests.offer(2, Rows(item.data % divisor == 0, [(template, *item.expressions)]))

    def _offer_pairs(self, inner: Rows, outer: Rows) -> None:
        """Nested loops are mostly there to compare or combine their items, so that costs less than usual."""
        for template, data in (
            ("add $0 $1", inner.data + outer.data),
            ("sub $0 $1", inner.data - outer.data),
            ("abs sub $0 $1", abs(inner.data - outer.data)),
            ("mul $0 $1", inner.data * outer.data),
        ):
            self.values.offer(2, Rows(data, [(template, *inner.expressions, *outer.expressions)]))
        for template, data in (
            ("equal $0 $1", inner.data == outer.data),
            ("less $0 $1", inner.data < outer.data),
            ("less $1 $0", inner.data > outer.data),
        ):
            self.tests.offer(2, Rows(data, [(template, *inner.expressions, *outer.expressions)]))

    def fold(self, fold: Fold, data: Array, cells: Array | bool = True) -> Array:
        """Reduce each row over the loop's turns, or over those among `cells`."""
        columns: Array = np.ascontiguousarray(data.T, dtype=self.dtype)
        results: Array = np.full((len(self.loop.turns), len(data)), fold.start, dtype=self.dtype)
        turns = range(self.loop.turns.max())
        for turn in reversed(turns) if fold.backward else turns:
            running = np.flatnonzero((self.turn == turn) & cells)
            parents = self.parents[running]
            results[parents] = fold.step(results[parents], columns[running])
        return np.ascontiguousarray(results.T)

    def offer_running_values(self, width: int) -> None:
        """Offer totals, maxima and streaks up to each turn, of the few cheapest values and tests."""
        probe = LoopScope(self.parent, self.loop, 1)
        probe.grow(4, width)
        values = probe.values.cheapest(width // 20)
        tests = probe.tests.cheapest(width // 2)
        for template, rows, step in (
            ("+= &$v $0", values, SUM.step),
            ("max= &$v $0", values, MOST.step),
            ("if $0 { += &$v 1 } { = &$v 0 }", tests, lambda old, new: (old + 1) * new),
        ):
            data: Array = rows.data.astype(self.dtype)
            for turn in range(self.loop.turns.max()):
                cells = np.flatnonzero(self.turn == turn)
                data[:, cells] = step(data[:, cells - 1] * (turn > 0), data[:, cells])
            self.values.offer(3, Rows(data, [(template, each) for each in rows.expressions]))

    def reduction(self, statement: str, start: int, only_if: str = "") -> str:
        """Write the template of a reduction."""
        if only_if:
            statement = f"if {only_if} {{ {statement} }} {{ }}"
        return f"= &$v {start} {self.opening} {statement} }}"

    def offer_reductions(self, width: int, only_if: str = "", cells: Array | bool = True) -> None:
        """Offer the parent sums, extremes, counts and searches of about `width` expressions."""

        def offer(
            cost: int, fold: Fold, statement: str, data: Array, operands: Sequence[tuple[object, ...]]
        ) -> Array:
            template = self.reduction(statement, fold.start, only_if)
            results = self.fold(fold, data, cells)
            self.parent.values.offer(cost, Rows(results, [(template, *each) for each in operands]))
            return results

        for cost, rows in self.values.levels(width // 2):
            for fold in (SUM, MOST, LEAST):
                offer(
                    max(cost, 2) + 1, fold, fold.statement, rows.data, [(each,) for each in rows.expressions]
                )
        turns = self.fold(SUM, np.ones((1, len(self.turn))), cells)
        for cost, rows in self.tests.levels(width):
            statement = "if $0 { += &$v 1 } { }"
            counts = offer(cost, SUM, statement, rows.data, [(each,) for each in rows.expressions])
            some = self.reduction("if $0 { = &$v 1 } { }", 0, only_if)
            fails = self.reduction("if $0 { } { = &$v 1 }", 0, only_if)
            verdicts = [("unequal", some, counts > 0), ("equal", some, counts == 0)]
            verdicts += [("unequal", fails, counts < turns), ("equal", fails, counts == turns)]
            for comparison, template, data in verdicts:
                expressions = [(f"{comparison} $0 0", (template, each)) for each in rows.expressions]
                self.parent.tests.offer(cost, Rows(data, expressions))
        for cost, rows in self.tests.levels(width // 12):
            for leaf in self.own[:2]:
                data = np.where(rows.data, leaf.data, np.nan)
                operands = [(leaf.expressions[0], each) for each in rows.expressions]
                for fold in (FIRST, LAST, SUM, MOST, LEAST):
                    offer(cost + 1, fold, f"if $1 {{ {fold.statement} }} {{ }}", data, operands)
