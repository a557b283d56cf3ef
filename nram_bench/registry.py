"""Plug-ins by name: from entry points, which are imported on first use, a user's file, or objects."""

import functools
import inspect
import re
from collections.abc import Iterable
from importlib.metadata import EntryPoint, distribution, entry_points
from os import PathLike
from pathlib import Path
from typing import Any

from nram_bench.backend import Backend
from nram_bench.errors import InputError, one_line, plain, shown, unknown_name, warn
from nram_bench.examples.loading import is_source, load_task
from nram_bench.machine import Controller, Gate, Model, Optimizer
from nram_bench.machine.gates import gate_named, is_constant
from nram_bench.machine.model_file import read_model
from nram_bench.method import Method
from nram_bench.published import model_file
from nram_bench.sources import IN_FILE, run_file
from nram_bench.task import Task

KINDS: dict[str, type] = {
    "task": Task,
    "method": Method,
    "backend": Backend,
    "gate": Gate,
    "controller": Controller,
    "optimizer": Optimizer,
}


class NotInstalledError(InputError):
    """A plug-in is registered, but the extra that it needs is not installed."""


class BrokenPluginError(InputError):
    """A plug-in was found, but cannot be used."""


class Registry:
    """The installed plug-ins, with `plugins` (objects, classes or "file.py:Class") laid over them."""

    def __init__(self, plugins: Iterable[Any] | None = ()) -> None:
        if isinstance(plugins, str) or not isinstance(plugins, Iterable | None):
            plugins = [plugins]
        self._given: dict[str, dict[str, Any]] = {kind: {} for kind in KINDS}
        self._run_file = functools.cache(run_file)
        self.plugins = tuple(
            self.find(None, plugin) for given in plugins or () for plugin in self._each(given)
        )
        for plugin in self.plugins:
            self._given[kind_of(plugin)][plain(plugin.name)] = plugin

    @staticmethod
    def built_in(kind: str) -> list[str]:
        return list(_built_in(kind))

    @staticmethod
    def load_built_in(kind: str, name: str) -> Any:
        """Ours, even if another plug-in has taken the name."""
        return _load_entry_point(kind, _built_in(kind)[name])

    def names(self, kind: str) -> list[str]:
        installed = [point.name for point in _entry_points(kind).values()]
        return sorted({*installed, *(plugin.name for plugin in self._given[kind].values())})

    def load(self, kind: str, name: str) -> Any:
        """By name alone, so no file is run. Letter case, hyphens and underscores do not matter."""
        if plain(name) in self._given[kind]:
            return self._given[kind][plain(name)]
        if kind == "gate" and _is_constant_name(name):
            return gate_named(name)
        if (point := _entry_points(kind).get(plain(name))) is None:
            own = (
                "a file of examples, file.py:function or file.py:Class" if kind == "task" else "file.py:Class"
            )
            raise InputError(f"{unknown_name(kind, name, self.names(kind))} Give your own as {own}.")
        if _built_in(kind).get(point.name, point).value != point.value:
            warn(f"The {kind} {point.name!r} is {point.value}, not the built-in one.")
        return _load_entry_point(kind, point)

    def find(self, kind: str | None, given: Any) -> Any:
        """Find what a user gave: a name, "file.py:Class", a source of examples, or the plug-in itself."""
        if kind in (None, "task") and not isinstance(given, tuple(KINDS.values())) and is_source(given):
            return load_task(given)
        if isinstance(given, str) and (place := IN_FILE.fullmatch(given)):
            given = self._in_file(kind, Path(place[1]).expanduser(), place[2])
        elif isinstance(given, str) and kind:
            return self.load(kind, given)
        if kind and not _is_kind(given, kind):
            raise InputError(f"{shown(given)} is not a {kind}. Give a name, file.py:Class or an object.")
        if kind and not isinstance(getattr(given, "name", None), str) and kind != "task":
            raise BrokenPluginError(f"The {kind} {shown(given)} must declare name, a str.")
        return given

    def backend(self, backend: str | Backend | type[Backend], **options: Any) -> Backend:
        """`options` go to the constructor. A name may carry its mode, as in "torch:compile"."""
        name, mode = split_mode(backend) if isinstance(backend, str) else (backend, "")
        found = self.find("backend", name)
        return found if isinstance(found, Backend) else found(**options | ({"mode": mode} if mode else {}))

    def task(self, task: str | Task | type[Task]) -> Task:
        return _checked_task(instance(self.find("task", task)))

    def suite(self, name: str) -> list[str]:
        """The built-in tasks that a suite such as "paper" stands for. Any other name stands for itself."""
        if plain(name) in map(plain, self.names("task")):
            return [name]
        suites = {task: self.load_built_in("task", task).suites for task in _built_in("task")}
        return [task for task, own in suites.items() if own and plain(name) in ("all", *own)] or [name]

    def tasks(self, given: Iterable[Any]) -> list[Any]:
        """With each suite replaced by its tasks."""
        return [
            each if name is each else self.load_built_in("task", name)
            for each in given
            for name in (self.suite(each) if isinstance(each, str) else [each])
        ]

    def gate(self, name: str) -> Gate:
        return self.load("gate", name)

    def controller(self, name: str) -> type[Controller]:
        return self.load("controller", name)

    def model(self, path: str | PathLike[str] | bytes) -> Model:
        finders = (functools.partial(self._model_part, kind) for kind in ("gate", "controller"))
        return read_model(path if isinstance(path, bytes) else model_file(path), *finders)

    def _each(self, given: Any) -> list[Any]:
        """A file with no name after it stands for every plug-in that it defines."""
        place = IN_FILE.fullmatch(given) if isinstance(given, str) else None
        if not place or place[2]:
            return [given]
        members = self._members(Path(place[1]).expanduser(), "plug-in")
        own = [each for each in members.values() if getattr(each, "__module__", "") == members["__name__"]]
        gates = [each for each in members.values() if isinstance(each, Gate)]
        classes = [each for each in own if inspect.isclass(each) and issubclass(each, tuple(KINDS.values()))]
        return [*gates, *(each for each in classes if hasattr(each, "name"))] or [given]

    def _model_part(self, kind: str, name: str) -> Any:
        names = self.names(kind)
        if plain(name) not in map(plain, names) and not (kind == "gate" and _is_constant_name(name)):
            advice = "If it is your own, name its file: --plugin FILE.py, or plugins=[…] in Python."
            raise InputError(f"{unknown_name(kind, name, names)} {advice}")
        return self.load(kind, name)

    def _in_file(self, kind: str | None, file: Path, name: str | None) -> Any:
        what = kind or "plug-in"
        if not name:
            example = f"{file}:My{(kind or 'gate').title()}"
            if kind in (None, "task"):
                example += f", or a function, as in {file}:my_function"
            raise InputError(f"Name the {what}'s class too, as in {example}.")
        members = self._members(file, what)
        own = {key: each for key, each in members.items() if all(each is not base for base in KINDS.values())}
        found = [key for key in own if any(_is_kind(own[key], each) for each in ([kind] if kind else KINDS))]
        if name not in found:
            if kind == "task":
                found += [key for key in own if _is_own_function(own[key], members["__name__"])]
            raise unknown_name(f"{what} in {file}:", name, found)
        return members[name]

    def _members(self, file: Path, what: str) -> dict[str, Any]:
        if not file.is_file():
            raise InputError(f"There is no Python file {file}. Give a {what}'s name, or file.py:Class.")
        try:
            return vars(self._run_file(file.resolve()))
        except (Exception, SystemExit) as error:
            raise BrokenPluginError(f"{file} failed to import: {one_line(error)}") from error


