"""`nram-bench learn`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nram_bench.errors import InputError, printable

if TYPE_CHECKING:
    from nram_bench.examples.task import TypedTask

_NOT_RIGHT = 1
_INTERRUPTED = 130
_SOURCE = typer.Argument(metavar="SOURCE", help="A CSV, TSV, JSON or JSON Lines file, or file.py:function.")
_TEST = typer.Option(metavar="FILE", help="Held-out examples.  [default: the file's test part, or a fifth]")


def command(
    source: Annotated[str, _SOURCE],
    seconds: Annotated[float, typer.Option(metavar="BUDGET", help="CPU seconds to search for.")] = 60,
    seed: Annotated[int, typer.Option(help="Another seed gives another search.")] = 0,
    export: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the program as Python.")] = None,
    test: Annotated[Path | None, _TEST] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the record and model go.")] = Path("runs"),
) -> None:
    """Learn a Python function from examples, and test it on others that are held out.

    It exits with 0 if every held-out example is right, 1 if not, and 2 on bad input.
    """
    from nram_bench.cli.progress_line import ProgressLine
    from nram_bench.cli.verdict import describe_task, judge
    from nram_bench.examples.loading import load_task
    from nram_bench.programs.export.api import export_python
    from nram_bench.runner.api import run

    if not seconds > 0:
        raise InputError(f"--seconds must be above 0, not {seconds:g}.")
    try:
        task = load_task(source, test)
        if export:
            export = _check_export(export.expanduser(), task)
        print(describe_task(task), file=sys.stderr)
        with ProgressLine(seconds) as progress:
            ((record, model),) = run(
                task,
                method="search",
                seeds=[seed],
                seconds=seconds,
                out=out,
                retry_failed=True,
                on_progress=progress.show,
            )
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)
        raise typer.Exit(_INTERRUPTED) from None
    if model is None:
        reason = f"The search failed: {record.reason}" if record.reason else "Give it more --seconds."
        print(f"No program was found. {reason}")
        raise typer.Exit(_NOT_RIGHT)

    verdict = judge(model, task, record)
    program = export_python(model)
    if verdict.doubt:
        program = f"# {verdict.doubt}\n{program}"
    print(program.rstrip(), end="\n\n")
    print(*verdict.lines, sep="\n")
    if export:
        export.write_text(program, encoding="utf-8")
        print(f"Wrote {printable(str(export))}.")
    if verdict.doubt:
        raise typer.Exit(_NOT_RIGHT)


def _check_export(path: Path, task: "TypedTask") -> Path:
    """Refuse, before the search, a file that cannot be written or that holds the examples."""
    from nram_bench.sources import IN_FILE

    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"--export needs a file in a folder that exists, not {path}.")
    for source in filter(None, (task.source, task.test_source)):
        place = IN_FILE.fullmatch(source)
        if path.exists() and path.samefile(place[1] if place else source):
            raise InputError(f"--export would overwrite {path}, which the examples come from. Name another.")
    return path
