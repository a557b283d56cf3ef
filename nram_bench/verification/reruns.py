"""Runs repeated from their seeds and their recorded settings."""

import itertools
import json
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from nram_bench.analysis.columns import HARDWARE, as_text
from nram_bench.analysis.runs import Run, flatten_record, get_number
from nram_bench.config.resolved import restore_recipe
from nram_bench.errors import InputError
from nram_bench.evaluation.test_sets import PROTOCOL
from nram_bench.registry import Registry
from nram_bench.runner import plan
from nram_bench.runner.sweep import Sweep
from nram_bench.storage.identity import code_key, digest
from nram_bench.storage.provenance import cpu_name
from nram_bench.storage.records import EXTERNAL, Record
from nram_bench.task import Task
from nram_bench.verification.findings import UncheckedError
from nram_bench.verification.rescoring import compare_scores

# A timed run may take this many times its seconds, and a few more, to get as far.
_SLOWEST = 10
_SPARE_SECONDS = 20


class _NamesOnly(Registry):
    """For settings that someone else wrote, in which a plug-in's name may be "file.py:Class"."""

    def _members(self, file: Path, what: str) -> dict[str, Any]:
        raise InputError(f"Its {what} is named as a file, which is never run.")


def order_reruns(runs: Sequence[Run]) -> list[Run]:
    """Methods take turns, each with the claims first that no model bears out."""
    learnt = [run for run in runs if run["status"] == "finished" and run["validation"]]
    learnt.sort(key=lambda run: (not run["solved"], not run["fit"], bool(run["model"]), digest(run["key"])))
    by_method = defaultdict(list)
    for run in learnt:
        if run["method"] != EXTERNAL:
            by_method[run["method"]].append(run)
    return [run for turn in itertools.zip_longest(*by_method.values()) for run in turn if run]


def rerun(run: Run, task: Task, registry: Registry) -> tuple[list[str], str]:
    """Repeat a run. Return what contradicts it, and a few words on what the rerun took."""
    if run["protocol"] != PROTOCOL:
        raise UncheckedError(
            f"reruns under protocol {run['protocol']}, which take the release that made them"
        )
    if run["start_key"] or run["stopped_early"]:
        raise UncheckedError("reruns of runs that started from a model or were stopped early")
    if run["updates"] and run["cpu"] != cpu_name():
        raise UncheckedError(f"reruns of gradient runs from another kind of processor, {run['cpu']}")
    with warnings.catch_warnings(action="ignore"):  # Whoever ran it was told of settings that cannot apply.
        sweep = Sweep([_plan_rerun(run, task, registry)], None, retry_failed=False, keep_models=False)
        ((record, _),) = sweep.finish(None, None, False)
    again = flatten_record(record)
    problems = list(_compare(run, again, record))
    other_hardware = any(run[name] != again[name] for name in HARDWARE)
    if problems and any(again["files"].get(name, hashed) != hashed for name, hashed in run["files"].items()):
        raise UncheckedError("reruns of a method that read a file that has changed since")
    if problems and run["updates"] and (other_hardware or run["versions"] != again["versions"]):
        raise UncheckedError("gradient runs that took another course under other libraries or hardware")
    if record.validations < _find_stopping_point(run) and other_hardware:
        raise UncheckedError("reruns that did not get as far on this processor")
    cost = "cpu_seconds" if run["found_seconds"] is None else "found_seconds"
    return problems, f"{again[cost] or 0:.3g} CPU seconds here, {run[cost]:.3g} on record"


def _find_stopping_point(run: Run) -> int:
    """For a timed run, the validation at which its model came. Nothing after that bears on its scores."""
    return (run["found_validations"] or 0) if get_number(run, "budget.seconds") else 0


def _plan_rerun(run: Run, task: Task, given: Registry) -> plan.Run:
    registry = _NamesOnly(given.plugins)
    options = {name: run[name] for name in ("mode", "dtype", "device", "threads") if run[name]}
    try:
        method = registry.load("method", run["method"])
        _require_same("method", run, method)
        backend = registry.backend(registry.load("backend", run["backend"]), **options)
        _require_same("backend", run, backend)
        recipe = restore_recipe(method, json.loads(run["settings"]), registry)
        if point := _find_stopping_point(run):
            # Only the harness's caps change. The method sees the budget that it had.
            caps = {
                "cpu_seconds": _SLOWEST * (run["found_seconds"] or 0) + _SPARE_SECONDS,
                "validations": point,
            }
            if run["found_offers"]:  # Its model is the one that it had on offer when its time ran out.
                caps["offers"] = run["found_offers"]
            recipe = replace(recipe, caps=recipe.caps | caps)
        recipe.require_budget()
        return plan.Run(plan.Planner(registry, {}).series(task, backend, recipe), run["seed"], False)
    except InputError as error:
        is_installed = run["method"] in registry.names("method")
        cause = error if is_installed else "Give the method with --plugin FILE.py:NAME."
        raise UncheckedError(f"reruns of {run['method']!r}, which cannot be set up. {cause}") from error


def _require_same(kind: str, run: Run, part: Any) -> None:
    theirs = run[f"{kind}_key"]
    ours = code_key(part)
    if theirs != ours:
        raise UncheckedError(f"reruns of the {kind} {run[kind]!r} at {theirs}, since the one here is {ours}")


def _compare(run: Run, again: Run, record: Record) -> Iterator[str]:
    point = _find_stopping_point(run)
    if record.status == "failed":
        yield f"its rerun failed: {record.reason}"
        return
    if record.validations < point:
        yield f"its model came at validation {point:,}, but its rerun ended at {record.validations:,}"
    compared = ["validation", "found_validations", "saw_description"]
    # Their totals are comparable only if the run ended where its rerun does.
    if not point or (set(run["validation"]) == {0} and not run["found_offers"]):
        compared += ["attempts", "updates", "candidates"]
    for name in compared:
        if run[name] != again[name]:
            yield f"its {name} is {as_text(run[name])}, but its rerun's is {as_text(again[name])}"
    yield from compare_scores(run, record, "its rerun")
    if run["model_hash"] not in ("", again["model_hash"]):
        yield "its rerun gives another model"
