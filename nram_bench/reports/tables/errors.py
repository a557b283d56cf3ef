"""Tables of the errors of each row's chosen model."""

import pandas as pd

from nram_bench.analysis.paper import HEADINGS, TABLE_1
from nram_bench.reports import cells
from nram_bench.reports.report import Report
from nram_bench.reports.table import Cell, Row, Table
from nram_bench.reports.tables import define_table

_SIZE_STEP = 5  # The table leaves the sizes in between to the plot.
_ABOUT_THE_PAPER = (
    "The paper shows one selected model per task, and no times. Its “perfect” generalisation is no error up "
    "to size 50. Its “perfect” discretisation is the same outputs as the fuzzy model's, and “hurts” is a "
    "discrete error of 70% or more.",
    "Every recipe here is ours, and may use techniques that the paper does not describe. The paper trained "
    "the easy tasks up to size 15 or 20, and the paper that it cites for gradient noise sets that to 0.3.",
    "With the paper's best settings about 11% of seeds converged on a hard task, and about 1% without "
    "gradient noise (its section 4.4.2). With random settings it was about 1 in 100 (section 4.4). Only rows "
    "limited to 1 attempt can be held against those rates.",
    "Our test examples vary the spare memory, and our step limits and the discrete machine's halting rule "
    "are our own. Paths in walkbst are written with 1 and 2, because 0 ends them.",
)
_SHORT_HEADINGS = {
    "fuzzy error, training sizes": "train",
    "fuzzy error, size 50": "size 50",
    "discrete error": "discrete",
    "solved": "solved",
}


@define_table(
    "paper", place=40, needs="runs of the paper's tasks as they are built in, with no changed source"
)
def make_paper(report: Report) -> Table | None:
    """The paper's Table 1 beside ours. Another task of the same name has a mark, and so no row."""
    every = report.groups if report.score == "solved" else report.summarise("solved")
    groups = every[every["task_label"].isin(TABLE_1)]
    if groups.empty:
        return None
    their_headings = {f"paper's {heading}": ("Kurach et al.", heading) for heading in HEADINGS}
    rows = []
    for task, figures in TABLE_1.items():
        theirs = dict(zip(their_headings, map(Cell, figures), strict=True))
        ours = groups[groups["task"] == task].iterrows()
        own_rows = [Row(group["names"], theirs | _describe_ours(group, report.seconds)) for _, group in ours]
        rows += own_rows or [Row({"task": task}, theirs)]
    notes = [
        f"{_explain_chosen(groups)} The discrete error is the mean over the test sizes up to 50.",
        f"{cells.RATES_NOTE} {cells.explain_costs('solved')}",
        *_ABOUT_THE_PAPER,
    ]
    if groups["mostly_waited"].any():
        notes.append(cells.WAITING_NOTE)
    if others := set(every.loc[every["task"].isin(TABLE_1), "task_label"]) - set(TABLE_1):
        notes.append(f"Left out, as not the built-in task: {', '.join(sorted(others))}.")
    return Table("The paper's Table 1 and ours", rows, notes, {**their_headings, **_SHORT_HEADINGS})


def _describe_ours(group: pd.Series, within: float | None) -> dict[str, Cell]:
    return {
        "fuzzy error, training sizes": cells.format_percent(group["fit_error"]),
        "fuzzy error, size 50": cells.format_percent(group["fuzzy_errors"].get(50)),
        "discrete error": cells.format_percent(group["solved_error"]),
        **{score: cells.describe_rate(group, score) for score in ("solved", "robust", "clean")},
        "budget": cells.describe_budget(group, within),
        "seconds per solution": cells.describe_cost(group, "cpu_seconds", "solved"),
        **cells.describe_waiting(group, "solved"),
    }


@define_table("generalisation", place=80, needs="finished runs of a task with several sizes")
def make_generalisation(report: Report) -> Table:
    """Error against size. A task with one size has no row."""
    groups = report.groups[report.groups["discrete_errors"].map(len) > 1]
    tested = sorted({size for errors in groups["discrete_errors"] for size in errors})
    sizes = [size for size in tested if size % _SIZE_STEP == 0 or size == tested[-1]]
    rows = []
    for _, group in groups.iterrows():
        for mode in ("fuzzy", "discrete"):
            errors = group[f"{mode}_errors"]
            values = {f"size {size}": cells.format_percent(errors.get(size)) for size in sizes}
            rows.append(Row(group["names"] | {"test": mode}, values))
    brief = [f"size {size}" for size in sizes if size % (2 * _SIZE_STEP) == 0 or size == sizes[-1]]
    return Table("Error by size", rows, [_explain_chosen(groups)], {heading: heading for heading in brief})


def _explain_chosen(groups: pd.DataFrame) -> str:
    examples = " or ".join(map(str, sorted(set(groups["extrapolation_examples"]) - {0})))
    measured = f"measured on {examples} examples a size" if examples else "left out"
    return (
        "Errors are those of one model among the seeds, chosen on validation alone. "
        f"A dash was not run or not measured. Fuzzy errors past the training sizes are {measured}."
    )
