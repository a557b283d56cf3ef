"""One circuit step and its gradient, from the logits in a frame to the state in the next."""

from nram_numba.algebra import clear, combine, copy, dot
from nram_numba.compiling import inlined, kernel
from nram_numba.functions import exp, log
from nram_numba.gates import apply_gate, gate_backward
from nram_numba.lanes import BLOCK, Lanes, Rows, if_less, stack, total, zeros
from nram_numba.plan import Plan, Record


@inlined
def slot_offset(at: Record, slot: int) -> int:
    """Where a frame holds a register, or past the registers a cell."""
    if slot < at.register_count:
        return at.registers + slot * at.width
    return at.memory + (slot - at.register_count) * at.width


@kernel
def circuit_forward(plan: Plan, work: Rows, frame: Rows, logits: Rows) -> None:
    at = plan.at
    width, registers = at.width, at.register_count
    _softmaxes(plan, frame, logits)
    for index in range(len(plan.gates)):
        gate = plan.gates[index]
        for wire in range(gate.wire, gate.wire + gate.arity):
            _mix(at, wire, plan.wires[wire], frame)
        apply_gate(at, gate, plan.tables, work, frame)
    first = at.wire_count - registers
    for wire in range(first, at.wire_count):
        _mix(at, wire, plan.wires[wire], frame)

    for slot in range(registers + at.cells):
        offset = (
            at.wires + (first + slot) * width if slot < registers else at.written + (slot - registers) * width
        )
        raw, normalised, sums = (
            frame + offset,
            frame + (at.stride + slot_offset(at, slot)),
            zeros(frame, BLOCK),
        )
        for v in range(0, width, BLOCK):
            sums += stack(raw + v, BLOCK)
        scale = frame[at.scales + slot] = 1 / total(0, sums)
        for v in range(0, width, BLOCK):
            normalised[v] = scale * stack(raw + v, BLOCK)


@kernel
def circuit_backward(plan: Plan, work: Rows, frame: Rows, clip: float) -> None:
    """Take `d_slots` back through the step, and add the wiring's share to the logits' `d_outputs`."""
    at = plan.at
    width, registers = at.width, at.register_count
    for slot in range(registers + at.cells):
        d_slot, scale = work + (at.d_slots + slot * width), frame[at.scales + slot]
        mean = dot(d_slot, frame + (at.stride + slot_offset(at, slot)), width)
        for v in range(0, width, BLOCK):
            d_raw = (stack(d_slot + v, BLOCK) - mean) * scale
            d_slot[v] = if_less(clip, d_raw, clip, if_less(d_raw, -clip, -clip, d_raw))

    d_results = work + at.d_results
    for index in range(len(plan.gates) - 1, -1, -1):
        gate = plan.gates[index]
        _source_backward(at, gate.place, gate.width, gate.wire + gate.arity, work, frame, d_results)
        gate_backward(at, gate, plan.tables, work, frame)
    for register in range(registers):
        _source_backward(at, plan.places[register], width, 0, work, frame, d_results + register * width)
    copy(work + at.d_slots, d_results, registers * width)
    _softmaxes_backward(plan, work, frame)


@kernel
def _mix(at: Record, index: int, wire: Record, frame: Rows) -> None:
    """A wire's average of its sources. The narrow ones reach only its first block."""
    width, wide = at.width, at.narrow_count
    out, weights = frame + (at.wires + index * width), frame + (at.mixing + index * at.source_count)
    sources, first = frame + at.sources, wide - wire.narrow
    combine(out, BLOCK, weights + first, sources + first * width, width, wire.reach)
    combine(
        out + BLOCK,
        width - BLOCK,
        weights + wide,
        sources + (wide * width + BLOCK),
        width,
        wire.reach - wire.narrow,
    )


@kernel
def _source_backward(
    at: Record, place: int, source_width: int, first_wire: int, work: Rows, frame: Rows, d_source: Rows
) -> None:
    """The gradients of one source and of its weights, in one pass over the wires that reach it."""
    width, sources, wires = at.width, at.source_count, at.wire_count
    source, weights = frame + (at.sources + place * width), frame + (at.mixing + place)
    d_wires, d_weights = work + at.d_wires, work + (at.d_mixing + place * wires)
    clear(d_weights + first_wire, wires - first_wire)
    for v in range(0, source_width, BLOCK):
        values, sums = stack(source + v, BLOCK), zeros(source, BLOCK)
        for wire in range(first_wire, wires):
            d_block = stack(d_wires + (wire * width + v), BLOCK)
            sums += weights[wire * sources] * d_block
            d_weights[wire] = total(d_weights[wire], d_block * values)
        d_source[v] = sums


@inlined
def _largest(logits: Rows, count: int) -> Lanes:
    largest = logits[0]
    for source in range(1, count):
        largest = if_less(largest, logits[source], logits[source], largest)
    return largest


@inlined
def _softmaxes(plan: Plan, frame: Rows, all_logits: Rows) -> None:
    at = plan.at
    for index in range(at.wire_count):
        wire = plan.wires[index]
        logits, weights = all_logits + wire.logit, frame + (at.mixing + index * at.source_count)
        largest, mass = _largest(logits, wire.reach), zeros(frame, 1)
        for source in range(wire.reach):
            weight = weights[plan.places[source]] = exp(logits[source] - largest)
            mass += weight
        scale, first = 1 / mass, at.narrow_count - wire.narrow
        for place in range(first, first + wire.reach):
            weights[place] *= scale


@inlined
def _softmaxes_backward(plan: Plan, work: Rows, frame: Rows) -> None:
    at = plan.at
    wires = at.wire_count
    for index in range(wires):
        wire = plan.wires[index]
        weights, d_weights = frame + (at.mixing + index * at.source_count), work + (at.d_mixing + index)
        d_logits, mean, first = (
            work + (at.d_outputs + wire.logit),
            zeros(frame, 1),
            at.narrow_count - wire.narrow,
        )
        for place in range(first, first + wire.reach):
            mean += weights[place] * d_weights[place * wires]
        for source in range(wire.reach):
            place = plan.places[source]
            d_logits[source] += weights[place] * (d_weights[place * wires] - mean)


@kernel
def wiring_entropy(plan: Plan, work: Rows, frame: Rows, factor: Lanes) -> Lanes:
    """`factor` times the entropy of every wire. Its gradient replaces the logits' `d_outputs`."""
    at = plan.at
    powers, entropy = work + at.spare, zeros(frame, 1)
    for index in range(at.wire_count):
        wire = plan.wires[index]
        logits, d_logits = frame + (at.logits + wire.logit), work + (at.d_outputs + wire.logit)
        largest = _largest(logits, wire.reach)
        mass = moment = zeros(frame, 1)
        for source in range(wire.reach):
            gap = logits[source] - largest
            power = powers[source] = exp(gap)
            mass += power
            moment += power * gap
        scale = 1 / mass
        mean_gap, d_scale = moment * scale, factor * scale
        entropy += log(mass) - mean_gap
        for source in range(wire.reach):
            d_logits[source] = d_scale * powers[source] * (mean_gap - (logits[source] - largest))
    return factor * entropy
