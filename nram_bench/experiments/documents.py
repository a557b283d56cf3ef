"""TOML files and keys as people write them."""

import difflib
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from nram_bench.errors import InputError

_LARGEST_FILE = 2**22


def read_toml(path: Path) -> dict[str, Any]:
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
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error


def plain(name: str) -> str:
    """A name without what may vary between two spellings of it."""
    return re.sub(r"[-_\s]", "", name).lower()


def spelt_as(name: str, known: Iterable[str]) -> str | None:
    """The known name that `name` spells, if any."""
    names = list(known)
    return name if name in names else next((each for each in names if plain(each) == plain(name)), None)


def nearest(name: str, known: Iterable[str]) -> str | None:
    by_plain = {plain(each): each for each in known}
    matches = difflib.get_close_matches(plain(name), by_plain, n=1)
    return by_plain[matches[0]] if matches else None


def shown(value: object) -> str:
    """A user's value, short enough for a one-line message."""
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."
