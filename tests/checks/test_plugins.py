"""Gates, controllers and optimizers that break their promises are caught by themselves."""

import itertools

import numpy as np
import pytest

from nram_bench.checks import assert_passed, check_backend, check_plugin
from nram_bench.checks.plugins import BUILT_IN
from nram_bench.machine.controllers import RNN
from nram_bench.machine.gates import Gate
from nram_bench.machine.optimizers import SGD

CALLS = itertools.count()


class OverwritesItsGradient(RNN):
    def backward(self, tensors, saved, d_logits, d_carry, d_tensors):
        d_tensors["output.bias"][...] = 0
        return super().backward(tensors, saved, d_logits, d_carry, d_tensors)


class ForgetsTheCarry(RNN):
    def backward(self, tensors, saved, d_logits, d_carry, d_tensors):
        return super().backward(tensors, saved, d_logits, 0 * d_carry, d_tensors)


class MixesExamples(RNN):
    def forward(self, tensors, inputs, carry):
        return super().forward(tensors, inputs - inputs.mean(axis=0), carry)


class NamesTheWrongLayer(RNN):
    input_layer = ("cell.recurrent", "cell.bias")


class UpdatesInPlace(SGD):
    def update(self, weights, gradient, state):
        weights -= self.learning_rate * gradient
        return weights, state


class Climbs(SGD):
    def update(self, weights, gradient, state):
        return super().update(weights, -gradient, state)


class DividesByZero(SGD):
    def update(self, weights, gradient, state):
        return super().update(weights, gradient / np.abs(gradient), state)


class Widens(SGD):
    def update(self, weights, gradient, state):
        return super().update(weights, gradient.astype(np.float64), state)


class RemembersEarlierAttempts(SGD):
    def update(self, weights, gradient, state):
        return super().update(weights, gradient / (1 + next(CALLS)), state)


@pytest.mark.parametrize("plugin", BUILT_IN, ids=lambda plugin: plugin.name)
def test_the_built_in_parts_keep_their_promises(plugin):
    assert_passed(check_plugin(plugin))


@pytest.mark.parametrize(
    ("plugin", "case", "words"),
    [
        (Gate("half", 1, lambda a: a / 2), "gate/m2", "must give an integer"),
        (Gate("impure", 1, lambda a: a + next(CALLS) // 3), "gate/", "the table at"),
        (Gate("largest", 2, lambda a, b: np.max([a, b]), vectorised=True), "gate/m2", "the table at [0, 0]"),
        (OverwritesItsGradient, "controller/backward", "output.bias"),
        (ForgetsTheCarry, "controller/backward", "cell.bias"),
        (MixesExamples, "controller/forward", "each example alone"),
        (NamesTheWrongLayer, "controller/named-layers", "input_layer"),
        (UpdatesInPlace, "optimizer/float64", "changed in place"),
        (Climbs, "optimizer/float64", "did not lower"),
        (DividesByZero, "optimizer/float64", "nan"),
        (Widens, "optimizer/float32", "into float64"),
        (RemembersEarlierAttempts, "optimizer/float64", "second init"),
    ],
)
def test_a_broken_promise_is_named(plugin, case, words):
    (result,) = check_plugin(plugin)
    assert result.failed_case.startswith(case)
    assert words in result.failure


@pytest.mark.needs("torch")
def test_a_module_controller_passes_alone_and_on_torch():
    from torch import nn

    from nram_torch import ModuleController

    class Smooth(ModuleController):
        name = "smooth"

        def module(self, inputs, outputs):
            return nn.Sequential(nn.Linear(inputs, *self.hidden), nn.GELU(), nn.Linear(*self.hidden, outputs))

    results = check_plugin(Smooth)
    for check in ("controllers", "gradients", "override"):
        results += check_backend("torch", f"{check}/smooth", plugins=[Smooth])
    assert_passed(results)
