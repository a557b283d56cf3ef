"""The losses and the entropy bonus, with their gradients."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np

from nram_bench.errors import InputError, unknown_name
from nram_bench.machine.arrays import Array
from nram_bench.machine.halting import (
    log_stop_probabilities,
    log_stop_probabilities_vjp,
    overrun_probabilities,
)
from nram_bench.machine.layout import Machine

LossKind = Literal["paper", "expected", "mixture"]
Guard = Literal["add", "max"]


class LossTerms(NamedTuple):
    """Each example's own loss and its gradients, before any averaging."""

    losses: Array  # example
    d_right: Array  # step × example × slot
    d_halt_logits: Array  # step × example


@dataclass(frozen=True)
class Loss:
    """One of the losses of docs/machine.md. `guard` chooses between log(q + ε) and log(max(q, ε)).

    `overrun_cost` is added in proportion to the chance that the machine has not halted by its step limit.

    >>> idle = nb.compile_program("write(0, read(0)); halt")
    >>> batch = nb.Batch([[1, 0]], expected=[[0, nb.UNSCORED]])
    >>> round(nb.get_backend("numpy").loss(idle, batch, nb.Loss("paper", epsilon=0.01)), 3)  # −log ε
    4.605
    """

    kind: LossKind = "mixture"
    guard: Guard = "add"
    epsilon: float = 1e-3
    overrun_cost: float = 0.0

    def __post_init__(self) -> None:
        if self.kind not in get_args(LossKind):
            raise unknown_name("loss", self.kind, get_args(LossKind))
        if self.guard not in get_args(Guard):
            raise unknown_name("guard", self.guard, get_args(Guard))
        if not 1e-30 <= self.epsilon < 1:
            raise InputError(f"The loss's epsilon must be at least 1e-30 and below 1, not {self.epsilon}.")
        if not 0 <= self.overrun_cost < np.inf:
            raise InputError(
                f"The loss's overrun_cost must be finite and at least 0, not {self.overrun_cost}."
            )

    def __call__(self, right: Array, scored: Array, halt_logits: Array, limits: Array) -> LossTerms:
        """`right` is q, the probability of each slot's right value: step × example × slot."""
        log_stop = log_stop_probabilities(halt_logits, limits)
        if self.kind == "expected":
            stop = np.exp(log_stop)
            logs, slopes = self._log((stop[:, :, None] * right).sum(axis=0), scored)
            losses = -logs.sum(axis=1)
            d_right = -stop[:, :, None] * slopes
            d_log_stop = (d_right * right).sum(axis=2)
        else:
            logs, slopes = self._log(right, scored)
            log_all_right = logs.sum(axis=2)
            if self.kind == "paper":
                step_weight = np.exp(log_stop)
                d_log_stop = -step_weight * log_all_right
                losses = d_log_stop.sum(axis=0)
            else:
                joint = log_stop + log_all_right
                losses = -np.logaddexp.reduce(joint, axis=0)
                step_weight = np.exp(joint + losses)
                d_log_stop = -step_weight
            d_right = -step_weight[:, :, None] * slopes
        overruns, d_overruns = overrun_probabilities(halt_logits, limits)
        d_halt_logits = log_stop_probabilities_vjp(halt_logits, limits, d_log_stop)
        return LossTerms(
            losses + self.overrun_cost * overruns, d_right, d_halt_logits + self.overrun_cost * d_overruns
        )

    def _log(self, values: Array, scored: Array) -> tuple[Array, Array]:
        """The guarded log and its slope, both 0 where a slot is not scored."""
        if self.guard == "add":
            # Rounding in a write can leave a chance a hair below zero, and epsilon may be smaller still.
            guarded, sloped = np.maximum(values, 0) + self.epsilon, scored
        else:
            guarded, sloped = np.maximum(values, self.epsilon), scored & (values > self.epsilon)
        return np.log(guarded) * scored, sloped / guarded


def wiring_entropy(machine: Machine, logits: Array) -> tuple[Array, Array]:
    """The summed entropy of every wire's softmax, and its gradient. `logits` is … × logit."""
    starts = [wire.start for wire in machine.wires]
    counts = [wire.stop - wire.start for wire in machine.wires]

    def over_wire(reduction: np.ufunc, values: Array) -> Array:
        return np.repeat(reduction.reduceat(values, starts, axis=-1), counts, axis=-1)

    shifted = logits[..., :-1] - over_wire(np.maximum, logits[..., :-1])
    log_weights = shifted - np.log(over_wire(np.add, np.exp(shifted)))
    weights = np.exp(log_weights)
    terms = -weights * log_weights
    gradient = np.zeros_like(logits)
    gradient[..., :-1] = terms - weights * over_wire(np.add, terms)
    return terms.sum(axis=-1), gradient
