"""An optimizer is an init/update pair on the flat weight vector."""

from dataclasses import dataclass

import numpy as np

from nram_bench import Optimizer


@dataclass(frozen=True)
class RMSprop(Optimizer):
    """Divides each gradient by the root of its running mean square."""

    name = "rmsprop"
    learning_rate: float = 0.01
    decay: float = 0.9
    epsilon: float = 1e-8

    def init(self, weights: np.ndarray) -> np.ndarray:
        return np.zeros_like(weights)

    def update(
        self, weights: np.ndarray, gradient: np.ndarray, state: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        mean_square = self.decay * state + (1 - self.decay) * gradient**2
        return weights - self.learning_rate * gradient / (np.sqrt(mean_square) + self.epsilon), mean_square
