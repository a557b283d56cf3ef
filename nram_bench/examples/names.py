"""From a user's column headers and keys to names that Python takes."""

import re
import unicodedata
from collections.abc import Iterable

from nram_bench.signature import is_name

# An argument of one of these names would hide what a program calls.
_CALLED = "abs all any bool chr enumerate int len list max min ord range reversed solve sorted str sum zip"
_RESERVED = frozenset(_CALLED.split())
_PART_WORD = re.compile(r"^(train|test)(ing)?_(?=\w)")
_LONGEST = 40


def column_name(header: str) -> str:
    """Give a header's plain form, which is the same in any letter case and in a file's two parts."""
    text = unicodedata.normalize("NFKC", header.lower())
    words = re.findall(r"[^\W_]+", text)
    return _PART_WORD.sub("", "_".join(words))


def is_output(header: str) -> bool:
    """Whether the header marks its column as an output."""
    return "output" in header.lower()


def python_names(wanted: Iterable[str]) -> list[str]:
    """Make each a valid name of a variable, unlike all the others."""
    names: list[str] = []
    for text in wanted:
        stem = "".join(char for char in text[:_LONGEST] if f"x{char}".isidentifier())
        if not stem.isidentifier():
            stem = f"x{stem}"
        if stem in _RESERVED or not is_name(stem):
            stem = f"{stem}_"
        name = stem
        number = 1
        while name in names:
            number += 1
            name = f"{stem}_{number}"
        names.append(name)
    return names
