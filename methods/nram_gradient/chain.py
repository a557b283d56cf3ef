"""The optimizer chain: the techniques around an update rule, which mean the same on every backend."""

import math
from typing import Any

import numpy as np

from nram_bench import Adam, Array, InputError, Optimizer, Problem
from nram_gradient.noise import Pool
from nram_gradient.settings import OptimizerSettings

_NOISE_DECAY = 0.55


class Chain(Optimizer):
    """Norm clipping, normalisation, gradient noise, the rule, and decoupled weight decay, in that order."""

    name = "chain"

    def __init__(self, rule: Optimizer, settings: OptimizerSettings, rng: np.random.RandomState) -> None:
        self._rule, self._settings, self._rng = rule, settings, rng

    def init(self, weights: Array) -> Any:
        return 0, self._rule.init(weights), Pool(self._rng.standard_normal, weights.dtype, self._rng)

    def update(self, weights: Array, gradient: Array, state: Any) -> tuple[Array, Any]:
        settings = self._settings
        done, rule_state, normals = state
        scale = 1.0
        if (settings.norm_clip or settings.normalise) and (norm := _norm(gradient)):
            scale = (settings.normalise or min(norm, settings.norm_clip)) / norm
        if settings.gradient_noise:
            deviation = math.sqrt(settings.gradient_noise / (1 + done) ** _NOISE_DECAY)
            gradient = gradient * scale + deviation * normals.take_window(len(gradient))
            scale = 1.0
        decay = settings.learning_rate * settings.weight_decay
        updated, rule_state = self._rule.scaled_update(weights, gradient, rule_state, scale, decay)
        return updated, (done + 1, rule_state, normals)


def update_rule(problem: Problem) -> Optimizer:
    settings = problem.settings.optimizer
    kind = problem.plugin("optimizer", settings.name)
    options = {"learning_rate": settings.learning_rate, **settings.options}
    if issubclass(kind, Adam):
        options = {"beta1": settings.beta1, "beta2": settings.beta2, "epsilon": settings.epsilon, **options}
    try:
        return kind(**options)
    except (TypeError, ValueError) as error:
        raise InputError(f"optimizer.options does not suit {settings.name!r}: {error}") from error


def _norm(vector: Array) -> float:
    if vector.dtype == np.float32 and 1e-20 < (square := float(np.vdot(vector, vector))) < math.inf:
        return math.sqrt(square)
    # The squares of an exploding float32 gradient overflow, and a vanishing one's underflow.
    wide = vector.astype(np.float64, copy=False)
    return math.sqrt(np.einsum("i,i", wide, wide))
