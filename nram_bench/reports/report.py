"""The tables that a set of results has, and the formats that they come in."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nram_bench.errors import InputError, unknown_name
from nram_bench.reports import comparison, models, summary
from nram_bench.reports.pooling import summarise
from nram_bench.reports.results import Results, curve_of
from nram_bench.reports.rows import SCORES, Point, as_text, pack_curve
from nram_bench.reports.runs_csv import to_csv
from nram_bench.reports.selection import column_named
from nram_bench.reports.table import Cell, Table
from nram_bench.reports.timings import speed_table

TABLES = {
    "summary": "runs",
    "paper": "runs of the paper's tasks",
    "backends": "runs on two backends or more",
    "baseline": "--baseline RECIPE",
    "cost": "runs",
    "generalisation": "finished runs of a task with several sizes",
    "speed": "JSON from pytest-benchmark or `speed --json`",
    "provenance": "runs",
}
PLOTS = {
    "curves": "finished runs with a learning curve",
    "updates": "runs that took updates",
    "seconds": "runs that took time",
    "errors": "finished runs of a task with several sizes",
    "scaling": "timings of one workload at two memory sizes or more",
}
"""Each table's and each plot's name, and what it needs."""

_CURVE_POINTS = 200
# Grouping by an outcome would give rows of nothing but successes.
_CONDITIONS = (
    "task",
    "backend",
    "recipe",
    "method",
    "seed",
    "mode",
    "dtype",
    "device",
    "threads",
    "cpu",
    "system",
)


@dataclass(frozen=True)
class Report:
    """Results, and how to look at them."""

    results: Results
    by: Sequence[str] = ()  # Columns that lead each row, and split it if they vary within it.
    score: str = "solved"  # What counts as a solution.
    baseline: str | None = None

    @classmethod
    def of(cls, results: Results, by: Iterable[str], score: str, baseline: str | None) -> "Report":
        """From names as people type them."""
        if score.strip().lower() not in SCORES:
            raise unknown_name("score", score, SCORES)
        if baseline and results.runs.empty:
            raise InputError("--baseline compares runs, and there are only timings. Add a folder of runs.")
        columns = dict.fromkeys(column_named(name, results.runs.columns) for name in by)
        if outcomes := [name for name in columns if "." not in name and name not in _CONDITIONS]:
            raise InputError(
                f"Rows cannot be grouped by {outcomes[0]}. Give a setting or one of {', '.join(_CONDITIONS)}."
            )
        return cls(results, list(columns), score.strip().lower(), baseline)

    @cached_property
    def pools(self) -> list[dict[Any, Any]]:
        return summarise(self.results.runs, self.by).to_dict("records") if len(self.results.runs) else []

    def tables(self, names: Sequence[str] = (), otherwise: Iterable[str] = TABLES) -> dict[str, Table]:
        """The named tables, or else those of `otherwise` that these results have."""
        return pick("table", names, otherwise, TABLES, self._table)

    def csv(self, folder: Path, runs: pd.DataFrame | None = None) -> str:
        """Only chosen runs keep a curve, which is all that the plots need and keeps the file small."""
        runs = self.results.runs if runs is None else runs
        if runs.empty:
            raise InputError("The CSV format has one row per run, and there are only timings. Use another.")
        curves = runs["curve"].copy()
        for index in self.results.summary["chosen"].dropna():
            curves.loc[index] = pack_curve(thinned_curve(runs.loc[index]))
        return to_csv(runs.assign(curve=curves), folder)

    def _table(self, name: str) -> Table | None:
        if name == "speed":
            return speed_table(self.results.speed) if len(self.results.speed) else None
        runs, pools, by, score, baseline = self.results.runs, self.pools, self.by, self.score, self.baseline
        makers: dict[str, Callable[[], Table | None]] = {
            "summary": lambda: summary.summary_table(runs, pools, by, score),
            "paper": lambda: models.paper_table(runs, pools, by),
            "backends": lambda: summary.backends_table(pools, by, score),
            "baseline": lambda: (
                comparison.baseline_table(runs, pools, by, score, baseline) if baseline else None
            ),
            "cost": lambda: summary.cost_table(pools, by, score),
            "generalisation": lambda: models.generalisation_table(runs, pools, by),
            "provenance": lambda: _provenance_table(runs),
        }
        table = makers[name]() if pools else None
        return table and replace(table, notes=[*self.results.notes, *table.notes])


def pick(
    kind: str,
    names: Sequence[str],
    otherwise: Iterable[str],
    needs: dict[str, str],
    make: Callable[[str], Any],
) -> dict[str, Any]:
    """What was asked for by name must exist. `make` gives None for what these results do not have."""
    made = {}
    for name in (name.lower() for name in names or otherwise):
        if name not in needs:
            raise unknown_name(kind, name, needs)
        if (thing := make(name)) is not None:
            made[name] = thing
        elif names:
            raise InputError(f"The {name} {kind} needs {needs[name]}.")
    return made


def thinned_curve(run: Any) -> list[Point]:
    points = curve_of(run)
    kept = np.linspace(0, len(points) - 1, min(len(points), _CURVE_POINTS)).round().astype(int)
    return [points[place] for place in kept]


def _provenance_table(runs: pd.DataFrame) -> Table:
    columns = ["backend_label", "protocol", "cpu", "system", "threads", "dtype", "path", "versions"]
    days = runs["finished"].str[: len("2000-01-01")].groupby([runs[name] for name in columns])
    found = days.agg(["size", "min", "max"]).reset_index()
    keys = {name.removesuffix("_label"): list(map(as_text, found[name])) for name in columns}
    keys["gradient code"] = keys.pop("path")
    spans = [" to ".join(dict.fromkeys(span)) for span in zip(found["min"], found["max"], strict=True)]
    values = {"runs": [Cell(f"{size:,}") for size in found["size"]], "finished": list(map(Cell, spans))}
    return Table("Provenance", keys, values)
