"""Every built-in backend passes the checks that `nram-bench check` runs. test_jax.py has JAX's."""

import pytest

import nram_bench as nb
from nram_bench.checks import BACKEND_CHECKS, assert_passed, check_backend

BACKENDS = ("numpy", "numba", "torch", "pytensor", "theano")
DTYPES = ("float32", "float64")
# The reference is forward only, and is what a step is compared with.
NOT_FOR_THE_REFERENCE = {"step", "step-gradient", "gradients", "clipping", "trajectory", "override"}


def mark(backend):
    return [] if backend in ("numpy", "numba") else [pytest.mark.needs(backend)]


def is_long(backend, dtype, check):
    """PyTensor and Theano share their source and compile C for each dtype, so by default each takes one."""
    if backend in ("pytensor", "theano"):
        return dtype != ("float32" if backend == "pytensor" else "float64")
    return backend == "torch" and dtype == "float64" and check in ("large", "long-run")


def list_cases():
    for backend in BACKENDS:
        for dtype in ["float64"] if backend == "numpy" else DTYPES:
            for check in BACKEND_CHECKS:
                long = [pytest.mark.full] if is_long(backend, dtype, check) else []
                yield pytest.param(backend, dtype, check, marks=mark(backend) + long)


@pytest.mark.parametrize(("backend", "dtype", "check"), list(list_cases()))
def test_the_backend_conforms(backend, dtype, check):
    (result,) = check_backend(backend, check, dtype=dtype)
    assert_passed([result])
    left_out = (backend == "numpy" and check in NOT_FOR_THE_REFERENCE) or (check, dtype) == (
        "trajectory",
        "float32",
    )
    assert bool(result.cases) != left_out


@pytest.mark.parametrize("name", [pytest.param(name, marks=mark(name)) for name in (*BACKENDS, "jax")])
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


@pytest.mark.parametrize("name", [pytest.param(name, marks=mark(name)) for name in ("numba", "torch", "jax")])
def test_a_subclass_of_the_loss_is_the_one_that_is_differentiated(name):
    class Doubled(nb.Loss):
        def __call__(self, *arguments):
            terms = super().__call__(*arguments)
            return type(terms)(*(2 * term for term in terms))

    backend = nb.get_backend(name)
    batch = nb.Batch([[1, 2, 0]], expected=[[2, 2, 0]], steps=1)
    model = nb.compile_program("write(0, 0)")
    plain = backend.loss(model, batch, nb.Loss())
    assert plain > 1
    assert backend.gradient(model, batch, Doubled()).loss == pytest.approx(2 * plain, rel=1e-4)
