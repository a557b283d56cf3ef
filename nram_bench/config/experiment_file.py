"""Experiment files: a sweep written as TOML."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from nram_bench.config.documents import read_toml
from nram_bench.config.merging import Overrides
from nram_bench.config.recipes import FileSettings, RecipeLike, is_file_name
from nram_bench.config.seeds import parse_seeds
from nram_bench.errors import InputError, about, plain, shown, unknown_name
from nram_bench.published import model_file
from nram_bench.registry import Registry, relative_to

_NAME_LISTS = ("tasks", "methods", "backends", "recipes")
_SHARED_KEYS = (*_NAME_LISTS, "seeds", "updates", "seconds", "set", "start", "extrapolate")


@dataclass(frozen=True)
class Block:
    """Every combination of these."""

    tasks: Sequence[Any] = ()
    backends: Sequence[Any] = ("numba",)
    recipes: Sequence[RecipeLike] = ("default",)
    methods: Sequence[Any] = (None,)  # None for the recipe's own.
    seeds: Sequence[int] = (0,)
    overrides: Sequence[Overrides | FileSettings] = ()
    extrapolate: bool = False
    start: Any = None  # A model, or its file.
    name: str | None = None  # A label for the resulting recipe.


def read_experiment(path: Path) -> list[Block]:
    """One block for each [[runs]] table, or one for the whole file if it has none."""
    document = read_toml(path)
    with about(path):
        shared = _with_known_keys(document, (*_SHARED_KEYS, "runs"))
        defaults, tables = _block(shared, Block(), path, ""), shared.get("runs", [{}])
        if not tables or not isinstance(tables, list) or not all(isinstance(each, dict) for each in tables):
            raise InputError("Start each block of runs with a line [[runs]].")
    blocks = []
    for number, table in enumerate(tables, start=1):
        with about(f"{path}{(place := f', [[runs]] block {number}')}"):
            blocks.append(_block(_with_known_keys(table, (*_SHARED_KEYS, "name")), defaults, path, place))
    return blocks


def for_tasks(blocks: Sequence[Block], tasks: Sequence[Any], registry: Registry) -> list[Block]:
    """Blocks that list different tasks are narrowed to these. Otherwise these take their tasks' place."""
    if all(block.tasks == blocks[0].tasks for block in blocks):
        return [replace(block, tasks=tasks) for block in blocks]

    def by_name(given: Sequence[Any]) -> dict[str, Any]:
        return {registry.task(task).name: task for task in registry.tasks(given)}

    wanted = by_name(tasks)
    listed = [by_name(block.tasks) or wanted for block in blocks]
    known = sorted({name for names in listed for name in names})
    if absent := wanted.keys() - known:
        raise InputError(f"The experiment has no runs of {min(absent)!r}. It has: {', '.join(known)}.")
    narrowed = [[wanted[name] for name in names if name in wanted] for names in listed]
    return [replace(block, tasks=own) for block, own in zip(blocks, narrowed, strict=True) if own]


def _with_known_keys(table: Mapping[str, Any], known: Sequence[str]) -> dict[str, Any]:
    spellings = {key.removesuffix("s"): key for key in known}
    values = {}
    for written, value in table.items():
        key = spellings.get(plain(written).removesuffix("s"))
        if key is None:
            advice = "A recipe's settings go under set, and a recipe file goes to --recipe."
            raise InputError(f"{unknown_name('key', written, known)} {advice}")
        if key in values:
            raise InputError(f"{key} is given twice. Keep one.")
        values[key] = value
    return values


def _block(values: Mapping[str, Any], defaults: Block, file: Path, place: str) -> Block:
    fields = {key: values[key] for key in ("extrapolate", "name") if key in values}
    for key in values.keys() & _NAME_LISTS:
        fields[key] = [
            file.parent / Path(name).expanduser()
            if key == "recipes" and is_file_name(name)
            else relative_to(file.parent, name)
            for name in _names(key, values[key])
        ]
    if "seeds" in values:
        fields["seeds"] = parse_seeds(values["seeds"])
    if "start" in values:
        if not isinstance(values["start"], str):
            raise InputError(f"start is the path of one model file, not {shown(values['start'])}.")
        fields["start"] = file.parent / model_file(values["start"].strip()).expanduser()
    if not isinstance(values.get("extrapolate", False), bool):
        raise InputError(f"extrapolate is true or false, without quotes, not {shown(values['extrapolate'])}.")
    budget = {f"budget.{key}": values[key] for key in ("updates", "seconds") if key in values}
    overrides = [
        FileSettings(each, f"{file}{place}", file.parent) for each in (values.get("set", ()), budget)
    ]
    return replace(defaults, **fields, overrides=[*defaults.overrides, *overrides])


def _names(key: str, value: Any) -> list[str]:
    items = value if isinstance(value, list) else [value]
    if all(isinstance(item, str) for item in items):
        names = [name.strip() for item in items for name in item.split(",") if name.strip()]
        if names:
            return names
    raise InputError(f"{key} must be a name or a list of names, not {shown(value)}.")
