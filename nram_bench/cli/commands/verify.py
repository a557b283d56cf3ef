"""`nram-bench verify`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from nram_bench.cli.options import Plugins, split_names
from nram_bench.errors import InputError, printable


def command(
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="PATH...", help="Folders of runs, or published bundles.")
    ] = None,
    rerun: Annotated[
        int, typer.Option(metavar="K", min=0, help="Repeat this many runs from their seeds.")
    ] = 0,
    published: Annotated[bool, typer.Option("--published", help="The results in the package.")] = False,
    extrapolate: Annotated[
        bool, typer.Option("--extrapolate", help="Check fuzzy errors at large sizes.")
    ] = False,
    every: Annotated[bool, typer.Option("--list", help="Name everything that was not checked.")] = False,
    plugin: Plugins = None,
) -> None:
    """Score stored models again, and check claims, tasks and tables. Exits with 1 if any is contradicted.

    No code that the results name is run. Give your own methods, tasks and functions with --plugin.
    """
    from nram_bench.analysis.models import Finder
    from nram_bench.published import experiments
    from nram_bench.verification.verify import verify

    def tell(progress: str) -> None:
        if sys.stderr.isatty():
            print(f"\r\033[K{printable(progress)}", end="", file=sys.stderr, flush=True)

    paths = list(paths or ())
    if published:
        paths += experiments().values()
    if not paths:
        raise InputError("Give a folder of runs to verify, or --published.")
    findings = verify(paths, Finder(split_names(plugin)), rerun, extrapolate, tell)
    tell("")
    print(findings.format(every))
    raise typer.Exit(int(bool(findings.failures)))
