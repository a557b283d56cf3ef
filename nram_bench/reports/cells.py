"""The cells and notes that several tables share. A `group` is a row of `analysis.groups.summarise`."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from numbers import Real

import pandas as pd

from nram_bench.analysis.columns import MEANINGS, MEASURES
from nram_bench.analysis.statistics import wilson
from nram_bench.reports.table import MISSING, STATED, Cell, format_count, format_number, join_details

RATES_NOTE = "Rates are k of n runs, failed ones included, with a Wilson 95% interval."
HARDWARE_NOTE = (
    "With unequal hardware the seconds come from different processors, GPUs or thread counts, which may "
    "explain any difference."
)
WAITING_NOTE = (
    "A row with wall-clock seconds of its own mostly waited, as for a server or a GPU, so its CPU seconds "
    "are not what it cost."
)
_MOST_REASONS = 3


def format_percent(share: float | None) -> Cell:
    """Only a true zero is shown as 0."""
    if share is None or pd.isna(share):
        return MISSING
    if share < 1e-4:
        return Cell("<0.01%" if share else "0")
    digits = 2 if share < 0.01 else 3
    return Cell(f"{100 * share:.{digits}g}%")


def format_rate(successes: int, runs: int) -> Cell:
    digits = max(0, len(str(runs)) - 2)  # Enough that one success or one failure never rounds away.
    low, high = (f"{100 * share:.{digits if 0 < share < 1 else 0}f}" for share in wilson(successes, runs))
    return Cell(f"{successes:,} of {runs:,}", f"{low}–{high}%")


def describe_rate(group: pd.Series, score: str) -> Cell:
    scored = group[f"{score}_runs"]
    if not scored:
        return MISSING
    text, interval = format_rate(group[score], scored)
    unscored = group["runs"] - scored
    return Cell(text, f"{interval}, {unscored:,} not scored" if unscored else interval)


def describe_cost(group: pd.Series, cost: str, score: str) -> Cell:
    """The cost per solution. What a method does not count has none, and nor has what nobody stated."""
    if not group[cost] or group["uncosted"]:
        return MISSING
    text = format_number(group[cost] / group[score]) if group[score] else f"> {format_number(group[cost])}"
    return Cell(text, STATED if group["external"] else "")


def describe_waiting(group: pd.Series, score: str) -> dict[str, Cell]:
    """A further column, for a row whose CPU seconds are not what it cost."""
    if not group["mostly_waited"]:
        return {}
    return {"wall-clock seconds per solution": describe_cost(group, "seconds", score)}


def describe_budget(group: pd.Series, within: float | None) -> Cell:
    """The limits on a whole run, or the seconds `within` which it was cut off."""
    if within:
        return Cell(format_count(within, "CPU second"), describe_sooner(group["stopped_sooner"]))

    def get_limit(setting: str) -> float:
        value = group.get(setting)
        return float(value) if isinstance(value, Real) and float(value) > 0 else 0

    limits = {name: get_limit(f"budget.{name}") for name in ("seconds", "updates", "attempts", "validations")}
    per_attempt = []
    for counter, setting in group["attempt_limits"].items():
        each = get_limit(setting)
        if each and limits.get(counter):
            limits[counter] = min(limits[counter], limits["attempts"] * each or limits[counter])
        elif each and (limits["attempts"] or not limits["seconds"]):
            per_attempt.append(f"{format_count(each, counter.removesuffix('s'))} per attempt")
    nouns = {"seconds": "CPU second", "updates": "update", "attempts": "attempt", "validations": "validation"}
    parts = [format_count(limits[name], nouns[name]) for name in nouns if limits[name]]
    first, *rest = parts or [MISSING.text]
    return Cell(first, join_details(*rest, *per_attempt))


def describe_sooner(runs: int) -> str:
    return f"{runs:,} stopped sooner" if runs else ""


def explain_costs(score: str) -> str:
    return (
        "Seconds are of CPU. Cost per solution is all that was spent, divided by the runs that count as "
        f"{score}. With none, “>” gives all that was spent."
    )


def explain_measures(score: str) -> str:
    meanings = " ".join(f"“{name.replace('_', ' ')}”: {MEANINGS[name]}." for name in MEASURES)
    return f"Medians over the runs that count as {score}. {meanings}"


def explain_budgets(budgets: Mapping[str, Mapping[str, Cell]]) -> list[str]:
    """State each contender's budgets, given by task. With restarts, a rate mostly reflects the budget."""
    distinct = {budget for by_task in budgets.values() for budget in by_task.values()}
    if len(budgets) > 1 and len(distinct) == 1:
        return [f"Budget of each run: {budget}." for budget in distinct if budget.text != MISSING.text]
    notes = []
    for label, by_task in budgets.items():
        tasks = defaultdict(list)
        for task, budget in by_task.items():
            tasks[budget].append(task)
        usual, *others = sorted(tasks, key=lambda budget: -len(tasks[budget]))
        if usual.text != MISSING.text:
            exceptions = "".join(f"; {budget} on {', '.join(tasks[budget])}" for budget in others)
            notes.append(f"Budget of {label}: {usual}{exceptions}.")
    return notes


def explain_scores(runs: pd.DataFrame, scores: Sequence[str]) -> list[str]:
    """Say why runs lack these scores, or failed them with no wrong answer."""
    notes = []
    for score in scores:
        outcomes = zip(runs[score].isna(), runs["notes"], strict=True)
        reasons = Counter((null, why[score]) for null, why in outcomes if score in why)
        for (null, reason), count in reasons.most_common(_MOST_REASONS):
            verb = "is not scored" if null else "failed"
            notes.append(f"In {format_count(count, 'run')}, {score} {verb}: {reason}.")
        if len(reasons) > _MOST_REASONS:
            notes.append(f"The CSV format has further notes on {score}.")
    return notes


def explain_failures(runs: pd.DataFrame) -> list[str]:
    reasons = Counter(sorted(runs.loc[runs["status"] == "failed", "reason"])).most_common()
    notes = [f"{format_count(count, 'run')} failed: {reason}" for reason, count in reasons[:_MOST_REASONS]]
    if others := sum(count for _, count in reasons[_MOST_REASONS:]):
        notes.append(f"{format_count(others, 'run')} failed for other reasons, which the CSV format lists.")
    return notes


def explain_backends(runs: pd.DataFrame) -> list[str]:
    """Every run has a backend, even if its method has no use for it."""
    methods = sorted(runs.loc[~runs["uses_backend"], "method_label"].unique())
    return (
        [f"Runs of {' and '.join(methods)} do not use the backend that is named for them."] if methods else []
    )
