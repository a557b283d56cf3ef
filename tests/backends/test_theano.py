"""What is particular to Theano and PyTensor. Their conformance is tested with every other backend's."""

import functools
import os
import subprocess
import sys

import numpy as np
import pytest

from nram_bench.checks.differences import Slopes, differences
from nram_bench.machine.batch import Batch
from nram_bench.machine.controllers import MLP
from nram_bench.machine.gates import ONE, READ, SUB, WRITE
from nram_bench.machine.layout import Machine
from nram_bench.machine.losses import Loss
from nram_bench.machine.model import Model, weight_count
from nram_bench.machine.optimizers import Adam
from nram_bench.registry import Registry
from nram_theano.library import load

each_library = pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.needs(name)) for name in ("pytensor", "theano")]
)

# Each dtype compiles its own C, so these are the ones that test_conformance.py uses by default.
DTYPES = {"pytensor": "float32", "theano": "float64"}


def blank(machine):
    return Model(machine, MLP(), np.zeros(weight_count(machine, MLP())))


def python(code, **variables):
    environment = {key: value for key, value in os.environ.items() if not key.endswith("_FLAGS")}
    done = subprocess.run(
        [sys.executable, "-c", code], env=environment | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@each_library
def test_training_compiles_nothing_after_prepare(name, monkeypatch):
    backend, model = Registry().backend(name, dtype=DTYPES[name]), blank(Machine(4))
    backend.prepare(model)
    monkeypatch.setattr(load(name).module, "function", None)
    for count, modulus in [(1, 2), (5, 7), (16, 16)]:
        batch = Batch(np.zeros((count, modulus), int), np.ones((count, modulus), int), 2)
        gradient, rule = backend.gradient(model, batch, Loss()), backend.optimizer(Adam(0.1))
        assert gradient.loss == pytest.approx(
            Registry().backend("numpy").loss(model, batch, Loss()), rel=1e-5
        )
        assert rule.update(model.weights, gradient.weights, rule.init(model.weights))[0].any()


@each_library
@pytest.mark.parametrize("gates", [(READ, SUB), (WRITE, READ), (ONE,)])
def test_the_memorys_gradient_includes_reads_that_no_write_follows(name, gates):
    machine, rng = Machine(2, gates), np.random.RandomState(0)
    model = Model(machine, MLP(), rng.standard_normal(weight_count(machine, MLP())))
    batch = Batch(*rng.randint(4, size=(2, 3, 4)), 3)
    gradient = Registry().backend(name, dtype=DTYPES[name]).gradient(model, batch, Loss())

    def measure_losses(offsets):
        moved = (model.with_weights(model.weights + offset) for offset in offsets)
        return np.array([Registry().backend("numpy").loss(each, batch, Loss()) for each in moved])

    slopes = Slopes(name, functools.partial(differences, measure_losses), model.tensors())
    for comparison in slopes.compare(gradient.weights, DTYPES[name], stages=12):
        assert comparison.measure()[1] is None


@each_library
@pytest.mark.parametrize(("option", "variable"), [("base_compiledir", False), ("compiledir", True)])
def test_the_librarys_own_file_chooses_the_compile_folder(name, option, variable, tmp_path):
    settings = tmp_path / ("elsewhere" if variable else f".{name}rc")
    settings.write_text(f"[global]\n{option} = {tmp_path / 'scratch'}\n")
    # Without a compiler the import builds nothing.
    code = f"from nram_theano.library import _import; print(_import({name!r}).config.compiledir)"
    variables = {
        f"{name.upper()}_FLAGS": "cxx=",
        **({f"{name.upper()}RC": str(settings)} if variable else {}),
    }
    assert python(code, HOME=str(tmp_path), **variables).startswith(str(tmp_path / "scratch"))


@each_library
def test_a_missing_compiler_is_named_before_any_run(name, tmp_path):
    code = f"""
from nram_bench.errors import InputError
from nram_bench.registry import Registry
try:
    Registry().backend({name!r})
except InputError as error:
    print(error)
"""
    assert "needs a C++ compiler" in python(code, PATH=str(tmp_path), HOME=str(tmp_path))


@pytest.mark.parametrize("name", ["pytensor", "theano"])
def test_a_missing_library_names_its_extra(name):
    code = f"""
import sys
sys.modules[{name!r}] = None
from nram_bench.registry import NotInstalledError, Registry
try:
    Registry().backend({name!r})
except NotInstalledError as error:
    print(error)
"""
    assert f"[{name}]" in python(code)


def test_workers_get_a_folder_each_and_later_ones_reuse_them(tmp_path):
    from nram_theano.library import claim_folder

    code = f"import pathlib, nram_theano.library as l; print(l.claim_folder(pathlib.Path({str(tmp_path)!r})))"
    first = python(code)
    assert str(claim_folder(tmp_path)) == first
    second = python(code)
    assert second != first
    assert python(code) == second
