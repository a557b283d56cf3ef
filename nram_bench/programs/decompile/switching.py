"""One circuit whose wires have conditions of their own. It is short when the wires switch independently."""

from collections.abc import Sequence

from nram_bench.machine import Machine
from nram_bench.machine.gates import WRITE
from nram_bench.programs.decompile.conditions import Patterns, group, union
from nram_bench.programs.decompile.folding import Folder
from nram_bench.programs.decompile.reach import Reach
from nram_bench.programs.decompile.wiring import follow_wires
from nram_bench.programs.graph import Condition, Node, StepGraph, dependencies

Live = frozenset[int]  # The registers that a circuit keeps up to date.


def list_conditions(circuit: StepGraph) -> list[Condition]:
    return [circuit.halt, *(each for node in dependencies(circuit.roots) for each in node.conditions)]


def _find_used_registers(circuit: StepGraph) -> set[int]:
    tested = {
        register for condition in list_conditions(circuit) for term in condition for register, _ in term
    }
    return tested | {node.register for node in dependencies(circuit.roots) if node.register is not None}


class Switcher:
    """Finds the one circuit that does for every visit."""

    def __init__(self, machine: Machine, reach: Reach, folder: Folder) -> None:
        self.machine = machine
        self.outputs = reach.outputs
        self.folder = folder
        visits = list(reach.visits)
        folder.work.spend(2 * len(visits) * len(machine.wires))
        self.patterns = Patterns([visit.is_zero for visit in visits], folder.work)
        self.registers = [folder.graph.register(index) for index in range(machine.registers)]
        for index in range(len(reach.outputs), machine.registers):
            if machine.uses_memory and (index, False) not in self.patterns.passing:  # It stays 0.
                self.registers[index] = folder.zero
        self.wire_sources = [group(column) for column in zip(*(each.wiring for each in visits), strict=True)]
        self.halting = group(visit.halts for visit in visits).get(True, 0)

    def find_circuit(self) -> StepGraph:
        """Add the registers that the circuit uses until it updates them all, then try dropping each."""
        live = self.outputs
        circuit = self._make_circuit(live)
        while not _find_used_registers(circuit) <= live:
            live |= _find_used_registers(circuit)
            circuit = self._make_circuit(live)
        for register in sorted(live - self.outputs):
            fewer = live - {register}
            smaller = self._make_circuit(fewer)
            if _find_used_registers(smaller) <= fewer:
                circuit = smaller
                live = fewer
        return circuit

    def _make_circuit(self, live: Live) -> StepGraph:
        matters = self._find_where_wires_matter(live)

        def carry(wire: int, sources: Sequence[Node]) -> Node:
            options: dict[Node, int] = {}
            for source, patterns in self.wire_sources[wire].items():
                if patterns & matters[wire]:
                    options[sources[source]] = options.get(sources[source], 0) | patterns & matters[wire]
            return self.folder.graph.choice(*self.patterns.decide(options, live)) if options else sources[0]

        writes, values = follow_wires(self.folder, self.machine, self.registers, carry)
        updates = []
        for index in sorted(live):
            # A register that stays 0 is written as 0 everywhere, so nothing reads what it is given.
            is_read = matters[self.machine.register_wires[index]] and self.registers[index].number is None
            if is_read and values[index] is not self.registers[index]:
                updates.append((index, values[index]))
        halt = self.patterns.cover(self.halting, self.patterns.all & ~self.halting, live)
        return StepGraph(tuple(filter(None, writes)), tuple(updates), halt)

    def _find_where_wires_matter(self, live: Live) -> list[int]:
        """For each wire, find the patterns under which its value reaches the memory or a live register."""
        machine = self.machine
        everywhere = self.patterns.all
        self.folder.work.spend(2 * len(machine.wires) * len(machine.gates))
        matters = [0] * len(machine.wires)
        for index in live:
            unless_halting = 0 if index in self.outputs else self.halting
            matters[machine.register_wires[index]] = everywhere & ~unless_halting
        for position in reversed(range(len(machine.gates))):
            users = zip(matters, self.wire_sources, strict=True)
            needed = union(where & sources.get(machine.registers + position, 0) for where, sources in users)
            for wire in machine.argument_wires[position]:
                matters[wire] = everywhere if machine.gates[position] == WRITE else needed
        return matters
