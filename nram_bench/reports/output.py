"""A report as the text of each format."""

import math
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from nram_bench.analysis.groups import number_groups, summarise
from nram_bench.analysis.runs import Run, read_curve
from nram_bench.analysis.runs_csv import FILE_NAME, format_csv, read_csv
from nram_bench.errors import InputError, known_name
from nram_bench.reports.render.latex import format_latex
from nram_bench.reports.render.text import format_markdown, format_terminal, measure_terminal
from nram_bench.reports.report import Report
from nram_bench.reports.tables import list_tables, make_tables

_FORMATS = ("terminal", "md", "csv", "latex", "html")
_OTHER_NAMES = {"txt": "terminal", "text": "terminal", "markdown": "md", "tex": "latex", "htm": "html"}


def choose_format(name: str | None, out: Path | None) -> str:
    """The format that is named, or else the one that the suffix of `out` stands for."""
    spelling = (name or (out.suffix if out else "terminal")).strip().lower().removeprefix(".")
    form = _OTHER_NAMES.get(spelling, spelling)
    if form not in _FORMATS and not name:
        raise InputError(f"The name {out} does not say which format to write. End it in .md, .csv or .tex.")
    return known_name("format", form, _FORMATS)


def render(
    report: Report,
    form: str,
    out: Path | None = None,
    tables: Sequence[str] = (),
    plots: Sequence[str] = (),
    ranked: bool = False,
) -> str:
    """The text that goes to `out`, or else to standard output. `ranked` opens with the leaderboard."""
    if form == "csv":
        if tables or report.baseline or report.by or report.seconds:
            raise InputError(
                "CSV has one row per run, so --table, --baseline, --by and --seconds do not apply."
            )
        return _render_csv(report, out)
    if form == "html":
        from nram_bench.reports.render.page import format_page

        return format_page(report, make_tables(report, tables), plots)
    if form == "terminal":
        first = ["leaderboard", "suites", "grid"] if ranked and report.is_contest else ["summary"]
        shown = make_tables(report, tables, usual=[*first, "baseline", "speed"])
        return format_terminal(shown, math.inf if out else measure_terminal())
    if form == "latex":
        return format_latex(
            make_tables(report, tables, usual=[name for name in list_tables() if name != "provenance"])
        )
    return format_markdown(make_tables(report, tables))


def _render_csv(report: Report, out: Path | None) -> str:
    if report.runs.empty:
        raise InputError("The CSV format has one row per run, and there are only timings. Use another.")
    if out and out.exists():
        # A runs.csv may be the only copy of its runs.
        is_bundles = out.name == FILE_NAME and out.with_name("tables").is_dir()
        if is_bundles or out.resolve() in report.results.csv_files:
            require_all_runs(read_csv(out), out, report)
    return format_csv(attach_curves(report.results.frame), out.parent if out else Path())


def attach_curves(runs: pd.DataFrame, by: Sequence[str] = ()) -> pd.DataFrame:
    """Give the chosen runs their curves, which is all that the plots need and keeps a runs.csv small."""
    curves = runs["curve"].to_dict()
    for index in summarise(number_groups(runs, by))["chosen"].dropna():
        curves[index] = read_curve(runs.loc[index], thinned=True)
    return runs.assign(curve=pd.Series(curves, dtype=object))


def require_all_runs(held: Sequence[Run], path: Path, report: Report) -> None:
    """Refuse to replace the file at `path` unless the report has every run that it holds."""
    runs = report.results.frame
    was_read = path.resolve() in report.results.csv_files
    keys = set(runs["key"])
    copies = set(zip(runs["key"], runs["finished"], strict=True))

    def is_kept(run: Run) -> bool:
        # Another copy may stand for a run that failed, or that it was weighed against in merging.
        may_give_way = was_read or run["status"] == "failed"
        return run["key"] in keys if may_give_way else (run["key"], run["finished"]) in copies

    if lost := sum(not is_kept(run) for run in held):
        advice = (
            "Select nothing from it" if was_read else f"To add to them, name {path.parent} among the paths"
        )
        raise InputError(
            f"Writing {path} would drop {lost:,} of the runs that it holds. {advice}, or write elsewhere."
        )
