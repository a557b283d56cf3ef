"""The tables of success and cost. `run` prints the first, so nothing slow to import may be used here."""

from collections import Counter
from collections.abc import Iterable

import pandas as pd

from nram_bench.analysis.results import Results
from nram_bench.reports.formats import notes, terminal_width, to_terminal
from nram_bench.reports.merging import merged
from nram_bench.reports.pools import Pool, unequal_hardware
from nram_bench.reports.report import Report
from nram_bench.reports.rows import COUNTS, SCORES, as_text, grouped, row_of
from nram_bench.reports.table import MISSING, Entry, Table, number
from nram_bench.storage.records import Record


def summary_text(records: Iterable[Record], width: int | None = None) -> str:
    """The summary table of these records, folded to `width` or else to the terminal."""
    runs, caveats = merged(list(map(row_of, records)))
    report = Report(Results(runs, pd.DataFrame()))
    table = summary_table(report).noting(caveats + report.backend_notes)
    return to_terminal(table, width or terminal_width()) if table else "No runs.\n"


def summary_table(report: Report) -> Table:
    runs, score, lines = report.results.runs, report.score, []
    reasons = Counter(sorted(runs["reason"][runs["status"] == "failed"])).most_common()
    for pool in report.pools:
        values = {"budget": pool.budget} | {name: pool.rate(name) for name in SCORES}
        values |= {"failed": Entry(f"{pool.failed:,}")} if reasons else {}
        values |= {f"{cost} per solution": pool.cost(cost, score) for cost in ("updates", "seconds")}
        lines.append((pool.names, values))
    brief = {name: name for name in (score, *SCORES[1:])} | {"seconds per solution": "time"}
    under = notes("summary", score, reasons, unequal_hardware(report.pools))
    return Table("Success and cost", lines, under, brief)


def cost_table(report: Report) -> Table:
    score, lines = report.score, []
    costs = [*COUNTS, *sorted({name for pool in report.pools for name in pool.counters}), "seconds"]
    for pool in report.pools:
        values = {score: pool.rate(score)} | {name: pool.cost(name, score) for name in costs}
        values["seconds of one core"] = pool.cost("cpu_seconds", score)
        for part in ("compile", "test"):
            values[f"{part} seconds per run"] = Entry(number(pool.total(f"{part}_seconds") / len(pool.runs)))
        lines.append((pool.names, values))
    return Table("Cost per solution", lines, notes("cost", score), {name: name for name in (*costs, score)})


def backends_table(report: Report) -> Table | None:
    """Task by backend. There is none for a single backend."""
    backends, score = sorted({pool["backend_label"] for pool in report.pools}), report.score
    grid: dict[tuple[tuple[str, str], ...], list[Pool]] = {}
    for pool in report.pools:
        keys = (item for item in (pool.names | {"budget": str(pool.budget)}).items() if item[0] != "backend")
        grid.setdefault(tuple(keys), []).append(pool)
    lines = []
    for row, rivals in grid.items():
        values = {f"{backend} {column}": MISSING for backend in backends for column in (score, "seconds")}
        values |= {f"{pool['backend_label']} {score}": pool.rate(score) for pool in rivals}
        values |= {f"{pool['backend_label']} seconds": pool.cost("seconds", score) for pool in rivals}
        values |= {"hardware": Entry("unequal")} if unequal_hardware(rivals) else {}
        lines.append((dict(row), values))
    under = notes("backends", score, any(map(unequal_hardware, grid.values())))
    return Table("Task by backend", lines, under) if backends[1:] else None


def provenance_table(report: Report) -> Table:
    runs = [run for pool in report.pools for run in pool.runs]
    gpu = ["accelerator"] if any(run["accelerator"] for run in runs) else []
    columns = ["backend_label", "protocol", "cpu", *gpu, "system", "threads", "dtype", "versions", "path"]
    headings, lines = ["backend", *columns[1:-1], "gradient code"], []
    for keys, same in sorted(grouped(runs, *columns).items()):
        days = {end(run["finished"] for run in same).partition("T")[0] for end in (min, max)}
        values = {"runs": Entry(number(len(same))), "finished": Entry(" to ".join(sorted(days)))}
        lines.append((dict(zip(headings, map(as_text, keys), strict=True)), values))
    return Table("Provenance", lines)
