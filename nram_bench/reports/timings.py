"""Speed measurements: reading them from JSON, and their table of ratios."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from pydantic import BaseModel, Field, ValidationError

from nram_bench.errors import InputError
from nram_bench.reports.pooling import backend_labels
from nram_bench.reports.rows import Row, as_text
from nram_bench.reports.table import MISSING, Cell, Table, number

_Size = Annotated[int, Field(ge=0, lt=2**53)] | None


class _Timing(BaseModel):
    operation: str = "gradient"
    memory_size: _Size = None
    steps: _Size = None
    batch: _Size = None
    controller: str | None = None
    threads: _Size = None
    weights: str | None = None
    task: str | None = None
    recipe: str | None = None
    cpu: str | None = None
    backend: str
    mode: str | None = None
    device: str | None = None
    dtype: str | None = None
    seconds: float = Field(gt=0, allow_inf_nan=False)


_FIELDS = list(_Timing.model_fields)
WORKLOAD = _FIELDS[: _FIELDS.index("backend")]
"""Times are compared only if they agree in all of these."""

_TEXTS = [name for name, field in _Timing.model_fields.items() if field.annotation in (str, str | None)]
HEADINGS = {"memory_size": "M", "steps": "T"}


def read_timings(path: Path) -> list[Row]:
    """The timings from pytest-benchmark or `speed --json`. Any other whole JSON file has none."""
    content = json.loads(path.read_text(encoding="utf-8-sig"))
    try:
        if isinstance(content, dict) and "benchmarks" in content:
            cpu = content.get("machine_info", {}).get("cpu", {}).get("brand_raw")
            found = [
                {"cpu": cpu, **benchmark["extra_info"], "seconds": benchmark["stats"]["median"]}
                for benchmark in content["benchmarks"]
                if "backend" in benchmark["extra_info"]
            ]
        else:
            entries = content if isinstance(content, list) else []
            found = [entry for entry in entries if isinstance(entry, dict) and "backend" in entry]
            found += [
                entry | {"weights": "trained", "seconds": entry["trained_seconds"]}
                for entry in found
                if entry.get("trained_seconds") is not None
            ]
        return [_Timing.model_validate(entry).model_dump() for entry in found]
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{path}: the timing field {problem['loc'][0]!r}: {problem['msg']}.") from error
    except (AttributeError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not as pytest-benchmark saves it. Run the benchmarks again.") from error


def speed_frame(timings: Iterable[Row]) -> pd.DataFrame:
    """One row per measurement. A file that is present twice counts once."""
    speed = pd.DataFrame(list(timings), columns=_FIELDS).drop_duplicates(ignore_index=True)
    speed[_TEXTS] = speed[_TEXTS].where(speed[_TEXTS].notna(), "")
    sizes = [name for name in WORKLOAD if name not in _TEXTS]
    speed = speed.astype({**dict.fromkeys(sizes, "Int64"), "seconds": float})
    return speed.assign(backend_label=backend_labels(speed))


def to_json(speed: pd.DataFrame) -> str:
    """In the form that `speed --json` has, one timing a line."""
    timings = [
        {name: v for name, v in row.items() if as_text(v)} for row in speed[_FIELDS].to_dict("records")
    ]
    return "[\n" + ",\n".join(map(json.dumps, timings)) + "\n]\n"


def medians(speed: pd.DataFrame) -> pd.DataFrame:
    """One row per workload and backend, with its time and its ratio to the fastest on that workload."""
    times = speed.groupby([*WORKLOAD, "backend_label"], dropna=False)["seconds"].median().reset_index()
    workloads = times.groupby(WORKLOAD, dropna=False)
    return times.assign(
        workload=workloads.ngroup(), ratio=times["seconds"] / workloads["seconds"].transform("min")
    )


def describe(settings: Any, names: Iterable[str]) -> str:
    texts = {HEADINGS.get(name, name): as_text(settings[name]) for name in names}
    return ", ".join(f"{name} {text}" for name, text in texts.items() if text)


def speed_table(speed: pd.DataFrame) -> Table:
    times = medians(speed)
    workloads = times.drop_duplicates("workload").set_index("workload")
    shown = [name for name in WORKLOAD if name == "operation" or workloads[name].nunique(dropna=False) > 1]
    keys = {
        HEADINGS.get(name, name): [as_text(value) or MISSING.text for value in workloads[name]]
        for name in shown
    }
    values = {}
    for backend in times.groupby("backend_label")["ratio"].median().sort_values(kind="stable").index:
        own = times[times["backend_label"] == backend]
        cells = {
            workload: Cell(number(1e3 * seconds), f"{number(ratio)}×")
            for workload, seconds, ratio in zip(own["workload"], own["seconds"], own["ratio"], strict=True)
        }
        values[backend] = [cells.get(workload, MISSING) for workload in workloads.index]
    notes = ["Median milliseconds, and the ratio to the fastest in the row. A dash was not measured."]
    if len(times) < len(speed):
        notes.append("Where a cell was measured more than once, it has the median of those times.")
    if shared := describe(workloads.iloc[0], [name for name in WORKLOAD if name not in shown]):
        notes.append(f"In every row: {shared}.")
    return Table("Speed", keys, values, notes)
