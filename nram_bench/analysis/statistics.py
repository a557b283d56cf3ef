"""The intervals and tests behind the tables. Every interval is at 95%."""

import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from nram_bench.machine import Array

ALPHA = 0.05
LEAST_RUNS = 5  # Fewer show too little of a cost's spread.
_Z = NormalDist().inv_cdf(1 - ALPHA / 2)

Interval = tuple[float, float]


def wilson(successes: int, runs: int) -> Interval:
    """Written out, because importing scipy.stats would add half a second to every `run`."""
    centre = (successes + _Z**2 / 2) / (runs + _Z**2)
    half = _Z / (runs + _Z**2) * math.sqrt(successes * (runs - successes) / runs + _Z**2 / 4)
    return (centre - half if successes else 0.0), (centre + half if successes < runs else 1.0)


def newcombe(successes: int, runs: int, base_successes: int, base_runs: int) -> Interval:
    """Newcombe's hybrid score interval for the first rate minus the second."""
    rate, base = successes / runs, base_successes / base_runs
    (low, high), (base_low, base_high) = wilson(successes, runs), wilson(base_successes, base_runs)
    return (
        rate - base - math.hypot(rate - low, base_high - base),
        rate - base + math.hypot(high - rate, base - base_low),
    )


def fisher(successes: int, runs: int, base_successes: int, base_runs: int) -> float:
    """The two-sided p-value of Fisher's exact test."""
    from scipy.stats import fisher_exact

    counts = [[successes, runs - successes], [base_successes, base_runs - base_successes]]
    return float(fisher_exact(counts).pvalue)


def holm(p_values: Sequence[float]) -> list[float]:
    """The p-values after Holm's correction for their number."""
    corrected, largest = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(np.argsort(p_values)):
        largest = corrected[index] = min(1.0, max(largest, (len(p_values) - rank) * p_values[index]))
    return corrected


def cost_ratio(own: Array, base: Array) -> tuple[float, Interval | None]:
    """The ratio of two costs per success. Each side has a row (cost, success) for every run.

    The interval is Student's on the logarithm, with the smaller side's degrees of freedom.
    """
    from scipy.stats import t

    cost, successes = own.sum(axis=0) / base.sum(axis=0)
    ratio, runs = cost / successes, min(len(own), len(base))
    if runs < LEAST_RUNS:
        return ratio, None
    factor = math.exp(t.ppf(1 - ALPHA / 2, runs - 1) * math.sqrt(_log_variance(own) + _log_variance(base)))
    return ratio, (ratio / factor, ratio * factor)


def _log_variance(runs: Array) -> float:
    """Of the log of the cost per success, by the delta method. Runs that are all alike leave a floor."""
    cost_shares, success_shares = (runs / runs.sum(axis=0)).T
    return max(len(runs) * np.var(cost_shares - success_shares, ddof=1), len(runs) ** -2)
