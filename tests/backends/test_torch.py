"""What is particular to PyTorch. Its conformance is tested with every other backend's."""

import re
import sys

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from nram_bench.errors import InputError
from nram_bench.machine.batch import Batch
from nram_bench.machine.controllers import LSTM, MLP
from nram_bench.machine.discrete import run_discrete
from nram_bench.machine.gates import ADD, LT, READ, WRITE
from nram_bench.machine.layout import Machine
from nram_bench.machine.losses import Loss
from nram_bench.machine.model import Model, weight_count
from nram_bench.machine.model_file import model_to_bytes
from nram_bench.registry import Registry

pytestmark = pytest.mark.needs("torch")
MACHINE = Machine(2, (READ, ADD, LT, WRITE))
REFERENCE = Registry().backend("numpy")


@pytest.fixture
def torch():
    import torch

    return torch


@pytest.fixture
def backend():
    return Registry().backend("torch", dtype="float64")


@pytest.fixture(params=["stateless", "recurrent"])
def module_controller(request, torch):
    from nram_torch import ModuleController

    class Normed(ModuleController):
        name = "normed"

        def module(self, inputs, outputs):
            nn, (width,) = torch.nn, self.hidden
            layers = nn.Linear(inputs, width), nn.LayerNorm(width), nn.Dropout(), nn.Linear(width, outputs)
            return nn.Sequential(*layers)

    class Network(torch.nn.Module):
        def __init__(self, inputs, width, outputs):
            super().__init__()
            self.cell, self.output = torch.nn.GRUCell(inputs, width), torch.nn.Linear(width, outputs)

        def forward(self, inputs, carry):
            carry = self.cell(inputs, carry)
            return self.output(carry), carry

    class GRU(ModuleController):
        name = "gru"
        carry_size = 5

        def module(self, inputs, outputs):
            return Network(inputs, self.carry_size, outputs)

    return Normed((5,)) if request.param == "stateless" else GRU()


def random_model(controller, machine=MACHINE):
    weights = np.random.RandomState(0).standard_normal(weight_count(machine, controller))
    return Model(machine, controller, weights)


def random_batch(count=4, modulus=5):
    start, expected = np.random.RandomState(1).randint(modulus, size=(2, count, modulus))
    return Batch(start, expected, 3 - np.arange(count) % 2)


def assert_true_gradient(gradient, model, batch):
    direction = np.random.RandomState(2).standard_normal(len(gradient))
    ahead, behind = (
        REFERENCE.loss(model.with_weights(model.weights + step * direction), batch, Loss())
        for step in (1e-6, -1e-6)
    )
    assert gradient @ direction == pytest.approx((ahead - behind) / 2e-6, rel=1e-6)


