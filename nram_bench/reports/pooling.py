"""Which rows are one run, which runs are counted together, and which of them stands for the rest."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from nram_bench.reports.published_figures import TABLE_1
from nram_bench.reports.rows import (
    COLUMNS,
    COSTS,
    SCORES,
    Row,
    as_text,
    settings_of,
    unpack_aliases,
    unpack_validation,
)
from nram_bench.reports.statistics import wilson

POOL = ["task", "protocol", "backend", "mode", "dtype", "device", "recipe_key", "method", "code"]
"""Runs are counted together only if they agree in all of these."""

# A sweep's keys start with a hash that covers the source code of the task and the plug-ins.
_SWEEP_KEY = re.compile(r"([0-9a-f]{16})-\d+")
_USUAL_MODES, _USUAL_DEVICE = ("eager", "fused"), "cpu"
_MOST_SETTINGS_IN_A_LABEL = 2
SHORT_KEY = 6


def frame_of(rows: Iterable[Row]) -> tuple[pd.DataFrame, list[str]]:
    """One row per run, labelled and in the tables' order, and what a reader should know about them."""
    copies: dict[tuple[Any, ...], list[Row]] = defaultdict(list)
    names: dict[tuple[str, str], set[str]] = defaultdict(set)
    for row in rows:
        row["code"] = match[1] if (match := _SWEEP_KEY.fullmatch(row["key"])) else ""
        copies[row["key"], row["seed"], *(row[column] for column in POOL)].append(row)
        names[row["task"], row["recipe_key"]] |= {row["recipe"], *unpack_aliases(row["aliases"] or "")}
    kept = [min(same, key=_preference) for same in copies.values()]
    for row in kept:
        every = sorted(names[row["task"], row["recipe_key"]], key=lambda name: (name != "default", name))
        others = [name for name in every if name != row["recipe"]]
        row |= {"aliases": json.dumps(others) if others else "", "recipe_label": " = ".join(every)}
    settings = sorted({name for row in kept for name in row if "." in name})
    runs = pd.DataFrame(kept, columns=[*COLUMNS, *settings, "source", "code", "recipe_label"])
    texts = ["source", *(name for name, kind in COLUMNS.items() if kind is str)]
    runs[texts] = runs[texts].where(runs[texts].notna(), "")
    runs = runs.astype({"fit": bool, "solved": bool, "robust": "boolean"})
    runs = runs.assign(recipe_label=_recipe_labels(runs), backend_label=backend_labels(runs))
    notes = _caveats(copies.values(), runs)
    edited = runs.groupby([name for name in POOL if name != "code"])["code"].transform("nunique") > 1
    if edited.any():
        runs.loc[edited, "recipe_label"] += " @" + runs.loc[edited, "code"].str[:SHORT_KEY]
        notes.append("Rows that differ after “@” ran different source code for the task or a plug-in.")
    return _in_order(runs), notes


def backend_labels(frame: pd.DataFrame) -> list[str]:
    """The backend's name, with whatever is unusual about how it ran or tells two of its uses apart."""
    several = frame.groupby("backend")[["mode", "dtype"]].transform("nunique") > 1
    mode = frame["mode"].where(several["mode"] | ~frame["mode"].isin(_USUAL_MODES), "")
    device = frame["device"].where(frame["device"] != _USUAL_DEVICE, "")
    dtype = frame["dtype"].where(several["dtype"], "")
    return [
        " ".join(filter(None, [f"{name}:{mode}" if mode else name, *rest]))
        for name, mode, *rest in zip(frame["backend"], mode, device, dtype, strict=True)
    ]


def pool_numbers(runs: pd.DataFrame, by: Sequence[str] = ()) -> "pd.Series[int]":
    """For each run, its row in `summarise`."""
    keys = [runs[name].map(as_text) for name in by] + [runs[name] for name in POOL]
    order = runs.sort_values(list(by), kind="stable", key=_sortable).index if by else runs.index
    return runs.loc[order].groupby(keys, sort=False).ngroup().reindex(runs.index)


def summarise(runs: pd.DataFrame, by: Sequence[str] = ()) -> pd.DataFrame:
    """One row per pool: counts with their intervals, all that was spent, and the settings."""
    numbers = pool_numbers(runs, by)
    groups = runs.assign(failed=runs["status"] == "failed").groupby(numbers)
    totals = groups[["failed", *SCORES, *COSTS, "compile_seconds", "test_seconds"]].sum()
    shared = list(dict.fromkeys([*POOL, "backend_label", "recipe_label", *by, *settings_of(runs)]))
    firsts = runs[shared].set_axis(pd.Index(numbers))[~numbers.duplicated().to_numpy()].sort_index()
    pools = pd.concat([firsts, groups.size().rename("runs"), totals], axis=1)
    pools["robust"] = pools["robust"].astype("Int64").where(groups["robust"].count() > 0)
    for score in SCORES:
        pairs = zip(pools[score], pools["runs"], strict=True)
        bounds = [(None, None) if pd.isna(k) else wilson(k, n) for k, n in pairs]
        columns = [f"{score}_low", f"{score}_high"]
        pools[columns] = pd.DataFrame(bounds, pools.index, columns, dtype=float)
    ranked = numbers[by_validation(runs).index].drop_duplicates()
    return pools.assign(chosen=pd.Series(ranked.index, ranked.to_numpy(), dtype="Int64"))


