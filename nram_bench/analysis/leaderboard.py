"""Method against method over many tasks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from nram_bench.analysis.groups import find_waiting, name_groups, summarise
from nram_bench.analysis.labels import OTHER_TASKS, label_contenders, list_suites, mark_namesakes

_LEADING = ("recipe", "method")  # Every entrant's label has these, and first.
_CLOCKS = ("cpu_seconds", "seconds")
_APART = ["saw_description", "mostly_waited", "protocol"]  # Entrants are ranked only among their like.


@dataclass(frozen=True, eq=False)
class Leaderboard:
    """An entrant is one method with one set of settings. Assisted runs take no part."""

    runs: pd.DataFrame  # With their `entrant`.
    cells: pd.DataFrame  # By entrant and task: its runs' summary, and when most of them had a solution.
    entrants: pd.DataFrame  # In order, with `rank`, `rivals`, `tasks` and the summary of the ranked tasks.
    suites: dict[str, list[str]]  # The tasks that anyone has run.
    ranked_tasks: list[str]  # The suites', if there are any, so that no one rises by adding tasks.

    @property
    def tasks(self) -> list[str]:
        return [task for tasks in self.suites.values() for task in tasks]

    def get_cells(self, entrant: str, tasks: Sequence[str], column: str) -> pd.Series:
        """One column of the entrant's cells, on those of these tasks that it ran."""
        cells = self.cells[column]
        return cells[[label == entrant and task in tasks for label, task in cells.index]]


def rank_methods(runs: pd.DataFrame, score: str, by: Sequence[str] = ()) -> Leaderboard | None:
    """Rank by the tasks on which most runs have the score, and then by seconds per solution."""
    runs = runs[~runs["assisted"]]
    if runs.empty:
        return None
    tasks = runs.drop_duplicates("task_label").groupby("suite")["task_label"].agg(list)
    suites = {suite: tasks[suite] for suite in (*list_suites(), OTHER_TASKS) if suite in tasks}
    ranked_tasks = [task for suite in suites if suite != OTHER_TASKS for task in suites[suite]]
    ranked_tasks = ranked_tasks or suites[OTHER_TASKS]

    runs = runs.assign(entrant=runs["group"].map(_label_entrants(runs, by)))
    cells = summarise(runs, score).join(_find_majority_seconds(runs, score))
    ranked = runs.assign(**{score: runs[score].where(runs["task_label"].isin(ranked_tasks))})
    entrants = summarise(ranked, score, by="entrant")
    ranked_cells = cells[cells["task_label"].isin(ranked_tasks)]
    entrants = _weigh_tasks_alike(entrants, ranked_cells, score)
    solved_tasks = ranked_cells.groupby("entrant")["solved_at"].count()
    entrants["tasks"] = solved_tasks.reindex(entrants.index, fill_value=0)
    cells = cells.set_index(["entrant", "task_label"])
    return Leaderboard(runs, cells, _rank(entrants, score), suites, ranked_tasks)


def _label_entrants(runs: pd.DataFrame, by: Sequence[str]) -> pd.Series:
    """Each group's entrant."""
    groups = runs.drop_duplicates("group").set_index("group")
    alike = ["recipe_label", "method_label", "protocol"]
    has_namesake = groups.groupby(alike)["recipe_key"].transform("nunique") > 1
    for _, namesakes in groups[has_namesake].groupby(alike):
        groups.loc[namesakes.index, "recipe_label"] += namesakes["recipe_key"].map(mark_namesakes(namesakes))
    names = [dict.fromkeys(_LEADING, "") | each for each in name_groups(groups, by)]
    labels = pd.Series(label_contenders(names, _LEADING), groups.index)
    waited = find_waiting(runs.assign(entrant=runs["group"].map(labels)), "entrant")
    return labels.mask(labels.map(waited), labels + " (mostly waited)")


def _find_majority_seconds(runs: pd.DataFrame, score: str) -> pd.Series:
    """For each group, the CPU seconds by which more than half of its runs had the score, if they did."""
    half = runs.groupby("group")[score].count() // 2
    solutions = runs.loc[runs[score].fillna(False), ["group", "found_at"]].sort_values("found_at")
    deciding = solutions[solutions.groupby("group").cumcount() == solutions["group"].map(half)]
    return deciding.set_index("group")["found_at"].rename("solved_at")


def _weigh_tasks_alike(entrants: pd.DataFrame, cells: pd.DataFrame, score: str) -> pd.DataFrame:
    """Scale the seconds of a row with uneven seeds, or fewer seeds on hard tasks would make it cheaper."""
    cells = cells[cells[f"{score}_runs"] > 0]
    counts = cells[f"{score}_runs"]
    is_uneven = (counts.groupby(cells["entrant"]).nunique() > 1).reindex(entrants.index, fill_value=False)
    is_weighted = is_uneven & (entrants[score] > 0) & (entrants["protocol"] > 1)
    means = cells[[score, *_CLOCKS]].div(counts, axis=0).groupby(cells["entrant"]).sum()
    entrants = entrants.assign(is_weighted=is_weighted)
    for clock in _CLOCKS:
        entrants[clock] = entrants[clock].mask(is_weighted, means[clock] / means[score] * entrants[score])
    return entrants


def _rank(entrants: pd.DataFrame, score: str) -> pd.DataFrame:
    # CPU seconds say nothing of what a row that mostly waited has spent.
    seconds = entrants["cpu_seconds"].mask(entrants["mostly_waited"], entrants["seconds"])
    has_cost = (entrants[score] > 0) & (entrants["uncosted"] == 0)
    entrants = entrants.assign(
        cost=(seconds / entrants[score]).where(has_cost, np.inf),
        leaders_tasks=entrants.groupby(_APART)["tasks"].transform("max"),
    )
    ascending = {"saw_description": True, "mostly_waited": True, "leaders_tasks": False, "protocol": False}
    ascending |= {"tasks": False, "cost": True, "entrant": True}
    entrants = entrants.sort_values(list(ascending), ascending=list(ascending.values()))
    rivals = entrants.groupby(_APART)
    return entrants.assign(rank=rivals.cumcount() + 1, rivals=rivals["tasks"].transform("size"))