def test_compiling_without_a_compiler_is_refused(monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(InputError, match=r"needs a C\+\+ compiler"):
        Registry().backend("torch:compile")


@pytest.mark.parametrize("device", ["abacus", "cuda:99", "meta"])
def test_a_device_that_cannot_compute_is_refused(device):
    with pytest.raises(InputError, match=f"cannot use device '{device}'"):
        Registry().backend("torch", device=device)


def test_threads_and_flushing_hold_inside_a_call_and_not_outside(torch, module_controller):
    def settings():
        return torch.get_num_threads(), sys.float_info.min / 2 == 0

    before, seen = settings(), set()
    backend = Registry().backend("torch", threads=before[0] + 1)
    model = random_model(module_controller)
    with torch.nn.modules.module.register_module_forward_hook(lambda *_: seen.add(settings())):
        backend.gradient(model, random_batch(), Loss())
        assert {settings() for _ in backend.run(model, random_batch())} == {before}
    assert seen == {(before[0] + 1, True)}


def test_one_thread_means_one_for_mkl_too_under_an_outer_limit(torch):
    from nram_torch.runtime import cpu_settings

    with cpu_settings(2), threadpool_limits(1), cpu_settings(1):
        counts = re.findall(r"get_(?:num|max)_threads\(\) : (\d+)", torch.__config__.parallel_info())
    assert set(counts) == {"1"}


def test_running_out_of_memory_is_a_memory_error(torch, backend, module_controller):
    model = random_model(module_controller)
    with torch.nn.modules.module.register_module_forward_hook(lambda *_: torch.empty(2**58)):
        with pytest.raises(MemoryError):
            backend.gradient(model, random_batch(), Loss())
        with pytest.raises(MemoryError):
            run_discrete(model, random_batch())


def test_the_module_trains_inside_a_larger_model(torch):
    from nram_torch import NRAM

    model, batch = random_model(LSTM((3,))), random_batch()
    machine = NRAM(model)
    registers, memory = map(torch.tensor, batch.state(MACHINE))
    output = machine(registers, memory.requires_grad_(), torch.tensor(batch.steps))[1]
    np.testing.assert_allclose(output.detach(), REFERENCE.output(model, batch).memory, atol=1e-12)

    right = output.gather(2, torch.tensor(batch.expected)[:, :, None])
    (-(right + 1e-3).log().sum() / len(batch)).backward()
    assert memory.grad.abs().max() > 0
    torch.optim.SGD(machine.parameters(), lr=1).step()
    gradient = Registry().backend("torch", dtype="float64").gradient(model, batch, Loss("expected")).weights
    np.testing.assert_allclose(machine.to_model().weights, model.weights - gradient, atol=1e-10)


def test_the_module_names_a_wrong_shape_or_limit(torch):
    from nram_torch import NRAM

    machine = NRAM(random_model(MLP()))
    registers, memory = map(torch.tensor, random_batch().state(MACHINE))
    with pytest.raises(InputError, match=r"but need .*\(4, 5, 5\)"):
        machine(registers, memory[:, :3], 2)
    with pytest.raises(InputError, match="step limit"):
        machine(registers, memory, 0)


def test_a_subclass_of_a_built_in_controller_keeps_its_own_forward(backend):
    class Negated(MLP):
        def forward(self, tensors, inputs, carry):
            return super().forward(tensors, -inputs, carry)

        def backward(self, *arguments):
            d_inputs, d_carry = super().backward(*arguments)
            return -d_inputs, d_carry

    model, batch = random_model(Negated((4,))), random_batch()
    gradient = backend.gradient(model, batch, Loss())
    assert gradient.path == "shared"
    assert_true_gradient(gradient.weights, model, batch)


def test_any_module_has_a_gradient_here_and_in_the_shared_loop(backend, module_controller):
    from nram_bench.backend import Backend

    model, batch = random_model(module_controller), random_batch()
    native = backend.gradient(model, batch, Loss())
    assert native.path == "autograd"
    assert_true_gradient(native.weights, model, batch)
    assert_true_gradient(Backend.gradient(backend, model, batch, Loss()).weights, model, batch)


def test_a_module_controller_is_saved_and_runs_in_discrete_mode(module_controller, tmp_path):
    model = random_model(module_controller)
    layer = "output" if module_controller.carry_size else "3"
    for tensor in ("weight", "bias"):
        model.tensors()[f"{layer}.{tensor}"][...] *= 1e5  # So sharp that the two modes agree.
    path = tmp_path / "model.safetensors"
    path.write_bytes(model_to_bytes(model))
    loaded, batch = Registry([type(module_controller)]).model(path), random_batch(16)
    answers = REFERENCE.output(model, batch).slots().argmax(axis=2)
    np.testing.assert_array_equal(run_discrete(loaded, batch).slots(), answers)


@pytest.fixture
def frozen(torch):
    from nram_torch import ModuleController

    class Frozen(ModuleController):
        name = "frozen"

        def module(self, inputs, outputs):
            fixed = torch.nn.Linear(inputs, 3).requires_grad_(False)
            return torch.nn.Sequential(fixed, torch.nn.Linear(3, outputs))

    return Frozen


def test_a_frozen_parameter_keeps_the_modules_value_out_of_the_optimizers_reach(torch, backend, frozen):
    model, batch = random_model(frozen()), random_batch()
    assert list(model.tensors()) == ["1.weight", "1.bias"]
    with torch.random.fork_rng():
        torch.manual_seed(0)
        fixed = frozen().module(2, MACHINE.logits)[0]
    weight, bias = model.tensors().values()
    logits = next(backend.run(model, batch))[1]
    np.testing.assert_allclose(logits[0], fixed(torch.ones(2)).numpy() @ weight + bias, atol=1e-6)
    assert_true_gradient(backend.gradient(model, batch, Loss()).weights, model, batch)


def test_a_recipe_is_not_offered_a_frozen_layer(frozen):
    frozen.input_layer = ("0.weight", "0.bias")
    with pytest.raises(InputError, match="no such parameter to train"):
        random_model(frozen())


def test_building_a_module_leaves_the_callers_generators_alone(torch, frozen, monkeypatch):
    reseeded, before = [], torch.get_rng_state()
    monkeypatch.setattr(torch.cuda, "manual_seed_all", reseeded.append)
    random_model(frozen())
    assert not reseeded
    assert torch.equal(torch.get_rng_state(), before)


def test_one_module_controller_serves_two_machines(backend, module_controller):
    models = [random_model(module_controller, machine) for machine in (MACHINE, Machine(2), Machine(3))]
    for model in models:
        assert next(backend.run(model, random_batch()))[1].shape == (4, model.machine.logits)


def test_a_torch_optimizer_follows_its_rule_from_the_weights_it_is_given(torch):
    for algorithm in ("rmsprop", torch.optim.RMSprop):
        rule = Registry().load("optimizer", "torch")(learning_rate=0.1, algorithm=algorithm, alpha=0.9, eps=0)
        weights, gradient = np.array([1.0, 2.0]), np.array([3.0, -4.0])
        first, state = rule.update(weights, gradient, rule.init(weights))
        second, _ = rule.update(weights / 2, gradient, state)
        np.testing.assert_allclose(first, np.array([1, 2]) - 0.1 * np.sign(gradient) / 0.1**0.5)
        np.testing.assert_allclose(second, np.array([0.5, 1]) - 0.1 * np.sign(gradient) / 0.19**0.5)


@pytest.mark.parametrize("algorithm", ["Adafactor", "Adagrad", "AdamW", "LBFGS", "NAdam", "SparseAdam"])
def test_torch_optimizers_descend(algorithm):
    rule = Registry().load("optimizer", "torch")(learning_rate=0.1, algorithm=algorithm)
    weights = np.array([1.0, -2.0])
    state = rule.init(weights)
    for _ in range(30):
        weights, state = rule.update(weights, weights, state)
    assert np.linalg.norm(weights) < 1.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"algorithm": "RMSprob"}, "Did you mean 'rmsprop'"),
        ({"algorithm": "SGD", "momentom": 0.9}, "momentom"),
        ({"algorithm": "SGD", "momentum": -1}, "momentum"),
        ({"algorithm": "LBFGS", "max_iter": 20}, "max_iter = 1"),
        ({"lr": 0.1}, "learning_rate"),
    ],
)
def test_bad_optimizer_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        Registry().load("optimizer", "torch")(learning_rate=0.1, **options)
