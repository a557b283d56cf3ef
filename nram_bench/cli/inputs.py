"""What `exec` and `explain` are given: a program, and examples as typed or as `sample` prints them."""

import json
import re
import sys
from collections.abc import Sequence
from importlib.util import decode_source
from pathlib import Path
from typing import Any

from nram_bench import limits
from nram_bench.errors import InputError, about, nearest, shown, spelt_as, unwrapped
from nram_bench.examples.values import BadValueError, cell_parser, require_type, type_of_cell
from nram_bench.machine import Batch, Model
from nram_bench.programs.compile.api import compile_program
from nram_bench.programs.compile.text import MOST_CHARACTERS
from nram_bench.registry import Registry
from nram_bench.signature import Parameter, Signature
from nram_bench.task import Task

_ARRAYS = ("memory", "registers")
_KEYS = (*_ARRAYS, "max_int", "size", "steps")
_SEPARATOR = re.compile(r"\s*[,;]\s*|\s+")
_WHOLE_NUMBER = re.compile(r"([+-]?[0-9]{1,18})(\.0*)?")  # NumPy prints a float as "3."
_LARGEST_FILE = 2**28
_MOST_EXAMPLES = 10**6


def load_program(path: Path, registry: Registry, signature: Signature | None = None) -> Model:
    """Load a model, or compile the program in a .py file. That file is parsed, never executed."""
    if path.suffix.lower() != ".py":
        return registry.model(path)
    limits.require_within(f"The size of {path}", path.stat().st_size, 0, MOST_CHARACTERS)
    with about(path):
        try:
            text = decode_source(path.read_bytes())
        except (SyntaxError, UnicodeError) as error:
            raise InputError("It is not text in UTF-8. Save it in that encoding.") from error
        return compile_program(text, signature=signature)


def read_calls(signature: Signature, arguments: Sequence[str], file: Path | None) -> list[list[Any]]:
    """Read a typed model's inputs: one call from `--arg` options, or one from each object in a file."""
    if bool(arguments) == bool(file) or (arguments and len(arguments) != len(signature.inputs)):
        raise InputError(f"Give either --input, or one --arg for each input of `{signature.header()}`.")
    if not file:
        return [list(map(_parse_argument, signature.inputs, arguments))]
    calls = []
    for number, item in enumerate(_read_items(file), start=1):
        with about(f"{file}, example {number}"):
            calls.append([_find_argument(parameter, item) for parameter in signature.inputs])
    return calls


def _parse_argument(parameter: Parameter, text: str) -> Any:
    if parameter.type == "list[int]":
        text = f"[{unwrapped(text)}]"
    if parameter.type != "str" and type_of_cell(text) != parameter.type:
        raise InputError(f"--arg for {parameter.name} must be of type {parameter.type}, not {shown(text)}.")
    try:
        return cell_parser(parameter.type)(text)
    except BadValueError as error:
        raise InputError(f"--arg for {parameter.name}: {error}") from error


def _find_argument(parameter: Parameter, item: Any) -> Any:
    key = spelt_as(parameter.name, item) if isinstance(item, dict) else None
    if key is None:
        raise InputError(f"There is no key {parameter.name!r}. Write an object with a key for each input.")
    try:
        return require_type(parameter.type, item[key])
    except (BadValueError, RecursionError) as error:
        raise InputError(f"The key {key!r}: {error}") from error


def read_batches(
    model: Model, task: Task | None, file: Path | None, fallback_steps: int | None = None, **options: Any
) -> list[Batch]:
    """Make a batch of one for each example. `options` are those of `exec`, and overrule a file's values."""
    given = {name: value for name, value in options.items() if value is not None}
    if (file is None) == given.keys().isdisjoint(_ARRAYS):
        raise InputError("Give either --memory (--registers for a machine without memory) or --input.")
    given |= {name: parse_values(f"--{name}", given[name]) for name in given.keys() & _ARRAYS}
    steps = given.pop("steps", None)
    batches = []
    for number, item in enumerate(_read_items(file) if file else [None], start=1):
        with about(file and f"{file}, example {number}"):
            example = (_read_example(item) if file else {}) | given
            batch = _make_batch(model, example)
            limit = _choose_step_limit(model, task, example, fallback_steps) if steps is None else steps
            limits.require_within("The step limit", limit, 1, limits.STEPS)
            batches.append(batch.with_steps(limit))
    return batches


