"""An attempt of gradient descent, from fresh weights until it stops making progress."""

import math
import operator
from collections.abc import Generator
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any, ClassVar

import numpy as np

from nram_bench import Adam, InputError, Method, Model, Problem, StepLimit, require_room, run_discrete
from nram_gradient import schedule
from nram_gradient.chain import Chain, update_rule
from nram_gradient.examples import Curriculum
from nram_gradient.initialisation import idle_settings
from nram_gradient.settings import GradientSettings
from nram_gradient.update import Trainer

# A smaller fall in the error is the noise of a few validation examples.
_LEAST_PROGRESS = 0.03
_HALTING_EXAMPLES = 16
_SPACE: dict[str, list[Any]] = {
    "machine.registers": [4, 5, 6, 8],
    "optimizer.learning_rate": [0.003, 0.006, 0.01, 0.015, 0.025, 0.05, 0.1],
    "optimizer.beta2": [0.9, 0.99, 0.999],
    "init.output_scale": [0.1, 0.3, 0.6, 1.0],
    "curriculum.start": [2, 3, 4, 6],
}
# These vary only where the base has them on, so that a recipe keeps to the techniques that it chose.
_TECHNIQUES: dict[str, list[Any]] = {
    "init.register_bias": [1, 2, 3, 4],
    "init.read_bias": [1.5, 3, 4.5, 6],
    "init.keep_bias": [1, 2, 3, 4.5],
    "loss.entropy_bonus": [0.0001, 0.001, 0.003, 0.01],
    "optimizer.activation_clip": [1, 10, 100],
    "optimizer.gradient_noise": [1e-7, 1e-6, 1e-5, 1e-4, 1e-3],
    "optimizer.wiring_noise": [0.1, 0.3, 0.6, 1.0, 1.5],
    "optimizer.weight_decay": [0.003, 0.015, 0.05, 0.1],
}


class GradientDescent(Method):
    """Gradient descent on the fuzzy machine, with a curriculum and restarts."""

    name = "gradient"
    revision = 3
    attempt_limits: ClassVar = {"updates": "budget.attempt_updates"}
    takes_start = True
    Settings = GradientSettings
    # What `check` holds backends to, and what `speed` times.
    Chain, Curriculum, Trainer = Chain, Curriculum, Trainer

    def attempt(self, problem: Problem, rng: np.random.RandomState) -> Generator[Model, list[float], Any]:
        problem = schedule.drawn(problem, rng)
        trainer, settings = Trainer(problem, rng), problem.settings
        budget, curriculum = settings.budget, trainer.curriculum
        allowed = min(
            budget.attempt_updates or math.inf, (budget.updates or math.inf) - problem.spent.updates
        )
        lowest_level_error = lowest_error = math.inf
        last_progress = 0
        while trainer.updates < allowed:
            losses = []
            for _ in range(int(min(settings.validation.every, allowed - trainer.updates))):
                problem.log(updates=1, examples=settings.data.batch)
                losses.append(trainer.update())
            model, level = trainer.model, curriculum.level
            problem.log(loss=fmean(losses), level=level, path=trainer.path)
            errors = yield _with_more_steps(problem, model, level, rng)
            level_error = problem.level_error(model, level)
            if errors[0] < lowest_error - _LEAST_PROGRESS:
                lowest_error, last_progress = errors[0], trainer.updates
            if level_error < lowest_level_error - _LEAST_PROGRESS:
                lowest_level_error, last_progress = level_error, trainer.updates
            if curriculum.advance(level_error, trainer.updates):
                lowest_level_error, last_progress = math.inf, trainer.updates
            waited = trainer.updates - max(last_progress, settings.optimizer.halt_delay)
            if budget.patience and waited >= budget.patience + budget.persistence * last_progress:
                return "stuck"
        return None

    def check(self, problem: Problem) -> dict[str, Any]:
        if not problem.settings.budget.updates and not problem.budget.seconds:
            raise InputError("budget.updates must be at least 1, unless there is a budget of --seconds.")
        for variant in schedule.variants(problem):
            if variant.steps(variant.sizes[0]) < 1:
                raise InputError("Each choice of machine.steps must allow at least one step.")
            if problem.settings.machine.steps and not variant.settings.machine.steps:
                raise InputError('Put "none" first among the choices of machine.steps.')
            _require_features(variant)
            _require_fit(variant, variant.empty_model())
            update_rule(variant)
        true: dict[str, Any] = {}
        if not isinstance(update_rule(problem), Adam):
            defaults = GradientSettings().optimizer
            true |= {f"optimizer.{name}": getattr(defaults, name) for name in ("beta1", "beta2", "epsilon")}
        return true | idle_settings(problem)

    def prepare(self, problem: Problem) -> None:
        models = (variant.empty_model() for variant in schedule.variants(problem))
        for model in {(model.machine, model.controller): model for model in models}.values():
            problem.backend.prepare(model)

    def recipes(self) -> dict[str, Path]:
        files = {path.stem: path for path in Path(__file__).with_name("recipes").glob("*.toml")}
        return {"default": files["gradient"], **files}

    def space(self, problem: Problem) -> dict[str, list[Any]]:
        return _SPACE | {
            key: each for key, each in _TECHNIQUES.items() if operator.attrgetter(key)(problem.settings)
        }


def _with_more_steps(problem: Problem, model: Model, size: int, rng: np.random.RandomState) -> Model:
    """A tight limit helps learning, but a model that halts by itself need not be held to it."""
    factor, tight = problem.settings.validation.step_factor, model.step_limit
    if factor == 1 or not tight:
        return model
    steps = problem.steps(size) + problem.settings.data.extra_steps + 1
    examples = problem.sample(rng, size, _HALTING_EXAMPLES).with_steps(steps)
    if (run_discrete(model, examples).steps == steps).any():
        return model
    return replace(model, step_limit=StepLimit(factor * tight.per_size, factor * tight.extra))


def _require_features(problem: Problem) -> None:
    backend, settings = problem.backend, problem.settings
    if "gradient" not in backend.features:
        raise InputError(f"Backend {backend.name!r} is forward only. Train on another, such as numba.")
    needed = {
        "activation_clip": settings.optimizer.activation_clip,
        "entropy_bonus": settings.loss.entropy_bonus,
        "wiring_noise": settings.optimizer.wiring_noise,
    }
    if missing := [feature for feature, used in needed.items() if used and feature not in backend.features]:
        raise InputError(
            f"Backend {backend.name!r} does not support {' or '.join(missing)}, which this recipe needs. "
            "Turn that off, or use another backend."
        )


def _require_fit(problem: Problem, model: Model) -> None:
    """Try the largest training example against the machine, and a batch of them against the memory."""
    data, size = problem.settings.data, Curriculum(problem.settings.curriculum, problem.sizes).sizes[-1]
    memory_size = max(2, data.least_memory, problem.cells(size)) + data.spare_cells
    example = problem.sample(np.random.RandomState(0), size, 1, memory_size)
    example.slots(model.machine)
    require_room("A training batch", 32 * data.batch * example.start.size)
    steps = min(example.longest, problem.steps(size) + data.extra_steps)
    batch = example.with_steps(steps)[np.zeros(data.batch, dtype=np.intp)]
    require_room("Training with this recipe", problem.backend.gradient_bytes(model, batch))
