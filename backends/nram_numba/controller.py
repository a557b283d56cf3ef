"""The built-in controllers, as a chain of dense layers with their activations.

A ReLU that is off in all lanes adds nothing and gets no gradient, so its weights are left out of the step.
The workspace holds a layer's matrix, and its gradient, with each input's line padded to whole blocks.

Single numbers are loaded in pairs and the rows rearranged to match, since loads are scarcer than arithmetic.
"""

from nram_numba.algebra import clear, copy
from nram_numba.compiling import inlined, kernel
from nram_numba.functions import sigmoid, tanh
from nram_numba.lanes import (
    BLOCK,
    HAS_AVX512,
    LANES,
    Lanes,
    any_nonzero,
    exchanged,
    fold,
    if_less,
    transposed,
    zeros,
)
from nram_numba.plan import LSTM_CELL, RELU, TANH, Record
from nram_numba.rows import Rows, as_integers, in_pairs, prefetch, shifted, stack, strided


@kernel
def controller_forward(plan: Record, work: Rows, frame: Rows, ahead: Rows) -> Rows:
    """From the frame's registers and the carry to the logits, in `outputs`, and the next carry."""
    at = plan.at
    carry = work + at.carry
    for register in range(at.register_count):
        frame[plan.layers[0].input + register] = frame[at.registers + register * at.width]
    for index in range(plan.at.layer_count):
        layer = plan.layers[index]
        x, outputs = frame + layer.input, layer.outputs
        y = frame + layer.output if layer.activation else work + at.outputs
        copy(x + (layer.inputs - layer.carried), carry, layer.carried)
        x[layer.inputs] = 1
        live = as_integers(frame + layer.live)
        count, line = _list_live(layer, x, live), layer.line
        for j in range(0, outputs, LANES):
            sums, weights = zeros(work, LANES), shifted(work + (at.weights + layer.matrix), j)
            for position in range(count):
                i = live[0, position]
                sums += in_pairs(weights + i * line, sums) * exchanged(x[i])
                ahead = prefetch(ahead, 1)
            y[j] = exchanged(if_less(sums, 0, 0, sums) if layer.activation == RELU else sums)
        if layer.activation == TANH:
            for j in range(outputs):
                y[j] = carry[j] = tanh(y[j])
        elif layer.activation == LSTM_CELL:
            for j in range(layer.carried):
                _lstm_unit(y + j, carry + j, layer.carried)
    return ahead


@kernel
def controller_backward(plan: Record, work: Rows, frame: Rows) -> None:
    """From the logits' gradient, in `outputs`, to the carry, the weights and the registers' `d_slots`."""
    at = plan.at
    d_y, d_carry, ahead = work + at.outputs, work + at.d_carry, frame + -at.stride
    for index in range(plan.at.layer_count - 1, -1, -1):
        layer = plan.layers[index]
        y = frame + layer.output
        if layer.activation == TANH:
            for j in range(layer.outputs):
                d_y[j] = (d_y[j] + d_carry[j]) * (1 - y[j] * y[j])
        elif layer.activation == LSTM_CELL:
            for j in range(layer.carried):
                _lstm_unit_backward(d_y + j, d_carry + j, y + j, layer.carried)
        ahead = _layer_backward(at, layer, work, frame, ahead)
        copy(d_carry, d_y + (layer.inputs - layer.carried), layer.carried)
    for register in range(at.register_count):
        work[at.d_slots + register * at.width] += d_y[register]


@kernel
def _layer_backward(at: Record, layer: Record, work: Rows, frame: Rows, ahead: Rows) -> Rows:
    """Add to `d_weights`, and turn `outputs` into the gradient of the inputs, taken back through any ReLU.

    The outputs go in strips of LANES. A block of strips is finished while it is in the first-level cache.
    """
    x, d_y, halves = frame + layer.input, work + at.outputs, work + at.d_inputs
    weights, d_weights = work + (at.weights + layer.matrix), work + (at.d_weights + layer.matrix)
    live = as_integers(frame + layer.live)
    count, strips = live[0, -1], (layer.outputs + LANES - 1) // LANES
    clear(d_y + layer.outputs, layer.line * LANES - layer.outputs)
    clear(halves, 2 * count)
    for block in range(0, layer.line, BLOCK):
        for strip in range(block, min(block + BLOCK, strips)):
            d_strip = stack(d_y + strip * LANES, LANES)
            ahead = _inputs_backward(halves, weights + strip, layer.line, d_strip, live, ahead)
            d_y[strip * LANES] = transposed(d_strip)
        ahead = _weights_backward(d_weights + block, layer.line, x, d_y + block * LANES, live, ahead)
    clear(d_y, layer.inputs)
    for position in range(count - 1):
        i = live[0, position]
        d_input = fold(exchanged(stack(halves + 2 * position, 2)), 1)
        d_y[i] = if_less(0, x[i], d_input, 0) if i < layer.relus else d_input
    return ahead


