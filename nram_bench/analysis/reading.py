"""Finding and reading the records, runs.csv files and timings that some paths hold."""

import glob
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from nram_bench import published
from nram_bench.analysis import runs_csv
from nram_bench.analysis.bundle_files import read_options
from nram_bench.analysis.labels import list_suites
from nram_bench.analysis.runs import Run, flatten_record
from nram_bench.analysis.timings import read_timings
from nram_bench.errors import InputError, plain
from nram_bench.storage.record_files import DamagedRecord, StoredRecord, json_files, read_record


@dataclass
class Contents:
    """What was read, before copies are merged."""

    rows: list[Run] = field(default_factory=list)
    timings: list[dict[str, Any]] = field(default_factory=list)
    damaged: list[DamagedRecord] = field(default_factory=list)
    csv_files: set[Path] = field(default_factory=set)
    remarks: list[str] = field(default_factory=list)  # What the runs alone do not tell a reader.


def read_paths(paths: Sequence[str | PathLike[str]]) -> Contents:
    contents = Contents()
    files = {os.path.abspath(file): file for path in paths for file in _find_files(path)}
    for file in files.values():
        if file.suffix.lower() != ".json":
            contents.rows += runs_csv.read_csv(file)
            contents.csv_files.add(file.resolve())
            if file.name == runs_csv.FILE_NAME:
                contents.remarks += read_options(file.parent).notes
            continue
        found = read_record(file)
        if isinstance(found, StoredRecord):
            contents.rows.append(flatten_record(found.record, file))
        elif isinstance(found, DamagedRecord):
            contents.damaged.append(found)
        else:
            contents.timings += read_timings(file)
    if not contents.rows and not contents.timings:
        where = ", ".join(map(str, paths)) or "an empty list of folders"
        broken = "".join(f" {path} is damaged: {reason}." for path, reason in contents.damaged[:1])
        raise InputError(f"There are no runs or timings in {where}.{broken} Give a folder that `run` wrote.")
    return contents


def add_published(contents: Contents, tasks: Iterable[str] = ()) -> None:
    """Add our runs of the suites' tasks, of the tasks that `contents` has, and of `tasks`.

    A method's runs of a task come from one experiment alone, the first that has any.
    """
    in_suites = [task for members in list_suites().values() for task in members]
    wanted = set(map(plain, [*in_suites, *tasks, *(run["task"] for run in contents.rows)]))
    taken_from: dict[tuple[str, str], str] = {}
    for name, folder in published.experiments().items():
        file = folder / runs_csv.FILE_NAME
        contents.csv_files.add(file.resolve())
        for run in runs_csv.read_csv(file):
            entry = run["task"], run["method"]
            if plain(run["task"]) in wanted and taken_from.setdefault(entry, name) == name:
                contents.rows.append(run)
        if name in taken_from.values():
            contents.remarks += read_options(folder).notes
    if not taken_from:
        raise InputError(f"There are no published results in {published.FOLDER}. Install nram-bench again.")


def _find_files(given: str | PathLike[str]) -> Iterator[Path]:
    path = published.results_path(given)
    if not path.exists():
        raise InputError(f"There is no folder or file {path}.")
    if not path.is_dir():
        yield path
        return
    yield from json_files(path)
    for name in sorted(glob.glob(f"**/{runs_csv.FILE_NAME}", root_dir=path, recursive=True)):
        if not runs_csv.is_another_tools(path / name):
            yield path / name
