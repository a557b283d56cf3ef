"""`nram-bench list`."""

import inspect
from typing import Annotated, Any

import typer

from nram_bench.cli.options import Names, Plugins, split_names
from nram_bench.errors import InputError, one_line, unknown_name


def command(
    kinds: Annotated[Names, typer.Argument(metavar="[KIND]...", help="Only these, such as tasks.")] = None,
    task: Annotated[Names, typer.Option(help="Only these tasks, or paper, textbook or all.")] = None,
    plugin: Plugins = None,
) -> None:
    """List the tasks and their recipes, methods, backends, gates, controllers and optimizers."""
    from tabulate import tabulate

    from nram_bench.registry import KINDS, Registry

    asked = dict.fromkeys(kind.lower().removesuffix("s") for kind in split_names(kinds))
    for kind in asked.keys() - KINDS.keys():
        raise unknown_name("kind", kind, [f"{known}s" for known in KINDS])
    registry, sections = Registry(plugin), []
    tasks = [registry.task(each) for each in registry.tasks(split_names(task))]
    for kind in asked or (["task"] if tasks else KINDS):
        rows, problems = [], []
        for each in tasks if tasks and kind == "task" else registry.names(kind):
            try:
                found = registry.task(each) if kind == "task" else registry.find(kind, each)
                rows.append({kind: found.name, **_columns(kind, found, registry)})
            except Exception as error:
                known = isinstance(error, InputError)
                problems.append(str(error) if known else f"The {kind} {each!r} is broken: {one_line(error)}")
        sections.append("\n".join([tabulate(rows, "keys", disable_numparse=True), *problems]))
    print(*sections, sep="\n\n")


def _columns(kind: str, plugin: Any, registry: Any) -> dict[str, str]:
    from nram_bench.backend import FEATURES
    from nram_bench.config.keys import list_sections, setting_fields
    from nram_bench.config.recipes import list_recipes

    if kind == "gate":
        return {"arguments": str(plugin.arity)}
    lists: dict[str, Any] = {}
    if kind == "task":
        first, last, limit = plugin.train_sizes[0], plugin.train_sizes[-1], plugin.step_limit
        steps = f"{limit(last)} at n={last}" if callable(limit) else "{}n+{}".format(*limit)
        lists = {
            "sizes": [f"{first}-{last}" if first < last else str(first)],
            "steps": [steps.removeprefix("0n+")],
            "recipes": sorted({name for name, _, _ in list_recipes(plugin, registry)}),
            "suite": plugin.suites,
        }
    elif kind == "method":
        lists = {"settings": list_sections(setting_fields(plugin))}
    elif kind == "backend":
        lists = {"dtypes": plugin.dtypes, "modes": plugin.modes, "lacks": sorted(FEATURES - plugin.features)}
    lists["description"] = inspect.cleandoc(plugin.__doc__ or "").splitlines()[:1]
    return {heading: ", ".join(values) for heading, values in lists.items()}
