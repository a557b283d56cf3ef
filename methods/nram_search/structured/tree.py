"""A program's tokens as a tree, and what the writer of its text needs to know about it."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from nram_search.structured.engine import tokens as t
from nram_search.structured.notation import Program


class Node(NamedTuple):
    """A token with its operands. A block's operands are its statements."""

    kind: int
    argument: int
    position: int
    operands: tuple["Node", ...]


def build_tree(program: Program) -> tuple[Node, ...]:
    """Give a program's statements, the last of which is its RETURN."""
    position = 0

    def read_node() -> Node:
        nonlocal position
        start = position
        kind = program[start] & 255
        position += 1
        if kind == t.DO:
            operands = read_statements()
            position += 1
        else:
            operands = tuple(read_node() for _ in range(t.ARITY[kind]))
        return Node(kind, program[start] >> 8, start, operands)

    def read_statements() -> tuple[Node, ...]:
        statements = []
        while position < len(program) and program[position] != t.END:
            statements.append(read_node())
        return tuple(statements)

    return read_statements()


def walk(nodes: Iterable[Node]) -> Iterator[Node]:
    """Give these nodes and all within them, in the program's order."""
    for node in nodes:
        yield node
        yield from walk(node.operands)


def mentions(nodes: Iterable[Node], kind: int, argument: int) -> bool:
    """Whether a token of this kind and argument is among these nodes or within them."""
    return any(node.kind == kind and node.argument == argument for node in walk(nodes))


def changes_to(nodes: Iterable[Node], kind: int, number: int) -> list[Node]:
    """Find the statements that change a TARGET or a TABLE."""
    statements = (node for node in walk(nodes) if t.SET <= node.kind < t.IF)
    return [each for each in statements if mentions(each.operands, kind, number)]


def read_before_set(statements: Iterable[Node], may_skip: set[int], assigned: set[int]) -> set[int]:
    """Find the variables whose starting value may be used. `may_skip` has the statements that can miss."""
    assigned = set(assigned)
    unset = set()
    for statement in statements:
        blocks = [operand for operand in statement.operands if operand.kind == t.DO]
        header = [operand for operand in statement.operands if operand.kind != t.DO]
        overwrites = statement.kind == t.POP or (statement.kind == t.SET and statement.argument == t.REPLACE)
        read = (t.VARIABLE,) if overwrites else (t.VARIABLE, t.TARGET)
        unset |= {node.argument for node in walk(header) if node.kind in read} - assigned
        for block in blocks:
            unset |= read_before_set(block.operands, may_skip, assigned)
        if overwrites and statement.position not in may_skip:
            assigned |= {node.argument for node in header if node.kind == t.TARGET}
    return unset
