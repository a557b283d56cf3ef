"""Runs that start from a model."""

from dataclasses import replace

import numpy as np
import pytest

import nram_bench
from nram_bench import LSTM, MLP, Gate, InputError, Machine, Method, Model, StepLimit, get_gate
from nram_bench.machine.model import weight_count

MLP_OF_3 = MLP((3,))


def model_of(gates=("one", "read", "inc", "write"), controller=MLP_OF_3, seed=0, **labels):
    machine = Machine(3, tuple(get_gate(gate) if isinstance(gate, str) else gate for gate in gates))
    weights = np.random.RandomState(seed).standard_normal(weight_count(machine, controller))
    return Model(machine, controller, weights.astype(np.float32), **labels)


@pytest.fixture
def tune(sweeps):
    def tune(start, *settings, **options):
        overrides = ["attempt_updates=2", "batch=4", "validation.examples=16", *settings]
        return sweeps.run(**{"recipe": None, "updates": 4, **options}, start=start, overrides=overrides)

    return tune


def test_a_solved_model_is_validated_before_any_update():
    ((scratch, model),) = nram_bench.run("access")
    ((record, same),) = nram_bench.run("access", start=model, recipe="paper")
    assert (record.solved, record.attempts, record.updates, record.start_task) == (True, 1, 0, "access")
    assert np.array_equal(same.weights, model.weights)
    assert (same.machine, same.controller) == (model.machine, model.controller)
    assert scratch.start_key is None


@pytest.mark.parametrize("controller", [MLP_OF_3, LSTM((3,))])
@pytest.mark.parametrize("centred", ["true", "false"])
def test_every_attempt_begins_from_the_model(tune, controller, centred):
    start, seen = model_of(controller=controller), []
    ((record, _),) = tune(start, f"centre_inputs={centred}", "learning_rate=1e-12", callback=seen.append)
    assert [(each.attempts, each.updates) for each in seen] == [(1, 0), (1, 2), (2, 4)]
    assert np.array_equal(seen[0].candidate.weights, start.weights)
    for each in seen:
        np.testing.assert_allclose(each.candidate.weights, start.weights, rtol=0, atol=1e-6)
    assert record.recipe["machine"]["gates"] == ["one", "read", "inc", "write"]
    assert record.recipe["machine"]["controller"] == controller.name


def test_restarts_have_fresh_randomness_and_leave_the_callers_model_alone(tune):
    start, seen = model_of(), []
    tune(start, callback=seen.append)
    assert len({each.candidate.weights.tobytes() for each in seen}) == 3
    assert np.array_equal(start.weights, model_of().weights)


def test_the_model_is_part_of_a_runs_identity_and_its_file_is_not(sweeps, tune):
    nram_bench.save_model(model_of(), path := sweeps.folder / "start.safetensors")
    machine = "registers=3", "gates=one,read,inc,write", "hidden=3"
    starts = model_of(), path, model_of(seed=1), None
    given, filed, other, scratch = (tune(start, *machine)[0].record for start in starts)
    assert given.key == filed.key
    assert len({given.key, other.key, scratch.key}) == len(sweeps.files()) == 3


def test_a_models_own_gate_goes_to_workers_with_it(sweeps, tune):
    start = model_of(["one", "read", Gate("half", 1, lambda a: a // 2), "write"])
    there, here = tune(start, seeds="0-1", jobs=2), tune(start, seeds="0-1", out=None)
    assert sweeps.outcomes(there) == sweeps.outcomes(here)
    assert there[0].model.machine.gates[2].name == "half"


def test_a_file_is_named_by_flag_or_in_an_experiment(sweeps):
    nram_bench.save_model(model_of(), sweeps.folder / "start.safetensors")
    process = sweeps.start("--start", "start.safetensors")
    assert process.wait() == 0
    assert "cannot apply: machine.gates, machine.hidden, machine.registers" in process.log.read_text()
    (sweeps.folder / "tune.toml").write_text("start = 'start.safetensors'")
    with pytest.warns(UserWarning, match="decides the machine"):
        results = sweeps.run(experiment=sweeps.folder / "tune.toml", out=None)
    assert sweeps.outcomes(results) == sweeps.stored()


@pytest.mark.parametrize(
    ("task", "settings", "limit"),
    [("tiny", (), (0, 1)), ("other", (), (0, 2)), ("tiny", ["machine.steps=0,2"], (0, 2))],
)
def test_the_models_step_limit_holds_on_its_own_task_unless_another_is_set(tune, task, settings, limit):
    seen = []
    start = model_of(task=task, step_limit=StepLimit(0, 1))
    tune(start, "step_factor=1", *settings, callback=seen.append)  # Or a model that halts would get more.
    assert {(each.candidate.task, each.candidate.step_limit) for each in seen} == {("tiny", limit)}


def test_a_method_of_ones_own_may_take_a_start(sweeps):
    class Negate(Method):
        name, takes_start = "negate", True

        def attempt(self, problem, rng):
            model = problem.start
            model.weights[:] *= -1
            yield model

    seen, start = [], model_of()
    sweeps.run(method=Negate, recipe=None, start=start, overrides="budget.attempts=2", callback=seen.append)
    assert [each.candidate.weights[0] / start.weights[0] for each in seen] == [1, -1, -1]


@pytest.mark.parametrize(
    ("task", "start", "options", "cause"),
    [
        ("copy", model_of(), {"method": "search"}, "'search' cannot start from a model"),
        ("registers", model_of(), {}, "does not suit task 'registers'.*(no memory|registers)"),
        ("copy", model_of(["read", "inc"]), {}, "does not suit task 'copy'.*no write gate"),
        ("copy", model_of(["write", "inc"]), {}, "no read gate"),
        ("copy", replace(model_of(), weights=model_of().weights * np.nan), {}, "finite"),
        ("copy", "absent.safetensors", {}, "no such file"),
        ("copy", [model_of()], {}, "one Model or model file"),
    ],
)
def test_a_start_that_cannot_be_is_refused(sweeps, task, start, options, cause):
    with pytest.raises(InputError, match=cause):
        nram_bench.run(task, start=start, out=sweeps.out, **options)
    assert not sweeps.files()
