"""Which examples a climb practises on, and which exams its program must pass."""

import math
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from nram_bench import Problem, StepLimit
from nram_search.loops.engine.blocks import Blocks, Sample, Weights, join_blocks
from nram_search.loops.engine.lanes import LANES, LARGEST_BYTE_MEMORY, choose_lane_type
from nram_search.settings import LARGEST_MEMORY

_PRACTICE_BLOCKS = 8  # For each of two memories.
_EXAM_SIZES = 8
_CRAMPED_BLOCKS = 3  # Of each size and memory.
_THOROUGH_CELLS = 3_200  # In one lane of a thorough exam, for each number of spare cells.
_MOST_SAMPLE_CELLS = 4_000  # In one lane. Large memories get fewer blocks.
# Eight memories of each size, in three rows of two bytes, drawn once and packed for three standards.
_BYTES_PER_SIZE_AND_CELL = 8 * 3 * 2 * 4 * LANES
CLEAN_WEIGHTS = Weights(scored=0.4, unscored=0.1)
_ANSWER_WEIGHTS = Weights(scored=0.4, unscored=0.0)
# A program that needs all of the limit at the training sizes is likely to exceed it at larger ones.
_EXAM_SHARE_OF_LIMIT = 0.75
# As in the protocol's tests and its validation.
_LEAST_MEMORY = 8
_SPARE_CELLS = 3
_ROOMY_MEMORY = 101
_ROBUST_STEP_FACTOR = 4


class Stage(IntEnum):
    """The first hurdle at which a program falls. Lower is better."""

    PASSED = 0
    UNCLEAN = 1
    TOO_SLOW = 2
    WITHHELD_ROOMY = 3
    WITHHELD = 4
    TAUGHT_ROOMY = 5
    TAUGHT = 6
    PRACTICE = 7

    @property
    def is_withheld(self) -> bool:
        return self in (Stage.WITHHELD, Stage.WITHHELD_ROOMY)

    @property
    def is_roomy(self) -> bool:
        return self in (Stage.TAUGHT_ROOMY, Stage.WITHHELD_ROOMY)


class Standard(NamedTuple):
    """What a climb's exams ask."""

    clean: bool
    whole_limit: bool  # Whether a program may need all of the step limit.
    thorough: bool  # With more examples at the withheld sizes, to find rarer faults.


class _Draw(NamedTuple):
    size: int
    memory: int
    blocks: int
    least_steps: int
    most_steps: int


def find_largest_memory(problem: Problem) -> int:
    """Find the largest memory of practice and of the cramped exams."""
    data = problem.settings.data
    cells = max(_LEAST_MEMORY, data.least_memory, problem.cells(problem.sizes[-1]))
    return problem.fixed_modulus or cells + max(data.spare_cells, _SPARE_CELLS)


def estimate_bytes(problem: Problem) -> int:
    """Estimate the room that an attempt's examples take, where memories are large."""
    sizes = min(len(problem.sizes), 2 * _EXAM_SIZES)
    return _BYTES_PER_SIZE_AND_CELL * sizes * find_largest_memory(problem)


