"""One step of a program as a graph of gates. The compiler reads these graphs, and `explain` writes them."""

import functools
import itertools
import keyword
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from nram_bench.machine.gates import (
    ADD,
    DEC,
    EQ,
    EQ_ZERO,
    INC,
    LE,
    LT,
    MAX,
    MIN,
    ONE,
    READ,
    SUB,
    TWO,
    WRITE,
    ZERO,
    Gate,
    is_constant,
)

Test = tuple[int, bool]  # A register, counted from 0, and whether it must be zero.
Condition = tuple[tuple[Test, ...], ...]  # It holds if every test of any one term passes.
ALWAYS: Condition = ((),)
NEVER: Condition = ()

CONSTANTS = (ZERO, ONE, TWO)
LARGEST_NUMBER = 64  # That can be worked out from 0, 1 and 2. A larger one needs a gate of its own.
SYMMETRIC = (ADD, EQ, MIN, MAX)
BY_ONE = {INC: ADD, DEC: SUB}  # A graph holds inc(a) as a + 1, which either gate can compute.
# No machine has this gate: it takes several of the paper's. Its first argument is 0 or 1.
SELECT = Gate("select", 0, lambda: 0)


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """A register, a number, a gate's result, or a choice.

    A choice is the first argument whose condition holds, else the last.
    """

    register: int | None = None
    is_nonzero: bool = False  # For a register: it is known not to be 0.
    number: int | None = None  # Modulo M.
    gate: Gate | None = None
    arguments: tuple["Node", ...] = ()
    conditions: tuple[Condition, ...] = ()
    # Writes come in the order of their turns. A read comes just before a write of its own turn would.
    turn: int = 0
    order: int = 0  # Above that of every argument.

    @functools.cached_property
    def is_boolean(self) -> bool:
        """Whether it can only be 0 or 1."""
        if self.gate in (MIN, MAX):
            return (any if self.gate == MIN else all)(argument.is_boolean for argument in self.arguments)
        return self.number in (0, 1) or self.gate in (LT, LE, EQ)

    @property
    def tested(self) -> "Node | None":
        """The x of `x != 0`."""
        return self.arguments[1] if self.gate == LT and self.arguments[0].number == 0 else None

    @functools.cached_property
    def reads(self) -> frozenset["Node"]:
        """The reads that it depends on, itself included."""
        return frozenset([self] if self.gate == READ else []).union(*(each.reads for each in self.arguments))

    @functools.cached_property
    def shown(self) -> frozenset[int]:
        """The registers in its text, once reads have names."""
        own = frozenset([] if self.register is None else [self.register])
        return own if self.gate == READ else own.union(*(each.shown for each in self.arguments))


class StepGraph(NamedTuple):
    writes: tuple[Node, ...] = ()
    updates: tuple[tuple[int, Node], ...] = ()  # Other registers keep their values.
    halt: Condition = NEVER

    @property
    def roots(self) -> list[Node]:
        return [*self.writes, *(node for _, node in self.updates)]


class Branch(NamedTuple):
    """Statements that always run, and then an if/elif/else chain, which may be empty."""

    step: StepGraph
    conditions: tuple[Condition, ...] = ()  # One for each branch but the last.
    branches: tuple["Branch", ...] = ()
    share: float = 1  # Of all the steps that were run.

    @property
    def roots(self) -> list[Node]:
        return [*self.step.roots, *(root for branch in self.branches for root in branch.roots)]


class Graph:
    """Makes each distinct node once, so that equal expressions are the same object."""

    def __init__(self) -> None:
        orders = itertools.count()
        self._node = functools.cache(lambda **fields: Node(**fields, order=next(orders)))

    def register(self, index: int, *, is_nonzero: bool = False) -> Node:
        return self._node(register=index, is_nonzero=is_nonzero)

    def number(self, number: int) -> Node:
        return self._node(number=number)

    def gate(self, gate: Gate, *arguments: Node, turn: int = 0) -> Node:
        if not arguments and gate in CONSTANTS:
            return self.number(CONSTANTS.index(gate))
        if is_constant(gate):
            return self.number(gate.function())
        if len(arguments) == 1 and gate in BY_ONE:
            return self.gate(BY_ONE[gate], *arguments, self.number(1))
        if len(arguments) == 1 and gate == EQ_ZERO:
            return self.gate(EQ, *arguments, self.number(0))
        if gate in SYMMETRIC:
            arguments = tuple(sorted(arguments, key=lambda node: (node.number is not None, node.order)))
        return self._node(gate=gate, arguments=arguments, turn=turn if gate in (READ, WRITE) else 0)

    def truth(self, node: Node) -> Node:
        """1 unless the node is 0."""
        return node if node.is_boolean else self.gate(LT, self.number(0), node)

    def choice(self, conditions: Sequence[Condition], options: Sequence[Node]) -> Node:
        if not conditions:
            return options[0]
        return self._node(conditions=tuple(conditions), arguments=tuple(options))


def function_name(gate: Gate) -> str:
    """Give the name by which a program calls the gate. A plug-in's own name need not be an identifier."""
    name = re.sub(r"\W|^(?=\d)", "_", gate.name, flags=re.ASCII)
    return f"{name}_" if keyword.iskeyword(name) else name


def write_parts(write: Node) -> tuple[Node, ...]:
    """Its address and value. If it puts back what is there unless some test passes, that test comes first."""
    address, value = write.arguments
    if value.gate == SELECT:
        test, chosen, kept = value.arguments
        if kept.gate == READ and kept.arguments == (address,) and kept.turn == write.turn:
            return test, address, chosen
    return write.arguments


def dependencies(roots: Iterable[Node], *, through_gates: bool = True) -> list[Node]:
    """The roots and all that they are chosen or computed from, each after its arguments."""
    found: set[Node] = set()
    pending = list(roots)
    while pending:
        node = pending.pop()
        if node not in found:
            found.add(node)
            if through_gates or not node.gate:
                pending += node.arguments
    return sorted(found, key=lambda node: node.order)
