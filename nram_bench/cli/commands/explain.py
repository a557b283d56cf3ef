"""`nram-bench explain`."""

from pathlib import Path
from typing import Annotated

import typer

from nram_bench.cli.options import NoHalt, Plugins, ProgramFile
from nram_bench.errors import InputError


def command(
    model: ProgramFile,
    task: Annotated[str | None, typer.Option(help="The task to test it on. [default: its own]")] = None,
    no_halt: NoHalt = False,
    export: Annotated[Path | None, typer.Option(metavar="FILE", help="Write it as plain Python too.")] = None,
    picture: Annotated[Path | None, typer.Option(help="Draw the circuits too: PNG, SVG or PDF.")] = None,
    plugin: Plugins = None,
) -> None:
    """Print a model's program, without its dead gates and registers, and say if it is wrong."""
    from nram_bench.cli.inputs import load_program
    from nram_bench.programs.explanation import explain
    from nram_bench.programs.export.api import export_python
    from nram_bench.programs.render.printing import write_comment
    from nram_bench.registry import Registry

    registry = Registry(plugin)
    chosen = registry.task(task) if task else None
    loaded = load_program(model, registry, chosen.signature if chosen else None)
    if export:
        _require_own_file(export, [str(model), task or "", *(plugin or ())])
        exported = export_python(loaded, halt=not no_halt)
    explanation = explain(loaded, chosen, registry, halt=not no_halt)
    if export:
        if explanation.fault:  # It names the task, so it goes past the two lines that can name an encoding.
            exported = "\n".join(
                ["# Exported by nram-bench.", "#", *write_comment(explanation.fault), "", exported]
            )
        export.parent.mkdir(parents=True, exist_ok=True)
        export.write_text(exported, encoding="utf-8")
    if picture:
        explanation.draw(picture)
    print(explanation.text, end="")


def _require_own_file(export: Path, inputs: list[str]) -> None:
    """Refuse to write over the program, or over the file of its task or of a plug-in."""
    if export.suffix.lower() != ".py":
        raise InputError(f"An export is a Python module. End the name {export} in .py.")
    files = [Path(name).expanduser() for each in inputs for name in (each, each.rpartition(":")[0])]
    if export.exists() and any(file.is_file() and file.samefile(export) for file in files):
        raise InputError(f"The export would overwrite its input, {export}. Give it another name.")
