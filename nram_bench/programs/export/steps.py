"""Write a model's loop over steps, for every pattern of zero registers, whether or not a task reaches it."""

import textwrap
from collections.abc import Iterator, Sequence

import numpy as np

from nram_bench.machine import Array, Machine, Model
from nram_bench.machine.circuits import MOST_TESTED_REGISTERS
from nram_bench.machine.gates import READ, WRITE
from nram_bench.programs.export.gates import GateWriter
from nram_bench.programs.render.printing import INDENT, register_name

_MOST_LOGITS_AT_ONCE = 2**22

_NETWORK_LOOP = """\
def write(a, b):
    memory[a] = b
    return 0

gates = [
{gates}
]
for _ in range(steps):
    circuit, kept, halts = choose(tuple(value == 0 for value in registers))
    sources = dict(enumerate(registers))
    for source, arguments in circuit:
        sources[source] = gates[source - len(registers)](*(sources[each] for each in arguments))
    registers = [sources[source] for source in kept]
    if halts:
        break"""

_NETWORK = '''\
# The controller. Each layer has its biases, and for each of its inputs the weights that are not 0.
LAYERS = {layers}
WIRES = {wires}  # The range of each wire's logits.
ARGUMENTS = {arguments}  # The range of each gate's wires.
WRITES = {writes}  # The gates that write, as sources.
CIRCUITS = {{}}


def choose(is_zero):
    """Return the gates that matter with their arguments, each register's source, and whether to halt."""
    if is_zero not in CIRCUITS:
        outputs = is_zero
        for biases, weights in LAYERS:
            inputs = [max(output, 0) for output in outputs]
            sums = [0] * len(biases)
            for value, row in zip(inputs, weights):
                if value:
                    for unit, weight in row.items():
                        sums[unit] += value * weight
            outputs = [total + bias for total, bias in zip(sums, biases)]
        wires = [outputs[start:end].index(max(outputs[start:end])) for start, end in WIRES]
        kept = wires[-len(is_zero) :]
        needed = {{*kept, *WRITES}}
        circuit = []
        for source, (start, end) in reversed(list(enumerate(ARGUMENTS, len(is_zero)))):
            if source in needed:
                needed.update(wires[start:end])
                circuit.insert(0, (source, wires[start:end]))
        CIRCUITS[is_zero] = circuit, kept, {halts}
    return CIRCUITS[is_zero]'''


def write_loop(model: Model, gates: GateWriter, halt: bool) -> tuple[list[str], str]:
    """Write the definitions that the loop needs, and the loop, which updates `memory` and `registers`.

    Where the controller looks at few registers, its choices are written out as `if` statements.
    Otherwise the export holds its weights.
    """
    machine = model.machine
    tested = np.flatnonzero(model.tensors()["layers.0.weight"].any(axis=1)).tolist()
    if len(tested) > MOST_TESTED_REGISTERS:
        return [_write_network(model, halt)], _write_network_loop(machine, gates)
    circuits, choices = np.unique(_tabulate(model, tested), axis=0, return_inverse=True)
    steps = [_write_step(machine, gates, circuit[:-1], halt and circuit[-1]) for circuit in circuits.tolist()]
    distinct, numbers = np.unique(steps, return_inverse=True)
    table = numbers[choices.ravel()].reshape([2] * len(tested))
    names = ", ".join(map(register_name, range(machine.registers)))
    body = textwrap.indent(_write_branches(table, tested, distinct.tolist()), INDENT)
    loop = f"[{names}] = registers\nfor _ in range(steps):\n{body}"
    return [], loop if machine.uses_memory else f"{loop}\nregisters = [{names}]"


