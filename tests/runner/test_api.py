import json
import shutil
import threading

import numpy as np
import pytest

from nram_bench.config.experiment_file import Block
from nram_bench.errors import InputError
from nram_bench.evaluation import test_sets
from nram_bench.registry import Registry
from nram_bench.runner import jobs, shipping
from nram_bench.runner.api import run
from nram_bench.runner.plan import plan
from nram_search import Search

NOTEBOOK = """
import functools
from dataclasses import dataclass

import numpy as np

from nram_bench.machine.controllers import MLP
from nram_bench.machine.gates import Gate
from nram_bench.machine.optimizers import SGD
from nram_bench.task import Examples, Task
from nram_numba import NumbaBackend

@functools.cache
def factor():
    return 2

@dataclass
class Double(Task):
    offset: int
    name, train_sizes, step_limit, solved_sizes, robust_sizes = "double", range(1, 2), (0, 2), (1,), ()

    @functools.cached_property
    def shift(self):
        return self.offset

    def cells(self, size):
        return 1

    def sample(self, rng, size, count, memory_size):
        start = rng.randint(memory_size, size=(count, memory_size))
        return Examples(start, (factor() * start + self.shift) % memory_size)

class Net(MLP):
    name = "My Net"

class Signs(SGD):
    name = "signs"

    def update(self, weights, gradient, state):
        return super().update(weights, np.sign(gradient), state)

class Mine(NumbaBackend):
    name = "mine"

PLUGINS = [Gate("Twice", 1, lambda a: factor() * a), Net, Signs]
"""


@pytest.fixture
def executions(monkeypatch):
    """Each run that takes place in this process, as its seed and the attempts that it starts with."""
    calls, execute = [], jobs.execute

    def counted(setup, seed, progress, *rest, **options):
        calls.append((seed, len(progress.attempts)))
        return execute(setup, seed, progress, *rest, **options)

    monkeypatch.setattr(jobs, "execute", counted)
    return calls


def test_without_a_folder_nothing_is_stored(sweeps, monkeypatch):
    monkeypatch.chdir(sweeps.folder)
    results = sweeps.run(out=None, seeds=[5, 3], updates=2)
    assert [(record.seed, record.updates, record.model) for record, _ in results] == [
        (5, 2, None),
        (3, 2, None),
    ]
    assert all(model.task == "tiny" for _, model in results)
    assert not list(sweeps.folder.iterdir())


def test_stored_runs_are_not_repeated_wherever_they_are_and_however_they_are_spelt(sweeps, executions):
    first = sweeps.run(seeds="0-1", overrides=["learning_rate=0.02", "gates=read,write"])
    shutil.move(sweeps.out / "tiny", sweeps.out / "elsewhere" / "deep")
    overrides = {"machine": {"Gates": ["READ", "Write"]}, "Optimizer.Learning-Rate": "2e-2", "name": "other"}
    second = sweeps.run(backend="Numba", seeds="0-2", overrides=overrides, threads=2)
    assert executions == [(0, 0), (1, 0), (2, 0)]
    for before, after in zip(first, second, strict=False):
        assert before.record == after.record
        np.testing.assert_array_equal(before.model.weights, after.model.weights)


def test_what_a_result_depends_on_is_in_its_key(sweeps):
    def key(options=(), **block):
        (planned,) = plan(
            [Block([sweeps.task()], recipes=[sweeps.recipe], **block)], Registry(), dict(options)
        )
        return planned.key

    changes = [{"seeds": [1]}, {"overrides": ["batch=5"]}, {"options": {"dtype": "float64"}}]
    assert len({key(), *(key(**change) for change in changes)}) == 4
    assert key() == key(extrapolate=True) == key(name="label") == key({"threads": 2})


def test_an_edit_to_the_task_runs_it_again_and_a_comment_does_not(sweeps, executions):
    source = (sweeps.recipe.parent / "tiny.py").read_text()
    file = sweeps.folder / "mine.py"
    for text in (source, f"# A comment.\n{source}", source.replace("+ 1)", "+ 2)")):
        file.write_text(text)
        sweeps.run(f"{file}:Tiny")
    assert len(executions) == len(sweeps.files()) == 2


