"""Finding a recipe by its name, file or dict, and resolving it with its overrides."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import tomli_w

from nram_bench.config import keys
from nram_bench.config.documents import read_toml
from nram_bench.config.merging import Overrides, Tables, get_value, merge, read_changes, set_value
from nram_bench.config.resolved import LONGEST_NAME, ResolvedRecipe, validate_recipe
from nram_bench.config.values import to_json
from nram_bench.errors import InputError, about, plain, shown, spelt_as, unknown_name
from nram_bench.registry import Registry, instance, relative_to
from nram_bench.task import Task

RecipeLike = str | PathLike[str] | Mapping[str, Any]

DEFAULT_METHOD = "gradient"
"""A recipe that names no method is for this one."""

_LIFTED_BY_SECONDS = frozenset({"budget.updates", "budget.attempts"})
_LONGEST_CHAIN = 8


class FileSettings(NamedTuple):
    """Overrides that stood in a file. Messages name `place`, and plug-ins' files are relative to `folder`."""

    overrides: Overrides
    place: str = ""
    folder: Path = Path()


class _Document(NamedTuple):
    """A recipe as it is written."""

    settings: FileSettings
    method: Any  # The one that it names, or whose recipe it is. Otherwise None.
    extends: Any  # The recipe that it lies over. None for its method's default.
    by_name: bool  # Its settings are then a task's or a method's choice, and not the user's.


def resolve_recipe(
    task: Task,
    registry: Registry,
    recipe: RecipeLike = "default",
    overrides: Sequence[Overrides | FileSettings] = (),
    method: Any = None,
) -> ResolvedRecipe:
    """Merge the method's default recipe, `recipe` and the overrides in that order, then validate."""
    chosen = None if method is None else registry.find("method", method)
    documents = _read_chain(recipe, task, registry, chosen)
    if method is None:
        method = next((each.method for each in reversed(documents) if each.method), DEFAULT_METHOD)
        chosen = registry.find("method", method)
    assert chosen is not None
    if not documents or documents[0].extends is None:
        documents = [*_read_default(chosen), *documents]

    sources = [(document.settings, document.by_name) for document in documents]
    sources += [(each if isinstance(each, FileSettings) else FileSettings(each), False) for each in overrides]
    tables: Tables = {"name": chosen.name}
    user_keys: set[str] = set()
    # A task's default may have chosen the method, so an unknown setting's message says which it is.
    subject = None if chosen.name == DEFAULT_METHOD else f"Method {chosen.name!r}"
    for source, by_name in sources:
        with about(source.place), about(subject):
            changes = read_changes(source.overrides, chosen, source.folder)
        tables = merge(tables, changes, chosen)
        if not by_name:
            user_keys |= changes.keys()
    _lift_caps(tables, chosen, user_keys)

    given_method = relative_to(Path(), method) if isinstance(method, str) else chosen.name
    resolved = validate_recipe(chosen, tables, registry)
    return replace(resolved, given_method=given_method, user_keys=frozenset(user_keys))


def write_recipe(recipe: ResolvedRecipe) -> str:
    """Write a recipe file that means the same wherever it lies."""
    heading = {"method": recipe.given_method or recipe.method.name, "extends": "none"}
    return tomli_w.dumps(heading | _spell_nulls(to_json(recipe.given)))


def list_recipes(task: Task, registry: Registry) -> Iterator[tuple[str, Path, Any]]:
    """Yield the task's own recipes and then every method's, each with its name, file and method.

    Methods are imported only as they are reached.
    """
    for name, path in task.recipes().items():
        yield name, Path(path), None
    for method_name in dict.fromkeys([DEFAULT_METHOD, *registry.names("method")]):
        with contextlib.suppress(InputError):  # A broken method breaks nothing else.
            yield from _list_own_recipes(registry.load("method", method_name))


def is_file_name(recipe: str) -> bool:
    return recipe.lower().endswith(".toml") or len(Path(recipe).parts) > 1


def _lift_caps(tables: Tables, method: Any, user_keys: set[str]) -> None:
    """A budget in seconds takes the place of the caps that the user did not set."""
    if get_value(tables, "budget.seconds"):
        for key in keys.setting_fields(method).keys() & (_LIFTED_BY_SECONDS - user_keys):
            set_value(tables, key, 0)