def _tabulate(model: Model, tested: Sequence[int]) -> Array:
    """List each pattern's wires and halting. A bit is set if its register is 0, and the first is highest."""
    machine = model.machine
    is_zero = np.zeros((2 ** len(tested), machine.registers))
    is_zero[:, tested] = np.arange(len(is_zero))[:, None] >> np.arange(len(tested))[::-1] & 1
    tensors = model.tensors(model.weights.astype(np.float64))
    rows = []
    for part in np.array_split(is_zero, 1 + len(is_zero) * machine.logits // _MOST_LOGITS_AT_ONCE):
        logits = model.controller.forward(tensors, part, np.zeros((len(part), 0)))[0]
        rows.append(np.column_stack([machine.circuit(logits), logits[:, -1] > 0]))
    return np.concatenate(rows)


def _write_branches(table: Array, registers: Sequence[int], steps: Sequence[str]) -> str:
    """Write `if` statements that choose a step from a table, which has an axis for each register."""
    axes = [axis for axis in range(table.ndim) if (table.take(0, axis) != table.take(1, axis)).any()]
    if not axes:
        return steps[table.flat[0]]
    axis = min(axes, key=lambda axis: sum(len(np.unique(table.take(side, axis))) for side in (0, 1)))
    others = [*registers[:axis], *registers[axis + 1 :]]
    zero, otherwise = (_write_branches(table.take(side, axis), others, steps) for side in (1, 0))
    otherwise = (
        f"el{otherwise}" if otherwise.startswith("if ") else f"else:\n{textwrap.indent(otherwise, INDENT)}"
    )
    return f"if {register_name(registers[axis])} == 0:\n{textwrap.indent(zero, INDENT)}\n{otherwise}"


def _write_step(machine: Machine, gates: GateWriter, wires: Sequence[int], halts: bool) -> str:
    """Write one circuit as statements, without the gates that nothing needs."""
    sources = [register_name(index) for index in range(machine.registers)]
    statements: list[tuple[str | None, str, list[str]]] = []  # The name that each sets, its value, its uses.
    known: set[tuple[str, ...]] = set()  # Addresses with the values that their cells are known to hold.
    for gate, positions in zip(machine.gates, machine.argument_wires, strict=True):
        arguments = [sources[wires[wire]] for wire in positions]
        value = gates.write(gate, arguments)
        name = f"x{len(sources)}"
        if gate == WRITE:
            # In wide words even a write that changes nothing faults if working out its address overflows.
            if tuple(arguments) not in known or (gates.wide and arguments[0].startswith("x")):
                statements.append((None, value, arguments))
                known = {tuple(arguments)}
            name = "0"
        elif gate.arity or value.startswith("word("):
            statements.append((name, value, arguments))
        else:
            name = value
        if gate == READ:
            known.add((*arguments, name))
        sources.append(name)
    updates = {
        sources[index]: sources[wires[wire]]
        for index, wire in enumerate(machine.register_wires)
        if wires[wire] != index
    }
    lines = list(_keep_needed(statements, set(updates.values())))[::-1]
    if updates:
        lines.append(f"{', '.join(updates)} = {', '.join(updates.values())}")
    if halts:
        lines.append("break")
    return "\n".join(lines) or "pass"


def _keep_needed(statements: Sequence[tuple[str | None, str, list[str]]], needed: set[str]) -> Iterator[str]:
    """Yield the writes, and whatever they or the needed names use, from the last statement to the first."""
    for name, value, uses in reversed(statements):
        if name is None or name in needed:
            needed.update(uses)
            yield f"{name} = {value}" if name else value


def _write_network(model: Model, halt: bool) -> str:
    machine = model.machine
    tensors = list(model.tensors().values())
    layers = []
    for weights, biases in zip(tensors[::2], tensors[1::2], strict=True):
        rows = [
            dict(zip(np.flatnonzero(row).tolist(), row[row != 0].tolist(), strict=True)) for row in weights
        ]
        layers.append((biases.tolist(), rows))
    return _NETWORK.format(
        layers=layers,
        wires=[(wire.start, wire.stop) for wire in machine.wires],
        arguments=[(wires.start, wires.stop) for wires in machine.argument_wires],
        writes=[source for source, gate in enumerate(machine.gates, machine.registers) if gate == WRITE],
        halts="outputs[-1] > 0" if halt else "False",
    )


def _write_network_loop(machine: Machine, gates: GateWriter) -> str:
    lines = []
    for gate in machine.gates:
        names = "ab"[: gate.arity]
        function = "write" if gate == WRITE else f"lambda {', '.join(names)}: {gates.write(gate, names)}"
        lines.append(f"{INDENT}{function},")
    return _NETWORK_LOOP.format(gates="\n".join(lines))
