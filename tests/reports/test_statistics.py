"""The intervals and tests, against SciPy, published values and their own promises."""

import numpy as np
import pytest
from scipy.stats import binomtest

from nram_bench.reports import statistics
from nram_bench.reports.table import Cell, per_success, percent, rate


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


def test_the_cost_interval_covers_the_true_ratio_about_as_often_as_it_says():
    rng = np.random.RandomState(1)
    covered = 0
    for _ in range(100):
        own = rng.exponential(2, 60), (rng.rand(60) < 0.5) * 1.0  # 4 per success.
        base = rng.exponential(1, 60), (rng.rand(60) < 0.75) * 1.0  # 4/3 per success.
        _, (low, high) = statistics.cost_ratio(*own, *base)
        covered += low <= 3 <= high
    assert 88 <= covered <= 99


def test_one_success_leaves_the_cost_ratio_unbounded():
    costs, one = np.ones(10), np.eye(10)[0]
    assert statistics.cost_ratio(costs, one, costs, one) == (1, (0, np.inf))


def test_a_few_runs_get_no_cost_interval():
    assert statistics.cost_ratio(np.full(2, 6.0), np.ones(2), np.full(9, 2.0), np.ones(9)) == (3, None)


def test_cells_never_round_to_a_better_result():
    assert [percent(share).text for share in (0, 1e-7, 0.0034, 0.256, 1, None)] == [
        *("0", "<0.01%", "0.34%", "25.6%", "100%", "–")
    ]
    assert rate(999, 1000) == Cell("999 of 1,000", "99.44–99.98%")
    assert per_success(3600, 0).text == "> 3,600"
