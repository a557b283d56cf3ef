"""A network in training, and the predictor that is made of it."""

import copy
import math
from dataclasses import dataclass
from statistics import fmean

import numpy as np
import torch

from nram_baselines.encoding import MOST_PAIRS
from nram_baselines.muon import Muon
from nram_baselines.network import Network, layers
from nram_bench import UNSCORED, Array, Batch, Problem, signed
from nram_torch.runtime import cpu_settings

_WARM_UP = 50
_AVERAGED_SHARE = 1 / 16  # Of the updates so far, roughly.
# As in the protocol's tests.
_LEAST_MEMORY = 8
_TESTS_SPARE_CELLS = 3
_MEASURED_EXAMPLES = 100
_LARGEST_MEMORY = 10_000  # One example then takes many seconds.


@dataclass(frozen=True)
class Predictor:
    network: Network
    threads: int

    def __call__(self, start: Array) -> Array:
        with cpu_settings(self.threads), torch.inference_mode():
            examples = max(1, MOST_PAIRS // start.shape[1] ** 2)
            parts = torch.split(torch.tensor(start, dtype=torch.int64), examples)
            return torch.cat([self.network.predict(part) for part in parts]).numpy()


@dataclass(frozen=True)
class WidePredictor:
    """For a typed task's wide words. The network is given the same numbers modulo a small M."""

    predictor: Predictor
    trained_memory: int

    def __call__(self, start: Array) -> Array:
        values = signed(start)
        count, cells = values.shape
        largest = max(cells, int(np.abs(values).max()))
        # Past the training sizes, the answers may be larger than the inputs too.
        modulus = self.trained_memory if 2 * largest < self.trained_memory else 4 * largest
        if modulus > _LARGEST_MEMORY:
            raise ValueError(f"The network cannot hold values as large as {largest:,}.")
        memory = np.zeros((count, modulus), dtype=np.int64)
        memory[:, :cells] = values % modulus
        return signed(self.predictor(memory)[:, :cells], modulus)


class Trainer:
    """Nothing here reads the clock or the budget, so a rerun with more seconds takes the same course.

    With no end to anneal towards, the rate falls slowly, and averaging the weights removes the noise.
    """

    def __init__(
        self, problem: Problem, rng: np.random.RandomState, *, recurrent: bool, absolute: bool
    ) -> None:
        self._problem, self._rng, self._settings = problem, rng, problem.settings.optimizer
        shape, self.updates = problem.settings.network, 0
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(rng.randint(2**31)))
            body = layers(shape.width, shape.depth, recurrent=recurrent)
            self._network = Network(
                shape.width, body, problem.filled_registers, problem.fixed_modulus, absolute=absolute
            )
        self._network.to(getattr(torch, problem.backend.dtype.name))
        self._average = copy.deepcopy(self._network).requires_grad_(False)
        self._weights, self._means = list(self._network.parameters()), list(self._average.parameters())
        matrices = self._network.matrices() if self._settings.muon_rate else []
        rest = [each for each in self._weights if all(each is not matrix for matrix in matrices)]
        self._muon = Muon(matrices)
        self._adam = torch.optim.AdamW(
            rest, betas=(0.9, 0.98), weight_decay=self._settings.weight_decay, fused=True
        )

    def train(self, updates: int, *, roomy: bool) -> float:
        """The mean loss. With `roomy`, every other batch has a memory larger than the tests give its size."""
        with cpu_settings(self._problem.backend.threads), torch.enable_grad():
            return fmean(self._update(self._batch(roomy and self.updates % 2 == 0)) for _ in range(updates))

    def measure_error(self) -> float:
        """The averaged weights' share of wrong cells, on fresh examples of the largest training size."""
        size = self._problem.sizes[-1]
        batch = self._problem.sample(self._rng, size, _MEASURED_EXAMPLES, self._choose_memory(size))
        answers = Predictor(self._average, self._problem.backend.threads)(batch.start)
        return float((answers != batch.expected)[batch.expected != UNSCORED].mean())

    def predictor(self) -> Predictor | WidePredictor:
        """Make a predictor of the averaged weights, which further training leaves as it is."""
        problem = self._problem
        predictor = Predictor(copy.deepcopy(self._average), problem.backend.threads)
        if problem.signature:
            return WidePredictor(predictor, self._choose_memory(problem.sizes[-1]))
        return predictor

    def _choose_memory(self, size: int) -> int:
        """Choose the least M for a size. Wide words do not show their size, so a typed task has one M."""
        problem = self._problem
        sizes = problem.sizes if problem.signature else [size]
        return max(_LEAST_MEMORY, *map(problem.cells, sizes))

    def _batch(self, roomy: bool) -> Batch:
        problem, rng, data = self._problem, self._rng, self._problem.settings.data
        size = problem.sizes[rng.randint(len(problem.sizes))]
        spare = rng.randint(1 + (data.spare_cells if roomy else _TESTS_SPARE_CELLS))
        cells = self._choose_memory(size) + int(spare)
        return problem.sample(rng, size, max(1, data.batch_cells // cells), cells)

    def _update(self, batch: Batch) -> float:
        self.updates += 1
        settings = self._settings
        share = min(1, self.updates / _WARM_UP) / math.sqrt(1 + self.updates / settings.decay_updates)
        for weight in self._weights:
            weight.grad = None
        loss = self._network.loss(torch.tensor(batch.start), torch.tensor(batch.expected))
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(self._weights, 1.0, foreach=True)
        self._adam.param_groups[0]["lr"] = share * settings.learning_rate
        self._adam.step()
        self._muon.step(share * settings.muon_rate, settings.weight_decay)
        for mean, weight in zip(self._means, self._weights, strict=True):
            mean.lerp_(weight.detach(), 1 / (1 + _AVERAGED_SHARE * (self.updates - 1)))
        self._problem.log(updates=1)
        return loss.item()
