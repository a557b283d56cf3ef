"""Results, and how to look at them."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from nram_bench.analysis.results import Results
from nram_bench.errors import InputError, known_name
from nram_bench.registry import Registry
from nram_bench.reports.equal_compute import within
from nram_bench.reports.formats import notes
from nram_bench.reports.pools import Pool, pools_of
from nram_bench.reports.rows import HARDWARE, SCORES, has_no_cost
from nram_bench.reports.selection import column_named

Makers = dict[str, tuple[Callable[["Report"], Any], str]]
"""By name: what makes a table or a plot, and what the results lack if that is None or empty."""

# Grouping by an outcome would give rows of nothing but successes.
_CONDITIONS = ("task", "backend", "recipe", "method", "seed", "mode", "dtype", "device", *HARDWARE, "system")
_IN_PYTORCH = ("lstm", "transformer")


@dataclass
class Report:
    """The names may be as people type them."""

    results: Results
    by: Sequence[str] = ()
    score: str = "solved"  # What counts as a solution.
    baseline: str | None = None
    registry: Registry = field(default_factory=Registry)
    seconds: float | None = None  # Of CPU. Every run is cut off there.

    def __post_init__(self) -> None:
        if self.seconds is not None and not 0 < self.seconds < math.inf:
            raise InputError(f"--seconds must be a number above 0, not {self.seconds:g}.")
        self.score = known_name("score", self.score, SCORES)
        self.by = list(dict.fromkeys(column_named(name, self.results.runs.columns) for name in self.by))
        if others := [name for name in self.by if "." not in name and name not in _CONDITIONS]:
            raise InputError(
                f"Rows cannot be grouped by {others[0]}. Use a setting, {', '.join(_CONDITIONS)}."
            )

    @cached_property
    def pools(self) -> list[Pool]:
        whole = pools_of(self.results.runs, self.by)
        return [within(pool, self.seconds, self.score) for pool in whole] if self.seconds else whole

    @cached_property
    def notes(self) -> list[str]:
        """What a reader of any table of runs should know."""
        if not self.seconds:
            return list(self.results.notes)
        sooner = sum(pool.stopped_sooner for pool in self.pools)
        untimed = sum(has_no_cost(run) for pool in self.pools for run in pool.runs)
        return [*notes("within", self.seconds, sooner, untimed), *self.results.notes]

    @cached_property
    def backend_notes(self) -> list[str]:
        """For a table that names backends. Every run has one, even if its method has no use for it."""
        ours = {pool["method"] for pool in self.pools if pool["method_built_in"]}
        return notes("backendless", [method for method in _IN_PYTORCH if method in ours])

    @property
    def is_contest(self) -> bool:
        """Whether a ranking has something to tell. Against a baseline, tests of significance tell more."""
        return not self.baseline and self._has_several_tasks

    @property
    def _has_several_tasks(self) -> bool:
        return len({pool["task_label"] for pool in self.pools}) > 1

    def _telling(self, names: Iterable[str]) -> list[str]:
        telling = {"leaderboard": self.is_contest, "grid": self.is_contest, "tasks": self._has_several_tasks}
        return [name for name in names if telling.get(name, True)]

    def make(self, kind: str, makers: Makers, names: Sequence[str], usual: Iterable[str]) -> dict[str, Any]:
        """What is named must exist. With no names, it is whichever of the usual ones these results have."""
        made = {}
        for name in (known_name(kind, name, makers) for name in names or self._telling(usual)):
            maker, needs = makers[name]
            if thing := maker(self):
                made[name] = thing
            elif names:
                raise InputError(f"The {name} {kind} needs {needs}.")
        return made
