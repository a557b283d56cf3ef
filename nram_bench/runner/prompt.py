"""The request for a program that a method can pass to a language model."""

import numpy as np

from nram_bench.machine import UNSCORED, Batch
from nram_bench.signature import Example, Signature

_LANGUAGE = """\
Use only this part of Python: integers, truth values, lists and strings; assignment, also of tuples and with
+=; if, while, for, break, continue and return; indexing, len, range, append, pop, min, max, abs, ord and chr;
comparisons, and, or, not, and + - * // %.
There are no imports, dictionaries, sets, floats or recursion, and a name keeps one type.
Reply with the function alone."""


def write_typed_prompt(signature: Signature, examples: list[Example], description: str) -> str:
    """Ask for `def solve`, with the examples as calls."""
    lines = []
    for inputs, outputs in examples:
        arguments = ", ".join(map(repr, inputs))
        result = outputs[0] if len(outputs) == 1 else outputs
        lines.append(f"solve({arguments}) == {result!r}")
    rules = "Its integers must stay within 32 signed bits."
    return _join(signature.header(), description, rules, lines)


def write_memory_prompt(batches: list[Batch], description: str) -> str:
    """Ask for `def run(memory)`, with the examples as memories before and after."""
    lines = []
    for batch in batches:
        for start, expected in zip(batch.start.tolist(), batch.expected.tolist(), strict=True):
            after = ", ".join("?" if value == UNSCORED else str(value) for value in expected)
            lines.append(f"{start} -> [{after}]")
    rules = (
        "It changes the list `memory` in place. Every value is below len(memory), and arithmetic is modulo "
        "len(memory). In the examples, ? stands for a cell that may end with any value."
    )
    return _join("def run(memory):", description, rules, lines)


def spread_over_sizes(rng: np.random.RandomState, sizes: range, count: int) -> dict[int, int]:
    """Choose how many of `count` examples have each size, the smallest first."""
    chosen, counts = np.unique(rng.choice(sizes, count), return_counts=True)
    return dict(zip(chosen.tolist(), counts.tolist(), strict=True))


def _join(header: str, description: str, rules: str, examples: list[str]) -> str:
    parts = [
        "Write a Python function that gives the examples below, and the right result for any other input.",
        header,
        description,
        rules,
        _LANGUAGE,
        "Examples:\n" + "\n".join(examples),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"