def _read_chain(recipe: RecipeLike, task: Task, registry: Registry, method: Any) -> list[_Document]:
    """Read a recipe and those that it extends, the lowest first."""
    chain: list[_Document] = []
    while document := _read_recipe(recipe, task, registry, method):
        chain.insert(0, document)
        recipe = document.extends
        if recipe is None or (isinstance(recipe, str) and plain(recipe) == "none"):
            return chain
        if len(chain) == _LONGEST_CHAIN:
            raise InputError(f"{document.settings.place}: Recipes extend each other in a circle. Break it.")
        if isinstance(recipe, str) and is_file_name(recipe):
            recipe = document.settings.folder / Path(recipe.strip()).expanduser()
        if method is None and document.method:
            method = registry.find("method", document.method)
    return [*_read_default(method), *chain]


def _read_recipe(recipe: RecipeLike, task: Task, registry: Registry, method: Any) -> _Document | None:
    """Read one recipe. "default" gives None where the task has none that suits `method`."""
    if isinstance(recipe, Mapping):
        return _split_heading(recipe, "custom")
    if isinstance(recipe, PathLike):
        return _read_file(Path(recipe))
    if not isinstance(recipe, str):
        raise InputError(f"{shown(recipe)} is not a recipe. Give a name, a TOML file or a dictionary.")
    written = recipe.strip()
    if written.lower().endswith(".toml"):
        return _read_file(Path(written).expanduser())
    if method and plain(written) == "default":
        return _read_tasks_default(task, registry, method)
    for recipes in (_list_own_recipes(method) if method else (), list_recipes(task, registry)):
        for name, path, owner in recipes:
            if spelt_as(written, [name]):
                _require_same_settings(name, owner, method)
                return _read_file(path, by_name=True, owner=owner)
    if is_file_name(written) or Path(written).is_file():
        return _read_file(Path(written).expanduser())
    known = {name for name, _, _ in list_recipes(task, registry)}
    raise unknown_name(f"recipe for {task.name}:", written, known)


def _require_same_settings(name: str, owner: Any, method: Any) -> None:
    """Refuse one method's recipe for an unlike method, whose runs would then bear its name."""
    if owner and method and not owner.Settings.model_fields.keys() <= method.Settings.model_fields.keys():
        raise InputError(f"The recipe {name!r} is not for {method.name!r}. Use --method {owner.name}.")


def _read_tasks_default(task: Task, registry: Registry, method: Any) -> _Document | None:
    if not (path := task.recipes().get("default")):
        return None
    document = _read_file(Path(path), by_name=True)
    suits = registry.find("method", document.method or DEFAULT_METHOD).name == method.name
    return document if suits else None


def _read_default(method: Any) -> list[_Document]:
    """Read a method's default recipe, if it has one. That lies over its fields' defaults alone."""
    path = instance(method).recipes().get("default")
    return [_read_file(Path(path), by_name=True)._replace(extends="none")] if path else []


def _list_own_recipes(method: Any) -> Iterator[tuple[str, Path, Any]]:
    for name, path in instance(method).recipes().items():
        yield name, Path(path), method


def _read_file(path: Path, *, by_name: bool = False, owner: Any = None) -> _Document:
    document = _split_heading(read_toml(path), path.stem[:LONGEST_NAME].strip() or "custom")
    return document._replace(
        settings=FileSettings(document.settings.overrides, str(path), path.parent),
        method=relative_to(path.parent, document.method) or owner,
        by_name=by_name,
    )


def _split_heading(table: Mapping[str, Any], name: str) -> _Document:
    """Take `method` and `extends` from a recipe's settings, and give it `name` unless it has one."""
    settings = dict(table)
    method, extends = (_pop_key(settings, key) for key in ("method", "extends"))
    if not spelt_as("name", map(str, settings)):
        settings["name"] = name
    return _Document(FileSettings(settings), method, extends, by_name=False)


def _pop_key(settings: dict[str, Any], key: str) -> Any:
    written = spelt_as(key, map(str, settings))
    return settings.pop(written) if written else None


def _spell_nulls(value: Any) -> Any:
    """TOML has no null, so a recipe writes "none"."""
    if isinstance(value, dict):
        return {key: _spell_nulls(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_spell_nulls(each) for each in value]
    return "none" if value is None else value
