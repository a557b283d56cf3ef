"""Results, and how to look at them."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

import pandas as pd

from nram_bench.analysis.columns import HARDWARE, SCORES
from nram_bench.analysis.groups import cut_off, name_groups, number_groups, summarise
from nram_bench.analysis.labels import LABELS
from nram_bench.analysis.leaderboard import Leaderboard, rank_methods
from nram_bench.analysis.models import Finder
from nram_bench.analysis.results import Results
from nram_bench.analysis.selection import find_column, list_run_columns
from nram_bench.errors import InputError, known_name
from nram_bench.reports.table import format_count

_Made = TypeVar("_Made")

# Grouping by an outcome would give rows of nothing but successes.
_CONDITIONS = (*LABELS, "seed", "mode", "dtype", "device", *HARDWARE, "system")


@dataclass(frozen=True, eq=False)
class Report:
    results: Results
    runs: pd.DataFrame  # As the tables count them: in groups, and cut off at `seconds`.
    by: list[str]
    score: str  # What counts as a solution.
    baseline: str | None
    seconds: float | None  # Of CPU.
    finder: Finder

    @cached_property
    def groups(self) -> pd.DataFrame:
        """The summary of each group, with its `names` by heading."""
        return self.summarise(self.score)

    def summarise(self, score: str) -> pd.DataFrame:
        groups = summarise(self.runs, score)
        return groups.assign(names=pd.Series(name_groups(groups, self.by), groups.index, dtype=object))

    def get_runs(self, *groups: pd.Series) -> pd.DataFrame:
        return self.runs[self.runs["group"].isin([group.name for group in groups])]

    @cached_property
    def leaderboard(self) -> Leaderboard | None:
        return rank_methods(self.runs, self.score, self.by)

    @property
    def has_several_tasks(self) -> bool:
        return self.runs["task_label"].nunique() > 1

    @property
    def is_contest(self) -> bool:
        """Whether a ranking has something to tell. Against a baseline, tests of significance tell more."""
        return self.has_several_tasks and not self.baseline

    @cached_property
    def notes(self) -> list[str]:
        """What a reader of any table of runs should know."""
        if not self.seconds:
            return list(self.results.notes)
        limit = format_count(self.seconds, "CPU second")
        notes = [
            f"A run has its scores only if its model was found within {limit}. "
            "What it spent after that is left out, and its counts are cut in proportion."
        ]
        if sooner := self.runs["stopped_sooner"].sum():
            notes.append(
                f"Runs that were stopped sooner, and might have succeeded with the full time: {sooner:,}. "
                "They count as unsolved."
            )
        if uncosted := self.runs["uncosted"].sum():
            notes.append(f"Scores with no stated seconds, which count as unsolved: {uncosted:,}.")
        return [*notes, *self.results.notes]


def build_report(
    results: Results,
    by: Sequence[str] = (),
    score: str = "solved",
    baseline: str | None = None,
    seconds: float | None = None,
    finder: Finder | None = None,
) -> Report:
    """Check the options, whose names may be as people type them, and group the runs."""
    if seconds is not None and not 0 < seconds < math.inf:
        raise InputError(f"--seconds must be a number above 0, not {seconds:g}.")
    score = known_name("score", score, SCORES)
    columns = list(dict.fromkeys(find_column(name, list_run_columns(results.frame)) for name in by))
    for name in columns:
        if "." not in name and name not in _CONDITIONS:
            raise InputError(f"Rows cannot be grouped by {name}. Use a setting, {', '.join(_CONDITIONS)}.")
    runs = cut_off(results.frame, seconds, score) if seconds else results.frame
    return Report(
        results, number_groups(runs, columns), columns, score, baseline, seconds, finder or Finder()
    )


@dataclass(frozen=True)
class Maker(Generic[_Made]):
    """What makes one kind of table or plot."""

    make: Callable[[Report], _Made | None]
    needs: str  # What the results lack if it makes nothing.
    is_usual: Callable[[Report], bool] = lambda report: True  # Whether it is made without being named.


def make_each(
    report: Report, kind: str, makers: Mapping[str, Maker[_Made]], names: Sequence[str], usual: Iterable[str]
) -> dict[str, _Made]:
    """Make what is named, which must exist, or else whichever of the `usual` ones these results have."""
    wanted = [known_name(kind, name, makers) for name in names]
    made = {}
    for name in wanted or [name for name in usual if makers[name].is_usual(report)]:
        if thing := makers[name].make(report):
            made[name] = thing
        elif wanted:
            raise InputError(f"The {name} {kind} needs {makers[name].needs}.")
    return made
