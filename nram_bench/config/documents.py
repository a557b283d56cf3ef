"""TOML files as people write them."""

import re
import tomllib
from collections.abc import Mapping, Set
from pathlib import Path
from typing import Any

from nram_bench.errors import InputError, about

DEEPEST = 32
"""Levels of tables and lists, or parts of a dotted key."""

_LARGEST_FILE = 2**22
_MOST_BITS = 256
_KEY_PART = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
# tomllib takes time and memory that grow with the square of a dotted key's length.
_TOO_MANY_DOTS = re.compile(rf"(?:\.[ \t]*+{_KEY_PART}[ \t]*+){{{DEEPEST}}}")


def read_toml(path: Path) -> dict[str, Any]:
    """Read a file of settings, or say in one line what is wrong with it."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    if len(text) > _LARGEST_FILE:
        raise InputError(f"{path} is over {_LARGEST_FILE >> 20} MB, too large to hold settings.")
    if not text.strip():
        raise InputError(f"{path} is empty. If the defaults are meant, say so in a comment.")
    try:
        document = parse_toml(text)
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error
    with about(path):
        require_modest("The file", document)
    return document


def parse_toml(text: str) -> dict[str, Any]:
    """Parse TOML. Whatever is wrong with the text raises ValueError."""
    if _TOO_MANY_DOTS.search(text):
        raise ValueError(f"a key has over {DEEPEST} parts")
    try:
        return tomllib.loads(text)
    except RecursionError as error:
        raise ValueError(f"it is nested over {DEEPEST} levels deep") from error


def require_modest(what: str, value: Any, depth: int = 0) -> None:
    """Refuse a value that is nested too deeply to copy, or holds a number too long to print."""
    if depth > DEEPEST:
        raise InputError(f"{what} is nested over {DEEPEST} levels deep. Flatten it.")
    if isinstance(value, int) and value.bit_length() > _MOST_BITS:
        raise InputError(f"{what} has a number of over {_MOST_BITS} bits. Use a smaller one.")
    if isinstance(value, Mapping):
        value = [*value.keys(), *value.values()]
    if isinstance(value, list | tuple | Set):
        for item in value:
            require_modest(what, item, depth + 1)
