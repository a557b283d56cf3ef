"""Simpler nodes of the same value. Each rule holds for all arguments, modulo every M from a given least."""

import functools
import operator
from collections import Counter
from collections.abc import Callable, Sequence

from nram_bench.machine.gates import ADD, EQ, LE, LT, MAX, MIN, NEGATE, SUB
from nram_bench.programs.graph import LARGEST_NUMBER, SELECT, Graph, Node
from nram_bench.programs.work import Work

_WORK_PER_NODE = 100
_LONGEST_SUM = 8  # That is written anew.
_SIGNS = {ADD: (1, 1), SUB: (1, -1), NEGATE: (-1,)}
_COMPARISONS = {LT: operator.lt, LE: operator.le, EQ: operator.eq}
_Sum = Counter[Node | None]  # Each term's factor. That of None is the constant.


class Folder:
    """Simplifies nodes. Everything that decompiles with it counts against its `work`."""

    def __init__(self, graph: Graph, least_modulus: int, work: Work) -> None:
        self.graph = graph
        self.least_modulus = least_modulus
        self.work = work
        self.zero = graph.number(0)
        self.one = graph.number(1)
        self.greatest = graph.number(-1)
        self.fold = functools.cache(self._fold)
        self.count_terms = functools.cache(self._count_terms)

    def evaluator(self, registers: Sequence[Node] = (), turns: Sequence[int] = ()) -> Callable[[Node], Node]:
        """Make a function that folds expressions, with these nodes as registers and turns for reads."""

        @functools.cache
        def value(node: Node) -> Node:
            self.work.spend(_WORK_PER_NODE)
            if node.register is not None:
                return registers[node.register] if registers else node
            arguments = [*map(value, node.arguments)]
            if node.conditions:
                return self.graph.choice(node.conditions, arguments)
            if node.gate is None:
                return node
            turn = turns[node.turn] if turns and len(arguments) == 1 else node.turn
            return self.fold(self.graph.gate(node.gate, *arguments, turn=turn))

        return value

    def same(self, first: Node, second: Node) -> bool:
        """Whether two folded nodes are sure to have the same value."""
        is_sum = first.gate in _SIGNS and second.gate in _SIGNS
        return first is second or (is_sum and self.count_terms(first) == self.count_terms(second))

    def zero_alike(self, node: Node) -> Node:
        """Find the simplest node that is 0 just when this one is."""
        if node.is_nonzero or (node.number and abs(node.number) < self.least_modulus):
            return self.one
        if node.tested or node.gate == NEGATE or (node.gate == SUB and node.arguments[0] is self.zero):
            return self.zero_alike(node.arguments[-1])
        if node.gate in (MIN, MAX):
            first, second = map(self.zero_alike, node.arguments)
            if self.one in (first, second):
                other = second if first is self.one else first
                return self.one if node.gate == MAX else other
        return node

    def _is_small(self, node: Node) -> bool:
        """Whether it is a number that no M reduces."""
        return node.number is not None and 0 <= node.number < self.least_modulus

    def _fold(self, node: Node) -> Node:
        """Fold one gate, whose arguments are folded already."""
        if node.gate in _SIGNS:
            return self._fold_sum(node)
        if node.gate in _COMPARISONS:
            return self._fold_comparison(node, _COMPARISONS[node.gate])
        if node.gate in (MIN, MAX):
            orders = node.arguments, node.arguments[::-1]
            found = (
                rule(node, *pair) for rule in (self._recognise_mask, self._settle_extreme) for pair in orders
            )
            return next(filter(None, found), node)
        if node.gate == SELECT:
            test, chosen, otherwise = node.arguments
            if test.number is not None or chosen is otherwise:
                return chosen if test is self.one else otherwise
            return self.graph.gate(SELECT, self.graph.truth(test), chosen, otherwise)
        return node

    def _count_terms(self, node: Node) -> _Sum:
        if node.gate not in _SIGNS:
            return Counter({node: 1} if node.number is None else {None: node.number})
        terms: _Sum = Counter()
        for sign, argument in zip(_SIGNS[node.gate], node.arguments, strict=True):
            terms.update({term: sign * factor for term, factor in self.count_terms(argument).items()})
        return terms

    def _measure(self, node: Node) -> int:
        return sum(abs(factor) if term else bool(factor) for term, factor in self.count_terms(node).items())

    def _fold_sum(self, node: Node) -> Node:
        """Write a sum anew, but only if terms cancel, since its parts may serve elsewhere too."""
        first, last = node.arguments[0], node.arguments[-1]
        if node.gate == ADD:
            choice = self._recognise_choice(first, last) or self._recognise_choice(last, first)
            if choice:
                return choice
        terms = self.count_terms(node)
        length = self._measure(node)
        is_negated = last.gate == SUB and last.arguments[0] is self.zero
        is_awkward = is_negated or first.number is not None or (last.number is not None and last.number <= 0)
        is_shorter = is_awkward or length < sum(map(self._measure, node.arguments))
        if not is_shorter or length > _LONGEST_SUM or abs(terms[None]) > LARGEST_NUMBER:
            return node
        return self._write_sum(terms, may_negate=node.gate == NEGATE)

    def _recognise_choice(self, base: Node, masked: Node) -> Node | None:
        """Turn `base + (difference if test else 0)` into a choice."""
        if masked.gate != SELECT or masked.arguments[2] is not self.zero:
            return None
        test, difference, _ = masked.arguments
        chosen = self.fold(self.graph.gate(ADD, base, difference))
        return self.fold(self.graph.gate(SELECT, test, chosen, base))

    def _write_sum(self, terms: _Sum, may_negate: bool) -> Node:
        number = terms[None]
        named = sorted((term for term in terms if term), key=lambda term: term.order)
        parts = [(ADD, term) for term in named for _ in range(terms[term])]
        parts += [(SUB, term) for term in named for _ in range(-terms[term])]
        if parts and parts[0][0] == ADD:
            _, total = parts.pop(0)
            if number:
                parts.append((ADD if number > 0 else SUB, self.graph.number(abs(number))))
        elif len(parts) == 1 and may_negate and not number:
            return self.graph.gate(NEGATE, parts[0][1])
        else:
            total = self.graph.number(number)
        for gate, term in parts:
            total = self.graph.gate(gate, total, term)
        return total

    def _fold_comparison(self, node: Node, holds: Callable[[int, int], bool]) -> Node:
        left, right = node.arguments
        if left is right or (self._is_small(left) and self._is_small(right)):
            return self.graph.number(int(holds(left.number or 0, right.number or 0)))
        if node.gate == LT and (right is self.zero or left is self.greatest):
            return self.zero
        if node.gate == LE and (left is self.zero or right is self.greatest):
            return self.one
        # x < x + 1 fails only where the sum wraps round, and x < x - 1 holds only there.
        gap = self.fold(self.graph.gate(SUB, right, left)).number if node.gate == LT else None
        if gap == 1:
            return self.graph.truth(self.zero_alike(right))
        if gap == -1:
            return self._test_zero(self.zero_alike(left))
        if (node.gate, left.number) in ((LT, 0), (LE, 1)):
            return self.graph.truth(self.zero_alike(right))
        if (node.gate, right.number) in ((LT, 1), (LE, 0), (EQ, 0)):
            return self._test_zero(self.zero_alike(left))
        return node

    def _test_zero(self, node: Node) -> Node:
        if node is self.one or node is self.zero:
            return self.zero if node is self.one else self.one
        return self.graph.gate(EQ, *(node.arguments if node.gate == SUB else (node, self.zero)))

    def _settle_extreme(self, node: Node, first: Node, second: Node) -> Node | None:
        """Give the minimum or maximum, if the second argument settles it."""
        small = self._is_small(first) and self._is_small(second)
        if (
            first is second
            or first is self.zero
            or second is self.greatest
            or (first.is_boolean and self.zero_alike(second) is self.one)
            or (small and (first.number or 0) < (second.number or 0))
            or (first.gate == MIN and second in first.arguments)
            or (second.gate == MAX and first in second.arguments)
        ):
            return first if node.gate == MIN else second
        if node.gate == MIN and second is self.one and first is not self.greatest:
            return self.graph.truth(self.zero_alike(first))
        return None

    def _recognise_mask(self, node: Node, value: Node, mask: Node) -> Node | None:
        """Turn min(value, 0 - test) into a choice between the value and 0."""
        is_mask = mask.gate == SUB and mask.arguments[0] is self.zero and mask.arguments[1].is_boolean
        if node.gate == MIN and is_mask:
            return self.fold(self.graph.gate(SELECT, mask.arguments[1], value, self.zero))
        return None
