"""Every built-in backend passes the checks that `nram-bench check` runs, in every dtype."""

import pytest

from nram_bench.checks import BACKEND_CHECKS, assert_passed, check_backend

BACKENDS = [
    "numpy",
    "numba",
    *(pytest.param(n, marks=pytest.mark.needs(n)) for n in ("torch", "pytensor", "theano")),
]
# The reference is forward only, and is what a step is compared with.
NOT_FOR_THE_REFERENCE = {"step", "step-gradient", "gradients", "clipping", "trajectory", "override"}


@pytest.mark.parametrize("check", BACKEND_CHECKS)
@pytest.mark.parametrize("backend", BACKENDS)
def test_the_backend_conforms(backend, check):
    results = check_backend(backend, check)
    assert_passed(results)
    applies = backend != "numpy" or check not in NOT_FOR_THE_REFERENCE
    assert any(result.cases for result in results) == applies
