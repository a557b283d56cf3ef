"""One circuit whose wires have conditions of their own. It is short when the wires switch independently."""

from collections.abc import Sequence

from nram_bench.machine import Machine
from nram_bench.machine.gates import WRITE
from nram_bench.programs.decompile.conditions import Patterns, group, union
from nram_bench.programs.decompile.folding import Folder
from nram_bench.programs.decompile.reach import Reach
from nram_bench.programs.decompile.wiring import follow_wires
from nram_bench.programs.graph import Condition, Node, StepGraph, dependencies

Live = frozenset[int]


def list_conditions(circuit: StepGraph) -> list[Condition]:
    return [circuit.halt, *(each for node in dependencies(circuit.roots) for each in node.conditions)]


def _registers_used(circuit: StepGraph) -> set[int]:
    tested = {
        register for condition in list_conditions(circuit) for term in condition for register, _ in term
    }
    return tested | {node.register for node in dependencies(circuit.roots) if node.register is not None}


class Switcher:
    def __init__(self, machine: Machine, reach: Reach, folder: Folder) -> None:
        self.machine, self.reach, self.folder, self.graph = machine, reach, folder, folder.graph
        visits = list(reach.visits)
        self.patterns = Patterns([visit.is_zero for visit in visits])
        self.registers = [self.graph.register(index) for index in range(machine.registers)]
        for index in range(len(reach.outputs), machine.registers):
            if machine.uses_memory and (index, False) not in self.patterns.passing:  # It stays 0.
                self.registers[index] = folder.zero
        self.wire_sources = [group(column) for column in zip(*(v.wiring for v in visits), strict=True)]
        self.halting = group(visit.halts for visit in visits).get(True, 0)

    def find_circuit(self) -> StepGraph:
        """Add the registers that the circuit uses until it updates them all, then try dropping each."""
        live = self.reach.outputs
        while not (used := _registers_used(circuit := self._circuit(live))) <= live:
            live |= used
        for register in sorted(live - self.reach.outputs):
            if _registers_used(fewer := self._circuit(live - {register})) <= live - {register}:
                circuit, live = fewer, live - {register}
        return circuit

    def _circuit(self, live: Live) -> StepGraph:
        matters = self._where_wires_matter(live)

        def carried(wire: int, sources: Sequence[Node]) -> Node:
            options: dict[Node, int] = {}
            for source, patterns in self.wire_sources[wire].items():
                if patterns & matters[wire]:
                    options[sources[source]] = options.get(sources[source], 0) | patterns & matters[wire]
            return self.graph.choice(*self.patterns.decide(options, live)) if options else sources[0]

        writes, values = follow_wires(self.folder, self.machine, self.registers, carried)
        # A register that stays 0 is written as 0 everywhere, so nothing reads what it is given.
        kept = [
            r
            for r in sorted(live)
            if matters[self.machine.register_wires[r]] and self.registers[r].number is None
        ]
        updates = tuple(
            (index, values[index]) for index in kept if values[index] is not self.registers[index]
        )
        halt = self.patterns.cover(self.halting, self.patterns.all & ~self.halting, live)
        return StepGraph(tuple(filter(None, writes)), updates, halt)

    def _where_wires_matter(self, live: Live) -> list[int]:
        """For each wire, the patterns under which its value reaches the memory or a live register."""
        machine, everywhere = self.machine, self.patterns.all
        matters = [0] * len(machine.wires)
        for index in live:
            unless_halting = 0 if index in self.reach.outputs else self.halting
            matters[machine.register_wires[index]] = everywhere & ~unless_halting
        for position in reversed(range(len(machine.gates))):
            users = zip(matters, self.wire_sources, strict=True)
            needed = union(where & sources.get(machine.registers + position, 0) for where, sources in users)
            for wire in machine.argument_wires[position]:
                matters[wire] = everywhere if machine.gates[position] == WRITE else needed
        return matters
