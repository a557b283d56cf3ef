"""The tables of success and cost. `run` prints the summary, so nothing slow to import may be used here."""

from collections import defaultdict

import pandas as pd

from nram_bench.analysis.columns import COUNTS, MEASURES, SCORES
from nram_bench.analysis.groups import has_unequal_hardware
from nram_bench.analysis.runs import list_counters
from nram_bench.reports import cells
from nram_bench.reports.report import Report
from nram_bench.reports.table import MISSING, Cell, Row, Table, format_number
from nram_bench.reports.tables import define_table


@define_table("summary", place=30)
def make_summary(report: Report) -> Table:
    score = report.score
    rows = []
    for _, group in report.groups.iterrows():
        values = {"budget": cells.describe_budget(group, report.seconds)}
        values |= {name: cells.describe_rate(group, name) for name in SCORES}
        if report.groups["failed"].any():
            values["failed"] = Cell(f"{group['failed']:,}")
        values["updates per solution"] = cells.describe_cost(group, "updates", score)
        values["seconds per solution"] = cells.describe_cost(group, "cpu_seconds", score)
        values |= cells.describe_waiting(group, score)
        rows.append(Row(group["names"], values))
    notes = [f"{cells.RATES_NOTE} A dash was not measured.", cells.explain_costs(score)]
    if has_unequal_hardware(report.runs):
        notes.append(cells.HARDWARE_NOTE)
    if report.groups["mostly_waited"].any():
        notes.append(cells.WAITING_NOTE)
    notes += cells.explain_scores(report.runs, SCORES) + cells.explain_failures(report.runs)
    brief = {name: name for name in (score, "solved", "robust", "clean")}
    brief["seconds per solution"] = "time"
    if report.groups["mostly_waited"].any():
        brief["wall-clock seconds per solution"] = "wall-clock"
    return Table("Success and cost", rows, notes, brief)


@define_table("backends", place=50, needs="runs on two backends or more")
def make_backends(report: Report) -> Table | None:
    score = report.score
    backends = sorted(report.groups["backend_label"].unique())
    if len(backends) < 2:
        return None
    contests = defaultdict(list)
    for _, group in report.groups.iterrows():
        keys = {heading: text for heading, text in group["names"].items() if heading != "backend"}
        keys["budget"] = str(cells.describe_budget(group, report.seconds))
        contests[tuple(keys.items())].append(group)
    rows = []
    for names, rivals in contests.items():
        values = {f"{backend} {column}": MISSING for backend in backends for column in (score, "seconds")}
        for group in rivals:
            cost = cells.describe_cost(group, "cpu_seconds", score)
            if group["mostly_waited"]:
                cost = Cell(cost.text, f"wall-clock {cells.describe_cost(group, 'seconds', score).text}")
            values[f"{group['backend_label']} {score}"] = cells.describe_rate(group, score)
            values[f"{group['backend_label']} seconds"] = cost
        if has_unequal_hardware(report.get_runs(*rivals)):
            values["hardware"] = Cell("unequal")
        rows.append(Row(dict(names), values))
    notes = [f"{cells.RATES_NOTE} Seconds are per solution. A dash was not run.", cells.explain_costs(score)]
    if any("hardware" in row.values for row in rows):
        notes.append(cells.HARDWARE_NOTE)
    if report.groups["mostly_waited"].any():
        notes.append(cells.WAITING_NOTE)
    return Table("Task by backend", rows, notes)


@define_table("cost", place=70)
def make_cost(report: Report) -> Table:
    score = report.score
    counters = [name for name in list_counters(report.runs) if report.runs[name].any()]
    costs = {name: name for name in (*COUNTS, *counters)} | {"seconds": "cpu_seconds"}
    by_group = report.runs.groupby("group")
    off_the_clock = {part: by_group[f"{part}_seconds"].mean().to_dict() for part in ("compile", "test")}
    rows = []
    for number, group in report.groups.iterrows():
        values = {score: cells.describe_rate(group, score)}
        values |= {heading: cells.describe_cost(group, cost, score) for heading, cost in costs.items()}
        values["wall-clock seconds"] = cells.describe_cost(group, "seconds", score)
        for part, means in off_the_clock.items():
            values[f"{part} seconds per run"] = Cell(format_number(means[number]))
        rows.append(Row(group["names"], values))
    notes = [f"{cells.explain_costs(score)} Compiling and the final test are not part of it."]
    return Table("Cost per solution", rows, notes, {heading: heading for heading in (*costs, score)})


@define_table("programs", place=75, needs="solutions of protocol 2 or later that have a model")
def make_programs(report: Report) -> Table | None:
    """Every score that is a number, such as a program's size."""
    score = report.score
    groups = report.groups.dropna(subset=list(MEASURES), how="all")
    rows = []
    for _, group in groups.iterrows():
        values = {score: cells.describe_rate(group, score)}
        for name in MEASURES:
            values[name.replace("_", " ")] = (
                MISSING if pd.isna(group[name]) else Cell(format_number(group[name]))
            )
        rows.append(Row(group["names"], values))
    return Table("Size of the programs", rows, [cells.explain_measures(score), cells.RATES_NOTE])
