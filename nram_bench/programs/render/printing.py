"""Expressions and conditions as text in the program language."""

import re
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import IntEnum

from nram_bench.machine.gates import ADD, EQ, LE, LT, MAX, MIN, NEGATE, SUB
from nram_bench.programs.graph import SELECT, Condition, Node, function_name

LINE_WIDTH = 80
INDENT = "    "
OPERATORS = {ADD: "+", SUB: "-", LT: "<", LE: "<=", EQ: "=="}
_BREAKS = (r"(?<= else) ", r" (?=or )", r" (?=(?:and|if) )", " ")  # Where to break a line, best first.


class _Binding(IntEnum):
    """How tightly each kind of expression binds."""

    CHOICE = 0
    LOGIC = 1
    COMPARISON = 2
    SUM = 3
    ATOM = 4


def align(rows: Iterable[Iterable[object]], pad: Callable[[str, int], str] = str.rjust) -> list[str]:
    """Write a line for each row, in columns one space apart."""
    texts = [list(map(str, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    return [" ".join(map(pad, row, widths)) for row in texts]


def write_comment(*paragraphs: str) -> list[str]:
    """Wrap text into comment lines."""
    lines = "\n".join(paragraphs).splitlines()
    return [f"# {part}" for line in lines for part in textwrap.wrap(line, LINE_WIDTH - 2)]


def register_name(index: int) -> str:
    return f"r{index + 1}"


def write_percent(share: float) -> str:
    """Write a share. A branch that ran is never shown as 0%, nor as 100% if another ran too."""
    if share < 0.001:
        return "<0.1%"
    if 0.99 < share < 1:
        return ">99%"
    return f"{share:.1%}" if share < 0.01 else f"{share:.0%}"


def write_condition(condition: Condition) -> str:
    return " or ".join(
        " and ".join(f"{register_name(register)} {'==' if zero else '!='} 0" for register, zero in term)
        for term in condition
    )


def write_headings(conditions: Sequence[Condition]) -> list[str]:
    tests = [f"{'elif' if index else 'if'} {write_condition(test)}" for index, test in enumerate(conditions)]
    return [*tests, "else"]


def write_expression(node: Node, names: Mapping[Node, str], least: int = _Binding.CHOICE) -> str:
    """Write an expression, in brackets if it binds less tightly than `least`."""
    text, binding = (names[node], _Binding.ATOM) if node in names else _write_bare(node, names)
    return f"({text})" if binding < least else text


def write_value(node: Node, names: Mapping[Node, str]) -> str:
    """Write an assignment's value. `r1 = (x == 0)` reads better with the brackets."""
    return write_expression(node, names, _Binding.SUM if node.gate in OPERATORS else _Binding.CHOICE)


def write_guard(node: Node, names: Mapping[Node, str], *, may_be_logic: bool = True) -> str:
    """Write a test that passes unless the node is 0."""
    if node in names:
        return names[node] if node.is_boolean else f"{names[node]} != 0"
    if node.tested and node.tested.gate in (MIN, MAX) and node.tested not in names:
        node = node.tested
    if node.gate in (MIN, MAX):
        parts = (write_guard(each, names, may_be_logic=False) for each in node.arguments)
        text = (" and " if node.gate == MIN else " or ").join(parts)
        return text if may_be_logic else f"({text})"
    return write_expression(node, names) if node.is_boolean else _write_differs(node, names)


def _write_differs(node: Node, names: Mapping[Node, str]) -> str:
    if node.gate == SUB and node not in names and node.arguments[1].number != 0:
        return " != ".join(write_expression(each, names, _Binding.SUM) for each in node.arguments)
    return f"{write_expression(node, names, _Binding.SUM)} != 0"


def _write_bare(node: Node, names: Mapping[Node, str]) -> tuple[str, int]:
    def parts(*bindings: int) -> list[str]:
        return [
            write_expression(each, names, least) for each, least in zip(node.arguments, bindings, strict=True)
        ]

    if node.register is not None:
        return register_name(node.register), _Binding.ATOM
    if node.number is not None:
        return str(node.number), _Binding.ATOM
    if node.gate is None:
        *options, last = parts(*[_Binding.LOGIC] * len(node.arguments))
        tests = map(write_condition, node.conditions)
        chain = [f"{option} if {test} else" for option, test in zip(options, tests, strict=True)]
        return " ".join([*chain, last]), _Binding.CHOICE
    if node.gate == SELECT:
        _, chosen, otherwise = parts(_Binding.CHOICE, _Binding.SUM, _Binding.SUM)
        return f"{chosen} if {write_guard(node.arguments[0], names)} else {otherwise}", _Binding.CHOICE
    if node.tested:
        return _write_differs(node.tested, names), _Binding.COMPARISON
    if node.gate in (ADD, SUB):
        return f" {OPERATORS[node.gate]} ".join(parts(_Binding.SUM, _Binding.ATOM)), _Binding.SUM
    if node.gate in OPERATORS:
        return f" {OPERATORS[node.gate]} ".join(parts(_Binding.SUM, _Binding.SUM)), _Binding.COMPARISON
    if node.gate == NEGATE:
        return f"-{parts(_Binding.ATOM)[0]}", _Binding.ATOM
    return (
        f"{function_name(node.gate)}({', '.join(parts(*[_Binding.CHOICE] * len(node.arguments)))})",
        _Binding.ATOM,
    )


def break_line(before: str, text: str, after: str, width: int) -> list[str]:
    """Write one line if it fits, and else the text in brackets on lines of its own."""
    if len(before + text + after) <= width:
        return [before + text + after]
    start, end = ("", "") if before.endswith("(") else "()"
    return [
        before + start,
        *(INDENT + line for line in _split_lines(text, width - len(INDENT), _BREAKS)),
        end + after,
    ]


def _split_lines(text: str, width: int, breaks: Sequence[str]) -> list[str]:
    if len(text) <= width or not breaks:
        return [text]
    lines: list[str] = []
    for part in re.split(breaks[0], text):
        if lines and len(breaks) < len(_BREAKS) and len(f"{lines[-1]} {part}") <= width:
            lines[-1] += f" {part}"
        else:
            lines += _split_lines(part, width, breaks[1:])
    return lines
