"""The `interpreter` check bites: each bug planted in discrete execution fails its own case."""

from dataclasses import replace

import numpy as np
import pytest

from nram_bench import limits
from nram_bench.checks import assert_passed, check_backend
from nram_bench.machine import Gate, Machine, discrete, gates
from nram_bench.machine.controllers import LSTM
from nram_numpy import NumpyBackend

BUGS = []


def fails(case):
    def register(backend):
        BUGS.append(pytest.param(backend, case, id=backend.__name__))
        return backend

    return register


class Editing(NumpyBackend):
    """The reference, on a model and batches that a bug may change first."""

    def edit_model(self, model):
        return model

    def edit_batch(self, batch):
        return batch

    def run_discrete(self, model, batches, *, halt=True):
        return super().run_discrete(self.edit_model(model), list(map(self.edit_batch, batches)), halt=halt)


class Swapping(Editing):
    def edit_model(self, model):
        swapped = [self.wrong if gate == self.right else gate for gate in model.machine.gates]
        return replace(model, machine=Machine(model.machine.registers, swapped))


@fails("gates/div/m7")
class DivisionTruncates(Swapping):
    right = gates.DIV
    wrong = Gate("div", 2, lambda a, b: int(a / b) if b else 0, signed=True)


@fails("gates/mul/wide")
class ProductWrapsRound(Swapping):
    right = gates.MUL
    wrong = Gate("mul", 2, lambda a, b: (a * b + 2**31) % 2**32 - 2**31)


@fails("gates/mul/m100000")
class ProductOf32Bits(Swapping):
    right = gates.MUL
    wrong = Gate("mul", 2, lambda a, b: a * b % 2**32)


@fails("gates/lt/wide")
class LtIsSigned(Swapping):
    right = gates.LT
    wrong = Gate("lt", 2, lambda a, b: a < b)


@fails("mlp/narrow")
class AlwaysHalts(NumpyBackend):
    def run_discrete(self, model, batches, *, halt=True):
        return super().run_discrete(model, batches)


@fails("mlp/narrow")
class EveryGateIsLive(NumpyBackend):
    def find_live_gates(self, model, batches):
        return np.ones(len(model.machine.gates), bool)


@fails("lstm/narrow")
class LstmForgetsItsOutput(Editing):
    def edit_model(self, model):
        model = model.with_weights(model.weights.copy())
        if isinstance(model.controller, LSTM):
            model.tensors()["cell.recurrent"][...] = 0
        return model


@fails("circuits/narrow")
class CasesInReverse(NumpyBackend):
    def run_circuits(self, machine, circuits, batch, *, halt=True):
        return super().run_circuits(machine, circuits[:, ::-1], batch, halt=halt)


@fails("ties")
class LastWinsATie(Editing):
    def edit_model(self, model):
        return model.with_weights(model.weights + 1e-12 * np.arange(len(model.weights)))


@fails("largest-machine")
class LastRegisterUnseen(Editing):
    def edit_model(self, model):
        model = model.with_weights(model.weights.copy())
        next(iter(model.tensors().values()))[limits.REGISTERS - 1 :] = 0
        return model


@fails("many-patterns")
class ExamplesPast8192Repeat(Editing):
    def edit_batch(self, batch):
        return batch[np.arange(len(batch)) % 8192]


@fails("long-run")
class StepsOfEightBits(Editing):
    def edit_batch(self, batch):
        return batch.with_steps(np.minimum(batch.steps, 255))


@fails("far-cells")
class FarCellsShared(NumpyBackend):
    def run_discrete(self, model, batches, *, halt=True):
        with pytest.MonkeyPatch.context() as patch:
            read, write = discrete._Memory.read, discrete._Memory.write
            patch.setattr(discrete._Memory, "read", lambda own, rows, at: read(own, rows * (at < 1), at))
            patch.setattr(
                discrete._Memory, "write", lambda own, rows, at, words: write(own, rows * (at < 1), at, words)
            )
            return super().run_discrete(model, batches, halt=halt)


@pytest.mark.parametrize(("backend", "case"), BUGS)
def test_a_planted_bug_fails_its_case(backend, case):
    (result,) = check_backend(backend, f"interpreter/{case}")
    assert "should be" in (result.failure or ""), result


def test_the_host_passes_without_a_bug():
    (result,) = check_backend(Editing, "interpreter/mlp")
    assert_passed([result])
    assert result.cases == 2


def test_a_bug_in_the_reference_itself_is_caught(monkeypatch):
    monkeypatch.setattr(gates, "MOST", gates.MOST + 1)
    assert check_backend("numpy", "interpreter")[0].failed_case == "interpreter/gates/inc/wide"
