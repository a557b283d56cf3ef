"""What the harness does for any method."""

import gc
import os
import shutil
import types

import numpy as np
import pytest

import nram_bench
from nram_bench import InputError, Method, Task


def program(text):
    gates = ["zero", "one", "two", "read", "add", "max", "write"]
    return nram_bench.compile_program(text, nram_bench.Machine(1, tuple(map(nram_bench.get_gate, gates))))


def adder(amount):
    return program(f"write(0, read(1) + {amount}); halt")


def method_of(attempt, **members):
    return type("Mine", (Method,), {"name": "mine", "attempt": lambda _, *given: attempt(*given), **members})


def test_seeds_of_a_method_in_a_file_make_one_row_in_workers_too(sweeps, learn):
    there, here = (
        learn("Guess", seconds=60, seeds="0-4", jobs=2),
        learn("Guess", seconds=60, seeds="0-4", out=None),
    )
    for (record, _), (same, _) in zip(there, here, strict=True):
        assert (record.key, record.attempts, record.solved) == (same.key, same.attempts, True)
        assert record.candidates == record.validations == record.found_validations == record.attempts
        assert [each.outcome for each in record.history] == ["stuck"] * (record.attempts - 1) + ["target"]
        assert record.history[0].counters == {"guesses": 2}
    assert len({record.attempts for record, _ in there}) > 1
    (row,) = nram_bench.load_results(sweeps.out).summary.itertuples()
    assert (row.method, row.runs, row.solved) == ("guess", 5, 5)


def test_a_methods_own_settings_are_set_recorded_and_checked(sweeps, learn):
    (sweeps.folder / "one.toml").write_text(
        "method = 'ways.py:Guess'\n[guess]\nchoices = 1\n[budget]\nattempts = 3"
    )
    shutil.copy(sweeps.recipe.with_name("ways.py"), sweeps.folder)
    ((record, _),) = sweeps.run(recipe=sweeps.folder / "one.toml")
    assert (record.method, record.recipe["guess"], record.attempts, record.solved) == (
        "guess",
        {"choices": 1},
        3,
        False,
    )
    assert learn("Guess", overrides=["Choices=1", "attempts=3"])[0].record.key == record.key
    assert learn("Guess", overrides=["choices=2", "attempts=3"])[0].record.key != record.key
    for override, message in [
        ("choices=0", "guess.choices cannot be 0"),
        ("choises=2", "mean 'guess.choices'"),
    ]:
        with pytest.raises(InputError, match=message):
            learn("Guess", overrides=override, seconds=1)


def test_a_run_with_no_budget_is_refused(learn):
    with pytest.raises(InputError, match="--seconds"):
        learn("Guess")


def test_each_attempt_has_its_own_stream_and_the_best_of_all_is_kept(learn):
    draws, told = [], []
    nearly = program("write(0, max(read(1) + 1, read(1))); halt")

    def attempt(problem, rng):
        draws.append(rng.randint(2**30))
        told.append((yield nearly if problem.spent.attempts == 2 else adder(0)))

    (record, model), _ = learn(method_of(attempt), overrides="attempts=3", seeds="0-1", out=None)
    assert len(set(draws)) == 6
    assert [each.validation for each in record.history] == told[:3]
    assert 0 < told[1][0] < told[0][0] == 1
    assert (record.found_validations, record.solved) == (2, False)
    assert 0 < record.solved_error < 0.2
    np.testing.assert_array_equal(model.weights, nearly.weights)


def test_of_equal_candidates_the_first_is_kept(learn):
    ((record, _),) = learn(method_of(lambda *_: iter([adder(0), adder(2)])), overrides="attempts=2")
    assert (record.validations, record.found_validations) == (4, 1)


@pytest.mark.parametrize(("method", "has_model"), [("Never", True), ("OnlySamples", False), ("Late", True)])
def test_seconds_end_a_run_and_a_late_candidate_does_not_count(learn, method, has_model):
    ((record, model),) = learn(method, seconds=0.3)
    assert (record.status, record.solved, record.attempts) == ("finished", False, 1)
    assert (model is not None, record.model is not None) == (has_model, has_model)
    assert record.cpu_seconds >= 0.3
    assert record.history[0].outcome == "budget"


