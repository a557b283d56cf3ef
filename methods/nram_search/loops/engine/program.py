"""The form of a program: one loop's body, as a graph of values and a few statements.

Each value and statement is a word. A word has an operation and three arguments, a byte each, and an argument
is the position of a value. Above those, a value's word has a bit for each value that it needs within a step.

A step computes every value, from the memory as the step found it. Then it pushes or pops, if the program has
a stack, and runs the statements in order.

A program with settling variables starts with a pass that only reads. Until none of them would change,
no statement runs and the other variables keep to their first values. From then on, the settled ones stand.
"""

from typing import Any, NamedTuple

import numpy as np

from nram_numba.compiling import inlined

# An operation's byte has its number in the low bits, and its arity above them.
_ARITY_SHIFT = 6
OPERATION_NUMBERS = 1 << _ARITY_SHIFT


def make_operation(number: int, arity: int) -> int:
    return number | arity << _ARITY_SHIFT


CONSTANT = make_operation(0, arity=0)
ALIAS = make_operation(1, arity=1)  # In a draft only: another name for its argument.
WRITE = make_operation(2, arity=2)  # (address, value)
WRITE_IF = make_operation(3, arity=3)  # (address, value, test)
WHILE = make_operation(4, arity=1)  # (test): the program ends here if the test is zero.
# A variable needs only its first argument within a step. The others take effect in the next.
VARIABLE = make_operation(5, arity=2)  # (first, next)
SETTLING = make_operation(6, arity=2)  # (first, next): a variable of the first pass.
# (base, pushed, test): the top of a stack that grows down from the base. A step pushes if the test is
# not zero, and otherwise pops. The program ends if there is nothing to pop.
STACK = make_operation(7, arity=3)
IF = make_operation(8, arity=3)  # (test, then, otherwise)
# The gates that have vector instructions. Any other is numbered from FIRST_TABLED, and looked up in a table.
READ = make_operation(9, arity=1)
INC = make_operation(10, arity=1)
DEC = make_operation(11, arity=1)
ADD = make_operation(12, arity=2)
SUB = make_operation(13, arity=2)
MIN = make_operation(14, arity=2)
MAX = make_operation(15, arity=2)
LT = make_operation(16, arity=2)
LE = make_operation(17, arity=2)
EQ = make_operation(18, arity=2)
_FIRST_GATE = 9
FIRST_TABLED = 19

CONSTANTS = 3  # The first values are 0, 1 and 2.
MOST_VALUES = 32
MOST_STATEMENTS = 6
STATEMENTS = 64  # The position of the first. A draft keeps its new values between MOST_VALUES and here.
PARTS_BITS = 0xFFFFFFFF  # A word's operation and arguments.

PROGRAM_FIELDS: list[Any] = [
    ("words", np.int64, STATEMENTS + MOST_STATEMENTS),
    ("value_count", np.int64),
    ("statement_count", np.int64),
]
PROGRAM = np.dtype((np.record, PROGRAM_FIELDS))

Program = Any  # A record of the type PROGRAM.


class Part(NamedTuple):
    """A value or a statement, as Python reads it."""

    operation: int
    arguments: tuple[int, ...]


def pack_program(values: list[Part], statements: list[Part]) -> Program:
    """Make a program. Its values take the positions after the constants."""
    program = np.zeros(1, PROGRAM)[0]
    for first, parts in ((CONSTANTS, values), (STATEMENTS, statements)):
        for position, (operation, arguments) in enumerate(parts, first):
            program.words[position] = int.from_bytes(bytes([operation, *arguments]), "little")
    program.value_count = CONSTANTS + len(values)
    program.statement_count = len(statements)
    return program


def unpack_program(program: Program) -> tuple[list[Part], list[Part]]:
    """Return the values after the constants, and the statements."""
    words = program.words.tolist()
    values = words[CONSTANTS : program.value_count]
    statements = words[STATEMENTS : STATEMENTS + program.statement_count]
    return list(map(_unpack_word, values)), list(map(_unpack_word, statements))


def _unpack_word(word: int) -> Part:
    operation, *arguments = (word & PARTS_BITS).to_bytes(4, "little")
    return Part(operation, tuple(arguments[: operation >> _ARITY_SHIFT]))


@inlined
def make_word(operation: int, a: int, b: int, c: int) -> int:
    return operation | a << 8 | b << 16 | c << 24


@inlined
def get_operation(word: int) -> int:
    return word & 255


@inlined
def get_number(word: int) -> int:
    """Return the number of a word's operation."""
    return word & (OPERATION_NUMBERS - 1)


@inlined
def get_arity(word: int) -> int:
    return (word & 255) >> _ARITY_SHIFT


@inlined
def get_argument(word: int, index: int) -> int:
    return (word >> (8 * index + 8)) & 255


@inlined
def replace_argument(word: int, index: int, value: int) -> int:
    shift = 8 * index + 8
    return (word & ~(255 << shift)) | (value << shift)


@inlined
def is_variable(word: int) -> bool:
    """Tell whether the word keeps state from step to step, as a stack does too."""
    operation = word & 255
    return (operation == VARIABLE) | (operation == SETTLING) | (operation == STACK)


@inlined
def is_gate(word: int) -> bool:
    return word & (OPERATION_NUMBERS - 1) >= _FIRST_GATE


@inlined
def get_need_bit(position: int) -> int:
    """Return the bit that a word has if it needs the value at this position."""
    return 1 << (32 + position)


@inlined
def count_parts(program: Program) -> int:
    """Count the values that are no constants, and the statements. This is a program's size."""
    return program.value_count - CONSTANTS + program.statement_count
