"""Runs repeated from their seeds and their recorded settings."""

import itertools
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from nram_bench.config.keys import setting_fields
from nram_bench.config.resolved import restore_recipe
from nram_bench.errors import InputError
from nram_bench.registry import Registry
from nram_bench.reports.rows import (
    HARDWARE,
    SCHEDULE,
    Row,
    choices_of,
    grouped,
    is_external,
    is_special,
    row_of,
    unpacked,
)
from nram_bench.runner.plan import Planner, Run
from nram_bench.runner.sweep import Sweep
from nram_bench.storage.identity import code_key, digest
from nram_bench.storage.provenance import cpu_name
from nram_bench.storage.record_files import StoredRecord, read_record
from nram_bench.storage.records import Record
from nram_bench.task import Task
from nram_bench.verification.findings import UncheckedError
from nram_bench.verification.rescoring import differences

# A timed run may take this many times its seconds, and a few more, to get as far.
_SLOWEST, _SPARE_SECONDS = 10, 20


class _NamesOnly(Registry):
    """For settings that someone else wrote, in which a plug-in's name may be "file.py:Class"."""

    def _members(self, file: Path, what: str) -> dict[str, Any]:
        raise InputError(f"Its {what} is named as a file, which is never run.")


def in_turn(runs: Sequence[Row]) -> list[Row]:
    """The order of rerunning. Methods take turns, each with the claims first that no model bears out."""
    learnt = [run for run in runs if run["status"] == "finished" and unpacked(run, "validation")]
    learnt.sort(key=lambda run: (not run["solved"], not run["fit"], bool(run["model"]), digest(run["key"])))
    turns = itertools.zip_longest(*grouped(learnt, "method").values())
    return [run for turn in turns for run in turn if run and not is_external(run)]


def rerun(run: Row, task: Task, registry: Registry) -> tuple[list[str], str]:
    """What contradicts the run, and a few words on what the rerun took."""
    if is_special(run):
        raise UncheckedError("reruns of runs that started from a model or were stopped early")
    if run["updates"] and run["cpu"] != cpu_name():
        raise UncheckedError(f"reruns of gradient runs from another kind of processor, {run['cpu']}")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Whoever ran it was told of settings that cannot apply.
        sweep = Sweep([_planned(run, task, registry)], None, retry_failed=False, keep_models=False)
        ((record, _),) = sweep.finish(None, None, False)
    again = row_of(record)
    problems = list(_differences(run, again, record))
    if problems and run["updates"] and any(run[name] != again[name] for name in (*HARDWARE, "versions")):
        raise UncheckedError("gradient runs that took another course under other libraries or hardware")
    if record.validations < _point(run) and any(run[name] != again[name] for name in HARDWARE):
        raise UncheckedError("reruns that did not get as far on this processor")
    cost = "found_seconds" if run["found_seconds"] is not None else "cpu_seconds"
    return problems, f"{again[cost] or 0:.3g} CPU seconds here, {run[cost]:.3g} on record"


def _point(run: Row) -> int:
    """For a timed run, the validation at which its model came. Nothing after that bears on its scores."""
    return int(run["found_validations"] or 0) if run.get("budget.seconds") else 0


def _planned(run: Row, task: Task, given: Registry) -> Run:
    registry = _NamesOnly(given.plugins)
    options = {name: run[name] for name in ("mode", "dtype", "device", "threads") if run[name]}
    try:
        method = _same("method", run, registry.load("method", run["method"]))
        backend = registry.backend(registry.load("backend", run["backend"]), **options)
        _same("backend", run, backend)
        recipe = restore_recipe(method, _settings(run, setting_fields(method)), registry)
        if _point(run):
            # Only the harness's caps change. The method sees the budget that it had.
            ample = _SLOWEST * (run["found_seconds"] or 0) + _SPARE_SECONDS
            caps = {"cpu_seconds": ample, "validations": _point(run)}
            recipe = replace(recipe, caps=recipe.caps | caps)
        recipe.require_budget()
        return Run(Planner(registry, {}).series(task, backend, recipe), run["seed"], False)
    except InputError as error:
        own = run["method"] not in registry.names("method")
        cause = "Give the method with --plugin FILE.py:NAME." if own else error
        raise UncheckedError(f"reruns of {run['method']!r}, which cannot be set up. {cause}") from error


def _same(kind: str, run: Row, part: Any) -> Any:
    if (theirs := run[f"{kind}_key"] or "r1") != (ours := code_key(part)):
        raise UncheckedError(f"reruns of the {kind} {run[kind]!r} at {theirs}, since the one here is {ours}")
    return part


def _settings(run: Row, fields: dict[str, Any]) -> dict[str, Any]:
    """A record has them exactly. A runs.csv has them as text, beside other methods' empty columns."""
    if run["source"] and isinstance(found := read_record(Path(run["source"])), StoredRecord):
        return found.record.recipe
    keys = {key.lower(): key for key in fields}
    schedule = {keys[name]: choices for name in keys if (choices := choices_of(run, name))}
    settings = {"name": run["recipe"]} | ({SCHEDULE: schedule} if schedule else {})
    for name, value in run.items():
        if not (key := keys.get(".".join(name.split(".")[:2]))) or key in schedule:
            continue
        if value is not None or type(None) in getattr(fields[key].annotation, "__args__", ()):
            settings[key + name[len(key) :]] = value
    return settings


def _differences(run: Row, again: Row, record: Record) -> Iterator[str]:
    if record.status == "failed":
        yield f"its rerun failed: {record.reason}"
        return
    if record.validations < _point(run):
        yield f"its model came at validation {_point(run):,}, but its rerun ended at {record.validations:,}"
    counts = ["found_validations"] * bool(run["found_validations"])
    # Their totals are comparable only if the run ended where its rerun does.
    if not _point(run) or set(unpacked(run, "validation")) == {0}:
        counts += ["attempts", "updates", "candidates"]
    for name in (name for name in ("validation", *counts) if run[name] != again[name]):
        yield f"its {name} is {run[name]}, but its rerun's is {again[name]}"
    yield from differences(run, record, "its rerun")
    if run["model_hash"] not in ("", again["model_hash"]):
        yield "its rerun gives another model"
