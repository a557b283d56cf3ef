"""The examples of one output as arrays, from the smallest up, and their layout in the engine's blocks."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nram_bench import Array, Example, Signature
from nram_search.structured.engine import interpreter as rows
from nram_search.structured.engine import tokens as t
from nram_search.structured.engine.assembler import LENGTHS
from nram_search.structured.engine.vectors import LANES, aligned_words
from nram_search.structured.vocabulary import words_of

EXAMPLE_COST = 2**18  # Of an example that is wholly wrong and has weight 1.

_USUAL_BUDGET = 3000  # The instructions that a block may take in a climb, unless its lists are long.
_LEAST_CAPACITY = 32
_WIDEST_TABLE = 256  # A table has room for an index by any input value, up to this.


class Case(NamedTuple):
    """An example, with the size that it was drawn at and its step limit."""

    example: Example
    size: int
    step_limit: int
    share_of_limit: float = 1.0  # A program's loops may take this share of the limit in turns.


def count_items(example: Example) -> int:
    """Count the items in an example's lists and strings."""
    return sum(len(value) for value in (*example.inputs, *example.outputs) if isinstance(value, str | list))


class Weights(NamedTuple):
    """How a climb counts what its examples get wrong."""

    examples: Array | float = 1.0
    exactness: float = 1.0  # The share of an example's cost that any error incurs. The rest goes by distance.
    haste: float = 0.0  # The cost of using up the limit of turns.


class Pool:
    """All the examples that are known of one output."""

    def __init__(self, signature: Signature, cases: Sequence[Case], output: int, literals: list[Any]) -> None:
        self.cases = sorted(cases, key=lambda case: _size(case.example))
        self.answers_in_list = signature.outputs[output].is_sequence
        examples = [case.example for case in self.cases]
        columns = [[example.inputs[k] for example in examples] for k in range(len(signature.inputs))]
        pairs = list(zip(signature.inputs, columns, strict=True))
        integers = [column for each, column in pairs if not each.is_sequence]
        lists = [column for each, column in pairs if each.is_sequence]
        lists += [[literal] * len(examples) for literal in literals]
        answers = [example.outputs[output] for example in examples]

        self._items = [_padded(column) for column in (*lists, answers)]
        self._header = np.zeros((len(examples), rows.ITEMS), dtype=np.int32)
        for number, column in enumerate(integers):
            self._header[:, t.LOCALS + number] = column
        for number, column in enumerate(lists):
            self._header[:, LENGTHS + t.TABLES + number] = list(map(len, column))
        self._header[:, rows.EXPECTED] = list(map(len, answers)) if self.answers_in_list else answers
        self._header[:, rows.TURN_LIMIT] = [
            max(1, each.step_limit * each.share_of_limit) for each in self.cases
        ]

        self.lists = t.TABLES + len(lists)
        longest = max(items.shape[1] for items in self._items)
        largest = max(int(np.asarray(values).max(initial=0)) for values in (*integers, *self._items[:-1]))
        self.capacity = max(_LEAST_CAPACITY, 2 * longest + 2, min(largest + 2, _WIDEST_TABLE)) | 1
        # How far a loop may have to run: over a list or, if there is none, up to an integer.
        lengths = self._header[:, LENGTHS + t.TABLES : LENGTHS + self.lists - len(literals)]
        magnitudes = np.abs(self._header[:, :LENGTHS].astype(float)).max(axis=1)
        self.extents = lengths.max(axis=1) if lengths.size else magnitudes
        self.reaches = np.maximum(self.extents, magnitudes)
        self.usual_budget = max(_USUAL_BUDGET, 40 * int(np.median(self.extents)) if lengths.size else 0)
        keys = [tuple(words_of(answer)) for answer in answers]
        counts = Counter(keys)
        self.answer_counts = np.array([counts[key] for key in keys])
        self.whole = self.lay_out(np.arange(len(examples)), Weights(exactness=0.5))

    def __len__(self) -> int:
        return len(self.cases)

    def lay_out(self, chosen: Array, weights: Weights) -> Array:
        """Make blocks of the chosen examples. The last is filled up with copies that weigh nothing."""
        count = -(-len(chosen) // LANES)
        filled = np.pad(chosen, (0, count * LANES - len(chosen)), mode="edge")
        costs = np.zeros(len(filled))
        costs[: len(chosen)] = EXAMPLE_COST * weights.examples
        header = self._header[filled]
        items = header[:, rows.EXPECTED] + 1 if self.answers_in_list else 1
        header[:, rows.DISTANCE_WEIGHT] = np.ceil(costs * (1 - weights.exactness) / rows.ITEM_COST / items)
        header[:, rows.WRONG_WEIGHT] = costs * weights.exactness
        header[:, rows.TURN_WEIGHT] = costs * weights.haste * rows.TURN_COST / header[:, rows.TURN_LIMIT]

        blocks = aligned_words(count, rows.ITEMS + (self.lists + 1) * self.capacity)
        starts = [0, *(rows.ITEMS + number * self.capacity for number in range(t.TABLES, self.lists + 1))]
        for start, values in zip(starts, (header, *(each[filled] for each in self._items)), strict=True):
            width = values.shape[1]
            blocks[:, start : start + width] = values.reshape(count, LANES, width).transpose(0, 2, 1)
        return blocks


def _size(example: Example) -> tuple[int, int]:
    items = sum(len(value) for value in example.inputs if isinstance(value, str | list))
    return items, sum(abs(value) for value in example.inputs if isinstance(value, int))


def _padded(column: list[Any]) -> Array:
    words = list(map(words_of, column))
    padded = np.zeros((len(words), max(map(len, words))), dtype=np.int32)
    for row, items in enumerate(words):
        padded[row, : len(items)] = items
    return padded
