"""`nram-bench check`."""

import sys
from typing import Annotated

import typer

from nram_bench.cli.options import Names, Plugins, split_names


def command(
    backend: Annotated[Names, typer.Option(metavar="NAME", help="A backend, or torch:compile.")] = None,
    task: Annotated[Names, typer.Option(metavar="NAME", help="A task, or a suite such as paper.")] = None,
    method: Annotated[Names, typer.Option(metavar="NAME", help="A method.")] = None,
    gate: Annotated[Names, typer.Option(metavar="NAME", help="A gate, by itself.")] = None,
    controller: Annotated[Names, typer.Option(metavar="NAME", help="A controller, by itself.")] = None,
    optimizer: Annotated[Names, typer.Option(metavar="NAME", help="An optimizer, by itself.")] = None,
    plugin: Plugins = None,
    case: Annotated[
        str, typer.Option(metavar="PATH", help="Only this check (gates) or these of its cases (gates/sub).")
    ] = "",
    dtype: Annotated[
        str | None, typer.Option(help="Only this dtype. By default, each that a backend has.")
    ] = None,
    device: Annotated[str | None, typer.Option(help="Where the backends run. By default, the CPU.")] = None,
    threads: Annotated[int | None, typer.Option(help="The backends' threads. By default, one.")] = None,
) -> None:
    """Check that backends, tasks and other plug-ins are right.

    Each NAME may be file.py:Class. With none, it checks all that is installed. A failure exits with 1.
    """
    from nram_bench.checks.survey import Survey
    from nram_bench.registry import KINDS

    options = {"dtype": dtype, "device": device, "threads": threads}
    survey = Survey(case, {name: value for name, value in options.items() if value is not None}, plugin or ())
    given = task, method, backend, gate, controller, optimizer
    asked = dict(zip(KINDS, map(split_names, given), strict=True))
    survey.run(asked, lambda subject: print(f"Checking {subject}", file=sys.stderr))
    failures = [f"FAIL {failure}" for failure in survey.failures]
    passed = "The case passed." if survey.cases == 1 else f"All {survey.cases:,} cases passed."
    verdict = f"{len(failures):,} failed." if failures else passed
    print(*survey.tables(), *survey.remarks, *failures, verdict, sep="\n\n")
    if failures:
        raise typer.Exit(1)
