"""The compiled function that runs a batch on one or more programs."""

import functools
from collections.abc import Callable

from numba import types

from nram_bench.machine.arrays import Array
from nram_numba.compiling import KERNEL_OPTIONS, compile_cached, inlined, kernel
from nram_numba.discrete.code import find_pattern, forget_patterns, translate_circuit
from nram_numba.discrete.control import choose_circuit, find_tested_registers
from nram_numba.discrete.plan import CONSTANT, NO_ROW, PLAN, STATE
from nram_numba.discrete.step import (
    FAULTED,
    FINISHED,
    IDLE,
    NEEDS_ANSWER,
    NEEDS_ROOM,
    PAUSED,
    run_row,
    to_signed,
    to_word,
)
from nram_numba.plan import Record
from nram_numba.rows import record_reader

_FUEL = 2**22  # Instructions, weights and cells between pauses: about ten milliseconds.

_as_plan = record_reader(PLAN)
_as_state = record_reader(STATE)


def interpret(
    packed_plan: Array,
    packed_state: Array,
    weights: Array,
    work: Array,
    circuits: Array,
    patterns: Array,
    code: Array,
    answers: Array,
    far: Array,
    start: Array,
    limits: Array,
    modulus: int,
    halt: bool,
    slots: Array,
    endings: Array,
) -> int:
    """Go on from `state.run`, and return FINISHED or what Python has to do first.

    Each run fills a row of `slots` with its registers and cells, and one of `endings` with its steps and
    whether it faulted. `circuits` is program × case × choice, with no cases if there are weights.
    """
    plan = _as_plan(packed_plan)
    state = _as_state(packed_state)
    registers = plan.register_count
    state.fuel = _FUEL
    if state.run == 0 and state.step == 0:
        _start_batch(plan, state, weights, modulus)
    last_pattern = 0
    last_row = NO_ROW
    program, example = divmod(state.run, len(start))
    while state.run < len(slots):
        memory = slots[state.run, registers:]
        if state.step == 0 and state.row == NO_ROW:
            _start_example(plan, state, work, start[example], memory, modulus)
            if example == 0 and len(circuits) > 1:
                forget_patterns(state, patterns)
                last_row = NO_ROW
        limit = limits[example]
        while True:
            if state.row == NO_ROW:
                if state.fuel < 0:
                    return PAUSED
                pattern = _read_pattern(state)
                # A recurrent controller may choose another circuit for the same pattern.
                if pattern != last_pattern or last_row == NO_ROW or plan.carry_size:
                    last_pattern = pattern
                    last_row = patterns[find_pattern(patterns, pattern), 1] - 1
                    if last_row == NO_ROW or plan.carry_size:
                        last_row = _write_row(
                            plan, state, weights, work, circuits[program], pattern, patterns, code
                        )
                state.row = last_row
                state.position = 1
            row = code[state.row]
            status = run_row(plan, state, row, memory, far, answers, modulus)
            if status in (NEEDS_ANSWER, NEEDS_ROOM):
                return status
            state.row = NO_ROW
            state.step += 1
            state.fuel -= 4 + row[0, 0] + row[0, 1]
            if status == FAULTED or state.step == limit or (halt and row[0, 2]):
                break
            if status == IDLE and not plan.carry_size:  # Every later step would be the same.
                state.step = limit
                break
        for register in range(registers):
            slots[state.run, register] = to_word(state.sources[register], modulus)
        endings[state.run, 0] = state.step
        endings[state.run, 1] = status == FAULTED
        state.fuel -= len(memory)
        state.step = 0
        state.run += 1
        example += 1
        if example == len(start):
            example = 0
            program += 1
    return FINISHED


@inlined
def _start_batch(plan: Record, state: Record, weights: Array, modulus: int) -> None:
    """Set the constants' sources, which no instruction changes."""
    for index in range(plan.gate_count):
        gate = plan.gates[index]
        if gate.operation == CONSTANT:
            state.sources[plan.register_count + index] = to_signed(gate.value % modulus, modulus)
    if plan.layer_count and state.rows_used == 0:
        find_tested_registers(plan, state, weights)


@inlined
def _start_example(
    plan: Record, state: Record, work: Array, start: Array, memory: Array, modulus: int
) -> None:
    filled = len(start) - len(memory)
    for register in range(plan.register_count):
        state.sources[register] = to_signed(start[register], modulus) if register < filled else 0
    cells = start[filled:]
    for cell in range(len(memory)):
        memory[cell] = cells[cell]
    for index in range(plan.sums if plan.carry_size else 0):
        work[index] = 0
    state.owner += 1
    state.far_used = 0


@inlined
def _read_pattern(state: Record) -> int:
    pattern = 0
    for index in range(state.tested_count):
        pattern |= (1 if state.sources[state.tested[index]] == 0 else 0) << index
    return pattern


@kernel
def _write_row(
    plan: Record,
    state: Record,
    weights: Array,
    work: Array,
    table: Array,
    pattern: int,
    patterns: Array,
    code: Array,
) -> int:
    """Write the code for a pattern, and return its row."""
    if state.rows_used == len(code):
        forget_patterns(state, patterns)
    place = find_pattern(patterns, pattern)
    if plan.layer_count:
        choose_circuit(plan, state, weights, work)
    else:
        for wire in range(plan.wire_count + 1):
            state.circuit[wire] = table[pattern, wire]
    translate_circuit(plan, state, code[state.rows_used])
    state.fuel -= plan.wire_count
    state.rows_used += 1
    patterns[place, 0] = pattern
    patterns[place, 1] = state.rows_used
    return state.rows_used - 1


@functools.cache
def compile_interpreter() -> Callable[..., int]:
    """Compile `interpret`, or load it from the cache. With a fixed signature, nothing compiles again."""
    table = types.int64[:, ::1]
    signature = (
        types.int64[::1],
        types.int64[::1],
        types.float64[::1].copy(readonly=True),
        types.float64[::1],
        types.int64[:, :, ::1].copy(readonly=True),
        table,
        types.uint16[:, :, ::1],
        table,
        table,
        table.copy(readonly=True),
        types.int64[::1].copy(readonly=True),
        types.int64,
        types.boolean,
        table,
        table,
    )
    return compile_cached(interpret, signature, "int64", **KERNEL_OPTIONS)
