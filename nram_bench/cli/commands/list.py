"""`nram-bench list`."""

import inspect
from typing import Annotated, Any

import typer

from nram_bench.cli.options import Names, Plugins, split_names
from nram_bench.errors import InputError, one_line, printable, unknown_name

# There is such a gate for every N, so none is registered.
_CONSTANTS = {"gate": "const_N", "arguments": "0"}


def command(
    kinds: Annotated[Names, typer.Argument(metavar="[KIND]...", help="Only these, such as tasks.")] = None,
    task: Annotated[Names, typer.Option(help="Only these tasks, or a suite such as classics.")] = None,
    plugin: Plugins = None,
) -> None:
    """List the tasks and their recipes, methods, backends, gates, controllers and optimizers."""
    from nram_bench.registry import KINDS, Registry

    asked = dict.fromkeys(kind.lower().removesuffix("s") for kind in split_names(kinds))
    if unknown := asked.keys() - KINDS.keys():
        raise unknown_name("kind", min(unknown), [f"{known}s" for known in KINDS])
    registry = Registry(plugin)
    tasks = [registry.task(each) for each in registry.tasks(split_names(task))]
    tables = []
    for kind in asked or (["task"] if tasks else KINDS):
        entries = tasks if tasks and kind == "task" else registry.names(kind)
        tables.append(_write_table(kind, entries, registry))
    print(*tables, sep="\n\n")


def _write_table(kind: str, entries: list[Any], registry: Any) -> str:
    """Write a row for each plug-in, and below them a line for each that cannot be loaded."""
    from tabulate import tabulate

    rows = []
    problems = []
    for entry in entries:
        try:
            found = registry.task(entry) if kind == "task" else registry.find(kind, entry)
            rows.append({kind: found.name, **_describe(kind, found, registry)})
        except InputError as error:
            problems.append(str(error))
        except Exception as error:
            problems.append(f"The {kind} {entry!r} is broken: {one_line(error)}")
    if kind == "gate":
        rows.append(_CONSTANTS)
    return "\n".join([tabulate(rows, "keys", disable_numparse=True), *problems])


def _describe(kind: str, plugin: Any, registry: Any) -> dict[str, str]:
    from nram_bench.backend import FEATURES
    from nram_bench.config.keys import list_sections, setting_fields

    if kind == "gate":
        return {"arguments": str(plugin.arity)}
    columns = {}
    description = plugin.__doc__
    if kind == "task":
        columns = _describe_task(plugin, registry)
        if plugin.signature:
            description = plugin.description or plugin.signature.header()
    elif kind == "method":
        columns["settings"] = ", ".join(list_sections(setting_fields(plugin)))
    elif kind == "backend":
        columns["dtypes"] = ", ".join(plugin.dtypes)
        columns["modes"] = ", ".join(plugin.modes)
        columns["lacks"] = ", ".join(sorted(FEATURES - plugin.features))
    first_line, _, _ = inspect.cleandoc(description or "").partition("\n")
    return columns | {"description": printable(first_line)}


def _describe_task(task: Any, registry: Any) -> dict[str, str]:
    from nram_bench.config.recipes import list_recipes

    first, last = task.train_sizes[0], task.train_sizes[-1]
    if callable(task.step_limit):
        steps = f"{task.step_limit(last)} at n={last}"
    else:
        per_size, extra = task.step_limit
        steps = f"{per_size}n+{extra}" if per_size else str(extra)
    return {
        "sizes": f"{first}-{last}" if first < last else str(first),
        "steps": steps,
        "recipes": ", ".join(sorted({name for name, _, _ in list_recipes(task, registry)})),
        "suite": ", ".join(task.suites),
    }
