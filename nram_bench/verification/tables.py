"""A bundle's tables against its runs.csv."""

import itertools
import re
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from nram_bench import __version__
from nram_bench.analysis.results import load_results
from nram_bench.config.documents import read_toml
from nram_bench.errors import InputError
from nram_bench.reports.bundle import OPTIONS, TIMINGS, TableOptions, table_files
from nram_bench.reports.output import TABLES
from nram_bench.reports.report import Report
from nram_bench.verification.findings import Findings, UncheckedError


def check_tables(runs_csv: Path, findings: Findings) -> None:
    folder = runs_csv.parent
    for plot in sorted(folder.glob("plots/*")):
        findings.unchecked["plots, which `report --plots` draws again"].append(str(plot))
    if not (files := sorted(path for suffix in ("md", "tex") for path in folder.glob(f"tables/*.{suffix}"))):
        return
    try:
        options = TableOptions(**read_toml(folder / OPTIONS) if (folder / OPTIONS).exists() else {})
        results = load_results(runs_csv, *folder.glob(TIMINGS))
        results = replace(results, notes=(*options.notes, *results.notes))
        report = Report(results, options.by, options.score, options.baseline, seconds=options.seconds)
    except (InputError, ValidationError) as error:
        findings.fail(str(folder / OPTIONS), [" ".join(str(error).split()).removesuffix(".")])
        return
    # Bundles have had the models' hashes for as long as their tables have been laid out as they are now.
    releases = {word for versions in results.runs["versions"] for word in versions.split()}
    current = b"model_hash" in runs_csv.read_bytes().lower() and f"nram-bench={__version__}" in releases
    made: dict[str, str] = {}
    for file in files:
        with findings.about(str(file)) as problems:
            if file.stem not in TABLES:
                raise UncheckedError("tables that `report` does not make")
            try:
                made |= {} if f"tables/{file.name}" in made else table_files(report, [file.stem])
                problem = _difference(file.read_text("utf-8-sig", "replace"), made[f"tables/{file.name}"])
            except InputError as error:
                problem = f"{runs_csv.name} gives no such table. {error}".removesuffix(".")
            if problem and not current:
                raise UncheckedError("tables from another release, which differ from this one's")
            problems += [problem] if problem else []
            findings.checked["tables, against their runs.csv"] += 1


def _difference(published: str, made: str) -> str | None:
    def lines(text: str) -> list[str]:
        """Without the padding, which depends on the version of tabulate."""
        return [re.sub("-{3,}", "---", " ".join(line.split())) for line in text.splitlines() if line.strip()]

    for theirs, ours in itertools.zip_longest(lines(published), lines(made), fillvalue="nothing"):
        if theirs != ours:
            return f"it has “{theirs}” where runs.csv gives “{ours}”"
    return None
