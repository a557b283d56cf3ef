"""Branches as lines of text: which values get names, in what order things come, and where lines end."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from enum import IntEnum

from nram_bench.machine.gates import ADD, READ, SUB, WRITE
from nram_bench.programs.graph import ALWAYS, Branch, Node, write_parts
from nram_bench.programs.render.printing import (
    INDENT,
    LINE_WIDTH,
    break_line,
    register_name,
    write_condition,
    write_expression,
    write_guard,
    write_headings,
    write_percent,
    write_value,
)

_LONGEST_UNNAMED = 36
_LONGEST_TOGETHER = 40
_Names = dict[Node, str]


class Density(IntEnum):
    """How much goes on one line."""

    ROOMY = 0  # A line for each statement.
    JOINED = 1  # Statements share a line.
    INLINE = 2  # So do a branch and its heading.


def write_listing(
    branch: Branch, density: Density, width: int = LINE_WIDTH, names: _Names | None = None
) -> list[str]:
    """Write a branch as lines. `names` has the values that the lines above have named."""
    block = _Block(branch, names or {}, width, density)
    statements = block.before
    lines = _pack(statements, density, width) if branch.branches else []
    for heading, inner in zip(write_headings(branch.conditions), branch.branches, strict=False):
        body = write_listing(inner, density, width - len(INDENT), block.names)
        keyword, _, test = heading.partition(" ")
        note = f"  # {write_percent(inner.share)}"
        if heading == "else" and body == ["pass"]:
            continue
        is_simple = len(body) == 1 and not body[0].startswith("if ")
        if density == Density.INLINE and is_simple and len(line := f"{heading}: {body[0]}{note}") <= width:
            lines.append(line)
        else:
            lines += [*break_line(f"{keyword} " if test else keyword, test, f":{note}", width)]
            lines += [INDENT + line for line in body]
    lines += _pack(block.after if branch.branches else statements + block.after, density, width)
    return lines or ["pass"]


def _pack(statements: list[list[str]], density: Density, width: int) -> list[str]:
    lines: list[str] = []
    may_join = False
    for statement in statements:
        is_simple = len(statement) == 1 and "if " not in statement[0]
        if density and may_join and is_simple and len(f"{lines[-1]}; {statement[0]}") <= width:
            lines[-1] += f"; {statement[0]}"
        else:
            lines += statement
        may_join = is_simple
    return lines


class _Block:
    """The statements that a branch has around its own chain: updates come after it, and all else before."""

    def __init__(self, branch: Branch, names: _Names, width: int, density: Density) -> None:
        self.names = dict(names)
        self.width = width
        self.before: list[list[str]] = []
        step = branch.step
        later_writes = [root.turn for inner in branch.branches for root in _list_writes(inner)]
        nodes = self._list_unnamed(branch.roots)
        self.uses = Counter([*branch.roots, *(each for node in nodes for each in _list_parts(node))])
        for done, write in enumerate(step.writes, start=1):
            # The reads that must not see this write come before it.
            later = self._list_unnamed(branch.roots[done:])
            self._name([node for node in later if node.gate == READ and node.turn <= write.turn], write)
            self._add_write(write)
        # Where lines are scarce, the reads that inner chains share join those of the outer one.
        users = list(branch.branches)
        if density == Density.INLINE:
            users = [user for inner in users for user in (Branch(inner.step), *inner.branches)]
        inside = Counter(node for user in users for node in self._list_unnamed(user.roots))
        first_turn = min(later_writes, default=None)
        self._name(
            node
            for node, count in inside.items()
            if count > 1
            and node.gate == READ
            and (first_turn is None or all(read.turn <= first_turn for read in node.reads))
        )
        values = [node for _, node in step.updates]
        self._name([n for n in self._list_unnamed(values) if n.gate == READ and branch.branches], *values)
        self.after = self._write_updates(dict(step.updates))
        if step.halt == ALWAYS:
            self.after.append(["halt"])
        elif step.halt:
            self.after.append(break_line("if ", write_condition(step.halt), ": halt", width))

    def _list_unnamed(self, roots: Iterable[Node]) -> list[Node]:
        """List all that printing these would spell out, each after its parts."""
        found: dict[Node, None] = {}

        def visit(node: Node) -> None:
            if node.arguments and node not in found and node not in self.names:
                for part in _list_parts(node):
                    visit(part)
                found[node] = None

        for root in roots:
            visit(root)
        return list(found)

    def _name(self, required: Iterable[Node], *roots: Node) -> None:
        """Name the required nodes, and whatever in them or in the roots is long or used again."""
        required = list(required)
        for node in self._list_unnamed([*required, *roots]):
            if node.gate == WRITE:
                continue
            text = write_value(node, self.names)
            is_step = (
                node.gate in (ADD, SUB)
                and node.arguments[1].number
                and text.count(" ") == 2
                and "(" not in text
            )
            is_long = len(text) > _LONGEST_UNNAMED and node not in roots
            if node in required or is_long or (self.uses[node] > 1 and not is_step):
                self.names[node] = next(name for name in _list_names() if name not in self.names.values())
                self.before.append(break_line(f"{self.names[node]} = ", text, "", self.width))

    def _add_write(self, write: Node) -> None:
        *test, address, value = write_parts(write)
        arguments = f"{write_expression(address, self.names)}, {write_expression(value, self.names)}"
        if not test:
            self.before.append(break_line("write(", arguments, ")", self.width))
            return
        guard = write_guard(test[0], self.names)
        last = self.before[-1] if self.before else [""]
        if test[0] in self.names and last[0].startswith(f"if {guard}:"):  # It joins the write before it.
            earlier = self.before.pop()
            heading = [f"if {guard}:", *(earlier[1:] or [INDENT + earlier[0].partition(": ")[2]])]
        elif len(line := f"if {guard}: write({arguments})") <= self.width:
            self.before.append([line])
            return
        else:
            heading = break_line("if ", guard, ":", self.width)
        body = break_line("write(", arguments, ")", self.width - len(INDENT))
        self.before.append(heading + [INDENT + line for line in body])

    def _write_updates(self, updates: dict[int, Node]) -> list[list[str]]:
        """Write a few short updates together. Else set each register after its last use, if it can be."""
        texts = {register_name(register): write_value(node, self.names) for register, node in updates.items()}
        together = f"{', '.join(texts)} = {', '.join(texts.values())}"
        if len(texts) > 1 and len(together) <= _LONGEST_TOGETHER and " if " not in together:
            return [[together]]
        statements = []
        while texts:
            used = {word for name, text in texts.items() for word in re.findall(r"\w+", text) if word != name}
            name = next((name for name in texts if name not in used), next(iter(texts)))
            statements.append(break_line(f"{name} = ", texts.pop(name), "", self.width))
        return statements


def _list_parts(node: Node) -> tuple[Node, ...]:
    return write_parts(node) if node.gate == WRITE else node.arguments


def _list_writes(branch: Branch) -> list[Node]:
    return [*branch.step.writes, *(write for inner in branch.branches for write in _list_writes(inner))]


def _list_names() -> Iterator[str]:
    return (f"{letter}{number or ''}" for number in itertools.count() for letter in "xyzuvwabcdefghkmnpqst")