def test_failed_runs_are_kept_and_retried_only_on_request(sweeps, executions, monkeypatch):
    tasks = [sweeps.task("Raises"), sweeps.task()]
    failed, finished = sweeps.run(tasks)
    assert (failed.record.reason, finished.record.status) == ("RuntimeError: no examples", "finished")
    monkeypatch.setenv("TINY_MENDED", "1")
    assert [record.status for record, _ in sweeps.run(tasks)] == ["failed", "finished"]
    assert [record.status for record, _ in sweeps.run(tasks, retry_failed=True)] == ["finished"] * 2
    assert len(executions) == 3
    assert [outcome["status"] for outcome in sweeps.stored()] == ["finished"] * 2


def test_extrapolating_a_stored_run_scores_it_without_training(sweeps, executions):
    (plain,) = sweeps.run()
    (later,) = sweeps.run(extrapolate=True)
    assert sweeps.run(extrapolate=True)[0].record == sweeps.run()[0].record == later.record
    assert executions == [(0, 0), (0, 3)]
    assert (list(plain.record.errors.fuzzy), list(later.record.errors.fuzzy)) == ([1], [1, 2])
    assert later.record.seconds == plain.record.seconds
    assert sweeps.stored() == sweeps.outcomes(sweeps.run(out=None, extrapolate=True))


def test_a_failure_to_extrapolate_keeps_the_finished_record(sweeps, monkeypatch):
    (first,) = sweeps.run()
    monkeypatch.setattr(test_sets, "extrapolation_set", lambda _: 1 / 0)
    with pytest.warns(UserWarning, match="keeps its record"):
        (second,) = sweeps.run(extrapolate=True)
    assert second.record == first.record
    assert sweeps.stored() == sweeps.outcomes([first])


def test_a_score_that_cannot_be_tested_again_is_not_lost_to_extrapolating(sweeps, monkeypatch):
    (first,) = sweeps.run()

    def run_out_of_memory(_):
        raise MemoryError

    monkeypatch.setattr(test_sets, "fit_set", run_out_of_memory)
    with pytest.warns(UserWarning, match="keeps its record"):
        sweeps.run(extrapolate=True)
    assert sweeps.stored() == sweeps.outcomes([first])


def test_extrapolating_elsewhere_keeps_the_processor_that_trained(sweeps, monkeypatch):
    (first,) = sweeps.run()
    monkeypatch.setattr("nram_bench.storage.provenance.cpu_name", lambda: "another")
    (later,) = sweeps.run(extrapolate=True)
    assert later.record.errors.extrapolation_examples
    assert later.record.provenance == first.record.provenance
    assert later.record.compile_seconds == first.record.compile_seconds


def test_a_library_that_is_not_installed_is_refused_before_the_run():
    class Misnamed(Search):
        libraries = ("no-such-library",)

    with pytest.raises(InputError, match="'no-such-library', which is not installed"):
        run("access", method=Misnamed)


def test_a_damaged_record_is_named_and_its_run_repeated(sweeps, uninterrupted):
    sweeps.run()
    (path,) = sweeps.files()
    path.write_text(path.read_text()[:100])
    with pytest.warns(UserWarning, match=f"{path.name} is damaged"):
        sweeps.run()
    assert sweeps.stored() == uninterrupted[:1]


def test_a_newer_record_is_never_overwritten(sweeps):
    sweeps.run()
    (path,) = sweeps.files()
    path.write_text('{"format": 99}')
    with pytest.raises(InputError, match="record format 99 is newer"):
        sweeps.run()
    assert path.read_text() == '{"format": 99}'


@pytest.mark.parametrize("name", ["../../up", "..", 'a/b\\c:*?"<>|\0', "é" * 200, ".hidden"])
def test_any_name_stays_inside_the_folder(sweeps, name):
    task = Registry().task(sweeps.task())
    task.name = name
    sweeps.run(task, overrides={"name": name})
    (path,) = sweeps.folder.rglob("*.json")
    assert path.parent.parent == sweeps.out
    assert json.loads(path.read_text())["task"] == sweeps.stored()[0]["recipe"]["name"] == name


