"""The form of a program: statements and then a RETURN, as tokens in prefix order.

A token is an integer, with its kind in the lowest byte and an argument above that.

An operation can miss: an index is out of range, a divisor is 0, or an empty list is popped. A comparison
with a miss is false, and any other statement with one is skipped. A store past a list's end first pads it
with zeros. The text of a program spells these rules out as ordinary tests.
"""

import numpy as np

from nram_bench import Array
from nram_numba.compiling import inlined

# Values. A loop's INDEX and ITEM have its number as their argument. In a range, both are the counter.
# TRUTH makes a test into 0 or 1, and stands only after RETURN.
CONSTANT, VARIABLE, INDEX, ITEM, LENGTH, AT, FROM_END, ABS, TRUTH = range(9)
ADD, SUB, MUL, DIV, MOD, MIN, MAX = range(9, 16)
# Tests.
LESS, AT_MOST, EQUAL, UNEQUAL, BOTH, EITHER = range(16, 22)
# Names: a list that is read, a list that is changed, and a variable that is changed.
LIST, TABLE, TARGET = range(22, 25)
# A block. DO's argument is the number of the loop whose body it is, or else 0.
DO, END = range(25, 27)
# Statements. The argument of SET and the STOREs combines the old value with the new, or is REPLACE.
SET, STORE, STORE_FROM_END, PUSH, POP, SWAP_ITEMS, SWAP, BREAK = range(27, 35)
IF, EACH, EACH_BACKWARD, RANGE, RANGE_BACKWARD, WHILE, RETURN = range(35, 42)
KINDS = 42
REPLACE = 0

MOST_TOKENS = 120
LOCALS = 8  # Variables that start at 0. The integer inputs come after them.
VARIABLES = 16
TABLES = 3  # Lists that start empty. The inputs and literals come after them, and never change.
LISTS = 16
LOOPS = 16  # Loop 0 stands for none.

_ARITIES = {
    1: (LENGTH, ABS, TRUTH, DO, RETURN),
    2: (AT, FROM_END, *range(ADD, EITHER + 1), SET, PUSH, POP, SWAP, EACH, EACH_BACKWARD, WHILE),
    3: (STORE, STORE_FROM_END, SWAP_ITEMS, IF, RANGE, RANGE_BACKWARD),
}
ARITY = np.zeros(KINDS, dtype=np.int64)
for _arity, _kinds in _ARITIES.items():
    ARITY[list(_kinds)] = _arity
# How a token changes the number of operands still to come. A block is one operand, whatever it holds.
_OWED = ARITY - (np.arange(KINDS) < SET)


def token(kind: int, argument: int = 0) -> int:
    """Pack a token."""
    return kind | argument << 8


@inlined
def end_of(program: Array, start: int) -> int:
    """Find the position after the expression, statement or block that begins at `start`."""
    owed = ARITY[program[start] & 255]
    position = start + 1
    while owed:
        owed += _OWED[program[position] & 255]
        position += 1
    return position