@pytest.mark.parametrize("method", ["gradient", "search"])
def test_seconds_end_the_built_in_methods(method):
    ((record, _),) = nram_bench.run("merge", method=method, seconds=0.05)
    assert (record.status, record.solved, record.recipe["budget"]["attempts"]) == ("finished", False, 0)
    assert record.cpu_seconds >= 0.05


def test_compiling_is_outside_the_clock(learn, monkeypatch):
    now = [0.0]
    monkeypatch.setattr("time.process_time", lambda: now[0])

    def compile_slowly(*_, **__):
        now[0] += 10

    monkeypatch.setattr(type(nram_bench.get_backend()), "prepare", compile_slowly)
    ((record, _),) = learn(method_of(lambda *_: iter([adder(1)]), prepare=compile_slowly), seconds=1)
    assert (record.solved, record.cpu_seconds, now[0]) == (True, 0, 20)


def test_a_resumed_run_has_only_the_seconds_that_are_left(sweeps, learn, monkeypatch):
    now = [0.0]
    monkeypatch.setattr("time.process_time", lambda: now[0])
    monkeypatch.setattr("nram_bench.runner.sweep.CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr("nram_bench.runner.plan.code_key", lambda _: "unchanged")

    def attempt(problem, rng):
        now[0] += 1
        if now[0] == 3:
            raise KeyboardInterrupt
        yield adder(0)

    with pytest.raises(KeyboardInterrupt):
        learn(method_of(attempt), seconds=4.5)
    ((record, _),) = learn(method_of(attempt), seconds=4.5)
    assert (record.attempts, record.validations, record.cpu_seconds, record.found_seconds) == (5, 4, 5, 1)
    assert now[0] == 6


def test_a_predictor_is_scored_as_it_was_when_it_was_yielded(learn):
    ((record, model),) = learn("Drifts", overrides="attempts=1")
    assert (record.status, record.model, model, record.clean) == ("finished", None, None, None)
    assert 0 < record.solved_error < 0.2


def test_a_right_predictor_solves_the_task(learn):
    ((record, _),) = learn(
        method_of(lambda *_: iter([lambda start: (np.roll(start, -1, axis=1) + 1) % start.shape[1]])),
        seconds=60,
    )
    assert (record.fit, record.solved, record.model) == (True, True, None)


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda *_: 1 / 0, "ZeroDivisionError"),
        (lambda *_: exit(3), "SystemExit"),
        (lambda *_: adder(1), "must yield its candidates"),
        (lambda *_: iter([3]), "gave 3, which is no Model"),
        (lambda *_: iter([lambda start: start[:, :1]]), "A predictor must return ("),
        (lambda *_: iter([lambda start: start / 1]), "of float64"),
        (lambda *_: iter([lambda start: start * 0 - 1]), "values from 0 to"),
        (lambda *_: iter([lambda start: start * 0 + start.shape[1]]), "values from 0 to"),
        (lambda *_: iter([adder(1).with_weights(adder(1).weights * np.nan)]), "not all finite"),
        (lambda problem, rng: problem.sample(rng, 2, 1), "may not see 2"),
        (lambda problem, rng: problem.log(updates=-1), "only rises"),
    ],
)
def test_a_faulty_method_gives_a_failed_run_that_names_the_cause(learn, attempt, cause):
    ((record, model),) = learn(method_of(attempt), seconds=60)
    assert (record.status, record.solved, model) == ("failed", False, None)
    assert cause in record.reason


def test_no_attribute_of_a_problem_leads_to_the_task(learn):
    reached = []

    def attempt(problem, rng):
        pending, seen = [problem, problem.sample, problem.backend, problem.sample(rng, 1, 1)], set()
        while pending:
            each = pending.pop()
            if id(each) not in seen and not isinstance(each, type | types.ModuleType | types.FunctionType):
                seen.add(id(each))
                reached.append(isinstance(each, Task))
                pending += gc.get_referents(each)
        yield adder(1)

    assert learn(method_of(attempt), seconds=60)[0].record.solved
    assert len(reached) > 20
    assert not any(reached)