class Syllabus:
    """It withholds the largest third of the sizes: what needs mending there will need it for larger ones."""

    def __init__(self, problem: Problem, rng: np.random.RandomState) -> None:
        self._problem = problem
        self._rng = rng
        sizes = list(problem.sizes)
        taught_count = len(sizes) - len(sizes) // 3
        self._taught = sizes[:taught_count]
        self.withheld = sizes[taught_count:]
        self.timed_sizes = _spread_sizes(sizes)

        cramped = find_largest_memory(problem)
        self.dtype: DTypeLike = choose_lane_type(cramped)
        largest_lane = LARGEST_BYTE_MEMORY if self.dtype is np.uint8 else LARGEST_MEMORY
        self.largest_memory = min(cramped + _ROOMY_MEMORY, largest_lane)
        self._most_blocks = max(1, _MOST_SAMPLE_CELLS // cramped)

        # Cramped memories show rare coincidences. Roomy ones show what fits small values only.
        self.stages = [Stage.TAUGHT, Stage.TAUGHT_ROOMY, Stage.WITHHELD, Stage.WITHHELD_ROOMY]
        if not self.withheld:
            self.stages = [stage for stage in self.stages if not stage.is_withheld]
        if not (problem.validation.robust or problem.validation.clean):
            self.stages = [stage for stage in self.stages if not stage.is_roomy]
        self._samples: dict[tuple[int, int, int], Sample] = {}
        self._exams: dict[tuple[Stage, Standard], Blocks] = {}

    def list_taught_sizes(self, largest: float) -> list[int]:
        return [size for size in self._taught if size <= largest] or self._taught[:2]

    def draw_practice(self, sizes: list[int], share_of_limit: float, weights: Weights, clean: bool) -> Blocks:
        """Draw small examples. A tight limit makes them quick, and favours programs that waste no step."""
        settings = self._problem.settings
        memory = self._find_practice_memory(sizes[-1])
        blocks = max(1, _PRACTICE_BLOCKS // len(sizes))
        draws = []
        for size in sizes:
            least = most = self._find_limit(size, clean)
            if not clean:
                tight = max(1, StepLimit(*settings.steps).at(size), int(share_of_limit * least))
                least = min(least, tight)
                most = least + settings.data.extra_steps
            for spare in (0, self._rng.randint(settings.data.spare_cells + 1)):
                draws.append(_Draw(size, memory + spare, blocks, least, most))
        return self._pack(draws, weights)

    def get_exam(self, stage: Stage, standard: Standard) -> Blocks:
        """Return one stage's exam, which is drawn when it is first needed."""
        if (stage, standard) not in self._exams:
            sizes = _spread_sizes(self.withheld if stage.is_withheld else self._taught)
            plan = self._plan_roomy_exam if stage.is_roomy else self._plan_cramped_exam
            weights = CLEAN_WEIGHTS if standard.clean else _ANSWER_WEIGHTS
            self._exams[stage, standard] = self._pack(plan(sizes, standard), weights)
        return self._exams[stage, standard]

    def draw_timed(self, blocks: int) -> Blocks:
        """Draw so many blocks of each of `timed_sizes`, under the task's whole limit."""
        draws = []
        for size in self.timed_sizes:
            memory = min(self._problem.cells(size) + 2 * _LEAST_MEMORY, self.largest_memory)
            limit = self._problem.steps(size)
            draws.append(_Draw(size, memory, blocks, limit, limit))
        return self._pack(draws, _ANSWER_WEIGHTS)

    def _plan_cramped_exam(self, sizes: list[int], standard: Standard) -> list[_Draw]:
        blocks = _CRAMPED_BLOCKS
        if standard.thorough and sizes[0] in self.withheld:
            blocks = max(blocks, _THOROUGH_CELLS // sum(map(self._find_practice_memory, sizes)))
        draws = []
        for size in sizes:
            least, most = self._find_exam_steps(size, standard)
            for spare in range(_SPARE_CELLS + 1):
                memory = max(_LEAST_MEMORY, self._problem.cells(size)) + spare
                draws.append(_Draw(size, memory, blocks, least, most))
        return draws

    def _plan_roomy_exam(self, sizes: list[int], standard: Standard) -> list[_Draw]:
        draws = []
        for size in sizes:
            least, most = self._find_exam_steps(size, standard)
            if not standard.clean:
                most *= _ROBUST_STEP_FACTOR
            cells = self._problem.cells(size)
            for memory in (2 * cells + size % (_SPARE_CELLS + 1), cells + _ROOMY_MEMORY):
                draws.append(_Draw(size, min(memory, self.largest_memory), 1, least, most))
        return draws

    def _pack(self, draws: list[_Draw], weights: Weights) -> Blocks:
        parts = []
        for draw in draws:
            sample = self._get_sample(draw.size, draw.memory, min(draw.blocks, self._most_blocks))
            steps = self._rng.randint(draw.least_steps, draw.most_steps + 1, size=len(sample))
            parts.append(sample.pack(weights, steps))
        return join_blocks(parts)

    def _get_sample(self, size: int, memory: int, blocks: int) -> Sample:
        """Return examples that an attempt draws once, since drawing can take longer than a climb."""
        key = (size, memory, blocks)
        if key not in self._samples:
            batch = self._problem.sample(self._rng, size, blocks * LANES, memory)
            self._samples[key] = Sample(batch, self._problem.kept(batch), self.dtype)
        return self._samples[key]

    def _find_practice_memory(self, size: int) -> int:
        return max(2, self._problem.settings.data.least_memory, self._problem.cells(size))

    def _find_limit(self, size: int, clean: bool) -> int:
        """Find a loop's step limit. A machine takes one step more than its loop to halt."""
        limit = self._problem.steps(size)
        return max(1, limit - 1 if clean else limit)

    def _find_exam_steps(self, size: int, standard: Standard) -> tuple[int, int]:
        limit = self._find_limit(size, standard.clean)
        share = 1 if standard.whole_limit else _EXAM_SHARE_OF_LIMIT
        return math.ceil(share * limit), limit


def _spread_sizes(sizes: Sequence[int]) -> list[int]:
    """Pick a few sizes evenly, from the least to the largest."""
    indices = np.linspace(0, len(sizes) - 1, min(len(sizes), _EXAM_SIZES))
    return [sizes[int(index)] for index in indices]
