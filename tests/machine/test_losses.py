import numpy as np

from nram_bench.machine.losses import Loss


def test_a_chance_rounded_below_zero_counts_as_zero():
    right, scored = np.full((1, 1, 1), -1e-9), np.ones((1, 1), bool)
    terms = Loss("paper", "add", 1e-30)(right, scored, np.zeros((1, 1)), np.array([1]))
    np.testing.assert_allclose(terms.losses, [-np.log(1e-30)])
