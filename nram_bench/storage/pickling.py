"""Objects as bytes, for another process, as a copy, or to be hashed. What is not installed goes as code."""

import contextlib
import functools
import hashlib
import inspect
import io
import sys
import threading
from collections.abc import Iterable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import cloudpickle  # type: ignore[import-untyped, unused-ignore]
from pydantic import BaseModel

from nram_bench.sources import file_runs, is_installed

_METHODS = FunctionType, classmethod, property
_REGISTERING = threading.RLock()  # cloudpickle's list of modules that go as code belongs to the process.


class Shipment(NamedTuple):
    """Two pickles in a row: a value, and then the code in it by its module and name."""

    pickled: bytes
    modules: set[str]  # The modules, not installed, whose code is in it or is named by it.


def dumps(value: Any) -> bytes:
    """Pickle a value with the present state of all its code that is not installed."""
    buffer = io.BytesIO()
    with _by_value(_local_modules()):
        _Pickler(buffer).dump(value)
    return buffer.getvalue()


def ship(value: Any) -> Shipment:
    """Pickle a value for a worker. What came from a plug-in's file goes by name: a worker imports it."""
    buffer = io.BytesIO()
    pickler = _ShippingPickler(buffer)
    with _by_value(module for module in _local_modules() if module.__name__ not in file_runs):
        pickler.dump(value)
        pickler.dump(dict(pickler.copied))
    return Shipment(buffer.getvalue(), pickler.modules)


def pickle_hash(value: Any) -> str:
    """The same for the same code and data in every process, which a plain pickle is not."""
    buffer = io.BytesIO()
    with _by_value(_local_modules()):
        _SteadyPickler(buffer).dump(value)
    return hashlib.sha256(buffer.getvalue()).hexdigest()


@contextlib.contextmanager
def _by_value(modules: Iterable[ModuleType]) -> Iterator[None]:
    with _REGISTERING:
        registered = cloudpickle.list_registry_pickle_by_value()
        local = [module for module in modules if module.__name__ not in registered]
        try:
            for module in local:
                cloudpickle.register_pickle_by_value(module)
            yield
        finally:
            for module in local:
                cloudpickle.unregister_pickle_by_value(module)


def _local_modules() -> Iterator[ModuleType]:
    for name, module in list(sys.modules.items()):
        if (
            inspect.ismodule(module)
            and module.__name__ == name
            and "." not in name
            and not is_installed(name)
        ):
            yield module


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        # functools' caches otherwise go by name or hold a lock.
        if isinstance(value, functools.cached_property):
            return functools.cached_property, (value.func,), {"attrname": value.attrname}
        if isinstance(value, functools._lru_cache_wrapper) and not is_installed(value.__module__):
            return _cached, (value.__wrapped__, value.cache_parameters())
        reduced = super().reducer_override(value)
        if inspect.isclass(value) and reduced is not NotImplemented and len(reduced) > 2:
            # Without its random tracking number, loading makes a new class instead of rewriting the original.
            make, (*arguments, _, extra), *rest = reduced
            return make, (*arguments, None, extra), *rest
        return reduced


class _ShippingPickler(_Pickler):
    """Notes whose code it meets."""

    def __init__(self, buffer: io.BytesIO) -> None:
        super().__init__(buffer)
        self.modules: set[str] = set()
        self.copied: dict[tuple[str, str], Any] = {}

    def reducer_override(self, value: Any) -> Any:
        reduced = super().reducer_override(value)
        if inspect.ismodule(value) and not is_installed(value.__name__):
            self.modules.add(value.__name__)
        if isinstance(value, FunctionType | type) and not is_installed(
            module := value.__module__ or "builtins"
        ):
            self.modules.add(module)
            is_named = getattr(sys.modules.get(module), value.__name__, None) is value
            if is_named and reduced is not NotImplemented:
                self.copied[module, value.__name__] = value
        return reduced


class _SteadyPickler(_Pickler):
    """Leaves out places, addresses and the order of sets. Nothing can load what it writes."""

    def reducer_override(self, value: Any) -> Any:
        reduced = super().reducer_override(value)
        if isinstance(value, FunctionType) and reduced is not NotImplemented:
            parts = {name: part for name, part in reduced[2][1].items() if name != "_cloudpickle_submodules"}
            return tuple, (), (value.__code__, reduced[2][0], parts)
        if inspect.isclass(value) and issubclass(value, BaseModel) and reduced is not NotImplemented:
            fields = {name: _describe_field(field) for name, field in value.model_fields.items()}
            code = [each for each in vars(value).values() if isinstance(each, _METHODS)]
            return tuple, (), (fields, code)
        return reduced

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            return value.co_code, value.co_consts, value.co_names, value.co_varnames, value.co_exceptiontable
        if isinstance(value, set | frozenset):
            return sorted(map(_dump_member, value))
        return value.encode(errors="replace") if type(value) is str else None  # Equal strings, shared or not.


def _dump_member(member: Any) -> bytes:
    """Dump a member of a set, to sort it by. Its repr could hold an address, or another set."""
    buffer = io.BytesIO()
    _SteadyPickler(buffer).dump(member)
    return buffer.getvalue()


def _describe_field(field: Any) -> tuple[Any, Any]:
    """Give a setting's type and default. A table's order is left out, as it is from a recipe's key."""
    if isinstance(field.default, dict):
        return field.annotation, frozenset(map(_dump_member, field.default.items()))
    return field.annotation, field.default
