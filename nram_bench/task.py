"""The task interface."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nram_bench import limits
from nram_bench.errors import InputError
from nram_bench.machine import UNSCORED, Array, Batch, Model, StepLimit
from nram_bench.signature import Signature


class Examples(NamedTuple):
    """What `Task.sample` gives.

    Both are example × column. The columns are the filled registers, if any, then the memory.
    """

    start: Array
    expected: Array  # UNSCORED where any value will do.


class Task(ABC):
    """A family of examples by size. The docstring's first line describes it in `nram-bench list`.

    A subclass sets `name`, `train_sizes` and `step_limit`, and writes the abstract methods.

    >>> class Clear(nb.Task):
    ...     name, train_sizes, step_limit = "clear", range(1, 9), nb.StepLimit(per_size=2, extra=4)
    ...
    ...     def cells(self, size):
    ...         return size + 1
    ...
    ...     def sample(self, rng, size, count, memory_size):
    ...         start = np.zeros((count, memory_size), dtype=int)
    ...         start[:, :size] = rng.randint(1, memory_size, size=(count, size))
    ...         return nb.Examples(start, np.where(start, 0, nb.UNSCORED))
    >>> nb.score(np.zeros_like, Clear).solved
    True
    """

    name: str
    train_sizes: range  # Training, validation and `fit` use these and no others.
    step_limit: Any  # A StepLimit, or a method that takes the size.
    solved_sizes: Sequence[int] = (*range(1, 11), 15, 20, 30, 40, 50)  # Any below the least are skipped.
    robust_sizes: Sequence[int] = (5, 50, 1000)  # With none, `robust` is null.
    memory_layout: str = ""  # What the memory holds and where the answer goes, in a line for `explain`.
    suites: tuple[str, ...] = ()  # Names for several built-in tasks at once.
    signature: Signature | None = None  # A typed task has one, and a raw memory has none.

    # For a task without memory, which has one size: how many registers its examples fill, and its M.
    filled_registers: int = 0
    fixed_modulus: int | None = None

    @abstractmethod
    def cells(self, size: int) -> int:
        """The least memory that holds an example of this size."""

    @abstractmethod
    def sample(self, rng: np.random.RandomState, size: int, count: int, memory_size: int) -> Examples:
        """`count` examples, drawn with `rng` alone."""

    def scratch(self, start: Array) -> Array:
        """True for the unscored columns that a `clean` program may change, in the shape of `start`."""
        return np.zeros(start.shape, dtype=bool)

    def held_out(self) -> Examples | None:
        """A fixed test set that `sample` never draws from, if the task has one."""
        return None

    def reference(self) -> Model | None:
        """A model known to solve the task. It is for checks, and never reaches training."""
        return None

    def recipes(self) -> Mapping[str, Path]:
        """The task's own recipe files by name. Without a "default", it gets the `gradient` recipe."""
        return {}

    def steps(self, size: int) -> int:
        """The step limit at this size."""
        return self.step_limit(size) if callable(self.step_limit) else StepLimit(*self.step_limit).at(size)

    def batch(self, rng: np.random.RandomState, size: int, count: int, memory_size: int) -> Batch:
        """Validated examples under the task's own step limit."""
        limits.require_within(f"The size for {self.name!r}", size, self.train_sizes[0], limits.MEMORY_SIZE)
        limits.require_within("The number of examples", count, 1, limits.BATCH)
        modulus = self.fixed_modulus or memory_size
        limits.require_within(
            f"The memory size at size {size}", modulus, self.cells(size), limits.MEMORY_SIZE
        )
        limits.require_room("Drawing these examples", 64 * count * modulus)
        batch = self.validated(self.sample(rng, size, count, modulus), size, modulus)
        if len(batch) != count:
            raise InputError(f"Task {self.name!r} gave {len(batch)} examples when asked for {count}.")
        return batch

    def kept(self, batch: Batch) -> Array:
        """True for the cells that a `clean` program leaves as they were."""
        in_memory = np.arange(batch.start.shape[1]) >= batch.filled_registers
        scratch = callable(self.scratch) and self.scratch(batch.start)
        return (batch.expected == UNSCORED) & in_memory & np.logical_not(scratch)

    def validated(self, examples: Examples, size: int, modulus: int) -> Batch:
        try:
            steps = Task.steps(self, size)  # A task may have an attribute of its own by that name.
            batch = Batch(*examples, steps, filled_registers=self.filled_registers, modulus=modulus)
            if (batch.expected == UNSCORED).all(axis=1).any():
                raise InputError("Every example needs at least one scored cell.")
        except InputError as error:
            raise InputError(f"Task {self.name!r} gave a bad example at size {size}: {error}") from error
        return batch
