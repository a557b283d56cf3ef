"""What is timed: a recipe's machine on a task's examples, at one memory size and step limit."""

import copy
import dataclasses
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nram_bench import limits
from nram_bench.backend import Backend, Settings
from nram_bench.config.documents import read_toml
from nram_bench.config.keys import schedule_key, setting_fields
from nram_bench.config.merging import get_value
from nram_bench.config.recipes import RecipeLike, resolve_recipe
from nram_bench.config.resolved import restore_recipe
from nram_bench.errors import InputError
from nram_bench.examples.task import TypedTask
from nram_bench.machine import Array, Batch, Loss, Model, StepLimit
from nram_bench.registry import Registry
from nram_bench.runner.attempts import Learner
from nram_bench.runner.setup import Setup
from nram_bench.task import Task

HEADLINE_TASK = "access"
HEADLINE_SIZE = 10
TRAINING_UPDATES = 1_000
HEADLINE_RECIPE = read_toml(Path(__file__).with_name("headline.toml"))
_REFERENCE_BYTES = 8 * 8  # For each probability: the reference holds eight float64 states at once.


class TooWideError(InputError):
    """The task has no fuzzy mode, so there is nothing to time."""


class Job(NamedTuple):
    """The arguments of `Backend.gradient`."""

    model: Model
    batch: Batch
    loss: Loss
    settings: Settings


@dataclasses.dataclass(frozen=True, eq=False)
class Workload:
    """Plain values, from which every process builds the same numbers. Every example runs `steps` steps.

    Without a task or recipe it is the headline, with T = M. Otherwise M and T default to the largest.
    """

    task: str | None = None
    recipe: RecipeLike | None = None
    memory_size: int | None = None
    steps: int | None = None
    batch: int | None = None
    plugins: Sequence[str] = ()
    trained_weights: Array | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(dataclasses.replace(self))  # Without the registry: each process imports for itself.

    @cached_property
    def registry(self) -> Registry:
        return Registry(self.plugins)

    @property
    def is_headline(self) -> bool:
        return not (self.task or self.recipe)

    def trained(self, backend: Backend, updates: int = TRAINING_UPDATES) -> "Workload":
        """Return it with the sharp weights that `updates` updates at the recipe's own sizes give."""
        trainer = start_training(self._set_up_gradient(backend, {}))
        for _ in range(updates):
            trainer.update()
        return dataclasses.replace(self, trained_weights=trainer.model.weights)

    def setup(self, backend: Backend) -> Setup:
        """Set up a training run whose every batch has this workload's shape. Refuse one that cannot fit."""
        sizes, modulus, steps = self._choose_shape(self._set_up_gradient(backend, {}))
        fixed = {"data.least_memory": modulus, "data.spare_cells": 0, "machine.steps": None}
        setup = self._set_up_gradient(backend, fixed)
        setup.task.train_sizes = sizes
        setup.task.step_limit = StepLimit(0, steps)

        settings = setup.recipe.settings
        limits.require_room("Checking this workload", _REFERENCE_BYTES * settings.data.batch * modulus**2)
        learner = Learner(setup)
        learner.method.check(learner.problem)
        if settings.optimizer.wiring_noise:
            logits = setup.empty_model().machine.logits
            limits.require_room("Its noise", 16 * settings.data.batch * steps * logits)
        return setup

    def job(self, backend: Backend) -> Job:
        """Build the arguments of one gradient."""
        trainer = start_training(self.setup(backend))
        model = trainer.model
        if self.trained_weights is not None:
            model = model.with_weights(self.trained_weights.astype(backend.dtype))
        batch = trainer.next_batch()
        return Job(model, batch, trainer.loss, trainer.settings(batch))

    def _choose_shape(self, setup: Setup) -> tuple[range, int, int]:
        """Choose M and T, and return them after the training sizes that fit that M."""
        task = setup.task
        recipe = setup.recipe
        sizes = recipe.method.Curriculum(recipe.settings.curriculum, task.train_sizes).sizes

        modulus = self.memory_size
        if modulus is None and self.is_headline:
            modulus = HEADLINE_SIZE
        elif modulus is None:
            modulus = task.fixed_modulus or max(2, recipe.settings.data.least_memory, task.cells(sizes[-1]))
        if task.fixed_modulus not in (None, modulus):
            raise InputError(
                f"Task {task.name!r} always has M = {task.fixed_modulus}. Leave the memory size out."
            )
        least = max(2, task.cells(sizes[0]))
        limits.require_within(f"The memory size for {task.name!r}", modulus, least, limits.MEMORY_SIZE)
        fitting = task.train_sizes[: sum(task.cells(size) <= modulus for size in sizes)]

        steps = self.steps
        if steps is None and self.is_headline:
            steps = modulus
        elif steps is None:
            steps = Task.steps(task, fitting[-1])
            if recipe.step_limit:
                steps = min(steps, recipe.step_limit.at(fitting[-1]))
        limits.require_within("The number of steps", steps, 1, limits.STEPS)
        return fitting, modulus, steps

    def _set_up_gradient(self, backend: Backend, changes: dict[str, Any]) -> Setup:
        """Set up gradient descent with the recipe's settings, even if those are another method's."""
        task = copy.copy(self.registry.task(self.task or HEADLINE_TASK))
        if isinstance(task, TypedTask) and not task.narrow:
            raise TooWideError(
                f"The values of {task.name!r} are too large for fuzzy mode. Time another task."
            )
        gradient = Registry.load_built_in("method", "gradient")
        if self.recipe:
            own = resolve_recipe(task, self.registry, self.recipe)
        else:
            own = resolve_recipe(
                task, self.registry, "default" if self.task else HEADLINE_RECIPE, (), gradient
            )
        if "registers" not in own.tables.get("machine", {}):
            raise InputError(f"Recipe {own.name!r} has no machine to time. Give one for gradient descent.")

        common = setting_fields(gradient).keys() & setting_fields(own.method).keys()
        common.discard(schedule_key(gradient) or "")  # Its first choices stay.
        values = {key: get_value(own.tables, key) for key in common}
        values |= {"name": own.name, "budget.updates": 1} | changes
        if self.batch is not None:
            limits.require_within("The batch", self.batch, 1, limits.BATCH)
            values["data.batch"] = self.batch
        recipe = restore_recipe(gradient, values, Registry(own.plugins))
        return Setup(task, backend, recipe, recipe.plugins)


def start_training(setup: Setup) -> Any:
    """Start one attempt of gradient descent, to be stepped by hand."""
    learner = Learner(setup)
    trainer = learner.method.Trainer(learner.problem, np.random.RandomState(0))
    trainer.host = learner  # Its problem answers only while this lives.
    return trainer
