"""Examples as validated integers. Compiled kernels rely on these checks and make none of their own."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from nram_bench import limits
from nram_bench.errors import InputError
from nram_bench.machine.arrays import Array, State
from nram_bench.machine.layout import Machine
from nram_bench.machine.words import WIDE

UNSCORED = -1
"""The expected value of a cell where any value will do."""


class StepLimit(NamedTuple):
    """The limit per_size·n + extra on the steps at size n.

    >>> nb.StepLimit(per_size=4, extra=8).at(10)
    48
    """

    per_size: int
    extra: int

    def at(self, size: int) -> int:
        """The limit at this size."""
        return self.per_size * size + self.extra


@dataclass(frozen=True, init=False, eq=False)
class Batch:
    """Examples that share one M. Its arrays are read-only copies.

    The columns of `start` and `expected` are the registers that the examples fill, if any, and then the
    memory. There are M cells, or none: in that case give `modulus`, which is M.

    With `modulus=nb.WIDE` the words are wide, and the columns hold only the first cells, each value as its
    residue modulo 2³². The other cells start as 0.

    >>> batch = nb.Batch([[2, 0, 3, 0], [1, 1, 0, 0]], steps=8)
    >>> len(batch), batch.modulus, batch[1:].start.tolist()
    (2, 4, [[1, 1, 0, 0]])
    """

    start: Array  # example × column
    expected: Array  # example × column, UNSCORED where any value will do
    steps: Array  # each example's step limit
    filled_registers: int
    modulus: int
    longest: int  # The largest step limit.

    def __init__(
        self,
        start: ArrayLike,
        expected: ArrayLike | None = None,
        steps: ArrayLike = 1,
        *,
        filled_registers: int = 0,
        modulus: int | None = None,
    ) -> None:
        values = _integers("The start values", start)
        if values.ndim != 2 or values.size == 0:
            raise InputError("The start values must be a table with one row per example.")
        limits.require_within("The number of filled registers", filled_registers, 0, values.shape[1])
        cells = values.shape[1] - filled_registers
        modulus = cells if modulus is None else modulus
        if modulus != WIDE:
            limits.require_within("The memory size", modulus, 2, limits.MEMORY_SIZE)
            if cells not in (0, modulus):
                raise InputError(f"With M = {modulus} the memory must have {modulus} cells, not {cells}.")
        right = _integers(
            "The expected values", np.full_like(values, UNSCORED) if expected is None else expected
        )
        if right.shape != values.shape:
            raise InputError(f"The expected values have shape {right.shape}, but need {values.shape}.")
        step_limits = _step_limits(steps, len(values))
        _require_range(f"With M = {modulus}, a start value", values, 0, modulus - 1)
        _require_range(f"With M = {modulus}, an expected value", right, UNSCORED, modulus - 1)
        vars(self).update(
            start=values,
            expected=right,
            steps=step_limits,
            filled_registers=int(filled_registers),
            modulus=int(modulus),
            longest=int(step_limits.max()),
        )

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, rows: slice | Array) -> "Batch":
        start, expected, steps = self.start[rows], self.expected[rows], self.steps[rows]
        if not isinstance(rows, slice) or rows.step or not len(start):
            return Batch(start, expected, steps, filled_registers=self.filled_registers, modulus=self.modulus)
        return self._replace(start, expected, steps)

    def with_steps(self, steps: ArrayLike) -> "Batch":
        """The same examples under another step limit, or one for each."""
        return self._replace(self.start, self.expected, _step_limits(steps, len(self)))

    def _replace(self, start: Array, expected: Array, steps: Array) -> "Batch":
        """Arrays that are checked, contiguous and read-only already need no second check or copy."""
        other = object.__new__(Batch)
        vars(other).update(
            vars(self), start=start, expected=expected, steps=steps, longest=max(steps.tolist())
        )
        return other

    @property
    def cells(self) -> int:
        return self.start.shape[1] - self.filled_registers

    @property
    def wide(self) -> bool:
        """Whether the words are wide."""
        return self.modulus == WIDE

    def require_narrow(self) -> None:
        """Refuse wide words, before fuzzy mode allocates a probability for each of their values."""
        if self.wide:
            raise InputError("Wide words run in discrete mode only. For fuzzy mode, use a small memory size.")

    def require_fit(self, machine: Machine) -> None:
        if (filled := self.filled_registers) > machine.registers:
            raise InputError(
                f"The examples fill {filled} registers, but the machine has {machine.registers}."
            )
        if machine.uses_memory and not self.cells:
            raise InputError("The examples have no memory, so the machine cannot have a read or write gate.")

    def slots(self, machine: Machine) -> tuple[Array, Array]:
        """Start and expected values over all of the machine's registers and the cells: example × slot."""
        self.require_fit(machine)
        filled = self.filled_registers
        slots = np.empty((2, len(self), machine.registers + self.cells), dtype=np.int64)
        for padded, values, blank in zip(slots, (self.start, self.expected), (0, UNSCORED), strict=True):
            padded[:, :filled] = values[:, :filled]
            padded[:, filled : machine.registers] = blank
            padded[:, machine.registers :] = values[:, filled:]
        return slots[0], slots[1]

    def state(self, machine: Machine, dtype: DTypeLike = np.float64) -> State:
        """The fuzzy state before the first step."""
        self.require_narrow()
        one_hot = (self.slots(machine)[0][:, :, None] == np.arange(self.modulus)).astype(dtype)
        return State(one_hot[:, : machine.registers].copy(), one_hot[:, machine.registers :].copy())


def _integers(what: str, values: ArrayLike) -> Array:
    try:
        # Stacking refuses ragged rows on Theano's old NumPy too, where asarray only warns.
        array = np.stack(values) if isinstance(values, list | tuple) and values else np.asarray(values)
    except ValueError as error:
        raise InputError(f"{what} must have the same length in every example.") from error
    if array.dtype.kind not in "iu":
        raise InputError(f"{what} must be integers below 2**63.")
    array = array.astype(np.int64, order="C")
    array.flags.writeable = False
    return array


def _step_limits(steps: ArrayLike, count: int) -> Array:
    step_limits = _integers("The step limits", steps)
    if step_limits.ndim == 0:
        step_limits = _integers("The step limits", np.full(count, step_limits))
    if step_limits.shape != (count,):
        raise InputError(f"Give one step limit, or one for each of the {count} examples.")
    _require_range("A step limit", step_limits, 1, limits.STEPS)
    return step_limits


def _require_range(what: str, values: Array, least: int, most: int) -> None:
    for extreme in (values.argmin(), values.argmax()):
        limits.require_within(what, values.item(extreme), least, most)
