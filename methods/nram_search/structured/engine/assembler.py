"""From a program's tokens to the interpreter's instructions.

An instruction is an operation, a result and two operands. Values and tests keep their tokens' kinds as
operations. Operands are registers, so variables, lengths and constants cost no instruction.
"""

import numpy as np

from nram_bench import Array
from nram_numba.compiling import inlined, kernel
from nram_search.kernels import as_int
from nram_search.structured.engine import tokens as t
from nram_search.structured.engine.vectors import splat, store

INSTRUCTION = np.dtype([(field, np.uint16) for field in ("operation", "result", "first", "second")])
MOST_INSTRUCTIONS = 4 * t.MOST_TOKENS

# Operations that no token has. Those that jump have the address as their `second`.
MOVE, GROW, STORE_AND_CONTINUE, ELSE, END_IF, ENTER = range(t.KINDS, t.KINDS + 6)

# Registers: the variables, the lists' lengths, three for each loop, and then two for each token.
LENGTHS = t.VARIABLES
COUNTERS = LENGTHS + t.LISTS
INDEX, ITEM, BOUND = range(3)
RESULT = COUNTERS  # Loop 0 has no use for its registers.
TEMPORARIES = COUNTERS + 3 * t.LOOPS
REGISTERS = MOST_INSTRUCTIONS  # The interpreter loads both operands, even where one is an address.

REFUSED = -1


@inlined
def _emit(code: Array, size: int, operation: int, result: int, first: int, second: int) -> int:
    instruction = code[size]
    instruction.operation = operation
    instruction.result = result
    instruction.first = first
    instruction.second = second
    return size + 1


@kernel
def _emit_operands(
    program: Array, start: int, code: Array, size: int, registers: Array, places: Array
) -> int:
    """Emit what the statement at `start` needs, and leave each token's register or list in `places`."""
    stop = start + 1
    while program[stop] & 255 < t.DO:
        stop += 1
    # Going backward, a token's operands are the last ones that were pushed.
    top = as_int(t.MOST_TOKENS + 2)
    for position in range(stop - 1, start, -1):
        kind = program[position] & 255
        argument = program[position] >> 8
        first = places[top]
        second = places[top - 1]
        place = TEMPORARIES + 2 * position
        if kind == t.CONSTANT:
            store(registers, place, splat(argument))
        elif kind == t.VARIABLE or kind >= t.LIST:
            place = argument
        elif kind in (t.INDEX, t.ITEM):
            place = COUNTERS + 3 * argument + kind - t.INDEX
        elif kind == t.LENGTH:
            place = LENGTHS + first
        else:
            if kind == t.FROM_END:
                size = _emit(code, size, as_int(t.SUB), place + 1, LENGTHS + first, second)
                kind = as_int(t.AT)
                second = place + 1
            size = _emit(code, size, kind, place, first, second)
        top += 1 - t.ARITY[program[position] & 255]
        places[top] = place
    for operand in range(3):
        places[operand] = places[top - operand]
    return size


