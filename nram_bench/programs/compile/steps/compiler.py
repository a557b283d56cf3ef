"""Compile the step language, which says what the machine does in one step."""

import ast
import functools
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence

from nram_bench import limits
from nram_bench.errors import InputError
from nram_bench.machine import Machine, Model
from nram_bench.machine.gates import PAPER_GATES, Gate
from nram_bench.programs.compile.steps.parser import Known, Program, split_cases
from nram_bench.programs.compile.steps.placement import (
    WORK_PER_NODE,
    DoesNotFitError,
    Form,
    Needs,
    Schedule,
    Scheduler,
    wire,
)
from nram_bench.programs.compile.text import parse
from nram_bench.programs.compile.weights import Units, build_model
from nram_bench.programs.graph import Node, StepGraph, Test

_WORK_PER_WIRE = 30

_Schedules = dict[StepGraph, tuple[Needs, Schedule]]


def compile_steps(module: ast.Module, machine: Machine | None) -> Model:
    """Compile for a machine. The default one has the paper's gates, and more if those do not fit."""
    program = Program(module, machine.gates if machine else ())
    used = max(program.registers.values(), default=-1) + 1
    if machine and used > machine.registers:
        raise InputError(f"The program uses r{used}, but the machine has {machine.registers} registers.")
    chosen = machine or Machine(max(used, min(used + 1, limits.REGISTERS)))
    try:
        schedules = _search_schedules(program, chosen)
    except DoesNotFitError:
        if machine:
            raise
        chosen, schedules = _extend_machine(program, chosen)
    return build_model(chosen, _make_units(program, chosen, schedules))


def fits(text: str, machine: Machine) -> bool:
    """Whether each of the program's circuits has a place on the machine."""
    try:
        _search_schedules(Program(parse(text), machine.gates), machine)
    except InputError:
        return False
    return True


def _list_needs(program: Program, machine: Machine) -> Iterator[Needs]:
    # The paper's read gate comes before its constants, so read(0) needs a register that stays 0.
    spare = set(range(machine.registers)).difference(program.registers.values())
    zero_register = max(spare) if spare and machine.uses_memory else None
    for circuit in dict.fromkeys(circuit for _, circuit in program.circuits):
        needs = Needs(circuit, program.graph, machine.registers, zero_register)
        program.work.spend(WORK_PER_NODE * len(needs.nodes))
        yield needs


def _search_schedules(program: Program, machine: Machine) -> _Schedules:
    return {
        needs.circuit: (needs, Scheduler(needs, machine.gates, program.work).find_schedule())
        for needs in _list_needs(program, machine)
    }


def _extend_machine(program: Program, machine: Machine) -> tuple[Machine, _Schedules]:
    """Insert gates among the paper's until every circuit's own come in their order."""
    circuits = [(needs, needs.list_plainest_forms()) for needs in _list_needs(program, machine)]
    gates = list(PAPER_GATES)
    for _, forms in sorted(circuits, key=lambda circuit: -len(circuit[1])):
        position = 1  # The first read stays first, so that any write may idle.
        for form in forms:
            if form.gate in gates[position:]:
                position = gates.index(form.gate, position)
            else:
                gates.insert(position, form.gate)
            position += 1
        limits.require_within("The number of gates that the program needs", len(gates), 1, limits.GATES)
    schedules = {needs.circuit: (needs, _spread(forms, gates)) for needs, forms in circuits}
    return Machine(machine.registers, tuple(gates)), schedules


def _spread(forms: Sequence[Form], gates: Sequence[Gate]) -> Schedule:
    """Give each form, in turn, the next gate of its kind."""
    pending = list(reversed(forms))
    return [pending.pop() if pending and pending[-1].gate == gate else None for gate in gates]


def _make_units(program: Program, machine: Machine, schedules: _Schedules) -> Units:
    tested: set[int] = set()
    units: dict[frozenset[Test], list[int]] = defaultdict(list)
    for known, logit in _list_raised_logits(program, machine, schedules):
        units[frozenset(known.items())].append(logit)
        tested.update(known)
        needed = min(len(units), 2 ** len(tested))
        limits.require_within("The number of cases in a program", needed, 1, limits.LAYER_WIDTH)
    if len(units) <= limits.LAYER_WIDTH:
        return units
    # Wires that switch on many overlapping tests take fewer units with one for every pattern.
    by_pattern: dict[frozenset[Test], list[int]] = defaultdict(list)
    for tests, logits in units.items():
        untested = tested.difference(dict(tests))
        for rest in itertools.product(*([(register, True), (register, False)] for register in untested)):
            by_pattern[tests.union(rest)] += logits
    return by_pattern


def _list_raised_logits(
    program: Program, machine: Machine, schedules: _Schedules
) -> Iterator[tuple[Known, int]]:
    """Yield each logit that some case raises, with that case's tests."""
    wirings = {circuit: wire(*scheduled, machine) for circuit, scheduled in schedules.items()}
    for case, circuit in program.circuits:
        wires, sources = wirings[circuit]
        program.work.spend(_WORK_PER_WIRE * len(wires))
        for logits, carried in zip(machine.wires, wires, strict=True):
            for known, chosen in split_cases(functools.partial(_choose, program, carried), case):
                yield known, logits.start + (chosen if isinstance(chosen, int) else sources[chosen])
        for known, halts in split_cases(functools.partial(program.holds, circuit.halt), case):
            if halts:
                yield known, machine.logits - 1


def _choose(program: Program, carried: Node | int, known: Known) -> Node | int:
    while isinstance(carried, Node) and carried.conditions:
        passed = (index for index, test in enumerate(carried.conditions) if program.holds(test, known))
        carried = carried.arguments[next(passed, -1)]
    return carried
