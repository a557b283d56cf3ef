"""A user's function: its signature from its annotations, and calls that cannot hang or change an example."""

import collections.abc
import inspect
import sys
import time
import typing
from collections.abc import Callable
from typing import Any

import numpy as np

from nram_bench.errors import InputError, about, one_line, shown
from nram_bench.examples.names import python_names
from nram_bench.examples.values import BadValueError, require_type
from nram_bench.signature import TYPES, Parameter, Signature

MOST_CALL_SECONDS = 5

_LISTS = (list, collections.abc.Sequence, collections.abc.Iterable)


class OutsideError(Exception):
    """The function has no answer for these inputs, so they lie outside the task. It says why."""


class CutOffError(OutsideError):
    """The function ran more lines than it may."""


class _Stopped(BaseException):
    """Ends a call from its tracer. The function's own `except Exception` does not catch it."""


def function_name(function: Callable[..., Any]) -> str:
    """The function's name, or its class's if it has none."""
    return getattr(function, "__name__", type(function).__name__)


def read_signature(function: Callable[..., Any]) -> Signature:
    """Read the inputs and the outputs from a function's annotations."""
    with about(function_name(function)):
        try:
            declared = inspect.signature(function, eval_str=True)
        except Exception as error:
            raise InputError(f"Its annotations cannot be read: {one_line(error)}") from error
        types = []
        for name, parameter in declared.parameters.items():
            if parameter.kind not in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
                raise InputError(f"The argument {name} must be a plain positional one.")
            types.append(_type_name(f"the argument {name}", parameter.annotation))
        result = declared.return_annotation
        results = typing.get_args(result) if typing.get_origin(result) is tuple else (result,)
        inputs = len(types)
        types += [_type_name("the result", each) for each in results]
        names = python_names([*declared.parameters, *["output"] * len(results)])
        parameters = tuple(map(Parameter, names, types))
        return Signature(parameters[:inputs], parameters[inputs:])


def call_guarded(function: Callable[..., Any], inputs: tuple[Any, ...], most_lines: int) -> Any:
    """Call the function on a copy of the inputs, and raise OutsideError if it raises or runs too long.

    Lines are counted, not seconds, so that the same inputs lie outside the task on every computer.
    """
    lines = 0
    deadline = time.monotonic() + MOST_CALL_SECONDS

    def trace(frame: Any, event: str, argument: Any) -> Any:
        nonlocal lines
        lines += 1
        if lines > most_lines or time.monotonic() > deadline:
            raise _Stopped
        return trace

    copies = [value.copy() if isinstance(value, list) else value for value in inputs]
    previous = sys.gettrace()
    try:
        try:
            sys.settrace(trace)
            return function(*copies)
        finally:
            sys.settrace(previous)
    except _Stopped:
        if lines > most_lines:
            raise CutOffError(f"had not ended after {most_lines:,} lines") from None
        raise InputError(
            f"{show_call(function_name(function), inputs)} took over {MOST_CALL_SECONDS} s. Give a sampler "
            "that draws easier inputs, or write examples to a file."
        ) from None
    except (Exception, SystemExit) as error:
        raise OutsideError(f"raised {one_line(error)}") from None


def as_values(parameters: tuple[Parameter, ...], given: Any) -> tuple[Any, ...]:
    """Turn what a function or a sampler returned into a plain value for each parameter."""
    if len(parameters) == 1 and not (isinstance(given, tuple) and len(given) == 1):
        given = (given,)
    if not isinstance(given, tuple | list) or len(given) != len(parameters):
        raise BadValueError(f"{shown(given)} is not a tuple of {len(parameters)} values.")
    pairs = zip(parameters, given, strict=True)
    return tuple(require_type(each.type, _as_plain(each.type, value)) for each, value in pairs)


def show_call(name: str, inputs: tuple[Any, ...]) -> str:
    """Write a call as Python does, with long values cut short."""
    return f"{name}({', '.join(map(shown, inputs))})"


def _as_plain(kind: str, value: Any) -> Any:
    """Turn NumPy's values into Python's, and take True for 1 and 1 for True as Python does."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if kind == "list[int]" and isinstance(value, list | tuple | range):
        return [item if type(item) is int else _as_plain("int", item) for item in value]
    if kind == "int" and isinstance(value, int):
        return int(value)
    if kind == "bool" and isinstance(value, int) and value in (0, 1):
        return bool(value)
    return value


def _type_name(what: str, annotation: Any) -> str:
    if annotation in (int, bool, str):
        return annotation.__name__
    is_list = (typing.get_origin(annotation) or annotation) in _LISTS
    if is_list and typing.get_args(annotation) in ((), (int,)):
        return "list[int]"
    known = f"{', '.join(TYPES[:-1])} or {TYPES[-1]}"
    if annotation is inspect.Signature.empty:
        raise InputError(f"Annotate {what} as {known}.")
    raise InputError(f"The type of {what} must be {known}, not {inspect.formatannotation(annotation)}.")
