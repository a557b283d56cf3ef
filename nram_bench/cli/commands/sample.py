"""`nram-bench sample`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from nram_bench import limits
from nram_bench.cli.options import AsJson, Plugins, print_json
from nram_bench.errors import InputError, printable

if TYPE_CHECKING:
    from numpy.random import RandomState

    from nram_bench.examples.task import TypedTask
    from nram_bench.task import Task

_TASK = typer.Argument(metavar="TASK", help="A task's name, a file of examples, or file.py:NAME.")


def command(
    task: Annotated[str, _TASK],
    size: Annotated[int | None, typer.Option(help="The size n. [default: the least]")] = None,
    count: Annotated[int, typer.Option(help="How many examples.")] = 1,
    seed: Annotated[int, typer.Option(help="The same seed gives the same examples.")] = 0,
    as_json: AsJson = False,
    plugin: Plugins = None,
) -> None:
    """Print examples of a task, as the test sets have them.

    `exec --input` reads the JSON of a raw memory, and `learn` that of a typed task.
    """
    import numpy as np

    from nram_bench.examples.task import TypedTask
    from nram_bench.registry import Registry

    found = Registry(plugin).task(task)
    size = found.train_sizes[0] if size is None else size
    has_one_size = found.fixed_modulus or (isinstance(found, TypedTask) and found.from_file)
    if has_one_size and size not in found.train_sizes:
        raise InputError(f"Task {found.name!r} has just one size. Leave out --size.")
    limits.require_within("The seed", seed, 0, 2**32 - 1)
    rng = np.random.RandomState(seed)
    if isinstance(found, TypedTask):
        _print_calls(found, rng, size, count, as_json)
    elif as_json:
        print_json(_draw_memories(found, rng, size, count))
    else:
        print(*map(_format_memory, _draw_memories(found, rng, size, count)), sep="\n\n")


def _print_calls(task: "TypedTask", rng: "RandomState", size: int, count: int, as_json: bool) -> None:
    largest = max(*task.train_sizes, *task.solved_sizes, *task.robust_sizes)
    limits.require_within(f"The size for {task.name!r}", size, task.train_sizes[0], largest)
    limits.require_within("The number of examples", count, 1, limits.BATCH)
    limits.require_room("Printing these examples", 200 * size * count)
    examples = task.draw(rng, size, count)
    if as_json:
        names = [each.name for each in (*task.signature.inputs, *task.signature.outputs)]
        print_json(dict(zip(names, (*inputs, *outputs), strict=True)) for inputs, outputs in examples)
        return
    for inputs, outputs in examples:
        print(f"{printable(task.name)}({', '.join(map(repr, inputs))}) = {', '.join(map(repr, outputs))}")


def _draw_memories(task: "Task", rng: "RandomState", size: int, count: int) -> list[dict[str, Any]]:
    import numpy as np

    from nram_bench.evaluation.test_sets import draw
    from nram_bench.machine.batch import UNSCORED

    batches = draw(task, rng, size, count)
    limits.require_room("Printing these examples", 100 * sum(batch.start.size for batch in batches))
    examples = []
    for batch in batches:
        filled = batch.filled_registers
        scored = np.ma.masked_equal(batch.expected, UNSCORED)
        for start, expected in zip(batch.start.tolist(), scored.tolist(), strict=True):
            registers = {"registers": start[:filled], "max_int": batch.modulus} if filled else {}
            given = {"size": size, **registers, "memory": start[filled:]}
            examples.append(given | {"expected": expected, "steps": batch.longest})
    # They are drawn in order of M, and the first few of a file should be a fair sample too.
    return [examples[index] for index in rng.permutation(count)]


def _format_memory(example: dict[str, Any]) -> str:
    modulus = example.get("max_int", len(example["memory"]))
    filled = [key for key in ("registers", "memory") if example.get(key)]
    rows = {
        " + ".join(filled): [value for key in filled for value in example[key]],
        "expected": ["." if value is None else value for value in example["expected"]],
    }
    label_width = max(map(len, rows))
    width = len(str(modulus - 1))
    lines = [f"size {example['size']}, M = {modulus}, at most {example['steps']} steps"]
    for label, values in rows.items():
        lines.append(label.ljust(label_width + 1) + "".join(f" {value:>{width}}" for value in values))
    return "\n".join(lines)
