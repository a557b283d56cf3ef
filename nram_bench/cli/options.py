"""What several commands' options have in common."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from nram_bench.task import Task

Names = list[str] | None
Plugins = Annotated[
    Names, typer.Option("--plugin", metavar="FILE.py[:NAME]", help="Plug-ins of your own, such as gates.")
]
Overrides = Annotated[
    Names, typer.Option("--set", metavar="KEY=VALUE", help="Change one setting of the recipe.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Extrapolate = Annotated[bool, typer.Option("--extrapolate", help="Add the fuzzy error at large sizes.")]
ProgramFile = Annotated[
    Path,
    typer.Argument(metavar="MODEL", help="A .safetensors model, published:TASK, or a program in FILE.py."),
]
NoHalt = Annotated[bool, typer.Option("--no-halt", help="Ignore the model's halting output.")]
Seconds = Annotated[float | None, typer.Option(metavar="BUDGET", help="CPU seconds for each run.")]
TestFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Held-out examples for a file or a function.")
]


def with_test(tasks: list[str], test: Path) -> "Task":
    """Load the one file or function that a test file belongs to."""
    from nram_bench.errors import InputError
    from nram_bench.examples.loading import is_source, load_task

    if len(tasks) != 1 or not is_source(tasks[0]):
        raise InputError("--test goes with one --task that is a file of examples or file.py:function.")
    return load_task(tasks[0], test)


def print_json(items: Iterable[object]) -> None:
    """An array, with a line for each item."""
    print("[" + ",\n ".join(map(json.dumps, items)) + "]")


def split_names(values: Iterable[str] | None) -> list[str]:
    """The names from an option that may be repeated or given a comma-separated list, each once."""
    names = (name.strip() for value in values or () for name in value.split(","))
    return list(dict.fromkeys(name for name in names if name))
