"""Fit a circuit onto a machine, whose gates each run once, in a fixed order.

A set of positions in the list of gates is an integer with a bit for each.
"""

import functools
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from nram_bench import limits
from nram_bench.errors import InputError
from nram_bench.machine import Machine
from nram_bench.machine.gates import READ, WRITE, Gate
from nram_bench.programs.compile.steps.forms import forms
from nram_bench.programs.graph import Graph, Node, StepGraph, dependencies
from nram_bench.programs.work import Work

WORK_PER_NODE = 30
_MOST_DEAD_ENDS = 20_000


class DoesNotFitError(InputError):
    """The machine lacks gates for a circuit, or has them in another order."""


class Form(NamedTuple):
    """One way to compute a node."""

    node: Node
    gate: Gate
    arguments: tuple[Node, ...]
    needs: frozenset[Node]  # The gates' results and the accesses to memory that must come first.
    positions: int = 0  # The gates that are of its kind and late enough.


class _Plan(NamedTuple):
    """What is known of a node before any gate is chosen."""

    forms: list[Form]
    positions: int  # Those of any form.
    before: frozenset[Node]  # All that must come first, whichever forms are chosen.


Schedule = list[Form | None]  # What each of the machine's gates computes.


class Needs:
    """The results that a circuit needs from gates, and the order in which it needs them."""

    def __init__(self, circuit: StepGraph, graph: Graph, registers: int, zero_register: int | None) -> None:
        self.circuit = circuit
        self.graph = graph
        self.given = {graph.register(index): index for index in range(registers)}
        if zero_register is not None:
            self.given[graph.number(0)] = zero_register
        self.nodes = [node for node in dependencies(circuit.roots) if node.gate]
        if len(self.nodes) > limits.GATES:
            raise DoesNotFitError(
                f"A step's gates must be from 0 to {limits.GATES}, not {len(self.nodes):,}."
            )
        self.wanted = self.find_results(circuit.roots)
        reads = [node for node in self.nodes if node.gate == READ]
        writes = circuit.writes
        self._earlier = {write: {read for read in reads if read.turn <= write.turn} for write in writes}
        for write, following in pairwise(writes):
            self._earlier[following].add(write)
        for read in reads:
            self._earlier[read] = {write for write in writes if write.turn < read.turn}

    def find_results(self, nodes: Sequence[Node]) -> frozenset[Node]:
        """Find the gates' results that wires carrying these nodes may take."""
        found = dependencies(nodes, through_gates=False)
        return frozenset(node for node in found if not node.conditions and node not in self.given)

    def make_form(self, node: Node, gate: Gate, arguments: tuple[Node, ...]) -> Form:
        return Form(node, gate, arguments, self.find_results(arguments).union(self._earlier.get(node, ())))

    def list_plainest_forms(self) -> list[Form]:
        """List one form for each result, each after those that it needs."""
        listed: dict[Node, Form] = {}

        def visit(nodes: frozenset[Node]) -> None:
            for node in sorted(nodes, key=lambda node: node.order):
                if node not in listed:
                    form = self.make_form(node, *next(forms(node, self.graph)))
                    visit(form.needs)
                    listed[node] = form

        visit(self.wanted)
        return list(listed.values())


def wire(needs: Needs, schedule: Schedule, machine: Machine) -> tuple[list[Node | int], dict[Node, int]]:
    """Give what each wire carries, as a node or a source's number, and each node's source."""
    sources = dict(needs.given)
    wires: list[Node | int] = []
    harmless_write: list[Node | int] = []
    for source, (gate, form) in enumerate(zip(machine.gates, schedule, strict=True), start=machine.registers):
        idle: list[Node | int] = harmless_write if gate == WRITE else [0] * gate.arity
        arguments = list(form.arguments if form else idle)
        wires += arguments
        if form:
            sources.setdefault(form.node, source)
        # A write gate cannot be turned off, so an idle one stores what the last access left in its cell.
        if gate == READ:
            harmless_write = [*arguments, source]
        elif gate == WRITE:
            harmless_write = arguments
            sources.setdefault(needs.graph.number(0), source)
    updates = dict(needs.circuit.updates)
    return wires + [updates.get(index, index) for index in range(machine.registers)], sources


