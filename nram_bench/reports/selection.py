"""Picking runs by their settings, as people type them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from nram_bench.analysis.results import Results
from nram_bench.errors import InputError, plain, unknown_name
from nram_bench.registry import Registry
from nram_bench.reports.labels import SHORT_KEY, full_label
from nram_bench.reports.pools import POOL
from nram_bench.reports.rows import KEYS, as_text, names_of

_MOST_VALUES_SHOWN = 8
# Picking runs by anything else, such as a score or a seed, changes the rates, so the tables say so.
_WHOLE_ROWS = ("task", "backend", "recipe", "method", *POOL, *KEYS)


def column_named(name: str, columns: Iterable[str]) -> str:
    """A setting may go without its section, if no other section has it."""
    known = list(dict.fromkeys(columns))
    matches = [column for column in known if plain(column) == plain(name)] or [
        column for column in known if plain(column).endswith(f".{plain(name)}")
    ]
    if len(matches) > 1:
        raise InputError(f"{name!r} could be {' or '.join(matches)}. Give it in full.")
    if not matches:
        raise unknown_name("column", name, known)
    return matches[0]


def parse_condition(text: str) -> tuple[str, list[str]]:
    name, equals, values = text.partition("=")
    if not equals or not name.strip():
        raise InputError(f"{text!r} is not a condition. Write KEY=VALUE, as in optimizer.learning_rate=0.01.")
    # A comma inside brackets belongs to a list.
    return name.strip(), [value.strip() for value in re.split(r",(?![^\[]*\])", values)]


def select(results: Results, name: str, values: Sequence[str]) -> Results:
    """The runs and timings that have one of these values. Those without such a column are all kept."""
    frames = {"runs": results.runs, "speed": results.speed}
    frames = {kind: frame for kind, frame in frames.items() if not frame.empty}
    column = column_named(name, (column for frame in frames.values() for column in frame.columns))
    frames = {kind: frame for kind, frame in frames.items() if column in frame}
    if len(frames) > 1 and not any(map(as_text, results.speed[column])):
        del frames["speed"]  # Timings of the standard workload have no task or recipe.
    masks = [{kind: _matches(frame, column, value) for kind, frame in frames.items()} for value in values]
    for value, found in zip(values, masks, strict=True):
        if not any(map(any, found.values())):
            present = sorted({as_text(each) for frame in frames.values() for each in frame[column]})
            listed = ", ".join(present[:_MOST_VALUES_SHOWN]) + ", ..." * (len(present) > _MOST_VALUES_SHOWN)
            raise InputError(f"Nothing has {column} {value!r}. Present: {listed}.")
    kept: dict[str, Any] = {kind: frames[kind][np.any([m[kind] for m in masks], axis=0)] for kind in frames}
    if "runs" in frames and column not in _WHOLE_ROWS and "." not in column:
        kept["notes"] = (*results.notes, f"Only runs with {column} {' or '.join(values)} are counted.")
    return replace(results, **kept)


def recipe_names(results: Results, options: Iterable[str] | None) -> list[str]:
    """Commas separate recipes, unless they are part of one's name."""
    return [
        name.strip()
        for option in options or ()
        for name in ([option] if any(_matches(results.runs, "recipe", option)) else option.split(","))
        if name.strip()
    ]


def with_recipe(runs: Sequence[Any], name: str) -> list[bool]:
    """By any of its names, its label or its key. Letter case counts only if two names differ in it alone."""
    name = name.strip()
    spellings = [[*names_of(run), run["recipe_label"], full_label(run)] for run in runs]
    key = name.removeprefix("#").lower()
    exact = [name in each for each in spellings]
    loose = [name.casefold() in map(str.casefold, each) for each in spellings]
    by_key = [len(key) >= SHORT_KEY and run["recipe_key"].startswith(key) for run in runs]
    return next(filter(any, [exact, loose]), by_key)


def _matches(frame: pd.DataFrame, column: str, value: str) -> list[bool]:
    if column == "recipe" and "recipe_key" in frame:
        return with_recipe(frame.filter(regex="^recipe|^aliases|_label$").to_dict("records"), value)
    cells = frame[column]
    if column == "task" and value not in set(cells) and (suite := Registry().suite(value)) != [value]:
        return list(cells.isin(suite))
    if column == "backend" and ":" in value:
        cells = cells + ":" + frame["mode"]
    elif " " in value and f"{column}_label" in frame:
        cells = cells.where(frame[f"{column}_label"] != value, value)
    return [_comparable(as_text(cell)) == _comparable(value) for cell in cells]


def _comparable(text: str) -> tuple[float | str, ...]:
    """The same for 1e-3 and 0.001, for ListK and list_k, and for a list however it is written."""

    def word(part: str) -> float | str:
        try:
            return float(part)
        except ValueError:
            return plain(part)

    return tuple(map(word, re.findall(r"""[^\s,\[\]"']+""", text)))
