"""`nram-bench score`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nram_bench.cli.options import AsJson, Extrapolate, Plugins, TestFile, with_test
from nram_bench.errors import InputError, one_line, printable, unknown_name

if TYPE_CHECKING:
    from nram_bench.storage.records import Record

_VERDICTS = {True: "yes", False: "no", None: "-"}


def command(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="A .safetensors model, or a predictor as file.py:function.")
    ],
    task: Annotated[
        str | None, typer.Option(help="A task, a file of examples or file.py:NAME. [default: the model's]")
    ] = None,
    test: TestFile = None,
    backend: Annotated[str, typer.Option(help="The backend for the fuzzy tests.")] = "numba",
    name: Annotated[str | None, typer.Option(help="Its name in tables. By default, the file's.")] = None,
    seed: Annotated[int | None, typer.Option(help="Scores with a seed pool under their name.")] = None,
    seconds: Annotated[float | None, typer.Option(help="The CPU time of its training, as stated.")] = None,
    extrapolate: Extrapolate = False,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Store it there, for `report`.")] = None,
    plugin: Plugins = None,
    as_json: AsJson = False,
) -> None:
    """Apply the protocol to a model or a predictor trained elsewhere. Its record is marked "external"."""
    from nram_bench.runner.external import score

    record = score(
        _find_predictor(model) or model,
        task if test is None else with_test([task] if task else [], test),
        backend,
        name=name,
        seed=seed,
        seconds=seconds,
        extrapolate=extrapolate,
        plugins=plugin or (),
        out=out,
    )
    if out:
        print(f"Stored the record in {out}.", file=sys.stderr)
    if as_json:
        print(record.model_dump_json(indent=2))
    else:
        _print_scores(record)


def _print_scores(record: "Record") -> None:
    from tabulate import tabulate

    summary = {"task": record.task, "method": record.method}
    for score in ("fit", "solved", "robust", "clean"):
        summary[score] = _VERDICTS[getattr(record, score)]
    print(tabulate([list(summary.values())], list(summary), disable_numparse=True), end="\n\n")

    errors = record.errors
    columns = {"fuzzy error": errors.fuzzy, "discrete error": errors.discrete, "robust error": errors.robust}
    rows = []
    for size in sorted(set().union(*columns.values())):
        cells = [f"{100 * column[size]:.3g}%" if size in column else "-" for column in columns.values()]
        rows.append([size, *cells])
    print(tabulate(rows, ["size", *columns], stralign="right"))
    for score, note in record.notes.items():
        print(f"{score}: {printable(note)}.")


def _find_predictor(given: str) -> Any:
    """Return the function that "file.py:function" names, or None for any other text."""
    from nram_bench.sources import IN_FILE, run_file

    place = IN_FILE.fullmatch(given)
    if not place:
        return None
    file = Path(place[1]).expanduser()
    name = place[2]
    if not file.is_file() or not name:
        raise InputError(f"Give a Python file that exists and a function in it, as in {file}:predict.")
    try:
        members = vars(run_file(file))
    except (Exception, SystemExit) as error:
        raise InputError(f"{file} failed to import: {one_line(error)}") from error
    functions = [each for each in members if callable(members[each])]
    if name not in functions:
        raise unknown_name(f"function in {file}:", name, functions)
    return members[name]
