"""Someone's results with the published ones beside them."""

from collections.abc import Iterable
from pathlib import Path

from nram_bench import published
from nram_bench.analysis.results import Found, Results, read
from nram_bench.errors import InputError, plain
from nram_bench.reports.formats import notes
from nram_bench.reports.runs_csv import FILE_NAME, read_csv


def with_published(paths: Iterable[Path], tasks: Iterable[str] = ()) -> Results:
    """Each method's runs of a task come from one experiment alone, the first that has any.

    A task that the first experiment lacks is added only if these paths have it, or `tasks` names it.
    """
    found = read(paths) if (paths := list(paths)) else Found()
    wanted = {plain(task) for task in (*tasks, *(run["task"] for run in found.rows))}
    taken: set[tuple[str, str]] = set()
    used: list[str] = []
    for name, folder in published.experiments().items():
        runs = list(read_csv(folder / FILE_NAME))
        wanted |= set() if used else {plain(run["task"]) for run in runs}
        new = [r for r in runs if plain(r["task"]) in wanted and (r["task"], r["method"]) not in taken]
        taken |= {(run["task"], run["method"]) for run in new}
        found.rows.extend(new)
        found.csv_files.add((folder / FILE_NAME).resolve())
        used += [name] if new else []
    if not used:
        raise InputError(f"There are no published results in {published.FOLDER}. Install nram-bench again.")
    return found.results(notes("published", used, list(published.experiments())))
