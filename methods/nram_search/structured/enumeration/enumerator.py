"""One round of enumeration: build the scopes for a few examples, and propose the programs that fit them."""

from collections.abc import Generator, Iterator, Sequence

import numpy as np

from nram_bench import Array, Example, Signature
from nram_search.structured.engine import tokens as t
from nram_search.structured.enumeration import last_step
from nram_search.structured.enumeration.banks import Rows
from nram_search.structured.enumeration.expressions import Expression, fill, spell
from nram_search.structured.enumeration.scopes import (
    LEAST,
    MOST,
    SUM,
    Loop,
    LoopScope,
    Scope,
    Sequences,
    fold_in_base,
)
from nram_search.structured.notation import Program
from nram_search.structured.vocabulary import words_of

_CONSTANTS = {0: 1, 1: 1, 2: 1, 3: 2, -1: 2, 4: 2, 5: 2, 10: 2}  # With their costs.
_MINED_CONSTANTS = 6
MOST_CELLS = 1_000
_MOST_INNER_CELLS = 8_000
_USUAL_CELLS = 250  # A scope with more cells gets fewer expressions.
_MOST_LOOPS = 5
_WORK_PER_EXPRESSION = 120  # As the engine counts work, and half as much again for each cell.
_EXACT_IN_FLOAT32 = 2**22


