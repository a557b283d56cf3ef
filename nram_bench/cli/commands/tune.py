"""`nram-bench tune`."""

import functools
from pathlib import Path
from typing import Annotated

import typer

from nram_bench.cli.options import Overrides, Plugins, Seconds, with_test


def command(
    task: Annotated[str, typer.Option(help="A name, a file of examples, file.py:function or file.py:Class.")],
    trials: Annotated[int, typer.Option(help="How many trials the study should have in all.")],
    recipe: Annotated[str, typer.Option(help="The recipe to start from: a name or a TOML file.")] = "default",
    method: Annotated[str | None, typer.Option(help="A method. [default: the recipe's]")] = None,
    test: Annotated[Path | None, typer.Option(help="Held-out examples, which tuning leaves out.")] = None,
    settings: Overrides = None,
    seconds: Seconds = None,
    plugin: Plugins = None,
    space: Annotated[Path | None, typer.Option(help="A TOML file with the choices for each setting.")] = None,
    attempts: Annotated[int, typer.Option(help="Attempts in a trial that is not pruned.")] = 8,
    backend: Annotated[
        str | None, typer.Option(help="The backend to train on.", show_default="numba")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="The study's folder. [default: runs/tuning/TASK]")] = None,
) -> None:
    """Search for a better recipe on validation, and write it as TOML. Run it again to resume."""
    from nram_bench.config.documents import read_toml
    from nram_bench.config.recipes import resolve_recipe
    from nram_bench.registry import Registry
    from nram_bench.runner.tuning import tune

    registry = Registry(plugin)
    found = with_test([task], test) if test else registry.task(task)
    budget = {} if seconds is None else {"budget.seconds": seconds}
    base = resolve_recipe(found, registry, recipe, [settings or (), budget], method)
    choices = read_toml(space) if space else None
    folder = out or Path("runs", "tuning", "".join(filter(str.isalnum, found.name)))
    tell = functools.partial(typer.echo, err=True)
    tuned = tune(
        found, backend, base, registry, trials, folder, attempts=attempts, space=choices, report=tell
    )
    cost = f"{tuned.trials} trials, which took {tuned.cpu_seconds:,.0f} CPU seconds"
    tell(f"Wrote {tuned.path}: score {tuned.score:.3f}, the best of {cost}.")
    typer.echo(tuned.path.read_text(encoding="utf-8"), nl=False)
