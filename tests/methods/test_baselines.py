"""The LSTM and the transformer."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

import nram_bench
from nram_bench.checks import check_plugin
from nram_bench.config.recipes import resolve_recipe
from nram_bench.registry import Registry
from nram_bench.runner.attempts import Learner
from nram_bench.runner.plan import Planner

needs_torch = pytest.mark.needs("torch")
each_method = pytest.mark.parametrize("method", ["lstm", "transformer"])
SMALL = {"width": 16, "depth": 2, "batch_cells": 128, "every": 10, "examples": 8}


def learner(method, task="copy", dtype=None, **overrides):
    """A run without its final test, which would take most of the time."""
    registry = Registry()
    task = registry.task(task)
    recipe = resolve_recipe(task, registry, "default", [overrides], method)
    options = {"dtype": dtype} if dtype else {}
    return Learner(Planner(registry, options).series(task, "numba", recipe).setup)


def learned(*arguments, **overrides):
    run = learner(*arguments, **overrides)
    run.learn()
    return run.progress


def give_errors(monkeypatch, *errors):
    """Make the trainer measure these errors in turn."""
    remaining = iter(errors)
    monkeypatch.setattr("nram_baselines.training.Trainer.measure_error", lambda trainer: next(remaining))


def memories(count, cells):
    return np.random.RandomState(0).randint(cells, size=(count, cells))


@needs_torch
@pytest.mark.parametrize(
    ("method", "revision", "losses", "errors"),
    [("lstm", 2, [4.7717, 1.67], [0.9016, 0.5901]), ("transformer", 2, [2.7686, 1.4587], [0.6891, 0.5497])],
)
def test_a_revision_pins_a_short_run(method, revision, losses, errors):
    """If this fails, results have changed: raise the revision, pin anew and regenerate their results."""
    curve = learned(method, "merge", "float64", updates=30).attempts[0].curve
    assert Registry().load("method", method).revision == revision
    assert curve.updates == [10, 30]
    assert curve.loss == pytest.approx(losses, abs=2e-4)
    assert curve.error == pytest.approx(errors, abs=2e-4)


@needs_torch
@each_method
def test_it_learns_to_follow_a_pointer_and_is_scored_as_a_predictor(method):
    class ShortAccess(type(nram_bench.get_task("access"))):
        train_sizes, solved_sizes, robust_sizes = range(1, 7), (6,), (5,)

    overrides = SMALL | {"every": 100, "examples": 80}
    ((record, model),) = nram_bench.run(ShortAccess, method=method, updates=400, overrides=overrides)
    assert (record.method, record.fit, record.clean, model) == (method, True, None, None)


@needs_torch
@each_method
def test_it_passes_the_check(method):
    (result,) = check_plugin(Registry().load("method", method))
    assert (result.cases, result.failure, result.remark) == (1, None, None)


@needs_torch
def test_the_course_of_a_run_does_not_depend_on_its_seconds():
    first, second = (learned("lstm", **SMALL, seconds=seconds, validations=3) for seconds in (100, 10**6))
    assert first.attempts[0].curve == second.attempts[0].curve
    assert first.total("updates") == 30


@needs_torch
@each_method
def test_a_predictor_stays_as_it_was_yielded_and_survives_pickling(method):
    run, start = learner(method, **SMALL), memories(16, 12)
    candidates = run.method.attempt(run.problem, np.random.RandomState(0))
    first = next(candidates)
    answers = first(start)
    later = [candidates.send([1.0, 1.0]) for _ in range(3)][-1]
    assert (later(start) != answers).any()
    assert (first(start) == answers).all()
    assert (pickle.loads(pickle.dumps(first))(start) == answers).all()


@needs_torch
def test_larger_memories_come_once_the_training_sizes_are_fitted(monkeypatch):
    run, spare = learner("transformer", **SMALL, polish_updates=0), []
    sample = nram_bench.Problem.sample

    def watched(problem, rng, size, count, memory_size):
        spare.append(memory_size - max(8, problem.cells(size)))
        return sample(problem, rng, size, count, memory_size)

    monkeypatch.setattr(nram_bench.Problem, "sample", watched)
    give_errors(monkeypatch, 0.5, 0.02, 0.0)
    candidates = run.method.attempt(run.problem, np.random.RandomState(0))
    next(candidates)
    for _ in range(2):
        candidates.send([0.5, 0.5, 1.0])
    assert set(spare) == {0, 1, 2, 3}
    candidates.send([0.5, 0.5, 1.0])
    assert max(spare) > 16


@needs_torch
@pytest.mark.parametrize(
    ("error", "relative_updates", "absolute"),
    [(0.5, 20, [False, False, True]), (0.02, 20, [False, False, False]), (0.02, 0, [True, True, True])],
)
def test_absolute_positions_come_only_if_relative_ones_are_far_from_fitting(
    error, relative_updates, absolute, monkeypatch
):
    run = learner("lstm", **SMALL, relative_updates=relative_updates)
    give_errors(monkeypatch, error, error, error)
    candidates = run.method.attempt(run.problem, np.random.RandomState(0))
    predictors = [next(candidates), *(candidates.send([error, error]) for _ in range(2))]
    assert [predictor.network.absolute for predictor in predictors] == absolute


@needs_torch
@pytest.mark.parametrize(("updates", "validated_at"), [(50, 40), (25, 25)])
def test_a_network_that_fits_trains_on_and_is_scored_even_if_the_budget_ends_first(
    updates, validated_at, monkeypatch
):
    give_errors(monkeypatch, 0.0)
    progress = learned("transformer", **SMALL, polish_updates=30, updates=updates)
    assert progress.attempts[0].curve.updates[0] == validated_at
    assert progress.best.predictor


@needs_torch
def test_without_absolute_positions_a_larger_value_looks_like_any_other():
    from nram_baselines.encoding import encode_numbers

    relative, absolute = (encode_numbers(100, 0, absolute=each)[6:-1] for each in (False, True))
    assert len(np.unique(relative, axis=0)) == 1
    assert len(np.unique(absolute, axis=0)) == len(absolute)


@needs_torch
@each_method
def test_a_large_memory_is_taken_in_parts_that_change_no_answer(method, monkeypatch):
    import torch

    from nram_baselines import encoding

    run = learner(method, "copy", "float64", **SMALL)
    predictor = next(run.method.attempt(run.problem, np.random.RandomState(0)))
    start = memories(2, 500)
    parts = [offsets.numel() for _, offsets in encoding.Pairs(torch.tensor(start), 0)]
    assert max(parts) <= encoding.RELATIONS * encoding.MOST_PAIRS < sum(parts)
    answers = predictor(start)
    monkeypatch.setattr(encoding, "MOST_PAIRS", 500**2)
    assert (predictor(start) == answers).all()


@needs_torch
def test_a_task_without_memory_is_learned():
    progress = learned("lstm", "registers", **SMALL | {"every": 100, "robust": False}, updates=200)
    assert progress.attempts[0].validation[0] < 0.1


@needs_torch
def test_the_callers_torch_settings_are_kept_and_one_thread_is_used(monkeypatch):
    import torch

    from nram_baselines.network import Network

    threads, forward, before = set(), Network.forward, torch.get_num_threads()

    def watched(network, start):
        threads.add(torch.get_num_threads())
        return forward(network, start)

    monkeypatch.setattr(Network, "forward", watched)
    state = torch.get_rng_state()
    torch.set_num_threads(2)
    try:
        with torch.no_grad():
            learned("transformer", **SMALL, updates=10)
            assert (torch.get_num_threads(), torch.is_grad_enabled()) == (2, False)
    finally:
        torch.set_num_threads(before)
    assert threads == {1}
    assert torch.equal(torch.get_rng_state(), state)


@needs_torch
@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ({"clean": True}, "Turn validation.clean off"),
        ({"updates": 0, "attempts": 1}, "unless there is a budget of --seconds"),
        ({"width": 30}, "network.width cannot be 30"),
    ],
)
def test_a_run_that_cannot_work_is_refused(overrides, words):
    with pytest.raises(nram_bench.InputError, match=words):
        learner("lstm", **overrides)


@pytest.mark.parametrize(
    ("command", "status"),
    [("list methods", 0), ("check --method lstm", 1), ("run --task copy --method lstm --seconds 1", 2)],
)
def test_without_torch_the_extra_is_named(command, status, tmp_path):
    code = "import sys; sys.modules['torch'] = None; from nram_bench.cli.app import main; main()"
    arguments = [sys.executable, "-c", code, *command.split()]
    done = subprocess.run(arguments, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == status
    assert "'lstm' is not installed. Run: pip install 'nram-bench[torch]'" in done.stdout + done.stderr
    assert "Traceback" not in done.stderr


@needs_torch
def test_finding_the_method_loads_no_torch_and_leaves_the_controller_its_name():
    code = (
        "import sys, nram_bench; from nram_bench.registry import Registry\n"
        "assert issubclass(Registry().load('method', 'LSTM'), nram_bench.Method)\n"
        "assert Registry().controller('lstm') is nram_bench.LSTM\n"
        "assert 'torch' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-W", "error", "-c", code]).returncode == 0


@needs_torch
def test_a_typed_task_with_small_values_is_learned_and_answered_in_wide_words():
    def second(first: int, second: int) -> int:
        return second

    task = nram_bench.load_task(second, sampler=lambda rng, size: tuple(rng.randint(-3, 4, 2).tolist()))
    task.train_sizes, task.solved_sizes, task.robust_sizes = range(1, 2), (1,), ()
    overrides = SMALL | {"every": 50, "examples": 100}
    ((record, _),) = nram_bench.run(task, method="transformer", updates=300, overrides=overrides)
    assert record.errors.discrete == {1: 0}


@needs_torch
def test_a_typed_task_with_large_values_is_refused():
    def double(n: int) -> int:
        return 2 * n

    with pytest.raises(nram_bench.InputError, match="--method search"):
        learner("lstm", double)


@needs_torch
@pytest.mark.parametrize(("given", "named", "is_used"), [(None, "torch", True), ("numba", "numba", False)])
def test_a_baselines_runs_name_pytorch_unless_another_backend_is_given(given, named, is_used):
    ((record, _),) = nram_bench.run("access", given, method="lstm", overrides=SMALL, updates=1)
    assert (record.backend, record.uses_backend) == (named, is_used)
