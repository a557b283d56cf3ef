"""Picking runs by their settings, as people type them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

import pandas as pd

from nram_bench.analysis.columns import COLUMNS, as_text
from nram_bench.analysis.labels import GROUP, LABELS, SHORT_KEY, is_default
from nram_bench.analysis.results import Results
from nram_bench.analysis.runs import list_settings, pack_column
from nram_bench.errors import InputError, plain, unknown_name
from nram_bench.registry import Registry

_MOST_VALUES_SHOWN = 8
# Picking runs by anything else, such as a score or a seed, changes the rates, so the tables say so.
_WHOLE_ROWS = (*LABELS, *GROUP, "task_key", "method_key", "backend_key")


def list_run_columns(runs: pd.DataFrame) -> list[str]:
    """The columns that a user may name."""
    return [*COLUMNS, *list_settings(runs), *LABELS.values()]


def find_column(name: str, columns: Iterable[str]) -> str:
    """The column that a name stands for. A setting may go without its section, if no other section has it."""
    known = list(dict.fromkeys(columns))
    matches = [column for column in known if plain(column) == plain(name)]
    if not matches:
        matches = [column for column in known if plain(column).endswith(f".{plain(name)}")]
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
    """Keep the runs and timings that have one of these values. Those without such a column are all kept."""
    run_columns = list_run_columns(results.frame) if len(results.frame) else []
    speed_columns = list(results.speed.columns) if len(results.speed) else []
    column = find_column(name, [*run_columns, *speed_columns])
    frames = {}
    if column in run_columns:
        frames["frame"] = results.frame
    # Timings of the standard workload have no task or recipe.
    if column in speed_columns and (not frames or any(map(as_text, results.speed[column]))):
        frames["speed"] = results.speed

    kept = {kind: pd.Series(False, frame.index) for kind, frame in frames.items()}
    for value in values:
        matches = {kind: _match(frame, column, value) for kind, frame in frames.items()}
        if not any(each.any() for each in matches.values()):
            raise InputError(
                f"Nothing has {column} {value!r}. Present: {_list_values(frames.values(), column)}."
            )
        kept = {kind: kept[kind] | matches[kind] for kind in frames}

    remarks = results.remarks
    if "frame" in frames and column not in _WHOLE_ROWS and "." not in column:
        remarks += (f"Only runs with {column} {' or '.join(values)} are counted.",)
    runs = results.frame[kept["frame"]] if "frame" in kept else results.frame
    speed = results.speed[kept["speed"]] if "speed" in kept else results.speed
    return replace(results, frame=runs, speed=speed, remarks=remarks)


def split_recipe_names(results: Results, options: Iterable[str]) -> list[str]:
    """Commas separate recipes, unless they are part of one's name."""
    names = []
    for option in options:
        names += [option] if match_recipe(results.frame, option).any() else option.split(",")
    return [name.strip() for name in names if name.strip()]


def match_recipe(runs: pd.DataFrame, name: str) -> pd.Series:
    """Match by any of a recipe's names, its label or its key. Case counts only if it tells two apart."""
    name = name.strip()
    if name == "default":
        return is_default(runs)
    columns = runs[["recipe", "aliases", "recipe_label", "method_label"]].to_numpy()
    spellings = [[own, *aliases, label, f"{label} ({method})"] for own, aliases, label, method in columns]
    matches = [name in each for each in spellings]
    if not any(matches):
        matches = [name.casefold() in map(str.casefold, each) for each in spellings]
    key = name.removeprefix("#").lower()
    if not any(matches) and len(key) >= SHORT_KEY:
        matches = [each.startswith(key) for each in runs["recipe_key"]]
    return pd.Series(matches, runs.index, dtype=bool)


def _match(frame: pd.DataFrame, column: str, value: str) -> pd.Series:
    if column == "recipe" and "recipe_key" in frame:
        return match_recipe(frame, value)
    cells = pack_column(frame, column)
    if column == "task" and value not in set(cells):
        suite = Registry().suite(value)
        if suite != [value]:
            return cells.isin(suite)
    if column == "backend" and ":" in value:
        cells = cells + ":" + frame["mode"]
    elif " " in value and f"{column}_label" in frame:
        cells = cells.where(frame[f"{column}_label"] != value, value)
    wanted = _split_value(value)
    return pd.Series([_split_value(as_text(cell)) == wanted for cell in cells], frame.index)


def _split_value(text: str) -> tuple[float | str, ...]:
    """The same for 1e-3 and 0.001, for ListK and list_k, and for a list however it is written."""

    def parse_word(word: str) -> float | str:
        try:
            return float(word)
        except ValueError:
            return plain(word)

    return tuple(map(parse_word, re.findall(r"""[^\s,\[\]"']+""", text)))


def _list_values(frames: Iterable[pd.DataFrame], column: str) -> str:
    present = sorted({as_text(cell) for frame in frames for cell in pack_column(frame, column)})
    more = ["..."] if len(present) > _MOST_VALUES_SHOWN else []
    return ", ".join([*present[:_MOST_VALUES_SHOWN], *more])
