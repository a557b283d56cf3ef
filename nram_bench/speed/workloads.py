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
from nram_bench.machine import Array, Batch, Loss, Model, StepLimit
from nram_bench.registry import Registry
from nram_bench.runner.attempts import Learner
from nram_bench.runner.setup import Setup

HEADLINE_TASK = "access"
HEADLINE_SIZE = 10
TRAINING_UPDATES = 1_000
HEADLINE_RECIPE = read_toml(Path(__file__).with_name("headline.toml"))
_REFERENCE_BYTES = 8 * 8  # For each probability: the reference holds eight float64 states at once.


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

    def trained(self, backend: Backend, updates: int = TRAINING_UPDATES) -> "Workload":
        """With the weights after `updates` updates at the recipe's own sizes, which make them sharp."""
        trainer = start_training(self._configured(backend, {}))
        for _ in range(updates):
            trainer.update()
        return dataclasses.replace(self, trained_weights=trainer.model.weights)

    def setup(self, backend: Backend) -> Setup:
        """A training run whose every batch has this workload's shape. It refuses one that cannot fit."""
        own = Learner(self._configured(backend, {}))
        task, settings, headline = own.setup.task, own.problem.settings, not (self.task or self.recipe)
        sizes = own.method.Curriculum(settings.curriculum, task.train_sizes).sizes
        largest = task.fixed_modulus or max(2, settings.data.least_memory, task.cells(sizes[-1]))
        modulus = (HEADLINE_SIZE if headline else largest) if self.memory_size is None else self.memory_size
        if task.fixed_modulus not in (None, modulus):
            raise InputError(f"Task {task.name!r} always has M = {largest}. Leave the memory size out.")
        least = max(2, task.cells(sizes[0]))
        limits.require_within(f"The memory size for {task.name!r}", modulus, least, limits.MEMORY_SIZE)
        sizes = task.train_sizes[: sum(task.cells(size) <= modulus for size in sizes)]
        steps = (modulus if headline else own.problem.steps(sizes[-1])) if self.steps is None else self.steps
        limits.require_within("The number of steps", steps, 1, limits.STEPS)
        limits.require_room("Checking this workload", _REFERENCE_BYTES * settings.data.batch * modulus**2)

        shape = {"data.least_memory": modulus, "data.spare_cells": 0, "machine.steps": None}
        setup = self._configured(backend, shape)
        setup.task.train_sizes, setup.task.step_limit = sizes, StepLimit(0, steps)
        shaped = Learner(setup)
        shaped.method.check(shaped.problem)
        if settings.optimizer.wiring_noise:
            logits = setup.empty_model().machine.logits
            limits.require_room("Its noise", 16 * settings.data.batch * steps * logits)
        return setup

    def job(self, backend: Backend) -> Job:
        trainer = start_training(self.setup(backend))
        model, batch = trainer.model, trainer.next_batch()
        if self.trained_weights is not None:
            model = model.with_weights(self.trained_weights.astype(backend.dtype))
        return Job(model, batch, trainer.loss, trainer.settings(batch))

    def _configured(self, backend: Backend, changes: dict[str, Any]) -> Setup:
        """Gradient descent, even on another method's machine."""
        task = copy.copy(self.registry.task(self.task or HEADLINE_TASK))
        own = resolve_recipe(
            task, self.registry, self.recipe or ("default" if self.task else HEADLINE_RECIPE)
        )
        gradient = Registry.load_built_in("method", "gradient")
        # Without the schedule its first choices stay.
        usable = setting_fields(gradient).keys() & setting_fields(own.method).keys() - {
            schedule_key(gradient)
        }
        values = {key: get_value(own.tables, key) for key in usable}
        values |= {"name": own.name, "budget.updates": 1} | changes
        if self.batch is not None:
            limits.require_within("The batch", self.batch, 1, limits.BATCH)
            values["data.batch"] = self.batch
        recipe = restore_recipe(gradient, values, Registry(own.plugins))
        return Setup(task, backend, recipe, recipe.plugins)


def start_training(setup: Setup) -> Any:
    """One attempt of gradient descent, to be stepped by hand."""
    learner = Learner(setup)
    trainer = learner.method.Trainer(learner.problem, np.random.RandomState(0))
    trainer.host = learner  # Its problem answers only while this lives.
    return trainer