def test_a_step_limit_may_be_any_function_of_the_size(sweeps, learn):
    class Squared(type(nram_bench.get_task(sweeps.task()))):
        def step_limit(self, size):
            return 4 - size**2 if size < 2 else 1

    limits = []

    def attempt(problem, rng):
        limits.extend([problem.steps(1), problem.sample(rng, 1, 1).longest])
        yield program("if r1 == 0:\n    r1 = 1\nelse:\n    write(0, read(1) + 1); halt")

    ((record, _),) = learn(method_of(attempt), task=Squared(), seconds=60, out=None)
    assert limits == [3, 3]
    assert (record.errors.discrete[1], record.errors.discrete[2] > 0.5) == (0, True)


def test_files_import_their_neighbours_in_workers_too(sweeps):
    files = {
        "amounts.py": "ONE = 1",
        "lately.py": "TWO = 2",
        "parts.py": (
            "import nram_bench\nfrom amounts import ONE\n"
            "def step(a):\n    from lately import TWO\n    return a + TWO - ONE\n"
            "NEXT = nram_bench.Gate('next', 1, step)\n"
            "class Net(nram_bench.MLP):\n    name = 'net'\n"
            "class Rule(nram_bench.SGD):\n    name = 'rule'\n"
            "class Port(type(nram_bench.get_backend())):\n    name = 'port'\n"
        ),
    }
    for name, text in files.items():
        (sweeps.folder / name).write_text(text)
    parts = sweeps.folder / "parts.py"
    named = {"gates": ["read", f"{parts}:NEXT", "write"], "controller": f"{parts}:Net"}
    results = sweeps.run(
        backend=f"{parts}:Port",
        overrides=named | {"optimizer.name": "rule"},
        plugins=f"{parts}:Rule",
        seeds="0-1",
        jobs=1,
    )
    record, model = results[0]
    assert (record.status, record.backend, record.recipe["optimizer"]["name"]) == ("finished", "port", "rule")
    assert (model.machine.gates[1].name, model.controller.name) == ("next", "net")
    with pytest.raises(InputError, match=r"Unknown (gate 'next'|controller 'net')"):
        nram_bench.load_model(sweeps.files("safetensors")[0])


def test_a_timed_run_is_repeated_up_to_the_point_that_it_recorded(learn):
    def attempt(problem, rng):
        yield from (adder(0), program("write(0, max(read(1) + 1, read(1))); halt"))
        while True:
            yield adder(2)

    (timed,) = learn(method_of(attempt), seconds=0.3)
    for point in (timed.record.found_validations, timed.record.validations):
        (again,) = learn(method_of(attempt), seconds=600, overrides={"budget.validations": point})
        assert (again.record.validations, again.record.model_hash) == (point, timed.record.model_hash)


def test_a_run_goes_on_until_every_validation_set_is_passed(learn):
    blurred = adder(1).with_weights(adder(1).weights / 1000)

    def attempt(problem, rng):
        yield blurred if problem.spent.attempts == 1 else adder(1)
        return "stuck"

    ((record, _),) = learn(method_of(attempt), seconds=60)
    assert record.history[0].validation[:2] == [0, 0]
    assert [each.outcome for each in record.history] == ["stuck", "target"]


@pytest.mark.parametrize("amount", [0, 1], ids=["for the test", "for validation"])
def test_a_built_in_backend_that_cannot_compile_fails_no_run(sweeps, learn, monkeypatch, amount):
    monkeypatch.setattr(type(nram_bench.get_backend()), "prepare", lambda *_, **__: 1 / 0)
    with pytest.raises(InputError, match="'numba' cannot compile here: ZeroDivisionError"):
        learn(method_of(lambda *_: iter([adder(amount)])), overrides="attempts=1")
    assert not sweeps.files()


def test_an_interrupted_run_of_a_predictor_starts_again(learn, monkeypatch):
    monkeypatch.setattr("nram_bench.runner.sweep.CHECKPOINT_SECONDS", 0)

    def attempt(problem, rng):
        if problem.spent.attempts == 2 and os.environ.get("INTERRUPT"):
            raise KeyboardInterrupt
        yield lambda start: start

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setenv("INTERRUPT", "1")
        learn(method_of(attempt), overrides="attempts=2")
    ((record, _),) = learn(method_of(attempt), overrides="attempts=2")
    assert (record.attempts, record.validations) == (2, 2)
    assert 0.5 < record.solved_error < 1
