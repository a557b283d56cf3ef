"""Publishing an experiment: its runs, tables, plots and models in one folder."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import tomli_w

from nram_bench.analysis.bundle_files import MANIFEST, OPTIONS, TIMINGS, Manifest, TableOptions, read_manifest
from nram_bench.analysis.columns import SCORES
from nram_bench.analysis.groups import feature_runs, number_groups, summarise
from nram_bench.analysis.models import find_model_problem
from nram_bench.analysis.reading import Contents
from nram_bench.analysis.results import build_results
from nram_bench.analysis.runs import Run
from nram_bench.analysis.runs_csv import FILE_NAME, format_csv, is_another_tools, parse_csv, read_csv
from nram_bench.analysis.timings import (
    build_speed_frame,
    format_timings,
    list_timings,
    parse_timings,
    read_timings,
)
from nram_bench.errors import InputError
from nram_bench.reports.output import attach_curves, require_all_runs
from nram_bench.reports.render.latex import format_latex
from nram_bench.reports.render.text import format_markdown
from nram_bench.reports.report import Report, build_report
from nram_bench.reports.tables import list_tables, make_tables
from nram_bench.reports.transaction import change_files
from nram_bench.storage import upgrade
from nram_bench.storage.identity import file_hash
from nram_bench.storage.records import FORMAT

BACKUPS = ".replaced"


class Publication(NamedTuple):
    files: int
    backups: int  # Of files that were replaced, and that someone may have edited.


def publish(
    report: Report,
    folder: Path,
    tables: Sequence[str] = (),
    plots: Sequence[str] = (),
    kinds: Sequence[str] = ("png",),
    *,
    models: bool = True,
) -> Publication:
    """Write a bundle into a locked folder. Nothing changes unless all of it can be written without loss."""
    from nram_bench.reports.render.plots import save_plots

    if damaged := report.results.damaged:
        advice = "Run the sweep again, or delete the file."
        raise InputError(f"{damaged[0].path} is damaged, and a published rate must count every run. {advice}")
    held = _read_held_runs(folder, report)
    files = _build_data_files(report, folder, models)
    files |= {name: text.encode() for name, text in format_tables(_read_back(report, files), tables).items()}
    files |= {f"plots/{name}": content for name, content in save_plots(report, plots, kinds).items()}
    manifest = Manifest(format=FORMAT, files={name: _hash_file(files[name]) for name in sorted(files)})

    ours, uncertain = _find_own_files(folder, held, files)
    for name, content in files.items():
        path = folder / name
        if path.exists() and name not in ours | uncertain and not has_content(path, _hash_file(content)):
            problem = "was not written by --publish, or has been edited since"
            raise InputError(f"{path} is in the way, and {problem}. Move it, or publish elsewhere.")
    backups = {}
    for name in sorted(uncertain):
        content = (folder / name).read_bytes()
        if content != files.get(name):
            backups[f"{BACKUPS}/{file_hash(content)[:8]}-{Path(name).name}"] = content
    files[MANIFEST] = tomli_w.dumps(manifest.model_dump()).encode()
    # What an earlier publication left would pass for part of this one.
    change_files(folder, backups | files, removed=(ours | uncertain) - files.keys())
    return Publication(len(files), len(backups))


def format_tables(report: Report, names: Sequence[str]) -> dict[str, str]:
    """The text of the tables' files, by their paths in a bundle."""
    files = {}
    for name, table in make_tables(report, names).items():
        files[f"tables/{name}.md"] = format_markdown({name: table})
        files[f"tables/{name}.tex"] = format_latex({name: table})
    return files


def _read_held_runs(folder: Path, report: Report) -> list[Run]:
    """Read the folder's runs, and refuse to go on if the report lacks any of them or of its timings."""
    path = folder / FILE_NAME
    held = read_csv(path) if path.is_file() and not is_another_tools(path) else []
    require_all_runs(held, path, report)
    if lost := set(list_timings(_read_held_timings(folder))) - set(list_timings(report.results.speed)):
        advice = f"To add to them, name {folder} among the paths, or write elsewhere."
        raise InputError(
            f"Publishing would drop {len(lost):,} of the timings in {folder / TIMINGS}. {advice}"
        )
    return held


def _read_held_timings(folder: Path) -> pd.DataFrame:
    try:
        return build_speed_frame(list(read_timings(folder / TIMINGS)))
    except (OSError, ValueError):  # There is no such file, or it is someone else's.
        return build_speed_frame([])


def _build_data_files(report: Report, folder: Path, models: bool) -> dict[str, bytes]:
    """The runs, whole even if the tables cut them off, the models, the timings and the tables' options."""
    runs = attach_curves(report.results.frame, report.by)
    names = _choose_models(number_groups(runs, report.by)) if models else {}
    names |= _keep_models(runs.drop(index=list(names)), folder, in_place=not models)
    files = {name: _read_model(runs.loc[index]) for index, name in names.items()}
    runs["model"] = ""
    for index, name in names.items():
        runs.loc[index, ["model", "model_hash"]] = [str(folder / name), file_hash(files[name])]
    if len(runs):
        files[FILE_NAME] = format_csv(runs, folder).encode()
    if len(report.results.speed):
        files[TIMINGS] = format_timings(report.results.speed).encode()
    options = TableOptions(
        score=report.score,
        baseline=report.baseline,
        by=report.by,
        seconds=report.seconds,
        notes=list(report.results.remarks),
    )
    if unusual := options.model_dump(exclude_defaults=True):
        files[OPTIONS] = tomli_w.dumps(unusual).encode()
    return files


