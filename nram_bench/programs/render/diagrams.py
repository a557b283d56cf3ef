"""Pictures of circuits, laid out by Graphviz."""

import os
import sys
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from unittest.mock import patch

from matplotlib import get_data_path
from pygraphviz import AGraph

from nram_bench.machine.gates import READ, WRITE
from nram_bench.programs.graph import ALWAYS, SELECT, SYMMETRIC, Node, StepGraph, function_name, write_parts
from nram_bench.programs.render.drawing import MOST_INCHES, picture_file
from nram_bench.programs.render.printing import OPERATORS, register_name, write_condition

_FONT = "DejaVu Sans,sans-serif"
_REGISTER = "#cfe5f5"
_MEMORY = "#fbd9a5"
_GATE = "white"
_CHOICE = "#e6e6e6"
_Inputs = Sequence[tuple[str, Node]]  # Each with its name, if it needs one.


def draw_circuits(circuits: dict[str, StepGraph], path: str | os.PathLike[str]) -> None:
    """Draw a panel for each circuit, from the old registers on the left to the new ones on the right."""
    file = picture_file(path)
    graph = AGraph(directed=True, strict=False, rankdir="LR", size=MOST_INCHES)
    graph.graph_attr.update(fontname=_FONT, labeljust="l", color="#cccccc", ranksep=0.6)
    graph.node_attr.update(fontname=_FONT, shape="box", style="rounded,filled", height=0.35, width=0.5)
    graph.edge_attr.update(color="#555555", arrowsize=0.7)
    # On its side, a layout runs from the bottom up.
    for number, (title, circuit) in enumerate(reversed(circuits.items())):
        label = "".join(f"{line}\\l" for line in textwrap.wrap(title, 60))
        _Panel(graph.add_subgraph(name=f"cluster{number}", label=label), circuit).draw()
    # A container may have no fonts at all, so Graphviz gets those that come with matplotlib.
    with TemporaryDirectory() as folder, patch.dict(os.environ, FONTCONFIG_FILE=f"{folder}/fonts.conf"):
        fonts = f"<dir>{escape(get_data_path())}/fonts/ttf</dir><cachedir>{escape(folder)}</cachedir>"
        Path(folder, "fonts.conf").write_text(f"<fontconfig>{fonts}</fontconfig>", encoding="utf-8")
        with _without_fontconfig_warnings():
            file.write_bytes(graph.draw(format=file.suffix[1:].lower(), prog="dot"))


