"""What tables call a run's task, method, backend and recipe. Unlike things never share a label."""

import re
from collections.abc import Mapping, Sequence
from functools import cache

import pandas as pd

from nram_bench.analysis.columns import as_text
from nram_bench.analysis.runs import list_settings
from nram_bench.config.recipes import DEFAULT_METHOD
from nram_bench.errors import spelt_as
from nram_bench.registry import Registry
from nram_bench.storage.identity import built_in_task_key

SHORT_KEY = 6
LABELS = {name: f"{name}_label" for name in ("task", "backend", "recipe", "method")}
GROUP = (*LABELS.values(), "protocol", "mode", "dtype", "device", "recipe_key", "code")
"""Runs are counted together only if they agree in all of these."""
OTHER_TASKS = "other"  # In place of a suite.

_FIRST_SUITES = ("paper", "textbook")
_USUAL_MODES = ("", "eager", "fused", "jit")
_MOST_SETTINGS_IN_A_LABEL = 2
_SELF_EXPLANATORY = ("backend", "recipe", "method", "test")


@cache
def list_suites() -> dict[str, list[str]]:
    """The built-in tasks of each suite, with the suites in the tables' order."""
    suites: dict[str, list[str]] = {suite: [] for suite in _FIRST_SUITES}
    for name in Registry.built_in("task"):
        for suite in Registry.load_built_in("task", name).suites[:1]:
            suites.setdefault(suite, []).append(name)
    return suites


def is_built_in(kind: str, name: str, key: str) -> bool:
    return key == built_in_task_key(name) if kind == "task" else bool(re.fullmatch(r"r\d+", key))


def is_default(runs: pd.DataFrame) -> pd.Series:
    """Which runs had the recipe that `run` takes when none is named: the task's own, or else the method's."""
    names = zip(runs["recipe"], runs["aliases"], strict=True)
    own = pd.Series(["default" in (name, *aliases) for name, aliases in names], runs.index, dtype=bool)
    general = (runs["method"] == DEFAULT_METHOD) & (runs["recipe"] == DEFAULT_METHOD) & (runs["protocol"] > 1)
    return own | (general & ~own.groupby([runs["task_label"], runs["protocol"]]).transform("any"))


def label_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """Add the columns of GROUP, and each task's `suite`."""
    runs = runs.assign(
        task_label=_label_plugins("task", runs["task"], runs["task_key"]),
        method_label=_label_plugins("method", runs["method"], runs["method_version"]),
        backend_label=label_backends(runs, _label_plugins("backend", runs["backend"], runs["backend_key"])),
        # A sweep's keys start with a hash that covers the task and every plug-in.
        code=runs["key"].str.extract(r"^([0-9a-f]{16})-\d+$", expand=False).fillna(""),
    )
    runs["recipe_label"] = _label_recipes(runs)
    runs["recipe_label"] += _mark_namesakes_by_task(runs)
    # Rows with the same labels may yet differ in a plug-in's source, as in a gate's.
    codes = runs.groupby([name for name in GROUP if name != "code"])["code"].transform("nunique")
    runs["recipe_label"] += (" @" + runs["code"].str[:SHORT_KEY]).where(codes > 1, "")
    suite_of = {task: suite for suite, tasks in list_suites().items() for task in tasks}
    # The label of a task of one's own differs from every built-in name.
    runs["suite"] = runs["task_label"].map(lambda label: suite_of.get(label, OTHER_TASKS))
    return runs


def _label_plugins(kind: str, names: pd.Series, keys: pd.Series) -> list[str]:
    """Someone's own has "@" and its key if its name is shared. Ours has its revision if there are several."""
    pairs = list(zip(names, keys, strict=True))
    plugins = pd.DataFrame(set(pairs), columns=["name", "key"])
    plugins["built_in"] = [is_built_in(kind, name, key) for name, key in plugins.to_numpy()]
    plugins["versions"] = plugins.groupby(["name", "built_in"])["key"].transform("size")
    labels = {}
    for name, key, built_in, versions in plugins.itertuples(index=False):
        if built_in:
            labels[name, key] = f"{name} {key}" if versions > 1 else name
        elif versions > 1 or spelt_as(name, Registry.built_in(kind)):
            labels[name, key] = f"{name} @{key[:SHORT_KEY]}"
        else:
            labels[name, key] = name
    return [labels[pair] for pair in pairs]


