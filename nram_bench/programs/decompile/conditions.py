"""Short conditions that tell the reached register patterns apart. Patterns never reached may go either way.

A set of patterns is an integer with one bit for each.
"""

import functools
import operator
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

from nram_bench.programs.graph import Condition, Test

_Option = TypeVar("_Option", bound=Hashable)


def union(sets: Iterable[int]) -> int:
    return functools.reduce(operator.or_, sets, 0)


def group(options: Iterable[_Option]) -> dict[_Option, int]:
    """The set of patterns for each option, given each pattern's option."""
    sets: dict[_Option, int] = {}
    for index, option in enumerate(options):
        sets[option] = sets.get(option, 0) | 1 << index
    return sets


class Patterns:
    def __init__(self, is_zero: Sequence[Sequence[bool]]) -> None:
        self.all = (1 << len(is_zero)) - 1
        self.passing: dict[Test, int] = {
            (register, zero): patterns
            for register, column in enumerate(zip(*is_zero, strict=True))
            for zero, patterns in group(column).items()
        }

    def decide(
        self, options: Mapping[_Option, int], preferred: frozenset[int], last: _Option | None = None
    ) -> tuple[list[Condition], list[_Option]]:
        """An if/elif/else chain: the options in order, and a condition for each but the last."""
        left, conditions, order = dict(options), [], []
        while len(left) > 1:
            rest, rarest_first = union(left.values()), sorted(left, key=lambda each: left[each].bit_count())
            covers = {
                each: self.cover(left[each], rest & ~left[each], preferred)
                for each in rarest_first
                if each != last
            }
            chosen, condition = min(covers.items(), key=lambda item: sum(map(len, item[1])))
            conditions.append(condition)
            order.append(chosen)
            del left[chosen]
        return conditions, [*order, *left]

    def cover(self, wanted: int, unwanted: int, preferred: frozenset[int]) -> Condition:
        """A condition that holds on the wanted patterns and no unwanted one, with nothing to spare."""
        matches: dict[tuple[Test, ...], int] = {}
        while uncovered := wanted & ~union(matches.values()):
            term = self._term(uncovered, unwanted, preferred)
            matches[term] = self._matches(term) & wanted
        for term in list(matches):
            if union(patterns for other, patterns in matches.items() if other != term) == wanted:
                del matches[term]
        return tuple(sorted(matches))

    def _term(self, wanted: int, unwanted: int, preferred: frozenset[int]) -> tuple[Test, ...]:
        """Tests that pass the first wanted pattern, as many more as greed finds, and no unwanted one."""
        first = wanted & -wanted
        tests = [test for test, patterns in self.passing.items() if patterns & first]
        liked = [test for test in tests if test[0] in preferred]
        if not self._matches(liked) & unwanted:
            tests = liked
        term: list[Test] = []
        good, bad = wanted, unwanted

        def merit(test: Test) -> tuple[float, int]:
            kept = (good & self.passing[test]).bit_count()
            return kept / (kept + (bad & self.passing[test]).bit_count()), kept

        while bad:
            term.append(max((test for test in tests if bad & ~self.passing[test]), key=merit))
            good, bad = good & self.passing[term[-1]], bad & self.passing[term[-1]]
        for test in sorted(term, key=lambda test: test[0] in preferred):
            if not self._matches(other for other in term if other != test) & unwanted:
                term.remove(test)
        return tuple(sorted(term))

    def _matches(self, tests: Iterable[Test]) -> int:
        return functools.reduce(operator.and_, (self.passing[test] for test in tests), self.all)