def kind_of(plugin: Any) -> str:
    for kind in KINDS:
        if _is_kind(plugin, kind) and hasattr(plugin, "name"):
            return kind
    raise InputError(f"{shown(plugin)} is not a plug-in. Give a Gate, or a plug-in class that has a name.")


def split_mode(backend: str) -> tuple[str, str]:
    match = re.fullmatch(r"(.+\.py:[^:]*|[^:]*):(\w*)", backend.strip(), re.IGNORECASE)
    return (match[1], match[2]) if match and not IN_FILE.fullmatch(backend) else (backend, "")


def relative_to(folder: Path, name: Any) -> Any:
    """A plug-in as a file in `folder` names it."""
    in_file = isinstance(name, str) and (IN_FILE.fullmatch(split_mode(name)[0]) or is_source(name))
    return str(folder.absolute() / Path(name.strip()).expanduser()) if in_file else name


def instance(plugin: Any) -> Any:
    """A task or a method may be given as a class."""
    try:
        return plugin() if inspect.isclass(plugin) else plugin
    except Exception as error:
        raise BrokenPluginError(f"{plugin.__name__} cannot be created: {one_line(error)}") from error


def _is_constant_name(name: str) -> bool:
    """Whether it is `const_N`. There is a gate for every N, so they have no entry points."""
    gate = gate_named(name)
    return gate is not None and is_constant(gate)


