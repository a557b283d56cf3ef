"""A task whose examples are calls of a user's function."""

import contextlib
import inspect
import io
import math
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np

from nram_bench.errors import InputError, one_line
from nram_bench.examples import calling
from nram_bench.examples.calling import OutsideError
from nram_bench.examples.drawing import draw_inputs
from nram_bench.examples.file_task import input_key
from nram_bench.examples.layout import count_items
from nram_bench.examples.table import Row
from nram_bench.examples.task import TypedTask
from nram_bench.examples.values import BadValueError
from nram_bench.signature import Example

Sampler = Callable[[np.random.RandomState, int], Any]
"""From a generator and a size to one example's arguments: a tuple, or the only one by itself."""

_TRIAL_STREAM = 0x747279
_TRIALS = 400  # A size is used if so many draws give ...
_LEAST_HITS = 4  # ... this many inputs inside the task.
_MOST_MISSES = 20_000
_LEAST_LINES = 4_000
_LINES_PER_TURN = 16
_MOST_TURNS_OVER_VALUE = 2_000


class FunctionTask(TypedTask):
    """An annotated function. Inputs for which it has no answer of its type lie outside the task.

    The task has those of the usual sizes at which it does answer. `test` rows, if any, are never drawn.
    """

    train_sizes = range(1, 11)
    robust_sizes = (5, 50, 200)  # A program of two nested loops cannot be afforded at 1,000.

    def __init__(
        self, function: Callable[..., Any], sampler: Sampler | None = None, test: list[Row] | None = None
    ) -> None:
        self.name = calling.function_name(function)
        self.description = inspect.getdoc(function) or ""
        self.signature = calling.read_signature(function)
        self.test_rows = test
        self._function = function
        self._sampler = sampler
        self._source = _read_source(function)
        self._held_out: set[Hashable] = {input_key(row.example.inputs) for row in test or ()}
        self.outside: str | None = None  # The first call that was met outside the task, and why it is.
        self._choose_sizes()

    def draw(self, rng: np.random.RandomState, size: int, count: int) -> list[Example]:
        """Draw inputs until `count` of them have an answer."""
        examples: list[Example] = []
        misses = 0
        while len(examples) < count:
            example = self._try_example(rng, size)
            if example:
                examples.append(example)
                misses = 0
            else:
                misses += 1
            if misses == _MOST_MISSES:
                raise self._no_answers(f"inputs of size {size}")
        return examples

    def test_examples(self) -> list[Example] | None:
        """The rows of the test file, if one was given."""
        return None if self.test_rows is None else [row.example for row in self.test_rows]

    def _defining_parts(self) -> Iterator[object]:
        yield from super()._defining_parts()
        yield self._source  # An edit may change the answer for rare inputs only.

    def _choose_sizes(self) -> None:
        """Keep the sizes at which the function answers, and refuse one that is too slow or not repeatable."""
        usable = [size for size in self.train_sizes if self._answers_at(size)]
        if not usable:
            raise self._no_answers("the inputs drawn")
        end = usable[0]
        while end in usable:
            end += 1
        self.train_sizes = range(usable[0], end)
        larger: list[int] = []
        for size in sorted({*self.solved_sizes, *self.robust_sizes}):
            if size >= end:
                if not self._answers_at(size):
                    break
                larger.append(size)
        self.solved_sizes = [*self.train_sizes, *(size for size in larger if size in self.solved_sizes)]
        if self.robust_sizes[-1] not in larger:
            self.robust_sizes = ()

    def _answers_at(self, size: int) -> bool:
        rng = np.random.RandomState([_TRIAL_STREAM, size])
        hits = 0
        for _ in range(_TRIALS):
            example = self._try_example(rng, size)
            if example:
                self._require_repeatable(example)
                hits += 1
            if hits == _LEAST_HITS:
                return True
        return False

    def _require_repeatable(self, example: Example) -> None:
        if self._answer(example.inputs) != example:
            call = calling.show_call(self.name, example.inputs)
            raise InputError(f"{call} gave two different answers. It must depend on its arguments alone.")

    def _try_example(self, rng: np.random.RandomState, size: int) -> Example | None:
        inputs = self._draw_inputs(rng, size)
        if self._held_out and input_key(inputs) in self._held_out:
            return None
        return self._answer(inputs)

    def _draw_inputs(self, rng: np.random.RandomState, size: int) -> tuple[Any, ...]:
        if self._sampler is None:
            return draw_inputs(self.signature, rng, size)
        try:
            return calling.as_values(self.signature.inputs, self._sampler(rng, size))
        except BadValueError as error:
            raise InputError(f"The sampler of {self.name} must return its arguments: {error}") from None
        except Exception as error:
            raise InputError(
                f"The sampler of {self.name}, called with a numpy RandomState and the size {size}, raised "
                f"{one_line(error)}"
            ) from error

    def _answer(self, inputs: tuple[Any, ...]) -> Example | None:
        most_lines = math.inf if self._sampler else _affordable_lines(inputs)
        try:
            with contextlib.redirect_stdout(io.StringIO()):
                result = calling.call_guarded(self._function, inputs, most_lines)
            return Example(inputs, calling.as_values(self.signature.outputs, result))
        except OutsideError as error:
            reason = str(error)
        except BadValueError as error:
            reason = f"gave no answer of its type: {error}"
        if self.outside is None:
            self.outside = f"{calling.show_call(self.name, inputs)} {reason.rstrip('.')}."
        return None

    def _no_answers(self, which: str) -> InputError:
        reason = self.outside or "All of them are held out."
        return InputError(
            f"{self.name} answers too few of {which}: {reason} Correct it, or draw its arguments in a "
            f"function sample_{self.name}(rng, size) beside it."
        )


def _affordable_lines(inputs: tuple[Any, ...]) -> int:
    """Enough lines for two nested loops over the items, or one up to a value."""
    largest = max((abs(value) for value in inputs if isinstance(value, int)), default=0)
    turns = count_items(inputs) ** 2 + min(largest**2, _MOST_TURNS_OVER_VALUE)
    return _LEAST_LINES + _LINES_PER_TURN * turns


def _read_source(function: Callable[..., Any]) -> str:
    try:
        return inspect.getsource(function)
    except (OSError, TypeError):  # It was typed at a prompt, or is no plain function.
        return ""
