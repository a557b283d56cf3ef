"""Arrange the cases as branches, with what they share lifted out."""

import functools
from collections.abc import Callable, Container, Iterator
from typing import NamedTuple

from nram_bench.programs.decompile.conditions import Patterns, group, union
from nram_bench.programs.decompile.statements import Statement, Statements
from nram_bench.programs.graph import Branch, Condition, Node, dependencies

_MOST_OPTIONS = 48  # For a slot, of those that other cases propose.
_MOST_PARTS = 8  # Of a chain, tried as a branch of their own beside all the rest.
_GATE, _REGISTER, _NUMBER, _UNFOLDED = 2, 0.5, 0.25, 4  # Rough costs to a reader.
_Chosen = dict[int, Statement]  # By slot.
_Split = tuple[list[Condition], list[int]]


class _Tree(NamedTuple):
    branch: Branch
    leaves: list[tuple[int, _Chosen]]  # The cases of each, and all that it does.


class Brancher:
    """A set of cases is an integer with a bit for each."""

    def __init__(self, statements: Statements) -> None:
        self.statements, self.cases = statements, statements.fewest_registers()
        self.patterns = Patterns([case.is_zero for case in self.cases])
        self.kept = frozenset(register for register, role in enumerate(statements.roles) if role)
        self.halting = group(case.halts for case in self.cases).get(True, 0)
        self.steps = sum(case.steps for case in self.cases)
        self.slots = frozenset(range(len(self.cases[0].options)))
        self._folded, self._length = statements.folder.evaluator(), functools.cache(self._length_of)
        self.accepting = [self._accepting(slot) for slot in sorted(self.slots)]

    def count_circuits(self) -> int:
        """How many would do for all the cases."""
        return len(self._flat_chain(self.patterns.all, self.slots)[1])

    def arrange(self, cost: Callable[[Branch], float]) -> Branch:
        """The cheapest arrangement found, with at most one chain inside another."""
        self._cost = lambda tree: cost(tree.branch)
        while True:
            tree = min(self._trees(self.patterns.all, {}, may_nest=True), key=self._cost)
            # Statements that are right alone may not fit the machine together.
            if not sum(self._withdraw_misfits(*leaf) for leaf in tree.leaves):
                return tree.branch

    def _length_of(self, statement: Statement) -> float:
        if statement is None:
            return 0
        nodes = dependencies([statement])
        length = sum(_GATE if node.gate else _REGISTER if node.number is None else _NUMBER for node in nodes)
        return 1 + length + _UNFOLDED * (self._folded(statement) is not statement)

    def _accepting(self, slot: int) -> dict[Statement, int]:
        """The cases that accept each statement, shortest statement first."""
        own: dict[Statement, int] = {None: 0}
        for index, case in sorted(enumerate(self.cases), key=lambda item: -item[1].steps):
            for option in (*case.options[slot], case.fitting[slot]):
                own[option] = own.get(option, 0) | 1 << index
        for option in list(own)[:_MOST_OPTIONS]:
            own[option] |= group(case.accepts(slot, option) for case in self.cases).get(True, 0)
        return dict(sorted(own.items(), key=lambda item: self._length(item[0])))

    def _members(self, cases: int) -> list[int]:
        return [index for index in range(len(self.cases)) if cases >> index & 1]

    def _shared(self, cases: int, slots: frozenset[int], but: Container[int] = ()) -> _Chosen:
        """The shortest statement that all the cases accept, for each slot that has one that can be lifted."""
        shared: _Chosen = {}
        open_turn = writes = self.statements.writes  # That of the first write that stays in the branches.
        for slot in sorted(slots):
            for option, accepting in self.accepting[slot].items():
                can_lift = option is None or (slot not in but and _last_turn(option) <= open_turn)
                if can_lift and not cases & ~accepting:
                    shared[slot] = option
                    break
            else:
                open_turn = min(open_turn, slot)
        # Lifted updates are printed last, where a register that a branch has set would seem to be new.
        while misleading := [
            slot
            for slot, node in shared.items()
            if node and slot >= writes and any(writes + r in slots.difference(shared) for r in node.shown)
        ]:
            del shared[misleading[0]]
        return shared

    def _is_one_circuit(self, cases: int, slots: frozenset[int]) -> bool:
        return cases & self.halting in (0, cases) and all(
            any(not cases & ~accepting for accepting in self.accepting[slot].values()) for slot in slots
        )

    def _flat_chain(self, cases: int, slots: frozenset[int]) -> _Split:
        """A branch for each group of cases that one circuit serves."""
        groups: list[int] = []
        for index in sorted(self._members(cases), key=lambda index: -self.cases[index].steps):
            fitting = (i for i, each in enumerate(groups) if self._is_one_circuit(each | 1 << index, slots))
            if (place := next(fitting, len(groups))) == len(groups):
                groups.append(0)
            groups[place] |= 1 << index
        return self._chain(groups, slots)

    def _chain(self, parts: list[int], slots: frozenset[int]) -> _Split:
        """A part with nothing to do comes last, where it needs no line."""
        busy = union([self.halting, *(~self.accepting[slot][None] for slot in slots)])
        idle = next((part for part in parts if not part & busy), None)
        return self.patterns.decide({part: part for part in parts}, self.kept, last=idle)

    def _splits(self, cases: int, slots: frozenset[int], *, may_nest: bool) -> Iterator[_Split]:
        yield (flat := self._flat_chain(cases, slots))
        if may_nest and len(flat[1]) > 2:
            halves = [
                patterns & cases for (r, _), patterns in self.patterns.passing.items() if r in self.kept
            ]
            for part in dict.fromkeys([*flat[1][:_MOST_PARTS], *halves]):
                if part not in (0, cases):
                    yield [self.patterns.cover(part, cases & ~part, self.kept)], [part, cases & ~part]

    def _trees(self, cases: int, above: _Chosen, *, may_nest: bool) -> Iterator[_Tree]:
        """Ways to do for these cases what is left to do: with as much lifted as can be, and with nothing."""
        slots = self.slots.difference(above)
        if self._is_one_circuit(cases, slots):
            shared = self._shared(cases, slots)
            yield _Tree(
                self._branch(cases, shared, halts=bool(cases & self.halting)), [(cases, above | shared)]
            )
            return
        for but in [()] if may_nest else [(), slots]:
            left = slots.difference(self._shared(cases, slots, but))
            for conditions, parts in self._splits(cases, left, may_nest=may_nest):
                # An update that only one branch needs reads better there.
                lone = {
                    slot
                    for slot in slots
                    if sum(bool(part & ~self.accepting[slot][None]) for part in parts) < 2
                }
                shared = self._shared(cases, slots, lone.union(but))
                *others, lasts = ([*self._trees(part, above | shared, may_nest=False)] for part in parts)
                others_best = [min(trees, key=self._cost) if trees[1:] else trees[0] for trees in others]
                for last in lasts:
                    yield _joined(self._branch(cases, shared), conditions, [*others_best, last])

    def _branch(self, cases: int, chosen: _Chosen, *, halts: bool = False) -> Branch:
        step = self.statements.circuit([chosen.get(slot) for slot in sorted(self.slots)], halts)
        return Branch(step, share=sum(self.cases[index].steps for index in self._members(cases)) / self.steps)

    def _withdraw_misfits(self, cases: int, chosen: _Chosen) -> int:
        """Returns how many statements it took from a case."""
        roles, circuit = self.statements.roles, [chosen[slot] for slot in sorted(self.slots)]
        withdrawn = 0
        for index in [] if self.statements.fits(circuit, roles) else self._members(cases):
            trial = list(self.cases[index].fitting)
            for slot, statement in enumerate(circuit):
                changed = [*trial[:slot], statement, *trial[slot + 1 :]]
                if changed == trial or self.statements.fits(changed, roles):
                    trial = changed
                else:
                    self.accepting[slot][statement] &= ~(1 << index)
                    withdrawn += 1
        return withdrawn


def _joined(head: Branch, conditions: list[Condition], trees: list[_Tree]) -> _Tree:
    *branches, last = (tree.branch for tree in trees)
    if last.branches and not any(last.step):  # `else: if` is `elif`.
        head = head._replace(conditions=(*conditions, *last.conditions), branches=(*branches, *last.branches))
    else:
        head = head._replace(conditions=(*conditions,), branches=(*branches, last))
    return _Tree(head, [leaf for tree in trees for leaf in tree.leaves])


def _last_turn(statement: Node) -> int:
    return max([statement.turn, *(read.turn for read in statement.reads)])
