"""The checks bite: each planted bug fails the check that names its part."""

import dataclasses

import numpy as np
import pytest

from nram_bench import backend as backend_module
from nram_bench.backend import PLAIN
from nram_bench.checks import BACKEND_CHECKS, assert_passed, check_backend
from nram_bench.machine import losses
from nram_bench.machine.arrays import State, sigmoid
from nram_bench.machine.controllers import LSTM, RNN
from nram_bench.machine.gates import LE, LT, READ, SUB, WRITE
from nram_bench.machine.optimizers import Adam
from nram_gradient import chain
from tests.checks.host import Host, average

BUGS = []


def fails(case):
    """Registers a bug with the start of the case that must report it."""

    def register(backend):
        BUGS.append(pytest.param(backend, case, id=backend.__name__))
        return backend

    return register


@fails("gates/sub/")
class SubSwapped(Host):
    def gate(self, gate, arguments, memory):
        return super().gate(gate, arguments[::-1] if gate == SUB else arguments, memory)


@fails("gates/le/")
class LtForLe(Host):
    def gate(self, gate, arguments, memory):
        return super().gate(LT if gate == LE else gate, arguments, memory)


@fails("gates/write/")
class WriteReturnsItsValue(Host):
    def gate(self, gate, arguments, memory):
        result, memory = super().gate(gate, arguments, memory)
        return arguments[1] if gate == WRITE else result, memory


@fails("gates/read/")
class ReadTransposed(Host):
    def gate(self, gate, arguments, memory):
        result, _ = super().gate(gate, arguments, memory.swapaxes(1, 2))
        return (result, memory) if gate == READ else super().gate(gate, arguments, memory)


@fails("gates/write/")
class WriteChangesItsInput(Host):
    def gate(self, gate, arguments, memory):
        result, memory[...] = super().gate(gate, arguments, memory)
        return result, memory


@fails("gates/read/soft-m2")
class OneNaN(Host):
    def gate(self, gate, arguments, memory):
        result, memory = super().gate(gate, arguments, memory)
        result[-1, -1] = np.nan
        return result, memory


@fails("step/")
class RegistersUpdatedInTurn(Host):
    def new_registers(self, sources, wirings):
        sources = sources.copy()
        for register, weights in enumerate(wirings):
            sources[:, register] = average(sources, weights)
        return sources[:, : len(wirings)]


@fails("step/")
class NoDivision(Host):
    def divide(self, slots):
        return slots


@fails("step/paper/sharp")
class SoftmaxOverflows(Host):
    def softmax(self, logits):
        return np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)


@fails("controllers/lstm/")
class LstmInputAndForgetSwapped(Host):
    def run(self, model, batch, settings=PLAIN):
        if isinstance(model.controller, LSTM):
            model = model.with_weights(model.weights.copy())
            bias = model.tensors()["cell.bias"].reshape(4, -1)
            bias[:2] = bias[[1, 0]]
        return super().run(model, batch, settings)


@fails("halting/")
class LastHaltingMassDropped(Host):
    def output(self, model, batch, *, halt=True):
        total, running = 0, 1
        for step, (state, logits) in enumerate(self.run(model, batch), start=1):
            stop = running * sigmoid(logits[:, -1]) * (step <= batch.steps)
            total, running = total + stop[:, None, None] * state.slots(), running - stop
        return State(*np.split(total, [model.machine.registers], axis=1))


@fails("halting/mixed-limits")
class EveryExampleGetsTheLongestLimit(Host):
    def output(self, model, batch, *, halt=True):
        return super().output(model, batch.with_steps(batch.longest), halt=halt)


@fails("losses/paper/overrun")
class FreeOverruns(Host):
    def loss(self, model, batch, loss, settings=PLAIN):
        return super().loss(model, batch, dataclasses.replace(loss, overrun_cost=0), settings)


@fails("losses/paper/max")
class GuardIgnored(Host):
    def loss(self, model, batch, loss, settings=PLAIN):
        return super().loss(model, batch, dataclasses.replace(loss, guard="add"), settings)


