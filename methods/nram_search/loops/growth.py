"""Spots a right program whose steps grow faster than the limit, and so would fail at larger sizes."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from nram_bench import Array
from nram_search.loops.engine.annealing import Annealer
from nram_search.loops.engine.blocks import Blocks, count_examples
from nram_search.loops.engine.execution import Goal
from nram_search.loops.engine.program import Program

_FORESIGHT = 10  # Times the largest size.
_STANDARD_ERRORS = 2
_LEAST_STANDARD_ERROR = 0.05  # No mean is quite a polynomial.
_MOST_PROBES = 128
_SLOWEST_ONE_IN = 4


class Forecast(NamedTuple):
    """Bounds on the share of the step limit that a program will need at a far larger size."""

    least: float
    most: float


def forecast_steps(steps: Array, sizes: Sequence[int], limit: Callable[[int], int]) -> Forecast:
    """Fit the slowest examples' steps with a polynomial of one degree more than the limit's, and look ahead.

    `steps` has equally many examples of each size, in order. Too few sizes forecast nothing.
    """
    far = _FORESIGHT * sizes[-1]
    degree = round(math.log2(limit(2 * far) / limit(far))) + 1
    if len(sizes) < degree + 3:
        return Forecast(0.0, 0.0)
    by_size = np.sort(steps.reshape(len(sizes), -1))
    count = by_size.shape[1] // _SLOWEST_ONE_IN
    slowest = by_size[:, -count:]
    errors = np.maximum(slowest.std(axis=1) / math.sqrt(count), _LEAST_STANDARD_ERROR)
    coefficients, covariance = np.polyfit(sizes, slowest.mean(axis=1), degree, w=1 / errors, cov="unscaled")
    powers = np.vander([float(far)], degree + 1)[0]
    estimate = powers @ coefficients
    margin = _STANDARD_ERRORS * math.sqrt(powers @ covariance @ powers)
    return Forecast((estimate - margin) / limit(far), (estimate + margin) / limit(far))


def count_steps_needed(annealer: Annealer, program: Program, blocks: Blocks) -> Array:
    """Find, for each example, the last step after which its answer is wrong."""
    needed = np.zeros(count_examples(blocks))
    longest = int(blocks.steps.max())
    for steps in range(1, longest, 1 + longest // _MOST_PROBES):
        cut_short = blocks._replace(steps=np.minimum(blocks.steps, steps))
        failing = annealer.measure(program, cut_short, Goal(0.0, clean=False)).failing
        if len(failing) == 0:
            break
        needed[failing] = steps
    return needed
