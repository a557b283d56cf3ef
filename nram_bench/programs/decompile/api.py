"""Turn the circuits that a model reaches into text, in the form that is shortest."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from nram_bench.machine import Machine
from nram_bench.programs.compile.steps.compiler import fits
from nram_bench.programs.decompile.branching import Brancher
from nram_bench.programs.decompile.folding import Folder
from nram_bench.programs.decompile.reach import Reach
from nram_bench.programs.decompile.statements import Statements
from nram_bench.programs.decompile.switching import Switcher, list_conditions
from nram_bench.programs.decompile.wiring import carry_by_wiring, follow_wires
from nram_bench.programs.graph import ALWAYS, NEVER, Branch, StepGraph
from nram_bench.programs.render.listing import Density, write_listing
from nram_bench.programs.render.printing import chain_headings, percent, register_name, write_comment

_MOST_PATTERNS = 256  # With more, branches would take long to arrange and longer to read.
_MOST_BRANCHING_SIZE = 40_000  # Of patterns × wires × registers, for the same reason.
_MOST_SWITCHING_SIZE = 40_000  # Of patterns × wires.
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


def is_small_enough(machine: Machine, reach: Reach) -> bool:
    """Whether one program can be found for all these visits in a few seconds."""
    return len(reach.visits) * len(machine.wires) <= _MOST_SWITCHING_SIZE


def write_program(machine: Machine, reach: Reach, folder: Folder, heading: list[str]) -> Decompiled:
    """Write branches if they are short, and else the shorter of those and switching wires."""
    options: list[_Option] = []
    for program in _arrange_branches(machine, reach, folder):
        text = _write_text(program, heading, reach)
        if text.count("\n") <= _FEW_LINES and fits(text, machine):
            return Decompiled(text, dict(_list_panels(program)))
        if not options:
            options.append(_Option(_measure(text.splitlines()), program, text))
    circuit = Switcher(machine, reach, folder).find_circuit()
    own_wiring = Branch(circuit)
    for program in (Branch(_fold(circuit, folder)), own_wiring):
        text = _write_text(program, heading, reach)
        options.append(_Option(_SWITCHING_COST * _measure(text.splitlines()), program, text))
    options.sort(key=lambda option: option.cost)
    # Folding may ask for gates that the machine lacks, which its own wiring never does.
    best = next(each for each in options if each.program is own_wiring or fits(each.text, machine))
    return Decompiled(best.text, dict(_list_panels(best.program)))


def list_circuits(machine: Machine, reach: Reach, folder: Folder, heading: list[str]) -> Decompiled:
    """List the commonest circuits. Any register may steer the choice, so all are kept until a halt."""
    steps = _count_circuits(machine, reach, folder)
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
    patterns = len(reach.visits)
    if patterns > _MOST_PATTERNS or patterns * len(machine.wires) * machine.registers > _MOST_BRANCHING_SIZE:
        return
    brancher = Brancher(Statements(machine, reach, folder))
    if brancher.count_circuits() <= _MOST_CIRCUITS:
        yield brancher.arrange(lambda program: _measure(write_listing(program, Density.ROOMY)))
        yield brancher.arrange(
            lambda program: _measure(write_listing(program, Density.INLINE), per_line=1000)
        )


def _measure(lines: list[str], per_line: int = 6) -> int:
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
        share = f"{register_name(register)} == 0 in {percent(steps / reach.visits.total())}"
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
        title = f"{', then '.join(path)}: {percent(branch.share)} of steps" if path else "every step"
        yield title, circuit
    for heading, inner in zip(chain_headings(branch.conditions), branch.branches, strict=False):
        yield from _list_panels(inner, circuit, [*path, heading])