@fails("shapes/37-examples")
class PartLaneGroupLeftOut(Host):
    def loss(self, model, batch, loss, settings=PLAIN):
        return super().loss(model, batch[: len(batch) // 16 * 16 or None], loss, settings)


@fails("step-gradient/")
class NoGradientThroughWrite(Host):
    def gate_vjp(self, gate, arguments, memory, d_result, d_memory):
        d_arguments, d_memory = super().gate_vjp(gate, arguments, memory, d_result, d_memory)
        return [d_argument * (gate != WRITE) for d_argument in d_arguments], d_memory


@fails("gradients/")
class GradientOnePercentOff(Host):
    def gradient(self, *arguments, **options):
        right = super().gradient(*arguments, **options)
        return dataclasses.replace(right, weights=1.01 * right.weights)


@fails("gradients/saturated/")
class NaNWhenHaltingSaturates(Host):
    def gradient(self, model, batch, *arguments, **options):
        right = super().gradient(model, batch, *arguments, **options)
        halt = sigmoid(next(self.run(model, batch))[1][:, -1]).mean()
        soft = np.abs(model.weights).max() < 1e3
        return dataclasses.replace(right, weights=right.weights * ((1 - halt) / (1 - halt) if soft else 1))


@fails("clipping/step/")
class ClippedBeforeTheDivision(Host):
    def through_division(self, undivided, d_next, clip):
        return super().through_division(undivided, np.clip(d_next, -clip, clip), np.inf)


@fails("clipping/mlp")
class ClippedAfterAveraging(Host):
    def gradient(self, model, batch, loss, settings=PLAIN, *, trace=False):
        wider = dataclasses.replace(settings, activation_clip=settings.activation_clip * len(batch))
        return super().gradient(model, batch, loss, wider, trace=trace)


class EditedAdam(Host):
    def optimizer(self, rule):
        host = self

        class Edited(Adam):
            def update(self, weights, gradient, state):
                state = super().update(weights, gradient, state)[1]
                return weights - self.learning_rate * host.direction(self, *state), state

        return Edited(**dataclasses.asdict(rule)) if isinstance(rule, Adam) else rule


@fails("optimizers/adam/")
class EpsilonInsideTheRoot(EditedAdam):
    def direction(self, adam, count, mean, square):
        return mean / (1 - adam.beta1**count) / np.sqrt(square / (1 - adam.beta2**count) + adam.epsilon)


@fails("optimizers/adam/")
class NoBiasCorrection(EditedAdam):
    def direction(self, adam, count, mean, square):
        return mean / (np.sqrt(square) + adam.epsilon)


@fails("trajectory/")
class StaleWeights(Host):
    def gradient(self, model, batch, *arguments, **options):
        if getattr(self, "uploaded", (None,))[0] is not batch:
            self.uploaded = batch, model
        return super().gradient(self.uploaded[1], batch, *arguments, **options)


@fails("long-run/")
class TapeOf128Steps(Host):
    def gradient(self, model, batch, *arguments, **options):
        return super().gradient(model, batch.with_steps(np.minimum(batch.steps, 128)), *arguments, **options)


@fails("override/")
class OnlyTheOverrideIsWrong(Host):
    def gradient(self, *arguments, **options):
        return SubSwapped(self.dtype.name).gradient(*arguments, **options)


@fails("discrete/")
class SharpWeightsLeak(Host):
    def softmax(self, logits):
        return super().softmax(np.maximum(logits - logits.max(axis=1, keepdims=True), -10))


def test_the_host_passes_without_a_bug():
    results = check_backend(Host)
    assert_passed(results)
    assert {result.check for result in results if result.cases} == set(BACKEND_CHECKS) - {"override"}


@pytest.mark.parametrize(("backend", "case"), BUGS)
def test_a_planted_bug_fails_the_check_of_its_part_in_every_dtype(backend, case):
    results = [result for result in check_backend(backend, case.split("/")[0]) if result.cases]
    assert results
    for result in results:
        assert (result.failed_case or "").startswith(case), result
        assert "Error:" not in result.failure  # A crash in the planted code would prove nothing.
        (replayed,) = check_backend(backend, result.failed_case, dtype=result.dtype)
        assert (replayed.cases, replayed.failure) == (1, result.failure)


def test_the_smaller_parts_pass_when_only_the_override_is_wrong():
    for check in ("gates", "step", "step-gradient"):
        assert_passed(check_backend(OnlyTheOverrideIsWrong("float32"), check))
    assert "after step 1, registers" in check_backend(OnlyTheOverrideIsWrong, "override")[0].failure


def test_a_wrong_step_gradient_names_the_gate():
    assert "(write)" in check_backend(NoGradientThroughWrite, "step-gradient")[0].failure


def test_float32_arithmetic_fails_as_float64():
    class Narrow(Host):
        def step(self, machine, state, logits):
            return super().step(machine, state, logits.astype(np.float32))

    assert [result.dtype for result in check_backend(Narrow, "step") if result.failure] == ["float64"]


def scaled(function, part):
    """`function`, with one part of its result 1% off."""

    def wrong(*arguments):
        result = function(*arguments)
        return (
            1.01 * result
            if part is None
            else tuple(1.01 * x if i == part else x for i, x in enumerate(result))
        )

    return wrong


@pytest.mark.parametrize(
    ("owner", "function", "part", "check"),
    [
        (RNN, "forward", 1, "controllers"),
        (backend_module, "sigmoid", None, "halting"),
        (losses, "log_stop_probabilities", None, "losses"),
        (backend_module, "wiring_entropy", 0, "losses"),
        (backend_module, "wiring_entropy", 1, "gradients"),
        (losses, "log_stop_probabilities_vjp", None, "gradients"),
        (LSTM, "backward", 1, "gradients"),
        (Adam, "update", 0, "optimizers"),
        (chain, "_norm", None, "optimizers"),
    ],
)
def test_a_bug_that_every_backend_would_inherit_is_caught_too(monkeypatch, owner, function, part, check):
    monkeypatch.setattr(owner, function, scaled(getattr(owner, function), part))
    assert "should be" in check_backend(Host("float64"), check)[0].failure
