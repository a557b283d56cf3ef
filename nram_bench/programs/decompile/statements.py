"""The statements that would do in each case, once the registers that cannot matter are gone.

A *slot* is a write gate or a register, in that order, and a statement fills one. A *case* is a pattern of
zeros among the registers that are kept. A statement does if it is proved to act as the model's own.
"""

import functools
from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import NamedTuple

from nram_bench.errors import InputError
from nram_bench.machine import Machine
from nram_bench.machine.gates import WRITE
from nram_bench.programs.compile.steps.placement import Needs, Scheduler
from nram_bench.programs.decompile.facts import register_states
from nram_bench.programs.decompile.folding import Folder
from nram_bench.programs.decompile.reach import Reach
from nram_bench.programs.decompile.wiring import carry_by_wiring, changes_memory, follow_wires
from nram_bench.programs.graph import ALWAYS, NEVER, Node, StepGraph, dependencies

Statement = Node | None  # None does nothing: the memory or the register stays as it is.
_MOST_DEAD_ENDS = 400  # A circuit that is hard to place is passed over.


class Role(IntEnum):
    DROPPED = 0
    FLAG = 1  # All that matters is whether it is 0.
    VALUE = 2


class Case(NamedTuple):
    is_zero: tuple[bool, ...]  # Registers that are dropped count as 0.
    steps: int
    halts: bool
    accepts: Callable[[int, Statement], bool]  # For a slot.
    options: list[list[Statement]]  # For each slot, some that it accepts.
    fitting: tuple[Statement, ...]  # One for each slot, which together fit the machine.


class _View(NamedTuple):
    """One visit, under given roles."""

    wanted: list[Statement]  # What the model does.
    value: Callable[[Node], Node]  # What the program would compute.
    turns: list[int]
    proposals: list[list[Statement]]  # Whole circuits: the most folded first, the model's own wiring last.


