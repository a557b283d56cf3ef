"""Which runs are counted together, their totals, and which of them stands for the rest."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from nram_bench.analysis.columns import COUNTS, ERROR_MODES, MEASURES, SCORES, TIMES, as_text
from nram_bench.analysis.labels import GROUP, LABELS, is_default
from nram_bench.analysis.runs import list_counters

_LEAST_WAIT = 0.1  # Seconds a run. Less may be the harness's own waiting, as for a pipe.


def number_groups(runs: pd.DataFrame, by: Sequence[str] = ()) -> pd.DataFrame:
    """Add each run's `group`. The columns of `by` order the groups, and split those in which they vary."""
    for name in reversed(by):
        order = sorted(runs[name].dropna().unique(), key=lambda value: (isinstance(value, str), value))
        places = runs[name].map({value: place for place, value in enumerate(order)})
        runs = runs.loc[places.sort_values(kind="stable").index]
    keys = list(dict.fromkeys([*by, *GROUP]))
    return runs.assign(group=runs.groupby(keys, sort=False, dropna=False).ngroup())


def name_groups(groups: pd.DataFrame, by: Sequence[str] = ()) -> list[dict[str, str]]:
    """What each group is about, by heading."""
    columns = {name: name for name in by} | LABELS
    if groups["protocol"].nunique() > 1:
        columns["protocol"] = "protocol"
    texts = {heading: [as_text(value) or "–" for value in groups[name]] for heading, name in columns.items()}
    return [dict(zip(texts, row, strict=True)) for row in zip(*texts.values(), strict=True)]


def summarise(runs: pd.DataFrame, score: str | None = None, by: str = "group") -> pd.DataFrame:
    """Sum up the runs that share a value of `by`.

    A row has `runs`, `failed`, each score's successes and its n (`solved_runs`), and the total of each cost.
    Its other columns, such as the errors, are those of its `chosen` run, the best on validation.
    A run that lacks `score` is no part of the costs, and the MEASURES are medians over those that have it.
    """
    failed = runs["status"] == "failed"
    outcomes = {name: runs[name].to_numpy(float, na_value=np.nan) for name in SCORES}
    scored = ~np.isnan(outcomes[score]) if score else True
    terms: dict[str, Any] = {"runs": 1, "failed": failed, "stopped_sooner": runs["stopped_sooner"]}
    for name, outcome in outcomes.items():
        terms[name] = outcome == 1
        terms[f"{name}_runs"] = ~np.isnan(outcome)
    for name in (*COUNTS, *TIMES, *list_counters(runs), "uncosted"):
        terms[name] = runs[name].to_numpy() * scored
    totals = pd.DataFrame(terms).groupby(runs[by]).sum()
    solutions = runs.loc[terms[score or "solved"], [by, *MEASURES]]
    totals = totals.join(solutions.groupby(by).median().astype(float))

    order = {"failed": failed, "validation": _rank_validation(runs), "seed": runs["seed"]}
    best = sort_by(runs.drop(columns=totals.columns, errors="ignore"), order).drop_duplicates(by)
    best = best.assign(chosen=pd.Series(best.index, best.index, "Int64").where(best["status"] != "failed"))
    return pd.concat([totals, find_waiting(runs, by), best.set_index(by)], axis=1)


def find_waiting(runs: pd.DataFrame, by: str) -> pd.Series:
    """For each value of `by`, whether its runs mostly waited, so that CPU seconds are not what they cost."""
    means = runs.groupby(by)[["cpu_seconds", "waited_seconds", "on_gpu"]].mean()
    slept = means["waited_seconds"] > np.maximum(means["cpu_seconds"], _LEAST_WAIT)
    return (slept | (means["on_gpu"] > 0)).rename("mostly_waited")


def sort_by(runs: pd.DataFrame, keys: Mapping[str, Any]) -> pd.DataFrame:
    """Sort by each of these columns of values in turn. Their names are for the reader."""
    return runs.loc[pd.DataFrame(keys, runs.index).sort_values(list(keys)).index]


def _rank_validation(runs: pd.DataFrame) -> pd.Series:
    """Lower is better. A set that a model never met counts as all wrong, as it does within a run."""
    order = sorted(set(runs["validation"]), key=lambda errors: (*errors, 1.0))
    places = {errors: place for place, errors in enumerate(order)}
    return pd.Series([places[errors] for errors in runs["validation"]], runs.index)


def feature_runs(runs: pd.DataFrame, groups: pd.DataFrame, *apart: str) -> pd.DataFrame:
    """The chosen run that stands for each task, and for each value of the columns to keep `apart`.

    One that was validated as clean comes first, then one validated as robust, then any other that passed.
    Among those, the group whose runs most often have the scores wins, and then the smallest program.
    """
    chosen = runs.loc[groups["chosen"].dropna().astype(int)].sort_index()

    def missed(target: str) -> pd.Series:
        asked = chosen.get(f"validation.{target}", pd.Series(False, chosen.index)).isin([True])
        return ~(asked & chosen["validated"])

    rates = groups[list(SCORES)].div(groups["runs"], axis=0)
    rates = rates.loc[chosen["group"]].set_index(chosen.index)
    rates = rates.where(chosen["validated"], axis=0)
    order = {
        "no model": chosen["model"] == "",
        "older protocol": -chosen["protocol"],
        "had help": chosen["assisted"] | chosen["saw_description"],
        "not clean": missed("clean"),
        "not robust": missed("robust"),
        "not validated": ~chosen["validated"],
        **{f"rate of {score}": -rates[score] for score in ("clean", "robust", "solved")},
        "gates": chosen["live_gates"].where(chosen["validated"]),
        "not the default": ~is_default(chosen),
        "validation": _rank_validation(chosen),
        "seed": chosen["seed"],
    }
    return sort_by(chosen, order).drop_duplicates(["task_label", *apart]).sort_index()


def cut_off(runs: pd.DataFrame, seconds: float, score: str) -> pd.DataFrame:
    """Make the runs as they would have ended under a budget of these CPU seconds."""
    runs = runs.copy()
    # More time would not have changed a run that crashed, or that validation had ended.
    unfinished = (runs["status"] == "finished") & ~runs["validated"] & ~runs[score].fillna(False).astype(bool)
    runs["stopped_sooner"] = unfinished & (runs["cpu_seconds"] < seconds) & ~runs["uncosted"]

    late = runs["found_at"] > seconds
    for name in SCORES:
        runs[name] = runs[name].mask(late & runs[name].notna(), False)
    without_model: dict[str, Any] = {f"{mode}_errors": {} for mode in ERROR_MODES}
    without_model |= dict.fromkeys(("fit_error", "solved_error"), np.nan)
    without_model |= {"model": "", "validation": (), "validated": False, "extrapolation_examples": 0}
    for name, value in without_model.items():
        runs[name] = runs[name].mask(late, pd.Series([value] * len(runs), runs.index))

    share = (seconds / runs["cpu_seconds"]).clip(upper=1)
    costs = [*COUNTS, "seconds", "waited_seconds", *list_counters(runs)]
    runs[costs] = runs[costs].mul(share, axis=0)
    runs["cpu_seconds"] = runs["cpu_seconds"].clip(upper=seconds)
    return runs


def has_unequal_hardware(runs: pd.DataFrame) -> bool:
    return runs["hardware"].nunique() > 1
