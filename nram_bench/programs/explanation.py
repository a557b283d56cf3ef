"""What `explain` gives, and which form it chooses."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from os import PathLike

import numpy as np

from nram_bench.machine import UNSCORED, Machine, Model
from nram_bench.programs.compile.steps.compiler import fits
from nram_bench.programs.decompile.branching import Brancher
from nram_bench.programs.decompile.folding import Folder
from nram_bench.programs.decompile.reach import Reach, named_task, reach
from nram_bench.programs.decompile.statements import Statements
from nram_bench.programs.decompile.switching import Switcher, conditions_of
from nram_bench.programs.decompile.wiring import follow_wires, wired
from nram_bench.programs.graph import ALWAYS, NEVER, Branch, Graph, StepGraph
from nram_bench.programs.render.listing import Density, listing
from nram_bench.programs.render.printing import LINE_WIDTH, aligned, chain_headings, percent, register_name
from nram_bench.registry import Registry
from nram_bench.task import Task

_MOST_PATTERNS = 256  # With more, branches would take long to arrange and longer to read.
_MOST_CIRCUITS = 24
_SWITCHING_COST = 1.5  # Switching wires are harder to follow than branches of the same length.
_FEW_LINES = 15  # Lines are packed to get down to so many.
_REGISTERS_NOTE = "Registers change together, at the end of a step."


@dataclass(frozen=True)
class Explanation:
    """What `explain` gives."""

    text: str  # With no carry, a program that `compile_program` accepts for the model's machine.
    _circuits: dict[str, StepGraph] = field(repr=False)

    def draw(self, path: str | PathLike[str]) -> None:
        """Save a picture of each circuit, in the format that the suffix names."""
        from nram_bench.programs.render.diagrams import draw_circuits

        draw_circuits(self._circuits, path)


def explain(
    model: Model,
    task: str | Task | type[Task] | None = None,
    registry: Registry | None = None,
    *,
    halt: bool = True,
) -> Explanation:
    """The circuits that the model reaches in discrete mode on `task`, by default the one that it names.

    With no installed task, it runs on random inputs. `halt=False` ignores its halting output.

    >>> from nram_bench.explain import explain
    >>> model = nb.compile_program("write(0, read(0) + 2 - 1); halt")
    >>> [line for line in explain(model).text.splitlines() if not line.startswith("#")]
    ['write(0, read(0) + 1)', 'halt']
    """
    registry = registry or Registry()
    chosen = registry.task(task) if task else named_task(model, registry)
    reached = reach(model, chosen, halt=halt)
    folder = Folder(Graph(), reached.least_modulus)
    inputs = reached.inputs if halt else f"{reached.inputs}, with halting ignored"
    layout = _layout(chosen) if chosen else []
    if model.controller.carry_size:
        heading = (
            f"This is not a program. These are the distinct circuits seen on {inputs}, in order of first "
            f"use. The {model.controller.name!r} controller chooses among them, and may go by more than "
            "the present registers."
        )
        return _circuits_seen(model.machine, reached, folder, _comment(heading, *layout, _REGISTERS_NOTE))
    lines = _comment(*layout, f"Each step, as reached on {inputs}.")
    program, text = _chosen(model.machine, reached, folder, lines)
    return Explanation(text, dict(_panels(program)))


def _chosen(machine: Machine, reached: Reach, folder: Folder, heading: list[str]) -> tuple[Branch, str]:
    """Branches if they are short, and else the shorter of those and switching wires."""
    options: list[tuple[float, Branch, str]] = []
    if len(reached.visits) <= _MOST_PATTERNS:
        brancher = Brancher(Statements(machine, reached, folder))
        for cost in (_roomy_length, _fewest_lines) if brancher.circuits() <= _MOST_CIRCUITS else ():
            text = _text(program := brancher.program(cost), heading, reached)
            if text.count("\n") <= _FEW_LINES and fits(text, machine):
                return program, text
            options = options or [(1, program, text)]
    circuit = Switcher(machine, reached, folder).circuit()
    # Folding may ask for gates that the machine lacks, which its own wiring never does.
    *_, own = switching = [Branch(_folded(circuit, folder)), Branch(circuit)]
    options += [(_SWITCHING_COST, program, _text(program, heading, reached)) for program in switching]
    options.sort(key=lambda option: option[0] * _length(option[2].splitlines()))
    return next((program, text) for _, program, text in options if program is own or fits(text, machine))


def _roomy_length(program: Branch) -> float:
    return _length(listing(program, Density.ROOMY))


def _fewest_lines(program: Branch) -> float:
    return _length(listing(program, Density.INLINE), per_line=1000)


def _length(lines: list[str], per_line: int = 6) -> int:
    return sum(per_line + len(line.partition("#")[0]) for line in lines)


def _folded(circuit: StepGraph, folder: Folder) -> StepGraph:
    value = folder.evaluator()
    updates = tuple((index, value(node)) for index, node in circuit.updates)
    return StepGraph(tuple(map(value, circuit.writes)), updates, circuit.halt)


def _text(program: Branch, heading: list[str], reached: Reach) -> str:
    """As roomy as a short program can be. A long one gains little by packing."""
    tested = sorted({r for condition in conditions_of(program.step) for term in condition for r, _ in term})
    heading = heading + _comment(
        _REGISTERS_NOTE + " A % is a share of all steps." * bool(tested or program.branches)
    )
    if tested:
        steps = [sum(count for visit, count in reached.visits.items() if visit.is_zero[r]) for r in tested]
        shares = [
            f"{register_name(r)}\xa0==\xa00\xa0in\xa0{percent(n / reached.visits.total())}"
            for r, n in zip(tested, steps, strict=True)
        ]
        heading += [line.replace("\xa0", " ") for line in _comment(", ".join(shares) + ".")]
    texts = [heading + listing(program, density) for density in Density]
    return (
        "\n".join(next((lines for lines in texts if len(lines) <= _FEW_LINES), texts[Density.JOINED])) + "\n"
    )


def _panels(
    branch: Branch, above: StepGraph | None = None, path: Sequence[str] = ()
) -> Iterator[tuple[str, StepGraph]]:
    """The whole circuit for each way through the branches."""
    above, own = above or StepGraph(), branch.step
    updates = tuple(sorted(above.updates + own.updates))
    circuit = StepGraph(above.writes + own.writes, updates, above.halt or own.halt)
    if not branch.branches:
        yield (f"{', then '.join(path)}: {percent(branch.share)} of steps" if path else "every step"), circuit
    for heading, inner in zip(chain_headings(branch.conditions), branch.branches, strict=False):
        yield from _panels(inner, circuit, [*path, heading])


def _layout(task: Task) -> list[str]:
    """In the task's own words, or else by an example."""
    if isinstance(task.memory_layout, str) and task.memory_layout:
        return [f"Memory: {task.memory_layout}"]
    if task.filled_registers:
        return []
    size = task.train_sizes[min(2, len(task.train_sizes) - 1)]
    batch = task.batch(np.random.RandomState(0), size, 1, max(2, task.cells(size)))
    rows = [
        ["." if value == UNSCORED else value for value in row[0]] for row in (batch.start, batch.expected)
    ]
    lines = aligned([["Example:", *rows[0]], ["answer:", *rows[1]]])
    return lines if len(lines[0]) <= LINE_WIDTH - 2 else []


