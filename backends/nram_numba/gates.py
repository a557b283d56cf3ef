"""The fuzzy gates and their gradients. None of them assumes that a distribution sums to 1.

A gate's arguments are `a` and `b`. A result's padding must be zero. A gradient's padding only ever meets
those zeros, so it may hold any finite number.
"""

from nram_bench.machine.arrays import Array
from nram_numba.algebra import TALL, clear, combine
from nram_numba.compiling import inlined, kernel
from nram_numba.lanes import BLOCK, Lanes, fold, zeros
from nram_numba.plan import ADD, BINARY, CONSTANT, EQ, LE, LT, MAX, MIN, READ, SUB, UNARY, WRITE, Record
from nram_numba.rows import Rows, stack, strided


@inlined
def apply_gate(at: Record, gate: Record, tables: Array, work: Rows, frame: Rows) -> None:
    kind, modulus, width, table = gate.kind, at.modulus, at.width, gate.table
    result = frame + (at.sources + gate.place * width)
    a = frame + (at.wires + gate.wire * width)
    b = a + width
    # Only the last block has padding, and it is the only block of a narrow result.
    result[gate.width - BLOCK] = zeros(result, BLOCK)
    if kind == READ:
        combine(result, width, (a, 1), (frame + gate.memory, width), at.cells, False)
    elif kind == WRITE:
        result[0] = 1
        if gate.wire != at.last_write:
            _write(frame + gate.new_memory, frame + gate.memory, a, b, at.cells, width)
    elif kind in (ADD, SUB):
        _convolve(result, b, a, kind == ADD, at, work)
    elif kind in (LT, LE, EQ):
        _compare(result, a, b, kind, modulus, gate.least)
    elif kind in (MIN, MAX):
        _extreme(result, a, b, kind == MAX, modulus, gate.least)
    else:
        clear(result, gate.width)
        if kind == CONSTANT:
            result[tables[table]] = 1
        elif kind == UNARY:
            for u in range(modulus):
                result[tables[table + u]] += a[u]
        else:
            for u in range(modulus):
                for v in range(modulus):
                    result[tables[table + u * modulus + v]] += a[u] * b[v]


@inlined
def gate_backward(at: Record, gate: Record, tables: Array, work: Rows, frame: Rows) -> None:
    """From the result's gradient to the arguments'. A write updates the memory's in place."""
    kind, modulus, width, table = gate.kind, at.modulus, at.width, gate.table
    d_result = work + (at.d_sources + gate.place * width)
    d_memory = work + (at.d_slots + at.register_count * width)
    a, d_a = frame + (at.wires + gate.wire * width), work + (at.d_wires + gate.wire * width)
    b, d_b = a + width, d_a + width
    for argument in range(gate.arity):
        d_a[(argument + 1) * width - BLOCK] = zeros(d_a, BLOCK)
    if kind == READ:
        _read_backward(d_a, d_result, frame + gate.memory, at.cells, width)
    elif kind == WRITE:
        combine(d_b, width, (a, 1), (d_memory, width), at.cells, False)
        _write_backward(d_a, d_memory, frame + gate.memory, a, b, at.cells, width)
    elif kind in (ADD, SUB):
        _convolve(d_a, b, d_result, kind == SUB, at, work)
        weights, operand = (a, d_result) if kind == ADD else (d_result, a)
        _convolve(d_b, weights, operand, False, at, work)
    elif kind in (LT, LE, EQ):
        d_less, d_equal = d_result[int(kind != EQ)], d_result[int(kind != LT)]
        _compare_backward(d_a, d_b, a, b, (d_less, d_equal, d_result[0]), modulus, gate.least)
    elif kind in (MIN, MAX):
        _extreme_backward(d_a, d_b, a, b, d_result, kind == MAX, modulus, gate.least)
    elif kind == UNARY:
        for u in range(modulus):
            d_a[u] = d_result[tables[table + u]]
    elif kind == BINARY:
        clear(d_a, 2 * width)
        for u in range(modulus):
            for v in range(modulus):
                d_pair = d_result[tables[table + u * modulus + v]]
                d_a[u] += d_pair * b[v]
                d_b[v] += d_pair * a[u]


@inlined
def _read_backward(d_pointer: Rows, d_result: Rows, memory: Rows, cells: int, width: int) -> None:
    for i in range(0, cells, BLOCK):
        sums = zeros(memory, BLOCK)
        for v in range(cells):
            sums += d_result[v] * strided(memory + (i * width + v), width)
        d_pointer[i] = sums
    clear(d_pointer + cells, width - cells)


@inlined
def _write(new_memory: Rows, memory: Rows, pointer: Rows, value: Rows, cells: int, width: int) -> None:
    for i in range(cells):
        cell, new_cell, chance = memory + i * width, new_memory + i * width, pointer[i]
        for v in range(0, width, BLOCK):
            new_cell[v] = (1 - chance) * stack(cell + v, BLOCK) + chance * stack(value + v, BLOCK)


