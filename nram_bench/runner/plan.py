"""From tasks × methods × backends × recipes × seeds to runs, each one checked and given its key."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from nram_bench import limits
from nram_bench.backend import Backend
from nram_bench.config.configuration import Configuration, as_json, by_section, settings_key
from nram_bench.config.experiment_file import Block
from nram_bench.config.recipes import Layer, configure
from nram_bench.errors import InputError, about, one_line, warn
from nram_bench.evaluation.test_sets import PROTOCOL
from nram_bench.machine import Model
from nram_bench.registry import Registry, kind_of
from nram_bench.runner.attempts import Learner
from nram_bench.runner.setup import PARTS, Setup
from nram_bench.runner.starts import parts_of, start_key, started
from nram_bench.sources import is_built_in
from nram_bench.storage.identity import code_key, digest, task_key, value_key
from nram_bench.storage.records import EXTERNAL
from nram_bench.task import Task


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
    """Each run once, in order. Raises InputError if any of them cannot be done."""
    count = 0
    for block in blocks:
        if not block.tasks:
            raise InputError(f"Name a task with --task. Known: {', '.join(registry.names('task'))}.")
        if block.name and len(block.recipes) > 1:
            raise InputError(f"The name {block.name!r} cannot label {len(block.recipes)} recipes. Give one.")
        axes = (registry.tasks(block.tasks), block.methods, block.backends, block.recipes, block.seeds)
        count += math.prod(map(len, axes))
    limits.require_within("The number of runs", count, 1, limits.RUNS)
    planner = Planner(registry, backend_options)
    runs: dict[str, Run] = {}
    for block in blocks:
        for series, seed in itertools.product(planner.every_series(block), block.seeds):
            run = Run(series, seed, block.extrapolate)
            first = runs.setdefault(run.key, run)
            if run.extrapolate and not first.extrapolate:
                runs[run.key] = first._replace(extrapolate=True)
    return list(runs.values())


class Planner:
    def __init__(self, registry: Registry, backend_options: dict[str, Any]) -> None:
        self._registry = registry
        self._task, self._task_key, self._code_key = map(_once, (registry.task, task_key, code_key))
        self._backend = _once(functools.partial(registry.backend, **backend_options))

    def every_series(self, block: Block) -> Iterator[Series]:
        layers = [*block.layers, Layer({} if block.name is None else {"name": block.name})]
        for task in map(self._task, self._registry.tasks(block.tasks)):
            recipes = [
                configure(task, self._registry, recipe, layers, method)
                for method in block.methods
                for recipe in block.recipes
            ]
            beginnings = [
                (recipe, None) if block.start is None else started(task, recipe, block.start, self._registry)
                for recipe in recipes
            ]
            for backend, (recipe, start) in itertools.product(block.backends, beginnings):
                recipe.require_budget()
                yield self.series(task, backend, recipe, start)

    def series(
        self, task: Task, given_backend: Any, recipe: Configuration, start: Model | None = None
    ) -> Series:
        backend, method = self._backend(given_backend), recipe.method
        # A method of someone's own may use any plug-in that was passed in, and not only those that it names.
        passed = () if is_built_in(method) else self._registry.plugins
        usable = [each for each in passed if kind_of(each) in PARTS]
        setup = Setup(
            task, backend, recipe, (*usable, *recipe.plugins, *(parts_of(start) if start else ())), start
        )
        keys = {
            "task_key": self._task_key(task),
            "method_key": self._code_key(method),
            "backend_key": self._code_key(backend),
            "recipe_key": settings_key(method, recipe.values),
        }
        keys |= {"start_key": start_key(start)} if start else {}
        # Settings that JSON cannot hold, such as a function among an optimizer's options.
        objects = [value_key(value) for value in recipe.values.values() if not _is_plain(value)]
        parts = sorted({(each.name, self._code_key(each)) for each in setup.plugins})
        key = run_key(backend, [keys, method.name, parts, objects])
        with about(f"Task {task.name!r}, recipe {recipe.name!r}"):
            settings = by_section({"name": recipe.name} | recipe.values | _true_values(setup))
        names = {"task": task.name, "method": method.name, "backend": backend.name, "recipe": settings}
        names |= {"start_task": start.task} if start else {}
        return Series(setup, key, {"protocol": PROTOCOL} | names | keys, backend is given_backend)


def run_key(backend: Backend, parts: Any) -> str:
    return digest([PROTOCOL, backend.name, backend.mode, backend.dtype.name, backend.device, parts])[:16]


def _true_values(setup: Setup) -> dict[str, Any]:
    """Let the method refuse the run. For a setting that cannot apply, the record has what does."""
    recipe, learner = setup.recipe, Learner(setup)
    if recipe.method.name == EXTERNAL:
        raise InputError(f"{EXTERNAL!r} marks models from elsewhere. Give the method another name.")
    if recipe.step_limit and recipe.step_limit.at(setup.task.train_sizes[0]) < 1:
        raise InputError(f"machine.steps = {list(recipe.step_limit)} must allow at least one step.")
    try:
        true = dict(learner.method.check(learner.problem) or {})
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"Method {recipe.method.name!r} refuses it: {one_line(error)}") from error
    true |= {} if setup.task.robust_sizes else {"validation.robust": False, "validation.clean": False}
    if idle := [key for key, value in true.items() if as_json(value) != as_json(recipe.values.get(key))]:
        warn(f"On {setup.task.name}, settings of recipe {recipe.name!r} cannot apply: {', '.join(idle)}.")
    return true


def _is_plain(value: Any) -> bool:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else None
    return isinstance(value, str | int | float | None) if items is None else all(map(_is_plain, items))


def _once(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """For each name or object, hashable or not. Holding the object keeps its id its own."""
    known: dict[Any, tuple[Any, Any]] = {}

    def cached(given: Any) -> Any:
        if (key := given if isinstance(given, str) else id(given)) not in known:
            known[key] = function(given), given
        return known[key][0]

    return cached
