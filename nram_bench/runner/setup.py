"""All that a run needs besides its seed."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nram_bench import limits
from nram_bench.backend import Backend
from nram_bench.config.resolved import ResolvedRecipe
from nram_bench.errors import InputError
from nram_bench.machine import Machine, StepLimit
from nram_bench.machine.gates import CORE_GATES
from nram_bench.machine.model import Model, weight_count
from nram_bench.registry import Registry
from nram_bench.task import Task

PARTS = ("gate", "controller", "optimizer")


@dataclass(frozen=True)
class Setup:
    task: Task
    backend: Backend
    recipe: ResolvedRecipe
    plugins: tuple[Any, ...]  # The parts that the run may use by name.
    start: Model | None = None

    def plugin(self, kind: str, name: str) -> Any:
        if kind not in PARTS:
            raise InputError(f"A method may ask for a gate, a controller or an optimizer, not a {kind}.")
        return Registry(self.plugins).load(kind, name)

    def empty_model(self, varied: Any = None) -> Model:
        settings, registry = (varied or self.recipe.settings).machine, Registry(self.plugins)
        machine = Machine(settings.registers, tuple(map(registry.gate, settings.gates)) * settings.repeat)
        controller = registry.controller(settings.controller)(settings.hidden)
        require_gates(self.backend, machine)
        limits.require_room("This controller", 64 * (count := weight_count(machine, controller)))
        return Model(machine, controller, np.zeros(count, self.backend.dtype))

    def labelled(self, model: Model) -> Model:
        """With the task's name, and the step limit of its tests where a model file can hold that."""
        linear = None if callable(self.task.step_limit) else StepLimit(*self.task.step_limit)
        limit = model.step_limit or self.recipe.step_limit or linear
        return replace(model, task=self.task.name, step_limit=limit)


def require_gates(backend: Backend, machine: Machine) -> None:
    if "plugin_gates" not in backend.features and not set(machine.gates) <= set(CORE_GATES):
        raise InputError(f"Backend {backend.name!r} does not support plugin_gates. Use another backend.")
