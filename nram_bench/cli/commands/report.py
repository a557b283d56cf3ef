"""`nram-bench report`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from nram_bench.cli.options import split_names

Names = list[str] | None


def command(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Folders, records, runs.csv files or speed JSON.")
    ],
    form: Annotated[
        str | None,
        typer.Option(
            "--format", help="terminal, md, csv, latex or html. By default, as --out's suffix says."
        ),
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write here instead of printing.")] = None,
    table: Annotated[
        Names,
        typer.Option(help="summary, paper, backends, baseline, cost, generalisation, speed or provenance."),
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="RECIPE", help="Compare every other recipe with this one.")
    ] = None,
    score: Annotated[str, typer.Option(help="What counts as a solution: fit, solved or robust.")] = "solved",
    task: Annotated[Names, typer.Option(help="Only these tasks.")] = None,
    backend: Annotated[Names, typer.Option(help="Only these backends.")] = None,
    recipe: Annotated[Names, typer.Option(help="Only these recipes.")] = None,
    where: Annotated[
        Names, typer.Option(metavar="KEY=VALUE", help="Only runs with this setting, or one of several.")
    ] = None,
    by: Annotated[Names, typer.Option(metavar="KEY", help="Group the rows by these settings.")] = None,
    extrapolate: Annotated[
        bool, typer.Option("--extrapolate", help="Measure the chosen models' fuzzy error at large sizes.")
    ] = False,
    plots: Annotated[Path | None, typer.Option(metavar="DIR", help="Save the plots here.")] = None,
    plot: Annotated[Names, typer.Option(help="curves, updates, seconds, errors or scaling.")] = None,
    plot_format: Annotated[Names, typer.Option(help="png (the default), svg or pdf.")] = None,
    publish: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write runs.csv, tables, plots and a model per task here."),
    ] = None,
    no_models: Annotated[bool, typer.Option("--no-models", help="Publish without models.")] = False,
) -> None:
    """Turn runs and timings into tables, plots or one HTML page."""
    from nram_bench.errors import InputError
    from nram_bench.registry import Registry
    from nram_bench.reports import output
    from nram_bench.reports.models import extrapolated
    from nram_bench.reports.report import Report
    from nram_bench.reports.results import load_results
    from nram_bench.reports.selection import parse_condition, recipe_names, select

    form, kinds = output.format_of(form, out), output.image_kinds(split_names(plot_format))
    tables, plot_names = split_names(table), split_names(plot)
    conditions = [parse_condition(text) for text in where or ()]
    if (plot_format or (plot and form != "html")) and not (plots or publish):
        raise InputError("Say where the plots go, with --plots DIR.")
    if out and out.exists() and not out.is_file():
        raise InputError(f"{out} is not an ordinary file. Give --out a file's name, or --publish a folder.")

    results = load_results(*paths)
    for record in results.damaged:
        _tell(f"Warning: {record.path} is damaged and not counted: {record.reason}.")
    picked = {
        "task": split_names(task),
        "backend": split_names(backend),
        "recipe": recipe_names(results, recipe),
    }
    for name, values in [*picked.items(), *conditions]:
        results = select(results, name, values) if values else results
    for note in results.notes if form == "csv" else ():  # The tables carry these themselves.
        _tell(note)
    if extrapolate or (publish and not no_models):
        results, problems = extrapolated(results, Registry())
        for problem in problems:
            _tell(f"Warning: {problem}")
    report = Report.of(results, split_names(by), score, baseline)

    text = output.render(report, form, out, tables, plot_names)
    if publish:
        written = output.publish(report, publish, tables, plot_names, kinds, models=not no_models)
        _tell(f"Published {len(written)} files in {publish}.")
    if plots:
        files = output.plot_files(report, plot_names, kinds)
        output.save(plots, files)
        _tell(f"Saved in {plots}: {', '.join(files)}." if files else "These results have nothing to plot.")
    if out:
        output.save(out.parent, {out.name: text.encode()})
        _tell(f"Saved {out}.")
    else:
        sys.stdout.buffer.write(text.encode())  # UTF-8 even where a pipe's default is not, as files are.
        if form == "terminal" and not (tables or publish or plots) and len(results.runs):
            sys.stdout.flush()
            _tell("More with --table: paper, backends, cost, generalisation, provenance.")


def _tell(message: str) -> None:
    print(message, file=sys.stderr)
