"""Turn the circuits that a model reaches into text, in the form that is shortest."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from nram_bench.machine import Machine
from nram_bench.programs.compile.steps.compiler import fits
from nram_bench.programs.decompile.branching import Brancher
from nram_bench.programs.decompile.folding import Folder
from nram_bench.programs.decompile.reach import Reach
from nram_bench.programs.decompile.statements import Statements
from nram_bench.programs.decompile.switching import Switcher, list_conditions
from nram_bench.programs.decompile.wiring import carry_by_wiring, follow_wires
from nram_bench.programs.graph import ALWAYS, NEVER, Branch, Graph, StepGraph
from nram_bench.programs.render.listing import Density, write_listing
from nram_bench.programs.render.printing import register_name, write_comment, write_headings, write_percent
from nram_bench.programs.work import TooMuchWorkError, Work

_MOST_PATTERNS = 256  # With more, branches would take long to arrange and longer to read.
_MOST_WORK = 3e7  # For each form of program.
_WORK_PER_CHARACTER = 20
_LINE_COST = 6  # In characters.
_SCARCE_LINE_COST = 1000
_MOST_CIRCUITS = 24
_MOST_FOLDED_WIRES = 40_000  # Over all the circuits that are compared for a list of the commonest.
_SWITCHING_COST = 1.5  # Switching wires are harder to follow than branches of the same length.
_FEW_LINES = 15  # Lines are packed to get down to so many.
_REGISTERS_NOTE = "Registers change together, at the end of a step."


class Decompiled(NamedTuple):
    """A text, and the circuits in it by their titles."""

    text: str
    circuits: dict[str, StepGraph]


class _Option(NamedTuple):
    cost: float
    program: Branch
    text: str


def write_program(
    machine: Machine, reach: Reach, least_modulus: int, heading: list[str]
) -> Decompiled | None:
    """Write branches if they are short, and else the shorter of those and switching wires.

    Give None if neither can be found in a few seconds.
    """
    options: list[_Option] = []
    with suppress(TooMuchWorkError):
        for program in _arrange_branches(machine, reach, _make_folder(least_modulus, _MOST_WORK)):
            text = _write_text(program, heading, reach)
            if text.count("\n") <= _FEW_LINES and fits(text, machine):
                return Decompiled(text, dict(_list_panels(program)))
            if not options:
                options.append(_Option(_measure(text.splitlines()), program, text))
    own_wiring = None
    with suppress(TooMuchWorkError):
        folder = _make_folder(least_modulus, _MOST_WORK)
        own_wiring = Branch(Switcher(machine, reach, folder).find_circuit())
        for program in (Branch(_fold(own_wiring.step, folder)), own_wiring):
            text = _write_text(program, heading, reach)
            options.append(_Option(_SWITCHING_COST * _measure(text.splitlines()), program, text))
    # Folding may ask for gates that the machine lacks, which its own wiring never does.
    for _, program, text in sorted(options, key=lambda option: option.cost):
        if program is own_wiring or fits(text, machine):
            return Decompiled(text, dict(_list_panels(program)))
    return None


def _make_folder(least_modulus: int, allowance: float) -> Folder:
    return Folder(Graph(), least_modulus, Work(allowance))


def list_circuits(machine: Machine, reach: Reach, least_modulus: int, heading: list[str]) -> Decompiled:
    """List the commonest circuits. Any register may steer the choice, so all are kept until a halt."""
    steps = _count_circuits(machine, reach, _make_folder(least_modulus, math.inf))
    commonest = dict(steps.most_common(_MOST_CIRCUITS))
    total = reach.visits.total()
    shown = {
        f"Circuit {number}: {steps[circuit]:,} of {total:,} steps": circuit
        for number, circuit in enumerate((circuit for circuit in steps if circuit in commonest), start=1)
    }
    lines = heading + write_comment(_REGISTERS_NOTE)
    for title, circuit in shown.items():
        lines += ["", *write_comment(title), *write_listing(Branch(circuit), Density.JOINED)]
    if rarer := total - sum(commonest.values()):
        lines += ["", *write_comment(f"Rarer circuits took the other {rarer:,} steps.")]
    return Decompiled("\n".join(lines) + "\n", shown)


def _count_circuits(machine: Machine, reach: Reach, folder: Folder) -> Counter[StepGraph]:
    registers = [folder.graph.register(index) for index in range(machine.registers)]
    for index in range(len(reach.outputs), machine.registers):
        if all(visit.is_zero[index] for visit in reach.visits):
            registers[index] = folder.zero
    changing = [index for index, node in enumerate(registers) if node.number is None]
    choices: Counter[tuple[tuple[int, ...], bool]] = Counter()
    for visit, count in reach.visits.items():
        choices[visit.wiring, visit.halts] += count
    common = dict(choices.most_common(_MOST_FOLDED_WIRES // len(machine.wires)))
    steps: Counter[StepGraph] = Counter()
    for wiring, halts in (choice for choice in choices if choice in common):
        writes, values = follow_wires(folder, machine, registers, carry_by_wiring(wiring))
        kept = sorted(reach.outputs) if halts else changing
        updates = tuple((index, values[index]) for index in kept if values[index] is not registers[index])
        circuit = StepGraph(tuple(filter(None, writes)), updates, ALWAYS if halts else NEVER)
        steps[_fold(circuit, folder)] += choices[wiring, halts]
    return steps


def _arrange_branches(machine: Machine, reach: Reach, folder: Folder) -> Iterator[Branch]:
    """Yield the arrangement that is shortest when roomy, and then the one with the fewest lines."""
    if len(reach.visits) > _MOST_PATTERNS:
        return

    def measure(program: Branch, density: Density, per_line: int) -> int:
        lines = write_listing(program, density)
        folder.work.spend(_WORK_PER_CHARACTER * sum(map(len, lines)))
        return _measure(lines, per_line)

    brancher = Brancher(Statements(machine, reach, folder))
    if brancher.count_circuits() <= _MOST_CIRCUITS:
        yield brancher.arrange(partial(measure, density=Density.ROOMY, per_line=_LINE_COST))
        yield brancher.arrange(partial(measure, density=Density.INLINE, per_line=_SCARCE_LINE_COST))


def _measure(lines: list[str], per_line: int = _LINE_COST) -> int:
    """Measure the length of code, without its comments."""
    return sum(per_line + len(line.partition("#")[0]) for line in lines)


def _fold(circuit: StepGraph, folder: Folder) -> StepGraph:
    evaluate = folder.evaluator()
    updates = tuple((index, evaluate(node)) for index, node in circuit.updates)
    return StepGraph(tuple(map(evaluate, circuit.writes)), updates, circuit.halt)


def _write_text(program: Branch, heading: list[str], reach: Reach) -> str:
    """Write it as roomily as a short program can be. A long one gains little by packing."""
    tested = sorted(
        {register for each in list_conditions(program.step) for term in each for register, _ in term}
    )
    note = (
        f"{_REGISTERS_NOTE} A % is a share of all steps." if tested or program.branches else _REGISTERS_NOTE
    )
    heading = heading + write_comment(note) + _write_shares(tested, reach)
    texts = [heading + write_listing(program, density) for density in Density]
    lines = next((lines for lines in texts if len(lines) <= _FEW_LINES), texts[Density.JOINED])
    return "\n".join(lines) + "\n"


def _write_shares(registers: Sequence[int], reach: Reach) -> list[str]:
    """Write a comment on how often each register is 0."""
    if not registers:
        return []
    shares = []
    for register in registers:
        steps = sum(count for visit, count in reach.visits.items() if visit.is_zero[register])
        share = f"{register_name(register)} == 0 in {write_percent(steps / reach.visits.total())}"
        shares.append(share.replace(" ", "\xa0"))  # So that no line ends inside it.
    return [line.replace("\xa0", " ") for line in write_comment(", ".join(shares) + ".")]


def _list_panels(
    branch: Branch, above: StepGraph | None = None, path: Sequence[str] = ()
) -> Iterator[tuple[str, StepGraph]]:
    """Yield the whole circuit for each way through the branches, with a title."""
    above = above or StepGraph()
    updates = tuple(sorted(above.updates + branch.step.updates))
    circuit = StepGraph(above.writes + branch.step.writes, updates, above.halt or branch.step.halt)
    if not branch.branches:
        title = f"{', then '.join(path)}: {write_percent(branch.share)} of steps" if path else "every step"
        yield title, circuit
    for heading, inner in zip(write_headings(branch.conditions), branch.branches, strict=False):
        yield from _list_panels(inner, circuit, [*path, heading])
