"""The losses. Arrays are step × slot × example, or lack an axis of those."""

from typing import NamedTuple, get_args

import jax
import jax.numpy as jnp
from jax import Array as Tensor

from nram_bench.machine.losses import LossKind

KINDS = get_args(LossKind)


class LossChoice(NamedTuple):
    """A `Loss` as numbers, so that no choice of it compiles anything."""

    kind: int  # Its place in KINDS.
    adds: bool  # Whether the guard adds ε.
    epsilon: float
    overrun_cost: float


def total(choice: LossChoice, right: Tensor, halt_logits: Tensor, scored: Tensor, limits: Tensor) -> Tensor:
    """The examples' losses, summed. `right` is the probability of each slot's right value.

    An example whose limit is 0 is padding.
    """
    step = jnp.arange(1, len(right) + 1)[:, None]
    going = jax.nn.log_sigmoid(-halt_logits)
    log_reach = jnp.cumsum(jnp.pad(going[:-1], ((1, 0), (0, 0))), axis=0)
    log_stop = log_reach + jnp.where(step < limits, jax.nn.log_sigmoid(halt_logits), 0)
    log_stop = jnp.where(step <= jnp.maximum(limits, 1), log_stop, -jnp.inf)

    def log_all(chances: Tensor) -> Tensor:
        # Rounding in a write can leave a chance a hair below zero. The slope there is the slope at zero.
        added = chances - jax.lax.stop_gradient(jnp.minimum(chances, 0)) + choice.epsilon
        floored = jnp.where(chances > choice.epsilon, chances, choice.epsilon)
        return jnp.where(scored, jnp.log(jnp.where(choice.adds, added, floored)), 0).sum(axis=-2)

    stop, log_right = jnp.exp(log_stop), log_all(right)
    log_likelihoods = {
        "paper": (stop * log_right).sum(axis=0),
        "expected": log_all((stop[:, None] * right).sum(axis=0)),
        "mixture": jax.nn.logsumexp(log_stop + log_right, axis=0),
    }
    chosen = jnp.stack([log_likelihoods[kind] for kind in KINDS])[choice.kind]
    overruns = jnp.exp(jnp.where(step <= limits, going, 0).sum(axis=0))
    return jnp.where(limits > 0, choice.overrun_cost * overruns - chosen, 0).sum()
