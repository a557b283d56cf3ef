"""From tasks × methods × backends × recipes × seeds to runs, each one checked and given its key."""

import copy
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from typing import Any, NamedTuple

from nram_bench import limits
from nram_bench.backend import Backend
from nram_bench.config.experiment_file import Block
from nram_bench.config.keys import schedule_key
from nram_bench.config.merging import get_value, set_value
from nram_bench.config.recipes import resolve_recipe
from nram_bench.config.resolved import ResolvedRecipe, settings_key
from nram_bench.config.values import name_object, to_json
from nram_bench.errors import InputError, about, one_line, warn
from nram_bench.evaluation.test_sets import PROTOCOL
from nram_bench.machine import Model
from nram_bench.registry import Registry, kind_of
from nram_bench.runner.attempts import Learner
from nram_bench.runner.setup import PARTS, Setup
from nram_bench.runner.starts import apply_start, parts_of, start_key
from nram_bench.sources import is_built_in
from nram_bench.storage.identity import code_key, digest, name_sources, task_key, value_key
from nram_bench.storage.records import EXTERNAL
from nram_bench.task import Task

_DEFAULT_BACKEND = "numba"


@dataclass(frozen=True, eq=False)
class Series:
    """The runs that differ in their seed alone."""

    setup: Setup
    key: str
    labels: dict[str, Any]  # The fields that their records share.
    given_backend: bool = False  # The caller made the object, so a worker cannot make its own.


class Run(NamedTuple):
    series: Series
    seed: int
    extrapolate: bool

    @property
    def key(self) -> str:
        return f"{self.series.key}-{self.seed}"

    def __str__(self) -> str:
        labels = self.series.labels
        return f"{labels['task']} on {labels['backend']}, {labels['recipe']['name']}, seed {self.seed}"


def plan(blocks: Sequence[Block], registry: Registry, backend_options: dict[str, Any]) -> list[Run]:
    """List each run once, in order. Raises InputError if any of them cannot be done."""
    count = sum(_count_runs(block, registry) for block in blocks)
    limits.require_within("The number of runs", count, 1, limits.RUNS)
    planner = Planner(registry, backend_options)
    runs: dict[str, Run] = {}
    for block in blocks:
        for series, seed in itertools.product(planner.every_series(block), block.seeds):
            run = Run(series, seed, block.extrapolate)
            first = runs.setdefault(run.key, run)
            if run.extrapolate:
                runs[run.key] = first._replace(extrapolate=True)
    return list(runs.values())


class Planner:
    """Sets up series. It makes and hashes each task, backend and plug-in only once."""

    def __init__(self, registry: Registry, backend_options: dict[str, Any]) -> None:
        self._registry = registry
        self._task = _cache_by_identity(registry.task)
        self._backend = _cache_by_identity(functools.partial(registry.backend, **backend_options))
        self._task_key = _cache_by_identity(task_key)
        self._code_key = _cache_by_identity(code_key)

    def every_series(self, block: Block) -> Iterator[Series]:
        """Set up a block's tasks × backends × methods × recipes."""
        for given_task in self._registry.tasks(block.tasks):
            task = self._task(given_task)
            beginnings = list(self._resolve_recipes(task, block))
            for backend, (recipe, start) in itertools.product(block.backends, beginnings):
                yield self.series(task, backend, recipe, start)

    def series(
        self, task: Task, given_backend: Any, recipe: ResolvedRecipe, start: Model | None = None
    ) -> Series:
        """Check one combination, and work out its key and its records' labels."""
        backend = self._backend(given_backend or recipe.method.own_backend or _DEFAULT_BACKEND)
        setup = Setup(task, backend, recipe, self._list_parts(recipe, start), start)
        with about(f"Task {task.name!r}, recipe {recipe.name!r}"):
            settings, asked = _record_settings(setup)

        method = recipe.method
        keys = {
            "task_key": self._task_key(task),
            "method_key": self._code_key(method),
            "backend_key": self._code_key(backend),
            "recipe_key": settings_key(method.name, settings, asked),
        }
        labels = {
            "protocol": PROTOCOL,
            "task": task.name,
            "method": method.name,
            "backend": backend.name,
            "recipe": settings,
            "asked_settings": asked,
            "uses_backend": method.uses_backend or backend.name == method.own_backend,
            "attempt_limits": dict(method.attempt_limits),
            "schedule_setting": schedule_key(method),
            **name_sources(task),
        }
        if start:
            keys["start_key"] = start_key(start)
            labels["start_task"] = start.task
        parts = sorted({(part.name, self._code_key(part)) for part in setup.plugins})
        key = run_key(backend, [keys, method.name, parts])
        return Series(setup, key, labels | keys, given_backend=backend is given_backend)

    def _resolve_recipes(self, task: Task, block: Block) -> Iterator[tuple[ResolvedRecipe, Model | None]]:
        """Yield each method's recipes for a task, with the model that they start from."""
        naming = {} if block.name is None else {"name": block.name}
        for method, given in itertools.product(block.methods, block.recipes):
            recipe = resolve_recipe(task, self._registry, given, [*block.overrides, naming], method)
            recipe.require_budget()
            if block.start is None:
                yield recipe, None
            else:
                yield apply_start(task, recipe, block.start, self._registry)

    def _list_parts(self, recipe: ResolvedRecipe, start: Model | None) -> tuple[Any, ...]:
        """List the gates, controllers and optimizers that a run may use."""
        parts = []
        # A method of someone's own may use any plug-in that was passed in, and not only those that it names.
        if not is_built_in(recipe.method):
            parts += [plugin for plugin in self._registry.plugins if kind_of(plugin) in PARTS]
        parts += recipe.plugins
        if start:
            parts += parts_of(start)
        return tuple(parts)


