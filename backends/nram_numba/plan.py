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

from nram_bench import limits
from nram_bench.machine import gates as built_in
from nram_bench.machine.arrays import Array
from nram_bench.machine.controllers import LSTM, MLP, RNN, Controller
from nram_bench.machine.layout import Machine
from nram_numba.lanes import BAND, BLOCK, LANES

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
    built_in.SLT: LT,
    built_in.SLE: LE,
    built_in.SMIN: MIN,
    built_in.SMAX: MAX,
}

# What follows a dense layer.
NOTHING, RELU, TANH, LSTM_CELL = range(4)
FUSED_CONTROLLERS = (MLP, RNN, LSTM)

Record = Any  # One element of a structured array.


def _fields(*names: str) -> Any:
    return np.dtype([(name, np.int64) for name in names], align=True)


_LAYOUT = _fields(
    # Sizes. `width` is M padded to whole blocks, and `stride` leads from one frame to the next.
    *("modulus", "width", "register_count", "cells", "gate_count", "wire_count", "source_count"),
    *("narrow_count", "logit_count", "layer_count", "carry_size", "weight_rows"),
    *("frame_rows", "stride"),
    "last_write",  # The first wire of a last write that nothing reads, or −1.
    # Offsets in a frame. `written` is the memory after any other write, and `scales` is 1 / each slot's sum.
    *("sources", "registers", "memory", "written", "wires", "mixing", "d_entropy", "scales"),
    *("right", "halt", "stop", "d_halt"),
    # Offsets in the workspace. `d_slots` is the gradient of the registers, then the cells, after a step.
    *("zero", "limits", "present", "scored", "carry", "spare", "weights", "outputs", "mean", "reads", "tape"),
    *("d_wires", "d_slots", "d_sources", "d_mixing", "d_carry", "d_inputs", "d_weights"),
    "answers",  # A list of integers: the scored slots.
)
# `wire` is its first argument, and `memory` and `new_memory` are offsets in a frame. `least` is the value
# that a comparison takes for the smallest: 0, or for a signed one the first of the upper half.
_GATE = _fields("kind", "arity", "wire", "place", "width", "table", "memory", "new_memory", "least")
# A wire reaches the places from `first` to `end`, and its logits start at `logit`.
_WIRE = _fields("logit", "first", "end")
# A layer's weights and bias are one matrix, whose last input is always 1. Just before it come `carried`
# inputs from the step before. The first `relus` are ReLUs. `input`, `output` and `live`, a list of integers,
# are offsets in a frame. The workspace has the matrix from `matrix` on, with `line` rows for each input.
_LAYER = _fields(
    *("inputs", "carried", "relus", "outputs", "activation", "weights"),
    *("input", "output", "matrix", "line", "live"),
)
# What the kernels see. `places` has each source's, and `tables` runs on past the record's end.
PACKED = np.dtype(
    [
        ("at", _LAYOUT),
        ("gates", _GATE, (limits.GATES,)),
        ("wires", _WIRE, (2 * limits.GATES + limits.REGISTERS,)),
        ("layers", _LAYER, (limits.LAYERS + 1,)),
        ("places", np.int64, (limits.GATES + limits.REGISTERS,)),
        ("tables", np.int64, (1,)),
    ],
    align=True,
)


