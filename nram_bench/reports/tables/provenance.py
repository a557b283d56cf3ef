"""Where and when the runs were made."""

from nram_bench.analysis.columns import as_text
from nram_bench.reports.report import Report
from nram_bench.reports.table import Cell, Row, Table, format_number
from nram_bench.reports.tables import define_table


@define_table("provenance", place=100)
def make_provenance(report: Report) -> Table:
    runs = report.runs.assign(backend=report.runs["backend_label"]).rename(columns={"path": "gradient code"})
    gpu = ["accelerator"] if (runs["accelerator"] != "").any() else []
    headings = ["backend", "protocol", "cpu", *gpu, "system", "threads", "dtype", "versions", "gradient code"]
    rows = []
    for keys, times in runs.groupby(headings)["finished"]:
        days = sorted({time.partition("T")[0] for time in (times.min(), times.max())})
        values = {"runs": Cell(format_number(len(times))), "finished": Cell(" to ".join(days))}
        rows.append(Row(dict(zip(headings, map(as_text, keys), strict=True)), values))
    return Table("Provenance", rows)
