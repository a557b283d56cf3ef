"""`nram-bench exec`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nram_bench import limits
from nram_bench.cli.options import AsJson, NoHalt, Plugins, ProgramFile, print_json
from nram_bench.errors import InputError

if TYPE_CHECKING:
    from nram_bench.backend import Backend
    from nram_bench.machine import Batch, Model


def command(
    model: ProgramFile,
    arguments: Annotated[
        list[str] | None,
        typer.Option("--arg", help='For a typed model, each input in turn, as in "[3, -7]".'),
    ] = None,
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
    """Run a model, and print its outputs or its final memory. Without --backend, it runs in discrete mode."""
    from nram_bench.cli.inputs import load_program, read_batches, read_calls
    from nram_bench.programs.agreement import find_function
    from nram_bench.programs.trial import find_named_task
    from nram_bench.registry import Registry

    registry = Registry(plugin)
    loaded = load_program(model, registry)
    is_function = find_function(loaded) is not None
    if steps is not None:
        limits.require_within("The step limit", steps, 1, limits.STEPS)
    # A model that gradient descent found for a typed task also runs on a small memory.
    if loaded.signature and (is_function or memory is None):
        if memory or registers or max_int or backend or show_trace or picture:
            raise InputError(
                f"The model is `{loaded.signature.header()}`, which runs on wide words, in discrete mode and "
                "with no trace. Give it only --arg for each input, or --input."
            )
        calls = read_calls(loaded.signature, arguments or [], file)
        _print_answers(loaded, calls, steps, is_function=is_function, halt=not no_halt, as_json=as_json)
        return
    if arguments:
        raise InputError('--arg is for a typed model. Give this one a memory, as in --memory "3 1 12 0".')
    options = {"memory": memory, "registers": registers, "max_int": max_int, "steps": steps}
    # A function halts by itself, so it needs no limit of its own.
    fallback = limits.STEPS if is_function and not no_halt and not backend else None
    examples = read_batches(loaded, find_named_task(loaded, registry), file, fallback, **options)
    engine = None if backend is None else registry.backend(backend)
    _print_memories(
        loaded, examples, engine, picture, halt=not no_halt, show_trace=show_trace, as_json=as_json
    )


def _print_answers(
    model: "Model",
    calls: Sequence[Sequence[Any]],
    steps: int | None,
    *,
    is_function: bool,
    halt: bool,
    as_json: bool,
) -> None:
    from nram_bench.programs.calling import call_model

    answers = [call_model(model, inputs, steps, is_function=is_function, halt=halt) for inputs in calls]
    if as_json:
        print_json(answer._asdict() for answer in answers)
    else:
        for outputs, _, failure in answers:
            print(", ".join(map(repr, outputs)) if outputs else f"No answer: {failure}.")
    if any(answer.failure for answer in answers):
        raise typer.Exit(1)


def _print_memories(
    model: "Model",
    examples: Sequence["Batch"],
    backend: "Backend | None",
    picture: Path | None,
    *,
    halt: bool,
    show_trace: bool,
    as_json: bool,
) -> None:
    from nram_bench.programs.execution import execute
    from nram_bench.programs.render.trace_table import write_trace_table
    from nram_bench.programs.trace import fuzzy_trace, require_trace_room, trace

    if picture:
        from nram_bench.programs.render.drawing import draw_trace, picture_file

        if backend is None or len(examples) > 1:
            raise InputError("--picture draws one example in fuzzy mode. Give one, and --backend numpy.")
        picture = picture_file(picture)
    if show_trace or picture:
        require_trace_room(model, examples, may_halt=halt and not backend, all_kept=as_json)
    results = execute(model, examples, backend, halt=halt, distributions=as_json)
    if picture and backend:
        draw_trace(*fuzzy_trace(model, examples[0], backend, halt=halt), picture)
    for example, result in zip(examples, results, strict=True):
        if show_trace and as_json:
            result["trace"] = trace(model, example, backend, halt=halt)[:-1]
        elif show_trace:
            print(write_trace_table(trace(model, example, backend, halt=halt)))
        if not as_json:
            print(*result.get("registers", ()), *result["memory"])
    if as_json:
        print_json(results)
    elif len(results) == 1 and "steps" in results[0]:
        print(f"Took {results[0]['steps']:,} of at most {examples[0].longest:,} steps.", file=sys.stderr)
