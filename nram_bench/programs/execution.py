"""Run a model on separate examples, which may differ in M, and give plain results."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from nram_bench import limits
from nram_bench.backend import Backend
from nram_bench.discrete import run_discrete
from nram_bench.errors import InputError
from nram_bench.evaluation.fuzzy import fuzzy_outputs
from nram_bench.machine import Array, Batch, Model

Ending = dict[str, Any]  # How an example ended, as `exec --json` prints it.
_BYTES_PER_PROBABILITY = 100  # It becomes a Python float, and then text.


def execute(
    model: Model, examples: Sequence[Batch], backend: Backend | None, *, halt: bool, distributions: bool
) -> list[Ending]:
    """Give a result for each batch of one: in discrete mode, or in fuzzy mode on `backend`."""
    if backend and distributions:
        entries = sum((example.cells + model.machine.registers) * example.modulus for example in examples)
        limits.require_room("Printing the distributions", _BYTES_PER_PROBABILITY * entries)
    alike = defaultdict(list)
    for index, example in enumerate(examples):
        alike[example.modulus, example.filled_registers, example.cells].append(index)
    results: dict[int, Ending] = {}
    # The largest goes first, so that a refusal comes before any work.
    for (modulus, filled, _), indices in sorted(alike.items(), reverse=True):
        start = np.concatenate([examples[index].start for index in indices])
        steps = [examples[index].longest for index in indices]
        batch = Batch(start, steps=steps, filled_registers=filled, modulus=modulus)
        endings = _run_fuzzy(model, batch, backend, halt) if backend else _run_discrete(model, batch, halt)
        for index, ending in zip(indices, endings, strict=True):
            results[index] = {
                key: value.tolist()
                for key, value in ending.items()
                if (filled or "register" not in key) and (distributions or "distribution" not in key)
            }
    return [results[index] for index in range(len(examples))]


def _run_discrete(model: Model, batch: Batch, halt: bool) -> Iterator[dict[str, Array]]:
    outcome = run_discrete(model, batch, halt=halt)
    for registers, memory, steps in zip(outcome.registers, outcome.memory, outcome.steps, strict=True):
        yield {"memory": memory, "registers": registers, "steps": steps}


def _run_fuzzy(model: Model, batch: Batch, backend: Backend, halt: bool) -> Iterator[dict[str, Array]]:
    for output in fuzzy_outputs(backend, model, batch, halt=halt):
        if not all(np.isfinite(part).all() for part in output):
            raise InputError(f"The model's weights overflow {backend.dtype}. Run it in discrete mode.")
        for registers, memory in zip(*output, strict=True):
            likeliest = {"memory": memory.argmax(axis=1), "registers": registers.argmax(axis=1)}
            yield likeliest | {"distribution": memory, "register_distribution": registers}
