"""The `jax` backend."""

import os
import subprocess
import sys

import numpy as np
import pytest

from nram_bench import MLP, Batch, Machine, Model
from nram_bench.backend import Settings
from nram_bench.checks import assert_passed, check_backend
from nram_bench.checks.inputs import CONSTANT, TABLE_GATES
from nram_bench.errors import InputError
from nram_bench.machine.gates import BUILT_IN_GATES, READ, SUB, WRITE
from nram_bench.machine.losses import Loss
from nram_bench.machine.model import weight_count
from nram_bench.registry import Registry

MACHINE = Machine(2, (READ, SUB, WRITE))
MODEL = Model(MACHINE, MLP(), np.random.RandomState(0).standard_normal(weight_count(MACHINE, MLP())))
REFERENCE = Registry().backend("numpy")
needs_jax = pytest.mark.needs("jax")


def random_batch(count, modulus, steps):
    return Batch(*np.random.RandomState(1).randint(modulus, size=(2, count, modulus)), steps)


def forget_what_is_in_memory():
    from nram_jax.backend import _executables

    _executables.cache_clear()


def read_afresh():
    forget_what_is_in_memory()
    return Registry().backend("jax").gate(READ, [np.eye(2)], np.arange(8).reshape(2, 2, 2))[0]


@pytest.fixture
def cache(tmp_path, monkeypatch):
    forget_what_is_in_memory()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "nram-bench" / "jax"


@needs_jax
@pytest.mark.parametrize(
    ("dtype", "case"),
    [
        ("float32", "halting"),
        ("float32", "discrete/repeated"),
        ("float32", "long-run/gradient"),
        *(
            ("float64", f"gradients/{case}")
            for case in ("paper/add", "paper/max", "expected/add", "saturated")
        ),
        ("float64", "gradients/plugin-gates"),
        ("float64", "override/clipping/with-noise"),
        pytest.param("float32", "gates", marks=pytest.mark.full),
        pytest.param("float32", "losses/noise/alone", marks=pytest.mark.full),
        pytest.param("float32", "gradients/no-memory", marks=pytest.mark.full),
        pytest.param("float32", "large/gradient/many-gates-300-examples", marks=pytest.mark.full),
        pytest.param("float64", "clipping/lstm", marks=pytest.mark.full),
    ],
)
def test_it_conforms(dtype, case):
    """Each machine, controller and size takes seconds to compile, so these cases share a few."""
    (result,) = check_backend("jax", case, dtype=dtype)
    assert_passed([result])
    assert result.cases


@needs_jax
@pytest.mark.parametrize("gate", [*BUILT_IN_GATES, CONSTANT, *TABLE_GATES], ids=lambda gate: gate.name)
def test_each_gate_conforms_at_the_sizes_that_share_their_padding(gate):
    for case in ("soft-m3", "soft-m7", "nearly-sharp-m7", "sharp-m7"):
        assert_passed(check_backend("jax", f"gates/{gate.name}/{case}", dtype="float32"))


@needs_jax
def test_a_curriculum_shares_one_compiled_function_whatever_the_callers_settings(cache):
    import jax

    before = dict(jax.config.values)
    backend = Registry().backend("jax", dtype="float64")
    for size in range(2, 13):
        batch = random_batch(size, size, 2 * size)
        noise = np.random.RandomState(2).standard_normal((2 * size, MACHINE.logits - 1, size))
        loss = Loss(("paper", "expected", "mixture")[size % 3], ("add", "max")[size % 2], 0.1 / size)
        job = MODEL, batch, loss, Settings(size % 2, size % 4 / 100, noise if size % 5 else None)
        with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
            gradient = backend.gradient(*job)
        assert gradient.loss == pytest.approx(REFERENCE.loss(*job), rel=1e-11)
        assert gradient.weights.dtype == np.float64
    assert len(list(cache.iterdir())) == 1
    assert dict(jax.config.values) == before
    assert jax.numpy.ones(1).dtype == np.float32


@needs_jax
def test_the_unrolled_circuit_that_a_gpu_runs_conforms(monkeypatch):
    from nram_jax import JaxBackend
    from nram_jax.circuit import Circuit

    monkeypatch.setattr(JaxBackend, "_circuit", lambda self, machine: Circuit(machine, unroll=True))
    assert_passed(check_backend("jax", "step-gradient/repeated/soft-m7", dtype="float64"))


@needs_jax
def test_what_is_on_disk_is_not_compiled_again(cache, monkeypatch):
    first = read_afresh()
    monkeypatch.setattr("jax.jit", None)
    np.testing.assert_array_equal(read_afresh(), first)


@needs_jax
def test_a_damaged_or_unwritable_cache_changes_no_result(cache, monkeypatch):
    first = read_afresh()
    (file,) = cache.iterdir()
    damaged = bytearray(file.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    file.write_bytes(damaged)
    np.testing.assert_array_equal(read_afresh(), first)
    assert file.read_bytes() != damaged
    monkeypatch.setenv("XDG_CACHE_HOME", str(file))
    np.testing.assert_array_equal(read_afresh(), first)


@needs_jax
def test_the_backend_has_as_many_threads_as_it_is_given():
    import psutil

    from nram_jax.runtime import find_device

    def threads_started(count):
        before = psutil.Process().num_threads()
        Registry().backend("jax", threads=count).gate(READ, [np.eye(2)], np.ones((2, 2, 2)))
        return psutil.Process().num_threads() - before

    find_device("cpu", 1)
    threads_started(5)
    assert threads_started(9) >= threads_started(6) + 3


@needs_jax
@pytest.mark.parametrize("device", ["abacus", "cuda:99", "cuda:-1", "", "cpu:x"])
def test_a_device_that_is_absent_is_refused(device):
    with pytest.raises(InputError, match=r"cannot use device .*Use cpu"):
        Registry().backend("jax", device=device)


@needs_jax
@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize(("variable", "preallocates"), [(None, False), ("true", True)])
def test_a_gpus_memory_is_taken_as_needed_unless_the_user_says_otherwise(
    monkeypatch, device, variable, preallocates
):
    from jaxlib.xla_client import generate_pjrt_gpu_plugin_options

    from nram_jax.runtime import find_device

    def start_platforms(platform=None):  # The first call starts them all, with these options for a GPU.
        options.append(generate_pjrt_gpu_plugin_options())
        return ["a device"]

    options = []
    monkeypatch.setattr("jax.devices", start_platforms)
    monkeypatch.delenv("XLA_PYTHON_CLIENT_PREALLOCATE", raising=False)
    if variable:
        monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", variable)
    find_device.__wrapped__(device, 1)
    assert options[0]["preallocate"] == preallocates
    assert os.environ.get("XLA_PYTHON_CLIENT_PREALLOCATE") == variable


@needs_jax
def test_running_out_of_memory_is_a_memory_error():
    import jax

    from nram_jax.runtime import computing

    with pytest.raises(MemoryError), computing(np.dtype("float32")):
        jax.numpy.zeros((2**28, 2**28)).block_until_ready()


def test_a_missing_library_names_its_extra():
    code = "import sys; sys.modules['jax'] = None; import nram_bench; nram_bench.run('access', 'jax')"
    assert "[jax]" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
