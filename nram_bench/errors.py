"""The errors that users see, and the spelling of what they type."""

import contextlib
import difflib
import re
import warnings
from collections.abc import Iterable, Iterator


class InputError(ValueError):
    """Bad input. The message is one line that names the cause and the fix.

    >>> try:
    ...     nb.Machine(registers=0)
    ... except nb.InputError as error:
    ...     print(error)
    The number of registers must be from 1 to 64, not 0.
    """


class SetupError(InputError):
    """This computer cannot do the job, as when it lacks memory. That is never stored as a run's result."""


COMPUTERS_FAULTS = (SetupError, OSError, MemoryError, ImportError)
"""What says nothing of the method. It stops the sweep, and is never stored."""


@contextlib.contextmanager
def about(subject: object) -> Iterator[None]:
    """Start an InputError's message with the file or the part that it is about, if there is one."""
    try:
        yield
    except InputError as error:
        error.args = (f"{subject}: {error}",) if subject else error.args
        raise


def plain(name: str) -> str:
    """A name without what may vary between two spellings of it."""
    return re.sub(r"[-_\s]", "", name).lower()


def unwrapped(text: str) -> str:
    """A typed or pasted list, without a byte-order mark, spaces or brackets around it."""
    text = text.removeprefix("\ufeff").strip()
    return text[1:-1].strip() if text[:1] + text[-1:] in ("[]", "()", "{}") else text


def spelt_as(name: str, known: Iterable[str]) -> str | None:
    """The known name that `name` spells, if any."""
    names = list(known)
    return name if name in names else next((each for each in names if plain(each) == plain(name)), None)


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    by_plain = {plain(each): each for each in known}
    matches = difflib.get_close_matches(plain(name), by_plain, n=1, cutoff=cutoff)
    return by_plain[matches[0]] if matches else None


def unknown_name(kind: str, name: str, known: Iterable[str]) -> InputError:
    names = sorted(known)
    hint = f" Did you mean {close!r}?" if (close := nearest(name, names)) else ""
    return InputError(f"Unknown {kind} {shown(name)}.{hint} Known: {', '.join(names)}.")


def known_name(kind: str, name: str, known: Iterable[str]) -> str:
    if found := spelt_as(name, names := list(known)):
        return found
    raise unknown_name(kind, name, names)


def shown(value: object) -> str:
    """A user's value, short enough for a one-line message."""
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def printable(text: str) -> str:
    """Line breaks and control characters in a user's name are spelt out, so that they do nothing."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def one_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())}"


def warn(message: str) -> None:
    """The command line prints it as one line."""
    warnings.warn(message, stacklevel=3)