def run_key(backend: Backend, parts: Any) -> str:
    return digest([PROTOCOL, backend.name, backend.mode, backend.dtype.name, backend.device, parts])[:16]


def _count_runs(block: Block, registry: Registry) -> int:
    if not block.tasks:
        raise InputError(f"Name a task with --task. Known: {', '.join(registry.names('task'))}.")
    if block.name and len(block.recipes) > 1:
        raise InputError(f"The name {block.name!r} cannot label {len(block.recipes)} recipes. Give one.")
    axes = (registry.tasks(block.tasks), block.methods, block.backends, block.recipes, block.seeds)
    return math.prod(map(len, axes))


def _record_settings(setup: Setup) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the settings as they apply, and what was asked for each one that cannot."""
    recipe = setup.recipe
    settings = to_json(recipe.tables, _describe_object)
    asked = {}
    for key, true_value in to_json(_check_run(setup), _describe_object).items():
        if true_value != get_value(settings, key):
            asked[key] = get_value(settings, key)
            set_value(settings, key, true_value)
    # What a recipe for every task asks in vain is nothing that the user could act on.
    if idle := [key for key in asked if key in recipe.user_keys]:
        warn(f"On {setup.task.name}, settings of recipe {recipe.name!r} cannot apply: {', '.join(idle)}.")
    return settings, asked


def _check_run(setup: Setup) -> dict[str, Any]:
    """Let the method refuse the run. Return the true value of each setting that may not apply."""
    recipe = setup.recipe
    if recipe.method.name == EXTERNAL:
        raise InputError(f"{EXTERNAL!r} marks models from elsewhere. Give the method another name.")
    if recipe.step_limit and recipe.step_limit.at(setup.task.train_sizes[0]) < 1:
        raise InputError(f"machine.steps = {list(recipe.step_limit)} must allow at least one step.")
    _require_libraries([*recipe.method.libraries, *setup.backend.libraries])
    learner = Learner(setup)
    try:
        true_values = dict(_copy_method(learner.method).check(learner.problem) or {})
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"Method {recipe.method.name!r} refuses it: {one_line(error)}") from error
    if not setup.task.robust_sizes:
        true_values |= {"validation.robust": False, "validation.clean": False}
    return true_values


def _require_libraries(libraries: Sequence[str]) -> None:
    """A record names their versions, so a wrong name would lose the run at its very end."""
    for library in libraries:
        try:
            version(library)
        except PackageNotFoundError:
            raise InputError(
                f"A plug-in's libraries include {library!r}, which is not installed. Give pip's name for it."
            ) from None


def _copy_method(method: Any) -> Any:
    """Copy a method for `check`, which is off the clock, so that no run gains from what it learns there."""
    try:
        return copy.deepcopy(method)
    except Exception:  # It holds a lock or a connection.
        return copy.copy(method)


def _describe_object(value: Any) -> str:
    """Stand in for a setting that JSON cannot hold, such as a function among an optimizer's options."""
    return f"{name_object(value)} {value_key(value)[:12]}"


def _cache_by_identity(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Call a function once for each name or object, hashable or not."""
    known: dict[Any, tuple[Any, Any]] = {}

    def cached(given: Any) -> Any:
        key = given if isinstance(given, str) else id(given)
        if key not in known:
            known[key] = function(given), given  # Holding the object keeps its id its own.
        return known[key][0]

    return cached
