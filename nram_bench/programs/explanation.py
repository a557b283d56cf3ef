"""Explain a model: by its source if that is a function, or else by the circuits that it reaches."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from os import PathLike

import numpy as np

from nram_bench.errors import InputError, printable
from nram_bench.machine import UNSCORED, Model
from nram_bench.programs.agreement import find_function, source_agrees
from nram_bench.programs.compile.text import tidy
from nram_bench.programs.decompile.api import Decompiled, list_circuits, write_program
from nram_bench.programs.decompile.reach import choose_affordable, find_reach
from nram_bench.programs.render.printing import LINE_WIDTH, align, write_comment
from nram_bench.programs.trial import (
    Trial,
    explain_no_task,
    find_fault,
    find_named_task,
    has_same_types,
    make_trial,
)
from nram_bench.registry import Registry
from nram_bench.task import Task


@dataclass(frozen=True)
class Explanation:
    """A model as text. `fault` says how it is wrong on its task, and is None if no test showed that."""

    text: str  # Unless it says otherwise, a program that `compile_program` accepts.
    fault: str | None
    _decompile: Callable[[], Decompiled] = field(repr=False, compare=False)

    def draw(self, path: str | PathLike[str]) -> None:
        """Save a picture of each circuit, in the format that the suffix names."""
        from nram_bench.programs.render.diagrams import draw_circuits

        draw_circuits(self._decompile().circuits, path)


def explain(
    model: Model,
    task: str | Task | type[Task] | None = None,
    registry: Registry | None = None,
    *,
    halt: bool = True,
) -> Explanation:
    """Write the model as a program, and test it on `task`, by default the one that it names.

    A model that was compiled from a function gives that function. Any other gives the circuits that it
    reaches in discrete mode, on random inputs if there is no task. `halt=False` ignores its halting output.

    >>> from nram_bench.explain import explain
    >>> model = nb.compile_program("write(0, read(0) + 2 - 1); halt")
    >>> [line for line in explain(model).text.splitlines() if not line.startswith("#")]
    ['write(0, read(0) + 1)', 'halt']
    >>> explain(model, "access").fault[:24]
    'This program is wrong on'
    """
    registry = registry or Registry()
    chosen = registry.task(task) if task else find_named_task(model, registry)
    if chosen and model.signature and not has_same_types(model, chosen):
        theirs = f"`{chosen.signature.header()}`" if chosen.signature else "a raw memory"
        raise InputError(
            f"The model is for `{model.signature.header()}`, but {chosen.name!r} is for {theirs}."
        )
    trial = make_trial(model, chosen)
    fault = find_fault(model, chosen, trial, halt=halt) if chosen else None
    notes = [fault] if fault else []
    has_function = find_function(model) is not None
    if not has_function and not source_agrees(model):
        notes.append("The model's file has a source that disagrees with its weights. This is what they do.")
    if chosen and not (has_function and model.signature):
        notes += _describe_layout(chosen)
    decompile = functools.cache(lambda: _decompile(model, trial, notes, halt))
    if not has_function:
        return Explanation(decompile().text, fault, decompile)
    if not chosen:
        notes.append(f"This program is untested, since {explain_no_task(model)}. To test it, name a task.")
    elif not trial.has_answers:
        notes.append(f"This program is untested, since {chosen.name!r} has no test examples.")
    elif not fault:
        notes.append(f"It is right on {sum(map(len, trial.batches)):,} {trial.description}.")
    assert model.source
    # A model file may come from anyone, so nothing in it may steer a terminal.
    lines = [
        "\t".join(map(printable, line.split("\t"))) for line in tidy(model.source).strip("\n").split("\n")
    ]
    return Explanation("\n".join(write_comment(*notes) + lines) + "\n", fault, decompile)


def _decompile(model: Model, trial: Trial, notes: list[str], halt: bool) -> Decompiled:
    batches = choose_affordable(model, trial.batches, halt=halt)
    if not batches:
        lines = write_comment(
            *notes, "The model runs for too many steps to watch, but an export has its program."
        )
        return Decompiled("\n".join(lines) + "\n", {})
    reach = find_reach(model, batches, halt=halt)
    count, total = (sum(map(len, each)) for each in (batches, trial.batches))
    inputs = f"{count:,} of {total:,}" if count < total else f"{total:,}"
    inputs += f" {trial.description}" if halt else f" {trial.description}, with halting ignored"
    if model.controller.carry_size:
        reason = f"The {model.controller.name!r} controller may choose by more than the present registers."
    else:
        heading = write_comment(*notes, f"Each step, as reached on {inputs}.")
        if program := write_program(model.machine, reach, trial.least_modulus, heading):
            return program
        reason = "The choice among them is too tangled to print, but an export has it."
    caveat = f"This is not a program, but the circuits seen on {inputs}, in order of first use. {reason}"
    return list_circuits(model.machine, reach, trial.least_modulus, write_comment(*notes, caveat))


def _describe_layout(task: Task) -> list[str]:
    """Say what the memory holds: in the task's own words, by its signature, or else by an example."""
    if isinstance(task.memory_layout, str) and task.memory_layout:
        return [f"Memory: {task.memory_layout}"]
    if task.signature:
        fields = [*task.signature.inputs, *task.signature.outputs]
        cells = [f"{each.name}'s address and length" if each.is_sequence else each.name for each in fields]
        return [f"Memory: {', '.join(cells)}, the scratch's address, and the items."]
    if task.filled_registers:
        return []
    size = task.train_sizes[min(2, len(task.train_sizes) - 1)]
    batch = task.batch(np.random.RandomState(0), size, 1, max(2, task.cells(size)))
    answer = ["." if value == UNSCORED else value for value in batch.expected[0]]
    lines = align([["Example:", *batch.start[0]], ["answer:", *answer]])
    return lines if len(lines[0]) <= LINE_WIDTH - 2 else []
