"""A trace as a table of text."""

from collections.abc import Sequence
from typing import Any

from nram_bench.machine.gates import READ
from nram_bench.programs.render.printing import align, register_name

Trace = list[dict[str, Any]]
"""Each step as `exec --json` prints it, and then the final state. Fuzzy mode has the most probable values."""


def write_trace_table(run: Trace) -> str:
    """Write a row for each step, with the state before it. The last row is the state after the last step."""
    *steps, end = run
    blocks = [align([["step"], *([number] for number in range(1, len(run))), ["end"]])]
    for key, label in (("memory", str), ("registers", register_name)):
        if end[key]:
            blocks.append(align([map(label, range(len(end[key]))), *(step[key] for step in run)]))
    for accesses in zip(*(step["accesses"] for step in steps), strict=True):
        blocks.append(_write_accesses(accesses))
    if "stop" in steps[0]:
        blocks.append([" stop", *(f"{step['stop']:.3f}" for step in steps), ""])
    return "\n".join(" | ".join(row).rstrip(" |") for row in zip(*blocks, strict=True))


def _write_accesses(accesses: Sequence[dict[str, Any]]) -> list[str]:
    """Write the column of one read or write gate."""
    gate = accesses[0]["gate"]
    form = "[{address}] -> {value}" if gate == READ.name else "[{address}] <- {value}"
    if "probability" in accesses[0]:
        form += " (p={probability:.2f})"
    cells = [gate, *map(form.format_map, accesses), ""]
    return align([[cell] for cell in cells], str.ljust)
