"""One circuit step and its gradient, from the weights in a frame to the state in the next.

A step's last write, if nothing reads it, shares its pass over the memory with the division by each sum. A
slot that is not written to goes through the same code, with no chance of a write.
"""

from nram_numba.algebra import add_up, clear, copy, product
from nram_numba.compiling import inlined, kernel
from nram_numba.gates import apply_gate, gate_backward
from nram_numba.lanes import BAND, BLOCK, HAS_AVX512, Lanes, fold, if_less, multiply_add, zeros
from nram_numba.plan import READ, WRITE, Record
from nram_numba.rows import Rows, stack
from nram_numba.wiring import mix, source_backward


@inlined
def slot_offset(at: Record, slot: int) -> int:
    """Where a frame holds a register, or past the registers a cell."""
    if slot < at.register_count:
        return at.registers + slot * at.width
    return at.memory + (slot - at.register_count) * at.width


@kernel
def circuit_forward(plan: Record, work: Rows, frame: Rows) -> None:
    at = plan.at
    for index in range(at.gate_count):
        gate = plan.gates[index]
        mix(plan, frame, gate.wire, gate.wire + gate.arity)
        apply_gate(at, gate, plan.tables, work, frame)
    mix(plan, frame, at.wire_count - at.register_count, at.wire_count)
    _divide(at, frame)


@inlined
def _divide(at: Record, frame: Rows) -> None:
    """A slot's sum is added up in the pass over the slot before, so that loads and stores overlap."""
    width, old = at.width, frame + _raw_offset(at, 0)
    pointer = frame + (at.wires + at.last_write * width)
    value = pointer + width  # Without a last write this is the first wire, and it has no chance.
    old_sum, value_sum = add_up(old, width), add_up(value, width)
    for slot in range(at.register_count + at.cells):
        new, cell = frame + (at.stride + slot_offset(at, slot)), slot - at.register_count
        chance = pointer[cell] if min(cell, at.last_write) >= 0 else zeros(frame, 1)
        scale = frame[at.scales + slot] = 1 / ((1 - chance) * old_sum + chance * value_sum)
        kept, admitted = (1 - chance) * scale, chance * scale
        # After the last slot this is other rows of the workspace, and their sum is not used.
        next_old, sums = frame + _raw_offset(at, slot + 1), zeros(frame, BLOCK)
        for v in range(0, width, BLOCK):
            sums += stack(next_old + v, BLOCK)
            new[v] = kept * stack(old + v, BLOCK) + admitted * stack(value + v, BLOCK)
        old, old_sum = next_old, fold(sums, 1)


@kernel
def circuit_backward(plan: Record, work: Rows, frame: Rows, clip: float) -> None:
    """Take `d_slots` back through the step, to the memory's there and the registers' in `d_sources`."""
    at = plan.at
    _division_backward(at, work, frame, clip)
    banded = reads = 0
    for index in range(at.gate_count - 1, -1, -1):
        gate = plan.gates[index]
        if gate.place >= at.narrow_count or (gate.arity and gate.kind != WRITE):
            banded = source_backward(at, work, frame, gate.place, gate.wire + gate.arity, banded)
        if gate.arity and gate.wire != at.last_write:
            if gate.kind == WRITE:
                _reads_backward(at, work, reads)
                reads = 0
            gate_backward(at, gate, plan.tables, work, frame)
        if gate.kind == READ:
            pointer = work + (at.reads + 2 * reads * at.width)
            copy(pointer, frame + (at.wires + gate.wire * at.width), at.width)
            copy(pointer + at.width, work + (at.d_sources + gate.place * at.width), at.width)
            reads += 1
    _reads_backward(at, work, reads)
    for register in range(at.register_count - 1, -1, -1):
        banded = source_backward(at, work, frame, plan.places[register], 0, banded)


@kernel
def _reads_backward(at: Record, work: Rows, count: int) -> None:
    """One pass over the memory's gradient serves all the reads since a write."""
    width, pointers = at.width, work + at.reads
    for cell in range(0, at.cells if count else 0, BAND):
        d_cells = work + (at.d_slots + (at.register_count + cell) * width)
        left, right = (pointers + cell, 1, 2 * width), (pointers + width, 2 * width, 1)
        product(d_cells, width, width, left, right, count, True)


@inlined
def _raw_offset(at: Record, slot: int) -> int:
    """Where a frame holds a slot's next value, before the last write and the division."""
    cell = slot - at.register_count
    return at.written + cell * at.width if cell >= 0 else at.wires + (at.wire_count + cell) * at.width


@kernel
def _division_backward(at: Record, work: Rows, frame: Rows, clip: float) -> None:
    """A slot's gradient depends on two sums over it. They are added up in the pass over the slot before."""
    width = at.width
    pointer = d_pointer = work + at.spare  # Without a last write, the value is zeros.
    if at.last_write >= 0:
        pointer = frame + (at.wires + at.last_write * width)
        d_pointer = work + (at.d_wires + at.last_write * width)
    value, d_value = pointer + width, d_pointer + width
    clear(d_pointer, 2 * width)

    old, d_slot = frame + _raw_offset(at, 0), work + at.d_slots
    by_old, by_value = _sum_products(d_slot, old, value, width)
    for slot in range(at.register_count + at.cells):
        cell = slot - at.register_count
        is_written = min(cell, at.last_write) >= 0
        chance = pointer[cell] if is_written else zeros(frame, 1)
        scale, kept = frame[at.scales + slot], 1 - chance
        mean = fold(multiply_add(kept, by_old, chance * by_value), 1) * scale
        # After the last slot these are other rows of the workspace, and their sums are not used.
        next_old, d_next = frame + _raw_offset(at, slot + 1), d_slot + width
        by_old = by_value = by_change = zeros(frame, BLOCK)
        for v in range(0, width, BLOCK):
            values = stack(value + v, BLOCK)
            if HAS_AVX512:
                d_block = stack(d_next + v, BLOCK)
                by_old += d_block * stack(next_old + v, BLOCK)
                by_value += d_block * values
            d_raw = (stack(d_slot + v, BLOCK) - mean) * scale
            d_raw = if_less(d_raw, -clip, -clip, d_raw)
            d_raw = if_less(clip, d_raw, clip, d_raw)
            by_change += d_raw * (values - stack(old + v, BLOCK))
            d_value[v] = stack(d_value + v, BLOCK) + chance * d_raw
            d_slot[v] = kept * d_raw
        if is_written:
            d_pointer[cell] = fold(by_change, 1)
        old, d_slot = next_old, d_next
        if not HAS_AVX512:  # AVX2 has too few registers to do both in one pass.
            by_old, by_value = _sum_products(d_slot, old, value, width)


@inlined
def _sum_products(d_slot: Rows, old: Rows, value: Rows, width: int) -> tuple[Lanes, Lanes]:
    by_old = by_value = zeros(old, BLOCK)
    for v in range(0, width, BLOCK):
        d_block = stack(d_slot + v, BLOCK)
        by_old += d_block * stack(old + v, BLOCK)
        by_value += d_block * stack(value + v, BLOCK)
    return by_old, by_value
