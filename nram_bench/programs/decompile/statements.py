"""The statements that would do in each case, once the registers that cannot matter are gone.

A *slot* is a write gate or a register, in that order, and a statement fills one. A *case* is a pattern of
zeros among the registers that are kept. A statement does if it is proved to act as the model's own.
"""

import functools
from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import NamedTuple

from nram_bench.machine import Machine
from nram_bench.machine.gates import WRITE
from nram_bench.programs.compile.steps.placement import DoesNotFitError, Needs, Scheduler
from nram_bench.programs.decompile.facts import find_register_states
from nram_bench.programs.decompile.folding import Folder
from nram_bench.programs.decompile.reach import Reach
from nram_bench.programs.decompile.wiring import carry_by_wiring, changes_memory, follow_wires
from nram_bench.programs.graph import ALWAYS, NEVER, Node, StepGraph, dependencies

Statement = Node | None  # None does nothing: the memory or the register stays as it is.
_MOST_DEAD_ENDS = 400  # A circuit that is hard to place is passed over.
_WORK_PER_SLOT = 40


class Role(IntEnum):
    """How much of a register a program keeps."""

    DROPPED = 0
    FLAG = 1  # All that matters is whether it is 0.
    VALUE = 2


_Roles = tuple[Role, ...]


class Case(NamedTuple):
    """The visits that the kept registers cannot tell apart."""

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
    proposals: list[list[Statement]]  # Whole circuits: the most folded first, the model's own wiring last.


