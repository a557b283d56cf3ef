"""`nram-bench report`."""

import contextlib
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
        Names, typer.Option(help="Such as leaderboard, summary or cost. The output lists all.")
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="RECIPE", help="Compare every other recipe with this one.")
    ] = None,
    score: Annotated[str, typer.Option(help="The score that counts, such as fit or robust.")] = "solved",
    task: Annotated[Names, typer.Option(help="Only these tasks, or a suite such as paper.")] = None,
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
    from nram_bench.analysis import models, reading, selection
    from nram_bench.analysis.results import build_results
    from nram_bench.reports import bundle, output
    from nram_bench.reports.render import IMAGE_KINDS
    from nram_bench.reports.report import build_report
    from nram_bench.reports.tables import list_tables
    from nram_bench.reports.transaction import lock_folder
    from nram_bench.storage.store import write_atomically

    form = output.choose_format(form, out)
    tables = split_names(table)
    plot_names = split_names(plot)
    kinds = [known_name("plot format", kind.lstrip("."), IMAGE_KINDS) for kind in split_names(plot_format)]
    conditions = [selection.parse_condition(text) for text in where or ()]
    if (plot_format or (plot and form != "html")) and not (plots or publish):
        raise InputError("Say where the plots go, with --plots DIR.")
    if out and out.exists() and not out.is_file():
        raise InputError(f"{out} is not an ordinary file. Give --out a file's name, or --publish a folder.")
    if publish and publish.exists() and not publish.is_dir():
        raise InputError(f"{publish} is a file. Give --publish a folder.")
    if not paths and not published:
        raise InputError("Give a folder of runs to report on, or --published.")
    finder = models.Finder(plugin or ())

    # The bundle may be among the paths, so it is locked before they are read.
    with lock_folder(publish) if publish else contextlib.nullcontext():
        contents = reading.read_paths(paths) if paths else reading.Contents()
        if published:
            reading.add_published(contents, split_names(task))
        results = build_results(contents)
        for record in results.damaged:
            _tell(f"Warning: {record.path} is damaged and not counted: {record.reason}.")
        picked = {"task": split_names(task), "method": split_names(method), "backend": split_names(backend)}
        picked["recipe"] = selection.split_recipe_names(results, recipe or ())
        for name, values in [*picked.items(), *conditions]:
            if values:
                results = selection.select(results, name, values)
        if form == "csv":  # Tables carry the notes themselves.
            for note in results.notes:
                _tell(note)
        if extrapolate or (publish and not no_models):
            results, problems = models.extrapolate(results, finder)
            for problem in problems:
                _tell(f"Warning: {problem}")
        report = build_report(results, split_names(by), score, baseline, seconds, finder)

        text = output.render(report, form, out, tables, plot_names, ranked=published)
        images = {}
        if plots:
            from nram_bench.reports.render.plots import save_plots

            images = save_plots(report, plot_names, kinds or ["png"])
        if publish:
            done = bundle.publish(report, publish, tables, plot_names, kinds or ["png"], models=not no_models)
            _tell(f"Published {done.files} files in {publish}.")
            if done.backups:
                _tell(f"Files that someone may have edited were first copied to {publish / bundle.BACKUPS}.")

    if plots:
        for name, content in images.items():
            write_atomically((plots / name).resolve(), content)
        _tell(f"Saved in {plots}: {', '.join(images)}." if images else "These results have nothing to plot.")
    if out:
        write_atomically(out.resolve(), text.encode())
        _tell(f"Saved {out}.")
        return
    sys.stdout.buffer.write(text.encode())  # UTF-8 even where a pipe's default is not, as files are.
    if form == "terminal" and not (tables or publish or plots) and len(results.frame):
        sys.stdout.flush()
        _tell(f"More with --table: {', '.join(list_tables())}.")
