"""The reference interpreter of discrete mode: an integer in each slot, and argmax for every softmax."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from nram_bench import limits
from nram_bench.errors import InputError
from nram_bench.machine.arrays import Array
from nram_bench.machine.batch import Batch
from nram_bench.machine.circuits import tabulate_controller
from nram_bench.machine.gates import READ, WRITE
from nram_bench.machine.layout import Machine
from nram_bench.machine.liveness import live_gates
from nram_bench.machine.model import Model
from nram_bench.machine.outcome import Outcome
from nram_bench.machine.words import POISON

_BYTES_PER_FAR_CELL = 200  # In a dict, with a tuple for its key.

# From which registers are zero, and the carry, to circuits, halting and the next carry.
_Control = Callable[[Array, Array], tuple[Array, Array, Array]]


class DiscreteStep(NamedTuple):
    """One step of the examples that were still running."""

    examples: Array  # Their rows in the batch.
    circuits: Array  # example × wire: the chosen source
    halts: Array  # example: whether the controller asked to stop after this step
    sources: Array  # example × source: the old registers, then each gate's result, which may be POISON
    memory: Array  # example × cell, after the step


def run_discrete(
    model: Model, batch: Batch, *, halt: bool = True, observe: Callable[[DiscreteStep], None] | None = None
) -> Outcome:
    """Run one batch. `nram_bench.run_discrete` does the same, and far faster."""
    return run_discrete_together(model, [batch], halt=halt, observe=observe)[0]


def run_discrete_together(
    model: Model,
    batches: Sequence[Batch],
    *,
    halt: bool = True,
    observe: Callable[[DiscreteStep], None] | None = None,
) -> list[Outcome]:
    """Run batches of different M side by side, which spreads NumPy's cost per call over them all."""
    machine = model.machine
    if not batches:
        return []
    require_one_width(batches)
    ends = np.cumsum([len(batch) for batch in batches])
    parts = [slice(end - len(batch), end) for end, batch in zip(ends, batches, strict=True)]
    count, cells = int(ends[-1]), max(batch.cells for batch in batches)
    limits.require_room("Discrete execution", 8 * count * (3 * cells + 4 * machine.logits))
    slots = np.zeros((count, machine.registers + cells), dtype=np.int64)
    for part, batch in zip(parts, batches, strict=True):
        slots[part, : machine.registers + batch.cells] = batch.slots(machine)[0]
    registers = slots[:, : machine.registers]
    memory = _Memory(slots[:, machine.registers :], batches[0].wide)
    faulted = np.zeros(count, bool)
    modulus = np.concatenate([np.full(len(batch), batch.modulus) for batch in batches])
    steps = np.concatenate([batch.steps for batch in batches])

    control, possible = _controller(model)
    gates: Sequence[int] = range(len(machine.gates))
    if possible is not None and not observe:
        gates = np.flatnonzero(live_gates(machine, possible).any(axis=0)).tolist()
    running = np.arange(count)
    carry = np.zeros((count, model.controller.carry_size))
    step = 0
    while len(running):
        step += 1
        old = registers[running]
        circuits, halts, carry = control(old == 0, carry)
        sources, faults = _run_gates(machine, gates, circuits, old, memory, running, modulus[running])
        new = sources[np.arange(len(old))[:, None], circuits[:, -machine.registers :]]
        faults |= (new == POISON).any(axis=1)
        registers[running] = np.where(faults[:, None], old, new)
        faulted[running] = faults
        if observe:
            observe(DiscreteStep(running, circuits, halts, sources, memory.cells[running]))
        stops = (halts & halt) | (steps[running] == step) | faults
        if stops.any():
            steps[running[stops]] = step
            running, carry = running[~stops], carry[~stops]
    return [
        Outcome(registers[part], memory.cells[part, : batch.cells], steps[part], faulted[part])
        for part, batch in zip(parts, batches, strict=True)
    ]


def require_one_width(batches: Sequence[Batch]) -> None:
    if len({batch.wide for batch in batches}) > 1:
        raise InputError("Run the batches of wide words apart from the others.")


def _controller(model: Model) -> tuple[_Control, Array | None]:
    """The controller as a function, and every circuit that it can choose, where those are few."""
    machine = model.machine
    table = tabulate_controller(model)
    if table is None:
        tensors = model.tensors(model.weights.astype(np.float64))

        def control(is_zero: Array, carry: Array) -> tuple[Array, Array, Array]:
            logits, carry, _ = model.controller.forward(tensors, is_zero.astype(np.float64), carry)
            return machine.circuit(logits), logits[:, -1] > 0, carry

        return control, None

    circuits = table[:, :-1]
    halts = table[:, -1] == 1
    bits = 1 << np.arange(machine.registers)

    def look_up(is_zero: Array, carry: Array) -> tuple[Array, Array, Array]:
        case = is_zero @ bits
        return circuits[case], halts[case], carry

    return look_up, circuits


class _Memory:
    """Every example's cells. Those of a wide memory that lie past the batch's own are kept by address."""

    def __init__(self, cells: Array, wide: bool) -> None:
        self.cells, self.wide = cells, wide
        self._further: dict[tuple[int, int], int] = {}
        self._room = 2**16  # The further cells that are known to fit.

    def read(self, rows: Array, addresses: Array) -> Array:
        if not self.wide:
            return self.cells[rows, addresses]
        values = np.full(len(rows), POISON)
        further = addresses >= self.cells.shape[1]
        held = ~further & (addresses != POISON)
        values[held] = self.cells[rows[held], addresses[held]]
        places = zip(rows[further].tolist(), addresses[further].tolist(), strict=True)
        values[further] = [self._further.get(place, 0) for place in places]
        return values

    def write(self, rows: Array, addresses: Array, values: Array) -> None:
        if self.wide:
            further = addresses >= self.cells.shape[1]
            places = zip(rows[further].tolist(), addresses[further].tolist(), strict=True)
            self._further.update(zip(places, values[further].tolist(), strict=True))
            if len(self._further) > self._room:
                limits.require_room("The memory that this program writes", _BYTES_PER_FAR_CELL * self._room)
                self._room *= 2
            rows, addresses, values = rows[~further], addresses[~further], values[~further]
        self.cells[rows, addresses] = values


def _run_gates(
    machine: Machine,
    gates: Sequence[int],
    circuits: Array,
    registers: Array,
    memory: _Memory,
    rows: Array,
    modulus: Array,
) -> tuple[Array, Array]:
    """Every source's value (example × source, 0 for a gate left out), and which examples' writes faulted."""
    count = len(rows)
    sources = np.zeros((machine.sources, count), dtype=np.int64)
    sources[: machine.registers] = registers.T
    positions = circuits.T * count + np.arange(count)
    faults = np.zeros(count, bool)
    for index in gates:
        gate, result = machine.gates[index], sources[machine.registers + index]
        arguments = [sources.take(positions[wire]) for wire in machine.argument_wires[index]]
        if gate == READ:
            result[:] = memory.read(rows, arguments[0])
        elif gate == WRITE:
            addresses, values = arguments
            faults |= (addresses == POISON) | (values == POISON)
            memory.write(rows[~faults], addresses[~faults], values[~faults])
        else:
            result[:] = gate.apply_wide(arguments) if memory.wide else gate.apply(arguments, modulus)
    return sources.T, faults