def test_objects_from_a_notebook_give_the_same_runs_in_workers(sweeps, capfd):
    cell = {"__name__": "__main__"}
    exec(NOTEBOOK, cell)
    options = {
        "task": [cell["Double"](offset=1), sweeps.task("Chatters")],
        "backend": [cell["Mine"], cell["Mine"](dtype="float32")],
        "plugins": cell["PLUGINS"],
        "overrides": ["gates=read,twice,write", "controller=my-net", "optimizer.name=SIGNS"],
    }
    there = sweeps.run(**options, jobs=1)
    printed = capfd.readouterr()
    assert (printed.out, set(printed.err.splitlines())) == ("", {"threads 1"})
    here = sweeps.run(**options, out=None)

    assert [(record.status, record.backend) for record, _ in there] == [("finished", "mine")] * 2
    assert there[0].record.recipe["machine"]["gates"] == ["read", "Twice", "write"]
    assert sweeps.outcomes(there) == sweeps.outcomes(here)
    for results in (there, sweeps.run(**options)):
        assert type(results[0].model.controller) is cell["Net"]
        np.testing.assert_array_equal(results[0].model.weights, here[0].model.weights)


def test_a_backend_object_travels_with_its_options(sweeps):
    backend = Registry().backend("numba", dtype="float64")
    (planned,) = plan([Block([sweeps.task()], [backend], [sweeps.recipe])], Registry(), {})
    assert (
        shipping.unpack(shipping.pack(planned.series.setup, given_backend=True)).backend.dtype == np.float64
    )


def test_a_worker_refuses_code_or_a_version_that_is_not_the_sweeps(monkeypatch):
    (planned,) = plan([Block(["copy"])], Registry(), {})
    package = shipping.pack(planned.series.setup)
    shipping.unpack.cache_clear()
    monkeypatch.setattr(type(planned.series.setup.task), "step_limit", (4, 9))
    with pytest.raises(InputError, match="A worker's code for 'copy' is not the sweep's"):
        shipping.unpack(package)
    monkeypatch.setattr(shipping, "version", lambda _: "0.0.1")
    with pytest.raises(InputError, match=r"A worker has nram-bench 0\.0\.1"):
        shipping.unpack(package)


def test_an_object_that_cannot_travel_is_refused_before_any_run(sweeps):
    task = Registry().task(sweeps.task())
    task.lock = threading.Lock()
    with pytest.raises(InputError, match="Task 'tiny' or a plug-in cannot be sent to a worker"):
        sweeps.run(["access", task], jobs=2)
    assert not sweeps.out.exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"task": None}, "Name a task.*Known: access"),
        ({"task": ["access", "cpy"]}, "Did you mean 'copy'"),
        ({"task": []}, "at least one task"),
        ({"backend": ["numba", "numpy"]}, "'numpy' is forward only"),
        ({"backend": 3}, "3 is not a backend"),
        ({"overrides": "machine.steps=0,0"}, "Task 'access', recipe 'gradient': machine.steps"),
        ({"method": "serch"}, "Did you mean 'search'"),
        ({"method": "search", "overrides": "learning_rate=1"}, "Unknown setting 'learning_rate'"),
        ({"seconds": -1}, "budget.seconds cannot be -1"),
        ({"overrides": "gates=read,wirte"}, "Unknown gate 'wirte'"),
        ({"updates": -1}, "budget.updates cannot be -1"),
        ({"task": ["access", "copy"], "seeds": "1-600000"}, "number of runs must be from 1 to 1,000,000"),
        ({"jobs": 0}, "number of jobs"),
        ({"jobs": 2, "client": "tcp://127.0.0.1:1"}, "not both"),
        ({"out": __file__}, "is a file"),
    ],
)
def test_every_run_is_checked_before_any_starts(tmp_path, executions, options, message):
    with pytest.raises(InputError, match=message):
        run(**{"task": "access", "out": tmp_path / "out", **options})
    assert not executions
    assert not list(tmp_path.iterdir())
