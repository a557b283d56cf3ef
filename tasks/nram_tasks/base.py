"""What the built-in tasks share: their recipes, reference programs and pieces of samplers."""

import dataclasses
import textwrap
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from nram_bench.machine.arrays import Array
from nram_bench.machine.batch import UNSCORED
from nram_bench.machine.layout import Machine
from nram_bench.machine.model import Model
from nram_bench.machine.program import compile_program
from nram_bench.task import Examples, Task


class BuiltInTask(Task):
    program: str  # The reference program. It is for checks, and never reaches training.
    program_machine: Machine | None = None  # By default, the paper's gates.

    def reference(self) -> Model:
        model = compile_program(textwrap.dedent(self.program), self.program_machine)
        return dataclasses.replace(model, task=self.name)

    def recipes(self) -> Mapping[str, Path]:
        folder = Path(__file__).with_name("recipes") / self.name
        return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def blank(count: int, memory_size: int) -> Examples:
    """Zeroed memories with nothing scored."""
    shape = (count, memory_size)
    return Examples(np.zeros(shape, dtype=np.int64), np.full(shape, UNSCORED, dtype=np.int64))


def uniform(rng: np.random.RandomState, least: int, most: int, *shape: int) -> Array:
    """Integers from `least` to `most`, both included."""
    return rng.randint(least, most + 1, size=shape, dtype=np.int64)


def distinct(rng: np.random.RandomState, choices: int | Array, count: int, take: int) -> Array:
    """count × take integers below `choices` (one number, or one per row), distinct within a row."""
    keys = rng.random_sample((count, int(np.max(choices))))
    keys += np.arange(keys.shape[1]) >= np.reshape(choices, (-1, 1))
    return np.argsort(keys, axis=1, kind="stable")[:, :take].astype(np.int64)


def place_list(rng: np.random.RandomState, memory: Array, header: int, size: int) -> tuple[Array, Array]:
    """Write a linked list into random slots after the header, and its head into cell 0.

    Returns the nodes' addresses and values, in list order.
    """
    count, memory_size = memory.shape
    addresses = header + 2 * distinct(rng, (memory_size - header) // 2, count, size)
    values = uniform(rng, 1, memory_size - 1, count, size)
    rows = np.arange(count)[:, None]
    memory[:, 0] = addresses[:, 0]
    memory[rows, addresses[:, :-1]] = addresses[:, 1:]
    memory[rows, addresses[:, -1:]] = 0
    memory[rows, addresses + 1] = values
    return addresses, values
