"""The fused kernel, at the shapes where its padding, lane groups and plans could go wrong."""

import dataclasses
import math
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest

from nram_bench.backend import Backend, Settings
from nram_bench.errors import InputError
from nram_bench.machine.arrays import State
from nram_bench.machine.batch import UNSCORED, Batch
from nram_bench.machine.controllers import LSTM, MLP, RNN
from nram_bench.machine.gates import ADD, BUILT_IN_GATES, LT, PAPER_GATES, READ, SUB, TWO, WRITE, Gate
from nram_bench.machine.layout import Machine
from nram_bench.machine.losses import Loss
from nram_bench.machine.model import Model, weight_count
from nram_bench.machine.optimizers import Adam
from nram_numba import NumbaBackend, entries
from nram_numba.lanes import HAS_AVX512
from nram_numpy import NumpyBackend

PLUG_INS = (
    Gate("skew", 2, lambda a, b: a * b + a),
    Gate("half", 1, lambda a: a // 2),
    Gate("seven", 0, lambda: 7),
    Gate("both", 2, lambda a, b: a > 0 and b > 0),
    Gate("add", 2, lambda a, b: a - 2 * b),  # Only its name is built in.
)
# registers, gates, controller, M, cells, examples, loss
CASES = {
    "paper": (4, PAPER_GATES, MLP((24, 17)), 10, 10, 32, Loss()),
    "smallest": (1, BUILT_IN_GATES, RNN((5,)), 2, 2, 1, Loss("paper", "max", 0.4)),
    "twice": (3, PAPER_GATES * 2, LSTM((7, 9)), 7, 7, 19, Loss("expected", overrun_cost=0.7)),
    "read after write": (2, (WRITE, READ, WRITE, SUB, READ), MLP(()), 12, 12, 5, Loss("paper")),
    "no write": (2, (READ, ADD), LSTM((20, 2)), 5, 5, 17, Loss("expected", "max", 0.2)),
    "no memory": (3, (ADD, LT, TWO), MLP((8,)), 21, 0, 6, Loss("mixture", "max", 0.04)),
    "plug-in gates": (2, (*PLUG_INS, WRITE), RNN((16,)), 9, 9, 4, Loss()),
    "writes of no result": (5, (TWO, WRITE, READ, READ, WRITE, LT), MLP((3, 33)), 4, 4, 3, Loss()),
}
STEPS = 4
FUSED, REFERENCE = NumbaBackend(), NumpyBackend()


def make_job(case, *, examples=None, clip=0.0):
    registers, gates, controller, modulus, cells, count, loss = CASES[case]
    count, rng, machine = examples or count, np.random.RandomState(0), Machine(registers, gates)
    weights = rng.normal(0, 0.4, weight_count(machine, controller)).astype(np.float32)
    start, expected = rng.randint(modulus, size=(2, count, registers + cells))
    expected[rng.rand(*expected.shape) < 0.4] = UNSCORED
    # Later examples stop sooner, so that lane groups end at different steps.
    steps = np.linspace(STEPS, 1, count).round().astype(int)
    batch = Batch(start, expected, steps, filled_registers=registers, modulus=modulus)
    noise = rng.gumbel(size=(STEPS, machine.logits - 1, count)).astype(np.float32)
    return Model(machine, controller, weights), batch, loss, Settings(clip, 0.05, noise)


@pytest.fixture(autouse=True)
def _poisoned_workspace(monkeypatch):
    """A kernel that reads a row before writing it gets NaN, and one that writes past the end is caught."""
    fences = []

    def borrow(shape, dtype):
        size = math.prod(shape)
        numbers = np.full(size + 4096, np.nan, dtype)
        numbers[size:] = 7
        fences.append(numbers[size:])
        return numbers[:size].reshape(shape)

    for module in ("backend", "workspace"):
        monkeypatch.setattr(f"nram_numba.{module}.borrow", borrow)
    yield
    assert all((fence == 7).all() for fence in fences)


def assert_close(result, right, tolerance=2e-5):
    assert np.shape(result) == np.shape(right)
    assert np.abs(np.subtract(result, right)).max(initial=0) <= tolerance * np.abs(right).max(initial=0)


def slope(function, nudge=1e-6):
    return (function(nudge) - function(-nudge)) / (2 * nudge)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 2e-5), ("float64", 1e-7)])
