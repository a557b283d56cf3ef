"""Runs that start from a model: the model decides the machine, and is part of the run's identity."""

import contextlib
import dataclasses
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from nram_bench.config.keys import schedule_key
from nram_bench.config.merging import get_value
from nram_bench.config.resolved import ResolvedRecipe
from nram_bench.config.values import to_json
from nram_bench.errors import InputError, about, shown, warn
from nram_bench.evaluation.test_sets import draw
from nram_bench.machine import UNSCORED, Controller, Model
from nram_bench.machine.gates import READ, WRITE
from nram_bench.machine.model_file import model_to_bytes
from nram_bench.registry import Registry
from nram_bench.storage.identity import file_hash
from nram_bench.task import Task

_EXAMPLES = 32


def apply_start(
    task: Task, recipe: ResolvedRecipe, given: Any, registry: Registry
) -> tuple[ResolvedRecipe, Model]:
    """Return the recipe with the model's machine, and a copy of the model under that recipe's step limit."""
    if not recipe.method.takes_start:
        name = recipe.method.name
        raise InputError(f"Method {name!r} cannot start from a model. Use gradient, or give no start.")
    registry = Registry([*registry.plugins, *recipe.plugins])
    model = _open_model(given, registry)
    with about(f"The starting model does not suit task {task.name!r}"):
        _require_fit(model, task)
    machine = recipe.tables.get("machine", {})
    changes = _find_machine_changes(model, machine, task) if "gates" in machine else {}
    if "machine.steps" in recipe.user_keys:
        changes.pop("machine.steps", None)
    if overruled := sorted(changes.keys() & recipe.user_keys):
        warn(f"The starting model decides the machine, so these cannot apply: {', '.join(overruled)}.")
    # A setting that is given leaves the schedule, so no attempt draws another machine.
    schedule = get_value(recipe.tables, schedule_key(recipe.method) or "", {})
    held = {key: choices[0] for key, choices in schedule.items() if key.startswith("machine.")}
    registry = Registry([*registry.plugins, *parts_of(model)])
    recipe = recipe.changed(held | changes, registry)
    return recipe, dataclasses.replace(model, step_limit=recipe.step_limit)


def parts_of(model: Model) -> list[Any]:
    return [*dict.fromkeys(model.machine.gates), type(model.controller)]


def start_key(model: Model) -> str:
    """Hash a model. It is the same for its file, whatever task and step limit they name."""
    return file_hash(model_to_bytes(dataclasses.replace(model, task=None, step_limit=None)))[:12]


def _open_model(given: Any, registry: Registry) -> Model:
    if isinstance(given, str | PathLike):
        return registry.model(Path(given).expanduser())
    if not isinstance(given, Model):
        raise InputError(f"A run starts from one Model or model file, not from {shown(given)}.")
    # Through a file's bytes, which checks the weights as every model of the run will be checked.
    model = Registry(parts_of(given)).model(model_to_bytes(given))
    if _list_arguments(model.controller) != _list_arguments(given.controller):
        raise InputError("A model file could not rebuild the starting model's controller from its widths.")
    return model


def _list_arguments(controller: Controller) -> list[Any]:
    return [getattr(controller, each.name) for each in dataclasses.fields(controller) if each.init]


def _require_fit(model: Model, task: Task) -> None:
    gates = model.machine.gates
    for batch in draw(task, np.random.RandomState(0), task.train_sizes[-1], _EXAMPLES):
        batch.require_fit(model.machine)
        changed = (batch.expected != UNSCORED) & (batch.expected != batch.start)
        if changed[:, batch.filled_registers :].any() and WRITE not in gates:
            raise InputError("The answers go into the memory, but the machine has no write gate.")
        if not batch.filled_registers and READ not in gates:
            raise InputError("The examples are in the memory, but the machine has no read gate.")


def _find_machine_changes(model: Model, machine: dict[str, Any], task: Task) -> dict[str, Any]:
    """Return the settings in which the model differs from the recipe."""
    controller = model.controller
    gates = [gate.name for gate in model.machine.gates]
    own: dict[str, Any] = {"registers": model.machine.registers}
    if gates != list(machine["gates"]) * machine["repeat"]:
        own |= {"gates": gates, "repeat": 1}
    # A model may count on its step limit. A recipe's limit may be too low for another machine.
    if model.task in (None, task.name):
        own["steps"] = model.step_limit
    elif "gates" in own or own["registers"] != machine["registers"]:
        own["steps"] = None
    own |= {"controller": controller.name, "hidden": controller.hidden}
    with contextlib.suppress(InputError):  # An lstm's widths have two spellings.
        if type(controller)(machine["hidden"]).hidden == controller.hidden:
            del own["hidden"]
    return {
        f"machine.{name}": value for name, value in to_json(own).items() if value != to_json(machine[name])
    }
