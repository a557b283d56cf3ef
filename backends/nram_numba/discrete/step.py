"""One step of one example: a row's instructions, and then its moves.

Sources hold signed integers, from −⌊M / 2⌋ up, so that one range test finds both the narrow results that
wrap round and the wide ones that overflow. The memory holds them as the values from 0 to M − 1.
"""

from nram_bench.machine.arrays import Array
from nram_bench.machine.words import WIDE
from nram_numba.compiling import inlined
from nram_numba.discrete import plan as op
from nram_numba.discrete.code import scatter
from nram_numba.plan import Record

# How a step or the kernel ended. An IDLE step finished, and changed no register and no cell.
FINISHED, IDLE, FAULTED, PAUSED, NEEDS_ANSWER, NEEDS_ROOM = range(6)

POISONED = 2**62  # In a source: the result of an overflow or of a division by 0.


@inlined
def _mask_if_negative(value: int) -> int:
    """Give all ones or 0. A branch on an example's values would often be mispredicted."""
    return value >> 63


@inlined
def to_signed(word: int, modulus: int) -> int:
    return word - (modulus & _mask_if_negative(modulus - 1 - 2 * word))


@inlined
def to_word(value: int, modulus: int) -> int:
    return value + (modulus & _mask_if_negative(value))


@inlined
def run_row(
    plan: Record, state: Record, row: Array, memory: Array, far: Array, answers: Array, modulus: int
) -> int:
    """Run a row from `state.position` on, and say how that ended."""
    sources = state.sources
    least = -(modulus >> 1)
    most = least + modulus - 1
    first_move = 1 + row[0, 0]
    changes = state.position - 1  # A step that was interrupted does not count as idle.
    for position in range(state.position, first_move):
        operation = row[position, 0]
        target = row[position, 1]
        a = sources[row[position, 2]]
        b = sources[row[position, 3]]
        if (a == POISONED) | (b == POISONED):
            if operation == op.WRITE:
                return FAULTED
            result = POISONED
        elif operation == op.READ:
            address = to_word(a, modulus)
            word = memory[address] if address < len(memory) else _read_far(state, far, address)
            result = to_signed(word, modulus)
        elif operation == op.WRITE:
            address = to_word(a, modulus)
            word = to_word(b, modulus)
            if address < len(memory):
                changes |= memory[address] ^ word
                memory[address] = word
            elif _write_far(state, far, address, word):
                changes = 1
            else:
                return NEEDS_ROOM
            result = 0
        elif operation == op.PLUG_IN:
            gate = target - plan.register_count
            place = _find_answer(state, answers, gate, a, b, modulus)
            if place < 0:
                state.position = position
                return NEEDS_ANSWER
            result = answers[place, 2]
        else:
            result = _calculate(operation, a, b, modulus)
            if modulus == WIDE:
                result = result if least <= result <= most else POISONED
            elif operation == op.MUL:
                result = to_signed(result % modulus, modulus)
            else:  # Every other result is within M of the range.
                result += modulus & _mask_if_negative(result - least)
                result -= modulus & _mask_if_negative(most - result)
        sources[target] = result

    # The registers change all at once, and not at all if one of them would be poisoned.
    for move in range(row[0, 1]):
        value = sources[row[first_move + move, 1]]
        if value == POISONED:
            return FAULTED
        state.moved[move] = value
    for move in range(row[0, 1]):
        register = row[first_move + move, 0]
        changes |= sources[register] ^ state.moved[move]
        sources[register] = state.moved[move]
    return FINISHED if changes else IDLE


@inlined
def _calculate(operation: int, a: int, b: int, modulus: int) -> int:
    """Give a gate's true result, which may lie outside a word."""
    if operation == op.INC:
        return a + 1
    if operation == op.DEC:
        return a - 1
    if operation == op.ADD:
        return a + b
    if operation == op.SUB:
        return a - b
    if operation == op.MUL:
        return a * b
    if operation == op.NEGATE:
        return -a
    if operation == op.EQ or operation == op.EQ_ZERO:  # A missing argument is 0.
        return 1 if a == b else 0
    if operation == op.SLT:
        return 1 if a < b else 0
    if operation == op.SLE:
        return 1 if a <= b else 0
    if operation == op.SMIN:
        return a if a < b else b
    if operation == op.SMAX:
        return b if a < b else a
    if operation == op.DIV or operation == op.MOD:
        if b == 0:
            return POISONED if modulus == WIDE else 0
        return a // b if operation == op.DIV else a % b
    below = to_word(a, modulus) < to_word(b, modulus)
    if operation == op.LT:
        return 1 if below else 0
    if operation == op.LE:
        return 1 if below or a == b else 0
    if operation == op.MIN:
        return a if below else b
    return b if below else a


@inlined
def _find_far(state: Record, far: Array, address: int) -> int:
    """Find a far cell's place, or else a free one.

    Far cells are those of a wide memory that the batch does not hold. A place has a key, made of the owner
    and the address, and a value. Those of earlier examples count as free, so nothing needs clearing.
    """
    key = state.owner * WIDE + address
    place = scatter(address, len(far))
    while far[place, 0] >> 32 == state.owner and far[place, 0] != key:
        place = (place + 1) & (len(far) - 1)
    return place


@inlined
def _read_far(state: Record, far: Array, address: int) -> int:
    place = _find_far(state, far, address)
    return far[place, 1] if far[place, 0] >> 32 == state.owner else 0


@inlined
def _write_far(state: Record, far: Array, address: int, word: int) -> bool:
    """Store a word, unless that would leave the table more than half full."""
    place = _find_far(state, far, address)
    if far[place, 0] >> 32 != state.owner:
        state.far_used += 1
    far[place, 0] = state.owner * WIDE + address
    far[place, 1] = word
    return 2 * state.far_used <= len(far)


@inlined
def _find_answer(state: Record, answers: Array, gate: int, a: int, b: int, modulus: int) -> int:
    """Find the place that holds a plug-in gate's result, or else pose the question and return −1.

    A place has two keys and a result. A new answer replaces whichever had its place.
    """
    gate_key = modulus * op.NO_SOURCE + gate
    arguments_key = a * WIDE + (b & (WIDE - 1))
    place = scatter(arguments_key * 1_000_003 + gate_key, len(answers))
    if state.answered:
        state.answered = 0
        answers[place, 0] = gate_key
        answers[place, 1] = arguments_key
        answers[place, 2] = state.answer
    if answers[place, 0] == gate_key and answers[place, 1] == arguments_key:
        return place
    state.question[0] = gate
    state.question[1] = a
    state.question[2] = b
    return -1
