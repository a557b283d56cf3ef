"""Compile the step language, which says what the machine does in one step."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterator

from nram_bench import limits
from nram_bench.errors import InputError
from nram_bench.machine import Machine
from nram_bench.machine.gates import PAPER_GATES
from nram_bench.machine.model import Model
from nram_bench.programs.compile.steps.parser import Known, Program, cases, holds
from nram_bench.programs.compile.steps.placement import place
from nram_bench.programs.compile.weights import build_model
from nram_bench.programs.graph import Node, Test


def compile_steps(text: str, machine: Machine | None) -> Model:
    program = Program(text, machine.gates if machine else PAPER_GATES)
    used = max(program.registers.values(), default=-1) + 1
    machine = machine or Machine(used + 1)
    if used > machine.registers:
        raise InputError(f"The program uses r{used}, but the machine has {machine.registers} registers.")
    return build_model(machine, _hidden_units(program, machine))


def _hidden_units(program: Program, machine: Machine) -> dict[frozenset[Test], list[int]]:
    """A unit is 1 when all of its tests pass and 0 otherwise, and raises the logits that they select."""
    tested: set[int] = set()
    units: dict[frozenset[Test], list[int]] = defaultdict(list)
    for known, logit in _raised_logits(program, machine):
        units[frozenset(known.items())].append(logit)
        tested.update(known)
        needed = min(len(units), 2 ** len(tested))
        limits.require_within("The number of cases in a program", needed, 1, limits.LAYER_WIDTH)
    if len(units) <= limits.LAYER_WIDTH:
        return units
    # Wires that switch on many overlapping tests take fewer units with one for every pattern.
    by_pattern: dict[frozenset[Test], list[int]] = defaultdict(list)
    for tests, logits in units.items():
        for rest in itertools.product(*([(r, True), (r, False)] for r in tested.difference(dict(tests)))):
            by_pattern[tests.union(rest)] += logits
    return by_pattern


def fits(text: str, machine: Machine) -> bool:
    """Whether each of the program's circuits has a place on the machine."""
    try:
        program = Program(text, machine.gates)
        for circuit in {circuit for _, circuit in program.circuits}:
            place(circuit, program.graph, machine, _zero_register(program, machine))
    except InputError:
        return False
    return True


def _zero_register(program: Program, machine: Machine) -> int | None:
    # The paper's read gate comes before its constants, so read(0) needs a register that stays 0.
    spare = set(range(machine.registers)).difference(program.registers.values())
    return max(spare) if spare and machine.uses_memory else None


def _raised_logits(program: Program, machine: Machine) -> Iterator[tuple[Known, int]]:
    zero_register = _zero_register(program, machine)
    placed = functools.cache(lambda circuit: place(circuit, program.graph, machine, zero_register))
    for case, circuit in program.circuits:
        wires, sources = placed(circuit)
        for wire, carried in zip(machine.wires, wires, strict=True):
            for known, chosen in cases(functools.partial(_chosen, carried), case):
                yield known, wire.start + (chosen if isinstance(chosen, int) else sources[chosen])
        for known, halts in cases(functools.partial(holds, circuit.halt), case):
            if halts:
                yield known, machine.logits - 1


def _chosen(carried: Node | int, known: Known) -> Node | int:
    while isinstance(carried, Node) and carried.conditions:
        passed = (index for index, condition in enumerate(carried.conditions) if holds(condition, known))
        carried = carried.arguments[next(passed, -1)]
    return carried
