"""One attempt's program, and the rounds that move it."""

import numpy as np

from nram_bench.machine.model import Model
from nram_bench.training.search.annealing import Climate, anneal
from nram_bench.training.search.byte_lanes import LANES
from nram_bench.training.search.execution import blocks_of
from nram_bench.training.search.genes import as_model, empty_program, nodes_of
from nram_bench.training.search.stages import stage_batches, stages
from nram_bench.training.setup import Setup

# Fresh examples this often keep a program from fitting their accidents.
_ROUND = 50_000
_SHRINKING_ROUND = 10_000


class Searcher:
    """Starts from the empty program."""

    def __init__(self, setup: Setup, rng: np.random.RandomState) -> None:
        search = setup.recipe.search
        self._setup, self._rng = setup, rng
        self._nodes, self._genes = nodes_of(setup.blank.machine), empty_program(setup.blank.machine)
        self._stages = stages(setup.recipe, setup.sampler, setup.step_limit)
        self._climate = Climate(search.temperature, search.size_penalty, search.passing_credit, shrink=False)
        self.candidates = self.examples = 0

    @property
    def model(self) -> Model:
        return as_model(self._genes, self._setup.blank)

    @property
    def level(self) -> int:
        return self._stages[0].sizes[-1]

    @property
    def on_last_stage(self) -> bool:
        return len(self._stages) == 1

    def round(self, most_candidates: int) -> float:
        """Search on fresh examples, and return the error on them.

        A program without one is made as small as possible, which helps it extrapolate, and moves up a stage.
        """
        setup, rng = self._setup, self._rng
        blocks = blocks_of(list(stage_batches(self._stages[0], setup.recipe, setup.sampler, LANES, rng)))
        self.examples += blocks.steps.size
        error, tried = anneal(
            self._genes, self._nodes, blocks, self._climate, min(_ROUND, most_candidates), rng
        )
        if error == 0:
            shrinking, count = (
                self._climate._replace(shrink=True),
                min(_SHRINKING_ROUND, most_candidates - tried),
            )
            tried += anneal(self._genes, self._nodes, blocks, shrinking, count, rng).candidates
            self._stages = self._stages[1:] or self._stages
        self.candidates += tried
        return error
