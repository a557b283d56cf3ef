"""The table that `run` prints."""

from collections.abc import Iterable

from nram_bench.analysis.reading import Contents
from nram_bench.analysis.results import build_results
from nram_bench.analysis.runs import flatten_record
from nram_bench.reports.render.text import format_terminal, measure_terminal
from nram_bench.reports.report import build_report
from nram_bench.reports.tables import make_tables
from nram_bench.storage.records import Record


def summary_text(records: Iterable[Record], width: int | None = None) -> str:
    """The summary table of these records, folded to `width` or else to the terminal."""
    report = build_report(build_results(Contents(list(map(flatten_record, records)))))
    tables = make_tables(report, usual=["summary"])
    return format_terminal(tables, width or measure_terminal()) or "No runs.\n"
