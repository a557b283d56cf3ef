import errno
import os
import random
import re
import signal
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from nram_bench.errors import InputError
from nram_bench.registry import Registry
from nram_bench.runner import process as worker_process
from nram_bench.runner import sweep
from nram_bench.storage import store


@pytest.mark.parametrize("kills", [1, pytest.param(10, marks=pytest.mark.full)])
def test_a_sweep_that_is_killed_ends_as_an_uninterrupted_one(sweeps, uninterrupted, kills):
    rng = random.Random(0)
    for count in sorted(rng.sample(range(1, 30), kills)):
        process = sweeps.start("--seeds", "0-59", "--jobs", "2")
        least = max(count, len(sweeps.files()) + 1)
        sweeps.until(lambda: len(sweeps.files()) >= least or process.poll() is not None)  # noqa: B023
        time.sleep(rng.uniform(0, 0.01))
        process.kill()
        assert process.wait() == -signal.SIGKILL, process.log.read_text()
        assert all(outcome == uninterrupted[outcome["seed"]] for outcome in sweeps.stored())
        assert all(Registry().model(path.with_suffix(".safetensors")) for path in sweeps.files())
    kept = {path: path.read_bytes() for path in sweeps.files()}

    sweeps.run(seeds="0-59")
    assert sweeps.stored() == uninterrupted
    assert all(path.read_bytes() == content for path, content in kept.items())
    assert not sweeps.files("partial")


def test_two_sweeps_in_one_folder_do_each_run_once(sweeps, uninterrupted, monkeypatch):
    done_here, save = [], sweep.save_run
    monkeypatch.setattr(sweep, "save_run", lambda *given: (done_here.append(given[1].seed), save(*given)))
    other = sweeps.start("--seeds", "0-19")
    sweeps.until(sweeps.files)
    other.suspend()  # It holds a run, so this sweep must wait for it.
    before = {path: path.read_bytes() for path in sweeps.files()}
    monkeypatch.setattr(sweep.Sweep, "_wait", lambda *_: (other.resume(), time.sleep(0.05)))
    monkeypatch.setattr("warnings.warn", lambda *_, **__: None)
    results = sweeps.run(seeds="0-19")
    other.resume()

    assert other.wait() == 0
    assert sweeps.outcomes(results) == sweeps.stored() == uninterrupted[:20]
    assert all(path.read_bytes() == content for path, content in before.items())
    assert len(before) + len(done_here) in (19, 20)
    assert len(re.findall(r"^\[\d+/20\]", other.log.read_text(), re.MULTILINE)) == 20
    for result, path in zip(results, sorted(sweeps.files(), key=seed_of), strict=True):
        assert result.record.model_dump_json() == path.read_text().strip()  # Nothing was overwritten.


def seed_of(path):
    return int(path.stem.rpartition("-")[2])


@pytest.fixture
def every_attempt(monkeypatch):
    """Checkpoints after every attempt, and a hook that is called after each is written."""
    monkeypatch.setattr(sweep, "CHECKPOINT_SECONDS", 0)
    hooks, save = [], store.Store.save_checkpoint

    def save_checkpoint(*given):
        save(*given)
        if hooks:
            hooks.pop(0)()

    monkeypatch.setattr(store.Store, "save_checkpoint", save_checkpoint)
    return hooks


def interrupt():
    raise KeyboardInterrupt


@pytest.mark.parametrize("attempts", [1, 2, 3])
def test_a_resumed_run_keeps_its_attempts_and_ends_the_same(sweeps, every_attempt, attempts):
    (whole,) = sweeps.run(out=None)
    every_attempt += [lambda: None] * (attempts - 1) + [interrupt]
    with pytest.raises(KeyboardInterrupt):
        sweeps.run()
    assert not sweeps.files()

    later = []
    every_attempt += [lambda: later.append(1)] * 3
    (resumed,) = sweeps.run()
    assert len(later) == 3 - attempts
    assert sweeps.outcome(resumed.record) == sweeps.outcome(whole.record)
    np.testing.assert_array_equal(resumed.model.weights, whole.model.weights)
    assert not sweeps.files("checkpoint") + sweeps.files("lock")


