"""Experiment files: a sweep written as TOML."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from nram_bench.config.documents import read_toml
from nram_bench.config.merging import Overrides
from nram_bench.config.recipes import FileSettings, RecipeLike, is_file_name
from nram_bench.config.seeds import parse_seeds
from nram_bench.errors import InputError, about, plain, shown, unknown_name
from nram_bench.examples.loading import is_source, load_task
from nram_bench.published import model_file
from nram_bench.registry import Registry, relative_to

_NAME_LISTS = ("tasks", "methods", "backends", "recipes")
_BUDGETS = ("updates", "seconds")
_SHARED_KEYS = (*_NAME_LISTS, *_BUDGETS, "tests", "seeds", "set", "start", "extrapolate")


@dataclass(frozen=True)
class Block:
    """The runs of every combination of these."""

    tasks: Sequence[Any] = ()
    backends: Sequence[Any] = (None,)  # None for the method's own, or else the default.
    recipes: Sequence[RecipeLike] = ("default",)
    methods: Sequence[Any] = (None,)  # None for the recipe's own.
    seeds: Sequence[int] = (0,)
    overrides: Sequence[Overrides | FileSettings] = ()  # Laid over each recipe in turn.
    extrapolate: bool = False
    start: Any = None  # A model, or its file.
    name: str | None = None  # A label for the resulting recipe.


def read_experiment(path: Path) -> list[Block]:
    """Read one block for each [[runs]] table, or one for the whole file if it has none."""
    document = read_toml(path)
    with about(path):
        shared = _respell_keys(document, (*_SHARED_KEYS, "runs"))
        defaults = _read_block(shared, Block(), path.parent, str(path))
        tables = shared.get("runs", [{}])
        if not tables or not isinstance(tables, list) or not all(isinstance(each, dict) for each in tables):
            raise InputError("Start each block of runs with a line [[runs]].")
    blocks = []
    for number, table in enumerate(tables, start=1):
        place = f"{path}, [[runs]] block {number}"
        with about(place):
            values = _respell_keys(table, (*_SHARED_KEYS, "name"))
            blocks.append(_read_block(values, defaults, path.parent, place))
    return blocks


def for_tasks(blocks: Sequence[Block], tasks: Sequence[Any], registry: Registry) -> list[Block]:
    """Narrow blocks that list different tasks to these. If all list the same, these take their place."""
    if all(block.tasks == blocks[0].tasks for block in blocks):
        return [replace(block, tasks=tasks) for block in blocks]

    def index_by_name(given: Sequence[Any]) -> dict[str, Any]:
        return {registry.task(task).name: task for task in registry.tasks(given)}

    listed = [index_by_name(block.tasks) for block in blocks]
    known = {name for own in listed for name in own}
    # The name of a file's task means something only within the experiment.
    wanted = {task: task for task in tasks if isinstance(task, str) and task in known}
    wanted |= index_by_name([task for task in tasks if not (isinstance(task, str) and task in known)])
    if all(listed) and (absent := wanted.keys() - known):
        raise InputError(
            f"The experiment has no runs of {min(absent)!r}. It has: {', '.join(sorted(known))}."
        )

    narrowed = []
    for block, own in zip(blocks, listed, strict=True):
        kept = [task for name, task in (own or wanted).items() if name in wanted]
        if kept:
            narrowed.append(replace(block, tasks=kept))
    return narrowed


def _respell_keys(table: Mapping[str, Any], known: Sequence[str]) -> dict[str, Any]:
    """Spell a table's keys as `known` does. Letter case and a plural's s do not matter."""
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


def _read_block(values: Mapping[str, Any], defaults: Block, folder: Path, place: str) -> Block:
    """Lay one table's keys over `defaults`. Its paths are relative to `folder`."""
    fields = {key: values[key] for key in ("extrapolate", "name") if key in values}
    if not isinstance(values.get("extrapolate", False), bool):
        raise InputError(f"extrapolate is true or false, without quotes, not {shown(values['extrapolate'])}.")
    for key in values.keys() & _NAME_LISTS:
        fields[key] = [_locate(key, name, folder) for name in _split_names(key, values[key], folder)]
    if "tests" in values:
        tests = [folder / Path(name).expanduser() for name in _split_names("tests", values["tests"], folder)]
        fields["tasks"] = _load_with_tests(fields.get("tasks", []), tests)
    if "seeds" in values:
        fields["seeds"] = parse_seeds(values["seeds"])
    if "start" in values:
        if not isinstance(values["start"], str):
            raise InputError(f"start is the path of one model file, not {shown(values['start'])}.")
        fields["start"] = folder / model_file(values["start"].strip()).expanduser()

    budget = {f"budget.{key}": values[key] for key in _BUDGETS if key in values}
    overrides = [FileSettings(values.get("set", ()), place, folder), FileSettings(budget, place, folder)]
    return replace(defaults, **fields, overrides=[*defaults.overrides, *overrides])


def _split_names(key: str, value: Any, folder: Path) -> list[str]:
    """Read a name or a list of names. Commas separate them, except within the name of a file that exists."""
    items = value if isinstance(value, list) else [value]
    names: list[str] = []
    if all(isinstance(item, str) for item in items):
        for item in items:
            names += [item] if os.path.isfile(folder / item) else item.split(",")
    names = [name.strip() for name in names if name.strip()]
    if not names:
        raise InputError(f"{key} must be a name or a list of names, not {shown(value)}.")
    return names


def _locate(key: str, name: str, folder: Path) -> str | Path:
    """Put a name that is a file's in `folder`."""
    if key == "recipes" and is_file_name(name):
        return folder / Path(name).expanduser()
    return relative_to(folder, name)


def _load_with_tests(sources: Sequence[str], tests: Sequence[Path]) -> list[Any]:
    if len(sources) != len(tests):
        raise InputError(
            f"Give a test file for each of the tasks beside them: {len(sources)}, not {len(tests)}."
        )
    for source in sources:
        if not is_source(source):
            raise InputError(f"A test file goes with a file of examples or a function, not {shown(source)}.")
    return [load_task(source, test) for source, test in zip(sources, tests, strict=True)]
