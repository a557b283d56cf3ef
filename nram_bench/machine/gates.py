"""Gates: functions on the integers modulo M."""

import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nram_bench import limits
from nram_bench.errors import InputError
from nram_bench.machine.arrays import Array


@dataclass(frozen=True)
class Gate:
    """One function of up to two integers. The machine reduces its result modulo M.

    Set `vectorised` if the function also works elementwise on NumPy arrays.
    """

    name: str
    arity: int
    function: Callable[..., Any] = field(repr=False)
    vectorised: bool = field(default=False, repr=False)

    def __post_init__(self) -> None:
        limits.require_within(f"The number of arguments of gate {self.name!r}", self.arity, 0, 2)

    def apply(self, arguments: Sequence[Array], modulus: Array | int) -> Array:
        """The results for arrays of integers, always in 0 … modulus − 1."""
        function = self.function if self.vectorised else np.frompyfunc(self._on_integers, self.arity, 1)
        return np.asarray(function(*arguments) % modulus, dtype=np.int64)

    def table(self, modulus: int) -> Array:
        """The result for every argument, with one axis per argument. Read-only."""
        return _table(self, modulus)

    def _on_integers(self, *arguments: int) -> int:
        try:
            result = self.function(*arguments)
            return int(result) if isinstance(result, np.bool_) else operator.index(result)
        except Exception as error:
            raise InputError(
                f"Gate {self.name!r} must give an integer for any arguments, but {arguments} gave: {error}."
            ) from error


@functools.lru_cache(maxsize=256)
def _table(gate: Gate, modulus: int) -> Array:
    shape = (modulus,) * gate.arity
    limits.require_room(f"The table of gate {gate.name!r}", 64 * modulus**gate.arity)
    table = np.array(np.broadcast_to(gate.apply(list(np.indices(shape)), modulus), shape))
    table.flags.writeable = False
    return table


def _needs_memory(*arguments: int) -> int:
    raise TypeError("read and write act on the memory, so they have no table")


def _zero() -> int:
    return 0


def _one() -> int:
    return 1


def _two() -> int:
    return 2


def _increment(a: Array) -> Array:
    return a + 1


def _decrement(a: Array) -> Array:
    return a - 1


def _is_zero(a: Array) -> Array:
    return a == 0


# Named functions, unlike lambdas, leave a gate equal to itself after a trip to another process.
READ = Gate("read", 1, _needs_memory, True)
ZERO = Gate("zero", 0, _zero, True)
ONE = Gate("one", 0, _one, True)
TWO = Gate("two", 0, _two, True)
INC = Gate("inc", 1, _increment, True)
ADD = Gate("add", 2, operator.add, True)
SUB = Gate("sub", 2, operator.sub, True)
DEC = Gate("dec", 1, _decrement, True)
LT = Gate("lt", 2, operator.lt, True)
LE = Gate("le", 2, operator.le, True)
EQ = Gate("eq", 2, operator.eq, True)
MIN = Gate("min", 2, np.minimum, True)
MAX = Gate("max", 2, np.maximum, True)
WRITE = Gate("write", 2, _needs_memory, True)
NEGATE = Gate("negate", 1, operator.neg, True)
EQ_ZERO = Gate("eq_zero", 1, _is_zero, True)

PAPER_GATES = (READ, ZERO, ONE, TWO, INC, ADD, SUB, DEC, LT, LE, EQ, MIN, MAX, WRITE)
BUILT_IN_GATES = (*PAPER_GATES, NEGATE, EQ_ZERO)
