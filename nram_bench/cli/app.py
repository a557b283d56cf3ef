"""The `nram-bench` program."""

import importlib
import io
import pkgutil
import sys
import warnings
from typing import Annotated

import typer

from nram_bench import __version__
from nram_bench.cli import commands
from nram_bench.errors import InputError, printable

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"nram-bench {__version__}")
        raise typer.Exit


_VERSION = typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")


@app.callback()
def _program(version: Annotated[bool, _VERSION] = False) -> None:
    """The benchmark suite for Neural Random-Access Machines."""


for _module in pkgutil.iter_modules(commands.__path__):
    app.command(_module.name)(importlib.import_module(f"{commands.__name__}.{_module.name}").command)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A legacy encoding may lack a sign that tables use.
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {printable(str(message))}\n"
    try:
        app(prog_name="nram-bench")
    except (InputError, OSError, MemoryError) as error:
        cause = "Out of memory. " if isinstance(error, MemoryError) else ""
        print(f"Error: {cause}{error}", file=sys.stderr)
        sys.exit(2)
