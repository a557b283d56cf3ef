"""From rows as they were read to a labelled DataFrame with one row for each run."""

from collections import defaultdict
from collections.abc import Sequence

import pandas as pd

from nram_bench.analysis.columns import SCORES
from nram_bench.analysis.groups import sort_by
from nram_bench.analysis.labels import label_runs, list_suites
from nram_bench.analysis.paper import TABLE_1
from nram_bench.analysis.runs import Run, build_frame
from nram_bench.storage.identity import digest

_IDENTITY = [
    *("key", "seed", "protocol", "task", "task_key", "method", "method_version", "recipe_key"),
    *("backend", "backend_key", "mode", "dtype", "device", "start_key", "stopped_early", "saw_description"),
]


def merge_runs(rows: Sequence[Run]) -> tuple[pd.DataFrame, int]:
    """The distinct runs in the tables' order, and the number of those whose copies differ in outcome."""
    runs = build_frame(rows)
    runs = runs.assign(aliases=_collect_aliases(runs), method_version=_find_method_versions(runs))
    outcomes = runs[[*_IDENTITY, "status", *SCORES]].drop_duplicates()
    differing = len(outcomes.loc[outcomes.duplicated(_IDENTITY), _IDENTITY].drop_duplicates())
    # A retry replaces a failure. Then the fuller or earlier copy wins, whatever its scores.
    preference = {
        "failed": runs["status"] == "failed",
        "less tested": -runs["extrapolation_examples"],
        "finished": runs["finished"],
        "no record": runs["source"] == "",
        "no model": runs["model"] == "",
        "other name": runs["recipe"] != "default",
        "seconds": runs["seconds"],
    }
    distinct = sort_by(runs, preference).drop_duplicates(_IDENTITY)
    return _sort_runs(label_runs(distinct)), differing


def _collect_aliases(runs: pd.DataFrame) -> pd.Series:
    """The other names under which each run's recipe was run on its task."""
    recipes = list(zip(runs["task"], runs["method"], runs["recipe_key"], strict=True))
    names: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for recipe, name, aliases in zip(recipes, runs["recipe"], runs["aliases"], strict=True):
        names[recipe] |= {name, *aliases}
    others = [
        tuple(sorted(names[recipe] - {name})) for recipe, name in zip(recipes, runs["recipe"], strict=True)
    ]
    return pd.Series(others, runs.index, dtype=object)


def _find_method_versions(runs: pd.DataFrame) -> pd.Series:
    """The method's key, with the hash of any file that it read and that was edited between these runs."""
    hashes = defaultdict(set)
    for key, files in zip(runs["method_key"], runs["files"], strict=True):
        for name, file_hash in files.items():
            hashes[key, name].add(file_hash)
    versions = []
    for key, files in zip(runs["method_key"], runs["files"], strict=True):
        edited = {name: file_hash for name, file_hash in files.items() if len(hashes[key, name]) > 1}
        versions.append(digest([key, edited]) if edited else key)
    return pd.Series(versions, runs.index, dtype=object)


def _sort_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """Tasks go by suite, and the default recipe comes before the others."""
    tasks = dict.fromkeys([*TABLE_1, *(task for tasks in list_suites().values() for task in tasks)])
    order = {
        "suite": runs["task_label"].map({task: place for place, task in enumerate(tasks)}),
        **{name: runs[name] for name in ("task_label", "protocol", "backend_label")},
        "unusual": [not label.startswith("default") for label in runs["recipe_label"]],
        **{name: runs[name] for name in ("recipe_label", "method_label", "seed", "key")},
    }
    return sort_by(runs, order).reset_index(drop=True)