@pytest.mark.parametrize("case", CASES)
def test_states_loss_and_gradient_match_the_reference(case, dtype, tolerance):
    model, batch, loss, settings = make_job(case)
    result = NumbaBackend(dtype).gradient(model, batch, loss, settings, trace=True)
    assert (result.path, result.weights.dtype) == ("fused", dtype)
    assert_close(result.loss, REFERENCE.loss(model, batch, loss, settings), tolerance)
    steps = zip(result.states, REFERENCE.run(model, batch, settings), strict=True)
    for step, (state, (right, _)) in enumerate(steps):
        assert_close(state.slots()[step < batch.steps], right.slots()[step < batch.steps], tolerance)
    directions = np.random.RandomState(1).standard_normal((3, len(model.weights)))
    slopes = [
        slope(
            lambda x, way=way: REFERENCE.loss(
                model.with_weights(model.weights + x * way), batch, loss, settings
            )
        )
        for way in directions
    ]
    assert_close(directions @ result.weights, slopes, tolerance)


@pytest.mark.parametrize("offset", [-200, -20, 60, 80, 200])
@pytest.mark.parametrize("part", ["logits", "noise", "both, cancelling"])
def test_an_offset_to_a_whole_wire_changes_nothing(part, offset):
    model, batch, loss, settings = make_job("paper")
    right, weights, noise = (
        FUSED.gradient(model, batch, loss, settings),
        model.weights.copy(),
        settings.wiring_noise,
    )
    for wire in model.machine.wires[::2]:
        model.tensors(weights)["layers.2.bias"][wire] += offset * (part != "noise")
        noise[:, wire] += offset * {"logits": 0, "noise": 1}.get(part, -1)
    result = FUSED.gradient(model.with_weights(weights), batch, loss, settings)
    assert_close(result.loss, right.loss)
    assert_close(result.weights, right.weights, 1e-4)  # The offset itself rounds the logits by 10⁻⁵.


@pytest.mark.skipif(not HAS_AVX512, reason="Every other test runs that code already.")
def test_the_code_for_narrower_cpus_matches_the_reference():
    environment = {**os.environ, "NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}
    chosen = "(test_states_loss and float32) or test_an_offset or test_any_number"
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__, "-k", chosen]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("case", CASES)
def test_clipped_gradient_matches_the_shared_loop(case):
    job = make_job(case, clip=0.02)
    result = FUSED.gradient(*job).weights
    assert_close(result, Backend.gradient(FUSED, *job).weights)
    assert not np.allclose(result, FUSED.gradient(*make_job(case)).weights, atol=1e-5)


@pytest.mark.parametrize("live", range(7))
def test_any_number_of_live_relus_gives_the_shared_loops_gradient(live):
    model, *rest = make_job("paper")
    weights = model.weights.copy()
    for layer in ("layers.0.bias", "layers.1.bias"):
        bias = model.tensors(weights)[layer]
        bias[:] = -100
        bias[1 : 2 * live : 2] = 3
    job = (model.with_weights(weights), *rest)
    assert_close(FUSED.gradient(*job).weights, Backend.gradient(FUSED, *job).weights)


@pytest.mark.parametrize("halt", [True, False])
@pytest.mark.parametrize("case", CASES)
def test_output_matches_the_reference(case, halt):
    model, batch, *_ = make_job(case)
    assert_close(
        FUSED.output(model, batch, halt=halt).slots(), REFERENCE.output(model, batch, halt=halt).slots()
    )


@pytest.mark.parametrize("modulus", [2, 3, 4, 13])
@pytest.mark.parametrize("gate", [*BUILT_IN_GATES, *PLUG_INS], ids=lambda gate: gate.name)
def test_gates_are_exact_on_unnormalised_arguments(gate, modulus):
    rng = np.random.RandomState(0)
    arguments, memory = list(rng.rand(gate.arity, 18, modulus)), rng.rand(18, modulus, modulus)
    for result, right in zip(
        FUSED.gate(gate, arguments, memory), REFERENCE.gate(gate, arguments, memory), strict=True
    ):
        assert_close(result, right)


@pytest.mark.parametrize("case", CASES)
def test_step_and_its_vjp_are_exact_on_unnormalised_states(case):
    model, batch, *_ = make_job(case)
    machine, rng = model.machine, np.random.RandomState(0)
    shapes = [part.shape for part in batch.state(machine)] + [(len(batch), machine.logits)]
    point = [2 * rng.rand(*shape) / batch.modulus for shape in shapes[:2]] + [rng.randn(*shapes[2])]
    way, d_next = [rng.randn(*shape) for shape in shapes], State(*(rng.randn(*shape) for shape in shapes[:2]))

    def stepped(backend, distance):
        *state, logits = (part + distance * move for part, move in zip(point, way, strict=True))
        return backend.step(machine, State(*state), logits).slots()

    assert_close(stepped(FUSED, 0), stepped(REFERENCE, 0))
    d_state, d_logits = FUSED.step_vjp(machine, State(*point[:2]), point[2], d_next)
    by_example = sum(
        (d * move).reshape(len(batch), -1).sum(1) for d, move in zip((*d_state, d_logits), way, strict=True)
    )
    assert_close(by_example, slope(lambda x: (stepped(REFERENCE, x) * d_next.slots()).sum(axis=(1, 2))))


