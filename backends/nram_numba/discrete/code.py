"""Circuits as rows of code, and the table that finds a pattern's row.

A row is a list of entries, four integers each. The first is a header: the number of instructions, the number
of moves, and whether the circuit halts. An instruction is an operation, its result's source, and its two
arguments' sources. A move is a register and the source of its next value.
"""

from nram_bench.machine.arrays import Array
from nram_numba.compiling import inlined, kernel
from nram_numba.discrete.plan import CONSTANT, NO_SOURCE, WRITE
from nram_numba.plan import Record

_GOLDEN = -0x61C8864680B583EB  # 2⁶⁴ divided by the golden ratio, as a signed integer.


@inlined
def scatter(key: int, size: int) -> int:
    """Pick a key's first place in a hash table whose size is a power of two."""
    return (((key ^ (key >> 32)) * _GOLDEN) >> 32) & (size - 1)


@inlined
def find_pattern(patterns: Array, pattern: int) -> int:
    """Find the pattern's place, or else an empty one. A place holds a pattern and 1 + its row, or 0."""
    place = scatter(pattern, len(patterns))
    while patterns[place, 1] != 0 and patterns[place, 0] != pattern:
        place = (place + 1) & (len(patterns) - 1)
    return place


@kernel
def forget_patterns(state: Record, patterns: Array) -> None:
    state.rows_used = 0
    for place in range(len(patterns)):
        patterns[place, 1] = 0


@kernel
def translate_circuit(plan: Record, state: Record, row: Array) -> None:
    """Write the live gates of `state.circuit` into a row, and then the registers that change."""
    registers = plan.register_count
    register_wires = plan.wire_count - registers
    for source in range(registers + plan.gate_count):
        state.needed[source] = 0
    for register in range(registers):
        state.needed[state.circuit[register_wires + register]] = 1
    for index in range(plan.gate_count - 1, -1, -1):
        gate = plan.gates[index]
        if gate.operation == WRITE or state.needed[registers + index]:
            state.needed[registers + index] = 1
            state.live[index] = 1
            for wire in range(gate.wire, gate.wire + gate.arity):
                state.needed[state.circuit[wire]] = 1

    entries = 0
    for index in range(plan.gate_count):
        gate = plan.gates[index]
        if state.needed[registers + index] and gate.operation != CONSTANT:
            entries += 1
            row[entries, 0] = gate.operation
            row[entries, 1] = registers + index
            row[entries, 2] = state.circuit[gate.wire] if gate.arity > 0 else NO_SOURCE
            row[entries, 3] = state.circuit[gate.wire + 1] if gate.arity > 1 else NO_SOURCE
    instructions = entries
    for register in range(registers):
        source = state.circuit[register_wires + register]
        if source != register:
            entries += 1
            row[entries, 0] = register
            row[entries, 1] = source
    row[0, 0] = instructions
    row[0, 1] = entries - instructions
    row[0, 2] = state.circuit[plan.wire_count]
