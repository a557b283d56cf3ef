"""Tables about the model chosen on validation, and the test that only such models get."""

from dataclasses import replace

from nram_bench.analysis.results import Results
from nram_bench.errors import InputError
from nram_bench.evaluation import test_sets
from nram_bench.evaluation.error_rates import fuzzy_errors
from nram_bench.machine import Model
from nram_bench.registry import Registry
from nram_bench.reports.formats import notes
from nram_bench.reports.labels import full_label, is_built_in
from nram_bench.reports.pools import Pool, pools_of
from nram_bench.reports.published_figures import HEADINGS, TABLE_1
from nram_bench.reports.report import Report
from nram_bench.reports.rows import Row, had_model, pack_errors, unpacked
from nram_bench.reports.table import Entry, Table, percent
from nram_bench.storage.identity import task_key
from nram_bench.task import Task

_SIZE_STEP = 5  # The table leaves the sizes in between to the plot.
_SCORING_BACKEND = "numba"


def paper_table(report: Report) -> Table | None:
    """The paper's Table 1 beside ours. Another task of the same name has a mark, and so no row."""
    if not (pools := [pool for pool in report.pools if pool["task_label"] in TABLE_1]):
        return None
    others = {pool["task_label"] for pool in report.pools if pool["task"] in TABLE_1} - set(TABLE_1)
    brief, lines = {f"paper's {heading}": ("Kurach et al.", heading) for heading in HEADINGS}, []
    for task, figures in TABLE_1.items():
        theirs = dict(zip(brief, map(Entry, figures), strict=True))
        own = [(pool.names, theirs | _ours(pool)) for pool in pools if pool["task"] == task]
        lines += own or [({"task": task}, theirs)]
    ours = dict(zip(_ours(pools[0]), ("train", "size 50", "discrete", "solved"), strict=False))
    return Table("The paper's Table 1 and ours", lines, notes("paper", pools, others), brief | ours)


def _ours(pool: Pool) -> dict[str, Entry]:
    return {
        "fuzzy error, training sizes": percent(pool.chosen.get("fit_error")),
        "fuzzy error, size 50": percent(pool.errors("fuzzy").get(50)),
        "discrete error": percent(pool.chosen.get("solved_error")),
        **{score: pool.rate(score) for score in ("solved", "robust", "clean")},
        "budget": pool.budget,
        "seconds of one core per solution": pool.cost("cpu_seconds", "solved"),
    }


def generalisation_table(report: Report) -> Table:
    """Error against size. A task with one size has no row."""
    pools = [pool for pool in report.pools if len(pool.errors("discrete")) > 1]
    sizes = sorted({size for pool in pools for size in pool.errors("discrete")})
    sizes = [size for size in sizes if size % _SIZE_STEP == 0 or size == sizes[-1]]
    tests = [(p.names | {"test": mode}, p.errors(mode)) for p in pools for mode in ("fuzzy", "discrete")]
    lines = [(keys, {f"size {n}": percent(errors.get(n)) for n in sizes}) for keys, errors in tests]
    brief = {f"size {n}": f"size {n}" for n in sizes if n % (2 * _SIZE_STEP) == 0 or n == sizes[-1]}
    return Table("Error by size", lines, notes("chosen", pools), brief)


def task_of(run: Row, registry: Registry) -> Task:
    """The very task that was run. A "file.py:Class" in someone's results is only a name, and never run."""
    name, key = run["task"], run["task_key"]
    for source in (source for source in (registry, Registry()) if name in source.names("task")):
        task = source.task(source.load("task", name))
        found = task_key(task)
        if found == key if key else is_built_in("task", name, found) == is_built_in("task", name, ""):
            return task
    raise InputError("The task as it was run is not installed. Give it with --plugin FILE.py:NAME.")


def opened(run: Row, registry: Registry) -> tuple[Model, Task]:
    task = task_of(run, registry)
    if not run["model"]:
        raise InputError("Its model is not stored.")
    return registry.model(run["model"]), task


def extrapolated(results: Results, registry: Registry) -> tuple[Results, list[str]]:
    """Add each chosen model's fuzzy error past the training sizes. Also says where that cannot be done."""
    runs, problems = results.runs.copy(), []
    for run in (pool.chosen for pool in pools_of(runs)):
        if (
            not run
            or run["extrapolation_examples"]
            or run["protocol"] > test_sets.PROTOCOL
            or not had_model(run)
        ):
            continue
        try:
            model, task = opened(run, registry)
            examples = test_sets.under_limit(test_sets.extrapolation_set(task), model.step_limit)
            errors = fuzzy_errors(registry.backend(_SCORING_BACKEND), model, examples)
        except (InputError, OSError) as error:
            problems.append(f"{run['task_label']}, {full_label(run)}: no fuzzy error at large sizes. {error}")
            continue
        runs.loc[run["index"], "fuzzy_errors"] = pack_errors(unpacked(run, "fuzzy_errors") | errors)
        runs.loc[run["index"], "extrapolation_examples"] = test_sets.EXTRAPOLATION_EXAMPLES if errors else 0
    return replace(results, runs=runs), problems
