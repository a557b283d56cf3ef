"""Expressions as templates with operands, and the way from one to a program."""

from typing import Any

from nram_search.structured.engine import tokens as t
from nram_search.structured.notation import Program, parse

Expression = tuple[Any, ...]
"""A template in the notation of `notation.py`, and the expressions for its words $0, $1 and so on.

A template with $body is a loop. What its operands need goes there. One with &$v works a variable out:
it goes ahead of its statement, which reads the variable.
"""


SPARE = f"v{t.LOCALS - 1}"  # A variable that no $v stands for.


def spell(statements: Expression, first_pass: str = "") -> Program | None:
    """Make a program of statements that end in a RETURN, unless it is too large for the engine."""
    variables: list[str] = []
    written: dict[Expression, str] = {}  # The reductions at the top, which can be used again.
    ahead: list[list[str]] = [[], [], []]  # The reductions that the statement at each depth needs.

    def write(expression: Expression) -> str:
        template, *operands = expression
        if "$body" not in template and "&$v" not in template:
            return fill(template, [write(operand) for operand in operands])
        depth = 0 if "loop1{" in template else 1
        if expression in written:
            return written[expression]
        enclosing = ahead[depth + 1]
        ahead[depth + 1] = []
        text = fill(template, [write(operand) for operand in operands])
        text = text.replace("$body", " ".join(ahead[depth + 1]))
        ahead[depth + 1] = enclosing
        if "&$v" not in template:
            return text
        variables.append(f"v{len(variables) + 1}")
        ahead[depth].append(text.replace("$v", variables[-1]))
        if depth == 0:
            written[expression] = variables[-1]
        return variables[-1]

    last = write(statements)
    text = " ".join([first_pass, *ahead[0], last])
    if len(variables) >= t.LOCALS - 1 or len(text.split()) >= t.MOST_TOKENS:
        return None
    return parse(text)


def fill(template: str, operands: list[str]) -> str:
    """Put the operands' texts in a template."""
    words = template.split()
    return " ".join(
        operands[int(word[1])] if word[1:].isdigit() and word[0] == "$" else word for word in words
    )
