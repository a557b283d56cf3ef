"""The intervals and tests, against SciPy, published values and their own promises."""

import numpy as np
import pytest
from scipy.stats import binomtest

from nram_bench.analysis import statistics
from nram_bench.reports.cells import format_percent, format_rate
from nram_bench.reports.table import Cell


@pytest.mark.parametrize(("successes", "runs"), [(0, 1), (1, 1), (0, 10), (9, 10), (22, 100), (1000, 1000)])
def test_wilson_agrees_with_scipy(successes, runs):
    expected = binomtest(successes, runs).proportion_ci(method="wilson")
    assert statistics.wilson(successes, runs) == pytest.approx(tuple(expected), abs=1e-12)


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ((56, 70, 48, 80), (0.0524, 0.3339)),
        ((9, 10, 3, 10), (0.1705, 0.8090)),
        ((0, 10, 0, 20), (-0.1611, 0.2775)),
    ],
)
def test_newcombe_gives_the_known_intervals(counts, expected):
    assert statistics.newcombe(*counts) == pytest.approx(expected, abs=1e-4)


def test_fisher_is_two_sided():
    assert statistics.fisher(3, 3, 0, 3) == pytest.approx(2 / 20)


def test_holm_steps_down_and_never_falls():
    assert statistics.holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])
    assert statistics.holm([0.7, 0.6]) == [1, 1]


def timed_out(rng, count, budget):
    """Exponential costs with a mean of 1, where a run fails at the budget. The cost per success stays 1."""
    costs = rng.exponential(1, count)
    return np.column_stack([costs.clip(max=budget), costs < budget])


@pytest.mark.parametrize(
    ("counts", "budget", "most"),
    [((5, 5), np.inf, 0.98), ((5, 30), np.inf, 0.98), ((40, 40), np.inf, 0.965), ((20, 20), 1, 0.98)],
)
def test_the_cost_interval_covers_the_true_ratio_as_often_as_it_says(counts, budget, most):
    rng = np.random.RandomState(1)
    intervals = [
        statistics.cost_ratio(timed_out(rng, counts[0], budget) * (3, 1), timed_out(rng, counts[1], budget))[
            1
        ]
        for _ in range(1500)
    ]
    assert 0.935 <= np.mean([low <= 3 <= high for low, high in intervals]) <= most


def test_the_cost_interval_is_students_on_the_logarithm():
    own = np.column_stack([[1, 2, 3, 4, 10], np.ones(5)])  # The mean is 4, with a variance of 2.5.
    base = np.column_stack([np.ones(10), np.arange(10) < 5])  # The rate is 0.5, with a variance of 0.25 / 9.
    factor = np.exp(2.776445 * np.sqrt(2.5 / 4**2 + 0.25 / 9 / 0.5**2))
    ratio, interval = statistics.cost_ratio(own, base)
    assert (ratio, *interval) == pytest.approx((2, 2 / factor, 2 * factor))


def test_runs_that_all_cost_the_same_do_not_make_the_ratio_certain():
    _, (low, high) = statistics.cost_ratio(np.ones((5, 2)), np.ones((5, 2)))
    assert low < 0.8 < 1.25 < high


def test_fewer_than_five_runs_get_no_cost_interval():
    assert statistics.cost_ratio(np.full((4, 2), (3.0, 1)), np.ones((9, 2))) == (3, None)


def test_cells_never_round_to_a_better_result():
    assert [format_percent(share).text for share in (0, 1e-7, 0.0034, 0.256, 1, None)] == [
        *("0", "<0.01%", "0.34%", "25.6%", "100%", "–")
    ]
    assert format_rate(999, 1000) == Cell("999 of 1,000", "99.44–99.98%")
