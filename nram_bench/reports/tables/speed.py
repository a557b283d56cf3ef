"""The backends' times on each workload."""

from nram_bench.analysis.columns import as_text
from nram_bench.analysis.timings import HEADINGS, WORKLOAD, describe_workload, find_medians
from nram_bench.reports.report import Report
from nram_bench.reports.table import MISSING, Cell, Row, Table, format_number
from nram_bench.reports.tables import define_table


@define_table("speed", place=90, needs="JSON from pytest-benchmark or `speed --json`")
def make_speed(report: Report) -> Table | None:
    speed = report.results.speed
    if speed.empty:
        return None
    times = find_medians(speed)
    shown = [name for name in WORKLOAD if name == "operation" or times[name].nunique(dropna=False) > 1]
    fastest_first = (
        times.groupby("backend_label", sort=False)["ratio"].median().sort_values(kind="stable").index
    )
    rows = []
    for workload, rivals in times.groupby(shown, sort=False, dropna=False):
        keys = {
            HEADINGS.get(name, name): as_text(value) or MISSING.text
            for name, value in zip(shown, workload, strict=True)
        }
        values = dict.fromkeys(fastest_first, MISSING)
        for backend, seconds, ratio in rivals[["backend_label", "seconds", "ratio"]].to_numpy():
            values[backend] = Cell(format_number(1e3 * seconds), f"{format_number(ratio)}×")
        rows.append(Row(keys, values))
    notes = ["Median milliseconds, and the ratio to the fastest in the row. A dash was not measured."]
    if len(times) < len(speed):
        notes.append("Where a cell was measured more than once, it has the median of those times.")
    if shared := describe_workload(times.iloc[0], [name for name in WORKLOAD if name not in shown]):
        notes.append(f"In every row: {shared}.")
    return Table("Speed", rows, notes, counts_runs=False)