@contextmanager
def _without_fontconfig_warnings() -> Iterator[None]:
    """Hide the complaints of pygraphviz's Fontconfig about newer sample files, which it never uses."""
    sys.stderr.flush()
    with TemporaryFile() as caught, os.fdopen(os.dup(2), "wb") as errors:
        os.dup2(caught.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(errors.fileno(), 2)
            caught.seek(0)
            errors.writelines(line for line in caught if not line.startswith(b"Fontconfig warning"))


class _Panel:
    """Draws one circuit. Every label is inside a box, where no wire can cross it."""

    def __init__(self, graph: AGraph, circuit: StepGraph) -> None:
        self.graph = graph
        self.circuit = circuit
        self.drawn: set[Node] = set()
        self.registers: set[int] = set()

    def draw(self) -> None:
        for write in self.circuit.writes:
            self._add_gate(write)
        updates = dict(self.circuit.updates)
        self._add_table(
            "new", "max", {r: _write_row(f"{register_name(r)}′", node) for r, node in updates.items()}
        )
        for register, node in updates.items():
            if node.number is None:
                self._add_wire(node, "new", f"p{register}:w")
        self._add_table("old", "min", {register: register_name(register) for register in self.registers})
        if halt := self.circuit.halt:
            text = "halt" if halt == ALWAYS else f"halt if {write_condition(halt)}"
            self._add_box("halt", textwrap.fill(text, 24), _CHOICE)
        if not self.graph:  # Graphviz leaves out an empty panel.
            self._add_box("pass", "pass", _GATE)

    def _name(self, key: object) -> str:
        return f"{self.graph.name} {key}"

    def _add_box(self, key: object, label: str, colour: str, **attributes: object) -> None:
        self.graph.add_node(self._name(key), label=label, fillcolor=colour, **attributes)

    def _add_table(self, key: str, rank: str, rows: dict[int, str]) -> None:
        if rows:
            cells = "".join(f'<tr><td port="p{r}" align="left">{rows[r]}</td></tr>' for r in sorted(rows))
            table = f'<<table border="0" cellborder="1" cellspacing="0" cellpadding="6">{cells}</table>>'
            self._add_box(key, table, _REGISTER, shape="plain", style="filled")
            self.graph.add_subgraph([self._name(key)], name=f"{rank} {self.graph.name}", rank=rank)

    def _add_wire(self, source: Node, key: object, port: str) -> None:
        if source.register is not None:
            self.registers.add(source.register)
            start, start_port = "old", f"p{source.register}:e"
        else:
            self._add_gate(source)
            start, start_port = str(source.order), "e"
        self.graph.add_edge(self._name(start), self._name(key), tailport=start_port, headport=port)

    def _add_gate(self, node: Node) -> None:
        if node in self.drawn:
            return
        self.drawn.add(node)
        label, colour, inputs = _describe(node)
        # With several writes, or a read after one, the order matters and no arrow shows it.
        earlier = sum(write.turn < node.turn for write in self.circuit.writes)
        if node.gate == WRITE and len(self.circuit.writes) > 1:
            label = f"write {earlier + 1}"
        elif earlier:
            label += f" after write {earlier}"
        if has_ports := any(name for name, _ in inputs):
            self._add_box(node.order, _write_ports(label, inputs), colour, margin=0.03)
        else:
            self._add_box(node.order, label, colour)
        for port, (_, source) in enumerate(inputs):
            if source.number is None:
                self._add_wire(source, node.order, f"p{port}:w" if has_ports else "w")


def _write_row(name: str, source: Node) -> str:
    """Write a number where it is used, which spares the wires many crossings."""
    return name if source.number is None else f"{name} ← {source.number}"


def _write_ports(title: str, inputs: _Inputs) -> str:
    texts = (
        '<br align="left"/>'.join(map(escape, [*textwrap.wrap(_write_row(*each), 32), ""])) for each in inputs
    )
    first, *others = (
        f'<td port="p{port}" align="left"><font point-size="10">{text}</font></td>'
        for port, text in enumerate(texts)
    )
    rows = [f'{first}<td rowspan="{len(inputs)}">{escape(title)}</td>', *others]
    return f'<<table border="0" cellspacing="0">{"".join(f"<tr>{row}</tr>" for row in rows)}</table>>'


def _describe(node: Node) -> tuple[str, str, _Inputs]:
    """Give a node's label and colour, and its inputs."""
    gate = node.gate
    arguments = node.arguments
    if gate is None:
        return "if", _CHOICE, [*zip([*map(write_condition, node.conditions), "else"], arguments, strict=True)]
    if gate == SELECT:
        return "select", _CHOICE, [*zip(("if", "then", "else"), arguments, strict=True)]
    if gate == WRITE:
        parts = write_parts(node)
        return "write", _MEMORY, [*zip(("if", "address", "value")[-len(parts) :], parts, strict=True)]
    if node.tested:
        return "!= 0", _GATE, [("", node.tested)]
    name = function_name(gate)
    colour = _MEMORY if gate == READ else _GATE
    unnamed = [("", each) for each in arguments]
    numbers = [each.number for each in arguments]
    if gate in OPERATORS and numbers[0] is None and numbers[1] is not None:
        return f"{OPERATORS[gate]} {numbers[1]}", colour, unnamed
    if set(numbers) <= {None} and (gate in SYMMETRIC or len(arguments) < 2):
        return OPERATORS.get(gate, name), colour, unnamed
    if len(arguments) == 1:
        return f"{name}({numbers[0]})", colour, unnamed
    return (
        f"a {OPERATORS[gate]} b" if gate in OPERATORS else name,
        colour,
        [*zip("ab", arguments, strict=True)],
    )
