"""Words: the values from 0 to M − 1, their signed reading, and the wide words of discrete mode."""

from typing import TypeVar

from nram_bench.machine.arrays import Array

WIDE = 2**32
"""The M of wide words, which are signed, never wrap round, and run in discrete mode only.

>>> nb.Batch(np.array([[-3, 1000]]) % nb.WIDE, modulus=nb.WIDE).wide
True
"""

LEAST, MOST = -WIDE // 2, WIDE // 2 - 1  # The signed range of a wide word.

POISON = -1  # In place of a wide word: the result of an overflow or of a division by 0.

_Words = TypeVar("_Words", int, Array)


def signed(words: _Words, modulus: _Words | int = WIDE) -> _Words:
    """Read words as signed integers: those from M / 2 up are negative. `values % M` is the way back.

    >>> nb.signed(np.array([7, nb.WIDE - 3])).tolist()
    [7, -3]
    """
    return words - modulus * (2 * words >= modulus)
