"""What the classics share. A task's function gives its answers, and is its reference program too."""

import dataclasses
import inspect
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from nram_bench import compile_program
from nram_bench.examples.calling import read_signature
from nram_bench.examples.task import TypedTask
from nram_bench.machine.model import Model
from nram_bench.signature import Example

Rng = np.random.RandomState

QUADRATIC_ROBUST_SIZES = (5, 50, 200)


class Classic(TypedTask):
    """A subclass sets `function`, `sampler` and `step_terms`, and `longest_answer` if it returns a list."""

    suites = ("classics",)
    train_sizes = range(1, 11)
    function: ClassVar[Callable[..., Any]]
    sampler: ClassVar[Callable[[Rng, int], tuple[Any, ...]]]
    step_terms: tuple[float, int, int]  # The step limit is a·n² + b·n + c.
    longest_answer: tuple[int, int] = (0, 0)  # At most a·n + b items.

    def __init__(self) -> None:
        self.signature = read_signature(type(self).function)
        self.description = inspect.getdoc(self) or ""
        if self.step_terms[0]:
            self.robust_sizes = QUADRATIC_ROBUST_SIZES

    def draw(self, rng: Rng, size: int, count: int) -> list[Example]:
        """Draw arguments, and call the function on them."""
        kind = type(self)
        calls = [kind.sampler(rng, size) for _ in range(count)]
        return [Example(inputs, (kind.function(*inputs),)) for inputs in calls]

    def step_limit(self, size: int) -> int:
        """About three times what the reference program needs at worst."""
        squared, linear, constant = self.step_terms
        return int(squared * size**2) + linear * size + constant

    def example_steps(self, example: Example, size: int) -> int:
        """All examples of a size have the same limit."""
        return self.step_limit(size)

    def room(self, size: int) -> int:
        """The cells for the answer: twice as many as the longest has."""
        per_size, extra = self.longest_answer
        return 2 * (per_size * size + extra)

    def reference(self) -> Model:
        """The function, compiled."""
        model = compile_program(inspect.getsource(type(self).function))
        return dataclasses.replace(model, task=self.name)
