"""The backends side by side, on each operation."""

import pytest

pytestmark = pytest.mark.benchmark(max_time=0.3, min_rounds=5)
short = pytest.mark.short

SIZES = [pytest.param(10, marks=short), pytest.param(32, marks=short), 64, 128]
STEPS_WHEN_SCALING = 10


def skip_if_same_as_eager(backend):
    if backend.mode == "compile":
        pytest.skip("only the circuit step is compiled")


@pytest.mark.parametrize("gate", ["read", "write", "add", "sub", "lt", "min"])
@pytest.mark.parametrize("size", [10, pytest.param(32, marks=short), 64, 128])
def test_gate(measure, headline, backend, size, gate):
    skip_if_same_as_eager(backend)
    measure(f"gate:{gate}", headline(size, steps=1), backend)


@pytest.mark.parametrize("size", SIZES)
def test_step(measure, headline, backend, size):
    measure("step", headline(size, steps=1), backend)


@pytest.mark.parametrize("size", SIZES)
def test_forward(measure, headline, backend, size):
    measure("forward", headline(size, steps=min(size, 32)), backend)


@short
@pytest.mark.benchmark(max_time=1)
@pytest.mark.parametrize("trained", [False, True], ids=["random", "trained"])
@pytest.mark.parametrize("size", [10, 32])
def test_gradient(measure, headline, backend, size, trained):
    measure("gradient", headline(size, trained=trained), backend)


@pytest.mark.parametrize("size", [pytest.param(32, marks=short), pytest.param(64, marks=short), 128])
def test_gradient_by_memory_size(measure, headline, backend, size):
    measure("gradient", headline(size, steps=STEPS_WHEN_SCALING), backend)


@pytest.mark.parametrize("steps", [3, 32, 100])
def test_gradient_by_steps(measure, headline, backend, steps):
    measure("gradient", headline(10, steps=steps), backend)


@pytest.mark.parametrize("batch", [16, 256])
@pytest.mark.parametrize("size", [pytest.param(10, marks=short), 32])
def test_gradient_by_batch(measure, headline, backend, size, batch):
    measure("gradient", headline(size, batch=batch), backend)


@pytest.mark.parametrize("controller", ["rnn", "lstm"])
@pytest.mark.parametrize("size", [pytest.param(10, marks=short), 32])
def test_gradient_by_controller(measure, headline, backend, size, controller):
    measure("gradient", headline(size, controller=controller), backend)


@short
def test_optimizer(measure, headline, backend):
    skip_if_same_as_eager(backend)
    measure("optimizer", headline(10), backend)


@short
@pytest.mark.parametrize("size", [10, 32])
def test_update(measure, headline, backend, size):
    measure("update", headline(size), backend)
