"""The interface of a task whose examples are Python values, which the layout puts in memory."""

import hashlib
import json
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from nram_bench import limits
from nram_bench.errors import InputError
from nram_bench.examples.layout import Layout, as_items, count_items
from nram_bench.machine import Array, Batch
from nram_bench.signature import Example, Signature
from nram_bench.task import Examples, Task

NARROW_MEMORY = 256  # The largest M at which a typed task is offered to fuzzy mode.
MOST_STEPS = limits.STEPS // 4  # `robust` allows four times a task's limit.

LEAST_STEPS = 2_000  # For loops whose length no input shows, as that of a Collatz sequence.
STEPS_PER_TURN = 8
_PROBE_STREAM = 0x70726F
_PROBE_EXAMPLES = 64
_LARGE_PROBE_EXAMPLES = 4  # Past the training sizes an example is costly.
_USUAL_SHARE = 0.9
_BATCH_CELLS = 2**21
_FREE_CELLS = 2**15
_MOST_PADDING = 4
_SCRATCH_PER_SIZE = 2
_REDRAWS = 100


class TypedTask(Task):
    """A task with a signature. `load_task` makes one from a file or a function.

    >>> def double(n: int) -> int:
    ...     return 2 * n
    >>> task = nb.load_task(double)
    >>> task.signature.header()
    'def solve(n: int) -> int:'
    >>> (example,) = task.draw(np.random.RandomState(0), size=1, count=1)
    >>> example.outputs[0] == 2 * example.inputs[0]
    True
    """

    signature: Signature
    from_file: bool = False  # Whether the examples are a fixed set, which may have wrong labels.
    description: str = ""  # What the function does, in words. Methods get it only on request.
    source: str | None = None  # What `load_task` can load it from: a path, or "file.py:function".
    test_source: str | None = None  # The file of held-out examples, if one was given.

    @abstractmethod
    def draw(self, rng: np.random.RandomState, size: int, count: int) -> list[Example]:
        """Draw `count` examples with `rng` alone. A file gives training rows, each at most once."""

    def test_examples(self) -> list[Example] | None:
        """The held-out examples that count, if the task has a fixed set of them."""
        return None

    def identity(self) -> str:
        """A hash of what the task asks, whatever its name and wherever it was read from."""
        hashed = hashlib.sha256(json.dumps(self.signature.to_json()).encode())
        for part in self._defining_parts():
            hashed.update(json.dumps(part).encode())
        return hashed.hexdigest()

    def _defining_parts(self) -> Iterator[object]:
        """Yield JSON values that tell this task from others: its sizes, limits and examples."""
        sizes = [list(self.train_sizes), list(self.solved_sizes), list(self.robust_sizes)]
        yield [sizes, self.test_examples()]
        for size in sorted({size for each in sizes for size in each if size >= self.train_sizes[0]}):
            yield [self.step_limit(size), self._probe(size)]

    def recipes(self) -> Mapping[str, Path]:
        """Make the search the default, since it takes values of any size."""
        return {"default": Path(__file__).with_name("default.toml")}

    @cached_property
    def layout(self) -> Layout:
        """Where the values lie in memory."""
        return Layout(self.signature)

    def step_limit(self, size: int) -> int:
        """The step limit that covers the usual examples of this size."""
        return max(self.example_steps(example, size) for example in self._probe(size))

    def example_steps(self, example: Example, size: int) -> int:
        """One example's step limit: enough for two nested loops over its items or up to a value."""
        largest = max((abs(value) for value in example.inputs if isinstance(value, int)), default=0)
        turns = (count_items(example.inputs) + count_items(example.outputs) + largest) ** 2
        return min(LEAST_STEPS + STEPS_PER_TURN * turns, MOST_STEPS)

    def room(self, size: int) -> int:
        """The cells for each output list: twice what the usual examples need.

        It is the same for all examples, so that it betrays no answer. A batch that needs more has it doubled.
        """
        if not any(parameter.is_sequence for parameter in self.signature.outputs):
            return 0
        if size not in self._rooms:
            lengths = sorted(map(_longest_output, self._probe(size)))
            self._rooms[size] = 2 * lengths[int(_USUAL_SHARE * len(lengths))] + 2
        return self._rooms[size]

    def wide_batch(self, examples: Sequence[Example], size: int) -> Batch:
        """Lay examples out in wide words, each under its step limit."""
        room = self._room_for(max(map(_longest_output, examples), default=0), size)
        steps = [self.example_steps(example, size) for example in examples]
        return self.layout.wide_batch(examples, room, steps)

    def wide_batches(self, examples: Sequence[Example], size: int) -> Iterator[Batch]:
        """Lay any number of examples out in their order, in batches of bounded memory.

        A batch is as wide as its widest example, so one ends early where that would waste most of it.
        """
        first = 0
        widest = 0
        needed = 0
        for position, example in enumerate(examples):
            cells = self.layout.count_cells(example, self._room_for(_longest_output(example), size))
            padded = max(widest, cells) * (position + 1 - first)
            affordable = min(_BATCH_CELLS, _FREE_CELLS + _MOST_PADDING * (needed + cells))
            if padded > affordable and position > first:
                yield self.wide_batch(examples[first:position], size)
                first = position
                widest = 0
                needed = 0
            widest = max(widest, cells)
            needed += cells
        if examples:
            yield self.wide_batch(examples[first:], size)

    @cached_property
    def narrow(self) -> bool:
        """Whether the training examples fit an M that is small enough for fuzzy mode."""
        return all(self.cells(size) <= NARROW_MEMORY for size in reversed(self.train_sizes))

    def cells(self, size: int) -> int:
        """The least M that holds the usual examples of this size, with every value and address signed."""
        if size not in self._cells:
            room = self.room(size)
            least = max(self._least_modulus(example, room) for example in self._probe(size))
            self._cells[size] = least + _SCRATCH_PER_SIZE * size
        return self._cells[size]

    def batch(self, rng: np.random.RandomState, size: int, count: int, memory_size: int) -> Batch:
        """Validated examples at a small M, for fuzzy mode."""
        if not self.narrow:
            raise InputError(
                f"The examples of {self.name!r} need a memory of over {NARROW_MEMORY} cells, too large "
                "for fuzzy mode and the baselines. Use --method search, or draw smaller values in a sampler."
            )
        return super().batch(rng, size, count, memory_size)

    def sample(self, rng: np.random.RandomState, size: int, count: int, memory_size: int) -> Examples:
        """`count` examples modulo `memory_size`. One that would wrap round is drawn again."""
        room = self.room(size)
        examples: list[Example] = []
        for _ in range(_REDRAWS + count):
            for example in self.draw(rng, size, count - len(examples)):
                if _longest_output(example) <= room and self._least_modulus(example, room) <= memory_size:
                    examples.append(example)
            if len(examples) == count:
                return Examples(*self.layout.encode(examples, room, memory_size, memory_size))
        raise InputError(f"Too few examples of {self.name!r} fit in {memory_size} cells.")

    def scratch(self, start: Array) -> Array:
        """True for all but the header and the inputs' items, which a `clean` program leaves as they were."""
        layout = self.layout
        end = np.full(len(start), layout.header_size)
        for parameter, cell in zip(self.signature.inputs, layout.input_cells, strict=True):
            if parameter.is_sequence:
                end += start[:, cell + 1]
        return np.arange(start.shape[1]) >= end[:, None]

    def _room_for(self, length: int, size: int) -> int:
        room = self.room(size)
        while room < length:
            room = max(2, 2 * room)
        return room

    def _least_modulus(self, example: Example, room: int) -> int:
        largest = self.layout.count_cells(example, room)
        for value in (*example.inputs, *example.outputs):
            items = as_items(value) if isinstance(value, str | list) else [value]
            largest = max(largest, max(map(abs, items), default=0))
        return 2 * largest + 2

    def _probe(self, size: int) -> list[Example]:
        """Fixed examples, from which a size's room, memory and step limit are worked out."""
        if size not in self._probes:
            rng = np.random.RandomState([_PROBE_STREAM, size])
            count = _PROBE_EXAMPLES if size <= self.train_sizes[-1] else _LARGE_PROBE_EXAMPLES
            self._probes[size] = self.draw(rng, size, count)
        return self._probes[size]

    @cached_property
    def _probes(self) -> dict[int, list[Example]]:
        return {}

    @cached_property
    def _rooms(self) -> dict[int, int]:
        return {}

    @cached_property
    def _cells(self) -> dict[int, int]:
        return {}


def _longest_output(example: Example) -> int:
    return max((len(value) for value in example.outputs if isinstance(value, str | list)), default=0)
