"""Examples as people type them, and as `sample --json` prints them."""

import difflib
import json
import re
import sys
from pathlib import Path
from typing import Any, NamedTuple

from nram_bench import limits
from nram_bench.errors import InputError
from nram_bench.machine.batch import Batch
from nram_bench.machine.model import Model

_BRACKETS = ("[]", "()", "{}")
_SEPARATOR = re.compile(r"\s*[,;]\s*|\s+")
_WHOLE_NUMBER = re.compile(r"([+-]?[0-9]{1,18})(\.0*)?")  # NumPy prints a float as "3."


class _Example(NamedTuple):
    memory: tuple[int, ...] = ()
    registers: tuple[int, ...] = ()
    max_int: int | None = None
    size: int | None = None
    steps: int | None = None

    def batch(self, model: Model, steps: int | None) -> Batch:
        """This example alone, under `steps` or else the limit that the model or the example gives."""
        if model.machine.uses_memory and not self.memory:
            raise InputError('This machine reads or writes, so give it a memory, such as "3 1 12 0".')
        if not model.machine.uses_memory and not self.registers:
            raise InputError("This machine has no memory. Give --registers and --max-int instead.")
        if not self.memory and self.max_int is None:
            raise InputError("Give --max-int too: values run from 0 to one below it.")
        batch = Batch(
            [self.registers + self.memory], filled_registers=len(self.registers), modulus=self.max_int
        )
        batch.slots(model.machine)  # Refuses more registers than the machine has.
        return batch.with_steps(self._step_limit(model, steps))

    def _step_limit(self, model: Model, steps: int | None) -> int:
        own = model.step_limit
        if self.size is not None:
            limits.require_within("The size", self.size, 0, limits.MEMORY_SIZE)
        at_size = own.at(self.size) if own and self.size is not None else None
        at_any_size = own.extra if own and not own.per_size else None
        for limit in (steps, at_size, self.steps, at_any_size):
            if limit is not None:
                limits.require_within("The step limit", limit, 1, limits.STEPS)
                return limit
        hint = f" The model's own is {own.per_size}n + {own.extra} at size n." if own else ""
        raise InputError(f"There is no step limit. Give one with --steps.{hint}")


def batches_to_run(
    model: Model,
    file: Path | None,
    memory: str | None,
    registers: str | None,
    max_int: int | None,
    steps: int | None,
) -> list[Batch]:
    """A batch of one for each example that the options of `exec` give."""
    if (file is None) == (memory is None and registers is None):
        raise InputError("Give either --memory (--registers for a machine without memory) or --input.")
    if file is None:
        cells = () if memory is None else parse_values("--memory", memory)
        filled = () if registers is None else parse_values("--registers", registers)
        return [_Example(cells, filled, max_int).batch(model, steps)]
    batches = []
    for number, item in enumerate(_read_items(file), start=1):
        try:
            example = _example(item if isinstance(item, dict) else {"memory": item})
            batches.append(
                (example if max_int is None else example._replace(max_int=max_int)).batch(model, steps)
            )
        except InputError as error:
            raise InputError(f"{file}, example {number}: {error}") from error
    return batches


def parse_values(what: str, text: str) -> tuple[int, ...]:
    """Whole numbers between commas, semicolons or spaces, with or without brackets."""
    inner = text.strip()
    if inner[:1] + inner[-1:] in _BRACKETS:
        inner = inner[1:-1].strip()
    if not inner:
        raise InputError(f'{what} is empty. Give whole numbers, such as "3 1 12 0".')
    return _integers(what, _SEPARATOR.split(inner.removesuffix(",").removesuffix(";").rstrip()))


def _read_items(path: Path) -> list[Any]:
    """A JSON array of examples, or just one. The path - is standard input."""
    try:
        data = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
        items = json.loads(data)  # Given bytes, it tells the Unicode encodings apart and skips a BOM.
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Give a JSON file of examples.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(
            f'{path} is not JSON ({error}). Write it as [{{"memory": [3, 1, 0, 0]}}].'
        ) from error
    if items == []:
        raise InputError(f"{path} has no examples. Write some with `nram-bench sample --json`.")
    is_one = not isinstance(items, list) or isinstance(items[0], int | float)
    return [items] if is_one else items


def _example(item: dict[str, Any]) -> _Example:
    fields: dict[str, Any] = {}
    for key, value in item.items():
        name = key.strip().lower().replace("-", "_")
        if name in fields:
            raise InputError(f"The key {name!r} appears twice. Keep one.")
        if name not in _Example._fields:
            # Other keys, such as "expected", are ignored, but a misspelt limit must not be.
            if nearest := difflib.get_close_matches(name, _Example._fields, n=1, cutoff=0.75):
                raise InputError(f"Unknown key {key!r}. Did you mean {nearest[0]!r}?")
        elif value is None:
            continue
        elif name not in ("memory", "registers"):
            fields[name] = _integer(f"The key {name!r}", value)
        elif isinstance(value, str):
            fields[name] = parse_values(f"The key {name!r}", value)
        elif isinstance(value, list):
            fields[name] = _integers(f"The key {name!r}", value)
        else:
            raise InputError(f"The key {name!r} must be an array of whole numbers.")
    if not fields.keys() & {"memory", "registers"}:
        raise InputError('There is no key "memory". Write an example as {"memory": [3, 1, 0, 0]}.')
    return _Example(**fields)


def _integers(what: str, values: list[Any]) -> tuple[int, ...]:
    limits.require_within(f"{what}: the number of values", len(values), 0, limits.MEMORY_SIZE)
    return tuple(_integer(f"{what}, at position {index},", value) for index, value in enumerate(values))


def _integer(what: str, value: Any) -> int:
    if number := _WHOLE_NUMBER.fullmatch(str(value).strip()):
        return int(number[1])
    raise InputError(f"{what} has {json.dumps(value)[:40]}. Give a whole number of at most 18 digits there.")