def by_validation(runs: pd.DataFrame) -> pd.DataFrame:
    """The finished runs, best on validation first, then by seed. No test score takes part."""
    finished = runs[runs["status"] == "finished"]
    # A set that a model never met counts as all wrong, as it does within a run.
    ranks = [
        ([*unpack_validation(errors), 1.0], seed)
        for errors, seed in zip(finished["validation"], finished["seed"], strict=True)
    ]
    return finished.iloc[sorted(range(len(ranks)), key=ranks.__getitem__)]


def names_of(run: Any) -> list[str]:
    """Every name under which this run's recipe was run."""
    return [run["recipe"], *unpack_aliases(run["aliases"])]


def featured(runs: pd.DataFrame) -> list[Any]:
    """For each task, the run whose model is published: one validated as robust, then the default recipe's."""
    chosen = []
    for _, of_task in runs.groupby("task", sort=False):
        ranked = by_validation(of_task[of_task["protocol"] == of_task["protocol"].max()])
        needed = ranked.filter(["recipe", "aliases", "validation", "validation.robust"]).to_dict("records")
        ranks = [(not _validated_as_robust(run), "default" not in names_of(run)) for run in needed]
        if ranks:
            chosen.append(ranked.iloc[ranks.index(min(ranks))])
    return chosen


def _validated_as_robust(run: Any) -> bool:
    errors = unpack_validation(run["validation"])
    return as_text(run.get("validation.robust")) == "true" and bool(errors) and not any(errors)


def _preference(row: Row) -> tuple[Any, ...]:
    """A retry replaces a failure. Then the fuller copy wins, whatever its scores and the order of reading."""
    return (
        row["status"] == "failed",
        -row["extrapolation_examples"],
        not row.get("source"),
        row["finished"] or "",
        not row["model"],
        row["recipe"] != "default",
        row["seconds"],
    )


def _caveats(copies: Iterable[list[Row]], runs: pd.DataFrame) -> list[str]:
    notes = []
    differing = sum(
        len({(row["status"], *(row[score] for score in SCORES)) for row in same}) > 1 for same in copies
    )
    if differing:
        notes.append(f"Runs whose copies differ in outcome: {differing:,}. Each counts once.")
    if repeated := runs.duplicated([*POOL, "seed"]).sum():
        notes.append(f"Runs that repeat a seed of their row under another key: {repeated:,}. All count.")
    if mixed := (runs.groupby(POOL)[["cpu", "threads"]].nunique() > 1).any(axis=1).sum():
        notes.append(f"Rows whose seconds come from several processors or thread counts: {mixed:,}.")
    return notes


def _recipe_labels(runs: pd.DataFrame) -> list[str]:
    """Recipes that share a name get the settings in which they differ or, past a few, their keys."""
    recipes = runs.drop_duplicates(["task", "recipe_key"])
    labels: dict[tuple[Any, str], str] = {}
    for (task, name), namesakes in recipes.groupby(["task", "recipe_label"]):
        keys, marks = list(namesakes["recipe_key"]), [""]
        if len(keys) > 1:
            settings = namesakes[settings_of(runs)].map(as_text).replace("", "none")
            differing = settings.loc[:, settings.nunique() > 1]
            marks = [
                f" ({', '.join(f'{setting}={value}' for setting, value in recipe.items())})"
                for _, recipe in differing.iterrows()
            ]
            if differing.shape[1] > _MOST_SETTINGS_IN_A_LABEL or len(set(marks)) < len(keys):
                length = SHORT_KEY if len({key[:SHORT_KEY] for key in keys}) == len(keys) else None
                marks = [f" #{key[:length]}" for key in keys]
        labels |= {(task, key): f"{name}{mark}" for key, mark in zip(keys, marks, strict=True)}
    return [labels[pair] for pair in zip(runs["task"], runs["recipe_key"], strict=True)]


def _in_order(runs: pd.DataFrame) -> pd.DataFrame:
    """The paper's tasks come first, in its order, and the default recipe before the others."""
    places = {task: place for place, task in enumerate(TABLE_1)}
    extra: dict[str, Any] = {
        "place": [places.get(task, len(places)) for task in runs["task"]],
        "other": [not label.startswith("default") for label in runs["recipe_label"]],
    }
    order = ["place", "task", "protocol", "backend_label", "other", "recipe_label", "method", "seed", "key"]
    return runs.assign(**extra).sort_values(order, ignore_index=True).drop(columns=list(extra))


def _sortable(column: "pd.Series[Any]") -> "pd.Series[Any]":
    return column if pd.api.types.is_numeric_dtype(column) else column.map(as_text)
