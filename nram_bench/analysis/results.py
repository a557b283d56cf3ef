"""Everything that some folders hold, as tidy DataFrames."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nram_bench.analysis.columns import COLUMNS, COUNTS, CURVE, ERROR_MODES, MEASURES, SCORES, TIMES
from nram_bench.analysis.groups import number_groups, summarise
from nram_bench.analysis.labels import GROUP, LABELS
from nram_bench.analysis.merging import merge_runs
from nram_bench.analysis.notes import describe_runs
from nram_bench.analysis.reading import Contents, read_paths
from nram_bench.analysis.runs import list_counters, list_settings, pack_column, read_curve
from nram_bench.analysis.statistics import wilson
from nram_bench.analysis.timings import build_speed_frame
from nram_bench.storage.record_files import DamagedRecord

_NAMES = ["key", "task", "backend", "recipe", "method", "seed"]


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """What `load_results` gives: pandas DataFrames, and the `path` and `reason` of each `damaged` record."""

    frame: pd.DataFrame  # The runs with every cell typed, as analysis uses them.
    speed: pd.DataFrame  # One row per timing.
    damaged: tuple[DamagedRecord, ...] = ()  # Files that are in none of the frames.
    remarks: tuple[str, ...] = ()  # The notes that the runs alone do not give.
    csv_files: frozenset[Path] = frozenset()  # Those that were read.

    def __repr__(self) -> str:
        return f"<Results: {len(self.frame)} runs, {len(self.speed)} timings, {len(self.damaged)} damaged>"

    @cached_property
    def runs(self) -> pd.DataFrame:
        """One row per run, with the columns of a runs.csv, which docs/formats.md lists."""
        names = [*COLUMNS, "source", *list_settings(self.frame), *LABELS.values()]
        return pd.DataFrame({name: pack_column(self.frame, name) for name in names}).infer_objects()

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What a reader of any table should know."""
        return (*self.remarks, *describe_runs(self.frame, len(self.damaged)))

    @cached_property
    def summary(self) -> pd.DataFrame:
        """One row per set of runs that are counted together. `chosen` is a row of `runs`.

        It has counts, Wilson bounds such as `solved_low`, each score's n such as `clean_runs`, total costs
        such as `updates` and `counted NAME`, and settings.
        """
        groups = summarise(number_groups(self.frame)).reset_index(drop=True)
        columns = [*LABELS, *GROUP, *list_settings(groups), "runs", "failed", "chosen"]
        columns += [*COUNTS, *TIMES, *list_counters(groups), *MEASURES]
        rates: dict[str, pd.Series] = {}
        for score in SCORES:
            scored = groups[f"{score}_runs"]
            counts = zip(groups[score], scored, strict=True)
            bounds = [wilson(successes, n) if n else (np.nan, np.nan) for successes, n in counts]
            rates[score] = groups[score].astype("Int64").where(scored > 0)
            rates[f"{score}_runs"] = scored
            rates[f"{score}_low"] = pd.Series([low for low, _ in bounds], dtype=float)
            rates[f"{score}_high"] = pd.Series([high for _, high in bounds], dtype=float)
        return pd.concat([groups[columns], pd.DataFrame(rates)], axis=1).infer_objects()

    @cached_property
    def errors(self) -> pd.DataFrame:
        """One row per run, `test` (fuzzy, discrete or robust) and `size`, with its `error`."""

        def list_errors(run: Any) -> list[tuple[str, int, float]]:
            return [
                (mode, size, error) for mode in ERROR_MODES for size, error in run[f"{mode}_errors"].items()
            ]

        return self._expand(["test", "size", "error"], list_errors)

    @cached_property
    def curves(self) -> pd.DataFrame:
        """One row per validation. The records are read again for it.

        It has `attempt`, `updates` from the run's start, `loss`, `level` and `error`.
        """
        return self._expand(CURVE, read_curve)

    def _expand(self, columns: Iterable[str], list_rows: Callable[[Any], Iterable[Any]]) -> pd.DataFrame:
        runs = self.frame[[*COLUMNS, "source"]].to_dict("records")
        rows = [(*map(run.get, _NAMES), *row) for run in runs for row in list_rows(run)]
        return pd.DataFrame(rows, columns=[*_NAMES, *columns])


def load_results(*paths: str | PathLike[str]) -> Results:
    """Read records, runs.csv files and speed JSON, from files or from folders at any depth.

    A run that is present twice counts once. Records that cannot be read are listed in `damaged`.
    "published:paper" stands for that published experiment.

    >>> _ = nb.run("access", seeds="0-1", out="runs")
    >>> nb.load_results("runs").summary[["task", "solved", "runs"]].values.tolist()
    [['access', 2, 2]]
    """
    return build_results(read_paths(paths))


def build_results(contents: Contents) -> Results:
    frame, differing = merge_runs(contents.rows)
    remarks = list(contents.remarks)
    if differing:
        remarks.append(f"Runs whose copies differ in outcome: {differing:,}. Each counts once.")
    return Results(
        frame,
        build_speed_frame(contents.timings),
        tuple(contents.damaged),
        tuple(dict.fromkeys(remarks)),
        frozenset(contents.csv_files),
    )
