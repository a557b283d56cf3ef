"""Simpler nodes of the same value. Each rule holds for all arguments, modulo every M from a given least."""

import functools
import operator
from collections import Counter
from collections.abc import Callable, Sequence

from nram_bench.machine.gates import ADD, EQ, LE, LT, MAX, MIN, NEGATE, SUB
from nram_bench.programs.graph import LARGEST_NUMBER, SELECT, Graph, Node

_SIGNS = {ADD: (1, 1), SUB: (1, -1), NEGATE: (-1,)}
_COMPARISONS = {LT: operator.lt, LE: operator.le, EQ: operator.eq}
_Sum = Counter[Node | None]  # Each term's factor. That of None is the constant.


class Folder:
    def __init__(self, graph: Graph, least_modulus: int) -> None:
        self.graph, self.least_modulus = graph, least_modulus
        self.zero, self.one, self.greatest = map(graph.number, (0, 1, -1))
        self.folded = functools.cache(self._folded)
        self.terms = functools.cache(self._terms)

    def evaluator(self, registers: Sequence[Node] = (), turns: Sequence[int] = ()) -> Callable[[Node], Node]:
        """Folds whole expressions, with these nodes for the registers and these turns for those of reads."""

        @functools.cache
        def value(node: Node) -> Node:
            if node.register is not None:
                return registers[node.register] if registers else node
            arguments = [*map(value, node.arguments)]
            if node.conditions:
                return self.graph.choice(node.conditions, arguments)
            if node.gate is None:
                return node
            turn = turns[node.turn] if turns and len(arguments) == 1 else node.turn
            return self.folded(self.graph.gate(node.gate, *arguments, turn=turn))

        return value

    def same(self, first: Node, second: Node) -> bool:
        is_sum = first.gate in _SIGNS and second.gate in _SIGNS
        return first is second or (is_sum and self.terms(first) == self.terms(second))

    def zero_alike(self, node: Node) -> Node:
        """The simplest node that is 0 just when this one is."""
        if node.is_nonzero or (node.number and abs(node.number) < self.least_modulus):
            return self.one
        if node.tested or node.gate == NEGATE or (node.gate == SUB and node.arguments[0] is self.zero):
            return self.zero_alike(node.arguments[-1])
        if node.gate in (MIN, MAX) and self.one in (parts := [*map(self.zero_alike, node.arguments)]):
            return self.one if node.gate == MAX else parts[parts[0] is self.one]
        return node

    def _is_small(self, node: Node) -> bool:
        """Whether it is a number that no M reduces."""
        return node.number is not None and 0 <= node.number < self.least_modulus

    def _folded(self, node: Node) -> Node:
        """Its arguments are folded already."""
        if node.gate in _SIGNS:
            return self._sum(node)
        if node.gate in _COMPARISONS:
            return self._comparison(node, _COMPARISONS[node.gate])
        if node.gate in (MIN, MAX):
            orders = node.arguments, node.arguments[::-1]
            found = (rule(node, *pair) for rule in (self._masked, self._extreme) for pair in orders)
            return next(filter(None, found), node)
        if node.gate == SELECT:
            test, chosen, otherwise = node.arguments
            if test.number is not None or chosen is otherwise:
                return chosen if test is self.one else otherwise
            return self.graph.gate(SELECT, self.graph.truth(test), chosen, otherwise)
        return node

    def _terms(self, node: Node) -> _Sum:
        if node.gate not in _SIGNS:
            return Counter({node: 1} if node.number is None else {None: node.number})
        terms: _Sum = Counter()
        for sign, argument in zip(_SIGNS[node.gate], node.arguments, strict=True):
            terms.update({term: sign * factor for term, factor in self.terms(argument).items()})
        return terms

    def _length(self, node: Node) -> int:
        return sum(abs(factor) if term else bool(factor) for term, factor in self.terms(node).items())

    def _sum(self, node: Node) -> Node:
        """A sum is written anew only if terms cancel, since its parts may serve elsewhere too."""
        first, last = node.arguments[0], node.arguments[-1]
        for base, masked in ((first, last), (last, first)) if node.gate == ADD else ():
            if masked.gate == SELECT and masked.arguments[2] is self.zero:
                test, difference, _ = masked.arguments
                chosen = self.folded(self.graph.gate(ADD, base, difference))
                return self.folded(self.graph.gate(SELECT, test, chosen, base))
        terms, length = self.terms(node), self._length(node)
        is_negated = last.gate == SUB and last.arguments[0] is self.zero
        is_awkward = is_negated or first.number is not None or (last.number is not None and last.number <= 0)
        is_shorter = is_awkward or length < sum(map(self._length, node.arguments))
        if not is_shorter or length > 8 or abs(number := terms[None]) > LARGEST_NUMBER:
            return node
        named = sorted((term for term in terms if term), key=lambda term: term.order)
        parts = [
            (gate, term)
            for gate in (ADD, SUB)
            for term in named
            for _ in range(_SIGNS[gate][1] * terms[term])
        ]
        if parts and parts[0][0] == ADD:
            total = parts.pop(0)[1]
            parts += [(ADD if number > 0 else SUB, self.graph.number(abs(number)))] * bool(number)
        elif len(parts) == 1 and node.gate == NEGATE and not number:
            return self.graph.gate(NEGATE, parts[0][1])
        else:
            total = self.graph.number(number)
        for gate, term in parts:
            total = self.graph.gate(gate, total, term)
        return total

    def _comparison(self, node: Node, holds: Callable[[int, int], bool]) -> Node:
        left, right = node.arguments
        if left is right or (self._is_small(left) and self._is_small(right)):
            return self.graph.number(int(holds(left.number or 0, right.number or 0)))
        if node.gate == LT and (right is self.zero or left is self.greatest):
            return self.zero
        if node.gate == LE and (left is self.zero or right is self.greatest):
            return self.one
        # x < x + 1 fails only where the sum wraps round, and x < x - 1 holds only there.
        gap = self.folded(self.graph.gate(SUB, right, left)).number if node.gate == LT else None
        if gap in (1, -1):
            return (
                self.graph.truth(self.zero_alike(right)) if gap == 1 else self._is_zero(self.zero_alike(left))
            )
        if (node.gate, left.number) in ((LT, 0), (LE, 1)):
            return self.graph.truth(self.zero_alike(right))
        if (node.gate, right.number) in ((LT, 1), (LE, 0), (EQ, 0)):
            return self._is_zero(self.zero_alike(left))
        return node

    def _is_zero(self, node: Node) -> Node:
        if node is self.one or node is self.zero:
            return self.zero if node is self.one else self.one
        return self.graph.gate(EQ, *(node.arguments if node.gate == SUB else (node, self.zero)))

    def _extreme(self, node: Node, first: Node, second: Node) -> Node | None:
        """The minimum or maximum, if the second argument settles it."""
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

    def _masked(self, node: Node, value: Node, mask: Node) -> Node | None:
        """min(value, 0 - test) is how the paper's gates choose between a value and 0."""
        is_mask = mask.gate == SUB and mask.arguments[0] is self.zero and mask.arguments[1].is_boolean
        if node.gate == MIN and is_mask:
            return self.folded(self.graph.gate(SELECT, mask.arguments[1], value, self.zero))
        return None