@inlined
def _inputs_backward(halves: Rows, weights: Rows, line: int, d_strip: Lanes, live: Rows, ahead: Rows) -> Rows:
    """Add a strip's part of the live inputs' gradient, two at a time. Each has two rows, still exchanged."""
    paired = exchanged(d_strip)
    for position in range(0, live[0, -1] - 1, 2):
        i, k, sums = live[0, position], live[0, position + 1], halves + 2 * position
        first = fold(in_pairs(weights + i * line, paired) * paired, 2)
        second = fold(in_pairs(weights + k * line, paired) * paired, 2)
        sums[0] = stack(sums, 2) + first
        sums[2] = stack(sums + 2, 2) + second
        ahead = prefetch(ahead, 2)
    return ahead


@inlined
def _weights_backward(d_weights: Rows, line: int, x: Rows, d_y: Rows, live: Rows, ahead: Rows) -> Rows:
    """Add to the gradient of the weights of a block of strips, for two or three inputs at a time.

    `d_y` has been transposed. With outputs in the lanes, the sum over examples is a plain product.
    """
    for position in range(0, live[0, -1], 3 if HAS_AVX512 else 2):
        i, j, k = live[0, position], live[0, position + 1], live[0, position + 2]
        first = stack(d_weights + i * line, BLOCK)
        second = stack(d_weights + j * line, BLOCK)
        third = stack(d_weights + k * line, BLOCK)
        for example in range(LANES):
            d_outputs = strided(d_y + example, LANES)
            first += x[i, example] * d_outputs
            second += x[j, example] * d_outputs
            third += x[k, example] * d_outputs
        d_weights[i * line], d_weights[j * line] = first, second
        if HAS_AVX512:  # AVX2 has too few registers for the third, which then compiles to nothing.
            d_weights[k * line] = third
        ahead = prefetch(ahead, 6)
    return ahead


@kernel
def import_weights(plan: Record, work: Rows, flat: Rows) -> None:
    for index in range(plan.at.layer_count):
        layer = plan.layers[index]
        whole, left = layer.outputs // LANES, layer.outputs % LANES
        for i in range(layer.inputs + 1):
            given = shifted(flat, layer.weights + i * layer.outputs)
            line = work + (plan.at.weights + layer.matrix + i * layer.line)
            copy(line, given, whole)
            if left:
                line[whole] = 0
                for lane in range(left):
                    line[whole, lane] = given[whole, lane]


@kernel
def export_gradient(plan: Record, work: Rows, flat: Rows, scale: float) -> None:
    """Lay the weights' gradient out as the weights are. `flat` needs one row to spare at its end."""
    for index in range(plan.at.layer_count):
        layer = plan.layers[index]
        for i in range(layer.inputs + 1):
            line = work + (plan.at.d_weights + layer.matrix + i * layer.line)
            target = shifted(flat, layer.weights + i * layer.outputs)
            for j in range((layer.outputs + LANES - 1) // LANES):
                target[j] = scale * line[j]


@kernel
def _list_live(layer: Record, x: Rows, live: Rows) -> int:
    """List the inputs that matter, the bias last. Return their count, and keep it just before the list."""
    count = 0
    for i in range(layer.relus):
        live[0, count] = i
        count += any_nonzero(x[i])
    for i in range(layer.relus, layer.inputs + 1):
        live[0, count] = i
        count += 1
    live[0, count] = live[0, count + 1] = layer.inputs  # Again, for loops that take several at a time.
    live[0, -1] = count
    return count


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
