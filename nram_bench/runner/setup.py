"""All that a run needs besides its seed."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nram_bench import limits
from nram_bench.backend import Backend
from nram_bench.config.resolved import ResolvedRecipe
from nram_bench.errors import InputError
from nram_bench.machine import Gate, Machine, StepLimit, gates
from nram_bench.machine.model import Model, weight_count
from nram_bench.registry import Registry
from nram_bench.sources import is_built_in
from nram_bench.task import Task

PARTS = ("gate", "controller", "optimizer")


@dataclass(frozen=True)
class Setup:
    task: Task
    backend: Backend
    recipe: ResolvedRecipe
    plugins: tuple[Any, ...]  # The parts that the run may use by name.
    start: Model | None = None

    def own_parts(self) -> list[Any]:
        """List the method, backend, controller and optimizer, as far as they are the user's own."""
        parts = [self.recipe.method, self.backend, *self.plugins]
        return [part for part in parts if not is_built_in(part)]

    def has_built_in_machine(self) -> bool:
        """Whether the run's models are made of our own parts alone."""
        return all(
            gates.is_built_in(part) if isinstance(part, Gate) else is_built_in(part) for part in self.plugins
        )

    def plugin(self, kind: str, name: str) -> Any:
        if kind not in PARTS:
            raise InputError(f"A method may ask for a gate, a controller or an optimizer, not a {kind}.")
        return Registry(self.plugins).load(kind, name)

    def empty_model(self, varied: Any = None) -> Model:
        """Make the model that the recipe's settings describe, or these varied ones, with every weight 0."""
        settings = (varied or self.recipe.settings).machine
        registry = Registry(self.plugins)
        machine = Machine(settings.registers, tuple(map(registry.gate, settings.gates)) * settings.repeat)
        controller = registry.controller(settings.controller)(settings.hidden)
        require_gates(self.backend, machine)
        count = weight_count(machine, controller)
        limits.require_room("This controller", 64 * count)
        return Model(machine, controller, np.zeros(count, self.backend.dtype))

    def label_model(self, model: Model) -> Model:
        """Give a model the task's name and signature, and its tests' step limit if a file can hold that."""
        linear = None if callable(self.task.step_limit) else StepLimit(*self.task.step_limit)
        limit = model.step_limit or self.recipe.step_limit or linear
        signature = model.signature or self.task.signature
        return replace(model, task=self.task.name, step_limit=limit, signature=signature)


def require_gates(backend: Backend, machine: Machine) -> None:
    if "plugin_gates" not in backend.features and not set(machine.gates) <= set(gates.CORE_GATES):
        raise InputError(f"Backend {backend.name!r} does not support plugin_gates. Use another backend.")
