"""From a machine's wiring to a graph, without the gates that repeat a value or change nothing."""

from collections.abc import Callable, Sequence
from itertools import pairwise

from nram_bench.machine import Machine
from nram_bench.machine.gates import READ, WRITE
from nram_bench.programs.decompile.folding import Folder
from nram_bench.programs.graph import Node

_WORK_PER_GATE = 100


def follow_wires(
    folder: Folder,
    machine: Machine,
    registers: Sequence[Node],
    carried: Callable[[int, Sequence[Node]], Node],
) -> tuple[list[Node | None], list[Node]]:
    """Find what each write does and each register's next value. `carried(wire, sources)` gives a wire's.

    A gate gives way only to a value that the machine already has by then, so the result still fits it.
    """
    folder.work.spend(_WORK_PER_GATE * len(machine.gates))
    sources = list(registers)
    value = folder.evaluator()
    known = {value(source): source for source in reversed(sources)}
    writes: list[Node | None] = []
    last: Node | None = None
    for gate, wires in zip(machine.gates, machine.argument_wires, strict=True):
        arguments = [carried(wire, sources) for wire in wires]
        if gate == WRITE:
            write = folder.graph.gate(gate, *arguments, turn=len(writes))
            writes.append(write if changes_memory(value(write), last and value(last)) else None)
            last = writes[-1] or last
            node = folder.zero
        else:
            node = folder.graph.gate(gate, *arguments, turn=last.turn + 1 if last else 0)
        sources.append(known.setdefault(value(node), node))
    values = [carried(wire, sources) for wire in machine.register_wires]
    return _drop_overwritten(writes, values), values


def carry_by_wiring(wiring: Sequence[int]) -> Callable[[int, Sequence[Node]], Node]:
    return lambda wire, sources: sources[wiring[wire]]


def changes_memory(write: Node, previous: Node | None) -> bool:
    address, value = write.arguments
    is_fresh = previous is None or value.turn > previous.turn
    puts_back = value.gate == READ and value.arguments == (address,) and is_fresh
    return not (puts_back or (previous is not None and previous.arguments == write.arguments))


def _drop_overwritten(writes: list[Node | None], values: list[Node]) -> list[Node | None]:
    done = [write for write in writes if write]
    turns_read = {read.turn for node in (*done, *values) for read in node.reads}
    for write, following in pairwise(done):
        # The first write gate may have to stay, since it can idle only after a read.
        if write.arguments[0] is following.arguments[0] and write.turn + 1 not in turns_read and write.reads:
            writes[write.turn] = None
    return writes
