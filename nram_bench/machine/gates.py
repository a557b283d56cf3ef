"""Gates: functions on the integers modulo M."""

import functools
import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nram_bench import limits
from nram_bench.errors import InputError
from nram_bench.machine.arrays import Array
from nram_bench.machine.words import LEAST, MOST, POISON, WIDE, signed


@dataclass(frozen=True)
class Gate:
    """One function of up to two integers. The machine reduces its result modulo M.

    Set `vectorised` if the function also works elementwise on NumPy arrays. Set `signed` to be given
    the values from M / 2 up as negative numbers. On wide words every gate of your own is given those.

    >>> nb.Gate("double", 1, lambda a: 2 * a).table(5).tolist()
    [0, 2, 4, 1, 3]
    """

    name: str
    arity: int
    function: Callable[..., Any] = field(repr=False)
    vectorised: bool = field(default=False, repr=False)
    signed: bool = field(default=False, repr=False)

    def __post_init__(self) -> None:
        limits.require_within(f"The number of arguments of gate {self.name!r}", self.arity, 0, 2)

    def apply(self, arguments: Sequence[Array], modulus: Array | int) -> Array:
        """The results for arrays of integers, always in 0 … modulus − 1."""
        if self.signed:
            arguments = [signed(argument, modulus) for argument in arguments]
        function = self.function if self.vectorised else np.frompyfunc(self.call, self.arity, 1)
        return np.asarray(function(*arguments) % modulus, dtype=np.int64)

    def apply_wide(self, arguments: Sequence[Array]) -> Array:
        """The results for arrays of wide words, with POISON for each that has no true value in a word."""
        poisoned = np.any([argument == POISON for argument in arguments], axis=0)
        if self in UNSIGNED_GATES:
            return np.where(poisoned, POISON, self.apply(arguments, WIDE))
        if self in (DIV, MOD):
            poisoned = poisoned | (arguments[1] == 0)
        values = [signed(argument) for argument in arguments]
        if is_built_in(self):
            results = np.asarray(self.function(*values))
        else:  # Python's integers keep a user's function from overflowing unseen, and it never sees poison.
            results = np.zeros(np.shape(poisoned), object)
            np.frompyfunc(self.call, self.arity, 1)(*values, out=results, where=~poisoned)
        poisoned = poisoned | (results < LEAST) | (results > MOST)
        return np.where(poisoned, 0, results).astype(np.int64) % WIDE + POISON * poisoned

    @functools.lru_cache(maxsize=256)  # noqa: B019
    def table(self, modulus: int) -> Array:
        """The result for every argument, with one axis per argument. Read-only."""
        shape = (modulus,) * self.arity
        limits.require_room(f"The table of gate {self.name!r}", 64 * modulus**self.arity)
        table = np.array(np.broadcast_to(self.apply(list(np.indices(shape)), modulus), shape))
        table.flags.writeable = False
        return table

    def __reduce__(self) -> str | tuple[Any, ...]:
        # Pickled by its name in this module, a built-in gate is still itself in another process.
        return self.name.upper() if globals().get(self.name.upper()) is self else super().__reduce__()

    def call(self, *arguments: int) -> int:
        """The function's own result for Python's integers, before it is reduced to a word."""
        try:
            result = self.function(*arguments)
            return int(result) if isinstance(result, np.bool_) else operator.index(result)
        except Exception as error:
            raise InputError(
                f"Gate {self.name!r} must give an integer for any arguments, but {arguments} gave: {error}."
            ) from error


def _needs_memory(*arguments: int) -> int:
    raise TypeError("read and write act on the memory, so they have no table")


def _divide(a: Array, b: Array) -> Array:
    return (b != 0) * (a // (b + (b == 0)))


def _remainder(a: Array, b: Array) -> Array:
    return a % (b + (b == 0))


READ = Gate("read", 1, _needs_memory, True)
ZERO = Gate("zero", 0, lambda: 0, True)
ONE = Gate("one", 0, lambda: 1, True)
TWO = Gate("two", 0, lambda: 2, True)
INC = Gate("inc", 1, lambda a: a + 1, True)
ADD = Gate("add", 2, operator.add, True)
SUB = Gate("sub", 2, operator.sub, True)
DEC = Gate("dec", 1, lambda a: a - 1, True)
LT = Gate("lt", 2, operator.lt, True)
LE = Gate("le", 2, operator.le, True)
EQ = Gate("eq", 2, operator.eq, True)
MIN = Gate("min", 2, np.minimum, True)
MAX = Gate("max", 2, np.maximum, True)
WRITE = Gate("write", 2, _needs_memory, True)
NEGATE = Gate("negate", 1, operator.neg, True)
EQ_ZERO = Gate("eq_zero", 1, lambda a: a == 0, True)
MUL = Gate("mul", 2, operator.mul, True)
DIV = Gate("div", 2, _divide, True, signed=True)
MOD = Gate("mod", 2, _remainder, True, signed=True)
SLT = Gate("slt", 2, operator.lt, True, signed=True)
SLE = Gate("sle", 2, operator.le, True, signed=True)
SMIN = Gate("smin", 2, np.minimum, True, signed=True)
SMAX = Gate("smax", 2, np.maximum, True, signed=True)

PAPER_GATES = (READ, ZERO, ONE, TWO, INC, ADD, SUB, DEC, LT, LE, EQ, MIN, MAX, WRITE)
INTEGER_GATES = (MUL, DIV, MOD, SLT, SLE, SMIN, SMAX)
CORE_GATES = (*PAPER_GATES, NEGATE, EQ_ZERO)  # Any other needs a backend with the feature "plugin_gates".
BUILT_IN_GATES = (*CORE_GATES, *INTEGER_GATES)  # And every `constant(n)`.
UNSIGNED_GATES = (LT, LE, MIN, MAX)  # They take −1 for the largest value, on wide words too.

_BY_NAME = {gate.name: gate for gate in BUILT_IN_GATES}


@dataclass(frozen=True)
class _Constant:
    value: int

    def __call__(self) -> int:
        return self.value


@functools.lru_cache(maxsize=4096)
def constant(value: int) -> Gate:
    """The gate `const_N`, which takes no argument and gives this integer modulo M.

    >>> gate = nb.constant(-3)
    >>> gate.name, gate.table(10).item()
    ('const_-3', 7)
    """
    value = operator.index(value)
    limits.require_within("A constant", value, LEAST, MOST)
    return Gate(f"const_{value:d}", 0, _Constant(value), True)


def is_constant(gate: Gate) -> bool:
    """Whether `constant` made the gate. Its value is then `gate.function()`."""
    return isinstance(gate.function, _Constant)


def is_built_in(gate: Gate) -> bool:
    """Whether the gate is ours. A user's gate may have the same name as one of ours."""
    return is_constant(gate) or _BY_NAME.get(gate.name) == gate


def gate_named(name: str) -> Gate | None:
    """The built-in gate or constant with this name, in any letter case, or None if there is none."""
    name = name.strip().lower()
    number = re.fullmatch(r"const_(-?[0-9]{1,30})", name)
    return constant(int(number[1])) if number else _BY_NAME.get(name)
