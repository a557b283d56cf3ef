"""What is particular to the compiled interpreter. The `interpreter` check holds it to the reference."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import nram_bench as nb
from nram_bench import discrete, limits
from nram_bench.checks import assert_passed, check_backend
from nram_bench.checks.inputs import PAPER, random_batch, random_model
from nram_bench.errors import SetupError
from nram_bench.machine import discrete as reference
from nram_bench.machine.gates import INC, READ, WRITE
from nram_numba import NumbaBackend
from nram_numba.discrete.interpreter import Interpreter
from nram_numba.discrete.kernel import compile_interpreter
from nram_numba.discrete.step import FINISHED, PAUSED

COUNTER = nb.model_from_circuits(nb.Machine(1, (INC,)), [[0, 1, 0]])
# It writes r1 to the cell at r1, and moves on, for ever.
SPREADER = nb.model_from_circuits(nb.Machine(1, (INC, WRITE)), [[0, 0, 0, 1, 0]])


class Negated(nb.MLP):
    name = "negated"

    def forward(self, tensors, inputs, carry):
        return super().forward(tensors, -inputs, carry)


class NegatedRNN(nb.RNN):
    name = "negated-rnn"

    def forward(self, tensors, inputs, carry):
        return super().forward(tensors, -inputs, carry)


def assert_same(outcome, wanted):
    for name, array in vars(wanted).items():
        np.testing.assert_array_equal(getattr(outcome, name), array, name)


@pytest.mark.parametrize(
    ("controller", "registers", "is_compiled"),
    [
        (nb.MLP((300, 300)), 4, True),
        (nb.MLP(), 40, True),
        (nb.LSTM((8,)), 4, True),
        (Negated(), 4, True),
        (Negated(), 13, False),
        (NegatedRNN((5,)), 4, False),
        (nb.LSTM((128,)), 4, False),
    ],
)
def test_every_controller_runs_as_in_the_reference(controller, registers, is_compiled):
    rng, machine = np.random.RandomState(0), nb.Machine(registers)
    model = random_model(rng, "soft", machine, controller, halt_bias=-1)
    batch = random_batch(rng, machine, count=20, modulus=7, steps=9)
    assert (Interpreter.for_model(model) is not None) == is_compiled
    assert_same(nb.run_discrete(model, batch), reference.run_discrete(model, batch))
    live = nb.get_backend("numpy").find_live_gates(model, [batch])
    assert discrete.count_live_gates(model, [batch]) == live.sum()


def test_no_model_or_array_flag_compiles_again():
    rng = np.random.RandomState(0)
    model = random_model(rng, "soft", PAPER, nb.MLP(), halt_bias=0)
    batch = random_batch(rng, PAPER, count=6, modulus=7, steps=9)
    wanted = reference.run_discrete(model, batch[::2])
    read_only = model.weights.copy()
    read_only.flags.writeable = False
    for weights in (read_only, model.weights.astype(np.float32), np.repeat(model.weights, 2)[::2]):
        assert_same(nb.run_discrete(model.with_weights(weights), batch[::2]), wanted)
    assert len(compile_interpreter().signatures) == 1


def test_weights_that_are_not_finite_still_choose_sources_that_exist():
    rng = np.random.RandomState(0)
    model = random_model(rng, "soft", PAPER, nb.RNN((4,)), halt_bias=0)
    model.weights[::7] = np.resize([np.nan, np.inf, -np.inf], len(model.weights[::7]))
    slots = nb.run_discrete(model, random_batch(rng, PAPER, count=6, modulus=7, steps=9)).slots()
    assert set(slots.flat) <= set(range(7))


def test_a_long_example_returns_to_python_for_ctrl_c_and_then_goes_on(monkeypatch):
    statuses = []

    def interpret(*arguments):
        statuses.append(compile_interpreter()(*arguments))
        return statuses[-1]

    monkeypatch.setattr("nram_numba.discrete.interpreter.compile_interpreter", lambda: interpret)
    batch = nb.Batch([[-9 % nb.WIDE]], steps=limits.STEPS, filled_registers=1, modulus=nb.WIDE)
    assert nb.run_discrete(COUNTER, batch).registers.tolist() == [[10**6 - 9]]
    assert statuses == [PAUSED, FINISHED]


def test_far_cells_take_the_room_of_one_example_however_many_there_are(monkeypatch):
    asked = []
    monkeypatch.setattr(limits, "require_room", lambda job, size: asked.append((job, size)))

    def list_growth(examples):
        asked.clear()
        starts = np.column_stack([np.arange(examples) * 10_000 + 1, np.zeros(examples, int)])
        nb.run_discrete(SPREADER, nb.Batch(starts, steps=5_000, filled_registers=1, modulus=nb.WIDE))
        return [size for job, size in asked if "writes" in job]

    assert list_growth(100) == list_growth(1) != []


@pytest.mark.parametrize("run", [nb.run_discrete, reference.run_discrete], ids=["compiled", "reference"])
def test_far_cells_that_cannot_fit_are_refused(monkeypatch, run):
    def require_room(job, size):
        if "writes" in job:
            raise SetupError(job)

    monkeypatch.setattr(limits, "require_room", require_room)
    with pytest.raises(SetupError, match="The memory that this program writes"):
        run(SPREADER, nb.Batch([[1, 0]] * 100, steps=1_000, filled_registers=1, modulus=nb.WIDE))


def test_a_plug_in_gate_is_called_once_for_each_argument_and_its_error_is_passed_on():
    calls = []
    halve = nb.Gate("halve", 1, lambda a: calls.append(a) or a // 2 + 0 // (a - 13))
    model = nb.model_from_circuits(nb.Machine(1, (halve,)), [[0, 1, 0]])
    batch = nb.Batch([[8]] * 50, steps=3, filled_registers=1, modulus=100)
    assert set(nb.run_discrete(model, batch).registers.flat) == {1}
    assert calls == [8, 4, 2]
    with pytest.raises(nb.InputError, match=r"Gate 'halve' must give an integer .* \(13,\)"):
        nb.run_discrete(model, nb.Batch([[26]], steps=3, filled_registers=1, modulus=100))


def test_threads_do_not_disturb_each_other():
    rng = np.random.RandomState(0)
    machine = nb.Machine(3, (READ, nb.Gate("mix", 2, lambda a, b: 3 * a + b), INC, WRITE))
    models = [random_model(rng, "soft", machine, nb.MLP(), halt_bias=-9) for _ in range(8)]
    batch = random_batch(rng, machine, count=200, modulus=31, steps=50)
    with ThreadPoolExecutor(4) as pool:
        outcomes = list(pool.map(lambda model: nb.run_discrete(model, batch), models))
    for model, outcome in zip(models, outcomes, strict=True):
        assert_same(outcome, reference.run_discrete(model, batch))


def test_the_check_catches_a_fault_in_the_interpreters_own_tables(monkeypatch):
    from nram_numba.discrete import plan

    monkeypatch.setitem(plan._OPERATIONS, nb.get_gate("slt"), plan.LT)
    monkeypatch.setattr("nram_numba.discrete.interpreter.make_plan", plan.make_plan.__wrapped__)
    (result,) = check_backend(NumbaBackend(), "interpreter")
    assert result.failed_case == "interpreter/gates/slt/m2"
    monkeypatch.undo()
    assert_passed(check_backend(NumbaBackend(), result.failed_case))


def test_bad_jobs_never_reach_the_kernel():
    narrow = nb.Batch([[0, 1]], steps=2)
    wide = nb.Batch([[0, 1]], steps=2, modulus=nb.WIDE)
    assert discrete.run_discrete_together(COUNTER, []) == []
    with pytest.raises(nb.InputError, match="apart from the others"):
        discrete.run_discrete_together(COUNTER, [narrow, wide])
    with pytest.raises(nb.InputError, match="fill 2 registers"):
        nb.run_discrete(COUNTER, nb.Batch([[0, 1]], filled_registers=2, modulus=5))
    with pytest.raises(nb.InputError, match="no memory"):
        nb.run_discrete(SPREADER, nb.Batch([[0]], filled_registers=1, modulus=5))

    class Short(nb.MLP):
        def forward(self, tensors, inputs, carry):
            return np.zeros((1, 1)), carry, None

    with pytest.raises(nb.InputError, match="gave logits of shape"):
        nb.run_discrete(replace(COUNTER, controller=Short((1,))), narrow)


def test_with_numbas_compiler_turned_off_the_reference_runs(monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    code = """
import nram_bench as nb
model = nb.model_from_circuits(nb.Machine(1, [nb.get_gate("inc")]), [[0, 1, 0]])
print(nb.run_discrete(model, nb.Batch([[0] * 9], steps=4)).registers)
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[[4]]\n"
