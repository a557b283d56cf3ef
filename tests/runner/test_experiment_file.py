import re
import shutil

import pytest

from nram_bench import Method
from nram_bench.errors import InputError
from nram_bench.runner import api
from nram_bench.runner.sweep import Sweep

ABLATION = """
Tasks = ["Copy"]
seeds = "0-1"
updates = 50
set = {data.batch = 5}

[[runs]]

[[runs]]
name = "No clipping"
set = ["norm_clip=0"]
seed = 7

[[runs]]
tasks = "access, swap"
updates = 60
extrapolate = true
[runs.set.data]
batch = 6
"""


@pytest.fixture
def planned(tmp_path, monkeypatch):
    """The runs of an experiment, without running them."""
    monkeypatch.setattr(Sweep, "finish", lambda sweep, *_: sweep._runs)

    def planned(text, **options):
        (tmp_path / "experiment.toml").write_text(text)
        return api.run(experiment=tmp_path / "experiment.toml", **options)

    return planned


def outline(runs):
    def line(run):
        task, recipe = run.series.setup.task, run.series.setup.recipe
        updates, batch = recipe.settings.budget.updates, recipe.settings.data.batch
        return task.name, recipe.name, run.seed, updates, batch, run.extrapolate

    return list(map(line, runs))


def test_blocks_are_laid_over_the_top_of_the_file(planned):
    runs = planned(ABLATION)
    assert outline(runs) == [
        ("copy", "default", 0, 50, 5, False),
        ("copy", "default", 1, 50, 5, False),
        ("copy", "No clipping", 7, 50, 5, False),
        *((task, "gradient", seed, 60, 6, True) for task in ("access", "swap") for seed in (0, 1)),
    ]
    assert runs[2].series.setup.recipe.settings.optimizer.norm_clip == 0


def test_options_override_the_file_and_a_task_narrows_it(planned):
    runs = planned(ABLATION, task="SWAP", seeds=3, updates=9, overrides="data.batch=2", extrapolate=False)
    assert outline(runs) == [("swap", "gradient", 3, 9, 2, False)]
    with pytest.raises(InputError, match=r"no runs of 'reverse'\. It has: access, copy, swap"):
        planned(ABLATION, task="reverse")


def test_a_task_replaces_the_tasks_that_all_blocks_share(planned):
    assert [run.series.setup.task.name for run in planned("tasks = 'copy'", task="swap")] == ["swap"]


def test_a_run_that_is_listed_twice_is_done_once(planned):
    runs = planned("task = ['copy', 'COPY']\n[[runs]]\n[[runs]]\nname = 'same'\nextrapolate = true")
    assert [(run.series.setup.recipe.name, run.extrapolate) for run in runs] == [("default", True)]


def test_paths_are_relative_to_the_file(planned, sweeps):
    shutil.copy(sweeps.recipe, sweeps.folder / "mine.toml")
    shutil.copy(sweeps.recipe.with_suffix(".py"), sweeps.folder / "mine.py")
    assert outline(planned("task = 'mine.py:Tiny'\nrecipe = 'mine.toml'")) == [
        ("tiny", "mine", 0, 6, 4, False)
    ]


def test_a_file_names_methods_and_seconds(planned, sweeps):
    shutil.copy(sweeps.recipe.with_name("ways.py"), sweeps.folder)
    runs = planned("task = 'copy'\nmethods = 'ways.py:Guess, Search'\nseconds = 5")
    assert [(run.series.labels["method"], run.series.setup.recipe.caps) for run in runs] == [
        ("guess", {"cpu_seconds": 5}),
        ("search", {"cpu_seconds": 5}),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("taks = 'copy'", "experiment.toml: Unknown key 'taks'. Did you mean 'tasks'?"),
        ("[machine]\nregisters = 3", "a recipe file goes to --recipe"),
        ("task = 'copy'\ntasks = 'swap'", "tasks is given twice"),
        ("tasks = []", "tasks must be a name or a list of names"),
        ("backends = [1]", "backends must be a name or a list of names"),
        ("extrapolate = 'no'", "extrapolate is true or false"),
        ("task = 'copy'\nset = 3", "Give settings as KEY=VALUE or as a table"),
        ("[runs]\ntask = 'copy'", "Start each block of runs with a line [[runs]]"),
        ("[[runs]]\n[[runs]]\nseeds = 1.5", "[[runs]] block 2: Seeds are whole numbers"),
        (
            "task = 'copy'\n[[runs]]\nset.bacth = 3",
            "[[runs]] block 1: Unknown setting 'bacth'. Did you mean 'data.batch'?",
        ),
        ("[[runs]]\nname = 'x'\ntask = 'copy'\nrecipes = 'paper, gradient'", "cannot label 2 recipes"),
    ],
)
def test_a_bad_experiment_is_refused_with_its_cause(planned, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        planned(text)


def test_a_published_model_is_no_path_beside_the_file(planned):
    (run,) = planned("tasks = 'access'\nstart = 'published:access'")
    assert run.series.labels["start_task"] == "access"


class Idle(Method):
    name = "idle"

    def attempt(self, problem, rng):
        yield lambda memory: memory


@pytest.fixture
def sums(tmp_path):
    """Files of examples and a function beside the experiment, which is not where the test runs."""
    for name, numbers in {"a, b.csv": range(10), "later.csv": range(10, 13)}.items():
        (tmp_path / name).write_text("n,output\n" + "".join(f"{n},{2 * n}\n" for n in numbers))
    (tmp_path / "own.py").write_text("def double(n: int) -> int:\n    return 2 * n\n")


def test_files_and_functions_are_tasks_relative_to_the_experiment(planned, sums):
    text = "[[runs]]\ntasks = ['a, b.csv', 'own.py:double']\n[[runs]]\ntask = 'a, b.csv'\ntest = 'later.csv'"
    tasks = [run.series.setup.task for run in planned(text, method=Idle, seconds=1)]
    assert [task.name for task in tasks] == ["a, b", "double", "a, b"]
    assert len(tasks[0].test_examples()) == 2
    assert [example.inputs for example in tasks[2].test_examples()] == [(10,), (11,), (12,)]
    (run,) = planned(text, method=Idle, seconds=1, task="double")
    assert run.series.setup.task.name == "double"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("task = 'copy'\ntest = 'later.csv'", "goes with a file of examples"),
        ("tasks = ['a, b.csv', 'own.py:double']\ntest = 'later.csv'", "for each of the tasks"),
        ("task = 'a, b.csv'\ntest = 'absent.csv'", "There is no file"),
    ],
)
def test_a_test_file_that_fits_no_task_is_refused(planned, sums, text, message):
    with pytest.raises(InputError, match=message):
        planned(text)
