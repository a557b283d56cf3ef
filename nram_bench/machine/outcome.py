"""What a discrete run leaves behind, and whether that is right."""

import numpy as np

from nram_bench.machine.arrays import Array
from nram_bench.machine.batch import UNSCORED, Batch


class Outcome:
    """Each example's final `registers` and `memory`, the `steps` that it took, and whether it `faulted`.

    Only wide words fault: by storing the result of an overflow or of a division by 0, or at such an address.
    From `run_circuits`, every array here has one more axis in front, for the programs.

    >>> batch = nb.Batch([[2, 0, 0, 0], [1, 0, 0, 0]], expected=[[3, 0, 0, 0], [0, 0, 0, 0]])
    >>> nb.run_discrete(nb.compile_program("write(0, read(0) + 1)"), batch).right(batch).tolist()
    [True, False]
    """

    def __init__(self, registers: Array, memory: Array, steps: Array, faulted: Array | None = None) -> None:
        self.registers = registers  # example × register
        self.memory = memory  # example × cell: of a wide memory, the cells that the batch holds
        self.steps = steps
        self.faulted = np.zeros(np.shape(steps), bool) if faulted is None else faulted

    def __repr__(self) -> str:
        return f"Outcome({', '.join(f'{name}={array!r}' for name, array in vars(self).items())})"

    def slots(self) -> Array:
        """The registers followed by the cells: example × slot."""
        return np.concatenate([self.registers, self.memory], axis=-1)

    def columns(self, batch: Batch) -> Array:
        """The final values, laid out as `batch.start` is."""
        if not batch.filled_registers:
            return self.memory
        return np.concatenate([self.registers[..., : batch.filled_registers], self.memory], axis=-1)

    def wrong_cells(self, batch: Batch) -> Array:
        """Which scored values are wrong: example × column. In an example that faulted, all are."""
        wrong = (self.columns(batch) != batch.expected) | self.faulted[..., None]
        return wrong & (batch.expected != UNSCORED)

    def right(self, batch: Batch) -> Array:
        """Whether each example ended without a fault and with every scored value right."""
        return ~(self.wrong_cells(batch).any(axis=-1) | self.faulted)