class Statements:
    def __init__(self, machine: Machine, reach: Reach, folder: Folder) -> None:
        self.machine, self.reach, self.folder, self.graph = machine, reach, folder, folder.graph
        self.writes, self.visits = machine.gates.count(WRITE), list(reach.visits)
        self.registers = [self.graph.register(index) for index in range(machine.registers)]
        self._wired, self._fits = functools.cache(self._follow), functools.cache(self._is_placed)
        self._evaluator, self._view = functools.cache(folder.evaluator), functools.cache(self._see)
        self._used = functools.cache(
            lambda node: {n.register for n in dependencies([node]) if n.register is not None}
        )
        self._plain = [self._wired(visit.wiring, tuple(self.registers)) for visit in self.visits]
        next_values = [[*filter(None, values[self.writes :])] for values in self._plain]
        self._states = register_states(folder, self.visits, next_values, len(reach.outputs))

    def fewest_registers(self) -> list[Case]:
        """The cases, after giving each register in turn the least role that will do."""
        best = self._cases((Role.VALUE,) * self.machine.registers)
        assert best, "The model's own wiring always does."
        for role in (Role.DROPPED, Role.FLAG, Role.DROPPED):
            for register in reversed(range(len(self.reach.outputs), self.machine.registers)):
                if (roles := best[0])[register] > role:
                    best = self._cases((*roles[:register], role, *roles[register + 1 :])) or best
        self.roles = best[0]
        return best[1]

    def circuit(self, statements: Sequence[Statement], halts: bool = False) -> StepGraph:
        updates = tuple((index, node) for index, node in enumerate(statements[self.writes :]) if node)
        return StepGraph(tuple(filter(None, statements[: self.writes])), updates, ALWAYS if halts else NEVER)

    def fits(self, statements: Sequence[Statement], roles: Sequence[Role]) -> bool:
        return self._fits(self.circuit(statements), Role.DROPPED in roles and self.machine.uses_memory)

    def _is_placed(self, circuit: StepGraph, has_zero_register: bool) -> bool:
        try:
            needs = Needs(circuit, self.graph, self.machine.registers, 0 if has_zero_register else None)
            Scheduler(needs, self.machine.gates, _MOST_DEAD_ENDS).find_schedule()
        except InputError:
            return False
        return True

    def _follow(self, wiring: tuple[int, ...], registers: tuple[Node, ...]) -> list[Statement]:
        writes, values = follow_wires(self.folder, self.machine, registers, carry_by_wiring(wiring))
        return [*writes, *values]

    def _cases(self, roles: tuple[Role, ...]) -> tuple[tuple[Role, ...], list[Case]] | None:
        """A register that cannot be updated under these roles gets a lesser one too. None if that fails."""
        members: dict[tuple[bool, ...], list[int]] = {}
        for index, visit in enumerate(self.visits):
            is_zero = tuple(zero or not role for zero, role in zip(visit.is_zero, roles, strict=True))
            members.setdefault(is_zero, []).append(index)
        if any(len({self.visits[index].halts for index in indices}) > 1 for indices in members.values()):
            return None
        cases, proposed = [], []
        for is_zero, indices in members.items():
            views = [self._view(index, roles) for index in indices]
            halts = self.visits[indices[0]].halts
            accepts = functools.cache(functools.partial(self._accepts, views, roles, halts))
            proposals = [
                proposal for alike in zip(*(v.proposals for v in views), strict=True) for proposal in alike
            ]
            options = []
            for slot, column in enumerate(zip(*proposals, strict=True)):
                options.append([each for each in dict.fromkeys([None, *column]) if accepts(slot, each)])
                if not options[-1]:
                    if (register := slot - self.writes) < len(self.reach.outputs):
                        return None
                    return self._cases((*roles[:register], Role(roles[register] - 1), *roles[register + 1 :]))
            steps = sum(self.reach.visits[self.visits[index]] for index in indices)
            cases.append(Case(is_zero, steps, halts, accepts, options, ()))
            proposed.append(proposals)
        for index, (case, proposals) in enumerate(zip(cases, proposed, strict=True)):
            circuits = (
                tuple(
                    s if s in own and None not in own else own[0]
                    for s, own in zip(each, case.options, strict=True)
                )
                for each in proposals
            )
            fitting = next((circuit for circuit in circuits if self.fits(circuit, roles)), None)
            if fitting is None and min(roles) < Role.VALUE:
                return None
            cases[index] = case._replace(fitting=fitting or tuple(proposals[-1]))
        return roles, cases

    def _see(self, index: int, roles: tuple[Role, ...]) -> _View:
        folder, state, plain = self.folder, self._states[index], self._plain[index]
        # A register that is kept whole stands in for all that equal it.
        whole = {node: r for r, node in reversed([*enumerate(state)]) if roles[r] == Role.VALUE}
        known = tuple(
            self.graph.register(whole[node], is_nonzero=True)
            if node.number is None and node in whole
            else node
            for node in state
        )
        seen = tuple(
            node
            if role == Role.VALUE or node is folder.zero
            else self.graph.register(-1 - r, is_nonzero=True)
            for r, (node, role) in enumerate(zip(known, roles, strict=True))
        )
        turns, wanted, last = [0], list[Statement](), None
        for write in plain[: self.writes]:
            done = write and self._evaluator(known, (*turns,))(write)
            wanted.append(done if done and changes_memory(done, last) else None)
            last = wanted[-1] or last
            turns.append(last.turn + 1 if last else 0)
        wanted += [node and self._evaluator(known, (*turns,))(node) for node in plain[self.writes :]]

        named = tuple(node if node.register is None else self.registers[node.register] for node in known)
        needed = tuple(
            own if role == Role.VALUE or (role and node is folder.zero) else node
            for own, node, role in zip(self.registers, named, roles, strict=True)
        )
        wired = self._wired(self.visits[index].wiring, needed)
        folded = [
            [node and self._evaluator(registers)(node) for node in nodes]
            for registers, nodes in ((named, wanted), (tuple(self.registers), wired))
        ]
        flags = [
            node and folder.zero_alike(node) if role == Role.FLAG else own
            for node, own, role in zip(wanted, folded[0], [None] * self.writes + [*roles], strict=True)
        ]
        flags = [node and self._evaluator(named)(node) for node in flags]
        return _View(wanted, self._evaluator(seen, (*turns,)), turns, [flags, *folded, wired])

    def _accepts(
        self, views: list[_View], roles: tuple[Role, ...], halts: bool, slot: int, node: Statement
    ) -> bool:
        if node and not all(roles[register] for register in self._used(node)):
            return False
        if (register := slot - self.writes) < 0:
            return all(self._writes_alike(view, slot, node) for view in views)
        if not roles[register]:
            return node is None
        if halts and register not in self.reach.outputs:
            return True
        seen = self.folder.zero_alike if roles[register] == Role.FLAG else lambda value: value
        node = node or self.registers[register]
        pairs = ((view.value(node), view.wanted[slot]) for view in views)
        return all(wanted and self.folder.same(seen(value), seen(wanted)) for value, wanted in pairs)

    def _writes_alike(self, view: _View, slot: int, write: Statement) -> bool:
        done, wanted = write and view.value(write), view.wanted[slot]
        if done and wanted:
            return all(map(self.folder.same, done.arguments, wanted.arguments))
        previous = next(filter(None, reversed(view.wanted[:slot])), None)
        return not wanted and not (done and changes_memory(done, previous))
