"""What a reader of any table should know about its runs."""

import pandas as pd

from nram_bench.analysis.labels import GROUP, LABELS

_PROTOCOLS = (
    "Runs of different protocols are never pooled or ranked together. Protocols 1 and 2 have the same test "
    "sets, so their solved can be compared. Under 1, seconds leave out a method's child processes, and a "
    "model can be robust without being solved."
)
_MARKS = (
    "Rows that differ after “@” ran different tasks, or different source code for a plug-in. "
    "A task, method or backend with “@” is not the built-in one of that name."
)


def describe_runs(runs: pd.DataFrame, damaged: int) -> list[str]:
    """Each note appears only if it applies to some run."""
    counts = {
        "Damaged records that are not counted: {:,}.": damaged,
        "Runs that repeat a seed of their row under another key: {:,}. All count.": (
            runs.duplicated([*GROUP, "seed"]).sum()
        ),
        "Seconds marked “stated” were given by whoever scored the run, and were not measured.": (
            (runs["external"] & ~runs["uncosted"]).sum()
        ),
        "Rows whose seconds come from several processors, GPUs or thread counts: {:,}.": (
            (runs.groupby(list(GROUP))["hardware"].nunique() > 1).sum()
        ),
        _MARKS: sum(" @" in label for name in LABELS.values() for label in runs[name].unique()),
        _PROTOCOLS: runs["protocol"].nunique() > 1,
        "Runs that started from a model: {:,}. Their rows say “from”, and leave out what that model cost.": (
            (runs["start_key"] != "").sum()
        ),
        "Runs that were stopped early: {:,}. Their rows are apart, so a rate without them may flatter.": (
            runs["stopped_early"].sum()
        ),
        "Runs that saw their task's description, and not only examples: {:,}. Their rows are marked.": (
            runs["saw_description"].sum()
        ),
        "Runs that the wall-clock limit ended before their CPU seconds were spent: {:,}.": (
            (runs["ended_by"] == "wall_seconds").sum()
        ),
    }
    return [note.format(count) for note, count in counts.items() if count]
