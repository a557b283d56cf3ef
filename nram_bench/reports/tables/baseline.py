"""Recipe against recipe, of any methods: is mine better than the baseline?"""

from collections import defaultdict

import pandas as pd

from nram_bench.analysis import statistics
from nram_bench.analysis.groups import has_unequal_hardware
from nram_bench.analysis.labels import SHORT_KEY
from nram_bench.analysis.selection import match_recipe
from nram_bench.errors import InputError, unknown_name
from nram_bench.reports import cells
from nram_bench.reports.report import Report
from nram_bench.reports.table import MISSING, Cell, Row, Table, format_count, format_number, join_details
from nram_bench.reports.tables import define_table

_RATIOS_NOTE = (
    "Ratios are of the cost per solution, in updates and in CPU seconds; below 1 is cheaper than the "
    "baseline. They need a solution on both sides, and their 95% intervals, Student's on the logarithm, need "
    f"{statistics.LEAST_RUNS} runs on each. These cannot allow for a rare, far costlier run that no seed met."
)
_UNEQUAL_BUDGETS = "unequal budgets"
_UNEQUAL_HARDWARE = "unequal hardware"
_WAITED = "mostly waited"


@define_table("baseline", place=60, needs="--baseline RECIPE")
def make_baseline(report: Report) -> Table | None:
    """Each recipe against the baseline on the same task, backend and protocol."""
    if not report.baseline:
        return None
    score = report.score
    pairs = _pair_with_baselines(report, report.baseline)
    compared = {own.name: _count(own, score) + _count(base, score) for own, base in pairs if own is not base}
    p_values = statistics.holm([statistics.fisher(*counts) for counts in compared.values()])
    corrected = dict(zip(compared, p_values, strict=True))
    rows = []
    for own, base in pairs:
        values = {
            "budget": cells.describe_budget(own, report.seconds),
            score: cells.describe_rate(own, score),
        }
        values |= (
            {"verdict": Cell("baseline")} if own is base else _compare(report, own, base, corrected[own.name])
        )
        rows.append(Row(own["names"], values))

    notes = [
        "The difference is in percentage points, with Newcombe's 95% interval. The verdict is on success "
        f"alone, at p < {statistics.ALPHA} by Fisher's exact test with Holm's correction for "
        f"{format_count(len(compared), 'comparison')}. The intervals are not corrected.",
        _RATIOS_NOTE,
    ]
    if any(row.values["verdict"].detail == _UNEQUAL_BUDGETS for row in rows):
        notes.append("With unequal budgets, a difference in success may be due to the budget alone.")
    if any(has_unequal_hardware(report.get_runs(*pair)) for pair in pairs):
        notes.append(cells.HARDWARE_NOTE)
    if any(own["mostly_waited"] for own, _ in pairs):
        notes.append("Where one side mostly waited, as for a server or a GPU, CPU seconds are not compared.")
    if unpaired := len(report.groups) - len(pairs):
        notes.append(
            f"Left out, with nothing to compare on their task and backend: {format_count(unpaired, 'row')}."
        )
    return Table(f"Against {report.baseline}", rows, notes)


def _pair_with_baselines(report: Report, name: str) -> list[tuple[pd.Series, pd.Series]]:
    """Pair each group with its baseline, which comes first and is its own."""
    if report.runs.empty:
        raise InputError("--baseline compares runs, and there are only timings. Add a folder of runs.")
    groups = report.groups
    groups = groups.assign(
        named=match_recipe(groups, name), helped=groups["assisted"] | groups["saw_description"]
    )
    if not groups["named"].any():
        raise unknown_name("baseline recipe", name, set(groups["recipe"]))
    contests = defaultdict(list)
    for _, group in groups[groups[f"{report.score}_runs"] > 0].iterrows():
        names = group["names"]
        context = [
            names[heading] for heading in names if "." not in heading and heading not in ("recipe", "method")
        ]
        contests[tuple(context)].append(group)
    pairs = []
    for rivals in contests.values():
        rivals.sort(key=lambda group: (not group["named"], group["helped"]))
        base, *others = rivals
        if not others or not base["named"]:
            continue
        if others[0]["named"] and others[0]["helped"] == base["helped"]:
            choices = " or ".join(_name_in_full(group) for group in rivals if group["named"])
            raise InputError(f"On {base['task']!r} the baseline could be {choices}. Give one.")
        pairs += [(group, base) for group in rivals]
    if not pairs:
        raise InputError(
            f"No other recipe has a {report.score} score on the same task and backend as {name!r}, under the "
            "same protocol. Run one. A task whose source was changed to do something else is another task."
        )
    return pairs


def _name_in_full(group: pd.Series) -> str:
    label = f"{group['recipe_label']} ({group['method_label']})"
    return f"{label!r} (key {group['recipe_key'][:SHORT_KEY]})"


def _count(group: pd.Series, score: str) -> tuple[int, int]:
    return group[score], group[f"{score}_runs"]


def _compare(report: Report, own: pd.Series, base: pd.Series, p_value: float) -> dict[str, Cell]:
    successes, runs = _count(own, report.score)
    base_successes, base_runs = _count(base, report.score)
    difference = successes / runs - base_successes / base_runs
    interval = statistics.newcombe(successes, runs, base_successes, base_runs)
    verdict = "better" if difference > 0 else "worse"

    unfair_seconds = _UNEQUAL_HARDWARE if has_unequal_hardware(report.get_runs(own, base)) else ""
    seconds_ratio = _compare_costs(report, own, base, "cpu_seconds", unfair_seconds)
    if own["mostly_waited"] or base["mostly_waited"]:
        unfair_seconds = _WAITED
        seconds_ratio = Cell(MISSING.text, _WAITED)
    budget = cells.describe_budget(own, report.seconds)
    if budget != cells.describe_budget(base, report.seconds):
        caveat = _UNEQUAL_BUDGETS
    else:
        caveat = unfair_seconds if "second" in budget.text else ""  # Seconds buy more on a faster processor.
    return {
        "difference": Cell(_format_points(difference), " to ".join(map(_format_points, interval))),
        "p": Cell("<0.001" if p_value < 0.001 else f"{p_value:.3f}"),
        "verdict": Cell(verdict if p_value < statistics.ALPHA else "inconclusive", caveat),
        "updates ratio": _compare_costs(report, own, base, "updates"),
        "seconds ratio": seconds_ratio,
    }


def _format_points(difference: float) -> str:
    return f"{100 * difference:+.1f}".removesuffix(".0").replace("-", "−") if difference else "0"


def _compare_costs(report: Report, own: pd.Series, base: pd.Series, cost: str, caveat: str = "") -> Cell:
    score = report.score
    costs = [cells.describe_cost(group, cost, score) for group in (own, base)]
    if MISSING in costs or not own[score] or not base[score]:
        return MISSING
    spending = [report.get_runs(group)[[cost, score]].dropna().to_numpy(float) for group in (own, base)]
    ratio, interval = statistics.cost_ratio(*spending)
    bounds = "–".join(map(format_number, interval or ()))
    return Cell(format_number(ratio), join_details(bounds, costs[0].detail or costs[1].detail, caveat))
