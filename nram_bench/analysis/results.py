"""Everything that some folders hold, as tidy DataFrames."""

import glob
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nram_bench.errors import InputError
from nram_bench.published import results_path
from nram_bench.reports import runs_csv
from nram_bench.reports.merging import merged
from nram_bench.reports.pools import pools_of
from nram_bench.reports.rows import CURVE, ERROR_MODES, Point, Row, row_of, rows_in, unpacked
from nram_bench.reports.timings import read_timings, speed_frame
from nram_bench.storage.record_files import DamagedRecord, StoredRecord, json_files, read_record

_NAMES = ["key", "task", "backend", "recipe", "method", "seed"]
_CURVE_POINTS = 200


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """What `load_results` gives: pandas DataFrames, and the `path` and `reason` of each `damaged` record.

    `runs` has the columns of a runs.csv, which docs/formats.md lists.
    """

    runs: pd.DataFrame  # One row per run, with a column for each setting.
    speed: pd.DataFrame  # One row per timing.
    damaged: tuple[DamagedRecord, ...] = ()  # Files that are in none of the frames.
    notes: tuple[str, ...] = ()  # What a reader of any table should know.
    csv_files: frozenset[Path] = frozenset()  # Those that were read.

    def __repr__(self) -> str:
        return f"<Results: {len(self.runs)} runs, {len(self.speed)} timings, {len(self.damaged)} damaged>"

    @cached_property
    def summary(self) -> pd.DataFrame:
        """One row per set of runs that are counted together. `chosen` is a row of `runs`.

        It has counts, Wilson bounds such as `solved_low`, each score's n such as `clean_runs`, total costs
        such as `updates` and `counted NAME`, and settings.
        """
        summary = pd.DataFrame([pool.summary() for pool in pools_of(self.runs)])
        return summary.astype({name: "Int64" for name in ("robust", "clean", "chosen") if name in summary})

    @cached_property
    def errors(self) -> pd.DataFrame:
        """One row per run, `test` (fuzzy, discrete or robust) and `size`, with its `error`."""
        return self._tidy(
            ["test", "size", "error"],
            lambda run: [(m, *pair) for m in ERROR_MODES for pair in unpacked(run, f"{m}_errors").items()],
        )

    @cached_property
    def curves(self) -> pd.DataFrame:
        """One row per validation. The records are read again for it.

        It has `attempt`, `updates` from the run's start, `loss`, `level` and `error`.
        """
        return self._tidy(CURVE, curve_of)

    def _tidy(self, columns: Iterable[str], unpack: Callable[[Any], Iterable[Any]]) -> pd.DataFrame:
        rows = [(*map(run.get, _NAMES), *row) for run in self.runs.to_dict("records") for row in unpack(run)]
        return pd.DataFrame(rows, columns=[*_NAMES, *columns])


@dataclass(frozen=True)
class Found:
    """What some paths hold, before copies are merged."""

    rows: list[Row] = field(default_factory=list)
    timings: list[Row] = field(default_factory=list)
    damaged: list[DamagedRecord] = field(default_factory=list)
    csv_files: set[Path] = field(default_factory=set)

    def results(self, notes: Iterable[str] = ()) -> Results:
        runs, own = merged(self.rows, len(self.damaged))
        speed = speed_frame(self.timings)
        return Results(runs, speed, tuple(self.damaged), (*notes, *own), frozenset(self.csv_files))


def load_results(*paths: str | PathLike[str]) -> Results:
    """Read records, runs.csv files and speed JSON, from files or from folders at any depth.

    A run that is present twice counts once. Records that cannot be read are listed in `damaged`.
    "published:table1" stands for that published experiment.

    >>> _ = nb.run("access", seeds="0-1", out="runs")
    >>> nb.load_results("runs").summary[["task", "solved", "runs"]].values.tolist()
    [['access', 2, 2]]
    """
    return read(paths).results()


def read(paths: Sequence[str | PathLike[str]]) -> Found:
    rows: list[Row] = []
    timings: list[Row] = []
    damaged, csv_files = [], set()
    for file in {os.path.abspath(f): f for path in paths for f in _files(results_path(path))}.values():
        if file.suffix.lower() != ".json":
            rows += (row | {"file": str(file)} for row in runs_csv.read_csv(file))
            csv_files.add(file.resolve())
        elif isinstance(found := read_record(file), StoredRecord):
            rows.append(row_of(found.record, file) | {"file": str(file)})
        elif found:
            damaged.append(found)
        else:
            timings += read_timings(file)
    if not rows and not timings:
        where = ", ".join(map(str, paths)) or "an empty list of folders"
        broken = f" {damaged[0].path} is damaged: {damaged[0].reason}." if damaged else ""
        raise InputError(f"There are no runs or timings in {where}.{broken} Give a folder that `run` wrote.")
    return Found(rows, timings, damaged, csv_files)


def relabelled(results: Results) -> tuple[Results, list[str]]:
    """As if these runs were all that had been read, and the notes that they alone would not give."""
    runs, own = merged(rows_in(results.runs))
    subjects = {note.partition(":")[0] for note in own}  # What follows is a count, which may have changed.
    others = [note for note in results.notes if note.partition(":")[0] not in subjects]
    return replace(results, runs=runs, notes=(*others, *own)), others


def curve_of(run: Any, thinned: bool = False) -> list[Point]:
    """From the run's record, or else the thinned one that a runs.csv may have."""
    if not run["source"]:
        return unpacked(run, "curve")
    if not isinstance(found := read_record(Path(run["source"])), StoredRecord):
        raise InputError(f"{run['source']} has changed or gone since it was read. Load the results again.")
    points, spent = [], 0
    for number, attempt in enumerate(found.record.history):
        columns = vars(attempt.curve).values()
        points += [(number, spent + updates, *rest) for updates, *rest in zip(*columns, strict=False)]
        spent += attempt.updates
    kept = min(len(points), _CURVE_POINTS) if thinned else len(points)
    return [points[round(place)] for place in np.linspace(0, len(points) - 1, kept)]


def _files(path: Path) -> Iterator[Path]:
    if not path.exists():
        raise InputError(f"There is no folder or file {path}.")
    yield from json_files(path) if path.is_dir() else [path]
    tables = sorted(glob.glob(f"**/{runs_csv.FILE_NAME}", root_dir=path, recursive=True))
    yield from (path / table for table in tables if not runs_csv.is_another_tools(path / table))
