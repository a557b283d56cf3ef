"""Judge from the training sizes whether a program will keep to the step limit on far larger inputs."""

from collections.abc import Sequence

import numpy as np

from nram_bench import Array
from nram_search.structured.pool import Case

_DOUBLINGS = 6
_LEAST_SIZES = 6
_SLACK = 2  # The projection is rough.
_REACH = 5  # How many times the largest size the worst steps are carried on to.


def outgrows_limit(cases: Sequence[Case], turns: Array) -> bool:
    """Whether the turns, carried on as they grow with the size, pass the limit carried on likewise."""
    sizes = np.array([case.size for case in cases])
    has_items = any(isinstance(value, str | list) for value in cases[0].example.inputs)
    if len(set(sizes)) < _LEAST_SIZES or not has_items:
        return False
    limits = np.array([case.step_limit for case in cases])
    return _project(sizes, turns) > _SLACK * _project(sizes, limits)


def has_limit_by_size(cases: Sequence[Case]) -> bool:
    """Whether the limit depends on the size alone, and there are sizes enough to tell how."""
    sizes = {case.size for case in cases}
    return len(sizes) >= _LEAST_SIZES and len({(case.size, case.step_limit) for case in cases}) == len(sizes)


def overtakes_limit(sizes: Array, worst_steps: Array, limits: Array) -> bool:
    """Whether the worst steps at each size, which may grow by the same power as the limit, will pass it."""
    return _carry_on(sizes, worst_steps) > _carry_on(sizes, limits)


def _carry_on(sizes: Array, counts: Array) -> float:
    from scipy.optimize import nnls  # It is slow to import, and `learn` does not need it.

    points = np.append(sizes, _REACH * sizes.max()).astype(float)
    terms = np.column_stack([np.ones(len(points)), np.log1p(points), points, points**2])
    factors, _ = nnls(terms[:-1], counts.astype(float))
    return float(terms[-1] @ factors)


def _project(sizes: Array, counts: Array) -> float:
    """Double the largest size a few times. Differences are used, since a constant term hides the growth."""
    known = np.unique(sizes)
    means = [np.mean(counts[sizes == size]) for size in known]
    quarter, half, whole = np.interp(known[-1] * np.array([0.25, 0.5, 1]), known, means)
    rise = max(whole - half, 0)
    # A whole power of the size, or else noise would be doubled up too.
    ratio = 2 ** round(np.log2(np.clip(rise / max(half - quarter, 0.5), 1, 8)))
    return whole + rise * sum(ratio**doubling for doubling in range(1, _DOUBLINGS + 1))
