"""Builds a model from a program: the machine with the gates that it needs, and a controller to wire them."""

from typing import NamedTuple

import numpy as np

from nram_bench import MLP, Gate, Machine, Model, get_gate
from nram_search.loops.engine import program as p
from nram_search.loops.engine.operations import CONTROL_GATES, Operations
from nram_search.loops.engine.program import Part, Program

# Fuzzy mode multiplies what the other sources keep at every step, so they must keep next to nothing.
_SHARPNESS = 200.0

_GATES = {name: get_gate(name) for name in CONTROL_GATES}
_CONSTANTS = ("zero", "one", "two")
_GIVE_BITS = (_GATES["zero"], _GATES["lt"], _GATES["eq"], get_gate("le"))
_VARIABLES = (p.VARIABLE, p.SETTLING, p.STACK)


class _Wire(NamedTuple):
    """A source for the first step, one for the rest of the first pass, and one for the steps after that."""

    first: int
    early: int
    later: int

    @classmethod
    def fixed(cls, source: int) -> "_Wire":
        return cls(source, source, source)


class _Circuit:
    """A list of gates that grows as values are asked for."""

    def __init__(self, registers: int) -> None:
        self.registers = registers
        self.gates: list[tuple[Gate, tuple[_Wire, ...]]] = []
        self._bits: set[_Wire] = set()
        self._has_written = False

    def apply(self, gate: Gate | str, *arguments: _Wire, shared: bool = True) -> _Wire:
        """Add a gate, unless it may be shared with an equal one."""
        gate = _GATES[gate] if isinstance(gate, str) else gate
        if shared and (gate, arguments) in self.gates:
            index = self.gates.index((gate, arguments))
        else:
            index = len(self.gates)
            self.gates.append((gate, arguments))
        wire = _Wire.fixed(self.registers + index)
        if gate in _GIVE_BITS:
            self._bits.add(wire)
        return wire

    def choose(self, test: _Wire, then: _Wire, otherwise: _Wire) -> _Wire:
        """Choose by arithmetic, since a controller sees a value only a step later. No value exceeds −1."""
        zero = self.apply("zero")
        bit = test if test in self._bits else self.apply("lt", zero, test)
        ceiling = self.apply("sub", zero, bit)
        if otherwise == zero:
            return self.apply("min", then, ceiling)
        difference = self.apply("sub", then, otherwise)
        return self.apply("add", otherwise, self.apply("min", difference, ceiling))

    def require_both(self, test: _Wire | None, other: _Wire) -> _Wire:
        """Combine two tests. None always holds."""
        return other if test is None else self.apply("min", test, other)

    def write(self, address: _Wire, value: _Wire, test: _Wire | None) -> None:
        """Add a write. Its gate cannot be switched off, so where the test fails it stores what is there."""
        if test is not None:
            present = self.apply("read", address, shared=not self._has_written)
            value = self.choose(test, value, present)
        self.apply("write", address, value, shared=False)
        self._has_written = True


