"""All that the harness knows about files of format 1. Everything else sees them as if they were new."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from nram_bench.storage.records import EXTERNAL, Record

if TYPE_CHECKING:
    import pandas as pd

UNKNOWN_KEY = "old"  # Of someone's own task, method or backend, where a record has only its name.

# What was built in while records had no keys. In those records any other name is someone's own.
_FIRST_KEYS = {
    "task": {
        "access": "06d51a3d0439",
        "increment": "8c8b0d7a648a",
        "copy": "5e6404e6b211",
        "reverse": "a2022b39f39f",
        "swap": "b6c267f7d784",
        "permutation": "7218ee13906c",
        "listk": "7502ee07a238",
        "listsearch": "dd6887846168",
        "merge": "04db27cb2e87",
        "walkbst": "f8b4d70372ab",
        "registers": "2f568d11f75d",
    },
    "method": dict.fromkeys(("gradient", "search"), "r1"),
    "backend": dict.fromkeys(("numba", "numpy", "pytensor", "theano", "torch"), "r1"),
}
_TEXTBOOK_TASKS = """addition brackets bstinsert bstsearch count filter gcd inorder insert listinsert
    listreverse maximum prefixsum reach sort unionfind"""
_TASKS_OF_PROTOCOL_1 = [*_FIRST_KEYS["task"], *_TEXTBOOK_TASKS.split()]

_FIRST_COLUMNS = """task backend recipe seed method status fit solved robust fit_error solved_error attempts
    updates examples candidates seconds cpu_seconds compile_seconds test_seconds reason model validation
    fuzzy_errors discrete_errors robust_errors extrapolation_examples curve key recipe_key aliases mode dtype
    device threads path cpu system versions finished protocol format"""
# Each of these sets came at one time, so a runs.csv has all of it or none.
_LATER_COLUMNS = (
    """clean counters validations found_validations found_seconds accelerator task_key method_key
    backend_key""",
    """settings notes live_gates step_share saw_description waited_seconds ended_by task_source task_test
    start_key start_task stopped_early uses_backend attempt_limits schedule_setting asked_settings files""",
)

_TABLE_TITLES = (
    "Leaderboard|Task by method|Success and cost|The paper's Table 1 and ours|Task by backend|Against .*"
    "|Cost per solution|Error by size|Speed|Provenance"
)
_WALL_CLOCK_TABLES = ("summary", "backends", "cost")
_RENAMED_HEADINGS = {
    "seconds of one core per solution": "seconds per solution",
    "seconds of one core": "wall-clock seconds",
}


def upgrade_record(record: Record) -> Record:
    """Fill in the fields that a record of format 1 lacks."""
    if record.format > 1:
        return record
    if record.task_key is None:  # Validations were not counted yet, but each was a point of the curve.
        for attempt in record.history:
            attempt.validations = len(attempt.curve.updates)
        record.validations = sum(attempt.validations for attempt in record.history)
    return record.model_copy(update=_infer_fields(vars(record), record.recipe))


def upgrade_row(row: dict[str, Any], setting_cells: Mapping[str, Any]) -> dict[str, Any]:
    """The fields that a row of a runs.csv of format 1 lacks. Its `settings` have lists as text."""
    settings: dict[str, Any] = {}
    for column, value in setting_cells.items():
        section, _, name = column.partition(".")
        if value is not None:
            settings.setdefault(section, {})[name] = value
    conditions = settings.pop("run", {})  # `start_key`, `start_task` and `stopped_early`.
    return _infer_fields(row, settings) | conditions | {"settings": {"name": row["recipe"]} | settings}


def require_columns(present: set[str]) -> list[str]:
    """The columns that a runs.csv must have, judged by the ones that it has."""
    sets = [text.split() for text in _LATER_COLUMNS]
    return _FIRST_COLUMNS.split() + [name for names in sets if present & set(names) for name in names]


def predates_built_in(run: Mapping[str, Any]) -> bool:
    """Whether the run is from before any built-in task could have had its task's name."""
    return run["task_key"] == UNKNOWN_KEY or (
        run["protocol"] == 1 and run["task"] not in _TASKS_OF_PROTOCOL_1
    )


def infer_method(settings: Mapping[str, Any]) -> str | None:
    """The built-in method that flat settings of protocol 1 are for, if they tell."""
    if settings.get("search.candidates"):
        return "search"
    return "gradient" if "init.halt_bias" in settings else None


def _infer_fields(run: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    def has_setting(section: str, name: str) -> bool:
        return isinstance(settings.get(section), dict) and bool(settings[section].get(name))

    is_external = run["method"] == EXTERNAL
    fields: dict[str, Any] = {}
    for kind, known in _FIRST_KEYS.items():
        if not run[f"{kind}_key"] and not (kind == "method" and is_external):
            fields[f"{kind}_key"] = known.get(run[kind], UNKNOWN_KEY)
    is_built_in = bool(re.fullmatch(r"r\d+", fields.get("method_key") or run["method_key"] or ""))
    limits = {}
    if has_setting("budget", "updates") and has_setting("budget", "attempt_updates"):
        limits["updates"] = "budget.attempt_updates"
    if has_setting("search", "candidates"):
        limits["candidates"] = "search.candidates"
    fields["attempt_limits"] = limits
    fields["cost_stated"] = run["cost_stated"] or (is_external and bool(run["cpu_seconds"]))
    fields["uses_backend"] = not (is_built_in and run["method"] in ("lstm", "transformer"))
    if isinstance(settings.get("gradient"), dict) and "schedule" in settings["gradient"]:
        fields["schedule_setting"] = "gradient.schedule"
    if not is_built_in:  # Ours never wait. Their longer wall-clock times come from sharing a processor.
        fields["waited_seconds"] = max(0.0, run["seconds"] - run["cpu_seconds"])
    return fields


def is_old_table(text: str) -> bool:
    """Whether a file begins as the tables of a bundle without a manifest did."""
    return bool(re.match(rf"### ({_TABLE_TITLES})\r?\n|% Compile this file by itself", text))


def upgrade_old_table(text: str) -> str:
    """Give such a table today's headings."""
    for old, new in _RENAMED_HEADINGS.items():
        text = text.replace(old, new)
    return text


def can_remake_old_tables(csv_text: str, runs: "pd.DataFrame") -> bool:
    """Whether `count_as_old_table` leads to the rows of a bundle whose runs.csv has this text."""
    unknown = runs[["task_key", "method_key", "backend_key"]] == UNKNOWN_KEY
    return "model_hash" in csv_text.lower() and not unknown.to_numpy().any()


def count_as_old_table(runs: "pd.DataFrame", table: str) -> "pd.DataFrame":
    """Change a report's runs so that today's `table` counts them as a bundle without a manifest did."""
    runs = runs.assign(waited_seconds=0.0, on_gpu=False, **{"budget.validations": 0})
    if table in _WALL_CLOCK_TABLES:
        runs = runs.assign(seconds=runs["cpu_seconds"], cpu_seconds=runs["seconds"])
    if table in ("leaderboard", "grid"):  # A row could have other settings on each task.
        runs = runs.assign(recipe_key=runs["recipe_label"])
    # A task of one's own had no mark, though a task that was built in later may have taken its name.
    was_built_in = runs["task"].isin(_TASKS_OF_PROTOCOL_1)
    has_namesake = runs.groupby("task")["task_key"].transform("nunique") > 1
    return runs.assign(task_label=runs["task_label"].where(was_built_in | has_namesake, runs["task"]))
