"""`torch:compile` passes the checks. It compiles for each machine and dtype, so these cases share one.

Building its C++ takes minutes. So by default PyTorch only traces the two graphs, and runs them as they are.
"""

import contextlib
from unittest import mock

import numpy as np
import pytest

import nram_bench as nb
from nram_bench.checks import assert_passed, check_backend
from nram_bench.checks.inputs import REPEATED, random_batch, random_model
from nram_bench.compile_time import pausing_with

pytestmark = pytest.mark.needs("torch")

MODEL = random_model(np.random.RandomState(0), "soft", REPEATED, nb.MLP((4,)), halt_bias=-1)
CASES = [
    "step/repeated",
    "step-gradient/repeated",
    "halting",
    "gradients/noise/alone",
    "gradients/37-examples",
    "clipping/with-noise",
    "override/mixed-limits",
    "long-run",
    pytest.param("large/output/m130-300-examples", marks=pytest.mark.full),
    pytest.param("large/gradient/m130-300-examples", marks=pytest.mark.full),
    "discrete/repeated",
]


@pytest.fixture(scope="module", params=["traced", pytest.param("built", marks=pytest.mark.full)])
def compiling(request):
    """Compiles the machine, and gives what happened meanwhile. Compiling it again is an error."""
    import torch

    from nram_torch.backend import _circuit

    events, compile_function = [], torch.compile

    def compile_as_asked(function, options, **others):
        events.append("compile")
        how = {"backend": "eager"} if request.param == "traced" else {"options": options}
        return compile_function(function, **how, **others)

    @contextlib.contextmanager
    def pause():
        events.append("pause")
        yield
        events.append("resume")

    _circuit.cache_clear()
    with mock.patch.object(torch, "compile", compile_as_asked):
        with pausing_with(pause):
            nb.get_backend("torch:compile").prepare(MODEL)
        with torch.compiler.set_stance("fail_on_recompile"):
            yield events
    _circuit.cache_clear()


def test_it_compiles_two_graphs_off_the_clock(compiling):
    assert compiling == ["pause", "compile", "compile", "resume"]


@pytest.mark.parametrize("case", CASES)
def test_the_compiled_mode_conforms(compiling, case):
    (result,) = check_backend("torch:compile", case, dtype="float32")
    assert_passed([result])
    assert (result.subject, result.cases > 0) == ("torch:compile", True)


@pytest.mark.parametrize(
    ("count", "modulus", "clip"), [(16, 8, 0), (9, 9, 0.05), (2, 2, 0), (1, 5, 0), (40, 33, 0.05)]
)
def test_the_graphs_serve_every_size_and_setting(compiling, count, modulus, clip):
    batch = random_batch(np.random.RandomState(0), REPEATED, count, modulus, steps=3)
    backend, job = nb.get_backend("torch:compile"), (MODEL, batch, nb.Loss(), nb.Settings(clip))
    wanted = nb.get_backend("torch").gradient(*job).weights
    np.testing.assert_allclose(backend.gradient(*job).weights, wanted, rtol=1e-4, atol=1e-5)
    output = nb.get_backend("numpy").output(MODEL, batch).slots()
    np.testing.assert_allclose(backend.output(MODEL, batch).slots(), output, atol=1e-5)
