"""A run's labels against its key, its settings and its model. Each check yields what is wrong."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from nram_bench.analysis.columns import as_text
from nram_bench.analysis.labels import is_built_in
from nram_bench.analysis.runs import ONE_OF, Run, get_settings
from nram_bench.config.keys import list_sections, setting_fields
from nram_bench.config.resolved import settings_key
from nram_bench.errors import InputError
from nram_bench.machine import Model
from nram_bench.machine.model_file import description_of
from nram_bench.registry import Registry
from nram_bench.storage import upgrade
from nram_bench.storage.identity import code_key
from nram_bench.storage.records import EXTERNAL


def check_labels(run: Run) -> Iterator[str]:
    if not run["key"].endswith(f"-{run['seed']}"):
        yield "its key is that of another seed"
    if run["method"] == EXTERNAL:
        if run["attempts"]:
            yield "it is marked as trained elsewhere, but made attempts here"
        return
    if run["protocol"] > 1 and not _has_its_key(run):
        yield "its method and settings are not those that its recipe_key stands for"
    if not is_built_in("method", run["method"], run["method_key"]):
        return
    if run["protocol"] == 1:
        method = upgrade.infer_method(get_settings(run))
        if method not in (None, run["method"]):
            yield f"its method is {run['method']!r}, but its settings are those of {method!r}"
    elif sections := _list_built_in_sections(run["method"], run["method_key"]):
        foreign = {name.partition(".")[0] for name in get_settings(run)} - sections
        if foreign:
            yield f"it has settings in [{min(foreign)}], which the method {run['method']!r} does not take"


def _has_its_key(run: Run) -> bool:
    try:
        return (
            settings_key(run["method"], json.loads(run["settings"]), run["asked_settings"])
            == run["recipe_key"]
        )
    except (TypeError, KeyError):  # They are not even laid out as settings are.
        return False


@lru_cache
def _list_built_in_sections(name: str, key: str) -> set[str] | None:
    """The sections of a built-in method's settings, if this very revision is installed."""
    with suppress(InputError, KeyError):
        method = Registry.load_built_in("method", name)
        if code_key(method) == key:
            return set(list_sections(setting_fields(method)))
    return None


def check_model_labels(run: Run, model: Model) -> Iterator[str]:
    if run["method"] == EXTERNAL:
        yield from _check_machine(run, model)
        return
    if model.task not in (None, run["task"]):
        yield f"its model was trained on {model.task!r}"
    # Updates change the weights of the stated machine. Someone's own method may yet yield any other model.
    if run["updates"] and is_built_in("method", run["method"], run["method_key"]):
        yield from _check_machine(run, model)


def _check_machine(run: Run, model: Model) -> Iterator[str]:
    form = description_of(model)
    actual = {"registers": form.registers, "controller": form.controller}
    if form.controller == "mlp":  # The others may derive further widths from those that are set.
        actual["hidden"] = form.hidden
    for name, value in actual.items():
        stated = _list_choices(run, f"machine.{name}")
        if stated and as_text(value) not in stated:
            yield f"its machine.{name} is {' or '.join(stated)}, but its model's is {as_text(value)}"
    gate_lists = [text.strip("[]").split() for text in _list_choices(run, "machine.gates")]
    gates = as_text(form.gates).strip("[]").split()
    repeats = _list_choices(run, "machine.repeat") or ["1"]
    possible = [
        sorted(names * int(times)) for names in gate_lists for times in repeats if _is_repeat(times, gates)
    ]
    if gate_lists and sorted(gates) not in possible:
        yield "its machine.gates are not its model's"


def _is_repeat(times: str, gates: list[str]) -> bool:
    return times in map(str, range(1, len(gates) + 1))


def _list_choices(run: Run, setting: str) -> list[str]:
    """The values, as text, that a setting had in the run's attempts."""
    value: Any = get_settings(run).get(setting)
    if isinstance(value, str) and value.startswith(ONE_OF):
        with suppress(ValueError, TypeError, RecursionError):
            return list(map(as_text, json.loads(value.removeprefix(ONE_OF))))
    return [] if value is None else [as_text(value)]
