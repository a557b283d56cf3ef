"""Short conditions that tell the reached register patterns apart. Patterns never reached may go either way.

A set of patterns is an integer with one bit for each.
"""

import functools
import operator
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

from nram_bench.programs.graph import Condition, Test
from nram_bench.programs.work import Work

_Option = TypeVar("_Option", bound=Hashable)
_WORK_PER_TEST = 8


def union(sets: Iterable[int]) -> int:
    return functools.reduce(operator.or_, sets, 0)


def group(options: Iterable[_Option]) -> dict[_Option, int]:
    """Find the set of patterns for each option, given each pattern's option."""
    sets: dict[_Option, int] = {}
    for index, option in enumerate(options):
        sets[option] = sets.get(option, 0) | 1 << index
    return sets


class Patterns:
    """The patterns that were reached. `passing` has the set that passes each test."""

    def __init__(self, is_zero: Sequence[Sequence[bool]], work: Work) -> None:
        self.all = (1 << len(is_zero)) - 1
        self.passing: dict[Test, int] = {
            (register, zero): patterns
            for register, column in enumerate(zip(*is_zero, strict=True))
            for zero, patterns in group(column).items()
        }
        self._work = work
        self._work_per_test = _WORK_PER_TEST + len(is_zero) // 200

    def decide(
        self, options: Mapping[_Option, int], preferred: frozenset[int], last: _Option | None = None
    ) -> tuple[list[Condition], list[_Option]]:
        """Make an if/elif/else chain: a condition for each option but the last, and the options in order."""
        left = dict(options)
        conditions = []
        order = []
        while len(left) > 1:
            rest = union(left.values())
            rarest_first = sorted(left, key=lambda each: left[each].bit_count())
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
        """Find a condition that holds on the wanted patterns and no unwanted one, with nothing to spare."""
        matches: dict[tuple[Test, ...], int] = {}
        uncovered = wanted
        while uncovered:
            term = self._find_term(uncovered, unwanted, preferred)
            matches[term] = self._match(term) & wanted
            uncovered &= ~matches[term]
        self._work.spend(len(matches) ** 2)
        for term in list(matches):
            if union(patterns for other, patterns in matches.items() if other != term) == wanted:
                del matches[term]
        return tuple(sorted(matches))

    def _find_term(self, wanted: int, unwanted: int, preferred: frozenset[int]) -> tuple[Test, ...]:
        """Find tests that pass the first wanted pattern, as many more as greed finds, and no unwanted one."""
        first = wanted & -wanted
        tests = [test for test, patterns in self.passing.items() if patterns & first]
        liked = [test for test in tests if test[0] in preferred]
        if not self._match(liked) & unwanted:
            tests = liked
        term: list[Test] = []
        good = wanted
        bad = unwanted

        def rate(test: Test) -> tuple[float, int]:
            kept = (good & self.passing[test]).bit_count()
            return kept / (kept + (bad & self.passing[test]).bit_count()), kept

        while bad:
            best = max((test for test in tests if bad & ~self.passing[test]), key=rate)
            term.append(best)
            good &= self.passing[best]
            bad &= self.passing[best]
        self._work.spend(self._work_per_test * (len(tests) + 4) * (len(term) + 1))
        for test in sorted(term, key=lambda test: test[0] in preferred):
            if not self._match(other for other in term if other != test) & unwanted:
                term.remove(test)
        return tuple(sorted(term))

    def _match(self, tests: Iterable[Test]) -> int:
        return functools.reduce(operator.and_, (self.passing[test] for test in tests), self.all)
