"""Runs that start from a model: the model decides the machine, and is part of the run's identity."""

import contextlib
import dataclasses
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from nram_bench.config.configuration import Configuration, as_json, schema_of
from nram_bench.config.settings import Values
from nram_bench.errors import InputError, about, shown, warn
from nram_bench.evaluation.test_sets import draw
from nram_bench.machine import UNSCORED, Controller, Model
from nram_bench.machine.gates import READ, WRITE
from nram_bench.machine.model_file import model_to_bytes
from nram_bench.registry import Registry
from nram_bench.storage.identity import file_hash
from nram_bench.task import Task

_EXAMPLES = 32


def started(task: Task, recipe: Configuration, given: Any, registry: Registry) -> tuple[Configuration, Model]:
    """The recipe with the model's machine, and a copy of the model under that recipe's step limit."""
    if not recipe.method.takes_start:
        name = recipe.method.name
        raise InputError(f"Method {name!r} cannot start from a model. Use gradient, or give no start.")
    registry = Registry([*registry.plugins, *recipe.plugins])
    model = _opened(given, registry)
    with about(f"The starting model does not suit task {task.name!r}"):
        _require_fit(model, task)
    changes = _machine_settings(model, recipe.values, task) if "machine.gates" in recipe.values else {}
    if "machine.steps" in recipe.own:
        changes.pop("machine.steps", None)
    if overruled := sorted(changes.keys() & recipe.own):
        warn(f"The starting model decides the machine, so these cannot apply: {', '.join(overruled)}.")
    if schedule := recipe.values.get(key := schema_of(recipe.method).schedule):
        changes[key] = {name: schedule[name] for name in schedule if not name.startswith("machine.")}
    registry = Registry([*registry.plugins, *parts_of(model)])
    recipe = Configuration.of(
        recipe.method, recipe.values | {"name": recipe.name} | changes, registry, recipe.named
    )
    return recipe, dataclasses.replace(model, step_limit=recipe.step_limit)


def parts_of(model: Model) -> list[Any]:
    return [*dict.fromkeys(model.machine.gates), type(model.controller)]


def start_key(model: Model) -> str:
    """The same for a model and its file, whatever task and step limit they name."""
    return file_hash(model_to_bytes(dataclasses.replace(model, task=None, step_limit=None)))[:12]


def _opened(given: Any, registry: Registry) -> Model:
    if isinstance(given, str | PathLike):
        return registry.model(Path(given).expanduser())
    if not isinstance(given, Model):
        raise InputError(f"A run starts from one Model or model file, not from {shown(given)}.")
    # Through a file's bytes, which checks the weights as every model of the run will be checked.
    model = Registry(parts_of(given)).model(model_to_bytes(given))
    if _arguments(model.controller) != _arguments(given.controller):
        raise InputError("A model file could not rebuild the starting model's controller from its widths.")
    return model


def _arguments(controller: Controller) -> list[Any]:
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


def _machine_settings(model: Model, values: Values, task: Task) -> Values:
    """Those in which the model differs from the recipe."""
    controller, gates = model.controller, [gate.name for gate in model.machine.gates]
    own: Values = {"registers": model.machine.registers}
    if gates != list(values["machine.gates"]) * values["machine.repeat"]:
        own |= {"gates": gates, "repeat": 1}
    # A model may count on its step limit. A recipe's limit may be too low for another machine.
    if model.task in (None, task.name):
        own["steps"] = model.step_limit
    elif "gates" in own or own["registers"] != values["machine.registers"]:
        own["steps"] = None
    own |= {"controller": controller.name, "hidden": controller.hidden}
    with contextlib.suppress(InputError):  # An lstm's widths have two spellings.
        if type(controller)(values["machine.hidden"]).hidden == controller.hidden:
            del own["hidden"]
    settings = {f"machine.{name}": as_json(value) for name, value in own.items()}
    return {key: value for key, value in settings.items() if value != as_json(values[key])}
