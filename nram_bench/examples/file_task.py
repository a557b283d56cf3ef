"""A task whose examples are the rows of a file."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from nram_bench.errors import InputError, shown, warn
from nram_bench.examples.table import Row
from nram_bench.examples.task import TypedTask
from nram_bench.signature import Example, Signature

_HELD_OUT_SHARE = 0.2
_SPLIT_SEED = 0x73706C
_CONFLICTS_NAMED = 5
_HASHED_AT_ONCE = 4096


class FileTask(TypedTask):
    """A fixed set of examples. Without `test` rows, a fifth of the inputs are held out, always the same ones.

    A row that repeats another counts once. Rows that give one input different outputs are named in a
    warning, and are not learned from. A test row does not count if a training row has its input.
    """

    from_file = True
    train_sizes = range(1, 2)
    solved_sizes = (1,)
    robust_sizes = ()

    def __init__(self, name: str, signature: Signature, train: list[Row], test: list[Row] | None) -> None:
        self.name = name
        self.signature = signature
        by_input = _group_by_input(train)
        tested = _group_by_input(test or [])
        _warn_of_conflicts(by_input, tested)
        agreed = [rows[0] for rows in by_input.values() if len(rows) == 1]
        if not agreed:
            raise InputError(f"{train[0].file} gives each input several outputs. Is an input column missing?")
        if test is None:
            agreed, held_out = _hold_out(agreed)
        else:
            held_out = [row for key, rows in tested.items() if key not in by_input for row in rows]
        disputed = [row for rows in by_input.values() if len(rows) > 1 for row in rows]
        self.training_rows = sorted([*agreed, *disputed], key=lambda row: row.number)
        self.test_rows = held_out
        self.uncounted = sum(key in by_input for key in tested)  # Test inputs that training has too.
        self._examples = [row.example for row in agreed]

    def draw(self, rng: np.random.RandomState, size: int, count: int) -> list[Example]:
        """Draw up to `count` distinct training rows."""
        generator = np.random.default_rng(rng.randint(2**31))  # Its choice does not shuffle all the rows.
        total = len(self._examples)
        return [self._examples[index] for index in generator.choice(total, min(count, total), replace=False)]

    def test_examples(self) -> list[Example]:
        """The held-out rows that count, in the file's order."""
        return [row.example for row in self.test_rows]

    def _defining_parts(self) -> Iterator[object]:
        for examples in (self._examples, self.test_examples()):
            yield len(examples)
            for first in range(0, len(examples), _HASHED_AT_ONCE):
                yield examples[first : first + _HASHED_AT_ONCE]


def input_key(inputs: Sequence[Any]) -> Hashable:
    """The inputs in a form that a set can hold."""
    return tuple([tuple(value) if isinstance(value, list) else value for value in inputs])


def _group_by_input(rows: list[Row]) -> dict[Hashable, list[Row]]:
    """For each input, its first row, and the first that gives another output."""
    groups: dict[Hashable, list[Row]] = {}
    for row in rows:
        group = groups.setdefault(input_key(row.example.inputs), [])
        if not group or (len(group) == 1 and group[0].example.outputs != row.example.outputs):
            group.append(row)
    return groups


def _warn_of_conflicts(train: dict[Hashable, list[Row]], test: dict[Hashable, list[Row]]) -> None:
    pairs = [rows for groups in (train, test) for rows in groups.values() if len(rows) > 1]
    for key, rows in test.items():
        if key in train and train[key][0].example.outputs != rows[0].example.outputs:
            pairs.append([train[key][0], rows[0]])
    for first, second in pairs[:_CONFLICTS_NAMED]:
        other_file = "" if second.file == first.file else f"{second.file}, "
        outputs = " and ".join(", ".join(map(shown, row.example.outputs)) for row in (first, second))
        warn(
            f"{first.file}, row {first.number} and {other_file}row {second.number} give one input different "
            f"outputs: {outputs}."
        )
    if len(pairs) > _CONFLICTS_NAMED:
        warn(f"In all, {len(pairs):,} inputs have different outputs.")


def _hold_out(rows: list[Row]) -> tuple[list[Row], list[Row]]:
    """Split the rows into those to learn from and a random fifth."""
    ranks = np.random.RandomState(_SPLIT_SEED).permutation(len(rows))
    is_held = (ranks < round(len(rows) * _HELD_OUT_SHARE)).tolist()
    train = [row for row, held in zip(rows, is_held, strict=True) if not held]
    test = [row for row, held in zip(rows, is_held, strict=True) if held]
    return train, test