class Plan(NamedTuple):
    at: dict[str, int]
    gates: Array
    packed: Array  # Plain integers, since Numba takes longer to unbox records than to run a small step.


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
    at = dict.fromkeys(_LAYOUT.names, 0)
    width, registers, slots = padded(modulus, BLOCK), machine.registers, machine.registers + cells
    gates, tables = _gates(machine, modulus)
    narrow = np.concatenate([np.zeros(registers, bool), gates["width"] < width])
    narrow_count = int(narrow.sum())
    places = np.where(narrow, narrow_count - np.cumsum(narrow), narrow_count + np.cumsum(~narrow) - 1)
    gates["place"] = places[registers:]
    reached = [places[: wire.stop - wire.start] for wire in machine.wires]
    wires = np.array(
        [(wire.start, run.min(), run.max() + 1) for wire, run in zip(machine.wires, reached, strict=True)],
        _WIRE,
    )

    # A product works on whole tiles, and what it writes beyond the last item must do no harm.
    frame = _Allocator()
    at["sources"] = frame(machine.sources * width)
    at["registers"] = at["sources"] + narrow_count * width
    at["memory"] = frame(cells * width)
    at["wires"] = frame(padded(len(wires), BAND) * width)
    at["mixing"] = frame(padded(len(wires), BAND) * machine.sources)
    at["scales"], at["right"] = frame(slots), frame(slots)
    at["halt"], at["stop"], at["d_halt"] = frame(1), frame(1), frame(1)
    layers, at["weight_rows"] = _layers(machine, controller, frame)
    at["d_entropy"] = frame(machine.logits)
    at["written"], at["last_write"] = _place_writes(gates, at["memory"], cells * width if tape else 0, frame)
    at["frame_rows"], at["stride"] = frame.used, frame.used * tape

    most_inputs = layers["inputs"].max(initial=0)
    widest = padded(max(most_inputs, layers["outputs"].max(initial=machine.logits)), BLOCK * LANES)
    carry_size = controller.carry_size if controller else 0
    scratch = _Allocator()
    at["zero"], at["limits"], at["present"], at["scored"] = scratch(1), scratch(1), scratch(1), scratch(slots)
    at["spare"] = scratch(max(3 * width, machine.sources, slots))
    at["carry"] = scratch(carry_size)
    at["weights"], at["outputs"] = scratch(at["weight_rows"]), scratch(widest)
    if tape:
        at["answers"] = scratch(3 * slots)
        at["d_wires"] = scratch((len(wires) + padded(cells, BAND)) * width)
        at["d_slots"] = at["d_wires"] + machine.register_wires.start * width
        at["d_sources"] = scratch((machine.sources + BAND) * width)
        at["reads"] = scratch(2 * int((gates["kind"] == READ).sum()) * width)
        at["d_mixing"] = scratch(BAND * (machine.sources + BLOCK))
        at["d_carry"], at["d_inputs"] = scratch(carry_size), scratch(2 * (most_inputs + 1))
        at["d_weights"] = scratch(at["weight_rows"])
    else:
        at["mean"] = scratch(slots * width)
    at["tape"] = scratch.used

    at["modulus"], at["width"], at["register_count"], at["cells"] = modulus, width, registers, cells
    at["wire_count"], at["source_count"], at["narrow_count"] = len(wires), machine.sources, narrow_count
    at["logit_count"], at["carry_size"] = machine.logits, carry_size
    at["gate_count"], at["layer_count"] = len(gates), len(layers)

    packed = np.zeros(1, PACKED)
    packed["at"] = tuple(at.values())
    for name, items in {"gates": gates, "wires": wires, "layers": layers, "places": places}.items():
        packed[name][0, : len(items)] = items
    numbers = np.concatenate([packed.view(np.int64)[:-1], tables, [0]])
    return Plan({name: int(value) for name, value in at.items()}, gates, numbers)


def workspace_rows(plan: Plan, steps: int) -> int:
    return plan.at["tape"] + steps * plan.at["stride"] + plan.at["frame_rows"]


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
        record["least"] = (modulus + 1) // 2 if gate.signed else 0
        record["width"] = BLOCK if narrow else padded(modulus, BLOCK)
    return records, tables


def _place_writes(gates: Array, memory: int, rows: int, frame: _Allocator) -> tuple[int, int]:
    """Give each write `rows` of its own in the frame. With none, it works in place.

    A last write that nothing reads needs none. Returns the memory that it starts from, and its wire.
    """
    accesses = [gate for gate in gates if gate["kind"] in (READ, WRITE)]
    last_write = accesses.pop()["wire"] if accesses and accesses[-1]["kind"] == WRITE else -1
    for gate in accesses:
        gate["memory"] = memory
        if gate["kind"] == WRITE and rows:
            memory = frame(rows)
        gate["new_memory"] = memory
    return memory, last_write


def _layers(machine: Machine, controller: Controller | None, frame: _Allocator) -> tuple[Array, int]:
    """The layers, and the rows that their weights take."""
    if controller is None:
        return np.zeros(0, _LAYER), 0
    hidden = [(width, RELU) for width in controller.hidden]
    if type(controller) is not MLP:
        hidden[-1] = (controller.hidden[-1], TANH if type(controller) is RNN else LSTM_CELL)
    layers, weights, matrices = [], _Allocator(), _Allocator()
    inputs, relus = machine.registers, 0
    for width, activation in [*hidden, (machine.logits, NOTHING)]:
        carried = width if activation in (TANH, LSTM_CELL) else 0
        outputs = 4 * width if activation == LSTM_CELL else width
        inputs += carried
        start = frame(inputs + 1)
        # An output is the next layer's input. An LSTM's gates, old cell and squashed cell come between.
        output = frame(6 * width if activation == LSTM_CELL else 0)
        line = padded(outputs, BLOCK * LANES) // LANES
        given, matrix = weights((inputs + 1) * outputs), matrices((inputs + 1) * line)
        layers.append((inputs, carried, relus, outputs, activation, given, start, output, matrix, line, 0))
        inputs, relus = width, width * (activation == RELU)
    frame(LANES)  # A last hidden layer writes whole tiles.
    records = np.array(layers, _LAYER)
    for record in records:
        # A list has its length in the row before it, and at most the inputs and three times the bias.
        record["live"] = frame(1 + padded(record["inputs"] + 3, LANES) // LANES) + 1
    return records, matrices.used
