"""A task draws examples, and declares its sizes and its step limit."""

from pathlib import Path

import numpy as np

from nram_bench import UNSCORED, Examples, Machine, Model, StepLimit, Task, compile_program, get_gate
from nram_example.gate import SQR

_PROGRAM = """
registers(cell, previous)
if cell != 0 and previous == 0:
    halt
else:
    value = read(cell); write(cell, sqr(value))
    cell, previous = cell + 1, value
"""


class Square(Task):
    """Square every element of an array, modulo M.

    The memory is the array and then a 0. The paper's gates have no way to multiply in so few steps.
    """

    name = "square"
    train_sizes = range(1, 11)
    step_limit = StepLimit(per_size=2, extra=4)

    def cells(self, size: int) -> int:
        return size + 2

    def sample(self, rng: np.random.RandomState, size: int, count: int, memory_size: int) -> Examples:
        start = np.zeros((count, memory_size), dtype=np.int64)
        start[:, :size] = rng.randint(1, memory_size, size=(count, size))
        return Examples(start, np.where(start > 0, start**2 % memory_size, UNSCORED))

    def recipes(self) -> dict[str, Path]:
        return {path.stem: path for path in Path(__file__).with_name("recipes").glob("*.toml")}

    def reference(self) -> Model:
        """Optional. With it, `nram-bench check` proves that the task can be solved."""
        gates = (get_gate("read"), get_gate("inc"), SQR, get_gate("write"))
        return compile_program(_PROGRAM, Machine(3, gates))
