"""From what a user gives, a file or a function, to a task."""

import ast
import contextlib
import gc
import inspect
from collections.abc import Callable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any

from nram_bench import limits
from nram_bench.errors import InputError, one_line, shown, unknown_name
from nram_bench.examples.calling import function_name, read_signature
from nram_bench.examples.delimited import read_delimited
from nram_bench.examples.file_task import FileTask
from nram_bench.examples.function_task import Sampler, make_function_task
from nram_bench.examples.json_files import read_json
from nram_bench.examples.table import Table, infer_signature, no_examples, read_rows
from nram_bench.examples.task import TypedTask
from nram_bench.sources import IN_FILE, run_file

Source = str | PathLike[str] | Callable[..., Any]

_READERS = {
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".tab": read_delimited,
    ".txt": read_delimited,
    ".json": read_json,
    ".jsonl": read_json,
    ".ndjson": read_json,
}
_WORKBOOKS = (".xlsx", ".xls", ".ods")


def is_source(given: object) -> bool:
    """Whether it is a file of examples or a function, and no task's name, class or object. No file is run."""
    if not isinstance(given, str | PathLike):
        return callable(given) and not inspect.isclass(given)
    place = IN_FILE.fullmatch(str(given))
    if place:
        return place[2] in _defined_functions(Path(place[1]).expanduser())
    return Path(str(given).strip()).suffix.lower() in (*_READERS, *_WORKBOOKS)


def load_task(
    source: Source, test: str | PathLike[str] | None = None, *, sampler: Sampler | None = None
) -> TypedTask:
    """Make a task of a CSV, TSV, JSON or JSON Lines file, of "file.py:function", or of a function.

    `test` is a file of held-out examples. `sampler(rng, size)` draws one call's arguments. By default it is
    `sample_NAME` from the function's module, and without one the arguments are drawn from their types.

    >>> _ = open("sums.csv", "w").write("xs,total\\n[1 2],3\\n[],0\\n[-4],-4\\n")
    >>> nb.load_task("sums.csv").signature.header()
    'def solve(xs: list[int]) -> int:'
    """
    task: TypedTask
    if callable(source):
        task = _load_function(source, sampler, test)
    elif not isinstance(source, str | PathLike):
        raise InputError(f"{shown(source)} is no source of examples. Give a file's path or a function.")
    elif place := IN_FILE.fullmatch(str(source)):
        file = Path(place[1]).expanduser()
        name, function = _find_function(file, place[2])
        task = _load_function(function, sampler, test)
        task.source = f"{file.resolve()}:{name}"
    elif sampler:
        raise InputError("A sampler goes with a function, but a file has its examples already.")
    else:
        with _pause_collector():
            task = _load_file(source, test)
        task.source = str(_as_path(source).resolve())
    if test is not None:
        task.test_source = str(_as_path(test).resolve())
    return task


def _load_file(source: str | PathLike[str], test: str | PathLike[str] | None) -> FileTask:
    table = _read_table(source)
    signature = infer_signature(table)
    train = read_rows(table, signature)
    held_out = None
    if table.test_from is not None:
        held_out = [row for row in train if row.number >= table.test_from] or None
        train = [row for row in train if row.number < table.test_from]
    if not train:
        raise no_examples(f"The training part of {table.file}")
    if test is not None:
        held_out = read_rows(_read_table(test), signature, like=table)
    return FileTask(_as_path(source).stem, signature, train, held_out)


@contextlib.contextmanager
def _pause_collector() -> Iterator[None]:
    """Rows form no cycles, and the garbage collector would go over all of them again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # This moves them to the oldest generation, without a pass over them.
            gc.freeze()
            gc.unfreeze()
        if was_enabled:
            gc.enable()


def _read_table(source: str | PathLike[str]) -> Table:
    path = _as_path(source)
    file = str(path)
    if not path.is_file():
        raise InputError(f"There is no file {file}. Give a file of examples, or file.py:function.")
    reader = _READERS.get(path.suffix.lower())
    if reader is None:
        raise InputError(f"{file} is of no known kind. Save it as .csv, .tsv, .json or .jsonl.")
    if path.stat().st_size > limits.EXAMPLE_FILE_BYTES:
        most = limits.EXAMPLE_FILE_BYTES // 10**6
        raise InputError(f"{file} has over {most} MB, which is the limit. Give a part of it.")
    try:
        text = path.read_bytes().decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{file}, line {line}: The text is not in UTF-8. Save the file as UTF-8.") from None
    return reader(file, text)


def _load_function(
    function: Callable[..., Any], sampler: Sampler | None, test: str | PathLike[str] | None
) -> TypedTask:
    if sampler is None:
        neighbours = getattr(inspect.unwrap(function), "__globals__", {})
        sampler = neighbours.get(f"sample_{function_name(function)}")
    held_out = None if test is None else read_rows(_read_table(test), read_signature(function))
    return make_function_task(function, sampler, held_out)


def _find_function(file: Path, name: str | None) -> tuple[str, Callable[..., Any]]:
    """Run the file, and find the function of this name, or else its only one."""
    if not file.is_file():
        raise InputError(f"There is no Python file {file}.")
    try:
        members = vars(run_file(file))
    except (Exception, SystemExit) as error:
        raise InputError(f"{file} failed to import: {one_line(error)}") from error
    own = [each for each in _defined_functions(file) if not each.startswith(("_", "sample_"))]
    if not name and len(own) != 1:
        raise InputError(f"Name the function too, as in {file}:{own[0] if own else 'my_function'}.")
    name = name or own[0]
    if not callable(members.get(name)) or inspect.isclass(members[name]):
        raise unknown_name(f"function in {file}:", name, own)
    return name, members[name]


def _defined_functions(file: Path) -> list[str]:
    try:
        statements = ast.parse(file.read_bytes()).body
    except (OSError, SyntaxError, ValueError):  # Importing it will say so.
        return []
    return [statement.name for statement in statements if isinstance(statement, ast.FunctionDef)]


def _as_path(given: str | PathLike[str]) -> Path:
    return Path(given.strip() if isinstance(given, str) else given).expanduser()