class Statements:
    """Works out the cases of a model, and the statements that do in each."""

    def __init__(self, machine: Machine, reach: Reach, folder: Folder) -> None:
        self.machine = machine
        self.reach = reach
        self.folder = folder
        self.graph = folder.graph
        self.writes = machine.gates.count(WRITE)
        self.visits = list(reach.visits)
        self.registers = [self.graph.register(index) for index in range(machine.registers)]
        self.roles = (Role.VALUE,) * machine.registers
        self._cached_follow = functools.cache(self._follow)
        self._cached_is_placed = functools.cache(self._is_placed)
        self._cached_view = functools.cache(self._make_view)
        self._evaluator = functools.cache(folder.evaluator)
        self._find_registers = functools.cache(_find_registers)
        self._plain = [self._cached_follow(visit.wiring, tuple(self.registers)) for visit in self.visits]
        next_values = [list(filter(None, values[self.writes :])) for values in self._plain]
        self._states = find_register_states(folder, self.visits, next_values, len(reach.outputs))

    def find_cases(self) -> list[Case]:
        """Find the cases, after giving each register in turn the least role that will do."""
        found = self._try_roles(self.roles)
        assert found, "The model's own wiring always does."
        self.roles, cases = found
        for role in (Role.DROPPED, Role.FLAG, Role.DROPPED):
            for register in reversed(range(len(self.reach.outputs), self.machine.registers)):
                if self.roles[register] > role and (
                    found := self._try_roles(_replace(self.roles, register, role))
                ):
                    self.roles, cases = found
        return cases

    def make_circuit(self, statements: Sequence[Statement], halts: bool = False) -> StepGraph:
        updates = tuple((index, node) for index, node in enumerate(statements[self.writes :]) if node)
        return StepGraph(tuple(filter(None, statements[: self.writes])), updates, ALWAYS if halts else NEVER)

    def fits(self, statements: Sequence[Statement], roles: Sequence[Role]) -> bool:
        has_zero_register = Role.DROPPED in roles and self.machine.uses_memory
        return self._cached_is_placed(self.make_circuit(statements), has_zero_register)

    def _is_placed(self, circuit: StepGraph, has_zero_register: bool) -> bool:
        try:
            needs = Needs(circuit, self.graph, self.machine.registers, 0 if has_zero_register else None)
            Scheduler(needs, self.machine.gates, self.folder.work, _MOST_DEAD_ENDS).find_schedule()
        except DoesNotFitError:
            return False
        return True

    def _follow(self, wiring: tuple[int, ...], registers: tuple[Node, ...]) -> list[Statement]:
        writes, values = follow_wires(self.folder, self.machine, registers, carry_by_wiring(wiring))
        return [*writes, *values]

    def _try_roles(self, roles: _Roles) -> tuple[_Roles, list[Case]] | None:
        """Find the cases under these roles, or None. A register that cannot be updated gets a lesser role."""
        members: dict[tuple[bool, ...], list[int]] = {}
        for index, visit in enumerate(self.visits):
            is_zero = tuple(zero or not role for zero, role in zip(visit.is_zero, roles, strict=True))
            members.setdefault(is_zero, []).append(index)
        if any(len({self.visits[index].halts for index in indices}) > 1 for indices in members.values()):
            return None
        drafts = []
        for is_zero, indices in members.items():
            views = [self._cached_view(index, roles) for index in indices]
            halts = self.visits[indices[0]].halts
            accepts = functools.cache(functools.partial(self._accepts, views, roles, halts))
            by_rank = zip(*(view.proposals for view in views), strict=True)
            proposals = [proposal for alike in by_rank for proposal in alike]
            options = []
            for slot, column in enumerate(zip(*proposals, strict=True)):
                options.append([each for each in dict.fromkeys([None, *column]) if accepts(slot, each)])
                if not options[-1]:
                    register = slot - self.writes
                    if register < len(self.reach.outputs):
                        return None
                    return self._try_roles(_replace(roles, register, Role(roles[register] - 1)))
            steps = sum(self.reach.visits[self.visits[index]] for index in indices)
            drafts.append((Case(is_zero, steps, halts, accepts, options, ()), proposals))
        cases = []
        for case, proposals in drafts:
            circuits = (tuple(map(_choose_option, proposal, case.options)) for proposal in proposals)
            fitting = next((circuit for circuit in circuits if self.fits(circuit, roles)), None)
            if fitting is None and min(roles) < Role.VALUE:
                return None
            cases.append(case._replace(fitting=fitting or tuple(proposals[-1])))
        return roles, cases

    def _make_view(self, index: int, roles: _Roles) -> _View:
        state = self._states[index]
        self.folder.work.spend(_WORK_PER_SLOT * len(self._plain[index]))
        # A register that is kept whole stands in for all that equal it.
        whole = {node: each for each, node in reversed(list(enumerate(state))) if roles[each] == Role.VALUE}
        known = tuple(
            self.graph.register(whole[node], is_nonzero=True)
            if node.number is None and node in whole
            else node
            for node in state
        )
        # The program knows of any other register only that it is not 0. A negative number marks that.
        seen = tuple(
            node
            if role == Role.VALUE or node is self.folder.zero
            else self.graph.register(-1 - each, is_nonzero=True)
            for each, (node, role) in enumerate(zip(known, roles, strict=True))
        )
        wanted, turns = self._find_wanted(self._plain[index], known)
        proposals = self._propose(self.visits[index].wiring, known, wanted, roles)
        return _View(wanted, self._evaluator(seen, turns), proposals)

    def _find_wanted(
        self, plain: list[Statement], known: tuple[Node, ...]
    ) -> tuple[list[Statement], tuple[int, ...]]:
        """Find what the model does with these registers, and the reads' turns once idle writes are gone."""
        turns: tuple[int, ...] = (0,)
        wanted: list[Statement] = []
        last = None
        for write in plain[: self.writes]:
            done = write and self._evaluator(known, turns)(write)
            wanted.append(done if done and changes_memory(done, last) else None)
            last = wanted[-1] or last
            turns += (last.turn + 1 if last else 0,)
        return wanted + _evaluate(self._evaluator(known, turns), plain[self.writes :]), turns

    def _propose(
        self, wiring: tuple[int, ...], known: tuple[Node, ...], wanted: list[Statement], roles: _Roles
    ) -> list[list[Statement]]:
        named = tuple(node if node.register is None else self.registers[node.register] for node in known)
        needed = tuple(
            own if role == Role.VALUE or (role and node is self.folder.zero) else node
            for own, node, role in zip(self.registers, named, roles, strict=True)
        )
        own_wiring = self._cached_follow(wiring, needed)
        folded = _evaluate(self._evaluator(named), wanted)
        folded_wiring = _evaluate(self._evaluator(tuple(self.registers)), own_wiring)
        as_flags = list(folded)
        for slot, role in enumerate(roles, start=self.writes):
            if role == Role.FLAG and (node := wanted[slot]):
                as_flags[slot] = self.folder.zero_alike(node)
        return [_evaluate(self._evaluator(named), as_flags), folded, folded_wiring, own_wiring]

    def _accepts(self, views: list[_View], roles: _Roles, halts: bool, slot: int, node: Statement) -> bool:
        self.folder.work.spend(_WORK_PER_SLOT)
        if node and not all(roles[register] for register in self._find_registers(node)):
            return False
        register = slot - self.writes
        if register < 0:
            return all(self._writes_alike(view, slot, node) for view in views)
        if not roles[register]:
            return node is None
        if halts and register not in self.reach.outputs:
            return True
        is_flag = roles[register] == Role.FLAG
        return all(
            self._updates_alike(view, slot, node or self.registers[register], is_flag) for view in views
        )

    def _updates_alike(self, view: _View, slot: int, node: Node, is_flag: bool) -> bool:
        value = view.value(node)
        wanted = view.wanted[slot]
        if wanted is None:
            return False
        if is_flag:
            return self.folder.same(self.folder.zero_alike(value), self.folder.zero_alike(wanted))
        return self.folder.same(value, wanted)

    def _writes_alike(self, view: _View, slot: int, write: Statement) -> bool:
        done = write and view.value(write)
        wanted = view.wanted[slot]
        if done and wanted:
            return all(map(self.folder.same, done.arguments, wanted.arguments))
        previous = next(filter(None, reversed(view.wanted[:slot])), None)
        return not wanted and not (done and changes_memory(done, previous))


def _find_registers(node: Node) -> set[int]:
    return {each.register for each in dependencies([node]) if each.register is not None}


def _replace(roles: _Roles, register: int, role: Role) -> _Roles:
    return (*roles[:register], role, *roles[register + 1 :])


def _choose_option(proposed: Statement, options: list[Statement]) -> Statement:
    """Take the proposed statement if it does and one is needed, or else the first that does."""
    return proposed if proposed in options and None not in options else options[0]


def _evaluate(evaluate: Callable[[Node], Node], statements: Sequence[Statement]) -> list[Statement]:
    return [statement and evaluate(statement) for statement in statements]
