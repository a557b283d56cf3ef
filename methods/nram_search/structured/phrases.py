"""The Python text of values and tests, with the guards that keep them from raising."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from nram_bench import Array
from nram_search.structured.engine import tokens as t
from nram_search.structured.engine.interpreter import TOO_HIGH, TOO_LOW
from nram_search.structured.tree import Node

# How tightly a phrase binds.
OR, AND, COMPARISON, SUM, PRODUCT, SIGNED, ATOM = range(7)

SYMBOLS = {t.ADD: "+", t.SUB: "-", t.MUL: "*", t.DIV: "//", t.MOD: "%"}
FUNCTIONS = {t.MIN: "min", t.MAX: "max", t.ABS: "abs"}
_COMPARISONS = {t.LESS: "<", t.AT_MOST: "<=", t.EQUAL: "==", t.UNEQUAL: "!="}
_OPPOSITES = {t.LESS: t.AT_MOST, t.AT_MOST: t.LESS, t.EQUAL: t.UNEQUAL, t.UNEQUAL: t.EQUAL}
_MIRRORED = {"<": ">", "<=": ">=", "==": "==", "!=": "!="}


class Phrase(NamedTuple):
    """An expression's text. If it is a character's code, `character` is that character's text."""

    text: str
    binding: int = ATOM
    character: str | None = None

    def at_least(self, binding: int) -> str:
        """Give the text, in brackets if it binds less tightly than this."""
        return self.text if self.binding >= binding else f"({self.text})"


def literal(value: Any) -> str:
    """Write a string or a list."""
    plain = isinstance(value, str) and value.isascii()
    return json.dumps(value) if plain else repr(value)


@dataclass
class Phrases:
    """The names in one program, and the misses that it was seen to have."""

    misses: Array
    variables: dict[int, str] = field(default_factory=dict)
    lists: dict[int, str] = field(default_factory=dict)
    strings: set[int] = field(default_factory=set)  # The lists that are strings.
    indices: dict[int, str] = field(default_factory=dict)  # By loop.
    items: dict[int, Phrase] = field(default_factory=dict)

    def value(self, node: Node) -> Phrase:
        """Write a value, which is safe to work out where its `guards` hold."""
        kind = node.kind
        if kind == t.CONSTANT:
            return Phrase(str(node.argument), ATOM if node.argument >= 0 else SIGNED)
        if kind == t.VARIABLE:
            return Phrase(self.variables[node.argument])
        if kind == t.INDEX:
            return Phrase(self.indices[node.argument])
        if kind == t.ITEM:
            return self.items[node.argument]
        if kind == t.LENGTH:
            return Phrase(f"len({self.lists[node.operands[0].argument]})")
        if kind in (t.AT, t.FROM_END):
            source, index = node.operands
            return self.item(source.argument, self.cell(source, index, kind == t.FROM_END))
        if kind == t.TRUTH:
            return self.test(node.operands[0])
        operands = [self.value(operand) for operand in node.operands]
        if kind in FUNCTIONS:
            return Phrase(f"{FUNCTIONS[kind]}({', '.join(operand.text for operand in operands)})")
        binding = SUM if kind in (t.ADD, t.SUB) else PRODUCT
        left, right = operands
        return Phrase(f"{left.at_least(binding)} {SYMBOLS[kind]} {right.at_least(binding + 1)}", binding)

    def item(self, source: int, text: str) -> Phrase:
        """Make the text of a list's item into a value."""
        return Phrase(f"ord({text})", character=text) if source in self.strings else Phrase(text)

    def cell(self, source: Node, index: Node, from_end: bool) -> str:
        """Write a list with a subscript."""
        position = self.value(index)
        subscript = f"-{position.at_least(ATOM)}" if from_end else position.text
        return f"{self.lists[source.argument]}[{subscript}]"

    def character(self, node: Node) -> str | None:
        """Write a value as a character, if it plainly is one."""
        if node.kind == t.CONSTANT and node.argument in (9, 10, *range(32, 127)):
            return literal(chr(node.argument))
        return self.value(node).character

    def test(self, node: Node) -> Phrase:
        """Write a test with its guards."""
        left, right = node.operands
        if node.kind == t.EITHER:
            return Phrase(f"{self.test(left).text} or {self.test(right).text}", OR)
        if node.kind == t.BOTH:
            return Phrase(f"{self.test(left).at_least(AND)} and {self.test(right).at_least(AND)}", AND)
        symbol = _COMPARISONS[node.kind]
        if left.kind == t.CONSTANT:
            left, right, symbol = right, left, _MIRRORED[symbol]
        sides = self.character(left), self.character(right)
        if None in sides:
            sides = self.value(left).text, self.value(right).text
        return Phrase(" and ".join([*self.guards(node.operands), f"{sides[0]} {symbol} {sides[1]}"]), AND)

    def opposite(self, node: Node) -> str:
        """Write the negation of a test."""
        if node.kind not in _COMPARISONS or self.guards(node.operands):
            return f"not ({self.test(node).text})"
        operands = node.operands[::-1] if node.kind in (t.LESS, t.AT_MOST) else node.operands
        return self.test(node._replace(kind=_OPPOSITES[node.kind], operands=operands)).text

    def guards(self, nodes: Iterable[Node]) -> list[str]:
        """Write what must hold for these values to have no miss, in the order in which the engine finds out.

        A miss that no example had gets no guard.
        """
        guards = []
        for node in reversed(list(nodes)):
            if node.kind >= t.LESS or node.kind == t.TRUTH:
                continue
            guards += self.guards(node.operands)
            missed = self.misses[2 * node.position]
            if node.kind in (t.DIV, t.MOD):
                guards += self.divisor_guards(node.operands[1], missed)
            elif node.kind in (t.AT, t.FROM_END):
                source, index = node.operands
                guards += self.index_guards(source, index, missed, from_end=node.kind == t.FROM_END)
        return list(dict.fromkeys(guards))

    def divisor_guards(self, divisor: Node, missed: Array) -> list[str]:
        """Guard against a division by 0."""
        return [f"{self.value(divisor).text} != 0"] if missed[TOO_LOW] else []

    def index_guards(self, source: Node, index: Node, missed: Array, *, from_end: bool) -> list[str]:
        """Guard against an index that is out of range."""
        position = self.value(index).text
        length = f"len({self.lists[source.argument]})"
        if from_end:
            both = f"1 <= {position} <= {length}"
            each = f"{length} >= {position}", f"{position} >= 1"
        else:
            both = f"0 <= {position} < {length}"
            within = f"{length} > {position}" if index.kind == t.CONSTANT else f"{position} < {length}"
            each = f"{position} >= 0", within
        return [both] if missed.all() else [each[side] for side in (TOO_LOW, TOO_HIGH) if missed[side]]
