"""The names and types of a typed task's inputs and outputs, and its examples as Python values."""

import keyword
import unicodedata
from dataclasses import dataclass
from typing import Any, NamedTuple

from nram_bench.errors import InputError, shown

TYPES = ("int", "bool", "str", "list[int]")
MOST_INPUTS = 8
MOST_OUTPUTS = 4
LEAST_INTEGER = -(2**31)
GREATEST_INTEGER = 2**31 - 1


class Parameter(NamedTuple):
    """An input or an output. Its type is "int", "bool", "str" or "list[int]".

    >>> nb.Parameter("xs", "list[int]").is_sequence
    True
    """

    name: str
    type: str

    @property
    def is_sequence(self) -> bool:
        """Whether it is a string or a list."""
        return self.type in ("str", "list[int]")


class Example(NamedTuple):
    """One call of a function: its arguments and its results, as plain Python values.

    >>> nb.Example(inputs=([3, -7, 8],), outputs=(4,)).outputs
    (4,)
    """

    inputs: tuple[Any, ...]
    outputs: tuple[Any, ...]


@dataclass(frozen=True)
class Signature:
    """What a typed task's function takes and returns.

    >>> nb.Signature((nb.Parameter("xs", "list[int]"),), (nb.Parameter("total", "int"),)).header()
    'def solve(xs: list[int]) -> int:'
    """

    inputs: tuple[Parameter, ...]
    outputs: tuple[Parameter, ...]

    def __post_init__(self) -> None:
        for side, most in (("inputs", MOST_INPUTS), ("outputs", MOST_OUTPUTS)):
            parameters = tuple(Parameter(*each) for each in getattr(self, side))
            _require_valid(side, parameters, most)
            object.__setattr__(self, side, parameters)

    @property
    def types(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The inputs' types and the outputs'. Signatures that agree in these have the same layout."""
        return tuple(each.type for each in self.inputs), tuple(each.type for each in self.outputs)

    def header(self) -> str:
        """The first line of a function with this signature."""
        arguments = ", ".join(f"{each.name}: {each.type}" for each in self.inputs)
        results = ", ".join(each.type for each in self.outputs)
        if len(self.outputs) > 1:
            results = f"tuple[{results}]"
        return f"def solve({arguments}) -> {results}:"

    def to_json(self) -> dict[str, list[list[str]]]:
        """The signature as plain JSON values."""
        return {
            "inputs": [list(each) for each in self.inputs],
            "outputs": [list(each) for each in self.outputs],
        }

    @classmethod
    def from_json(cls, value: Any) -> "Signature":
        """Read what `to_json` gave."""
        try:
            return cls(value["inputs"], value["outputs"])
        except (KeyError, TypeError) as error:
            raise InputError(f"{shown(value)} is not a signature.") from error


def is_name(name: object) -> bool:
    """Whether Python takes it, unchanged, as a variable's name."""
    if not isinstance(name, str) or not name.isidentifier():
        return False
    return not keyword.iskeyword(name) and name != "__debug__" and unicodedata.is_normalized("NFKC", name)


def _require_valid(side: str, parameters: tuple[Parameter, ...], most: int) -> None:
    if not 1 <= len(parameters) <= most:
        raise InputError(f"A task must have from 1 to {most} {side}, not {len(parameters)}.")
    for name, kind in parameters:
        if not is_name(name):
            raise InputError(f"{shown(name)} is not a valid name in Python.")
        if kind not in TYPES:
            raise InputError(f"The type of {name} must be one of {', '.join(TYPES)}, not {shown(kind)}.")
    if len({name for name, _ in parameters}) < len(parameters):
        raise InputError(f"Two {side} have the same name.")
