"""How a plug-in tests itself. These need the package installed, with JAX and PyTorch."""

import pytest

import nram_bench
from nram_bench.checks import BACKEND_CHECKS, assert_passed, check_backend, check_plugin, check_task
from nram_example.controller import Lookup
from nram_example.gate import SQR
from nram_example.optimizer import RMSprop


@pytest.mark.parametrize("check", BACKEND_CHECKS)
def test_the_backend(check):
    assert_passed(check_backend("minijax", check))


def test_the_task():
    assert_passed(check_task("square"))


@pytest.mark.parametrize("plugin", [SQR, Lookup, RMSprop], ids=lambda plugin: plugin.name)
def test_the_other_parts(plugin):
    assert_passed(check_plugin(plugin))


@pytest.mark.parametrize(
    ("backend", "recipe"),
    [("numba", "default"), ("numba", "plugins"), ("torch", "plugins"), ("minijax", "plugins")],
)
def test_the_task_is_learned(backend, recipe):
    (result,) = nram_bench.run("square", backend, recipe, updates=6000)
    assert result.record.solved
