"""Speed measurements, from JSON to a DataFrame."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from pydantic import BaseModel, Field, ValidationError

from nram_bench.analysis.columns import as_text
from nram_bench.analysis.labels import label_backends
from nram_bench.errors import InputError

_Size = Annotated[int, Field(ge=0, lt=2**53)] | None


class _Timing(BaseModel):
    operation: str = "gradient"
    memory_size: _Size = None
    steps: _Size = None
    batch: _Size = None
    controller: str = ""
    threads: _Size = None
    weights: str = ""
    task: str = ""
    recipe: str = ""
    cpu: str = ""
    backend: str
    mode: str = ""
    device: str = ""
    accelerator: str = ""
    dtype: str = ""
    seconds: float = Field(gt=0, allow_inf_nan=False)


_FIELDS = list(_Timing.model_fields)
WORKLOAD = _FIELDS[: _FIELDS.index("backend")]
"""Times are compared only if they agree in all of these."""
HEADINGS = {"memory_size": "M", "steps": "T"}


def read_timings(path: Path) -> Iterator[dict[str, Any]]:
    return parse_timings(json.loads(path.read_text(encoding="utf-8-sig")), path)


def parse_timings(content: Any, path: Path) -> Iterator[dict[str, Any]]:
    """Yield the timings from pytest-benchmark or `speed --json`. Any other JSON has none."""
    entries = content if isinstance(content, list) else _list_benchmarks(content)
    for entry in filter(_is_ours, entries):
        given = {name: value for name, value in entry.items() if value is not None}
        try:
            yield vars(_Timing(**given))
            if "trained_seconds" in given:
                yield vars(
                    _Timing.model_validate(
                        given | {"weights": "trained", "seconds": given["trained_seconds"]}
                    )
                )
        except ValidationError as error:
            problem = error.errors()[0]
            raise InputError(f"{path}: the timing field {problem['loc'][0]!r}: {problem['msg']}.") from error


def build_speed_frame(timings: list[dict[str, Any]]) -> pd.DataFrame:
    """One row per measurement. A file that is present twice counts once."""
    sizes = [name for name, field in _Timing.model_fields.items() if field.default is None]
    speed = pd.DataFrame(timings, columns=_FIELDS).drop_duplicates(ignore_index=True)
    speed = speed.astype(dict.fromkeys(sizes, "Int64") | {"seconds": "float"})
    labels = zip(label_backends(speed, list(speed["backend"])), speed["accelerator"], strict=True)
    # Two GPUs are two columns.
    return speed.assign(backend_label=[f"{label} ({gpu})" if gpu else label for label, gpu in labels])


def format_timings(speed: pd.DataFrame) -> str:
    """Write timings as `speed --json` does, one a line."""
    return "[\n" + ",\n".join(list_timings(speed)) + "\n]\n"


def list_timings(speed: pd.DataFrame) -> list[str]:
    """Each timing as JSON."""
    rows = speed[_FIELDS].to_dict("records")
    return [json.dumps({name: value for name, value in row.items() if as_text(value)}) for row in rows]


def find_medians(speed: pd.DataFrame) -> pd.DataFrame:
    """One row per workload and backend, with its time and its ratio to the fastest on that workload."""
    times = speed.groupby([*WORKLOAD, "backend_label"], dropna=False)["seconds"].median().reset_index()
    fastest = times.groupby(WORKLOAD, dropna=False)["seconds"].transform("min")
    return times.assign(ratio=times["seconds"] / fastest)


def describe_workload(timing: pd.Series, names: Iterable[str]) -> str:
    return ", ".join(f"{HEADINGS.get(name, name)} {timing[name]}" for name in names if as_text(timing[name]))


def _list_benchmarks(content: Any) -> list[dict[str, Any]]:
    benchmarks = _look_up(content, "benchmarks")
    if not isinstance(benchmarks, list):
        return []
    cpu = _look_up(content, "machine_info", "cpu", "brand_raw")
    return [
        {"cpu": cpu} | benchmark["extra_info"] | {"seconds": _look_up(benchmark, "stats", "median")}
        for benchmark in benchmarks
        if isinstance(_look_up(benchmark, "extra_info"), dict)
    ]


def _look_up(content: Any, *keys: str) -> Any:
    for key in keys:
        content = content.get(key) if isinstance(content, dict) else None
    return content


def _is_ours(entry: Any) -> bool:
    """Other tools time backends too, but do not name a workload as we do."""
    if not isinstance(entry, dict) or not {"backend", "seconds"} <= entry.keys():
        return False
    return "memory_size" in entry or {"operation", "threads"} <= entry.keys()
