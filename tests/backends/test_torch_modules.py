"""An `nn.Module` as a controller, with nothing declared."""

import numpy as np
import pytest

import nram_bench
from nram_bench import InputError, Machine, Model
from nram_bench.checks import assert_passed, check_plugin
from nram_bench.machine.model import weight_count

pytestmark = pytest.mark.needs("torch")
MACHINE = Machine(3)
INPUTS = np.random.RandomState(0).uniform(size=(5, MACHINE.registers))


@pytest.fixture
def nn():
    from torch import nn

    return nn


def controller_of(make, **members):
    from nram_torch import ModuleController

    return type("Net", (ModuleController,), {"name": "net", "module": lambda _, *io: make(*io), **members})


def wired(forward, **layers):
    from torch import nn

    module = type("Wired", (nn.ModuleDict,), {"forward": forward})
    return module(layers)


def logits_of(model):
    return model.controller.forward(model.tensors(), INPUTS, np.zeros((len(INPUTS), 0)))[0]


def candidates(kind, *settings, **options):
    seen, name = [], kind if isinstance(kind, str) else kind.name
    overrides = [f"controller={name}", "registers=3", "every=2", "validation.examples=2", *settings]
    options = {"plugins": [] if name is kind else [kind], "updates": 2, **options}
    recipe = {"extends": "none", "machine": {"steps": [0, 3]}}  # A small machine, with one hidden layer.
    ((record, _),) = nram_bench.run(
        "access", recipe=recipe, overrides=overrides, callback=seen.append, **options
    )
    assert record.status == "finished", record.reason
    return [each.candidate for each in seen]


def test_a_module_of_the_mlps_shape_trains_exactly_as_the_mlp_does(nn):
    kind = controller_of(
        lambda i, o: nn.Sequential(nn.Linear(i, 16), nn.ReLU(), nn.Dropout(), nn.Linear(16, o))
    )
    ours, theirs = (
        candidates(each, updates=4, backend="torch", dtype="float64")[-1] for each in ("mlp", kind)
    )
    np.testing.assert_allclose(theirs.weights, ours.weights, atol=1e-6)


def test_layers_are_found_by_what_they_do(nn):
    def backwards(i, o):
        layers = {"last": nn.Linear(i, o), "middle": nn.Linear(i, i), "first": nn.Linear(i, i)}
        return wired(lambda m, x: m.last(m.middle(m.first(x).tanh()).tanh()), **layers)

    def recurrent(i, o):
        return wired(
            lambda m, x, h: (m.out(h := m.cell(x, h)), h), cell=nn.GRUCell(i, 4), out=nn.Linear(4, o)
        )

    def skipping(i, o):
        return wired(lambda m, x: m.out(m.hidden(x).relu() + x), hidden=nn.Linear(i, i), out=nn.Linear(i, o))

    def squashed(i, o):
        return nn.Sequential(nn.Linear(i, o), nn.Tanh())

    cases = [
        (controller_of(backwards), ("first.weight", "first.bias"), ("last.weight", "last.bias")),
        (
            controller_of(recurrent, carry_size=4),
            ("cell.weight_ih", "cell.bias_ih"),
            ("out.weight", "out.bias"),
        ),
        (controller_of(skipping), None, ("out.weight", "out.bias")),
        (controller_of(squashed), ("0.weight", "0.bias"), None),
    ]
    for kind, first, last in cases:
        assert (kind().input_layer, kind().output_layer) == (first, last)
        assert_passed(check_plugin(kind))


def test_a_module_with_no_last_affine_layer_still_gets_the_starting_biases(nn, tmp_path):
    kind = controller_of(lambda i, o: nn.Sequential(nn.Linear(i, 4), nn.Linear(4, o, bias=False)))
    (model,) = candidates(kind, "halt_bias=-50")
    assert list(model.tensors()) == ["0.weight", "0.bias", "1.weight"]
    np.testing.assert_allclose(logits_of(model)[:, -1], -50, atol=3)
    nram_bench.save_model(model, path := tmp_path / "model.safetensors")
    assert np.array_equal(logits_of(nram_bench.load_model(path, plugins=(kind,))), logits_of(model))
    for each in candidates(kind, "learning_rate=1e-12", start=path):
        np.testing.assert_allclose(logits_of(each), logits_of(model), atol=1e-5)


