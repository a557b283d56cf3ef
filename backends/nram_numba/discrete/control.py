"""The built-in controllers in float64, from the registers that are zero to a circuit."""

import math

from nram_bench.machine.arrays import Array
from nram_numba.compiling import inlined, kernel
from nram_numba.plan import RELU, TANH, Record


@inlined
def find_tested_registers(plan: Record, state: Record, weights: Array) -> None:
    """List the registers with any weight in the first layer. No other can change the circuit."""
    width = plan.layers[0].outputs
    state.tested_count = 0
    for register in range(plan.register_count):
        for index in range(register * width, (register + 1) * width):
            if weights[index] != 0:
                state.tested[state.tested_count] = register
                state.tested_count += 1
                break


@kernel
def choose_circuit(plan: Record, state: Record, weights: Array, work: Array) -> None:
    """Run the controller for one step, and leave its choice in `state.circuit`."""
    for register in range(plan.register_count):
        work[register] = state.sources[register] == 0
    for index in range(plan.layer_count):
        layer = plan.layers[index]
        _apply_layer(plan, state, layer, weights, work)
        if index < plan.layer_count - 1:
            _activate(plan, layer, work)

    first = plan.sums
    wire = 0
    for position in range(plan.gate_count + 1):  # The last position stands for the registers' wires.
        reach = plan.register_count + position
        for _ in range(plan.gates[position].arity if position < plan.gate_count else plan.register_count):
            best = 0
            for source in range(1, reach):
                if work[first + source] > work[first + best]:
                    best = source
            state.circuit[wire] = best
            first += reach
            wire += 1
    state.circuit[wire] = work[first] > 0


@inlined
def _apply_layer(plan: Record, state: Record, layer: Record, weights: Array, work: Array) -> None:
    """Leave the layer's sums in the workspace. Most units of a compiled program are 0, and cost nothing."""
    sums = work[plan.sums : plan.sums + layer.outputs]
    for output in range(len(sums)):
        sums[output] = 0
    for index in range(layer.inputs + 1):
        value = work[layer.input + index] if index < layer.inputs else 1.0
        if value != 0:
            row = weights[layer.weights + index * layer.outputs :]
            for output in range(len(sums)):
                sums[output] += value * row[output]
            state.fuel -= len(sums)


@inlined
def _activate(plan: Record, layer: Record, work: Array) -> None:
    """Turn the sums into the next layer's inputs, and a recurrent layer's into its own next ones too."""
    following = layer.input + layer.inputs
    width = layer.carried
    if layer.activation == RELU:
        for unit in range(layer.outputs):
            work[following + unit] = max(work[plan.sums + unit], 0.0)
    for unit in range(width):
        at = plan.sums + unit
        if layer.activation == TANH:
            hidden = math.tanh(work[at])
        else:
            admitted = _sigmoid(work[at]) * math.tanh(work[at + 2 * width])
            cell = _sigmoid(work[at + width]) * work[plan.cell + unit] + admitted
            work[plan.cell + unit] = cell
            hidden = _sigmoid(work[at + 3 * width]) * math.tanh(cell)
        work[following + unit] = hidden
        work[following - width + unit] = hidden


@inlined
def _sigmoid(x: float) -> float:
    return 0.5 * math.tanh(0.5 * x) + 0.5