@kernel
def assemble(program: Array, length: int, code: Array, registers: Array, places: Array, opened: Array) -> int:
    """Write a program's instructions and constants. Give the list or register of its result, or REFUSED.

    `places` and `opened` are scratch. The token after the program is overwritten.
    """
    program[length] = t.END
    size = as_int(0)
    depth = as_int(0)
    loops = as_int(0)  # A bit for each loop that is open.
    for position in range(length):
        kind = program[position] & 255
        if kind == t.END:
            depth -= 1
            head = opened[depth, 0]
            jump = opened[depth, 1]
            own = TEMPORARIES + 2 * head
            kind = program[head] & 255
            if kind != t.IF:
                loop = opened[depth, 2]
                loops &= ~(1 << loop)
                code[jump].second = size
                source = opened[depth, 3]
                if kind == t.WHILE:
                    size = _emit_operands(program, head, code, size, registers, places)
                    source = places[0]
                size = _emit(code, size, kind, COUNTERS + 3 * loop, source, jump + 1)
            elif program[position + 1] & 255 != t.DO:
                code[jump].second = size
                size = _emit(code, size, as_int(END_IF), own, size, size)
            else:  # The first of an IF's two blocks has ended.
                if program[position + 2] & 255 != t.END:
                    code[jump].second = size
                    opened[depth, 1] = size
                    size = _emit(code, size, as_int(ELSE), own, size, size)
                depth += 1
        elif kind >= t.SET:
            if kind != t.WHILE:
                size = _emit_operands(program, position, code, size, registers, places)
            first = places[0]
            second = places[1]
            third = places[2]
            own = TEMPORARIES + 2 * position
            operator = program[position] >> 8
            if kind == t.RETURN:
                if program[position + 1] & 255 in (t.LIST, t.TABLE):
                    _emit(code, size, kind, own, own, own)
                    return first
                size = _emit(code, size, as_int(t.SET), as_int(RESULT), first, first)
                _emit(code, size, kind, own, own, own)
                return RESULT
            if kind == t.SET:
                if operator != t.REPLACE:
                    size = _emit(code, size, operator, own, first, second)
                    second = own
                size = _emit(code, size, kind, first, second, second)
            elif kind in (t.STORE, t.STORE_FROM_END):
                if kind == t.STORE:
                    # The value may be the list's length, which is about to change.
                    size = _emit(code, size, as_int(MOVE), own + 3, third, third)
                    size = _emit(code, size, as_int(GROW), own, first, second)
                    third = own + 3
                    second = own
                else:
                    size = _emit(code, size, as_int(t.SUB), own + 1, LENGTHS + first, second)
                    second = own + 1
                if kind == t.STORE_FROM_END or operator != t.REPLACE:
                    size = _emit(code, size, as_int(t.AT), own + 2, first, second)
                if operator != t.REPLACE:
                    size = _emit(code, size, operator, own + 2, own + 2, third)
                    third = own + 2
                size = _emit(code, size, as_int(t.STORE), third, first, second)
            elif kind == t.SWAP_ITEMS:
                size = _emit(code, size, as_int(t.AT), own, first, second)
                size = _emit(code, size, as_int(t.AT), own + 2, first, third)
                size = _emit(code, size, as_int(STORE_AND_CONTINUE), own, first, third)
                size = _emit(code, size, as_int(t.STORE), own + 2, first, second)
            elif kind == t.SWAP:
                size = _emit(code, size, as_int(MOVE), own, first, first)
                size = _emit(code, size, as_int(t.SET), first, second, second)
                size = _emit(code, size, as_int(t.SET), second, own, own)
            elif kind < t.IF:
                if kind == t.BREAK and not loops:
                    return REFUSED
                size = _emit(code, size, kind, own, first, second)
            else:
                if kind != t.IF:
                    body = position + 1
                    while program[body] & 255 != t.DO:
                        body += 1
                    loop = program[body] >> 8
                    if not loop or loops >> loop & 1:
                        return REFUSED
                    loops |= 1 << loop
                    opened[depth, 2] = loop
                    opened[depth, 3] = first
                    own = COUNTERS + 3 * loop
                    # A forward loop counts up from `first` to the bound, and a backward one down to it.
                    if kind == t.RANGE:
                        size = _emit(code, size, as_int(MOVE), own + BOUND, second, second)
                    elif kind == t.RANGE_BACKWARD:
                        size = _emit(code, size, as_int(MOVE), own + BOUND, first, first)
                        first = second
                    else:
                        first = LENGTHS + first if kind == t.EACH_BACKWARD else own
                    kind = as_int(ENTER)
                opened[depth, 0] = position
                opened[depth, 1] = size
                depth += 1
                size = _emit(code, size, kind, own, first, size)
    return REFUSED