def _make_batch(model: Model, example: dict[str, Any]) -> Batch:
    memory, registers = example.get("memory", []), example.get("registers", [])
    if model.machine.uses_memory and not memory:
        raise InputError('This machine reads or writes, so give it a memory, such as "3 1 12 0".')
    if not model.machine.uses_memory and not registers:
        raise InputError("This machine has no memory. Give --registers and --max-int instead.")
    if not memory and "max_int" not in example:
        raise InputError("Give --max-int too: values run from 0 to one below it.")
    batch = Batch([registers + memory], filled_registers=len(registers), modulus=example.get("max_int"))
    batch.slots(model.machine)  # Refuses more registers than the machine has.
    return batch


def _choose_step_limit(model: Model, task: Task | None, example: dict[str, Any], fallback: int | None) -> int:
    own = model.step_limit
    size = example.get("size")
    limits.require_within("The size", size or 0, 0, limits.MEMORY_SIZE)
    of_task = [Task.steps(task, size)] if task and size is not None else []
    if own and size is not None:
        return min([own.at(size), *of_task])
    fixed = own.extra if own and not own.per_size else None
    for limit in (example.get("steps"), *of_task, fixed, fallback):
        if limit is not None:
            return limit
    hint = f" The model's own is {own.per_size}n + {own.extra} at size n." if own else ""
    raise InputError(f"There is no step limit. Give one with --steps.{hint}")


def parse_values(what: str, values: object) -> list[int]:
    """Read whole numbers from a list, or from text with commas, semicolons, spaces or brackets."""
    if isinstance(values, str):
        if not (text := unwrapped(values)):
            raise InputError(f'{what} is empty. Give whole numbers, such as "3 1 12 0".')
        values = _SEPARATOR.split(text.removesuffix(",").removesuffix(";").rstrip(), limits.MEMORY_SIZE)
    if not isinstance(values, list) or len(values) > limits.MEMORY_SIZE:
        raise InputError(f"{what} must be an array of at most {limits.MEMORY_SIZE:,} whole numbers.")
    return [_parse_integer(f"{what}, at position {index},", value) for index, value in enumerate(values)]


def _read_items(path: Path) -> list[Any]:
    """Read a JSON array of examples, or just one. The path - is standard input."""
    try:
        with sys.stdin.buffer if str(path) == "-" else path.open("rb") as file:
            data = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Give a JSON file of examples.") from error
    if len(data) > _LARGEST_FILE:
        raise InputError(f"{path} is over {_LARGEST_FILE >> 20} MB. Split it into smaller files.")
    limits.require_room(f"Reading {path}", 30 * len(data))
    try:
        items = json.loads(data)  # Given bytes, it tells the Unicode encodings apart and skips a BOM.
    except (ValueError, RecursionError) as error:
        raise InputError(f'{path} is not JSON ({error}). Write [{{"memory": [3, 1, 0, 0]}}].') from error
    if items == []:
        raise InputError(f"{path} has no examples. Write some with `nram-bench sample --json`.")
    items = [items] if not isinstance(items, list) or isinstance(items[0], int | float) else items
    limits.require_within(f"The number of examples in {path}", len(items), 1, _MOST_EXAMPLES)
    return items


def _read_example(item: Any) -> dict[str, Any]:
    if not isinstance(item, dict):
        item = {"memory": item}
    fields: dict[str, Any] = {}
    for key, value in item.items():
        if (name := spelt_as(key, _KEYS)) in fields:
            raise InputError(f"The key {name!r} appears twice. Keep one.")
        # Other keys, such as "expected", are ignored, but a misspelt limit must not be.
        if name is None and (meant := nearest(key, _KEYS, cutoff=0.75)):
            raise InputError(f"Unknown key {shown(key)}. Did you mean {meant!r}?")
        if name and value is not None:
            fields[name] = (parse_values if name in _ARRAYS else _parse_integer)(f"The key {name!r}", value)
    if fields.keys().isdisjoint(_ARRAYS):
        raise InputError('There is no key "memory". Write an example as {"memory": [3, 1, 0, 0]}.')
    return fields


def _parse_integer(what: str, value: Any) -> int:
    if isinstance(value, list | dict):  # It may be nested too deeply to print.
        raise InputError(f"{what} has an array or an object. Give a whole number there.")
    if number := _WHOLE_NUMBER.fullmatch(str(value).strip()):
        return int(number[1])
    raise InputError(f"{what} has {json.dumps(value)[:40]}. Give a whole number of at most 18 digits there.")
