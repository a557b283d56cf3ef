"""A machine and its controller as data for the kernels, so that no shape or gate list needs a new compile.

The workspace is one array of rows: scratch space first, then one *frame* per step, which is the tape. A
frame starts with the state before its step. Without a tape, every step works in place on a single frame.

A source is *narrow* if it can only be one of the first BLOCK values, as constants and comparisons are.
Sources are stored in *places*: the narrow ones latest first, then the registers, then the other results.
Whatever a wire can reach is then one run of places, and so is the wide part of it.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from nram_bench.machine import gates as built_in
from nram_bench.machine.arrays import Array
from nram_bench.machine.controllers import LSTM, MLP, RNN, Controller
from nram_bench.machine.layout import Machine
from nram_numba.lanes import BLOCK, LANES

# The kinds of gate. The first three work from a table, and are numbered by their arity.
CONSTANT, UNARY, BINARY, READ, WRITE, ADD, SUB, LT, LE, EQ, MIN, MAX = range(12)
_KINDS = {
    built_in.READ: READ,
    built_in.WRITE: WRITE,
    built_in.ADD: ADD,
    built_in.SUB: SUB,
    built_in.LT: LT,
    built_in.LE: LE,
    built_in.EQ: EQ,
    built_in.MIN: MIN,
    built_in.MAX: MAX,
}

# What follows a dense layer.
NOTHING, RELU, TANH, LSTM_CELL = range(4)
FUSED_CONTROLLERS = (MLP, RNN, LSTM)

Record = Any  # One element of a structured array.


def _fields(*names: str) -> Any:
    return np.dtype([(name, np.int64) for name in names], align=True)


_LAYOUT = _fields(
    # Sizes. `width` is M padded to whole blocks, and `stride` leads from one frame to the next.
    *("modulus", "width", "register_count", "cells", "wire_count", "source_count", "narrow_count"),
    *("logit_count", "carry_size", "gradient_rows", "frame_rows", "stride"),
    # Offsets in a frame. `written` is the memory after the last write, and `scales` is 1 / each slot's sum.
    *("sources", "registers", "memory", "written", "wires", "mixing", "logits", "scales"),
    *("right", "stop", "d_halt"),
    # Offsets in the workspace. `d_slots` is the gradient of the registers, then the cells, after a step.
    *("limits", "scored", "carry", "spare", "mean", "d_wires", "d_slots", "d_results", "d_mixing", "d_carry"),
    *("d_outputs", "d_inputs", "d_weights", "tape"),
)
# `wire` is its first argument, and `memory` and `new_memory` are offsets in a frame.
_GATE = _fields("kind", "arity", "wire", "place", "width", "table", "memory", "new_memory")
# A wire has `reach` logits from `logit` on. `narrow` of its sources are narrow.
_WIRE = _fields("logit", "reach", "narrow")
# A layer's weights and bias are one matrix, whose last input is always 1. Just before it come `carried`
# inputs from the step before. `input` and `output` are offsets in a frame.
_LAYER = _fields("inputs", "carried", "outputs", "activation", "weights", "input", "output", "d_weights")


class Plan(NamedTuple):
    at: Record
    gates: Array
    wires: Array
    layers: Array
    places: Array  # of each source
    tables: Array


class _Allocator:
    def __init__(self) -> None:
        self.used = 0

    def __call__(self, rows: int) -> int:
        self.used += rows
        return self.used - rows


def padded(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


@functools.lru_cache(maxsize=512)
def make_plan(machine: Machine, controller: Controller | None, modulus: int, cells: int, tape: bool) -> Plan:
    """Without a controller, the plan is for the circuit alone."""
    at = np.zeros(1, _LAYOUT)[0]
    width, registers, slots = padded(modulus, BLOCK), machine.registers, machine.registers + cells
    gates, tables = _gates(machine, modulus)
    narrow = np.concatenate([np.zeros(registers, bool), gates["width"] < width])
    narrow_count = int(narrow.sum())
    places = np.where(narrow, narrow_count - np.cumsum(narrow), narrow_count + np.cumsum(~narrow) - 1)
    gates["place"] = places[registers:]
    wires = np.array(
        [
            (wire.start, wire.stop - wire.start, narrow[: wire.stop - wire.start].sum())
            for wire in machine.wires
        ],
        _WIRE,
    )

    frame = _Allocator()
    at["sources"] = frame(machine.sources * width)
    at["registers"] = at["sources"] + narrow_count * width
    at["memory"] = frame(cells * width)
    at["wires"] = frame(len(wires) * width)
    at["mixing"] = frame(len(wires) * machine.sources)
    at["scales"], at["right"], at["stop"], at["d_halt"] = frame(slots), frame(slots), frame(1), frame(1)
    layers, at["gradient_rows"] = _layers(machine, controller, frame)
    at["logits"] = frame(machine.logits)
    at["written"] = _place_writes(gates, at["memory"], cells * width if tape else 0, frame)
    at["frame_rows"], at["stride"] = frame.used, frame.used * tape

    widest = padded(
        max(layers["inputs"].max(initial=0), layers["outputs"].max(initial=machine.logits)), LANES
    )
    carry_size = controller.carry_size if controller else 0
    scratch = _Allocator()
    at["limits"], at["scored"], at["carry"] = scratch(1), scratch(slots), scratch(carry_size)
    at["spare"] = scratch(max(2 * width, machine.sources, slots, LANES))
    if tape:
        at["d_wires"] = scratch((len(wires) + cells) * width)
        at["d_slots"] = at["d_wires"] + machine.register_wires.start * width
        at["d_results"], at["d_mixing"] = scratch(registers * width), scratch(len(wires) * machine.sources)
        at["d_carry"], at["d_outputs"], at["d_inputs"] = scratch(carry_size), scratch(widest), scratch(widest)
        at["d_weights"] = scratch(at["gradient_rows"])
    else:
        at["mean"] = scratch(slots * width)
    at["tape"] = scratch.used

    at["modulus"], at["width"], at["register_count"], at["cells"] = modulus, width, registers, cells
    at["wire_count"], at["source_count"], at["narrow_count"] = len(wires), machine.sources, narrow_count
    at["logit_count"], at["carry_size"] = machine.logits, carry_size
    return Plan(at, gates, wires, layers, places.astype(np.int64), tables)


def workspace_rows(plan: Plan, steps: int) -> int:
    return int(plan.at["tape"]) + steps * int(plan.at["stride"]) + int(plan.at["frame_rows"])


def _gates(machine: Machine, modulus: int) -> tuple[Array, Array]:
    records = np.zeros(len(machine.gates), _GATE)
    tables = np.zeros(0, np.int64)
    for record, gate, wires in zip(records, machine.gates, machine.argument_wires, strict=True):
        kind = _KINDS.get(gate, gate.arity)
        narrow = kind in (WRITE, LT, LE, EQ)
        if gate not in _KINDS:
            record["table"], narrow = len(tables), gate.table(modulus).max() < BLOCK
            tables = np.append(tables, gate.table(modulus))
        record["kind"], record["arity"], record["wire"] = kind, gate.arity, wires.start
        record["width"] = BLOCK if narrow else padded(modulus, BLOCK)
    return records, tables


def _place_writes(gates: Array, memory: int, rows: int, frame: _Allocator) -> int:
    """Give each write `rows` of its own at the end of the frame. With none, it works in place.

    A last write that nothing reads goes straight into the next frame.
    """
    accesses = [gate for gate in gates if gate["kind"] in (READ, WRITE)]
    current = memory
    for position, gate in enumerate(accesses, start=1):
        gate["memory"] = current
        if gate["kind"] == WRITE and rows:
            current = frame.used + memory if position == len(accesses) else frame(rows)
        gate["new_memory"] = current
    return current


def _layers(machine: Machine, controller: Controller | None, frame: _Allocator) -> tuple[Array, int]:
    """The layers, and the rows that their gradients take. The frame's next rows must be the logits."""
    if controller is None:
        return np.zeros(0, _LAYER), 0
    hidden = [(width, RELU) for width in controller.hidden]
    if type(controller) is not MLP:
        hidden[-1] = (controller.hidden[-1], TANH if type(controller) is RNN else LSTM_CELL)
    layers, weights, gradient = [], _Allocator(), _Allocator()
    inputs = machine.registers
    for width, activation in [*hidden, (machine.logits, NOTHING)]:
        carried = width if activation in (TANH, LSTM_CELL) else 0
        outputs = 4 * width if activation == LSTM_CELL else width
        inputs += carried
        start = frame(inputs + 1)
        # An output is the next layer's input. An LSTM's gates, old cell and squashed cell come between.
        output = frame(6 * width if activation == LSTM_CELL else 0)
        matrix, d_matrix = weights((inputs + 1) * outputs), gradient((inputs + 1) * -(-outputs // LANES))
        layers.append((inputs, carried, outputs, activation, matrix, start, output, d_matrix))
        inputs = width
    return np.array(layers, _LAYER), gradient.used
