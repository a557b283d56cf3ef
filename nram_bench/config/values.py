"""Settings' values: from what people type to what a model validates, and from that to JSON."""

import contextlib
import dataclasses
import inspect
import json
import math
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from enum import Enum
from typing import Any, Literal, get_args, get_origin

import numpy as np
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from nram_bench.config.documents import parse_toml, require_modest
from nram_bench.errors import InputError, plain, shown, spelt_as, unwrapped

_LISTS = (list, tuple)
_SETS = (set, frozenset)


def parse_literal(text: str) -> Any:
    """Read a TOML value, or a number or switch as Python writes it. Anything else stays text."""
    with contextlib.suppress(ValueError):
        (value,) = parse_toml(f"value = {text}").values()
        return value
    with contextlib.suppress(ValueError):
        return float(text)
    return {"true": True, "false": False}.get(text.lower(), text)


def coerce_value(key: str, value: Any, kind: Any) -> Any:
    """Put a value in the terms of its annotation, `kind`. Validation checks its type and range later."""
    require_modest(key, value)
    value = _unify_numbers(key, value)
    if kind in (None, Any) or get_origin(kind) is dict:
        return value
    is_optional = type(None) in get_args(kind)
    if is_optional and (value is None or (isinstance(value, str) and plain(value) == "none")):
        return None
    alternatives = [each for each in get_args(kind) if each is not type(None)] if is_optional else [kind]
    containers = [get_origin(each) or each for each in alternatives]
    takes_set = any(each in _SETS for each in containers)
    if takes_set and isinstance(value, Set):
        return value
    if takes_set or any(each in _LISTS for each in containers):
        item_kind = bool if _takes_switch(kind) else None
        return [_coerce_single(key, item, item_kind) for item in _split_items(key, value)]
    return _coerce_single(key, value, alternatives[0])


def name_object(value: Any) -> str:
    """Name what JSON cannot hold. Its repr would not do, since that may have an address or a set in it."""
    named = value if inspect.isclass(value) or inspect.isroutine(value) else type(value)
    return f"<{named.__name__}>"


def to_json(value: Any, describe: Callable[[Any], str] = name_object) -> Any:
    """Convert to plain JSON values that are the same in every process. Sets become sorted lists."""
    if isinstance(value, Enum):
        value = value.value
    elif isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    elif isinstance(value, BaseModel):
        value = dict(value)
    elif dataclasses.is_dataclass(value) and not inspect.isclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}

    if isinstance(value, Mapping):
        return {_to_text(name, describe): to_json(item, describe) for name, item in value.items()}
    if isinstance(value, Set):
        return sorted((to_json(item, describe) for item in value), key=json.dumps)
    if isinstance(value, list | tuple | range | deque):
        return [to_json(item, describe) for item in value]
    if isinstance(value, float) and not math.isfinite(value):  # JSON would store it as null.
        return str(value)
    if isinstance(value, Iterator):  # Listing it would use it up.
        return describe(value)
    return to_jsonable_python(value, fallback=describe, bytes_mode="base64")


def _to_text(name: Any, describe: Callable[[Any], str]) -> str:
    converted = to_json(name, describe)
    return converted if isinstance(converted, str) else json.dumps(converted)


def _split_items(key: str, value: Any) -> Iterable[Any]:
    if isinstance(value, Set | Mapping):
        raise InputError(f"{key} must be a list, not {shown(value)}.")
    if not isinstance(value, str):
        return value if isinstance(value, Iterable) else [value]
    text = unwrapped(value)
    if re.search(r"\d,0\d", text):
        raise InputError(f"{key} cannot be {shown(value)}. Write numbers without thousands separators.")
    items = [parse_literal(item) for item in re.findall(r"[^,;\s]+", text)]
    require_modest(key, items)
    return items


def _takes_switch(kind: Any) -> bool:
    return kind is bool or any(map(_takes_switch, get_args(kind)))


def _coerce_single(key: str, value: Any, kind: Any) -> Any:
    if isinstance(value, bool) and not _takes_switch(kind):  # Validation would read it as 0 or 1.
        raise InputError(f"{key} cannot be {str(value).lower()}: it is not a switch.")
    if not isinstance(value, str):
        return value
    words = [word for word in get_args(kind) if isinstance(word, str)] if get_origin(kind) is Literal else []
    return spelt_as(value, words) or value.strip()


def _unify_numbers(key: str, value: Any) -> Any:
    """Replace NumPy's numbers and −0.0, which would hash apart from their equals."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, Mapping):
        return {name: _unify_numbers(key, item) for name, item in value.items()}
    if type(value) in _LISTS:
        return type(value)(_unify_numbers(key, item) for item in value)
    if not isinstance(value, float):
        return value
    if not math.isfinite(value):
        raise InputError(f"{key} must be a finite number, not {value}.")
    return value + 0.0
