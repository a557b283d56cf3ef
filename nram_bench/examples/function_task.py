"""A task whose examples are calls of a user's function."""

import contextlib
import inspect
import io
import statistics
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from nram_bench.errors import InputError, one_line, warn
from nram_bench.examples import calling
from nram_bench.examples.calling import CutOffError, OutsideError
from nram_bench.examples.drawing import draw_inputs
from nram_bench.examples.file_task import FileTask, input_key
from nram_bench.examples.layout import count_items
from nram_bench.examples.table import Row
from nram_bench.examples.task import MOST_STEPS, TypedTask
from nram_bench.examples.values import BadValueError, TooWideError
from nram_bench.signature import Example
from nram_bench.sources import file_runs

Sampler = Callable[[np.random.RandomState, int], Any]
"""From a generator and a size to one example's arguments: a tuple, or the only one by itself."""

_TRAIN_SIZES = range(1, 11)
_TRIAL_STREAM = 0x747279
# A size is used if it gives _LEAST_HITS examples within so many draws, and so many calls that were cut off.
_LEAST_HITS = 5
_MOST_TRIALS = 500
_MOST_CUT_OFF = 30
_MOST_MISSES = 20_000  # In a row, at a size that is in use.
_LONGEST_GAP = 3  # Of sizes with no answer, as where a list holds pairs or triples.

# A run calls the function about 10,000 times. A slow one is called for a fixed set of examples instead.
_SLOW_SECONDS = 0.005
_TOO_SLOW_SECONDS = 0.5
_FIXED_EXAMPLES = 250
_PATIENCE_SECONDS = 10

_LEAST_LINES = 4_000
_LINES_PER_TURN = 16
_MOST_TURNS_OVER_VALUE = 1_000
_LEAST_OUTPUT_ITEMS = 100
_OUTPUT_ITEMS_PER_SIZE = 20


