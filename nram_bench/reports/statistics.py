"""The intervals and tests behind the tables. Every interval is at 95%."""

import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from nram_bench.machine.arrays import Array

ALPHA = 0.05
RESAMPLES = 2_000
LEAST_RUNS_TO_RESAMPLE = 5  # With fewer, the bootstrap sees too little of the spread and looks sure.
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


def cost_ratio(
    costs: Array, successes: Array, base_costs: Array, base_successes: Array
) -> tuple[float, Interval | None]:
    """The ratio of two costs per success, with a percentile bootstrap over each side's runs."""
    rng = np.random.RandomState(0)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = float((costs.sum() / successes.sum()) / (base_costs.sum() / base_successes.sum()))
        if min(len(costs), len(base_costs)) < LEAST_RUNS_TO_RESAMPLE:
            return ratio, None
        ratios = _resampled(rng, costs, successes) / _resampled(rng, base_costs, base_successes)
    # A resample with no success on either side could mean anything, so it counts in both tails.
    low = np.quantile(np.where(np.isnan(ratios), 0, ratios), ALPHA / 2, method="lower")
    high = np.quantile(np.where(np.isnan(ratios), np.inf, ratios), 1 - ALPHA / 2, method="higher")
    return ratio, (float(low), float(high))


def _resampled(rng: np.random.RandomState, costs: Array, successes: Array) -> Array:
    blocks = 20  # Keeps the indices small for thousands of runs.
    draws = (rng.randint(len(costs), size=(RESAMPLES // blocks, len(costs))) for _ in range(blocks))
    return np.concatenate([costs[draw].sum(axis=1) / successes[draw].sum(axis=1) for draw in draws])
