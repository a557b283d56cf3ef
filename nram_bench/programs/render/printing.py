"""Expressions and conditions as text in the program language."""

import re
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence

from nram_bench.machine.gates import ADD, EQ, LE, LT, MAX, MIN, NEGATE, SUB
from nram_bench.programs.graph import SELECT, Condition, Node, function_name

LINE_WIDTH = 80
INDENT = "    "
OPERATORS = {ADD: "+", SUB: "-", LT: "<", LE: "<=", EQ: "=="}
_CHOICE, _LOGIC, _COMPARISON, _SUM, _ATOM = range(5)  # How tightly each kind of expression binds.
_BREAKS = (r"(?<= else) ", r" (?=or )", r" (?=(?:and|if) )", " ")  # Where to break a line, best first.


def align(rows: Iterable[Iterable[object]], pad: Callable[[str, int], str] = str.rjust) -> list[str]:
    """A line for each row, in columns one space apart."""
    texts = [list(map(str, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    return [" ".join(map(pad, row, widths)) for row in texts]


def write_comment(*paragraphs: str) -> list[str]:
    """Wrap text into comment lines."""
    lines = "\n".join(paragraphs).splitlines()
    return [f"# {part}" for line in lines for part in textwrap.wrap(line, LINE_WIDTH - 2)]


def register_name(index: int) -> str:
    return f"r{index + 1}"


def percent(share: float) -> str:
    """A branch that ran is never shown as 0%, nor as 100% if another ran too."""
    return "<0.1%" if share < 0.001 else ">99%" if 0.99 < share < 1 else f"{share:.{int(share < 0.01)}%}"


def condition_text(condition: Condition) -> str:
    return " or ".join(
        " and ".join(f"{register_name(register)} {'==' if zero else '!='} 0" for register, zero in term)
        for term in condition
    )


def chain_headings(conditions: Sequence[Condition]) -> list[str]:
    tests = [f"{'elif' if index else 'if'} {condition_text(test)}" for index, test in enumerate(conditions)]
    return [*tests, "else"]


def expression(node: Node, names: Mapping[Node, str], least: int = _CHOICE) -> str:
    """In brackets, if it binds less tightly than `least`."""
    text, binding = (names[node], _ATOM) if node in names else _expression(node, names)
    return f"({text})" if binding < least else text


def assigned(node: Node, names: Mapping[Node, str]) -> str:
    """`r1 = (x == 0)` reads better with the brackets."""
    return expression(node, names, _SUM if node.gate in OPERATORS else _CHOICE)


def guard_text(node: Node, names: Mapping[Node, str], *, may_be_logic: bool = True) -> str:
    """A test that passes unless the node is 0."""
    if node in names:
        return names[node] if node.is_boolean else f"{names[node]} != 0"
    if node.tested and node.tested.gate in (MIN, MAX) and node.tested not in names:
        node = node.tested
    if node.gate in (MIN, MAX):
        parts = (guard_text(each, names, may_be_logic=False) for each in node.arguments)
        text = (" and " if node.gate == MIN else " or ").join(parts)
        return text if may_be_logic else f"({text})"
    return expression(node, names) if node.is_boolean else _differs(node, names)


def _differs(node: Node, names: Mapping[Node, str]) -> str:
    if node.gate == SUB and node not in names and node.arguments[1].number != 0:
        return " != ".join(expression(each, names, _SUM) for each in node.arguments)
    return f"{expression(node, names, _SUM)} != 0"


def _expression(node: Node, names: Mapping[Node, str]) -> tuple[str, int]:
    def parts(*bindings: int) -> list[str]:
        return [expression(each, names, least) for each, least in zip(node.arguments, bindings, strict=True)]

    if node.register is not None:
        return register_name(node.register), _ATOM
    if node.number is not None:
        return str(node.number), _ATOM
    if node.gate is None:
        *options, last = parts(*[_LOGIC] * len(node.arguments))
        tests = map(condition_text, node.conditions)
        return " ".join(
            [*(f"{each} if {test} else" for each, test in zip(options, tests, strict=True)), last]
        ), _CHOICE
    if node.gate == SELECT:
        _, chosen, otherwise = parts(_CHOICE, _SUM, _SUM)
        return f"{chosen} if {guard_text(node.arguments[0], names)} else {otherwise}", _CHOICE
    if node.tested:
        return _differs(node.tested, names), _COMPARISON
    if node.gate in (ADD, SUB):
        return f" {OPERATORS[node.gate]} ".join(parts(_SUM, _ATOM)), _SUM
    if node.gate in OPERATORS:
        return f" {OPERATORS[node.gate]} ".join(parts(_SUM, _SUM)), _COMPARISON
    if node.gate == NEGATE:
        return f"-{parts(_ATOM)[0]}", _ATOM
    return f"{function_name(node.gate)}({', '.join(parts(*[_CHOICE] * len(node.arguments)))})", _ATOM


def break_line(before: str, text: str, after: str, width: int) -> list[str]:
    """One line if it fits, and else the text in brackets on lines of its own."""
    if len(before + text + after) <= width:
        return [before + text + after]
    start, end = ("", "") if before.endswith("(") else "()"
    return [
        before + start,
        *(INDENT + line for line in _lines(text, width - len(INDENT), _BREAKS)),
        end + after,
    ]


def _lines(text: str, width: int, breaks: Sequence[str]) -> list[str]:
    if len(text) <= width or not breaks:
        return [text]
    lines: list[str] = []
    for part in re.split(breaks[0], text):
        if lines and len(breaks) < len(_BREAKS) and len(f"{lines[-1]} {part}") <= width:
            lines[-1] += f" {part}"
        else:
            lines += _lines(part, width, breaks[1:])
    return lines
