"""Parse a program's text, and word the errors that point into it. The text is never executed."""

import ast
import re
import textwrap
import warnings
from contextlib import suppress

from nram_bench import limits
from nram_bench.errors import InputError, printable

MOST_CHARACTERS = 2**22

_LONGEST_QUOTE = 60
_ODD_SPACE = re.compile(r"[^\S\n\t\f]")


def parse(text: str) -> ast.Module:
    """Parse text as editors save it or web pages give it: indented, with a byte-order mark or any spaces."""
    return _tidy_and_parse(text)[1]


def tidy(text: str) -> str:
    """Give the text as `parse` reads it."""
    return _tidy_and_parse(text)[0]


def _tidy_and_parse(text: str) -> tuple[str, ast.Module]:
    if not isinstance(text, str):
        raise InputError(f"Give the program as text, not as {type(text).__name__}.")
    limits.require_within("The length of a program", len(text), 0, MOST_CHARACTERS)
    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    # Tidying would also change what the text's strings hold, so it is done only as far as needed.
    try:
        with warnings.catch_warnings(action="ignore"):
            for tidy_text in (str, textwrap.dedent):
                with suppress(SyntaxError):
                    tidied = tidy_text(text)
                    return tidied, ast.parse(tidied)
            tidied = textwrap.dedent(_ODD_SPACE.sub(" ", text))
            return tidied, ast.parse(tidied)
    except SyntaxError as error:
        cause = error.msg.partition("; use sys.")[0]
        raise InputError(f"Line {error.lineno or 1} of the program: {cause}.") from error
    except (ValueError, MemoryError, RecursionError) as error:
        raise InputError("The program is not plain text, or is nested too deeply.") from error


def error_at(place: ast.stmt | ast.expr | ast.arg, fix: str) -> InputError:
    """Make the error that quotes a part of the program, with its line."""
    try:
        quote = ast.unparse(place).splitlines()[0][:_LONGEST_QUOTE]
    except (RecursionError, ValueError):  # It is nested too deeply, or has a number too long to print.
        quote = "…"
    return InputError(f"Line {place.lineno} of the program cannot have `{printable(quote)}`. {fix}.")


def too_deep() -> InputError:
    """Make the error that stands for a RecursionError."""
    return InputError("The program is nested too deeply. Name some of its parts.")
