"""`nram-bench run`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from nram_bench.cli.options import Names, Overrides, Plugins, Seconds, TestFile, split_names, with_test

_INTERRUPTED = 130
_SEEDS = typer.Option("--seeds", "--seed", metavar="0-9", help="Not a count: 3, 0-9 or 1,5,7.  [default: 0]")


def command(
    experiment: Annotated[Path | None, typer.Argument(metavar="[EXPERIMENT.toml]", help="A sweep.")] = None,
    task: Annotated[
        Names, typer.Option(metavar="T", help="Names, a suite, all, or files of examples.")
    ] = None,
    test: TestFile = None,
    method: Annotated[Names, typer.Option(metavar="M", help="Names.  [default: the recipe's]")] = None,
    backend: Annotated[
        Names, typer.Option(metavar="B", help="Names, or NAME:MODE.  [default: numba]")
    ] = None,
    recipe: Annotated[Names, typer.Option(metavar="R", help="Names or files.  [default: default]")] = None,
    overrides: Overrides = None,
    plugin: Plugins = None,
    seeds: Annotated[Names, _SEEDS] = None,
    updates: Annotated[int | None, typer.Option(metavar="BUDGET", help="Updates for each run.")] = None,
    seconds: Seconds = None,
    start: Annotated[Path | None, typer.Option(metavar="FILE", help="A model to begin from.")] = None,
    jobs: Annotated[int | None, typer.Option(metavar="J", help="Runs at a time.  [default: 1]")] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask cluster's.")] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where records and models go.")] = Path("runs"),
    device: Annotated[str | None, typer.Option(help="Such as cuda, for a backend that has it.")] = None,
    dtype: Annotated[str | None, typer.Option(help="float32 or float64.")] = None,
    threads: Annotated[int | None, typer.Option(help="Threads for each run.  [default: 1]")] = None,
    extrapolate: Annotated[bool | None, typer.Option(help="Add the fuzzy error at large sizes.")] = None,
    retry_failed: Annotated[bool, typer.Option("--retry-failed", help="Run failed runs again.")] = False,
) -> None:
    """Train and score tasks × methods × backends × recipes × seeds. Stored runs are not repeated.

    Options override the experiment file. Any plug-in's name may be file.py:Class.
    """
    try:
        from nram_bench.runner.api import run

        tasks = None if task is None else split_names(task)
        results = run(
            tasks if test is None else with_test(tasks or [], test),
            None if backend is None else split_names(backend),
            None if recipe is None else split_names(recipe),
            method=None if method is None else split_names(method),
            experiment=experiment,
            overrides=overrides or (),
            seeds=seeds,
            updates=updates,
            seconds=seconds,
            start=start,
            plugins=split_names(plugin),
            device=device,
            dtype=dtype,
            threads=threads,
            extrapolate=extrapolate,
            out=out,
            retry_failed=retry_failed,
            jobs=1 if jobs is None and scheduler is None else jobs,
            client=scheduler,
            progress=True,
            models=False,
        )
    except KeyboardInterrupt:
        print(f"Stopped. Finished runs are in {out}, and the same command carries on.", file=sys.stderr)
        raise typer.Exit(_INTERRUPTED) from None

    from nram_bench.reports.summary import summary_text

    records = [result.record for result in results]
    print(summary_text(records))
    if failed := sum(record.status == "failed" for record in records):
        print(f"{failed:,} of {len(records):,} runs failed. --retry-failed runs them again.", file=sys.stderr)
