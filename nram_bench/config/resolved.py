"""A recipe with every one of its settings, validated against its method's model."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import PydanticUndefined

from nram_bench import limits
from nram_bench.config import keys
from nram_bench.config.keys import SharedSettings
from nram_bench.config.merging import Overrides, Tables, get_value, map_names, merge, read_changes, set_value
from nram_bench.config.values import to_json
from nram_bench.errors import InputError, shown
from nram_bench.machine import StepLimit
from nram_bench.registry import Registry

LONGEST_NAME = 200
# The setting that caps each counter of a whole run.
_CAPS = {
    "attempts": "budget.attempts",
    "updates": "budget.updates",
    "validations": "budget.validations",
    "cpu_seconds": "budget.seconds",
}


@dataclass(frozen=True, eq=False)
class ResolvedRecipe:
    """A method and all its settings."""

    method: Any  # A class, of which each run makes its own instance, or the instance that was given.
    tables: Tables  # Every setting. One that the schedule varies has its first choice.
    settings: Any  # The same, as the method's `Settings`
    shared: SharedSettings  # and as those that the harness reads.
    caps: dict[str, float]  # The budget of a whole run, by the counter that each part of it limits.
    plugins: tuple[Any, ...]  # Those that the settings name.
    given: Tables  # What the files and overrides said, with a plug-in's file where they named one.
    given_method: str | None = None  # Likewise the method's name or file.
    user_keys: frozenset[str] = frozenset()  # Those that the user set, and not a recipe chosen by name.

    @property
    def name(self) -> str:
        return self.tables["name"]

    @property
    def step_limit(self) -> StepLimit | None:
        steps = get_value(self.tables, "machine.steps")
        return StepLimit(*steps) if steps else None

    def changed(self, overrides: Overrides, registry: Registry) -> "ResolvedRecipe":
        """Return this recipe with some settings changed."""
        given = merge(self.given, read_changes(overrides, self.method), self.method)
        recipe = validate_recipe(self.method, given, registry)
        return replace(recipe, given_method=self.given_method, user_keys=self.user_keys)

    def require_budget(self) -> None:
        if not self.caps:
            raise InputError(f"Method {self.method.name!r} has no budget. Give it one with --seconds.")


def validate_recipe(method: Any, given: Tables, registry: Registry) -> ResolvedRecipe:
    """Validate merged settings. Those that are left out get their fields' defaults."""
    name = str(given["name"])
    limits.require_within("The length of a recipe's name", len(name), 1, LONGEST_NAME)
    section = keys.own_section(method)
    plugins: list[Any] = []

    def validate(tables: Tables) -> BaseModel:
        return _validate_model(method.Settings, section, _find_plugins(method, tables, registry, plugins))

    tables = _overlay(_list_defaults(method.Settings, section), given)
    if (schedule_key := keys.schedule_key(method)) and (schedule := get_value(tables, schedule_key)):
        _require_variable(schedule, method)
        for key, choices in schedule.items():
            set_value(tables, key, choices[0])
        validated = {}
        for key, choices in schedule.items():
            variants = (_dump(validate(merge(tables, {key: choice}, method)), section) for choice in choices)
            validated[key] = [to_json(get_value(variant, key)) for variant in variants]
        set_value(tables, schedule_key, validated)

    settings = validate(tables)
    own_tables = _dump(settings, section)
    shared = _validate_model(SharedSettings, "", _overlay(tables, own_tables))
    tables = _overlay({"name": name, **_dump(shared, "")}, own_tables)
    caps = {counter: cap for counter, key in _CAPS.items() if (cap := get_value(tables, key))}
    return ResolvedRecipe(method, tables, settings, shared, caps, tuple(dict.fromkeys(plugins)), given)


def restore_recipe(method: Any, recorded: Mapping[str, Any], registry: Registry) -> ResolvedRecipe:
    """Rebuild a recipe from a record's settings. One that the record is too old to have gets its default."""
    return validate_recipe(method, merge({}, read_changes(recorded, method), method), registry)


def settings_key(method_name: str, recorded: Tables, asked: Mapping[str, Any] | None = None) -> str:
    """Hash a method's name and all the settings that a record lists. The recipe's name is only a label.

    Where a setting could not apply, what was `asked` for counts, so that a recipe has one key on all tasks.
    """
    settings = _overlay({}, recorded)
    settings.pop("name", None)
    for key, value in (asked or {}).items():
        set_value(settings, key, value)
    return hashlib.sha256(json.dumps([method_name, settings], sort_keys=True).encode()).hexdigest()[:12]


def _require_variable(schedule: Mapping[str, Any], method: Any) -> None:
    for_whole_run = {*keys.shared_fields(), *_CAPS.values(), keys.schedule_key(method)}
    fields = keys.setting_fields(method)
    for key in schedule:
        if key in for_whole_run or key not in fields:
            raise InputError(f"{key} holds for a whole run, so take it out of {keys.schedule_key(method)}.")


def _find_plugins(method: Any, tables: Tables, registry: Registry, found: list[Any]) -> Tables:
    """Return the tables with each plug-in under its own name, and add the plug-ins to `found`."""

    def find(kind: str, given: str) -> str:
        found.append(registry.find(kind, given))
        return found[-1].name

    tables = _overlay({}, tables)
    for key, field in keys.setting_fields(method).items():
        if (kind := keys.read_mark(field, "plugin")) and (names := get_value(tables, key)):
            set_value(tables, key, map_names(partial(find, kind), names))
    return tables


def _overlay(lower: Tables, upper: Tables) -> Tables:
    """Join two sets of tables section by section, into new dicts."""
    joined: Tables = {}
    for tables in (lower, upper):
        for section, table in tables.items():
            joined[section] = table if section == "name" else joined.get(section, {}) | table
    return joined


def _list_defaults(model: type[BaseModel], plain_section: str) -> Tables:
    """List a model's defaults. A section's own default comes before those of its fields."""
    tables: Tables = {}
    for name, field in model.model_fields.items():
        section = keys.section_model(field)
        if section and field.is_required():
            tables |= _list_defaults(section, name)
        elif section:
            tables[name] = dict(field.get_default(call_default_factory=True))
        elif field.default is not PydanticUndefined:
            tables.setdefault(plain_section, {})[name] = field.get_default()
    return tables


def _dump(settings: BaseModel, plain_section: str) -> Tables:
    tables: Tables = {}
    for name, field in type(settings).model_fields.items():
        value = getattr(settings, name)
        if keys.section_model(field):
            tables.setdefault(name, {}).update(value)
        else:
            tables.setdefault(plain_section, {})[name] = value
    return tables


def _validate_model(model: type[BaseModel], plain_section: str, tables: Tables) -> Any:
    """Make a model from those of the settings that are its own."""
    data = {}
    for name, field in model.model_fields.items():
        if section := keys.section_model(field):
            table = tables.get(name, {})
            data[name] = {key: table[key] for key in section.model_fields if key in table}
        elif name in tables.get(plain_section, {}):
            data[name] = tables[plain_section][name]
    try:
        return model.model_validate(data, by_name=True)
    except ValidationError as error:
        problem = error.errors()[0]
        path = [part for part in problem["loc"] if isinstance(part, str)]
        if path and path[0] in model.model_fields and not keys.section_model(model.model_fields[path[0]]):
            path.insert(0, plain_section)
        key = ".".join(path[:2]) or "The settings"
        verdict = "must be set" if problem["type"] == "missing" else f"cannot be {shown(problem['input'])}"
        raise InputError(f"{key} {verdict}: {problem['msg']}.") from error