class Scheduler:
    """Searches depth-first from the last gate to the first, so that only what is asked for gets computed."""

    def __init__(
        self, needs: Needs, gates: tuple[Gate, ...], work: Work, most_dead_ends: int = _MOST_DEAD_ENDS
    ) -> None:
        self._needs = needs
        self._gates = gates
        self._work = work
        self._most_dead_ends = most_dead_ends
        self._zero = needs.graph.number(0)
        self._positions = _find_positions(gates)
        self._plans: dict[Node, _Plan] = {}
        self._dead_ends: set[tuple[int, frozenset[Node]]] = set()

    def find_schedule(self) -> Schedule:
        schedule = self._search(len(self._gates), self._needs.wanted)
        if schedule is None:
            raise DoesNotFitError(
                f"A step that needs {self._describe_needs()} does not fit the gates "
                f"{', '.join(gate.name for gate in self._gates)}, which run once each and in that order. "
                "Spread it over more steps, or add gates to the machine."
            )
        return schedule

    def _describe_needs(self) -> str:
        counts = Counter(node.gate.name for node in self._needs.nodes if node.gate)
        gates = ", ".join(f"{count} {name}" for name, count in sorted(counts.items())) or "no operation"
        numbers = [str(node.number) for node in dependencies(self._needs.wanted) if node.number is not None]
        return f"{gates} and the numbers {', '.join(numbers)}" if numbers else gates

    def _plan(self, node: Node) -> _Plan:
        if node in self._plans:
            return self._plans[node]
        self._work.spend(10 * WORK_PER_NODE)
        usable = []
        befores = []
        positions = self._positions[WRITE] if node is self._zero else 0  # A write gate's result is 0.
        for gate, arguments in forms(node, self._needs.graph):
            own = self._positions[gate]
            if not own:
                continue
            form = self._needs.make_form(node, gate, arguments)
            plans = [self._plan(needed) for needed in form.needs]
            for plan in plans:
                own &= _after_first(plan.positions)
            if own:
                usable.append(form._replace(positions=own))
                befores.append(form.needs.union(*(plan.before for plan in plans)))
                positions |= own
        self._plans[node] = _Plan(usable, positions, frozenset.intersection(*befores or [frozenset()]))
        return self._plans[node]

    def _search(self, count: int, wanted: frozenset[Node]) -> Schedule | None:
        """Find what the first `count` gates compute, so that all the wanted nodes are there after them."""
        if (count, wanted) in self._dead_ends or len(self._dead_ends) > self._most_dead_ends:
            return None
        before = frozenset[Node]().union(*(self._plan(node).before for node in wanted))
        needed = wanted | before
        self._work.spend(WORK_PER_NODE * (2 + len(needed)))
        if self._may_fit(count, needed):
            if not count:
                return []
            left = wanted - {self._zero} if self._gates[count - 1] == WRITE else wanted
            for form in self._list_options(count - 1, wanted - before, needed):
                rest = self._search(count - 1, left - {form.node} | form.needs if form else left)
                if rest is not None:
                    return [*rest, form]
        self._dead_ends.add((count, wanted))
        return None

    def _list_options(self, position: int, ready: frozenset[Node], needed: frozenset[Node]) -> Schedule:
        """List what one gate could compute, the most promising first. None leaves it idle."""

        def rank(form: Form) -> tuple[int, int, int]:
            return len(form.needs - needed), -_first(form.positions), form.node.order

        options = [
            form for node in ready for form in self._plans[node].forms if form.positions >> position & 1
        ]
        options.sort(key=rank)
        if self._gates[position] == WRITE:
            may_idle = READ in self._gates[:position] or WRITE in self._gates[:position]
        else:  # A gate need not idle if it can compute something with nothing further.
            may_idle = not options or not options[0].needs <= needed
        return [*options, None] if may_idle else [*options]

    def _may_fit(self, count: int, needed: frozenset[Node]) -> bool:
        """Whether each node can have a gate of its own before those that need it, if all else allows."""
        ends = dict.fromkeys(needed, count)
        claims: list[int] = []
        for node in sorted(needed, key=lambda node: -len(self._plans[node].before)):
            plan = self._plans[node]
            positions = plan.positions & ((1 << ends[node]) - 1)
            if not positions:
                return False
            if plan.forms:
                for earlier in plan.forms[0].needs & plan.before:
                    ends[earlier] = min(ends[earlier], positions.bit_length() - 1)
            if node is not self._zero:
                claims.append(positions)
        return all(sum(not other & ~own for other in claims) <= own.bit_count() for own in set(claims))


@functools.lru_cache(maxsize=16)
def _find_positions(gates: tuple[Gate, ...]) -> Counter[Gate]:
    positions: Counter[Gate] = Counter()
    for position, gate in enumerate(gates):
        positions[gate] |= 1 << position
    return positions


def _first(positions: int) -> int:
    return positions & -positions


def _after_first(positions: int) -> int:
    """Every position after the first of these, or none if there are none."""
    return -2 * _first(positions)