def label_backends(rows: pd.DataFrame, labels: Sequence[str]) -> list[str]:
    """Add to each label whatever is unusual about how the backend ran, or tells two of its uses apart."""
    varies = rows.groupby("backend")[["mode", "dtype"]].nunique() > 1
    modes_vary = varies["mode"].to_dict()
    dtypes_vary = varies["dtype"].to_dict()
    described = []
    uses = rows[["backend", "mode", "device", "dtype"]].to_numpy()
    for label, (name, mode, device, dtype) in zip(labels, uses, strict=True):
        if mode and (modes_vary[name] or mode not in _USUAL_MODES):
            label = f"{name}:{mode}{label.removeprefix(name)}"
        if device not in ("", "cpu"):
            label += f" {device}"
        if dtype and dtypes_vary[name]:
            label += f" {dtype}"
        described.append(label)
    return described


def _label_recipes(runs: pd.DataFrame) -> list[str]:
    """Give each recipe all of its names, and say what help a run had."""
    labels = []
    columns = ["recipe", "aliases", "start_key", "start_task", "stopped_early", "saw_description"]
    for recipe, aliases, start_key, start_task, stopped_early, saw_description in runs[columns].to_numpy():
        names = sorted([recipe, *aliases], key=lambda name: (name != "default", name))
        marks = []
        if start_key:
            marks.append(" ".join(f"from {start_task} {start_key[:SHORT_KEY]}".split()))
        if stopped_early:
            marks.append("stopped early")
        if saw_description:
            marks.append("saw the description")
        labels.append(" = ".join(names) + (f" ({', '.join(marks)})" if marks else ""))
    return labels


def _mark_namesakes_by_task(runs: pd.DataFrame) -> list[str]:
    """Tell recipes of one name apart on each task. One keeps its mark where it has no namesake."""
    has_namesake = runs.groupby(["task", "method", "recipe_label"])["recipe_key"].transform("nunique") > 1
    recipes = runs[has_namesake]
    by_task = {}
    anywhere: dict[tuple[object, ...], str] = {}
    for (task, method, label), namesakes in recipes.groupby(["task", "method", "recipe_label"]):
        for key, mark in mark_namesakes(namesakes).items():
            by_task[task, method, label, key] = mark
            anywhere.setdefault((method, label, key), mark)
    identities = runs[["task", "method", "recipe_label", "recipe_key"]].itertuples(index=False, name=None)
    return [by_task.get(identity) or anywhere.get(identity[1:], "") for identity in identities]


def mark_namesakes(runs: pd.DataFrame) -> dict[str, str]:
    """A mark for each recipe's key: the settings in which the recipes differ or, past a few, the key."""
    recipes = runs.drop_duplicates("recipe_key").set_index("recipe_key")
    names = list_settings(recipes)
    texts = [list(map(as_text, values)) for values in recipes[names].to_numpy(object)]
    differing = [place for place, column in enumerate(zip(*texts, strict=True)) if len(set(column)) > 1]
    marks = {}
    for key, values in zip(recipes.index, texts, strict=True):
        marks[key] = f" ({', '.join(names[place] + '=' + (values[place] or 'none') for place in differing)})"
    if len(differing) <= _MOST_SETTINGS_IN_A_LABEL and len(set(marks.values())) == len(marks):
        return marks
    length = SHORT_KEY if len({key[:SHORT_KEY] for key in marks}) == len(marks) else None
    return {key: f" #{key[:length]}" for key in marks}


def label_contenders(rows: Sequence[Mapping[str, str]], always: Sequence[str] = ("recipe",)) -> list[str]:
    """Name each row by `always`, and by whatever else, besides its task, tells it from the others."""
    varying = {heading for row in rows for heading in row if row[heading] != rows[0][heading]}
    telling = {*always, *varying} - {"task"}
    labels = []
    for row in rows:
        headings = [heading for heading in row if heading in telling]
        if "method" in headings and row["method"] == row["recipe"]:
            headings.remove("method")
        parts = [row[each] if each in _SELF_EXPLANATORY else f"{each} {row[each]}" for each in headings]
        labels.append(", ".join(parts))
    return labels
