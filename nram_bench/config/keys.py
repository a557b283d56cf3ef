"""The names of a method's settings, such as "optimizer.learning_rate", and the ways people spell them."""

import inspect
import re
from collections.abc import Iterator
from typing import Any, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from nram_bench.errors import InputError, nearest, plain, shown, spelt_as, unknown_name
from nram_bench.method import BudgetSettings, ValidationSettings
from nram_bench.registry import Registry

Fields = dict[str, FieldInfo]
"""By full key."""


class SharedSettings(BaseModel):
    """The settings that every method has. It may add to their sections, or give them other defaults."""

    validation: ValidationSettings = ValidationSettings()
    budget: BudgetSettings = BudgetSettings()


def own_section(method: Any) -> str:
    """Name the section that holds a method's plain fields."""
    return re.sub(r"\W", "_", method.name.lower())


def section_model(field: FieldInfo) -> type[BaseModel] | None:
    """Return the model of a field that is a section, and None for a plain field."""
    kind: Any = field.annotation
    is_class = inspect.isclass(kind) and get_origin(kind) is None
    return kind if is_class and issubclass(kind, BaseModel) else None


def shared_fields() -> Fields:
    return dict(_list_fields(SharedSettings, ""))


def setting_fields(method: Any) -> Fields:
    """List every setting of a method, the shared ones included."""
    return shared_fields() | dict(_list_fields(method.Settings, own_section(method)))


def schedule_key(method: Any) -> str | None:
    """Find the setting that holds choices for the others, if the method has one."""
    return next((key for key, field in setting_fields(method).items() if read_mark(field, "schedule")), None)


def read_mark(field: FieldInfo | None, name: str) -> Any:
    """Read what a field says of itself: the kind of "plugin" that it names, or that it is a "schedule"."""
    marks = field and field.json_schema_extra
    return marks.get(name) if isinstance(marks, dict) else None


def list_sections(fields: Fields) -> list[str]:
    return list(dict.fromkeys(key.partition(".")[0] for key in fields))


def match_bare_key(name: str, fields: Fields) -> list[str]:
    """List the full keys that end in this name."""
    wanted = plain(name)
    return [key for key in ("name", *fields) if plain(key.rpartition(".")[2]) == wanted]


def find_key(written: str, fields: Fields) -> str:
    """Return the full key that is meant. It may be bare where only one section has it."""
    if key := spelt_as(written, ("name", *fields)) or _find_table_entry(written, fields):
        return key
    matches = match_bare_key(written, fields)
    if len(matches) == 1 and not spelt_as(written, list_sections(fields)):
        return matches[0]
    raise _explain_unknown_key(written, fields)


def explain_unknown_section(written: str, fields: Fields) -> InputError:
    if method := spelt_as(written, Registry().names("method")):
        return InputError(
            f"[{method}] holds settings of the method {method!r}. "
            f'Name it: --method {method}, or method = "{method}" at the top of the recipe.'
        )
    return unknown_name("section", written, list_sections(fields))


def _list_fields(model: type[BaseModel], plain_section: str) -> Iterator[tuple[str, FieldInfo]]:
    for name, field in model.model_fields.items():
        if section := section_model(field):
            for inner_name, inner_field in section.model_fields.items():
                yield f"{name}.{inner_name}", inner_field
        else:
            yield f"{plain_section}.{name}", field


def _find_table_entry(written: str, fields: Fields) -> str | None:
    """Resolve a key such as "options.momentum". The entry's name is a plug-in's, so it stays as written."""
    parts = [part.strip() for part in written.split(".")]
    if not all(parts):
        return None
    for key, field in fields.items():
        if dict not in (field.annotation, get_origin(field.annotation)):
            continue
        for spelling in (key.split(".")[1:], key.split(".")):
            table, entry = parts[: len(spelling)], parts[len(spelling) :]
            if entry and list(map(plain, table)) == list(map(plain, spelling)):
                return ".".join([key, *entry])
    return None


def _explain_unknown_key(written: str, fields: Fields) -> InputError:
    parts = [part.strip() for part in written.split(".")]
    is_bare = len(parts) == 1
    section = spelt_as(parts[0], list_sections(fields))
    in_section = [key for key in fields if key.startswith(f"{section}.")]
    same_name = match_bare_key(parts[-1], fields)
    if is_bare and section:
        return InputError(f"{section} is a section. Set one of {', '.join(in_section)}.")
    if is_bare and same_name:
        return InputError(f"The setting {written!r} is ambiguous. Say {' or '.join(same_name)}.")
    if not section and spelt_as(parts[0], Registry().names("method")):
        return explain_unknown_section(parts[0], fields)
    for keys in (same_name, in_section, ("name", *fields)):
        by_name = {key.rpartition(".")[2]: key for key in keys}
        if close := nearest(parts[-1], by_name):
            return InputError(f"Unknown setting {shown(written)}. Did you mean {by_name[close]!r}?")
    known = in_section or sorted(list_sections(fields))
    return InputError(f"Unknown setting {shown(written)}. Known: {', '.join(known)}.")
