"""What several commands' options have in common."""

from collections.abc import Iterable


def split_names(values: Iterable[str] | None) -> list[str]:
    """The names from an option that may be repeated or given a comma-separated list, each once."""
    names = (name.strip() for value in values or () for name in value.split(","))
    return list(dict.fromkeys(name for name in names if name))
