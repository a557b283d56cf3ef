"""`nram-bench speed`."""

import functools
import json
import sys
from typing import Annotated

import typer

from nram_bench.cli.options import AsJson, Names, Plugins, split_names


def command(
    backend: Annotated[Names, typer.Option(help="Such as torch, or torch:eager. Default: all.")] = None,
    task: Annotated[str | None, typer.Option(help="A name, file.py:Class or a suite such as paper.")] = None,
    recipe: Annotated[str | None, typer.Option(help="A recipe's name or file. Default: the task's.")] = None,
    memory_size: Annotated[int | None, typer.Option(help="M. Default: 10, or the recipe's largest.")] = None,
    steps: Annotated[int | None, typer.Option(help="T. Default: M, or the recipe's step limit.")] = None,
    batch: Annotated[int | None, typer.Option(help="Examples. Default: 32, or the recipe's.")] = None,
    threads: Annotated[int, typer.Option(help="Threads for every backend.")] = 1,
    device: Annotated[str, typer.Option(help="For backends that have a choice, such as cuda.")] = "cpu",
    operation: Annotated[
        str, typer.Option(help="gradient, forward, step, update, optimizer or gate:NAME.")
    ] = "gradient",
    rounds: Annotated[int, typer.Option(help="The turns that each backend gets.")] = 10,
    train: Annotated[int, typer.Option(help="Updates for the trained weights; 0 leaves them out.")] = 1000,
    plugin: Plugins = None,
    as_json: AsJson = False,
) -> None:
    """Compare the backends' time for one loss and gradient.

    Without --task or --recipe, the machine has the paper's 14 gates, 4 registers and an mlp of 64, 64.
    """
    from nram_bench.registry import Registry
    from nram_bench.speed.comparison import choose_entrants, compare_backends
    from nram_bench.speed.printing import comparison_text
    from nram_bench.speed.workloads import TooWideError, Workload

    registry = Registry(plugin)
    notify = functools.partial(print, file=sys.stderr)
    entrants = choose_entrants(registry, split_names(backend), device, threads, notify)
    tasks = registry.suite(task) if task else [None]
    workloads = []
    for name in tasks:
        workload = Workload(name, recipe, memory_size, steps, batch, plugin or ())
        try:
            for options in entrants.values():
                workload.setup(registry.backend(**options))  # A refusal comes before any timing.
            workloads.append(workload)
        except TooWideError:
            if not workloads and name == tasks[-1]:
                raise
            notify(f"Left out: {name}, whose values are too large for fuzzy mode.")
    tables = [
        compare_backends(entrants, workload, operation, rounds, train, notify) for workload in workloads
    ]
    if as_json:
        print(json.dumps([row for rows in tables for row in rows], indent=2))
    else:
        print(*map(comparison_text, filter(None, tables)), sep="\n\n")
    raise typer.Exit(any(len(rows) < len(entrants) for rows in tables))