class _Builder:
    """Turns a program's parts into gates, in the order in which a step runs them."""

    def __init__(self, values: list[Part], operations: Operations) -> None:
        self._operations = operations
        self._parts = dict(enumerate(values, p.CONSTANTS))
        self._variables = [position for position, part in self._parts.items() if part.operation in _VARIABLES]
        self.has_first_pass = any(part.operation == p.SETTLING for part in values)
        control_registers = 3 if self.has_first_pass else 2
        self.circuit = _Circuit(len(self._variables) + control_registers)
        self._wires: dict[int, _Wire] = {}
        self._states: dict[int, _Wire] = {}  # A variable's value, or the stack's pointer.
        self._settled: _Wire | None = None
        self._going: _Wire | None = None  # Whether the statements run, as far as they have been added.

    def get_wire(self, position: int) -> _Wire:
        return self.circuit.apply(_CONSTANTS[position]) if position < p.CONSTANTS else self._wires[position]

    def add_values(self) -> None:
        for position, (operation, arguments) in self._parts.items():
            if operation in _VARIABLES:
                wire = self._add_variable(position)
            elif operation == p.IF:
                wire = self.circuit.choose(*map(self.get_wire, arguments))
            else:
                wire = self.circuit.apply(self._operations.gates[operation], *map(self.get_wire, arguments))
            self._wires[position] = wire

    def _add_variable(self, position: int) -> _Wire:
        operation, (first, *_) = self._parts[position]
        register = self._variables.index(position)
        waits = self.has_first_pass and operation != p.SETTLING
        if first == 0 and not waits:  # A register starts as 0.
            state = _Wire.fixed(register)
        else:
            start = self.get_wire(first)
            state = _Wire(start.first, start.early if waits else register, register)
        self._states[position] = state
        return self.circuit.apply("read", state) if operation == p.STACK else state

    def add_first_pass(self) -> None:
        for position, (operation, arguments) in self._parts.items():
            if operation == p.SETTLING:
                following = self._get_settling_value(position, arguments[1])
                stays = self.circuit.apply("eq", self._states[position], following)
                self._settled = self.circuit.require_both(self._settled, stays)
        self._going = self._settled

    def _get_settling_value(self, position: int, following: int) -> _Wire:
        return self.get_wire(following)._replace(later=self._variables.index(position))

    def add_next_values(self) -> list[_Wire]:
        """Return what each variable's register gets. A stack pushes or pops here."""
        wires = []
        for position in self._variables:
            operation, arguments = self._parts[position]
            if operation == p.STACK:
                wires.append(self._add_push_or_pop(self._states[position], *map(self.get_wire, arguments)))
            elif operation == p.SETTLING:
                wires.append(self._get_settling_value(position, arguments[1]))
            else:
                wires.append(self.get_wire(arguments[1]))
        return wires

    def _add_push_or_pop(self, pointer: _Wire, base: _Wire, pushed: _Wire, test: _Wire) -> _Wire:
        circuit = self.circuit
        below = circuit.apply("sub", pointer, circuit.apply("one"))
        above = circuit.apply("add", pointer, circuit.apply("one"))
        circuit.write(below, pushed, circuit.require_both(self._going, test))
        can_act = circuit.apply("max", test, circuit.apply("sub", base, pointer))
        self._going = circuit.require_both(self._going, can_act)
        return circuit.choose(test, below, above)

    def add_statement(self, statement: Part) -> None:
        wires = list(map(self.get_wire, statement.arguments))
        if statement.operation == p.WHILE:
            self._going = self.circuit.require_both(self._going, wires[0])
        elif statement.operation == p.WRITE_IF:
            self.circuit.write(wires[0], wires[1], self.circuit.require_both(self._going, wires[2]))
        else:
            self.circuit.write(wires[0], wires[1], self._going)

    def add_control(self) -> list[_Wire]:
        """Return what the control registers get.

        They are 0 until a first pass has ended (if there is one), in the first step, and until the loop ends.
        """
        one = self.circuit.apply("one")
        if self._going is None:
            return [one, self.circuit.apply("zero")]
        if self._settled is None:
            return [one, self.circuit.apply("lt", self._going, one)]
        return [self._settled, one, self.circuit.apply("lt", self._going, self._settled)]


def build_model(program: Program, operations: Operations) -> Model:
    """Build an `mlp` without hidden layers, which takes a step for each turn of the loop and one to halt."""
    values, statements = p.unpack_program(program)
    builder = _Builder(values, operations)
    builder.add_values()
    builder.add_first_pass()
    # In the step that halts, every write copies cell 0 onto itself.
    idle_write = (builder.get_wire(0), builder.circuit.apply("read", builder.get_wire(0)))
    next_values = builder.add_next_values()
    for statement in statements:
        builder.add_statement(statement)
    next_values += builder.add_control()
    return _wire_machine(builder.circuit, next_values, idle_write)


def _wire_machine(circuit: _Circuit, next_values: list[_Wire], idle_write: tuple[_Wire, _Wire]) -> Model:
    """Set the weights. A register's row of them counts while that register is 0."""
    machine = Machine(circuit.registers, tuple(gate for gate, _ in circuit.gates))
    weight = np.zeros((machine.registers, machine.logits))
    bias = np.zeros(machine.logits)
    in_first_step = weight[-2]
    until_ended = weight[-1]
    argument_wires = [wire for _, arguments in circuit.gates for wire in arguments]
    for logits, wire in zip(machine.wires, argument_wires + next_values, strict=True):
        bias[logits.start + wire.later] = _SHARPNESS
        if wire.early != wire.later:
            in_first_pass = weight[-3]
            in_first_pass[logits.start + wire.early] = 2 * _SHARPNESS
        if wire.first != wire.early:
            in_first_step[logits.start + wire.first] = (2 if wire.early == wire.later else 3) * _SHARPNESS
    for gate, positions in zip(machine.gates, machine.argument_wires, strict=True):
        if gate == _GATES["write"]:
            for position, idle in zip(positions, idle_write, strict=True):
                logit = machine.wires[position].start + idle.later
                bias[logit] += 2 * _SHARPNESS
                until_ended[logit] = -2 * _SHARPNESS
    halt = -1
    bias[halt] = _SHARPNESS
    until_ended[halt] = -2 * _SHARPNESS
    return Model(machine, MLP(), np.concatenate([weight.ravel(), bias], dtype=np.float32))
