"""Watching a run, and stopping it."""

import time

import numpy as np
import pytest

import nram_bench
from nram_bench import InputError, Method
from nram_bench.runner import sweep
from nram_bench.storage.store import Store


def stop_at(count):
    return lambda validation: validation.validations == count and validation.stop()


def test_a_callback_sees_every_validation_and_changes_nothing(sweeps):
    seen = []

    def meddle(validation):
        seen.append((validation, validation.candidate.weights.copy()))
        validation.candidate.weights[:] = 0
        return True  # As a progress bar's update may.

    ((record, model),) = watched = sweeps.run(callback=meddle, seeds=7, overrides="every=1")
    assert sweeps.outcomes(watched) == sweeps.outcomes(sweeps.run(seeds=7, overrides="every=1", out=None))
    assert [(each.attempts, each.updates, each.examples) for each, _ in seen] == [
        ((update + 1) // 2, update, 4 * update) for update in range(1, 7)
    ]
    names = {(each.key, each.task, each.method, each.backend, each.recipe, each.seed) for each, _ in seen}
    assert names == {(record.key, "tiny", "gradient", "numba", "tiny", 7)}
    assert [round(each.loss, 4) for each, _ in seen] == [x for a in record.history for x in a.curve.loss]
    best, weights = [pair for pair in seen if pair[0].best][-1]
    assert best.errors == min(each.validation for each in record.history)
    assert np.array_equal(weights, model.weights)


def test_any_method_is_watched_and_a_predictor_comes_as_a_copy(sweeps):
    class Drift(Method):
        name = "drift"

        def attempt(self, problem, rng):
            state = [0]
            for state[0] in range(3):
                problem.sample(rng, 1, 5)
                problem.log(drifts=2)
                yield lambda memory: np.full_like(memory, state[0])

    seen = []
    sweeps.run(method=Drift, recipe=None, overrides="budget.attempts=2", callback=seen.append)
    assert [each.candidate(np.ones(1, int))[0] for each in seen] == [0, 1, 2] * 2
    assert [(each.counters, each.examples, each.loss) for each in seen] == [
        ({"drifts": 2 * count}, 5 * count, None) for count in range(1, 7)
    ]


def test_a_callbacks_time_is_not_the_runs(sweeps, monkeypatch):
    hours = []
    monkeypatch.setattr(time, "process_time", lambda: 3600 * len(hours))
    ((record, _),) = sweeps.run(callback=hours.append, seconds=3000)
    assert len(hours) == record.validations == 3
    assert record.cpu_seconds < 3000


def test_a_stopped_run_is_scored_and_never_taken_for_the_complete_one(sweeps, uninterrupted):
    for count in (1, 2):  # The later one replaces the earlier.
        ((stopped, model),) = sweeps.run(callback=stop_at(count))
        assert (stopped.status, stopped.stopped_early, stopped.updates) == ("finished", True, 2 * count)
    assert [each.outcome for each in stopped.history] == ["budget", "stopped"]
    assert stopped.solved_error == nram_bench.score(model, sweeps.task()).solved_error
    assert sweeps.outcomes(sweeps.run()) == uninterrupted[:1]
    assert sorted((run["stopped_early"], run["updates"]) for run in sweeps.stored()) == [
        (False, 6),
        (True, 4),
    ]
    with pytest.warns(UserWarning, match="callback will not see them"):
        assert sweeps.outcomes(sweeps.run(callback=stop_at(1))) == uninterrupted[:1]


def test_a_stop_ends_one_run_and_only_one_that_would_have_gone_on(sweeps):
    results = sweeps.run(seeds="1-3", callback=lambda each: each.validations == each.seed and each.stop())
    assert [(each.updates, each.stopped_early) for each, _ in results] == [(2, True), (4, True), (6, False)]


def test_a_stop_leaves_no_checkpoint_for_the_complete_run(sweeps, uninterrupted, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sweep, "CHECKPOINT_SECONDS", 0)
        patch.setattr(Store, "release", lambda *_: None)  # As if it were killed before tidying up.
        sweeps.run(callback=stop_at(2))
    assert sweeps.files("checkpoint")
    assert sweeps.outcomes(sweeps.run()) == uninterrupted[:1]


@pytest.mark.parametrize("kind", [ValueError, OSError, ImportError, StopIteration, SystemExit])
def test_a_callbacks_error_reaches_the_caller_and_is_not_stored(sweeps, uninterrupted, kind):
    error = kind("the logger broke")

    def fail(validation):
        if validation.seed == 1:
            raise error

    with pytest.raises(kind) as caught:
        sweeps.run(seeds="0-1", callback=fail)
    assert caught.value is error
    assert sweeps.stored() == uninterrupted[:1]
    assert sweeps.outcomes(sweeps.run(seeds="0-1")) == uninterrupted[:2]


def test_one_job_needs_no_worker_and_more_are_refused(sweeps):
    seen = []
    for options in ({"jobs": 2}, {"client": object()}):
        with pytest.raises(InputError, match="cannot watch runs in workers"):
            sweeps.run(callback=seen.append, **options)
    with pytest.raises(InputError, match="function of one argument"):
        sweeps.run(callback=seen)
    sweeps.run(callback=seen.append, jobs=1, seeds="0-1")
    assert len(seen) == 6
