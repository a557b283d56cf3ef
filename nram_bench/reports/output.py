"""A report in each format, and as files."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from nram_bench.analysis.results import curve_of
from nram_bench.errors import InputError, known_name
from nram_bench.reports import comparison, leaderboard, models, summary
from nram_bench.reports.formats import terminal_width, to_latex, to_markdown, to_terminal
from nram_bench.reports.report import Makers, Report
from nram_bench.reports.rows import Row, as_text
from nram_bench.reports.runs_csv import read_csv, to_csv
from nram_bench.reports.table import Table
from nram_bench.reports.timings import speed_table
from nram_bench.storage.store import write_atomically

_FROM_SCRATCH = "runs from scratch that no callback stopped"
TABLES: Makers = {
    "leaderboard": (leaderboard.leaderboard_table, _FROM_SCRATCH),
    "grid": (leaderboard.grid_table, _FROM_SCRATCH),
    "summary": (summary.summary_table, "runs"),
    "paper": (models.paper_table, "runs of the paper's tasks as they are built in, with no changed source"),
    "backends": (summary.backends_table, "runs on two backends or more"),
    "baseline": (comparison.baseline_table, "--baseline RECIPE"),
    "cost": (summary.cost_table, "runs"),
    "generalisation": (models.generalisation_table, "finished runs of a task with several sizes"),
    "speed": (lambda of: speed_table(of.results.speed), "JSON from pytest-benchmark or `speed --json`"),
    "provenance": (summary.provenance_table, "runs"),
}
IMAGE_KINDS = ("png", "svg", "pdf")
_FORMATS = ("terminal", "md", "csv", "latex", "html")
_OTHER_NAMES = {"txt": "terminal", "text": "terminal", "markdown": "md", "tex": "latex", "htm": "html"}


def format_of(name: str | None, out: Path | None) -> str:
    """As named, or else as the suffix of `out` says."""
    spelling = (name or (out.suffix if out else "terminal")).strip().lower().removeprefix(".")
    if (form := _OTHER_NAMES.get(spelling, spelling)) not in _FORMATS and not name:
        raise InputError(f"The name {out} does not say which format to write. End it in .md, .csv or .tex.")
    return known_name("format", form, _FORMATS)


def tables_of(report: Report, names: Sequence[str] = (), usual: Iterable[str] = TABLES) -> dict[str, Table]:
    """The named tables, or else those of the usual ones that these results have."""
    own = {"speed": [], "leaderboard": report.notes, "grid": report.notes}
    made = report.make("table", TABLES, names, usual).items()
    return {name: table.noting(own.get(name, report.notes + report.backend_notes)) for name, table in made}


def render(
    report: Report,
    form: str,
    out: Path | None,
    tables: Sequence[str],
    plots: Sequence[str],
    ranked: bool = False,
) -> str:
    """The text that goes to `out`, or else to standard output. `ranked` opens with the leaderboard."""
    if form == "csv":
        if tables or report.baseline or report.by or report.seconds:
            raise InputError(
                "CSV has one row per run, so --table, --baseline, --by and --seconds do not apply."
            )
        return csv_of(report, out)
    if form == "html":
        from nram_bench.reports.page import to_html

        return to_html(report, tables_of(report, tables), plots)
    if form == "terminal":
        first = ("leaderboard", "grid") if ranked and report.is_contest else ("summary",)
        shown = tables_of(report, tables, (*first, "baseline", "speed")).values()
        return "\n".join(to_terminal(t, math.inf if out else terminal_width()) for t in _said_once(shown))
    if form == "latex":
        return to_latex(tables_of(report, tables, (name for name in TABLES if name != "provenance")))
    return to_markdown(tables_of(report, tables))


def _said_once(tables: Iterable[Table]) -> Iterator[Table]:
    """On one screen, a note need not stand under every table."""
    said: set[str] = set()
    for table in tables:
        yield replace(table, notes=[note for note in table.notes if note not in said])
        said.update(table.notes)


def plot_files(report: Report, names: Sequence[str], kinds: Sequence[str]) -> dict[str, bytes]:
    from nram_bench.reports.plots import draw_plots, image

    figures = draw_plots(report, names)
    return {f"{name}.{kind}": image(figure, kind) for name, figure in figures.items() for kind in kinds}


def save(folder: Path, files: dict[str, bytes]) -> None:
    for name, content in files.items():
        write_atomically((folder / name).resolve(), content)


def csv_of(report: Report, path: Path | None, models: dict[int, Row] | None = None) -> str:
    """Only chosen runs keep a curve, which is all that the plots need and keeps the file small."""
    if not report.pools:
        raise InputError("The CSV format has one row per run, and there are only timings. Use another.")
    runs = {run["index"]: dict(run) for pool in report.pools for run in pool.runs}
    # A runs.csv may be the only copy of its runs, so a selection from it must not replace it.
    held = read_csv(path) if path and path.resolve() in report.results.csv_files else ()
    if lost := len({run["key"] for run in held} - {run["key"] for run in runs.values()}):
        raise InputError(f"Writing {path} would drop {lost:,} of the runs that it holds. Write elsewhere.")
    for run in filter(None, (pool.chosen for pool in report.pools)):
        runs[run["index"]]["curve"] = " ".join("/".join(map(as_text, p)) for p in curve_of(run, thinned=True))
    for index, run in runs.items() if models is not None else ():
        run |= (models or {}).get(index, {"model": ""})
    return to_csv([runs[index] for index in sorted(runs)], path.parent if path else Path())
