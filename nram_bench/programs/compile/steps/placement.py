"""Fit a circuit onto a machine, whose gates each run once, in a fixed order."""

from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from nram_bench import limits
from nram_bench.errors import InputError
from nram_bench.machine import Machine
from nram_bench.machine.gates import READ, WRITE, Gate
from nram_bench.programs.compile.steps.forms import forms
from nram_bench.programs.graph import Graph, Node, StepGraph, dependencies

_MOST_DEAD_ENDS = 20_000


class _Form(NamedTuple):
    """One way to compute a node."""

    node: Node
    gate: Gate
    arguments: tuple[Node, ...]
    needs: frozenset[Node]  # The gates' results and the accesses to memory that must come first.
    positions: int  # A bit for each gate that is of its kind and late enough.


class _Plan(NamedTuple):
    """What is known of a node before any gate is chosen."""

    forms: list[_Form]
    positions: int  # Those of any form.
    before: frozenset[Node]  # All that must come first, whichever forms are chosen.


_Schedule = list[_Form | None]  # What each of the machine's gates computes.
_Placement = tuple[list[Node | int], dict[Node, int]]


def place(
    circuit: StepGraph, graph: Graph, machine: Machine, zero_register: int | None, patience: float = 1
) -> _Placement:
    """What each wire carries, as a node or a source's number, and the source of each node but a choice."""
    zero = graph.number(0)
    sources = {graph.register(index): index for index in range(machine.registers)}
    if zero_register is not None:
        sources[zero] = zero_register
    chosen = _Scheduler(circuit, graph, machine.gates, frozenset(sources), patience).schedule()
    wires: list[Node | int] = []
    harmless_write: list[Node | int] = []
    for source, (gate, form) in enumerate(zip(machine.gates, chosen, strict=True), start=machine.registers):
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
            sources.setdefault(zero, source)
    updates = dict(circuit.updates)
    return wires + [updates.get(index, index) for index in range(machine.registers)], sources


class _Scheduler:
    """Depth-first from the last gate to the first, so that only what is asked for gets computed."""

    def __init__(
        self,
        circuit: StepGraph,
        graph: Graph,
        gates: tuple[Gate, ...],
        given: frozenset[Node],
        patience: float,
    ) -> None:
        self.graph, self.gates, self.given, self.zero = graph, gates, given, graph.number(0)
        self.nodes = [node for node in dependencies(circuit.roots) if node.gate]
        limits.require_within("A step's gates", len(self.nodes), 0, limits.GATES)
        self.wanted, self.most_dead_ends = self._results(*circuit.roots), patience * _MOST_DEAD_ENDS
        self.positions: Counter[Gate] = Counter()
        for position, gate in enumerate(gates):
            self.positions[gate] |= 1 << position
        reads = [node for node in self.nodes if node.gate == READ]
        self.earlier = {
            write: {read for read in reads if read.turn <= write.turn} for write in circuit.writes
        }
        for write, following in pairwise(circuit.writes):
            self.earlier[following].add(write)
        self.earlier |= {
            read: {write for write in circuit.writes if write.turn < read.turn} for read in reads
        }
        self.plans: dict[Node, _Plan] = {}
        self.dead_ends: set[tuple[int, frozenset[Node]]] = set()

    def schedule(self) -> _Schedule:
        if (chosen := self._search(len(self.gates), self.wanted)) is None:
            counts = Counter(node.gate.name for node in self.nodes if node.gate)
            wanted = ", ".join(f"{count} {name}" for name, count in sorted(counts.items())) or "no operation"
            numbers = [str(node.number) for node in dependencies(self.wanted) if node.number is not None]
            wanted += f" and the numbers {', '.join(numbers)}" if numbers else ""
            raise InputError(
                f"A step that needs {wanted} does not fit the gates {', '.join(g.name for g in self.gates)}, "
                "which run once each and in that order. "
                "Spread it over more steps, or add gates to the machine."
            )
        return chosen

    def _results(self, *nodes: Node) -> frozenset[Node]:
        """The gates' results that wires carrying these nodes may take."""
        found = dependencies(nodes, through_gates=False)
        return frozenset(node for node in found if not node.conditions) - self.given

    def _plan(self, node: Node) -> _Plan:
        if node not in self.plans:
            usable, befores = [], []
            positions = self.positions[WRITE] if node is self.zero else 0  # A write gate's result is 0.
            for gate, arguments in forms(node, self.graph):
                if own := self.positions[gate]:
                    needs = self._results(*arguments).union(self.earlier.get(node, ()))
                    plans = [self._plan(needed) for needed in needs]
                    for plan in plans:
                        own &= -2 * (plan.positions & -plan.positions)
                    if own:
                        usable.append(_Form(node, gate, arguments, needs, own))
                        befores.append(needs.union(*(plan.before for plan in plans)))
                        positions |= own
            self.plans[node] = _Plan(usable, positions, frozenset.intersection(*befores or [frozenset()]))
        return self.plans[node]

    def _search(self, count: int, wanted: frozenset[Node]) -> _Schedule | None:
        """What the first `count` gates compute, so that all the wanted nodes are there after them."""
        if (count, wanted) in self.dead_ends or len(self.dead_ends) > self.most_dead_ends:
            return None
        before = frozenset[Node]().union(*(self._plan(node).before for node in wanted))
        if self._may_fit(count, needed := wanted | before):
            if not count:
                return []
            gate = self.gates[count - 1]
            ready = [
                f for node in wanted - before for f in self.plans[node].forms if f.positions >> count - 1 & 1
            ]
            ready.sort(
                key=lambda form: (
                    len(form.needs - needed),
                    -(form.positions & -form.positions),
                    form.node.order,
                )
            )
            # A gate need not idle if it can compute something with nothing further.
            may_idle = not ready or not ready[0].needs <= needed
            if gate == WRITE:
                may_idle = READ in self.gates[: count - 1] or WRITE in self.gates[: count - 1]
            left = wanted - {self.zero} if gate == WRITE else wanted
            for form in [*ready, *[None] * may_idle]:
                rest = self._search(count - 1, left - {form.node} | form.needs if form else left)
                if rest is not None:
                    return [*rest, form]
        self.dead_ends.add((count, wanted))
        return None

    def _may_fit(self, count: int, needed: frozenset[Node]) -> bool:
        """Whether each node can have a gate of its own before those that need it, if all else allows."""
        ends = dict.fromkeys(needed, count)
        claims: list[int] = []
        for node in sorted(needed, key=lambda node: -len(self.plans[node].before)):
            plan = self.plans[node]
            if not (positions := plan.positions & (1 << ends[node]) - 1):
                return False
            last = positions.bit_length() - 1
            for earlier in plan.forms[0].needs & plan.before if plan.forms else ():
                ends[earlier] = min(ends[earlier], last)
            claims += [positions] if node is not self.zero else []
        return all(sum(not other & ~own for other in claims) <= own.bit_count() for own in set(claims))
