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
        trained = _Inputs(train)
        tested = _Inputs(test or [])
        _warn_of_conflicts(trained, tested)
        agreed = [row for key, row in trained.first.items() if not trained.other or key not in trained.other]
        if not agreed:
            raise InputError(f"{train[0].file} gives each input several outputs. Is an input column missing?")
        if test is None:
            agreed, self.test_rows = _hold_out(agreed)
        else:
            pairs = [*tested.first.items(), *tested.other.items()]
            self.test_rows = _in_order([row for key, row in pairs if key not in trained.first])
        disputed = [row for pair in trained.conflicts() for row in pair]
        self.training_rows = _in_order([*agreed, *disputed]) if disputed else agreed
        self.uncounted = sum(key in trained.first for key in tested.first)  # Test inputs that training has.
        self._rows = agreed

    def draw(self, rng: np.random.RandomState, size: int, count: int) -> list[Example]:
        """Draw up to `count` distinct training rows."""
        generator = np.random.default_rng(rng.randint(2**31))  # Its choice does not shuffle all the rows.
        chosen = generator.choice(len(self._rows), min(count, len(self._rows)), replace=False)
        return [self._rows[index].example for index in chosen]

    def test_examples(self) -> list[Example]:
        """The held-out rows that count, in the file's order."""
        return [row.example for row in self.test_rows]

    def _defining_parts(self) -> Iterator[object]:
        for rows in (self._rows, self.test_rows):
            yield len(rows)
            for first in range(0, len(rows), _HASHED_AT_ONCE):
                yield [row.example for row in rows[first : first + _HASHED_AT_ONCE]]


def input_key(inputs: Sequence[Any]) -> Hashable:
    """The inputs in a form that a set can hold."""
    return tuple([tuple(value) if isinstance(value, list) else value for value in inputs])


class _Inputs:
    """Rows by their input: the `first` that has it, and the first `other` that gives it another output."""

    def __init__(self, rows: list[Row]) -> None:
        self.first: dict[Hashable, Row] = {}
        self.other: dict[Hashable, Row] = {}
        for row in rows:
            key = input_key(row.example.inputs)
            first = self.first.setdefault(key, row)
            if first is not row and first.example.outputs != row.example.outputs:
                self.other.setdefault(key, row)

    def conflicts(self) -> list[tuple[Row, Row]]:
        """The pairs of rows that contradict each other."""
        return [(self.first[key], row) for key, row in self.other.items()]


def _in_order(rows: list[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: row.number)


def _warn_of_conflicts(train: _Inputs, test: _Inputs) -> None:
    pairs = [*train.conflicts(), *test.conflicts()]
    for key, row in test.first.items():
        if key in train.first and train.first[key].example.outputs != row.example.outputs:
            pairs.append((train.first[key], row))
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
