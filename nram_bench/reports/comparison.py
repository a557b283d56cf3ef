"""Recipe against recipe: is mine better than the baseline?"""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from nram_bench.errors import InputError, unknown_name
from nram_bench.reports import statistics
from nram_bench.reports.pooling import SHORT_KEY, pool_numbers
from nram_bench.reports.rows import as_text
from nram_bench.reports.selection import with_recipe
from nram_bench.reports.summary import Pool, budget_cell, budget_of, row_keys
from nram_bench.reports.table import MISSING, Cell, Table, count, number, rate


def baseline_table(
    runs: pd.DataFrame, pools: Sequence[Pool], by: Sequence[str], score: str, baseline: str
) -> Table:
    """Each recipe against the baseline on the same task, backend and protocol."""
    numbers = pool_numbers(runs, by)
    pairs, unpaired = _pairs(pools, set(numbers[with_recipe(runs, baseline)]), by, score)
    if not pairs:
        if not with_recipe(runs, baseline).any():
            raise unknown_name("baseline recipe", baseline, set(runs["recipe"]))
        raise InputError(
            f"No other recipe has a {score} score on the same task and backend as {baseline!r}. Run one."
        )
    members = dict(iter(runs[[score, "updates", "cpu_seconds"]].groupby(numbers)))
    compared = [(own, base) for own, base in pairs if own != base]
    p_values = statistics.holm([statistics.fisher(*_counts(pools[a], pools[b], score)) for a, b in compared])
    corrected = dict(zip(compared, p_values, strict=True))
    rows = []
    for own, base in pairs:
        pool = pools[own]
        row = {"budget": budget_cell(pool), score: rate(pool[score], pool["runs"])}
        if own == base:
            row["verdict"] = Cell("baseline")
        else:
            row |= _success(pool, pools[base], score, corrected[own, base])
            row["updates ratio"] = _cost_ratio(members[own], members[base], "updates", score)
            row["seconds ratio"] = _cost_ratio(members[own], members[base], "cpu_seconds", score)
        rows.append(row)
    headings = ["budget", score, "difference", "p", "verdict", "updates ratio", "seconds ratio"]
    notes = [
        "The difference is in percentage points, with Newcombe's 95% interval. The verdict is on success "
        f"alone, at p < {statistics.ALPHA} by Fisher's exact test with Holm's correction for "
        f"{count(len(compared), 'comparison')}. The intervals are not corrected.",
        "Ratios are of the cost per solution, in updates and in seconds of one core; below 1 is cheaper than "
        f"the baseline. They need a solution on both sides, and their 95% bootstrap intervals need "
        f"{statistics.LEAST_RUNS_TO_RESAMPLE} runs on each.",
    ]
    if any(row["verdict"].detail for row in rows):
        notes.append("With unequal budgets, a difference in success may be due to the budget alone.")
    if unpaired:
        notes.append(
            f"Left out, with nothing to compare on their task and backend: {count(unpaired, 'row')}."
        )
    values = {heading: [row.get(heading, MISSING) for row in rows] for heading in headings}
    return Table(f"Against {baseline}", row_keys([pools[own] for own, _ in pairs], by), values, notes)


def _pairs(
    pools: Sequence[Pool], baselines: set[int], by: Sequence[str], score: str
) -> tuple[list[tuple[int, int]], int]:
    """Each pool with its baseline, which comes first and pairs with itself, and how many have none."""
    apart_from_recipe = (name for name in by if "." not in name and name not in ("recipe", "method"))
    context = ["task", "protocol", "backend_label", *apart_from_recipe]
    rivals: dict[tuple[str, ...], list[int]] = {}
    for place, pool in enumerate(pools):
        if not pd.isna(pool[score]):
            rivals.setdefault(tuple(as_text(pool[name]) for name in context), []).append(place)
    pairs = []
    for places in rivals.values():
        bases = [place for place in places if place in baselines]
        if len(bases) > 1:
            choices = (
                f"{pools[b]['recipe_label']!r} (key {pools[b]['recipe_key'][:SHORT_KEY]})" for b in bases
            )
            raise InputError(
                f"On {pools[bases[0]]['task']!r} the baseline could be {' or '.join(choices)}. "
                "Give one of these labels or keys."
            )
        if bases and len(places) > 1:
            pairs += [(place, bases[0]) for place in sorted(places, key=lambda place: place not in baselines)]
    return pairs, len(pools) - len(pairs)


def _counts(pool: Pool, base: Pool, score: str) -> tuple[int, int, int, int]:
    return pool[score], pool["runs"], base[score], base["runs"]


def _success(pool: Pool, base: Pool, score: str, p_value: float) -> dict[str, Cell]:
    difference = pool[score] / pool["runs"] - base[score] / base["runs"]
    low, high = statistics.newcombe(*_counts(pool, base, score))
    verdict = "inconclusive" if p_value >= statistics.ALPHA else "better" if difference > 0 else "worse"
    return {
        "difference": Cell(_points(difference), f"{_points(low)} to {_points(high)}"),
        "p": Cell("<0.001" if p_value < 0.001 else f"{p_value:.3f}"),
        "verdict": Cell(verdict, "" if budget_of(pool) == budget_of(base) else "unequal budgets"),
    }


def _points(difference: float) -> str:
    return f"{100 * difference:+.1f}".removesuffix(".0").replace("-", "−") if difference else "0"


def _cost_ratio(own: Any, base: Any, cost: str, score: str) -> Cell:
    sides = [runs[name].to_numpy(dtype=float) for runs in (own, base) for name in (cost, score)]
    if not all(side.any() for side in sides):
        return MISSING
    ratio, interval = statistics.cost_ratio(*sides)
    return Cell(number(ratio), f"{number(interval[0])}–{number(interval[1])}" if interval else "")
