"""The two baselines as methods."""

import math
from collections.abc import Callable, Generator
from typing import Any, ClassVar

import numpy as np

from nram_baselines.settings import BaselineSettings, NetworkSettings
from nram_bench import Array, InputError, Method, Problem, require_room

_FIRST_UPDATES = 10  # So that even a short run has a candidate.
_FITTED = 0.005  # An error that leaves a margin below the one that `fit` allows.
_NEARLY_FITTED = 0.04


class _Baseline(Method):
    libraries = ("torch",)
    uses_backend = False
    own_backend = "torch"
    Settings = BaselineSettings
    recurrent: ClassVar[bool]

    def attempt(
        self, problem: Problem, rng: np.random.RandomState
    ) -> Generator[Callable[[Array], Array], list[float], None]:
        # Relative positions carry over to larger sizes, but arithmetic needs the numbers themselves.
        if problem.settings.budget.relative_updates:
            yield from self._train(problem, rng, absolute=False)
        yield from self._train(problem, rng, absolute=True)

    def _train(
        self, problem: Problem, rng: np.random.RandomState, *, absolute: bool
    ) -> Generator[Callable[[Array], Array], list[float], None]:
        """Train a new network. One without absolute positions is given up unless it soon nearly fits."""
        from nram_baselines.training import Trainer

        settings = problem.settings
        trainer = Trainer(problem, rng, recurrent=self.recurrent, absolute=absolute)
        updates = min(_FIRST_UPDATES, settings.validation.every)
        fitted_at: int | None = None
        while (left := (settings.budget.updates or math.inf) - problem.spent.updates) > 0:
            # Larger memories teach the values of larger sizes, but would slow a network yet to fit.
            problem.log(loss=trainer.train(int(min(updates, left)), roomy=fitted_at is not None))
            updates = settings.validation.every
            error = trainer.measure_error() if fitted_at is None else 0.0
            if fitted_at is None and error <= _FITTED:
                fitted_at = trainer.updates
            if fitted_at is not None and trainer.updates < fitted_at + settings.budget.polish_updates:
                # Passing validation would end the run, while the errors at larger sizes still fall.
                problem.offer(trainer.predictor(), cost=-trainer.updates)
                continue
            errors = yield trainer.predictor()
            if not any(errors[:2]):
                updates *= 3  # Validation then goes on to its costliest set, so it is asked less often.
            is_overdue = not absolute and trainer.updates >= settings.budget.relative_updates
            if is_overdue and error > _NEARLY_FITTED:
                return

    def check(self, problem: Problem) -> None:
        settings = problem.settings
        if not (settings.budget.updates or problem.budget.seconds or problem.budget.validations):
            raise InputError("budget.updates must be at least 1, unless there is a budget of --seconds.")
        if problem.validation.clean:
            raise InputError("A network does not halt, so it cannot be clean. Turn validation.clean off.")
        if problem.backend.device != "cpu":
            raise InputError(f"Method {self.name!r} runs on the CPU alone. Leave --device out.")
        if problem.signature:  # It is refused here if its values are too large for a softmax over them.
            problem.sample(np.random.RandomState(0), problem.sizes[-1], 1)
        width = settings.network.width
        cells = problem.cells(problem.sizes[-1]) + settings.data.spare_cells
        # For each layer: the weights with the optimizer's copies, then what a batch keeps for its gradient.
        layer_bytes = 300 * width**2 + max(cells, settings.data.batch_cells) * (150 * width + 80 * cells)
        require_room("Training this network", (settings.network.depth + 1) * layer_bytes)

    def prepare(self, problem: Problem) -> None:
        from nram_baselines.training import Trainer

        # Making an optimizer loads much of PyTorch.
        Trainer(problem, np.random.RandomState(0), recurrent=self.recurrent, absolute=True)

    def space(self, problem: Problem) -> dict[str, list[Any]]:
        return {
            "network.width": [32, 48, 64, 96],
            "network.depth": [2, 3, 4, 6],
            "optimizer.learning_rate": [0.001, 0.003, 0.01],
            "optimizer.muon_rate": [0, 0.005, 0.01, 0.02, 0.04],
            "data.batch_cells": [256, 512, 1024],
        }


class LSTMBaseline(_Baseline):
    """A bidirectional LSTM with attention, which predicts the final memory and is no NRAM."""

    name = "lstm"
    revision = 2
    recurrent = True

    class Settings(BaselineSettings):
        network: NetworkSettings = NetworkSettings(width=64, depth=2)


class TransformerBaseline(_Baseline):
    """A transformer, which predicts the final memory and is no NRAM."""

    name = "transformer"
    revision = 2
    recurrent = False