@pytest.mark.parametrize("kept", [0, 30, -10])
def test_a_damaged_checkpoint_starts_the_run_over(sweeps, every_attempt, uninterrupted, kept):
    every_attempt.append(interrupt)
    with pytest.raises(KeyboardInterrupt):
        sweeps.run()
    (path,) = sweeps.files("checkpoint")
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.warns(UserWarning, match="checkpoint is damaged"):
        assert sweeps.outcomes(sweeps.run()) == uninterrupted[:1]


def test_a_killed_worker_costs_no_run(sweeps, every_attempt, uninterrupted):
    before, killed = psutil.Process().children(), []

    def kill_worker():
        killed.extend(child for child in psutil.Process().children() if child not in before)
        killed[0].children()[0].kill()  # The sweep's own child is the worker's keeper.

    every_attempt.append(kill_worker)
    assert sweeps.outcomes(sweeps.run(seeds="0-3", jobs=1)) == uninterrupted[:4]
    assert len(killed) == 1


def test_a_run_that_keeps_killing_its_worker_fails_alone(sweeps, uninterrupted):
    dead, alive = sweeps.run([sweeps.task("Dies"), sweeps.task()], jobs=1)
    assert (dead.record.status, dead.model) == ("failed", None)
    assert dead.record.reason == "Its worker died 3 times. The last exited with status 7."
    assert sweeps.outcome(alive.record) == uninterrupted[0]
    assert len(sweeps.stored()) == 2


def test_workers_that_cannot_start_fail_no_run(sweeps, monkeypatch):
    monkeypatch.setattr(worker_process, "_PROGRAM", "raise SystemExit(3)")
    with pytest.raises(InputError, match="A worker cannot start: it exited with status 3"):
        sweeps.run(seeds="0-1", jobs=2)
    assert not sweeps.files()


@pytest.mark.parametrize("writes", [2, 3], ids=["at a model", "at a record"])
def test_a_full_disk_stops_the_sweep_and_harms_nothing(sweeps, uninterrupted, monkeypatch, writes):
    room = iter(range(writes))

    def fsync(_):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        with pytest.raises(OSError, match=r"Cannot write .*No space left on device\. Nothing stored is lost"):
            sweeps.run(seeds="0-2")
    assert sweeps.stored() == uninterrupted[:1]
    assert not sweeps.files("partial")
    sweeps.run(seeds="0-2")
    assert sweeps.stored() == uninterrupted[:3]


@pytest.mark.parametrize(
    ("fault", "jobs"), [("MemoryError", None), ("ImportError", None), ("OSError", None), ("MemoryError", 1)]
)
def test_a_fault_of_the_computer_is_no_result(sweeps, monkeypatch, fault, jobs):
    with monkeypatch.context() as patch:
        patch.setenv("TINY_FAULT", fault)
        with pytest.raises(InputError, match=f"cannot go on here: {fault}: no examples"):
            sweeps.run(sweeps.task("Raises"), seeds="0-1", jobs=jobs)
    assert not sweeps.files()
    monkeypatch.setenv("TINY_MENDED", "1")
    sweeps.run(sweeps.task("Raises"), seeds="0-1")
    assert [outcome["status"] for outcome in sweeps.stored()] == ["finished"] * 2


@pytest.mark.full
def test_a_worker_that_the_system_keeps_killing_fails_no_run(sweeps):
    with pytest.raises(
        InputError, match=r"keeps dying: it was ended by signal 9\. Check that there is memory"
    ):
        sweeps.run(sweeps.task("IsKilled"), seeds="0-1", jobs=1)
    assert not sweeps.files()


@pytest.mark.parametrize("damage", [Path.unlink, Path.touch, lambda path: os.truncate(path, 100)])
def test_a_stored_run_counts_only_with_its_whole_model(sweeps, uninterrupted, recwarn, damage):
    sweeps.run()
    (path,) = sweeps.files("safetensors")
    whole = path.read_bytes()
    damage(path)
    sweeps.run()
    assert any("has changed or gone" in str(each.message) for each in recwarn) == (damage is not Path.touch)
    assert (path.read_bytes(), sweeps.stored()) == (whole, uninterrupted[:1])
