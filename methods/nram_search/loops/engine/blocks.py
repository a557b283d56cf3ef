"""Examples of mixed sizes and memories, with a weight for each cell, packed 64 to a block."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from nram_bench import UNSCORED, Array, Batch
from nram_search.loops.engine.lanes import LANES, allocate_rows

CELL_GROUP = 4  # A block has a multiple of this many cells.
WHOLE = 128  # What the cells that must change weigh together, in one example.

# A block's first row has each example's M. Then each cell has three rows.
START, EXPECTED, WEIGHT = 1, 2, 3
ROWS_PER_CELL = 3
# The columns of a layout. The last two bound the cells that have a weight.
FIRST_ROW, CELLS, FIRST_WEIGHED, END_WEIGHED = range(4)


class Blocks(NamedTuple):
    rows: Array  # row × lane
    steps: Array  # block × lane: each example's step limit.
    layout: Array  # block × column


class Weights(NamedTuple):
    """Of a cell that must keep its value, against one that must change.

    Were all cells alike, doing nothing would be nearly right wherever few must change.
    """

    scored: float
    unscored: float


class Sample:
    """Examples of one size and memory, laid out as block × cell × lane."""

    def __init__(self, batch: Batch, kept: Array, dtype: DTypeLike) -> None:
        is_scored = batch.expected != UNSCORED
        expected = np.where(is_scored, batch.expected, batch.start)
        self.modulus = batch.modulus
        self._start = _into_lanes(batch.start, dtype)
        self._expected = _into_lanes(expected, dtype)
        self._is_scored = _into_lanes(is_scored, bool)
        self._is_kept = _into_lanes(kept, bool)

    def __len__(self) -> int:
        return len(self._start) * LANES

    def pack(self, weights: Weights, steps: Array) -> Blocks:
        """Make blocks of the examples, each with its own step limit."""
        changes = self._start != self._expected
        unit = WHOLE / np.maximum(changes.sum(axis=1, keepdims=True), 1)
        dtype = self._start.dtype
        weight = self._is_kept * np.ceil(weights.unscored * unit).astype(dtype)
        weight = np.where(self._is_scored, np.ceil(weights.scored * unit).astype(dtype), weight)
        weight = np.where(changes, np.ceil(unit).astype(dtype), weight)

        cells = _round_up_to_groups(self.modulus)
        rows = np.zeros((len(self._start), 1 + ROWS_PER_CELL * cells, LANES), dtype)
        rows[:, 0] = self.modulus
        for first, part in ((START, self._start), (EXPECTED, self._expected), (WEIGHT, weight)):
            rows[:, first::ROWS_PER_CELL][:, : self.modulus] = part
        return _lay_out(rows, steps)


def count_examples(blocks: Blocks) -> int:
    return blocks.steps.size


def pick_block(blocks: Blocks, rng: np.random.RandomState, among: Array | None = None) -> Blocks:
    """Draw one block from all of the examples, or from those at the given positions."""
    picked = rng.choice(count_examples(blocks) if among is None else among, LANES)
    block, lane = np.divmod(picked, LANES)
    lengths = 1 + ROWS_PER_CELL * blocks.layout[block, CELLS]
    offsets = np.arange(lengths.max())[:, None]
    is_inside = offsets < lengths
    rows = is_inside * blocks.rows[blocks.layout[block, FIRST_ROW] + is_inside * offsets, lane]
    return _lay_out(rows[None], blocks.steps[block, lane])


def join_blocks(parts: Sequence[Blocks]) -> Blocks:
    """Put blocks one after another."""
    layout = np.concatenate([part.layout for part in parts])
    lengths = 1 + ROWS_PER_CELL * layout[:, CELLS]
    layout[:, FIRST_ROW] = np.cumsum(lengths) - lengths
    rows = allocate_rows(lengths.sum(), parts[0].rows.dtype)
    np.concatenate([part.rows for part in parts], out=rows)
    return Blocks(rows, np.concatenate([part.steps for part in parts]), layout)


def _into_lanes(cells: Array, dtype: DTypeLike) -> Array:
    return np.ascontiguousarray(cells.astype(dtype).reshape(-1, LANES, cells.shape[1]).transpose(0, 2, 1))


def _lay_out(rows: Array, steps: Array) -> Blocks:
    """Describe blocks of equal length, given as block × row × lane."""
    count, length, _ = rows.shape
    weighed = np.flatnonzero(rows[:, WEIGHT::ROWS_PER_CELL].any(axis=(0, 2)))
    layout = np.zeros((count, 4), np.int64)
    layout[:, FIRST_ROW] = length * np.arange(count)
    layout[:, CELLS] = length // ROWS_PER_CELL
    layout[:, FIRST_WEIGHED] = weighed[0]
    layout[:, END_WEIGHED] = weighed[-1] + 1
    return Blocks(rows.reshape(-1, LANES), steps.astype(np.uint32).reshape(count, LANES), layout)


def _round_up_to_groups(cells: int) -> int:
    return -(-cells // CELL_GROUP) * CELL_GROUP
