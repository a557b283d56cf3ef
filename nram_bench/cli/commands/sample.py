"""nram-bench sample"""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nram_bench.errors import InputError

if TYPE_CHECKING:
    from nram_bench.machine.batch import Batch


def command(
    task: Annotated[str, typer.Argument(metavar="TASK", help="A task's name, or file.py:Class.")],
    size: Annotated[int | None, typer.Option(help="The size n. [default: the least]")] = None,
    count: Annotated[int, typer.Option(help="How many examples.")] = 1,
    seed: Annotated[int, typer.Option(help="The same seed gives the same examples.")] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, which `exec --input` reads.")] = False,
) -> None:
    """Print examples of a task, with the memory sizes and step limit that the test sets have."""
    import numpy as np

    from nram_bench import limits
    from nram_bench.evaluation.test_sets import draw
    from nram_bench.registry import Registry

    found = Registry().task(task)
    size = found.train_sizes[0] if size is None else size
    if found.fixed_modulus and size not in found.train_sizes:
        raise InputError(f"Task {found.name!r} has just one size. Leave out --size.")
    limits.require_within("The seed", seed, 0, 2**32 - 1)
    rng = np.random.RandomState(seed)
    examples = [example for batch in draw(found, rng, size, count) for example in _examples(batch, size)]
    # They are drawn in order of M, and the first few of a file should be a fair sample too.
    examples = [examples[index] for index in rng.permutation(count)]
    if as_json:
        print("[" + ",\n ".join(map(json.dumps, examples)) + "]")
    else:
        print("\n\n".join(map(_text, examples)))


def _examples(batch: "Batch", size: int) -> list[dict[str, Any]]:
    from nram_bench.machine.batch import UNSCORED

    filled, examples = batch.filled_registers, []
    for start, right, steps in zip(
        batch.start.tolist(), batch.expected.tolist(), batch.steps.tolist(), strict=True
    ):
        registers = {"registers": start[:filled], "max_int": batch.modulus} if filled else {}
        expected = [None if value == UNSCORED else value for value in right]
        examples.append(
            {"size": size, **registers, "memory": start[filled:], "expected": expected, "steps": steps}
        )
    return examples


def _text(example: dict[str, Any]) -> str:
    modulus = example.get("max_int", len(example["memory"]))
    filled = [key for key in ("registers", "memory") if example.get(key)]
    rows = {
        " + ".join(filled): [value for key in filled for value in example[key]],
        "expected": ["." if value is None else value for value in example["expected"]],
    }
    label_width, width = max(map(len, rows)), len(str(modulus - 1))
    lines = [
        f"{label:{label_width}} " + "".join(f" {value:>{width}}" for value in values)
        for label, values in rows.items()
    ]
    return "\n".join([f"size {example['size']}, M = {modulus}, at most {example['steps']} steps", *lines])
