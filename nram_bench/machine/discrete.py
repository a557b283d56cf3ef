"""The discrete interpreter: one integer per register and cell, and argmax for every softmax."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from nram_bench import limits
from nram_bench.machine.arrays import Array
from nram_bench.machine.batch import Batch
from nram_bench.machine.gates import READ, WRITE
from nram_bench.machine.layout import Machine
from nram_bench.machine.model import Model

# Up to here, tabulating a stateless controller costs less than calling it at every step.
_MOST_TABULATED_REGISTERS = 12


class Outcome(NamedTuple):
    registers: Array  # example × register
    memory: Array  # example × cell
    steps: Array  # The steps that each example took.

    def slots(self) -> Array:
        return np.concatenate([self.registers, self.memory], axis=1)


class DiscreteStep(NamedTuple):
    """One step of the examples that were still running."""

    examples: Array  # Their rows in the batch.
    circuits: Array  # example × wire: the chosen source
    halts: Array  # example: whether the controller asked to stop after this step
    sources: Array  # example × source: the old registers, then each gate's result
    memory: Array  # example × cell, after the step


def run_discrete(
    model: Model, batch: Batch, *, halt: bool = True, observe: Callable[[DiscreteStep], None] | None = None
) -> Outcome:
    """Run each example until it halts, or with `halt=False` to its limit."""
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
    ends = np.cumsum([len(batch) for batch in batches])
    parts = [slice(end - len(batch), end) for end, batch in zip(ends, batches, strict=True)]
    count, cells = int(ends[-1]), max(batch.cells for batch in batches)
    limits.require_room("Discrete execution", 8 * count * (3 * cells + 4 * machine.logits))
    slots = np.zeros((count, machine.registers + cells), dtype=np.int64)
    for part, batch in zip(parts, batches, strict=True):
        slots[part, : machine.registers + batch.cells] = batch.slots(machine)[0]
    registers, memory = slots[:, : machine.registers], slots[:, machine.registers :]
    modulus = np.concatenate([np.full(len(batch), batch.modulus) for batch in batches])
    steps = np.concatenate([batch.steps for batch in batches])

    control = _controller(model)
    running = np.arange(count)
    carry = np.zeros((count, model.controller.carry_size))
    step = 0
    while len(running):
        step += 1
        old = registers[running]
        circuits, halts, carry = control(old == 0, carry)
        sources = _run_gates(machine, circuits, old, memory, running, modulus[running])
        registers[running] = np.take_along_axis(sources, circuits[:, -machine.registers :], axis=1)
        if observe:
            observe(DiscreteStep(running, circuits, halts, sources, memory[running]))
        stops = (halts & halt) | (steps[running] == step)
        if stops.any():
            steps[running[stops]] = step
            running, carry = running[~stops], carry[~stops]
    return [
        Outcome(registers[part], memory[part, : batch.cells], steps[part])
        for part, batch in zip(parts, batches, strict=True)
    ]


def _controller(model: Model) -> Callable[[Array, Array], tuple[Array, Array, Array]]:
    """From which registers are zero, and the carry, to circuits, halting and the next carry."""
    machine = model.machine
    tensors = model.tensors(model.weights.astype(np.float64))

    def control(is_zero: Array, carry: Array) -> tuple[Array, Array, Array]:
        logits, carry, _ = model.controller.forward(tensors, is_zero.astype(np.float64), carry)
        return machine.circuit(logits), logits[:, -1] > 0, carry

    if model.controller.carry_size or machine.registers > _MOST_TABULATED_REGISTERS:
        return control
    bits = 1 << np.arange(machine.registers)
    patterns = (np.arange(2**machine.registers)[:, None] & bits) > 0
    circuits, halts, _ = control(patterns, np.zeros((len(patterns), 0)))

    def look_up(is_zero: Array, carry: Array) -> tuple[Array, Array, Array]:
        pattern = is_zero @ bits
        return circuits[pattern], halts[pattern], carry

    return look_up


def _run_gates(
    machine: Machine, circuits: Array, registers: Array, memory: Array, rows: Array, modulus: Array
) -> Array:
    """Every source's value: example × source. Writes go into `memory[rows]`."""
    count = len(rows)
    sources = np.zeros((machine.sources, count), dtype=np.int64)
    sources[: machine.registers] = registers.T
    positions = circuits.T * count + np.arange(count)
    results = sources[machine.registers :]
    for result, gate, wires in zip(results, machine.gates, machine.argument_wires, strict=True):
        arguments = [sources.take(positions[wire]) for wire in wires]
        if gate == READ:
            result[:] = memory[rows, arguments[0]]
        elif gate == WRITE:
            memory[rows, arguments[0]] = arguments[1]
        else:
            result[:] = gate.apply(arguments, modulus)
    return sources.T
