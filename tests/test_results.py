"""What results/ publishes agrees with the code."""

from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import pytest

import nram_bench
from nram_bench import published
from nram_bench.config.experiment_file import read_experiment
from nram_bench.registry import Registry
from nram_bench.reports.published_figures import TABLE_1
from nram_bench.runner.plan import plan
from nram_bench.verification.verify import verify

RESULTS = Path(__file__).parents[1] / "results"
HELD_BACK = read_experiment(RESULTS / "held-back" / "experiment.toml")[0].tasks
NAMING = ("task", "backend", "recipe_key", "seed")
SCORES = ("fit", "solved", "robust", "clean")
MISSED = {"inorder": {"clean"}, "reach": {"solved", "clean"}}


@pytest.fixture(scope="module")
def table1():
    return nram_bench.load_results(RESULTS / "table1").runs


def test_everything_published_is_verified():
    findings = verify([RESULTS], Registry(HELD_BACK))
    assert findings.failures == []
    assert findings.checked["models, scored again"] == len(list(RESULTS.rglob("*.safetensors")))
    assert findings.checked["tables, against their runs.csv"] == len(
        [*RESULTS.rglob("tables/*.md"), *RESULTS.rglob("tables/*.tex")]
    )
    assert not [reason for reason in findings.unchecked if "not installed" in reason]


def test_the_package_has_every_published_experiment():
    def contents(folder):
        files = [folder / "runs.csv", *folder.rglob("*.safetensors")]
        return {file.relative_to(folder): file.read_bytes() for file in files}

    packaged = {name: contents(folder) for name, folder in published.experiments().items()}
    assert packaged == {file.parent.name: contents(file.parent) for file in RESULTS.glob("*/runs.csv")}


def test_the_citation_has_the_packages_version():
    assert f"\nversion: {nram_bench.__version__}\n" in (RESULTS.parent / "CITATION.cff").read_text("utf-8")
    assert nram_bench.__version__ == version("nram-bench")


def test_each_task_of_table_1_has_a_model_that_passes(table1):
    passing = table1[(table1["model"] != "") & table1["fit"] & table1["solved"] & table1["robust"]]
    assert list(passing["task"]) == list(TABLE_1)


@pytest.fixture(scope="module")
def textbook():
    return nram_bench.load_results(RESULTS / "textbook").runs


def test_the_models_of_the_search_miss_only_the_scores_that_are_open(textbook):
    rows = list(textbook[textbook["model"] != ""].itertuples())
    missed = {row.task: {score for score in SCORES if not getattr(row, score)} for row in rows}
    assert missed == {task: MISSED.get(task, set()) for task in Registry().suite("all")}


@pytest.fixture(scope="module")
def leaderboard():
    return nram_bench.load_results(RESULTS / "leaderboard").runs


def test_the_leaderboard_gave_four_methods_every_task_and_equal_seconds_on_one_processor(leaderboard):
    seeds = {"search": 5, "gradient": 5, "lstm": 1, "transformer": 1}
    assert leaderboard.groupby(["method", "task"]).size().to_dict() == {
        (method, task): count for method, count in seeds.items() for task in Registry().suite("all")
    }
    assert set(leaderboard["budget.seconds"]) == {150}
    assert set(leaderboard["status"]) == {"finished"}
    assert len(leaderboard[["cpu", "threads"]].drop_duplicates()) == 1


def planned_runs(blocks):
    """As every release can name them: a run's own key has changed since the first."""
    labels = [run.series.labels | {"seed": run.seed} for run in plan(blocks, Registry(), {})]
    return sorted(tuple(each[field] for field in NAMING) for each in labels if each["method"] == "gradient")


def published_runs(name, query):
    runs = nram_bench.load_results(RESULTS / name).runs.query(f"method == 'gradient' and {query}")
    return sorted(runs[list(NAMING)].itertuples(index=False, name=None))


@pytest.mark.parametrize(
    "name",
    ["table1", "ablations", pytest.param("backends", marks=pytest.mark.needs("jax", "pytensor", "torch"))],
)
def test_an_experiment_lists_exactly_its_published_runs_of_gradient_descent(name):
    blocks = read_experiment(RESULTS / name / "experiment.toml")
    assert planned_runs(blocks) == published_runs(name, "backend != 'theano'")


@pytest.mark.needs("theano")
def test_the_backends_experiment_lists_exactly_its_published_theano_runs():
    blocks = [
        replace(block, backends=["theano"])
        for block in read_experiment(RESULTS / "backends" / "experiment.toml")
    ]
    assert planned_runs(blocks) == published_runs("backends", "backend == 'theano'")


@pytest.mark.parametrize("name", ["textbook", pytest.param("leaderboard", marks=pytest.mark.needs("torch"))])
def test_an_experiment_lists_exactly_its_published_runs(name, request):
    runs = plan(read_experiment(RESULTS / name / "experiment.toml"), Registry(), {})
    fields = [*NAMING, "task_key", "method_key"]
    planned = [tuple((run.series.labels | {"seed": run.seed})[field] for field in fields) for run in runs]
    assert sorted(planned) == sorted(request.getfixturevalue(name)[fields].itertuples(index=False, name=None))


@pytest.mark.parametrize("name", ["gradient", "paper", "noise"])
def test_a_recipe_of_gradient_descent_is_the_one_that_its_rows_were_made_with(name):
    blocks = read_experiment(RESULTS / name / "experiment.toml")
    assert planned_runs(blocks) == published_runs(name, "backend == 'numba'")


def test_the_readme_has_the_leaderboards_figures(leaderboard):
    lines = (RESULTS.parent / "README.md").read_text(encoding="utf-8").splitlines()

    def cells(name):
        (line,) = (line for line in lines if line.startswith(f"| `{name}` |"))
        return [cell.strip() for cell in line.split("|")[2:-1]]

    def rate(passed):
        return f"{passed.sum()} of {len(passed)}"

    def seconds(runs):
        if not runs["solved"].any():
            return "–"
        cost = runs["cpu_seconds"].sum() / runs["solved"].sum()
        return f"{cost:.1f}" if cost < 9.95 else f"{float(f'{cost:.2g}'):,.0f}"

    for task, runs in leaderboard.groupby("task"):
        of = dict(list(runs.groupby("method")))
        nrams = [
            (rate(of[m]["solved"]), rate(of[m]["robust"]), seconds(of[m])) for m in ("search", "gradient")
        ]
        assert cells(task) == [
            *nrams[0],
            *nrams[1],
            *(rate(of[m]["solved"]) for m in ("lstm", "transformer")),
        ]
    for method, runs in leaderboard.groupby("method"):
        won = runs.groupby("task")["solved"].mean() > 0.5
        suites = [rate(won[list(Registry().suite(suite))]) for suite in ("paper", "textbook")]
        assert cells(method) == [*suites, rate(runs["solved"]), seconds(runs)]
