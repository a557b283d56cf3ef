"""A run as one flat row, which records and runs.csv files are both read into, and rows as a DataFrame."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nram_bench.analysis.columns import COLUMNS, COUNTED, ERROR_MODES, Point, as_text
from nram_bench.errors import InputError
from nram_bench.storage.record_files import StoredRecord, read_record
from nram_bench.storage.records import EXTERNAL, Record

Run = dict[str, Any]
"""The values of COLUMNS, the record's file (`source`) if there is one, and the `file` that it came from."""

ONE_OF = "one of "  # Before the choices, as JSON, of a setting that each attempt draws for itself.
_CURVE_POINTS = 200


def flatten_record(record: Record, source: Path | None = None) -> Run:
    """Make a row of a record. The curve stays in `source`, its file, so that many rows fit in memory."""
    fields = vars(record) | vars(record.provenance)
    run = {
        name: column.default if fields.get(name) is None else _round(fields[name])
        for name, column in COLUMNS.items()
    }
    for name, value in run.items():
        if isinstance(value, int) and abs(value) >= 2**63:
            raise InputError(
                f"{source or record.key}: its {name} is too large for a table. Remove that record."
            )
    counters: Counter[str] = Counter()
    for attempt in record.history:
        counters.update(attempt.counters)
    validation = min((attempt.validation for attempt in record.history if attempt.validation), default=[])
    return run | {
        "recipe": str(record.recipe.get("name", "")).strip() or "unnamed",
        "settings": json.dumps(record.recipe),
        "counters": {name: _round(total) for name, total in sorted(counters.items())},
        "model": str(source.parent / record.model) if source and record.model else "",
        "validation": tuple(map(_round, validation)),
        **{f"{mode}_errors": round_errors(getattr(record.errors, mode)) for mode in ERROR_MODES},
        "extrapolation_examples": record.errors.extrapolation_examples,
        "curve": (),
        "versions": " ".join(f"{name}={version}" for name, version in record.provenance.versions.items()),
        "source": str(source or ""),
        "file": str(source or ""),
    }


def round_errors(errors: Mapping[int, float]) -> dict[int, float]:
    """Keep the four digits that a runs.csv has."""
    return {size: error and float(f"{error:.4g}") for size, error in sorted(errors.items())}


def _round(value: Any) -> Any:
    """Six digits survive a spreadsheet, so that a runs.csv gives the same tables as its records."""
    return float(f"{value:.6g}") if isinstance(value, float) else value


def get_settings(run: Any) -> Mapping[str, Any]:
    """A run's settings by "section.name", with lists as text."""
    return _flatten_settings(run["settings"], run["schedule_setting"])


def get_number(run: Any, setting: str) -> float:
    """A setting that is one number throughout the run, or else 0."""
    value = get_settings(run).get(setting)
    return value if isinstance(value, int | float) else 0


@lru_cache(1024)
def _flatten_settings(text: str, schedule_setting: str) -> dict[str, Any]:
    sections = json.loads(text)
    sections.pop("name", None)
    section, _, name = schedule_setting.partition(".")
    schedule = sections[section].pop(name, None) if isinstance(sections.get(section), dict) else None
    settings: dict[str, Any] = {}
    for section, values in sections.items():
        settings |= dict(_walk_settings(section if isinstance(values, dict) else f"recipe.{section}", values))
    # A record lists each first choice as the setting, which is true of the run only if it is the sole one.
    if isinstance(schedule, dict):
        for name, choices in schedule.items():
            if isinstance(choices, list) and len(choices) > 1 and "." in name:
                settings[name] = ONE_OF + json.dumps(choices)
    return settings


def _walk_settings(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for part, inner in value.items():
            yield from _walk_settings(f"{name}.{part}", inner)
    else:
        yield name.lower(), as_text(value) if isinstance(value, list) else value


def list_settings(columns: Iterable[Any]) -> list[str]:
    return sorted(name for name in columns if "." in name and not name.startswith(COUNTED))


def list_counters(columns: Iterable[Any]) -> list[str]:
    return sorted(name for name in columns if name.startswith(COUNTED))


def build_frame(rows: Sequence[Run]) -> pd.DataFrame:
    """Give each column its type, each setting and counter a column, and add what analysis often asks."""
    dtypes = {name: column.dtype for name, column in COLUMNS.items()} | {"source": "object", "file": "object"}
    runs = pd.DataFrame({name: pd.Series([row[name] for row in rows], dtype=dtypes[name]) for name in dtypes})
    settings = pd.DataFrame([get_settings(row) for row in rows], index=runs.index)
    counters = pd.DataFrame(list(runs["counters"]), index=runs.index).fillna(0).add_prefix(COUNTED)
    external = runs["method"] == EXTERNAL
    uncosted = external & (runs["cpu_seconds"] == 0)
    measured_on = runs["cpu"] + "/" + runs["accelerator"] + "/" + runs["threads"].map(str).astype(object)
    facts = {
        "external": external,  # Trained elsewhere, so that any cost is the user's word.
        "uncosted": uncosted,
        # Such a run does not show what a method learns.
        "assisted": (runs["start_key"] != "") | runs["stopped_early"],
        "on_gpu": ~external & ~runs["device"].isin(["", "cpu"]),
        "validated": runs["validation"].map(lambda errors: set(errors) == {0}).astype(bool),
        "found_at": runs["found_seconds"].fillna(runs["cpu_seconds"]).mask(uncosted, np.inf),
        # Stated seconds are of unknown hardware, whichever processor did the scoring.
        "hardware": measured_on.mask(external, runs["recipe_key"]).mask(uncosted),
        "stopped_sooner": False,
    }
    frame = pd.concat([runs, settings, counters, pd.DataFrame(facts, index=runs.index)], axis=1)
    return frame.copy()  # This joins the columns of each type, which makes every later step quicker.


def pack_column(runs: pd.DataFrame, name: str) -> pd.Series:
    """A column with one plain value in each cell, as a runs.csv has it."""
    pack = COLUMNS[name].pack if name in COLUMNS else None
    return runs[name].map(pack).astype(str) if pack else runs[name]


def read_curve(run: Any, *, thinned: bool = False) -> tuple[Point, ...]:
    """A run's validations, from its record, or else the thinned ones that a runs.csv may have."""
    if not run["source"]:
        return run["curve"]
    stored = read_record(Path(run["source"]))
    if not isinstance(stored, StoredRecord):
        raise InputError(f"{run['source']} has changed or gone since it was read. Load the results again.")
    points = []
    attempts = updates_before = 0
    for attempt in stored.record.history:
        curve = attempt.curve
        for updates, loss, level, error in zip(
            curve.updates, curve.loss, curve.level, curve.error, strict=False
        ):
            points.append((attempts, updates_before + updates, loss, level, error))
        attempts += attempt.count
        updates_before += attempt.updates
    kept = min(len(points), _CURVE_POINTS) if thinned else len(points)
    return tuple(points[round(place)] for place in np.linspace(0, len(points) - 1, kept))