class Enumerator:
    """The scopes for one output on a few examples. `width` sets the number of expressions.

    With a `base`, the loops are over the first integer input's digits, which a first pass puts in a table.
    """

    def __init__(
        self,
        signature: Signature,
        examples: Sequence[Example],
        output: int,
        constants: Sequence[int],
        width: int,
        base: int | None = None,
    ) -> None:
        self._base = base
        self._candidates = 0
        self._work = 0
        self._width = width
        self._type = signature.outputs[output].type
        self._answers = [words_of(example.outputs[output]) for example in examples]
        words = [
            word
            for each in examples
            for value in (*each.inputs, each.outputs[output])
            for word in words_of(value)
        ]
        self._dtype = np.float32 if max(map(abs, words), default=0) < _EXACT_IN_FLOAT32 else np.float64
        self._constants = _CONSTANTS | {
            each: 2 for each in constants[:_MINED_CONSTANTS] if each not in _CONSTANTS
        }
        self._lists: list[Sequences] = []
        self._integers: dict[str, Array] = {}
        for position, parameter in enumerate(signature.inputs):
            column = [example.inputs[position] for example in examples]
            if parameter.is_sequence:
                self._lists.append(
                    self._pad(f"list{t.TABLES + len(self._lists)}", list(map(words_of, column)))
                )
            else:
                self._integers[f"v{t.LOCALS + len(self._integers)}"] = np.array(column, dtype=int)
        self._first_pass = ""
        if base:
            name, numbers = next(iter(self._integers.items()))
            self._lists.append(self._pad("list1", [_list_digits(abs(number), base) for number in numbers]))
            self._first_pass = (
                f"= &v0 abs {name} while less 0 v0 loop3{{ push &list1 mod v0 {base} //= &v0 {base} }} "
            )

    def propose(self) -> Iterator[Program | None]:
        """Yield programs that fit the examples, and None now and then so that the caller can pause."""
        steps = self._solve_list() if self._type in ("str", "list[int]") else self._solve_scalar()
        while True:
            with np.errstate(all="ignore"):
                statements = next(steps, ())
            if statements == ():
                return
            yield statements and spell(statements, self._first_pass)

    def take_counts(self) -> tuple[int, int]:
        """Give the expressions that have been worked out since the last call, and the work that took."""
        counts = self._candidates, self._work
        self._candidates = self._work = 0
        return counts

    def _solve_scalar(self) -> Iterator[Expression | None]:
        target = np.array(self._answers, dtype=float)[:, 0]
        yield from self._solve_at_top(self._top_scope(), target, self._width // 2)
        top = self._top_scope()
        for loop in self._loops():
            scope = yield from self._loop_scope(top, loop)
            scope.offer_reductions(self._width)
            tests = scope.tests.cheapest()
            if self._type == "bool":
                membership = scope.parents[:, None] == np.arange(len(target))
                for verdict, comparison in ((1, "unequal"), (0, "equal")):
                    barred = target[scope.parents] != verdict
                    for test in last_step.find_tests(tests, barred, membership[:, target == verdict]):
                        yield f"return truth {comparison} $0 0", (scope.reduction("= &$v 1", 0, "$0"), test)
            else:
                for value in last_step.find_reductions(
                    scope, scope.values.cheapest(12 * self._width), tests, target
                ):
                    yield "return $0", value
            yield None
        yield from self._solve_at_top(top, target, 2 * self._width)

    def _solve_at_top(self, top: Scope, target: Array, width: int) -> Iterator[Expression]:
        """Find the answer from the top's leaves, and from the reductions that it has been offered."""
        self._grow(top, 7, width)
        values, tests = top.values.cheapest(), top.tests.cheapest()
        if self._type == "bool":
            for test in last_step.find_tests(tests, target == 0, np.eye(len(target))[:, target == 1]):
                yield "return truth $0", test
        else:
            for value in last_step.find_values(values, target):
                yield "return $0", value
        ending = "$0 return truth unequal v0 0" if self._type == "bool" else "$0 return v0"
        for choice in last_step.find_choice(values, tests, target, "= &v0 $0"):
            yield ending, choice

    def _solve_list(self) -> Iterator[Expression | None]:
        lengths = np.array(list(map(len, self._answers)))
        target = np.array([word for answer in self._answers for word in answer], dtype=float)
        if not len(target):
            return
        top = self._top_scope()
        loops = self._loops()
        exact = [loop for loop in loops if (loop.turns == lengths).all()]
        for loop in exact[:1] or [*self._loops_of_length(lengths), *loops]:
            if (loop.turns < lengths).any():
                continue
            scope = yield from self._loop_scope(top, loop)
            values, tests = scope.values.cheapest(), scope.tests.cheapest()
            if (loop.turns == lengths).all():
                for push in self._find_pushes(values, tests, target):
                    yield f"{scope.opening} $0 }} return &list0", push
                continue
            for test, holds in last_step.find_filters(scope, values, tests, lengths):
                cells = np.flatnonzero(holds)
                if len(cells) == len(target):
                    for push in self._find_pushes(
                        values.head(self._width).at(cells), tests.head(self._width).at(cells), target
                    ):
                        yield f"{scope.opening} if $1 {{ $0 }} {{ }} }} return &list0", push, test

    def _find_pushes(self, values: Rows, tests: Rows, target: Array) -> Iterator[Expression]:
        for value in last_step.find_values(values, target):
            yield "push &list0 $0", value
        yield from last_step.find_choice(values, tests, target, "push &list0 $0")

    def _top_scope(self) -> Scope:
        top = Scope(self._lists, np.arange(len(self._answers)), self._dtype)
        for name, column in self._integers.items():
            top.add_leaf(1, name, column)
        for source in self._lists:
            top.add_leaf(2, f"length {source.name}", source.lengths)
        for constant, cost in self._constants.items():
            top.add_leaf(cost, str(constant), constant)
        for source in self._lists:
            top.add_leaf(2, f"at {source.name} 0", source.items[:, 0])
            top.add_leaf(2, f"from_end {source.name} 1", top.look_up(source, source.lengths - 1))
            scope = LoopScope(top, Loop(f"each {source.name}", source.lengths, source), 0)
            costs = {SUM: 2, MOST: 2, LEAST: 2, fold_in_base(self._base or 10): 3}
            for fold, cost in costs.items():
                expression = scope.reduction(fold.statement, fold.start), ("item1",)
                top.add_leaves(cost, Rows(scope.fold(fold, scope.own[0].data), [expression]))
        return top

    def _loops(self) -> list[Loop]:
        loops = [Loop(f"each {source.name}", source.lengths, source) for source in self._lists]
        if self._base:
            return [loop for loop in loops if loop.turns.any()]
        for name, column in self._integers.items():
            turns = np.maximum(column, 0)
            loops += [Loop(f"range 1 add {name} 1", turns, first=1), Loop(f"range 0 {name}", turns)]
        return [loop for loop in loops if 0 < loop.turns.sum() <= MOST_CELLS][:_MOST_LOOPS]

    def _loops_of_length(self, lengths: Array) -> list[Loop]:
        """Find a range that has a turn for each item of the answers."""
        top = Scope(self._lists, np.arange(len(lengths)), self._dtype)
        for cost, rows in self._top_scope().leaves:
            if len(rows.expressions[0]) == 1:  # A loop's header has no room for a reduction.
                top.add_leaves(cost, rows)
        self._grow(top, 7, self._width)
        values = top.values.cheapest()
        matches = np.flatnonzero((np.fmax(values.data, 0) == lengths).all(axis=1))
        if lengths.sum() > MOST_CELLS:
            return []
        return [Loop(f"range 0 {_flatten(values.expressions[row])}", lengths) for row in matches[:1]]

    def _loop_scope(self, top: Scope, loop: Loop) -> Generator[None, None, LoopScope]:
        """Build a loop's scope, with the reductions of the loops that could be inside it."""
        scope = LoopScope(top, loop, 2)
        scope.offer_running_values(self._width // 2)
        inner_loops = [Loop(f"each {each.name}", each.lengths[scope.examples], each) for each in self._lists]
        if not loop.source:
            inner_loops.append(Loop("range 0 index1", scope.index))
        for inner_loop in inner_loops[:_MOST_LOOPS]:
            if not 0 < inner_loop.turns.sum() <= _MOST_INNER_CELLS:
                continue
            inner = LoopScope(scope, inner_loop, 1)
            self._grow(inner, 5, self._width // 3)
            inner.offer_reductions(self._width)
            if inner_loop.source and inner_loop.source is loop.source:
                outer = scope.index[inner.parents]
                inner.offer_reductions(self._width, "less index2 index1", inner.index < outer)
                inner.offer_reductions(self._width, "less index1 index2", inner.index > outer)
                inner.offer_reductions(self._width // 8, "at_most index2 index1", inner.index <= outer)
            yield None
        self._grow(scope, 6, self._width * _USUAL_CELLS // max(_USUAL_CELLS, len(scope.examples)))
        yield None
        return scope

    def _grow(self, scope: Scope, most_cost: int, width: int) -> None:
        scope.grow(most_cost, width)
        tried = scope.values.tried + scope.tests.tried
        self._candidates += tried
        self._work += tried * (_WORK_PER_EXPRESSION + len(scope.examples) // 2)

    def _pad(self, name: str, lists: list[list[int]]) -> Sequences:
        lengths = np.array(list(map(len, lists)))
        items = np.full((len(lists), lengths.max() + 1), np.nan, dtype=self._dtype)
        for row, words in enumerate(lists):
            items[row, : len(words)] = words
        return Sequences(name, items, lengths)


def _list_digits(number: int, base: int) -> list[int]:
    """Give a number's digits, the lowest first."""
    digits = []
    while number:
        number, digit = divmod(number, base)
        digits.append(digit)
    return digits


def _flatten(expression: Expression) -> str:
    template, *operands = expression
    return fill(template, list(map(_flatten, operands)))
