"""Arrange the cases as branches, with what they share lifted out."""

from collections.abc import Callable, Container, Iterator
from typing import NamedTuple

from nram_bench.programs.decompile.conditions import Patterns, group, union
from nram_bench.programs.decompile.statements import Statement, Statements
from nram_bench.programs.graph import Branch, Condition, Node, dependencies

_MOST_OPTIONS = 48  # For a slot, of those that other cases propose.
_MOST_PARTS = 8  # Of a chain, tried as a branch of their own beside all the rest.
_WORK_PER_SLOT = 10

# Rough costs to a reader.
_GATE = 2
_REGISTER = 0.5
_NUMBER = 0.25
_UNFOLDED = 4

_Chosen = dict[int, Statement]  # By slot.
_Split = tuple[list[Condition], list[int]]


class _Tree(NamedTuple):
    branch: Branch
    leaves: list[tuple[int, _Chosen]]  # The cases of each, and all that it does.


class Brancher:
    """Arranges a model's cases. A set of cases is an integer with a bit for each."""

    def __init__(self, statements: Statements) -> None:
        self.statements = statements
        self.cases = statements.find_cases()
        self._work = statements.folder.work
        self.patterns = Patterns([case.is_zero for case in self.cases], self._work)
        self.kept = frozenset(register for register, role in enumerate(statements.roles) if role)
        self.halting = group(case.halts for case in self.cases).get(True, 0)
        self.steps = sum(case.steps for case in self.cases)
        self.slots = frozenset(range(len(self.cases[0].options)))
        self._fold = statements.folder.evaluator()
        self.accepting = [self._find_accepting(slot) for slot in sorted(self.slots)]

    def count_circuits(self) -> int:
        """Count the circuits that would do for all the cases."""
        return len(self._make_flat_chain(self.patterns.all, self.slots)[1])

    def arrange(self, cost: Callable[[Branch], float]) -> Branch:
        """Find a cheap arrangement, with at most one chain inside another."""
        self._cost = lambda tree: cost(tree.branch)
        while True:
            tree = min(self._list_trees(self.patterns.all, {}, may_nest=True), key=self._cost)
            # Statements that are right alone may not fit the machine together.
            if not sum(self._withdraw_misfits(*leaf) for leaf in tree.leaves):
                return tree.branch

    def _measure(self, statement: Statement) -> float:
        if statement is None:
            return 0
        nodes = dependencies([statement])
        length = sum(_GATE if node.gate else _REGISTER if node.number is None else _NUMBER for node in nodes)
        return 1 + length + _UNFOLDED * (self._fold(statement) is not statement)

    def _find_accepting(self, slot: int) -> dict[Statement, int]:
        """Find the cases that accept each statement, shortest statement first."""
        own: dict[Statement, int] = {None: 0}
        for index, case in sorted(enumerate(self.cases), key=lambda item: -item[1].steps):
            for option in (*case.options[slot], case.fitting[slot]):
                own[option] = own.get(option, 0) | 1 << index
        for option in list(own)[:_MOST_OPTIONS]:
            own[option] |= group(case.accepts(slot, option) for case in self.cases).get(True, 0)
        return dict(sorted(own.items(), key=lambda item: self._measure(item[0])))

    def _list_members(self, cases: int) -> list[int]:
        return [index for index in range(len(self.cases)) if cases >> index & 1]

    def _find_shared(self, cases: int, slots: frozenset[int], but: Container[int] = ()) -> _Chosen:
        """Find the shortest statement that all the cases accept, for each slot where one can be lifted."""
        shared: _Chosen = {}
        open_turn = self.statements.writes  # That of the first write that stays in the branches.
        for slot in sorted(slots):
            for option, accepting in self.accepting[slot].items():
                can_lift = option is None or (slot not in but and _last_turn(option) <= open_turn)
                if can_lift and not cases & ~accepting:
                    shared[slot] = option
                    break
            else:
                open_turn = min(open_turn, slot)
        while (slot_to_keep := self._find_misleading(shared, slots)) is not None:
            del shared[slot_to_keep]
        return shared

    def _find_misleading(self, shared: _Chosen, slots: frozenset[int]) -> int | None:
        """Find a lifted update that shows a register which a branch sets. Printed last, it would seem new."""
        writes = self.statements.writes
        in_branches = slots.difference(shared)
        for slot, node in shared.items():
            if node and slot >= writes and any(writes + register in in_branches for register in node.shown):
                return slot
        return None

    def _is_one_circuit(self, cases: int, slots: frozenset[int]) -> bool:
        self._work.spend(_WORK_PER_SLOT * len(slots))
        return cases & self.halting in (0, cases) and all(
            any(not cases & ~accepting for accepting in self.accepting[slot].values()) for slot in slots
        )

    def _make_flat_chain(self, cases: int, slots: frozenset[int]) -> _Split:
        """Make a branch for each group of cases that one circuit serves."""
        groups: list[int] = []
        for index in sorted(self._list_members(cases), key=lambda index: -self.cases[index].steps):
            fitting = (i for i, each in enumerate(groups) if self._is_one_circuit(each | 1 << index, slots))
            place = next(fitting, len(groups))
            if place == len(groups):
                groups.append(0)
            groups[place] |= 1 << index
        return self._make_chain(groups, slots)

    def _make_chain(self, parts: list[int], slots: frozenset[int]) -> _Split:
        """Order the parts. One with nothing to do comes last, where it needs no line."""
        busy = union([self.halting, *(~self.accepting[slot][None] for slot in slots)])
        idle = next((part for part in parts if not part & busy), None)
        return self.patterns.decide({part: part for part in parts}, self.kept, last=idle)

    def _list_splits(self, cases: int, slots: frozenset[int], *, may_nest: bool) -> Iterator[_Split]:
        conditions, parts = self._make_flat_chain(cases, slots)
        yield conditions, parts
        if may_nest and len(parts) > 2:
            halves = [
                patterns & cases for (r, _), patterns in self.patterns.passing.items() if r in self.kept
            ]
            for part in dict.fromkeys([*parts[:_MOST_PARTS], *halves]):
                if part not in (0, cases):
                    yield [self.patterns.cover(part, cases & ~part, self.kept)], [part, cases & ~part]

    def _list_trees(self, cases: int, above: _Chosen, *, may_nest: bool) -> Iterator[_Tree]:
        """Yield ways to do what is left to do for these cases: with the most lifted out, and with nothing."""
        slots = self.slots.difference(above)
        if self._is_one_circuit(cases, slots):
            shared = self._find_shared(cases, slots)
            yield _Tree(
                self._make_branch(cases, shared, halts=bool(cases & self.halting)), [(cases, above | shared)]
            )
            return
        unlifted: list[frozenset[int]] = [frozenset()] if may_nest else [frozenset(), slots]
        for but in unlifted:
            left = slots.difference(self._find_shared(cases, slots, but))
            for conditions, parts in self._list_splits(cases, left, may_nest=may_nest):
                # An update that only one branch needs reads better there.
                lone = {
                    slot
                    for slot in slots
                    if sum(bool(part & ~self.accepting[slot][None]) for part in parts) < 2
                }
                shared = self._find_shared(cases, slots, lone.union(but))
                *others, lasts = ([*self._list_trees(part, above | shared, may_nest=False)] for part in parts)
                others_best = [min(trees, key=self._cost) if trees[1:] else trees[0] for trees in others]
                for last in lasts:
                    yield _join(self._make_branch(cases, shared), conditions, [*others_best, last])

    def _make_branch(self, cases: int, chosen: _Chosen, *, halts: bool = False) -> Branch:
        step = self.statements.make_circuit([chosen.get(slot) for slot in sorted(self.slots)], halts)
        return Branch(
            step, share=sum(self.cases[index].steps for index in self._list_members(cases)) / self.steps
        )

    def _withdraw_misfits(self, cases: int, chosen: _Chosen) -> int:
        """Take from each case the statements that do not fit beside the others, and count them."""
        roles = self.statements.roles
        circuit = [chosen[slot] for slot in sorted(self.slots)]
        if self.statements.fits(circuit, roles):
            return 0
        withdrawn = 0
        for index in self._list_members(cases):
            trial = list(self.cases[index].fitting)
            for slot, statement in enumerate(circuit):
                changed = [*trial[:slot], statement, *trial[slot + 1 :]]
                if changed == trial or self.statements.fits(changed, roles):
                    trial = changed
                else:
                    self.accepting[slot][statement] &= ~(1 << index)
                    withdrawn += 1
        return withdrawn


def _join(head: Branch, conditions: list[Condition], trees: list[_Tree]) -> _Tree:
    *branches, last = (tree.branch for tree in trees)
    if last.branches and not any(last.step):  # `else: if` is `elif`.
        head = head._replace(conditions=(*conditions, *last.conditions), branches=(*branches, *last.branches))
    else:
        head = head._replace(conditions=(*conditions,), branches=(*branches, last))
    return _Tree(head, [leaf for tree in trees for leaf in tree.leaves])


def _last_turn(statement: Node) -> int:
    return max([statement.turn, *(read.turn for read in statement.reads)])
