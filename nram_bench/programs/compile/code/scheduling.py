"""Find one list of gates that serves every step of a program, and wire each step onto it."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from nram_bench import limits
from nram_bench.machine import Machine, Model
from nram_bench.machine.gates import BUILT_IN_GATES, ONE, READ, WRITE, ZERO, Gate, constant
from nram_bench.programs.compile.code.flow import Flow, Liveness
from nram_bench.programs.compile.code.stepping import (
    Effort,
    Node,
    Step,
    Stepper,
    TooLargeError,
    Word,
    find_needed,
    require_registers,
)
from nram_bench.programs.compile.weights import build_model
from nram_bench.programs.graph import Test
from nram_bench.programs.work import TooMuchWorkError

# They are tried in turn. The last needs one gate for each constant and each kind of operation.
_EFFORTS = (
    Effort(96, 3),
    Effort(96, 2),
    Effort(64, 1),
    Effort(32, 1),
    Effort(12, 1),
    Effort(4, 1),
    Effort(1, 1),
)
_GATES = {gate.name: gate for gate in BUILT_IN_GATES}
# The first gates. A write gate cannot be turned off, so an idle one puts back what this read found in cell 0.
_FIRST_GATES = (ZERO, ONE, READ)


def build_from_flow(flow: Flow, is_raw: bool) -> Model:
    """Build a model with the longest steps for which a machine's gates and registers are enough."""
    liveness = Liveness(flow)
    for effort in _EFFORTS[:-1]:
        with suppress(TooLargeError, TooMuchWorkError):
            return _build_from_steps(Stepper(flow, liveness, effort, is_raw).find_steps())
    return _build_from_steps(Stepper(flow, liveness, _EFFORTS[-1], is_raw).find_steps())


class _Schedule:
    """One step's progress through the list of gates."""

    def __init__(self, step: Step) -> None:
        self.step = step
        self.nodes = find_needed([*step.writes, *step.registers])
        self.positions: dict[Node, int] = {}
        self._waiting = dict.fromkeys(self.nodes, 0)
        self._users: dict[Node, list[Node]] = defaultdict(list)
        for node in self.nodes:
            for earlier in (*node.arguments, *node.after):
                if isinstance(earlier, Node) and earlier in self._waiting:
                    self._waiting[node] += 1
                    self._users[earlier].append(node)
        self.heights: dict[Node, int] = {}  # The longest chain of gates that starts with each node.
        for node in reversed(self.nodes):
            self.heights[node] = 1 + max((self.heights[user] for user in self._users[node]), default=0)
        self.ready: dict[str, list[Node]] = {}  # By operation, with the highest node last.
        for node in self.nodes:
            if not self._waiting[node]:
                self._make_ready(node)

    def place(self, operation: str, position: int) -> None:
        """Give a gate to the highest node that is ready for it."""
        node = self.ready[operation].pop()
        if not self.ready[operation]:
            del self.ready[operation]
        self.positions[node] = position
        for user in self._users[node]:
            self._waiting[user] -= 1
            if not self._waiting[user]:
                self._make_ready(user)

    def _make_ready(self, node: Node) -> None:
        nodes = self.ready.setdefault(node.operation, [])
        nodes.append(node)
        nodes.sort(key=self.heights.__getitem__)


def _build_from_steps(steps: Sequence[Step]) -> Model:
    state_bits = max(step.state for step in steps).bit_length()
    registers = max(1, state_bits + max(len(step.registers) for step in steps))
    require_registers(registers)
    schedules = [_Schedule(step) for step in steps]
    constants = _list_constants(schedules)
    gates = _order_gates(schedules, [*_FIRST_GATES, *map(constant, constants)])
    machine = Machine(registers, tuple(gates))
    sources = {value: registers + len(_FIRST_GATES) + index for index, value in enumerate(constants)}
    sources |= {0: registers, 1: registers + 1}
    starts = np.array([wire.start for wire in machine.wires])
    units = {}
    for schedule in schedules:
        logits = (starts + _wire(schedule, machine, state_bits, sources)).tolist()
        if schedule.step.halts:
            logits.append(machine.logits - 1)
        units[_find_tests(schedule.step, state_bits)] = logits
    return build_model(machine, units, np.float32)


def _list_constants(schedules: Sequence[_Schedule]) -> list[int]:
    words: list[Word] = []
    for schedule in schedules:
        words += schedule.step.registers
        for node in schedule.nodes:
            words += node.arguments
    return sorted({word for word in words if isinstance(word, int)} - {0, 1})


def _order_gates(schedules: Sequence[_Schedule], gates: list[Gate]) -> list[Gate]:
    """Add gates one by one, each time the kind that the longest chains are waiting for."""
    unfinished = [schedule for schedule in schedules if schedule.ready]
    while unfinished and len(gates) <= limits.GATES:
        urgency: dict[str, int] = defaultdict(int)
        for schedule in unfinished:
            for operation, nodes in schedule.ready.items():
                urgency[operation] += schedule.heights[nodes[-1]] ** 3
        chosen = max(urgency, key=urgency.__getitem__)
        for schedule in unfinished:
            if chosen in schedule.ready:
                schedule.place(chosen, len(gates))
        gates.append(_GATES[chosen])
        unfinished = [schedule for schedule in unfinished if schedule.ready]
    if len(gates) > limits.GATES:
        raise TooLargeError(
            f"The program needs over {limits.GATES} gates, since each distinct number or letter takes one. "
            "Work some of them out from others."
        )
    return gates


def _wire(schedule: _Schedule, machine: Machine, state_bits: int, constants: dict[int, int]) -> list[int]:
    """Choose each wire's source for one step."""

    def find_source(word: Word) -> int:
        if isinstance(word, int):
            return constants[word]
        if word.operation == "register":
            return state_bits + word.number
        return machine.registers + schedule.positions[word]

    zero = constants[0]
    nodes = {position: node for node, position in schedule.positions.items()}
    harmless_write = [zero, machine.registers + _FIRST_GATES.index(READ)]
    wires: list[int] = []
    for position, gate in enumerate(machine.gates):
        if position in nodes:
            arguments = [find_source(argument) for argument in nodes[position].arguments]
        else:
            arguments = harmless_write if gate is WRITE else [zero] * gate.arity
        if gate is WRITE:
            harmless_write = arguments
        wires += arguments
    wires += [constants[schedule.step.next_state >> bit & 1] for bit in range(state_bits)]
    wires += [find_source(word) for word in schedule.step.registers]
    return wires + [zero] * (len(machine.wires) - len(wires))


def _find_tests(step: Step, state_bits: int) -> frozenset[Test]:
    """The tests of registers by which the controller knows this step."""
    tests = [(bit, not step.state >> bit & 1) for bit in range(state_bits)]
    tests += [(state_bits + position, not is_set) for position, is_set in step.flags]
    return frozenset(tests)
