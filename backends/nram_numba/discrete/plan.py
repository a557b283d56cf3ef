"""A machine and its controller as data for the interpreter, and the state that it keeps between calls."""

import functools
from typing import NamedTuple

import numpy as np

from nram_bench import limits
from nram_bench.machine import gates as built_in
from nram_bench.machine.arrays import Array
from nram_bench.machine.controllers import MLP, RNN, Controller
from nram_bench.machine.layout import Machine
from nram_numba.plan import LSTM_CELL, NOTHING, RELU, TANH

CONSTANT, PLUG_IN, READ, WRITE, INC, DEC, NEGATE, EQ_ZERO, ADD, SUB, MUL, DIV, MOD = range(13)
EQ, LT, LE, MIN, MAX, SLT, SLE, SMIN, SMAX = range(13, 22)
_OPERATIONS = {
    built_in.ZERO: CONSTANT,
    built_in.ONE: CONSTANT,
    built_in.TWO: CONSTANT,
    built_in.READ: READ,
    built_in.WRITE: WRITE,
    built_in.INC: INC,
    built_in.DEC: DEC,
    built_in.NEGATE: NEGATE,
    built_in.EQ_ZERO: EQ_ZERO,
    built_in.ADD: ADD,
    built_in.SUB: SUB,
    built_in.MUL: MUL,
    built_in.DIV: DIV,
    built_in.MOD: MOD,
    built_in.EQ: EQ,
    built_in.LT: LT,
    built_in.LE: LE,
    built_in.MIN: MIN,
    built_in.MAX: MAX,
    built_in.SLT: SLT,
    built_in.SLE: SLE,
    built_in.SMIN: SMIN,
    built_in.SMAX: SMAX,
}

NO_SOURCE = limits.REGISTERS + limits.GATES  # It stands for a missing argument, and is always 0.
NO_ROW = -1

# `wire` is its first argument's, and `value` is a constant's.
_GATE = np.dtype([(name, np.int64) for name in ("operation", "arity", "wire", "value")], align=True)
# `weights` is an offset in the model's, and `input` one in the workspace. The last `carried` of the
# `inputs` come from the step before.
_LAYER = np.dtype(
    [(name, np.int64) for name in ("inputs", "carried", "outputs", "activation", "weights", "input")],
    align=True,
)
PLAN = np.dtype(
    [
        ("register_count", np.int64),
        ("gate_count", np.int64),
        ("wire_count", np.int64),
        ("layer_count", np.int64),  # 0 where a table of circuits stands for the controller.
        ("carry_size", np.int64),
        ("cell", np.int64),  # An LSTM's cell state, as an offset in the workspace.
        ("sums", np.int64),  # The latest layer's outputs, likewise. They end as the logits.
        ("gates", _GATE, (limits.GATES,)),
        ("layers", _LAYER, (limits.LAYERS + 1,)),
    ],
    align=True,
)
STATE = np.dtype(
    [
        ("run", np.int64),  # It counts the examples of every program in turn.
        ("step", np.int64),  # The steps that the example has finished.
        ("row", np.int64),  # The code of the step under way, or NO_ROW.
        ("position", np.int64),  # The next instruction in that row.
        ("fuel", np.int64),  # The work left before the kernel pauses.
        ("rows_used", np.int64),
        ("tested_count", np.int64),
        ("owner", np.int64),  # A number for the example under way, which marks its far cells.
        ("far_used", np.int64),
        ("question", np.int64, (3,)),  # A plug-in gate's position, and its arguments.
        ("answer", np.int64),
        ("answered", np.int64),
        ("tested", np.int64, (limits.REGISTERS,)),  # The registers that the controller looks at.
        ("sources", np.int64, (NO_SOURCE + 1,)),  # As signed integers, whatever M is.
        ("moved", np.int64, (limits.REGISTERS,)),
        ("circuit", np.int64, (2 * limits.GATES + limits.REGISTERS + 1,)),  # Then whether it halts.
        ("needed", np.int64, (NO_SOURCE + 1,)),  # For each source, in the circuit being translated.
        ("live", np.int64, (limits.GATES,)),  # For each gate, in any circuit so far.
    ],
    align=True,
)


class Plan(NamedTuple):
    packed: Array  # Plain integers, since Numba takes longer to unbox records than to run a small job.
    workspace_size: int
    has_plug_ins: bool


@functools.lru_cache(maxsize=256)
def make_plan(machine: Machine, controller: Controller | None) -> Plan:
    """Lay out the gates, and the layers of a built-in controller if there is one."""
    gates = []
    for gate, wires in zip(machine.gates, machine.argument_wires, strict=True):
        operation = CONSTANT if built_in.is_constant(gate) else _OPERATIONS.get(gate, PLUG_IN)
        gates.append((operation, gate.arity, wires.start, gate.function() if operation == CONSTANT else 0))
    layers = _lay_out_layers(machine, controller) if controller else np.zeros(0, _LAYER)
    carry_size = controller.carry_size if controller else 0
    cell = int(layers["inputs"].sum())
    sums = cell + carry_size

    plan = np.zeros(1, PLAN)
    plan["register_count"] = machine.registers
    plan["gate_count"] = len(gates)
    plan["wire_count"] = len(machine.wires)
    plan["layer_count"] = len(layers)
    plan["carry_size"] = carry_size
    plan["cell"] = cell
    plan["sums"] = sums
    plan["gates"][0, : len(gates)] = gates
    plan["layers"][0, : len(layers)] = layers
    has_plug_ins = any(gate[0] == PLUG_IN for gate in gates)
    return Plan(plan.view(np.int64), sums + int(layers["outputs"].max(initial=0)), has_plug_ins)


def _lay_out_layers(machine: Machine, controller: Controller) -> Array:
    activations = [RELU] * len(controller.hidden)
    if type(controller) is not MLP:
        activations[-1] = TANH if type(controller) is RNN else LSTM_CELL
    layers = []
    inputs = machine.registers
    weights = start = 0
    for width, activation in zip((*controller.hidden, machine.logits), (*activations, NOTHING), strict=True):
        carried = width if activation in (TANH, LSTM_CELL) else 0
        outputs = 4 * width if activation == LSTM_CELL else width
        inputs += carried
        layers.append((inputs, carried, outputs, activation, weights, start))
        weights += (inputs + 1) * outputs  # The bias follows the matrix.
        start += inputs
        inputs = width
    return np.array(layers, _LAYER)
