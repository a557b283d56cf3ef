"""Laying settings over one another, from files, from dicts and from `section.key=value`."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from nram_bench import limits
from nram_bench.config import keys
from nram_bench.config.documents import DEEPEST, require_modest
from nram_bench.config.keys import Fields
from nram_bench.config.values import coerce_value, parse_literal, to_json
from nram_bench.errors import InputError, plain, shown, spelt_as
from nram_bench.registry import relative_to

Overrides = str | Iterable[str] | Mapping[str, Any]
"""Settings as people give them."""

Tables = dict[str, Any]
"""Settings as a recipe file lays them out: the recipe's "name", and a dict for each section."""

_MOST_CHOICES = 1_000


def read_changes(overrides: Overrides, method: Any, folder: Path = Path()) -> dict[str, Any]:
    """Read overrides into values by full key. A plug-in's file is relative to `folder`."""
    fields = keys.setting_fields(method)
    if isinstance(overrides, Mapping):
        pairs = _refuse_repeats(_flatten(overrides, fields))
    elif isinstance(overrides, Iterable):
        texts = [overrides] if isinstance(overrides, str) else overrides
        pairs = (_parse_assignment(text, fields) for text in texts)
    else:
        raise InputError(f"Give settings as KEY=VALUE or as a table, not {shown(overrides)}.")

    schedule_key = keys.schedule_key(method)
    changes: dict[str, Any] = {}
    for key, value in pairs:
        if schedule_key and f"{key}.".startswith(f"{schedule_key}."):
            table = value if key == schedule_key else {key.removeprefix(f"{schedule_key}."): value}
            choices = read_choices(table, method, schedule_key, folder)
            changes[schedule_key] = changes.get(schedule_key, {}) | choices
        else:
            changes.pop(key, None)  # The later of two holds, and comes after all that stood between.
            changes[key] = _read_value(key, value, fields, folder)
    return changes


def read_choices(table: Any, method: Any, what: str, folder: Path = Path()) -> dict[str, list[Any]]:
    """Read a table that is laid out as a recipe, with a list in place of each value."""
    if not isinstance(table, Mapping):
        raise InputError(f"{what} must be a table of settings and their choices, not {shown(table)}.")
    require_modest(what, table)
    lists: dict[str, Any] = {}
    for name, entry in table.items():
        if isinstance(entry, Mapping):
            lists |= {f"{name}.{inner}": choices for inner, choices in entry.items()}
        else:
            lists[str(name)] = entry

    fields = keys.setting_fields(method)
    by_key = {}
    for written, choices in lists.items():
        if not isinstance(choices, list | tuple) or not choices:
            raise InputError(f"In {what}, {written} must be a list of choices.")
        key = keys.find_key(written, fields)
        limits.require_within(f"The number of choices for {key}", len(choices), 1, _MOST_CHOICES)
        by_key[key] = [_read_value(key, choice, fields, folder) for choice in choices]
    return by_key


def merge(tables: Tables, changes: Mapping[str, Any], method: Any) -> Tables:
    """Return a copy of `tables` with the changes, which are by full key."""
    merged = _copy_tables(tables)
    _release_widths(merged, changes)
    schedule_key = keys.schedule_key(method)
    for key, value in changes.items():
        if key != schedule_key:
            set_value(merged, key, _copy_tables(value))
    if schedule_key:
        _merge_schedule(merged, changes, schedule_key)
    return merged


def get_value(tables: Tables, key: str, default: Any = None) -> Any:
    section, _, name = key.partition(".")
    return tables.get(section, {}).get(name, default)


def set_value(tables: Tables, key: str, value: Any) -> None:
    *path, name = key.split(".")
    table = tables
    for part in path:
        if not isinstance(table.get(part), dict):
            table[part] = {}
        table = table[part]
    table[name] = value


def map_names(function: Any, names: Any) -> Any:
    """Apply a function to a setting that names one plug-in or several. What is no name stays as it is."""
    if isinstance(names, list | tuple):
        return [map_names(function, name) for name in names]
    return function(names) if isinstance(names, str) else names


def _copy_tables(value: Any) -> Any:
    """Copy the dicts alone. A value may be an object that cannot be copied."""
    return {name: _copy_tables(each) for name, each in value.items()} if type(value) is dict else value


def _release_widths(tables: Tables, changes: Mapping[str, Any]) -> None:
    """Having no hidden layer is a choice for one controller, so another starts from the default widths."""
    before = get_value(tables, "machine.controller", "mlp")
    after = changes.get("machine.controller", before)
    if plain(str(after)) != plain(str(before)) and get_value(tables, "machine.hidden") == []:
        del tables["machine"]["hidden"]


def _merge_schedule(tables: Tables, changes: Mapping[str, Any], schedule_key: str) -> None:
    """Add the new choices to the schedule, and stop varying the settings that were given."""
    schedule = get_value(tables, schedule_key, {})
    added = changes.get(schedule_key, {})
    if schedule_key in changes and not added:  # An empty schedule holds every setting at its first choice.
        for key in schedule.keys() - changes.keys():
            set_value(tables, key, schedule[key][0])
        schedule = {}
    schedule |= added
    for key in schedule.keys() & changes.keys():
        # A record lists each first choice beside the schedule, and must mean the same as a recipe.
        if key not in added or to_json(changes[key]) != to_json(added[key][0]):
            del schedule[key]
    set_value(tables, schedule_key, schedule)


def _read_value(key: str, value: Any, fields: Fields, folder: Path) -> Any:
    if key.count(".") > DEEPEST:
        raise InputError(f"The setting {shown(key)} has over {DEEPEST} parts. Flatten it.")
    value = coerce_value(key, value, _find_kind(key, fields))
    if keys.read_mark(fields.get(key), "plugin"):
        return map_names(partial(relative_to, folder), value)
    return value


def _find_kind(key: str, fields: Fields) -> Any:
    """Return a setting's annotation. An entry of a free-form table has none."""
    if key == "name":
        return str
    return fields[key].annotation if key in fields else None


def _flatten(table: Mapping[Any, Any], fields: Fields, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        written = f"{prefix}{name}"
        is_table = isinstance(value, Mapping)
        if is_table and spelt_as(written, keys.list_sections(fields)):
            yield from _flatten(value, fields, f"{written}.")
        elif is_table and "." not in written and not keys.match_bare_key(written, fields):
            raise keys.explain_unknown_section(written, fields)
        else:
            yield keys.find_key(written, fields), value


def _refuse_repeats(pairs: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    seen = set()
    for key, value in pairs:
        if key in seen:
            raise InputError(f"{key} is given twice. Keep one.")
        seen.add(key)
        yield key, value


def _parse_assignment(text: object, fields: Fields) -> tuple[str, Any]:
    written, _, value = (part.strip() for part in str(text).partition("="))
    if not (isinstance(text, str) and written and value):
        raise InputError(f"A setting is KEY=VALUE, such as learning_rate=0.01, not {shown(text)}.")
    key = keys.find_key(written, fields)
    literal = parse_literal(value)
    if literal == value and "=" in value and key != "name":
        raise InputError(f"{key} cannot be {shown(value)}. Give each setting its own --set.")
    if _find_kind(key, fields) is str and not isinstance(literal, str):
        return key, value
    return key, literal