def _is_own_function(member: Any, module: str) -> bool:
    return inspect.isfunction(member) and member.__module__ == module


def _is_kind(plugin: Any, kind: str) -> bool:
    if inspect.isclass(plugin):
        return kind != "gate" and issubclass(plugin, KINDS[kind])
    return kind not in ("controller", "optimizer") and isinstance(plugin, KINDS[kind])


@functools.cache
def _built_in(kind: str) -> dict[str, EntryPoint]:
    points = distribution("nram-bench").entry_points.select(group=f"nram_bench.{kind}s")
    return {point.name: point for point in points}


@functools.cache
def _entry_points(kind: str) -> dict[str, EntryPoint]:
    """Ours come first, so that a name that was someone's before it was built in stays theirs."""
    ours = {point.value: point for point in _built_in(kind).values()}
    theirs = [point for point in entry_points(group=f"nram_bench.{kind}s") if point.value not in ours]
    return {plain(point.name): point for point in (*ours.values(), *theirs)}


def _load_entry_point(kind: str, point: EntryPoint) -> Any:
    try:
        plugin = point.load()
    except (Exception, SystemExit) as error:
        missing = error.name if isinstance(error, ModuleNotFoundError) else None
        # By convention an extra is named after the library that it brings.
        if missing and point.dist and missing in (point.dist.metadata.get_all("Provides-Extra") or ()):
            raise NotInstalledError(
                f"The {kind} {point.name!r} is not installed. Run: pip install '{point.dist.name}[{missing}]'"
            ) from error
        raise BrokenPluginError(f"The {kind} {point.name!r} failed to import: {one_line(error)}") from error
    if not _is_kind(plugin, kind) or plain(getattr(plugin, "name", "")) != plain(point.name):
        raise BrokenPluginError(f"{point.value} must be a {kind.title()} named {point.name!r}.")
    return plugin


def _checked_task(task: Task) -> Task:
    sizes, limit = getattr(task, "train_sizes", None), getattr(task, "step_limit", None)
    terms = [isinstance(term, int) and term >= 0 for term in limit] if isinstance(limit, tuple) else []
    if not isinstance(name := getattr(task, "name", None), str) or not name:
        fault = "must declare name, a str"
    elif not isinstance(sizes, range) or not sizes:
        fault = "must declare train_sizes, a range"
    elif sizes[0] < 0 or sizes.step < 0:
        fault = f"has the train_sizes {sizes}, which must rise from 0 or more"
    elif not callable(limit) and terms != [True, True]:
        fault = f"has the step_limit {limit}, which must be two whole numbers or a method"
    else:
        return task
    raise BrokenPluginError(f"The task {type(task).__name__} {fault}.")
