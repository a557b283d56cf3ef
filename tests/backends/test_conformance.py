"""Every built-in backend passes the checks that `nram-bench check` runs, in every dtype."""

import pytest

import nram_bench as nb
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


@pytest.mark.parametrize("name", [*BACKENDS, pytest.param("jax", marks=pytest.mark.needs("jax"))])
def test_fuzzy_mode_refuses_wide_words_by_name(name):
    backend, batch = nb.get_backend(name), nb.Batch([[1, 2]], modulus=nb.WIDE)
    model = nb.model_from_circuits(nb.Machine(1, [nb.get_gate("inc")]), [[0, 1, 0]])
    for call in (
        lambda: backend.output(model, batch),
        lambda: backend.loss(model, batch, nb.Loss()),
        lambda: backend.gradient(model, batch, nb.Loss()),
    ):
        with pytest.raises(nb.InputError, match="Wide words run in discrete mode only"):
            call()
