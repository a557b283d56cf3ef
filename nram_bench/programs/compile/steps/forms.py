"""The ways in which a machine's gates can compute a node. Each is right modulo any M."""

from collections.abc import Iterator
from itertools import permutations

from nram_bench.machine.gates import ADD, DEC, EQ, EQ_ZERO, INC, LE, LT, MIN, NEGATE, SUB, Gate, constant
from nram_bench.programs.graph import CONSTANTS, LARGEST_NUMBER, SELECT, Graph, Node

Form = tuple[Gate, tuple[Node, ...]]


def forms(node: Node, graph: Graph) -> Iterator[Form]:
    """Yield each last gate with its arguments, the plainest first. No form leads back to the node."""
    zero, one = graph.number(0), graph.number(1)
    if node.number is not None:
        yield from _make_number(node.number, graph)
    elif node.gate == SELECT:
        # The mask 0 - test is 0 or M - 1, so its minimum with a value is 0 or that value.
        test, chosen, otherwise = node.arguments
        if otherwise is zero:
            yield MIN, (chosen, graph.gate(SUB, zero, test))
            return
        differences = [graph.gate(SUB, chosen, otherwise)]
        if chosen.gate == ADD and otherwise in chosen.arguments:
            first, second = chosen.arguments
            differences.insert(0, second if first is otherwise else first)
        yield from ((ADD, (otherwise, graph.gate(SELECT, test, each, zero))) for each in differences)
    elif node.gate:
        yield node.gate, node.arguments
        if node.gate in (ADD, SUB):
            yield from _count_in_parts(graph, node.gate, *node.arguments)
        elif node.gate == EQ:
            for left, right in (
                [node.arguments] if node.arguments[1] is zero else permutations(node.arguments)
            ):
                gap = left if right is zero else graph.gate(SUB, left, right)
                yield from [(EQ_ZERO, (gap,)), (LT, (gap, one)), (LE, (gap, zero))]
        elif node.tested:
            yield from [(MIN, (node.tested, one)), (LE, (one, node.tested))]


def _make_number(number: int, graph: Graph) -> Iterator[Form]:
    if 0 <= number < len(CONSTANTS):
        yield CONSTANTS[number], ()
    yield constant(number), ()
    if abs(number) > LARGEST_NUMBER:
        return
    if number < 0:
        yield DEC, (graph.number(number + 1),)
        yield NEGATE, (graph.number(-number),)
        yield from ((SUB, (graph.number(start), graph.number(start - number))) for start in (0, 1))
        return
    if number:
        yield INC, (graph.number(number - 1),)
    for part in sorted({1, 2, number // 2}):
        if 0 < part <= number // 2:
            yield ADD, (graph.number(number - part), graph.number(part))


def _count_in_parts(graph: Graph, gate: Gate, start: Node, amount: Node) -> Iterator[Form]:
    """x + 3 is also inc(x + 2), and x + 2 + 1."""
    if gate == ADD and start.number == 1:
        start, amount = amount, start
    if amount.number is None or amount.number > LARGEST_NUMBER:
        return
    for part in (1, 2):
        left = amount.number - part
        if left == 0 or (left > 0 and start.number is None):
            rest = graph.gate(gate, start, graph.number(left)) if left else start
            if part == 1:
                yield INC if gate == ADD else DEC, (rest,)
            if left:
                yield gate, (rest, graph.number(part))
