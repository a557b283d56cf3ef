"""nram-bench exec"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from nram_bench.cli.options import AsJson, ModelFile, NoHalt, Plugins, print_json
from nram_bench.errors import InputError


def command(
    model: ModelFile,
    memory: Annotated[str | None, typer.Option(help='The starting memory, as in "3 1 12 0".')] = None,
    file: Annotated[
        Path | None, typer.Option("--input", help="Examples as `sample --json` prints them; - for stdin.")
    ] = None,
    registers: Annotated[str | None, typer.Option(help="The starting registers, from r1.")] = None,
    max_int: Annotated[int | None, typer.Option(help="M, for a machine without memory.")] = None,
    steps: Annotated[int | None, typer.Option(help="The step limit. [default: the model's own]")] = None,
    no_halt: NoHalt = False,
    backend: Annotated[str | None, typer.Option(help="Run in fuzzy mode on this backend.")] = None,
    show_trace: Annotated[bool, typer.Option("--trace", help="Show the states, reads and writes.")] = False,
    picture: Annotated[Path | None, typer.Option(help="Draw a fuzzy run: PNG, SVG or PDF.")] = None,
    as_json: AsJson = False,
    plugin: Plugins = None,
) -> None:
    """Run a model and print the final memory. Without --backend, it runs in discrete mode."""
    from nram_bench.cli.inputs import batches_to_run
    from nram_bench.programs.decompile.reach import named_task
    from nram_bench.programs.execution import execute
    from nram_bench.programs.trace import fuzzy_trace, require_trace_room, trace, trace_table
    from nram_bench.registry import Registry

    registry, halt = Registry(plugin), not no_halt
    loaded = registry.model(model)
    options = {"memory": memory, "registers": registers, "max_int": max_int, "steps": steps}
    examples = batches_to_run(loaded, named_task(loaded, registry), file, **options)
    engine = None if backend is None else registry.backend(backend)
    if picture:
        from nram_bench.programs.render.drawing import draw_trace, picture_file

        if engine is None or len(examples) > 1:
            raise InputError("--picture draws one example in fuzzy mode. Give one, and --backend numpy.")
        picture = picture_file(picture)
    if show_trace or picture:
        require_trace_room(loaded, examples, may_halt=halt and not engine, all_kept=as_json)
    results = execute(loaded, examples, engine, halt=halt, distributions=as_json)
    if picture and engine:
        draw_trace(*fuzzy_trace(loaded, examples[0], engine, halt=halt), picture)
    for example, result in zip(examples, results, strict=True):
        if show_trace and as_json:
            result["trace"] = trace(loaded, example, engine, halt=halt)[:-1]
        elif show_trace:
            print(trace_table(trace(loaded, example, engine, halt=halt)))
        if not as_json:
            print(*result.get("registers", ()), *result["memory"])
    if as_json:
        print_json(results)
    elif len(results) == 1 and "steps" in results[0]:
        print(f"Took {results[0]['steps']:,} of at most {examples[0].longest:,} steps.", file=sys.stderr)