def test_its_own_initialisation_is_kept_on_request_and_drawn_from_the_seed(nn):
    def make(i, o):
        layer = nn.Linear(i, o)
        nn.init.constant_(layer.bias, 7)
        return layer

    settings = "init.distribution=own", "learning_rate=1e-12", "attempt_updates=2"
    first, second = candidates(kind := controller_of(make), *settings, updates=4)
    for model in (first, second):
        np.testing.assert_allclose(model.tensors()["bias"], 7, atol=1e-5)
        assert 0.5 < np.abs(model.tensors()["weight"]).max() <= 3**-0.5  # PyTorch's bound.
    assert not np.allclose(first.weights, second.weights)
    assert np.array_equal(candidates(kind, *settings)[0].weights, first.weights)


@pytest.fixture
def normed(nn):
    import torch

    def make(i, o):
        network = nn.Sequential(nn.Linear(i, 4), nn.BatchNorm1d(4), nn.Linear(4, o))
        network.register_buffer("mask", torch.tensor([[0, -torch.inf, 0]]))
        return network

    network = make(MACHINE.registers, MACHINE.logits).double()
    network(torch.tensor(INPUTS) * 9)  # Moves the running statistics.
    tensors = {name: value.numpy().T for name, value in network.state_dict().items()}
    return controller_of(make), tensors, network.eval()(torch.tensor(INPUTS)).detach().numpy()


def test_buffers_go_with_a_model_through_its_file_and_a_fine_tune(normed, tmp_path):
    kind, tensors, expected = normed
    nram_bench.save_model(
        Model.from_tensors(MACHINE, kind((16,)), tensors), path := tmp_path / "m.safetensors"
    )
    model = nram_bench.load_model(path, plugins=(kind,))
    np.testing.assert_allclose(logits_of(model), expected, atol=1e-12)
    tuned = candidates(kind, "learning_rate=1e-12", start=model)[-1]
    np.testing.assert_allclose(logits_of(tuned), expected, atol=1e-5)
    without = Model.from_tensors(MACHINE, kind((16,)), model.tensors())
    assert not np.allclose(logits_of(without), expected, atol=1e-2)
    assert nram_bench.score(model, "access").key != nram_bench.score(without, "access").key


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("mask", np.zeros(2), "shape"),
        ("mask", np.full((3, 1), np.nan), "NaN"),
        ("musk", np.ones(1), "no tensor"),
    ],
)
def test_a_bad_buffer_is_refused(normed, name, value, cause):
    kind, tensors, _ = normed
    with pytest.raises(InputError, match=cause):
        Model.from_tensors(MACHINE, kind(), tensors | {name: value})


def test_tied_weights_and_recurrent_layers_have_true_gradients(nn):
    def tied(i, o):
        network = nn.Sequential(nn.Linear(i, i), nn.Tanh(), nn.Linear(i, i), nn.Linear(i, o))
        network[2].weight = network[0].weight
        return network

    def whole_lstm(i, o):
        return wired(lambda m, x: m.out(m.lstm(x[None])[0][0]), lstm=nn.LSTM(i, 3), out=nn.Linear(3, o))

    for make in (tied, whole_lstm):
        assert_passed(check_plugin(controller_of(make)))
    kind = controller_of(tied)
    model = Model(MACHINE, kind(), np.random.RandomState(0).normal(size=weight_count(MACHINE, kind())))
    shared, first, second, weight, bias = model.tensors().values()
    np.testing.assert_allclose(
        logits_of(model), (np.tanh(INPUTS @ shared + first) @ shared + second) @ weight + bias
    )


def test_a_module_of_the_wrong_width_is_refused_before_the_run(nn):
    with pytest.raises(InputError, match=r"must give a tensor of batch × \d+ logits"):
        candidates(controller_of(lambda i, o: nn.Linear(i, o + 1)))


def test_off_the_cpu_a_recurrent_layer_runs_without_cudnn_and_without_dropout(nn):
    """cuDNN refuses the backward pass in evaluation mode. The meta device stands in for a GPU."""
    import torch

    from nram_torch.placing import PlacedModule, trained

    seen = []

    def forward(module, inputs):
        seen.append((torch.backends.cudnn.enabled, module.lstm.training))
        return module.lstm(inputs[None])[0][0]

    kind = controller_of(lambda i, o: wired(forward, lstm=nn.LSTM(i, o, num_layers=2, dropout=0.5)))
    module = kind()._new_module(2, 3, seed=0)
    placed = PlacedModule(module, list(trained(module)), {}, torch.float32, torch.device("meta"), False)
    weights = [torch.empty_like(each, device="meta", requires_grad=True) for each in module.parameters()]
    logits, _ = placed(weights, torch.empty(5, 2, device="meta"), torch.empty(5, 0, device="meta"))
    assert len(torch.autograd.grad(logits.sum(), weights)) == len(weights)
    assert seen == [(False, False)]
    assert torch.backends.cudnn.enabled
