"""`nram-bench score`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from nram_bench.cli.options import AsJson, Extrapolate, Plugins
from nram_bench.errors import InputError, one_line, unknown_name


def command(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="A .safetensors model, or a predictor as file.py:function.")
    ],
    task: Annotated[str | None, typer.Option(help="A task, or file.py:Class. [default: the model's]")] = None,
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
    from tabulate import tabulate

    from nram_bench.runner.external import score

    about: dict[str, Any] = {"name": name, "seed": seed, "seconds": seconds, "extrapolate": extrapolate}
    record = score(_predictor(model) or model, task, backend, plugins=plugin or (), out=out, **about)
    if out:
        print(f"Stored the record in {out}.", file=sys.stderr)
    if as_json:
        print(record.model_dump_json(indent=2))
        return
    errors = record.errors
    verdict = {True: "yes", False: "no", None: "-"}
    scores = {"fit": record.fit, "solved": record.solved, "robust": record.robust, "clean": record.clean}
    summary = {"task": record.task, "method": record.method} | {key: verdict[scores[key]] for key in scores}
    columns = {"fuzzy error": errors.fuzzy, "discrete error": errors.discrete, "robust error": errors.robust}
    rows = [
        [size, *(f"{100 * column[size]:.3g}%" if size in column else "-" for column in columns.values())]
        for size in sorted(set().union(*columns.values()))
    ]
    print(tabulate([list(summary.values())], list(summary), disable_numparse=True), end="\n\n")
    print(tabulate(rows, ["size", *columns], stralign="right"))


def _predictor(given: str) -> Any:
    """The function that "file.py:function" names. None for any other text."""
    from nram_bench.sources import IN_FILE, run_file

    if not (place := IN_FILE.fullmatch(given)):
        return None
    if not (file := Path(place[1]).expanduser()).is_file() or not place[2]:
        raise InputError(f"Give a Python file that exists and a function in it, as in {file}:predict.")
    try:
        members = vars(run_file(file))
    except (Exception, SystemExit) as error:
        raise InputError(f"{file} failed to import: {one_line(error)}") from error
    if not callable(members.get(place[2])):
        raise unknown_name(f"function in {file}:", place[2], filter(lambda n: callable(members[n]), members))
    return members[place[2]]
