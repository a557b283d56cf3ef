"""Workloads have the shape that they claim, and a wrong result never passes for a timed one."""

import dataclasses

import numpy as np
import pytest
from pydantic import BaseModel

from nram_bench import MachineSettings, Method
from nram_bench.errors import InputError
from nram_bench.machine.arrays import State
from nram_bench.machine.gates import PAPER_GATES
from nram_bench.machine.optimizers import Adam
from nram_bench.registry import Registry
from nram_bench.speed.comparison import find_break_even
from nram_bench.speed.operations import WrongResultError, prepare, require_close
from nram_bench.speed.workloads import Workload, start_training
from nram_numba import NumbaBackend

EVERY_TECHNIQUE = {
    "extends": "none",
    "machine": {"registers": 2, "hidden": [4]},
    "loss": {"l2": 0.01, "entropy_bonus": 0.01},
    "optimizer": {"activation_clip": 0.01, "gradient_noise": 0.3, "wiring_noise": 0.3},
    "data": {"batch": 3},
}
BARE = {"extends": "none"}
SMALL = Workload("copy", EVERY_TECHNIQUE, 6, 3)
OPERATIONS = ["gate:add", "step", "forward", "gradient", "optimizer", "update"]


class Sloppy(NumbaBackend):
    """Each operation is a little wrong, though the loss is right."""

    def gate(self, gate, arguments, memory):
        result, memory = super().gate(gate, arguments, memory)
        return 1.01 * result, memory

    def step(self, machine, state, logits):
        return State(super().step(machine, state, logits).registers, state.memory)

    def output(self, model, batch, *, halt=True):
        return super().output(model, batch, halt=False)

    def gradient(self, *job):
        result = super().gradient(*job)
        return dataclasses.replace(result, weights=1.05 * result.weights)

    def optimizer(self, rule):
        return Adam(1.05 * rule.learning_rate)


def test_the_headline_is_the_papers_machine():
    model, batch, loss, settings = Workload().job(NumbaBackend())
    assert (model.machine.registers, model.machine.gates) == (4, PAPER_GATES)
    assert (model.controller.name, model.controller.hidden, loss.kind) == ("mlp", (64, 64), "mixture")
    assert (len(batch), batch.modulus, set(batch.steps)) == (32, 10, {10})
    assert (settings.activation_clip, settings.entropy_bonus, settings.wiring_noise) == (0, 0, None)


@pytest.mark.parametrize("size", [4, 10, 40])
def test_every_batch_of_a_timed_update_has_the_workloads_shape(size):
    trainer = start_training(Workload("copy", BARE, size, 7, 5).setup(NumbaBackend()))
    batches = [trainer.next_batch() for _ in range(20)]
    assert {(len(batch), batch.modulus, *set(batch.steps)) for batch in batches} == {(5, size, 7)}


def test_a_schedule_gives_its_first_machine_but_not_the_workloads_shape():
    choices = {"registers": [3, 4], "machine.steps": [[0, 2]], "batch": [2, 3], "least_memory": [30]}
    model, batch, *_ = Workload("copy", {"schedule": choices}, 10, 7, 5).job(NumbaBackend())
    assert (model.machine.registers, len(batch), batch.modulus, set(batch.steps)) == (3, 5, 10, {7})


def test_another_methods_recipe_gives_its_machine_if_it_has_one():
    class Idle(Method):
        name = "idle"

        class Settings(BaseModel):
            machine: MachineSettings = MachineSettings(gates=("read", "write"))

        def attempt(self, problem, rng):
            yield problem.empty_model()

    machine = Workload("copy", {"method": Idle, "registers": 3}).job(NumbaBackend()).model.machine
    assert (machine.registers, len(machine.gates)) == (3, 2)
    with pytest.raises(InputError, match="no machine to time"):
        Workload("copy", {"method": "search"}).setup(NumbaBackend())


def test_a_step_limit_of_any_form_is_taken_at_the_largest_size_that_fits():
    task = Registry().task("sort")
    size = task.train_sizes[3]
    batch = Workload("sort", BARE, task.cells(size)).job(NumbaBackend()).batch
    assert set(batch.steps) == {task.step_limit(size)}


def test_trained_weights_are_sharp_enough_to_meet_denormals():
    backend = NumbaBackend()
    random = Workload()
    tiniest = [
        abs(backend.gradient(*workload.job(backend), trace=True).states[-1].slots()).min()
        for workload in (random, random.trained(backend))
    ]
    assert tiniest[1] ** 2 < np.finfo(np.float32).tiny < tiniest[0] ** 2


@pytest.mark.parametrize("operation", OPERATIONS)
def test_a_right_result_passes_and_a_wrong_one_fails(operation):
    right, wrong = (prepare(operation, SMALL, backend) for backend in (NumbaBackend(), Sloppy()))
    for _ in range(2):
        right.run()
        right.check(right.run())
    with pytest.raises(WrongResultError):
        wrong.check(wrong.run())


@pytest.mark.parametrize("result", [[1, np.nan], [1, np.inf], [1], [[1, 1]]])
def test_nan_and_wrong_shapes_are_never_close(result):
    with pytest.raises(WrongResultError):
        require_close("result", result, [1, 1])


def test_a_workload_that_cannot_fit_is_refused():
    with pytest.raises(InputError, match="needs about"):
        Workload(memory_size=300, steps=1_000_000).setup(NumbaBackend())


def test_compiling_pays_once_every_slower_backend_is_overtaken():
    rows = [
        {"backend": name, "mode": "m", "seconds": seconds, "compile_seconds": start}
        for name, seconds, start in [("fast", 1, 0), ("late", 2, 101), ("near", 4, 10), ("slow", 12, 0)]
    ]
    assert [find_break_even(row, rows)["pays_after"] for row in rows] == [0, 46, 2, None]
    assert find_break_even(rows[1], rows)["pays_against"] == "near:m"