@inlined
def _write_backward(
    d_pointer: Rows, d_memory: Rows, memory: Rows, pointer: Rows, value: Rows, cells: int, width: int
) -> None:
    for i in range(cells):
        cell, d_cell, kept, sums = (
            memory + i * width,
            d_memory + i * width,
            1 - pointer[i],
            zeros(memory, BLOCK),
        )
        for v in range(0, width, BLOCK):
            d_block = stack(d_cell + v, BLOCK)
            sums += d_block * (stack(value + v, BLOCK) - stack(cell + v, BLOCK))
            d_cell[v] = kept * d_block
        d_pointer[i] = fold(sums, 1)


@kernel
def _convolve(out: Rows, weights: Rows, operand: Rows, backwards: bool, at: Record, work: Rows) -> None:
    """out[v] = Σₖ weights[k] · operand[v ± k modulo M]. Writing the operand out twice removes the modulo."""
    modulus, width, taps = at.modulus, at.width, work + at.spare
    doubled = taps + width
    taps[width - BLOCK], doubled[2 * width - TALL] = zeros(out, BLOCK), zeros(out, TALL)
    for k in range(modulus):
        taps[k] = weights[modulus - k if backwards and k else k]
        doubled[k] = doubled[modulus + k] = operand[k]
    for v in range(0, width - BLOCK, TALL):
        out[v] = _slide(zeros(out, TALL), taps, doubled + v, width)
    if width % TALL:
        out[width - BLOCK] = _slide(zeros(out, BLOCK), taps, doubled + (width - BLOCK), width)
    clear(out + modulus, width - modulus)


@inlined
def _slide(sums: Lanes, taps: Rows, terms: Rows, width: int) -> Lanes:
    """Four taps at a time, so that they share their loads."""
    for k in range(0, width, BLOCK):
        near, window = taps + k, terms + k
        sums = sums + near[0] * stack(window, sums) + near[1] * stack(window + 1, sums)
        sums = sums + near[2] * stack(window + 2, sums) + near[3] * stack(window + 3, sums)
    return sums


@inlined
def _value_at(rank: int, modulus: int, least: int) -> int:
    """The value with this rank, in the order that starts at `least` and wraps round."""
    return rank + least if rank + least < modulus else rank + least - modulus


@inlined
def _compare(result: Rows, a: Rows, b: Rows, kind: int, modulus: int, least: int) -> None:
    """Running sums make this O(M), and with no subtraction a tiny chance keeps its precision."""
    less = equal = greater = a_below = b_below = zeros(result, 1)
    for rank in range(modulus):
        v = _value_at(rank, modulus, least)
        less += b[v] * a_below
        equal += a[v] * b[v]
        greater += a[v] * b_below
        a_below += a[v]
        b_below += b[v]
    result[0] = greater
    result[int(kind != EQ)] += less
    result[int(kind != LT)] += equal


@kernel
def _compare_backward(
    d_a: Rows, d_b: Rows, a: Rows, b: Rows, d_outcomes: tuple[Lanes, ...], modulus: int, least: int
) -> None:
    d_less, d_equal, d_greater = d_outcomes
    a_below = b_below = a_above = b_above = zeros(a, 1)
    for rank in range(modulus):
        v = _value_at(rank, modulus, least)
        a_here, b_here = a[v], b[v]
        d_a[v] = d_greater * b_below + d_equal * b_here
        d_b[v] = d_less * a_below + d_equal * a_here
        a_below += a_here
        b_below += b_here
    for rank in range(modulus - 1, -1, -1):
        v = _value_at(rank, modulus, least)
        d_a[v] += d_less * b_above
        d_b[v] += d_greater * a_above
        a_above += a[v]
        b_above += b[v]


@inlined
def _extreme(result: Rows, a: Rows, b: Rows, largest: bool, modulus: int, least: int) -> None:
    """A value wins if one argument has it and the other has it too, or one that it beats."""
    a_beaten = b_beaten = zeros(result, 1)
    for rank in range(modulus):
        v = _value_at(rank if largest else modulus - 1 - rank, modulus, least)
        a_here, b_here = a[v], b[v]
        b_beaten += b_here
        result[v] = a_here * b_beaten + b_here * a_beaten
        a_beaten += a_here


@kernel
def _extreme_backward(
    d_a: Rows, d_b: Rows, a: Rows, b: Rows, d_result: Rows, largest: bool, modulus: int, least: int
) -> None:
    a_beaten = b_beaten = d_a_losing = d_b_losing = zeros(a, 1)
    for rank in range(modulus):
        v = _value_at(rank if largest else modulus - 1 - rank, modulus, least)
        a_beaten += a[v]
        b_beaten += b[v]
        d_a[v], d_b[v] = d_result[v] * b_beaten, d_result[v] * a_beaten
    for rank in range(modulus):
        v = _value_at(modulus - 1 - rank if largest else rank, modulus, least)
        d_a[v] += d_a_losing
        d_b[v] += d_b_losing
        d_a_losing += d_result[v] * b[v]
        d_b_losing += d_result[v] * a[v]
