"""Tables about the model chosen on validation, and the test that only such models get."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from nram_bench.errors import InputError
from nram_bench.registry import Registry
from nram_bench.reports.published_figures import DEPARTURES, LARGEST_SIZE, TABLE_1
from nram_bench.reports.results import Results
from nram_bench.reports.rows import pack_errors, unpack_errors
from nram_bench.reports.summary import RATE_NOTE, Pool, budget_cell, cost_cells, cost_note, row_keys
from nram_bench.reports.table import MISSING, Cell, Table, percent, rate
from nram_bench.task import Task

_CHOICE_NOTE = "Errors are those of one model per row, chosen on validation alone."
_SIZE_STEP = 5  # The table leaves the sizes in between to the plot.
_SCORING_BACKEND = "numba"


def paper_table(runs: pd.DataFrame, pools: Sequence[Pool], by: Sequence[str]) -> Table | None:
    """The paper's Table 1 beside ours. There is none if no run is of the paper's tasks."""
    pools = [pool for pool in pools if pool["task"] in TABLE_1]
    if not pools:
        return None
    chosen = [chosen_run(runs, pool) for pool in pools]
    ours = {
        "fuzzy error, training sizes": [percent(run.get("fit_error")) for run in chosen],
        f"fuzzy error, size {LARGEST_SIZE}": [
            percent(_errors(run, "fuzzy").get(LARGEST_SIZE)) for run in chosen
        ],
        "discrete error": [percent(run.get("solved_error")) for run in chosen],
        **{score: [rate(pool[score], pool["runs"]) for pool in pools] for score in ("solved", "robust")},
        "budget": [budget_cell(pool) for pool in pools],
        "seconds of one core per solution": cost_cells(pools, "cpu_seconds", "solved"),
    }
    keys = row_keys(pools, by)
    for task in (task for task in TABLE_1 if task not in keys["task"]):
        for heading, texts in keys.items():
            texts.append(task if heading == "task" else MISSING.text)
        for cells in ours.values():
            cells.append(MISSING)
    papers = {
        f"paper's {field.replace('_', ' ')}": [Cell(getattr(TABLE_1[task], field)) for task in keys["task"]]
        for field in ("train_error", "generalisation", "discretisation")
    }
    order = sorted(range(len(keys["task"])), key=lambda row: list(TABLE_1).index(keys["task"][row]))
    notes = [
        f"{_CHOICE_NOTE} The discrete error is the mean over the test sizes up to {LARGEST_SIZE}. "
        f"A dash was not run or not measured.{_examples_note(chosen)}",
        f"{RATE_NOTE} {cost_note('solved')}",
        *DEPARTURES,
    ]
    return Table(
        "The paper's Table 1 and ours",
        {heading: [texts[row] for row in order] for heading, texts in keys.items()},
        {heading: [cells[row] for row in order] for heading, cells in (papers | ours).items()},
        notes,
    )


def generalisation_table(runs: pd.DataFrame, pools: Sequence[Pool], by: Sequence[str]) -> Table | None:
    """Error against size. A task with one size has no row."""
    chosen = [(pool, chosen_run(runs, pool)) for pool in pools]
    chosen = [(pool, run) for pool, run in chosen if len(_errors(run, "discrete")) > 1]
    if not chosen:
        return None
    rows = [(pool, mode, _errors(run, mode)) for pool, run in chosen for mode in ("fuzzy", "discrete")]
    sizes = sorted({size for _, run in chosen for size in _errors(run, "discrete")})
    sizes = [size for size in sizes if size % _SIZE_STEP == 0 or size == sizes[-1]]
    keys = row_keys([pool for pool, _, _ in rows], by) | {"test": [mode for _, mode, _ in rows]}
    values = {f"size {size}": [percent(errors.get(size)) for _, _, errors in rows] for size in sizes}
    notes = [f"{_CHOICE_NOTE} A dash was not measured.{_examples_note(run for _, run in chosen)}"]
    return Table("Error by size", keys, values, notes)


def chosen_run(runs: pd.DataFrame, pool: Pool) -> dict[Any, Any]:
    """Empty if every run failed."""
    return {} if pd.isna(pool["chosen"]) else runs.loc[pool["chosen"]].to_dict()


def installed_task(name: str, registry: Registry) -> Task | None:
    """Looked up by name alone: a "file.py:Class" in someone's results must never be run."""
    return registry.task(name) if name in registry.names("task") else None


def extrapolated(results: Results, registry: Registry) -> tuple[Results, list[str]]:
    """Add each chosen model's fuzzy error past the training sizes. Also says where that cannot be done."""
    from nram_bench.evaluation import test_sets
    from nram_bench.evaluation.scores import fuzzy_errors

    runs, problems = results.runs.copy(), []
    for index in results.summary["chosen"].dropna() if len(runs) else ():
        run = runs.loc[index]
        if run["extrapolation_examples"] or run["protocol"] != test_sets.PROTOCOL:
            continue
        try:
            task = installed_task(run["task"], registry)
            if task is None or not run["model"]:
                raise InputError("Its model is not stored." if task else "The task is not installed.")
            model = registry.model(run["model"])
            examples = test_sets.under_limit(test_sets.extrapolation_set(task), model.step_limit)
            errors = fuzzy_errors(registry.backend(_SCORING_BACKEND), model, examples)
        except (InputError, OSError) as error:
            problems.append(
                f"No fuzzy error at large sizes for {run['task']}, {run['recipe_label']}. {error}"
            )
            continue
        runs.loc[index, "fuzzy_errors"] = pack_errors(unpack_errors(run["fuzzy_errors"]) | errors)
        runs.loc[index, "extrapolation_examples"] = test_sets.EXTRAPOLATION_EXAMPLES if errors else 0
    return replace(results, runs=runs), problems


def _errors(run: dict[Any, Any], mode: str) -> dict[int, float]:
    return unpack_errors(run.get(f"{mode}_errors", ""))


def _examples_note(chosen: Iterable[dict[Any, Any]]) -> str:
    counts = sorted({run.get("extrapolation_examples", 0) for run in chosen} - {0})
    if not counts:
        return " Fuzzy errors past the training sizes are taken on request, with --extrapolate."
    return f" Fuzzy errors past the training sizes are on {' or '.join(map(str, counts))} examples a size."
