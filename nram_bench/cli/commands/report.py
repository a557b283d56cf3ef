"""`nram-bench report`."""

import functools
import sys
from pathlib import Path
from typing import Annotated

import typer

from nram_bench.cli.options import Extrapolate, Names, Plugins, split_names
from nram_bench.errors import InputError, known_name

_tell = functools.partial(typer.echo, err=True)


def command(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="PATH...", help="Folders, records, runs.csv, speed JSON or published:NAME."),
    ] = None,
    published: Annotated[bool, typer.Option("--published", help="Add the published results.")] = False,
    seconds: Annotated[
        float | None, typer.Option(metavar="S", help="Count only models found within S CPU seconds.")
    ] = None,
    form: Annotated[
        str | None, typer.Option("--format", help="terminal, md, csv, latex or html. Else by --out's suffix.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write here instead of printing.")] = None,
    table: Annotated[
        Names,
        typer.Option(
            help="leaderboard, grid, summary, paper, backends, baseline, cost, generalisation, speed or "
            "provenance."
        ),
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="RECIPE", help="Compare every other recipe with this one.")
    ] = None,
    score: Annotated[str, typer.Option(help="What to count: fit, solved, robust or clean.")] = "solved",
    task: Annotated[Names, typer.Option(help="Only these tasks, or paper, textbook or all.")] = None,
    method: Annotated[Names, typer.Option(help="Only these methods.")] = None,
    backend: Annotated[Names, typer.Option(help="Only these backends.")] = None,
    recipe: Annotated[Names, typer.Option(help="Only these recipes.")] = None,
    where: Annotated[Names, typer.Option(metavar="KEY=VALUE", help="Only runs with this setting.")] = None,
    by: Annotated[Names, typer.Option(metavar="KEY", help="Group the rows by these settings.")] = None,
    extrapolate: Extrapolate = False,
    plots: Annotated[Path | None, typer.Option(metavar="DIR", help="Save the plots here.")] = None,
    plot: Annotated[Names, typer.Option(help="curves, updates, seconds, tasks, errors or scaling.")] = None,
    plot_format: Annotated[Names, typer.Option(help="png (the default), svg or pdf.")] = None,
    publish: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write runs.csv, tables, plots and models here.")
    ] = None,
    no_models: Annotated[bool, typer.Option("--no-models", help="Publish without models.")] = False,
    plugin: Plugins = None,
) -> None:
    """Turn runs and timings into tables, plots or one HTML page."""
    from nram_bench.analysis.results import load_results
    from nram_bench.registry import Registry
    from nram_bench.reports import bundle, models, output, selection
    from nram_bench.reports.beside import with_published
    from nram_bench.reports.report import Report

    form, tables, plot_names = output.format_of(form, out), split_names(table), split_names(plot)
    kinds = [known_name("plot format", k.lstrip("."), output.IMAGE_KINDS) for k in split_names(plot_format)]
    conditions = [selection.parse_condition(text) for text in where or ()]
    if (plot_format or (plot and form != "html")) and not (plots or publish):
        raise InputError("Say where the plots go, with --plots DIR.")
    if out and out.exists() and not out.is_file():
        raise InputError(f"{out} is not an ordinary file. Give --out a file's name, or --publish a folder.")

    if not paths and not published:
        raise InputError("Give a folder of runs to report on, or --published.")

    registry = Registry(plugin or ())
    results = with_published(paths or (), split_names(task)) if published else load_results(*paths or ())
    for record in results.damaged:
        _tell(f"Warning: {record.path} is damaged and not counted: {record.reason}.")
    picked = {"task": split_names(task), "method": split_names(method), "backend": split_names(backend)}
    for name, values in [*picked.items(), ("recipe", selection.recipe_names(results, recipe)), *conditions]:
        results = selection.select(results, name, values) if values else results
    for note in results.notes if form == "csv" else ():  # The tables carry these themselves.
        _tell(note)
    if extrapolate or (publish and not no_models):
        results, problems = models.extrapolated(results, registry)
        for problem in problems:
            _tell(f"Warning: {problem}")
    report = Report(results, split_names(by), score, baseline, registry, seconds)

    text = output.render(report, form, out, tables, plot_names, ranked=published)
    files = output.plot_files(report, plot_names, kinds or ["png"]) if plots else {}
    if publish:
        written = bundle.publish(report, publish, tables, plot_names, kinds or ["png"], models=not no_models)
        _tell(f"Published {written} files in {publish}.")
    if plots:
        output.save(plots, files)
        _tell(f"Saved in {plots}: {', '.join(files)}." if files else "These results have nothing to plot.")
    if out:
        output.save(out.parent, {out.name: text.encode()})
        _tell(f"Saved {out}.")
    else:
        sys.stdout.buffer.write(text.encode())  # UTF-8 even where a pipe's default is not, as files are.
        if form == "terminal" and not (tables or publish or plots) and len(results.runs):
            sys.stdout.flush()
            _tell("More with --table: leaderboard, grid, summary, paper, backends, cost, generalisation.")
