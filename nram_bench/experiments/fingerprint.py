"""A hash of what a task, gate or plug-in does: its code, and every function and value that the code names.

Libraries and the harness count by name alone. Paths, module names, comments and layout do not count.
"""

import ast
import contextlib
import functools
import hashlib
import importlib.util
import inspect
import json
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePath
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from nram_bench.backend import Backend
from nram_bench.experiments import syntax
from nram_bench.experiments.origins import harness_packages, is_installed, package_of, plugin_packages
from nram_bench.machine.gates import Gate
from nram_bench.task import Task

_NOT_IN_A_RUN = ("reference", "recipes")
_TASK_INTERFACE = frozenset({*vars(Task), *Task.__annotations__}) - set(_NOT_IN_A_RUN)
_NOWHERE = ("builtins", "abc", "types")  # The modules of classes that exec() or type() made.
_PLAIN_BASES: tuple[Any, ...] = (dict, list, set, str, int)
_WRAPPED = ("__wrapped__", "__func__", "pyfunc")


class Fingerprint:
    """`code_only` leaves out source files and mutable state, so that two live processes can compare."""

    def __init__(self, part: Any, *, code_only: bool = False) -> None:
        self._code_only = code_only
        self._own = (_home_packages(part) | plugin_packages()) - harness_packages() - set(_NOWHERE)
        if isinstance(part, Backend) and _in_harness(type(part)):
            part = type(part)
        self._numbers: dict[int, tuple[int, Any]] = {}
        self._attributes: set[str] = set()
        self.modules: set[str] = set()  # Those whose code was read.
        self.digest = digest(self._describe(part))

    def _follows(self, module: Any) -> bool:
        package = package_of(str(module))
        followed = package in self._own or not is_installed(package)
        if followed:
            self.modules.add(str(module))
        return followed

    def _describe(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or type(value) in (bool, int, float, str):
            return value
        if isinstance(value, tuple):
            return [self._describe(item) for item in value]
        if isinstance(value, Gate):
            return ["gate", value.name, value.arity, self._describe(value.function)]
        if isinstance(value, FunctionType) and self._follows_function(value):
            return self._once(value, self._function)
        if isinstance(value, ModuleType):
            return "module"  # The function that names it follows its attributes.
        if inspect.isclass(value):
            return self._once(value, self._class) if self._follows_class(value) else value.__name__
        if (inner := _wrapped(value)) is not None:
            return self._describe(inner)
        if type(value).__module__ in ("typing", "types"):
            return "type"
        if self._follows_class(type(value)):
            return self._once(value, self._instance)
        if callable(value) and isinstance(getattr(value, "__name__", None), str):
            return value.__name__
        return None if self._code_only else self._data(value)

    def _follows_class(self, kind: type) -> bool:
        if kind.__module__ in _NOWHERE:
            return any(map(_in_harness, kind.__mro__))
        return self._follows(kind.__module__)

    def _follows_function(self, function: FunctionType) -> bool:
        module = function.__globals__.get("__name__", "__main__")
        return module == Gate.__module__ or self._follows(module)

    def _once(self, value: Any, describe: Any) -> Any:
        if id(value) in self._numbers:
            return ["again", self._numbers[id(value)][0]]
        self._numbers[id(value)] = len(self._numbers), value  # Holding it keeps its id its own.
        return describe(value)

    def _data(self, value: Any) -> Any:
        if isinstance(value, Mapping):
            return self._once(value, lambda table: ["mapping", self._describe(tuple(table.items()))])
        if isinstance(value, list):
            return self._once(value, lambda items: self._describe(tuple(items)))
        if isinstance(value, set | frozenset):
            return sorted(digest(self._describe(item)) for item in value)
        if isinstance(value, PurePath):
            return value.name
        if package_of(type(value).__module__) in harness_packages() and hasattr(value, "__dict__"):
            return self._once(value, self._instance)
        if isinstance(value, np.ndarray):
            items = self._describe(tuple(value.flat)) if value.dtype == object else value.ravel().tolist()
            return [value.shape, digest(items)]
        text = repr(value)
        return type(value).__name__ if text.startswith("<") or " at 0x" in text else text

    def _instance(self, value: Any) -> Any:
        kind = type(value)
        slots = [name for name, item in inspect.getmembers_static(kind) if inspect.ismemberdescriptor(item)]
        stored = {name: getattr(value, name, None) for name in slots} | getattr(value, "__dict__", {})
        state = {
            name: item
            for name, item in stored.items()
            if not isinstance(inspect.getattr_static(kind, name, None), functools.cached_property)
        }
        if isinstance(value, Backend):  # The rest is compiled code, or is in the key by name.
            state = {name: item for name, item in state.items() if isinstance(item, int | float | str)}
            state = {name: state[name] for name in state.keys() - {"threads", "mode", "device"}}
        if self._code_only:
            return self._describe(kind)
        contents = [plain(value) for plain in _PLAIN_BASES if isinstance(value, plain)]
        return [self._describe(kind), self._table(state), self._describe(tuple(contents))]

    def _table(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self._describe(values[name]) for name in sorted(values)}

    def _class(self, kind: type) -> Any:
        members: dict[str, Any] = {}
        bases = []
        for base in reversed(kind.__mro__):
            if self._follows_class(base):
                members |= {name: item for name, item in vars(base).items() if _is_written(base, name, item)}
            else:
                bases.append(base.__name__)
        aside = _set_aside(members) if issubclass(kind, Task) else set()
        described = self._table({name: members[name] for name in members.keys() - aside})
        while needed := aside & self._attributes:
            aside -= needed
            described |= self._table({name: members[name] for name in needed})
        return ["class", bases, described]

    def _function(self, function: FunctionType) -> Any:
        code = function.__code__
        tree = None if self._code_only else syntax.definition(code)
        attributes = {name for part in syntax.nested(code) for name in part.co_names}
        self._attributes |= attributes
        names = syntax.global_names(code)
        if tree:
            names &= {node.id for node in syntax.walk(tree) if isinstance(node, ast.Name)}
        values = {name: function.__globals__[name] for name in names if name in function.__globals__}
        values = {name: value for name, value in values.items() if not name.startswith("__")}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # The enclosing function may not have set it.
                values[name] = cell.cell_contents
        self._add_module_attributes(values, attributes)
        return [
            syntax.outline(tree) if tree else syntax.instructions(code),
            self._table(values),
            self._describe(function.__defaults__),
            self._table(function.__kwdefaults__ or {}),
            self._imported_within(tree, function.__globals__.get("__package__")) if tree else None,
        ]

    def _add_module_attributes(self, values: dict[str, Any], attributes: set[str]) -> None:
        modules = [(name, value) for name, value in sorted(values.items()) if isinstance(value, ModuleType)]
        visited = set()
        for name, module in modules:
            if module not in visited and self._follows(module.__name__):
                visited.add(module)
                for attribute in sorted(attributes & vars(module).keys()):
                    value = vars(module)[attribute]
                    if isinstance(value, ModuleType):
                        modules.append((f"{name}.{attribute}", value))
                    elif not attribute.startswith("__"):
                        values[f"{name}.{attribute}"] = value

    def _imported_within(self, tree: ast.AST, package: str | None) -> list[Any]:
        """Whole modules, for imports that happen only once the function runs."""
        names: list[str] = []
        for node in syntax.walk(tree):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and (package or not node.level):
                module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                names += [module, *(f"{module}.{alias.name}" for alias in node.names)]
        outlines = [_module_outline(name) for name in names if self._follows(name)]
        return [outline for outline in outlines if outline]


def digest(description: Any) -> str:
    return hashlib.sha256(json.dumps(description, sort_keys=True, default=repr).encode()).hexdigest()


def _home_packages(part: Any) -> set[str]:
    """A part's own package counts as source even where it is installed like a library."""
    if isinstance(part, Gate):
        function = part.function
        module = function.__module__ if isinstance(function, FunctionType) else None
        return {package_of(module)} - {"numpy"} if module else set()
    kinds = (part if inspect.isclass(part) else type(part)).__mro__
    extending = [kind for kind in kinds if any(_in_harness(base) for base in kind.__mro__)]
    return {package_of(kind.__module__) for kind in extending}


def _in_harness(kind: type) -> bool:
    return package_of(kind.__module__) in harness_packages()


def _wrapped(value: Any) -> Any:
    """What a wrapper stands for, or None."""
    if isinstance(value, property):
        return value.fget
    if isinstance(value, functools.cached_property):
        return value.func
    if isinstance(value, functools.partial | functools.partialmethod):
        return value.func, value.args, tuple(sorted(value.keywords.items()))
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, classmethod) or callable(value):
        return next((getattr(value, name) for name in _WRAPPED if hasattr(value, name)), None)
    return None


def _is_written(kind: type, name: str, member: Any) -> bool:
    """False for what Python, ABC or dataclass adds to a class, which varies with Python's version."""
    if not (name.startswith("__") and name.endswith("__")):
        return name != "_abc_impl"
    code = getattr(inspect.unwrap(member), "__code__", None)
    return code is not None and code.co_qualname.endswith(f"{kind.__name__}.{name}")


def _set_aside(members: Mapping[str, Any]) -> set[str]:
    """A task's reference program and recipes, with the members that they name."""
    aside: set[str] = set()
    names: Iterable[str] = _NOT_IN_A_RUN
    while fresh := (members.keys() & names) - aside - _TASK_INTERFACE:
        aside |= fresh
        functions = [_wrapped(members[name]) or members[name] for name in fresh]
        codes = [function.__code__ for function in functions if isinstance(function, FunctionType)]
        names = {name for code in codes for part in syntax.nested(code) for name in part.co_names}
    return aside


def _module_outline(name: str) -> Any:
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return None
    if not spec or not str(spec.origin).endswith(".py"):
        return None
    return syntax.outline(ast.parse(Path(str(spec.origin)).read_bytes()))