class _Caller:
    """Draws arguments and calls the function. Inputs for which it has no answer lie outside the task."""

    def __init__(self, function: Callable[..., Any], sampler: Sampler | None, test: list[Row]) -> None:
        self.function = function
        self.sampler = sampler
        self.name = calling.function_name(function)
        self.signature = calling.read_signature(function)
        self.held_out = {input_key(row.example.inputs) for row in test}
        self.first_outside: str | None = None  # The first call that was outside the task, and why it is.
        self.cut_off: set[Hashable] = set()  # Inputs that ran too long, which are not tried again.

    def draw(self, rng: np.random.RandomState, size: int) -> Example:
        """Draw inputs until some have an answer."""
        for _ in range(_MOST_MISSES):
            if example := self.try_draw(rng, size):
                return example
        raise self.no_answers()

    def try_draw(self, rng: np.random.RandomState, size: int) -> Example | None:
        """Draw inputs once, and give their example if they are inside the task."""
        inputs = self._draw_inputs(rng, size)
        key = input_key(inputs)
        if key in self.held_out or key in self.cut_off:
            return None
        try:
            example = Example(inputs, self._answer(inputs))
        except OutsideError as error:
            if isinstance(error, CutOffError):
                self.cut_off.add(key)
            if self.first_outside is None:
                self.first_outside = f"{calling.show_call(self.name, inputs)} {str(error).rstrip('.')}."
            return None
        if self.sampler is None and (_is_oversized(example, size) or self._hides_overflow(example)):
            return None
        return example

    def try_size(self, size: int) -> list[Example]:
        """Give a few examples of this very size, or none if the function hardly ever answers there."""
        rng = np.random.RandomState([_TRIAL_STREAM, size])
        most_cut_off = len(self.cut_off) + _MOST_CUT_OFF
        deadline = time.monotonic() + _PATIENCE_SECONDS
        hits = []
        for _ in range(_MOST_TRIALS):
            example = self.try_draw(rng, size)
            if example and self._has_size(example, size):
                hits.append(example)
            if len(hits) == _LEAST_HITS:
                return hits
            if len(self.cut_off) == most_cut_off:
                break
            if not hits and time.monotonic() > deadline:
                raise self.no_answers()
        return []

    def time_again(self, example: Example) -> float:
        """Repeat a call, which must give the same answer, and measure its seconds."""
        start = time.monotonic()
        with contextlib.suppress(OutsideError):
            if self._answer(example.inputs) == example.outputs:
                return time.monotonic() - start
        call = calling.show_call(self.name, example.inputs)
        raise InputError(f"{call} gave two different answers. It must depend on its arguments alone.")

    def no_answers(self) -> InputError:
        """The error for a function that leaves too little inside its task."""
        reason = self.first_outside or "They are held out, or their answers are very long."
        return InputError(
            f"{self.name} answers too few of the inputs drawn: {reason} Correct it, or draw its arguments "
            f"in a function sample_{self.name}(rng, size) beside it."
        )

    def _hides_overflow(self, example: Example) -> bool:
        """Whether the answer fits only thanks to a 0, as a product may. A model would overflow on the way."""
        without_zeros = tuple(map(_replace_zeros, example.inputs))
        if 0 not in example.outputs or without_zeros == example.inputs:
            return False
        try:
            self._answer(without_zeros)
        except OutsideError as error:
            return isinstance(error.__cause__, TooWideError)
        return False

    def _has_size(self, example: Example, size: int) -> bool:
        lengths = [len(value) for value in example.inputs if isinstance(value, str | list)]
        return bool(self.sampler) or max(lengths, default=size) == size

    def _draw_inputs(self, rng: np.random.RandomState, size: int) -> tuple[Any, ...]:
        if self.sampler is None:
            return draw_inputs(self.signature, rng, size)
        try:
            return calling.as_values(self.signature.inputs, self.sampler(rng, size))
        except BadValueError as error:
            raise InputError(f"The sampler of {self.name} must return its arguments: {error}") from None
        except Exception as error:
            raise InputError(
                f"The sampler of {self.name}, called with a numpy RandomState and the size {size}, raised "
                f"{one_line(error)}"
            ) from error

    def _answer(self, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
        with contextlib.redirect_stdout(io.StringIO()):
            result = calling.call_guarded(self.function, inputs, self._affordable_lines(inputs))
        try:
            return calling.as_values(self.signature.outputs, result)
        except BadValueError as error:
            raise OutsideError(f"gave no answer of its type: {error}") from error

    def _affordable_lines(self, inputs: tuple[Any, ...]) -> int:
        """Enough for two nested loops over the items or up to a value, as the step limit is."""
        integers = [value for value in inputs if isinstance(value, int)]
        if self.sampler:
            over_value = max(map(abs, integers), default=0) ** 2
        else:  # Drawn by type, many integers are too large for a loop, or negative, where it never ends.
            over_value = min(max([0, *integers]) ** 2, _MOST_TURNS_OVER_VALUE)
        turns = count_items(inputs) ** 2 + over_value
        return min(_LEAST_LINES + _LINES_PER_TURN * turns, 4 * MOST_STEPS)


class FunctionTask(TypedTask):
    """A function's calls, at those of the usual sizes at which it answers. `test` rows are never drawn."""

    robust_sizes: Sequence[int] = (5, 50, 200)  # Two nested loops cannot be afforded at 1,000.

    def __init__(self, caller: _Caller, least_size: int, test: list[Row] | None) -> None:
        self.name = caller.name
        self.signature = caller.signature
        self.test_rows = test
        self._caller = caller
        self._code = _read_code(caller.function)
        self._drawn_sizes = {least_size: least_size}
        self._choose_sizes(least_size)

    @property
    def first_outside(self) -> str | None:
        """The first call that was drawn and lay outside the task, with the reason."""
        return self._caller.first_outside

    def draw(self, rng: np.random.RandomState, size: int, count: int) -> list[Example]:
        """Draw inputs until `count` of them have an answer."""
        return [self._caller.draw(rng, self._drawn_sizes.get(size, size)) for _ in range(count)]

    def test_examples(self) -> list[Example] | None:
        """The rows of the test file, if one was given."""
        return None if self.test_rows is None else [row.example for row in self.test_rows]

    def _defining_parts(self) -> Iterator[object]:
        yield from super()._defining_parts()
        yield self._code  # An edit may change the answer for rare inputs only.

    def _choose_sizes(self, least_size: int) -> None:
        """Keep the sizes until the function stops answering. Across a short gap, the next size stands in."""
        for size in sorted({*_TRAIN_SIZES, *self.solved_sizes, *self.robust_sizes}):
            if size > least_size:
                nearby = range(size, min(size + _LONGEST_GAP, self.robust_sizes[-1]) + 1)
                drawn_size = next(filter(self._caller.try_size, nearby), None)
                if drawn_size is None:
                    break
                self._drawn_sizes[size] = drawn_size
        usable = list(self._drawn_sizes)
        self.train_sizes = range(least_size, min(usable[-1], _TRAIN_SIZES[-1]) + 1)
        self.solved_sizes = [size for size in usable if size in self.solved_sizes]
        if usable[-1] != self.robust_sizes[-1]:
            self.robust_sizes = ()


def make_function_task(
    function: Callable[..., Any], sampler: Sampler | None, test: list[Row] | None
) -> TypedTask:
    """Try the function, and make its task. One that is slow is called just once for each of a few inputs."""
    caller = _Caller(function, sampler, test or [])
    trials = ((size, caller.try_size(size)) for size in _TRAIN_SIZES)
    least_size, examples = next(((size, hits) for size, hits in trials if hits), (0, []))
    if not examples:
        raise caller.no_answers()
    examples = caller.try_size(_TRAIN_SIZES[-1]) or examples
    seconds = statistics.median(map(caller.time_again, examples))
    if seconds > _TOO_SLOW_SECONDS:
        raise InputError(f"{caller.name} takes {seconds:.1f} s a call. Write some of its examples to a file.")
    task: TypedTask
    if seconds > _SLOW_SECONDS:
        warn(f"{caller.name} takes {seconds:.3f} s a call, so its task has just {_FIXED_EXAMPLES} examples.")
        task = FileTask(caller.name, caller.signature, _draw_fixed_rows(caller, least_size), test)
    else:
        task = FunctionTask(caller, least_size, test)
    task.description = inspect.getdoc(function) or ""
    return task


def _draw_fixed_rows(caller: _Caller, least_size: int) -> list[Row]:
    rng = np.random.RandomState(_TRIAL_STREAM)
    rows: list[Row] = []
    for _ in range(_MOST_MISSES):
        example = caller.try_draw(rng, rng.randint(least_size, _TRAIN_SIZES[-1] + 1))
        if example:
            rows.append(Row(caller.name, len(rows) + 1, example))
        if len(rows) == _FIXED_EXAMPLES:
            return rows
    raise caller.no_answers()


def _is_oversized(example: Example, size: int) -> bool:
    """Whether the answer is out of all proportion to the size, as a large integer may make it."""
    longest = _LEAST_OUTPUT_ITEMS + _OUTPUT_ITEMS_PER_SIZE * size + count_items(example.inputs) ** 2
    return count_items(example.outputs) > longest


def _replace_zeros(value: Any) -> Any:
    if isinstance(value, list):
        return [item or 2 for item in value]
    return 2 if type(value) is int and value == 0 else value


def _read_code(function: Callable[..., Any]) -> list[str]:
    """The text of the user's file and those that it imports, or else of the function alone."""
    run = file_runs.get(getattr(function, "__module__", ""))
    if run:
        return sorted(content.hex() for content in run.sources.values())
    try:
        return [inspect.getsource(function)]
    except (OSError, TypeError):  # It was typed at a prompt, or is no plain function.
        return []