def _circuits_seen(machine: Machine, reached: Reach, folder: Folder, lines: list[str]) -> Explanation:
    """Any register may steer such a controller, so all are kept until it halts."""
    registers = [folder.graph.register(index) for index in range(machine.registers)]
    for index in range(len(reached.outputs), machine.registers):
        if all(visit.is_zero[index] for visit in reached.visits):
            registers[index] = folder.zero
    choices: Counter[tuple[tuple[int, ...], bool]] = Counter()
    for visit, count in reached.visits.items():
        choices[visit.wiring, visit.halts] += count
    steps: Counter[StepGraph] = Counter()
    for (wiring, halts), count in choices.items():
        writes, values = follow_wires(folder, machine, registers, wired(wiring))
        kept = (
            sorted(reached.outputs)
            if halts
            else [r for r, node in enumerate(registers) if node.number is None]
        )
        updates = tuple((index, values[index]) for index in kept if values[index] is not registers[index])
        circuit = StepGraph(tuple(filter(None, writes)), updates, ALWAYS if halts else NEVER)
        steps[_folded(circuit, folder)] += count
    commonest = dict(steps.most_common(_MOST_CIRCUITS))
    shown = {
        f"Circuit {number}: {steps[circuit]:,} of {steps.total():,} steps": circuit
        for number, circuit in enumerate((circuit for circuit in steps if circuit in commonest), start=1)
    }
    for title, circuit in shown.items():
        lines += ["", *_comment(title), *listing(Branch(circuit), Density.JOINED)]
    if len(steps) > len(shown):
        rarer = steps.total() - sum(commonest.values())
        lines += [
            "",
            *_comment(f"{len(steps) - len(shown):,} rarer circuits took the other {rarer:,} steps."),
        ]
    return Explanation("\n".join(lines) + "\n", shown)


def _comment(*paragraphs: str) -> list[str]:
    lines = "\n".join(paragraphs).splitlines()
    return [f"# {part}" for line in lines for part in textwrap.wrap(line, LINE_WIDTH - 2)]