def test_results_do_not_depend_on_the_thread_count():
    job = make_job("paper", examples=100)
    alone = FUSED.gradient(*job)
    for threads in (2, 3, 20):
        shared = NumbaBackend(threads=threads).gradient(*job)
        assert shared.loss == alone.loss
        assert np.array_equal(shared.weights, alone.weights)
        outputs = (backend.output(*job[:2]).slots() for backend in (FUSED, NumbaBackend(threads=threads)))
        assert np.array_equal(*outputs)


def test_a_result_outlives_the_next_call(monkeypatch):
    monkeypatch.undo()  # The real workspace is the one that is reused.
    model, batch, *rest = make_job("paper", examples=16)
    results = [FUSED.gradient(model, batch, *rest).weights, FUSED.output(model, batch).memory]
    copies = [result.copy() for result in results]
    FUSED.gradient(*make_job("twice"))
    assert all(map(np.array_equal, results, copies))


def test_sharp_weights_and_a_tiny_epsilon_stay_finite():
    model, batch, _, settings = make_job("paper")
    for kind in ("paper", "expected", "mixture"):
        result = FUSED.gradient(
            model.with_weights(10 * model.weights), batch, Loss(kind, "add", 1e-30), settings
        )
        assert np.isfinite(result.loss)
        assert np.isfinite(result.weights).all()


@pytest.mark.parametrize("case", ["paper", "smallest", "twice"])
def test_a_nan_weight_shows_in_the_loss(case):
    model, *rest = make_job(case, clip=1.0)
    model.weights[0] = np.nan
    assert np.isnan(FUSED.gradient(model, *rest).loss)


def test_a_subclass_of_a_built_in_controller_takes_the_shared_loop():
    class Negated(MLP):
        def forward(self, tensors, inputs, carry):
            return super().forward(tensors, -inputs, carry)

    model, *rest = make_job("paper")
    model = dataclasses.replace(model, controller=Negated(model.controller.hidden))
    result = FUSED.gradient(model, *rest)
    assert result.path == "shared"
    assert_close(result.loss, REFERENCE.loss(model, *rest))
    assert_close(FUSED.output(model, rest[0]).slots(), REFERENCE.output(model, rest[0]).slots())


def test_no_shape_or_array_flag_compiles_again():
    for case in CASES:
        model, *rest = make_job(case)
        model.weights.flags.writeable = case == "paper"
        FUSED.gradient(model, *pickle.loads(pickle.dumps(rest)))
    assert len(entries.compiled(entries.gradient, FUSED.dtype).signatures) == 1


def test_the_denormal_flag_is_restored():
    FUSED.gradient(*make_job("paper"))
    assert sys.float_info.min / 2 > 0


def test_fused_adam_matches_the_rule_and_changes_neither_array():
    rule, rng = Adam(0.01, 0.8, 0.9, 1e-3), np.random.RandomState(0)
    fused = FUSED.optimizer(rule)
    weights = right = rng.randn(37).astype(np.float32)
    state, right_state = fused.init(weights), rule.init(right)
    for gradient in rng.randn(20, 37).astype(np.float32):
        weights.flags.writeable = gradient.flags.writeable = False
        weights, state = fused.update(weights, gradient, state)
        right, right_state = rule.update(right, gradient, right_state)
    assert_close(weights, right)
    with pytest.raises(InputError, match="same length"):
        fused.update(weights, gradient[:-1], state)


def test_a_job_that_cannot_fit_is_refused_with_its_estimate():
    model = make_job("paper")[0]
    batch = Batch(np.zeros((1, 100_000), int), steps=1_000_000)
    with pytest.raises(InputError, match=r"The gradient needs about [\d,.]+ GB"):
        FUSED.gradient(model, batch, Loss())
    with pytest.raises(InputError, match=r"The fuzzy output needs about [\d,.]+ GB"):
        FUSED.output(model, batch)


def test_wrong_shapes_never_reach_a_kernel():
    model, batch, *_ = make_job("paper")
    machine, state = model.machine, batch.state(model.machine)
    logits = np.zeros((len(batch), machine.logits))
    with pytest.raises(InputError, match="logits of shape"):
        FUSED.step(machine, state, logits[:, 1:])
    with pytest.raises(InputError, match="must have 10 cells"):
        FUSED.step(machine, State(state.registers, state.memory[:, 1:]), logits)
    with pytest.raises(InputError, match="the state's shape"):
        FUSED.step_vjp(machine, state, logits, State(state.registers, state.memory[1:]))
    with pytest.raises(InputError, match="2 arguments"):
        FUSED.gate(ADD, [state.registers[:, 0]], state.memory)
