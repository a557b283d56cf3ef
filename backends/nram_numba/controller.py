"""The built-in controllers, as a chain of dense layers with their activations."""

from nram_numba.algebra import copy, multiply
from nram_numba.compiling import inlined, kernel
from nram_numba.functions import sigmoid, tanh
from nram_numba.lanes import LANES, Rows, if_less, shifted, stack, transposed
from nram_numba.plan import LSTM_CELL, RELU, TANH, Plan


@kernel
def controller_forward(plan: Plan, weights: Rows, work: Rows, frame: Rows) -> None:
    """From the frame's registers and the carry to the frame's logits and the next carry."""
    at = plan.at
    carry = work + at.carry
    for register in range(at.register_count):
        frame[plan.layers[0].input + register] = frame[at.registers + register * at.width]
    for index in range(len(plan.layers)):
        layer = plan.layers[index]
        x, y, outputs = frame + layer.input, frame + layer.output, layer.outputs
        copy(x + (layer.inputs - layer.carried), carry, layer.carried)
        x[layer.inputs] = 1
        multiply(y, outputs, shifted(weights, layer.weights), 1, outputs, x, layer.inputs + 1, False)
        if layer.activation == RELU:
            for j in range(outputs):
                y[j] = if_less(y[j], 0, 0, y[j])
        elif layer.activation == TANH:
            for j in range(outputs):
                y[j] = carry[j] = tanh(y[j])
        elif layer.activation == LSTM_CELL:
            for j in range(layer.carried):
                _lstm_unit(y + j, carry + j, layer.carried)


@kernel
def controller_backward(plan: Plan, weights: Rows, work: Rows, frame: Rows, examples: int) -> None:
    """From the logits' `d_outputs` to the registers, the carry and the weights.

    Only the first `examples` lanes reach the weights.
    """
    at = plan.at
    d_y, d_x, d_carry, by_example = (
        work + at.d_outputs,
        work + at.d_inputs,
        work + at.d_carry,
        work + at.spare,
    )
    for index in range(len(plan.layers) - 1, -1, -1):
        layer = plan.layers[index]
        x, y, inputs, outputs = frame + layer.input, frame + layer.output, layer.inputs, layer.outputs
        if layer.activation == RELU:
            for j in range(outputs):
                d_y[j] = if_less(0, y[j], d_y[j], 0)
        elif layer.activation == TANH:
            for j in range(outputs):
                d_y[j] = (d_y[j] + d_carry[j]) * (1 - y[j] * y[j])
        elif layer.activation == LSTM_CELL:
            for j in range(layer.carried):
                _lstm_unit_backward(d_y + j, d_carry + j, y + j, layer.carried)
        # With outputs in the lanes and examples in the rows, the sum over examples is a plain product.
        d_matrix = work + (at.d_weights + layer.d_weights)
        for j in range(0, outputs, LANES):
            by_example[0] = transposed(stack(d_y + j, LANES))
            multiply(d_matrix, inputs + 1, x, LANES, 1, by_example, examples, True)
            d_matrix = d_matrix + (inputs + 1)
        multiply(d_x, inputs, shifted(weights, layer.weights), outputs, 1, d_y, outputs, False)
        copy(d_carry, d_x + (inputs - layer.carried), layer.carried)
        d_y, d_x = d_x, d_y
    for register in range(at.register_count):
        work[at.d_slots + register * at.width] += d_y[register]


@kernel
def export_gradient(plan: Plan, work: Rows, flat: Rows, scale: float) -> None:
    """Lay the weights' gradient out as the weights are. `flat` needs one row to spare at its end."""
    for index in range(len(plan.layers)):
        layer = plan.layers[index]
        d_matrix, height, outputs = (
            work + (plan.at.d_weights + layer.d_weights),
            layer.inputs + 1,
            layer.outputs,
        )
        for i in range(height):
            line = shifted(flat, layer.weights + i * outputs)
            for block in range((outputs + LANES - 1) // LANES):
                line[block] = scale * d_matrix[block * height + i]


@inlined
def _lstm_unit(y: Rows, carry: Rows, units: int) -> None:
    """Every `units` rows, `y` ends up with the four gates, the old cell, the squashed cell and the output."""
    admit = y[0] = sigmoid(y[0])
    keep = y[units] = sigmoid(y[units])
    candidate = y[2 * units] = tanh(y[2 * units])
    emit = y[3 * units] = sigmoid(y[3 * units])
    old_cell = y[4 * units] = carry[units]
    cell = carry[units] = keep * old_cell + admit * candidate
    squashed = y[5 * units] = tanh(cell)
    y[6 * units] = carry[0] = emit * squashed


@inlined
def _lstm_unit_backward(d_y: Rows, d_carry: Rows, y: Rows, units: int) -> None:
    admit, keep, candidate, emit = y[0], y[units], y[2 * units], y[3 * units]
    old_cell, squashed = y[4 * units], y[5 * units]
    d_hidden = d_y[0] + d_carry[0]
    d_cell = d_carry[units] + d_hidden * emit * (1 - squashed * squashed)
    d_y[0] = d_cell * candidate * admit * (1 - admit)
    d_y[units] = d_cell * old_cell * keep * (1 - keep)
    d_y[2 * units] = d_cell * admit * (1 - candidate * candidate)
    d_y[3 * units] = d_hidden * squashed * emit * (1 - emit)
    d_carry[units] = d_cell * keep
