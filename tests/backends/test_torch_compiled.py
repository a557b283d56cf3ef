"""`torch:compile` passes the checks. It compiles for each machine and dtype, so these cases share one.

Building its C++ takes minutes. So by default PyTorch only traces the two graphs, and runs them as they are.
"""

import contextlib

import pytest

from nram_bench.checks import assert_passed, check_backend
from nram_bench.compile_time import pausing_with

pytestmark = pytest.mark.needs("torch")

CASES = [
    "step/repeated",
    "step-gradient/repeated",
    "halting",
    "gradients/noise/alone",
    "gradients/37-examples",
    "clipping/with-noise",
    "override/mixed-limits",
    "long-run",
    "large/output/m130-300-examples",
    "large/gradient/m130-300-examples",
    "discrete/repeated",
]


def assert_conforms(case):
    (result,) = check_backend("torch:compile", case, dtype="float32")
    assert_passed([result])
    assert (result.subject, result.cases > 0) == ("torch:compile", True)


@pytest.mark.full
@pytest.mark.parametrize("case", CASES)
def test_the_compiled_mode_conforms(case):
    assert_conforms(case)


def test_two_traced_graphs_serve_every_size_and_are_made_off_the_clock(monkeypatch, request):
    import torch

    from nram_torch.backend import _circuit

    events = []

    def keep_graph(graph, inputs):
        events.append("graph")
        return graph

    @contextlib.contextmanager
    def pause():
        events.append("pause")
        yield
        events.append("resume")

    real = torch.compile
    monkeypatch.setattr(torch, "compile", lambda f, options, **rest: real(f, backend=keep_graph, **rest))
    _circuit.cache_clear()
    request.addfinalizer(_circuit.cache_clear)
    with pausing_with(pause):
        for case in CASES:
            if not case.startswith("large"):  # Unfused, these would take gigabytes.
                assert_conforms(case)
    assert events == ["pause", "graph", "graph", "resume"]
