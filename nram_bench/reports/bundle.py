"""A published experiment: its runs, tables, plots and models in one folder."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import safetensors
import tomli_w
from pydantic import BaseModel

from nram_bench.analysis.results import relabelled
from nram_bench.errors import InputError
from nram_bench.reports.formats import to_latex, to_markdown
from nram_bench.reports.output import IMAGE_KINDS, TABLES, csv_of, plot_files, save, tables_of
from nram_bench.reports.pools import featured
from nram_bench.reports.report import Report
from nram_bench.reports.rows import SCORES, Row, had_model, is_external
from nram_bench.reports.runs_csv import FILE_NAME
from nram_bench.reports.timings import to_json
from nram_bench.storage.identity import file_hash

TIMINGS, OPTIONS = "timings.json", "tables/options.toml"


class TableOptions(BaseModel):
    """All that `verify` needs, besides the runs, to make the tables again."""

    score: str = "solved"
    baseline: str | None = None
    by: list[str] = []
    seconds: float | None = None
    notes: list[str] = []  # About what was left out of runs.csv.


def publish(
    report: Report,
    folder: Path,
    tables: Sequence[str],
    plots: Sequence[str],
    kinds: Sequence[str],
    *,
    models: bool,
) -> int:
    """Write an experiment's files, once all of them are known to be sound. Returns their number."""
    from nram_bench.reports.plots import PLOTS

    if damaged := report.results.damaged:
        advice = "Run the sweep again, or delete the file."
        raise InputError(f"{damaged[0].path} is damaged, and a published rate must count every run. {advice}")
    results, notes = relabelled(report.results)
    report, uncut = replace(report, results=results), replace(report, results=results, seconds=None)
    chosen = _chosen(uncut) if models else {}
    files = {name: _model(run) for name, run in chosen.items()}
    stored = {
        run["index"]: {"model": str(folder / name), "model_hash": file_hash(files[name])}
        for name, run in chosen.items()
    }
    if report.pools:
        files[FILE_NAME] = csv_of(uncut, folder / FILE_NAME, stored).encode()
    if len(results.speed):
        files[TIMINGS] = to_json(results.speed).encode()
    options = {name: getattr(report, name) for name in ("score", "baseline", "by", "seconds")}
    if unusual := TableOptions(notes=notes, **options).model_dump(exclude_defaults=True):
        files[OPTIONS] = tomli_w.dumps(unusual).encode()
    files |= {name: text.encode() for name, text in table_files(report, tables).items()}
    files |= {f"plots/{name}": content for name, content in plot_files(report, plots, kinds).items()}
    save(folder, files)
    # What an earlier publication left would pass for part of this one.
    generated = {OPTIONS, *(f"tables/{name}.{suffix}" for name in TABLES for suffix in ("md", "tex"))}
    generated |= {f"plots/{name}.{kind}" for name in PLOTS for kind in IMAGE_KINDS}
    earlier = {Path(run["model"]).resolve() for run in chosen.values() if not run["source"]}
    moved = {path for path in earlier if path.is_relative_to((folder / "models").resolve())}
    for path in {*moved, *(folder / name for name in generated)}:
        if path.resolve() not in {(folder / name).resolve() for name in files}:
            path.unlink(missing_ok=True)
    return len(files)


def table_files(report: Report, names: Sequence[str]) -> dict[str, str]:
    return {
        f"tables/{name}.{suffix}": write({name: table})
        for name, table in tables_of(report, names).items()
        for suffix, write in (("md", to_markdown), ("tex", to_latex))
    }


def is_model_file(path: str) -> bool:
    try:
        with safetensors.safe_open(path, "numpy"):
            return True
    except (OSError, safetensors.SafetensorError):
        return False


def _chosen(report: Report) -> dict[str, Row]:
    """By file name: each task's model, and each other method's too if it has a score to vouch for."""

    def safe(name: str) -> str:
        return re.sub(r"[^\w-]", lambda char: f"%{ord(char[0]):02X}", name)

    best = list(filter(had_model, featured(report.pools)))
    chosen = {f"models/{safe(run['task_label'])}.safetensors": run for run in best}
    taken = {run["index"] for run in best}
    externals = [pool for pool in report.pools if is_external(pool.runs[0])]
    methods = [pool for pool in report.pools if pool not in externals]
    for pools, label in ((externals, "recipe_label"), (methods, "method_label")):
        for run in featured(pools, label):
            if run["model"] and run["index"] not in taken and any(run[score] for score in SCORES):
                chosen[f"models/{safe(run[label])}/{safe(run['task_label'])}.safetensors"] = run
    return chosen


def _model(run: Row) -> bytes:
    """Checked, so that a path in someone's runs.csv cannot get another kind of file published."""
    advice = "Publish from the folder that `run` wrote, or add --no-models."
    if not is_model_file(run["model"]):
        problem = f"not readable at {run['model']}" if run["model"] else "not stored"
        raise InputError(f"The model chosen for {run['task_label']!r} is {problem}. {advice}")
    content = Path(run["model"]).read_bytes()
    if run["model_hash"] not in ("", file_hash(content)):
        raise InputError(f"{run['model']} is not the model that was scored. {advice}")
    return content
