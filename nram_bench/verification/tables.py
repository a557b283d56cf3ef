"""A bundle's tables against its runs.csv."""

import itertools
import re
from dataclasses import replace
from pathlib import Path

from nram_bench.analysis.bundle_files import MANIFEST, OPTIONS, TIMINGS, read_manifest, read_options
from nram_bench.analysis.results import load_results
from nram_bench.errors import InputError
from nram_bench.reports.bundle import format_tables, has_content
from nram_bench.reports.report import Report, build_report
from nram_bench.reports.tables import list_tables
from nram_bench.storage import upgrade
from nram_bench.verification.findings import Findings, UncheckedError

_OTHER_WORDS = "the words around tables, which differ from this release's"


def check_tables(runs_csv: Path, findings: Findings) -> None:
    """Make each table again. A bundle of format 1 has older wording, so only its grids are compared."""
    folder = runs_csv.parent
    for plot in sorted(folder.glob("plots/*")):
        findings.unchecked["plots, which `report --plots` draws again"].append(str(plot))
    files = sorted(path for suffix in ("md", "tex") for path in folder.glob(f"tables/*.{suffix}"))
    if not files:
        return
    try:
        manifest = read_manifest(folder)
        options = read_options(folder)
        results = load_results(runs_csv, *folder.glob(TIMINGS))
        report = build_report(results, options.by, options.score, options.baseline, options.seconds)
    except InputError as error:
        findings.fail(f"{folder / OPTIONS} or {MANIFEST}", [str(error).removesuffix(".")])
        return
    csv_text = runs_csv.read_text("utf-8-sig")
    is_old = not manifest and (results.frame["protocol"] == 1).all()
    made: dict[str, str] = {}
    for file in files:
        name = f"tables/{file.name}"
        with findings.about(str(file)) as problems:
            stored = file.read_text("utf-8-sig", "replace")
            is_ours = name in manifest.files if manifest else upgrade.is_old_table(stored)
            if not is_ours or file.stem not in list_tables():
                raise UncheckedError("tables that `report --publish` did not write")
            try:
                if name not in made:
                    made |= format_tables(_as_old(report, file.stem) if is_old else report, [file.stem])
                problem = _compare_old(stored, made[name]) if is_old else _compare(stored, made[name])
            except InputError as error:
                problem = f"{runs_csv.name} gives no such table. {error}".removesuffix(".")
            if problem and manifest and name in made and has_content(file, manifest.files[name]):
                # It is as it was published, perhaps by a release that words its notes differently.
                problem = _compare(_keep_figures(stored), _keep_figures(made[name]))
                if not problem:
                    findings.unchecked[_OTHER_WORDS].append(str(file))
            if problem and is_old and not upgrade.can_remake_old_tables(csv_text, results.frame):
                raise UncheckedError("tables from an early release, which differ from this one's")
            if problem:
                problems.append(problem)
            findings.checked["tables, against their runs.csv"] += 1


def _as_old(report: Report, table: str) -> Report:
    return replace(report, runs=upgrade.count_as_old_table(report.runs, table))


def _compare_old(stored: str, made: str) -> str | None:
    return _compare(_keep_grid(upgrade.upgrade_old_table(stored)), _keep_grid(made))


def _keep_grid(text: str) -> str:
    """Drop the title and the notes. In LaTeX, a heading that a page break repeats counts once."""
    rows = (line for line in text.splitlines() if line.startswith("|") or (" & " in line and r"\\" in line))
    return "\n".join(dict.fromkeys(rows))


def _keep_figures(text: str) -> str:
    """Keep the grid, and add a line with the numbers in the title and the notes."""
    grid = _keep_grid(text)
    rows = set(grid.splitlines())
    is_layout = re.compile(r"\\(?!caption\{)").match  # Of LaTeX's commands, only the caption says anything.
    prose = [line for line in text.splitlines() if line not in rows and not is_layout(line)]
    figures = sorted(re.findall(r"\d+(?:[.,]\d+)*", " ".join(prose)))
    return f"{grid}\nin its title and notes the figures {' '.join(figures)}"


def _compare(stored: str, made: str) -> str | None:
    def split_lines(text: str) -> list[str]:
        """Without the padding, which depends on the version of tabulate."""
        return [re.sub("-{3,}", "---", " ".join(line.split())) for line in text.splitlines() if line.strip()]

    for theirs, ours in itertools.zip_longest(split_lines(stored), split_lines(made), fillvalue="nothing"):
        if theirs != ours:
            return f"it has “{theirs}” where runs.csv gives “{ours}”"
    return None