def _read_back(report: Report, files: Mapping[str, bytes]) -> Report:
    """Make the report again from the bundle's own files, as `verify` will."""
    contents = Contents(remarks=list(report.results.remarks))
    if FILE_NAME in files:
        contents.rows = parse_csv(files[FILE_NAME].decode(), Path(FILE_NAME))
    if TIMINGS in files:
        contents.timings = list(parse_timings(json.loads(files[TIMINGS]), Path(TIMINGS)))
    return build_report(build_results(contents), report.by, report.score, report.baseline, report.seconds)


def _choose_models(runs: pd.DataFrame) -> dict[Any, str]:
    """File names by run: for each task's model, and each other method's if it has a score to vouch for."""
    groups = summarise(runs)
    best = feature_runs(runs, groups)
    best = best[(best["model"] != "") | (best["model_hash"] != "")]
    # A wrong program would pass for the task's answer. One with no rival is kept for its fuzzy errors.
    has_rival = best["task_label"].map(runs.groupby("task_label")["method_label"].nunique()) > 1
    best = best[best["solved"].fillna(True) | (best["fit"].notna() & ~has_rival)]
    paths = {index: [task] for index, task in best["task_label"].items()}
    external = groups["external"]
    for rivals, label in ((groups[external], "recipe_label"), (groups[~external], "method_label")):
        others = feature_runs(runs, rivals, label)
        others = others[(others["model"] != "") & others[list(SCORES)].any(axis=1)]
        for index, run in others.iterrows():
            paths.setdefault(index, [run[label], run["task_label"]])
    names: dict[Any, str] = {}
    for index, parts in paths.items():
        name = "/".join(map(_escape, parts))
        taken = {each.lower() for each in names.values()}  # Some systems ignore case.
        if f"models/{name}.safetensors".lower() in taken:
            name += "-" + _escape(runs["key"].to_dict()[index])
        names[index] = f"models/{name}.safetensors"
    return names


def _keep_models(runs: pd.DataFrame, folder: Path, in_place: bool) -> dict[Any, str]:
    """File names for the models that are not chosen, but of which the bundle may hold the only copy."""
    names = {}
    for index, run in runs[(runs["model"] != "") & (runs["source"] == "")].iterrows():
        if name := _locate_model(run["model"], folder):
            names[index] = name if in_place else f"models/earlier/{_escape(run['key'])}.safetensors"
    return names


def _locate_model(model: str, folder: Path) -> str | None:
    """Its path within the bundle, if it is among the bundle's models."""
    path = Path(model).resolve()
    inside = path.is_file() and path.is_relative_to(folder.resolve() / "models")
    return path.relative_to(folder.resolve()).as_posix() if inside else None


def _escape(name: str) -> str:
    return re.sub(r"[^\w-]", lambda char: f"%{ord(char[0]):02X}", name)


def _read_model(run: Any) -> bytes:
    """Checked, so that a path in someone's runs.csv cannot get another kind of file published."""
    if problem := find_model_problem(run) if run["model"] else "is not stored":
        advice = "Publish from the folder that `run` wrote, or add --no-models."
        raise InputError(f"The model for {run['task_label']!r} {problem}. {advice}")
    return Path(run["model"]).read_bytes()


def _find_own_files(folder: Path, held: Sequence[Run], wanted: Iterable[str]) -> tuple[set[str], set[str]]:
    """The files that are as publishing left them, and those of ours that someone may have edited."""
    manifest = read_manifest(folder)
    listed = manifest.files if manifest else {}
    inside = [name for name in listed if (folder / name).resolve().is_relative_to(folder.resolve())]
    ours = {name for name in inside if has_content(folder / name, listed[name])}
    uncertain = {FILE_NAME} if held else set()
    if len(_read_held_timings(folder)):
        uncertain.add(TIMINGS)
    if not manifest and (tables := list_old_tables(folder)) and uncertain:
        uncertain |= tables | set(filter(None, (_locate_model(run["model"], folder) for run in held)))
        plots = [name for name in wanted if name.startswith("plots/")]
        uncertain |= {name for name in (OPTIONS, *plots) if (folder / name).is_file()}
    return ours, uncertain - ours


def list_old_tables(folder: Path) -> set[str]:
    """The tables that publishing wrote in a bundle without a manifest."""
    names = (f"tables/{name}.{suffix}" for name in list_tables() for suffix in ("md", "tex"))
    present = [name for name in names if (folder / name).is_file()]
    return {
        name for name in present if upgrade.is_old_table((folder / name).read_text("utf-8-sig", "replace"))
    }


def has_content(path: Path, hashed: str) -> bool:
    return path.is_file() and _hash_file(path.read_bytes()) == hashed


def _hash_file(content: bytes) -> str:
    """Git may change a text file's line ends on checkout, which is no edit."""
    return file_hash(content.replace(b"\r\n", b"\n"))
