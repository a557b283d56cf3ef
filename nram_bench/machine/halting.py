"""When the fuzzy machine stops. Arrays are step × example, and `limits` holds each example's limit."""

import numpy as np

from nram_bench.machine.arrays import Array, sigmoid


def log_stop_probabilities(halt_logits: Array, limits: Array) -> Array:
    """log pₜ, and −inf past the limit. Log-sigmoids keep saturated halting finite."""
    step = np.arange(1, len(halt_logits) + 1)[:, None]
    log_stop = np.where(step < limits, -np.logaddexp(0, -halt_logits), 0)
    log_reach = np.zeros_like(halt_logits)
    log_reach[1:] = np.cumsum(-np.logaddexp(0, halt_logits[:-1]), axis=0)
    return np.where(step <= limits, log_reach + log_stop, -np.inf)


def log_stop_probabilities_vjp(halt_logits: Array, limits: Array, d_log_stop: Array) -> Array:
    step = np.arange(1, len(halt_logits) + 1)[:, None]
    d_later = np.zeros_like(d_log_stop)
    d_later[:-1] = np.cumsum(d_log_stop[:0:-1], axis=0)[::-1]
    halt = sigmoid(halt_logits)
    return np.where(step < limits, d_log_stop * (1 - halt) - d_later * halt, 0)


def overrun_probabilities(halt_logits: Array, limits: Array) -> tuple[Array, Array]:
    """Each example's chance of not halting in any step up to its limit, and the gradient of that."""
    within = np.arange(len(halt_logits))[:, None] < limits
    overruns = np.exp(-np.where(within, np.logaddexp(0, halt_logits), 0).sum(axis=0))
    return overruns, np.where(within, -overruns * sigmoid(halt_logits), 0)
