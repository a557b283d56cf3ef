"""Discrete execution on the default backend's interpreter. machine/discrete.py has the reference."""

from collections.abc import Sequence

import numpy as np

from nram_bench.machine import Batch, Model
from nram_bench.machine.discrete import DiscreteStep
from nram_bench.machine.discrete import run_discrete as run_discrete
from nram_bench.machine.discrete import run_discrete_together as run_discrete_together
from nram_bench.machine.liveness import live_gates


def prepare_discrete() -> None:
    """Compile the interpreter, or load it from the cache, so that no later call pays for that."""


def count_live_gates(model: Model, batches: Sequence[Batch]) -> int:
    """How many gates write, or reach a register or a write, in some step of these examples.

    >>> model = nb.compile_program("write(0, read(0) + 1); halt")
    >>> nb.count_live_gates(model, [nb.Batch([[2, 0, 0, 0]])]) < len(model.machine.gates)
    True
    """
    live = np.zeros(len(model.machine.gates), bool)

    def observe(step: DiscreteStep) -> None:
        live[live_gates(model.machine, step.circuits).any(axis=0)] = True

    run_discrete_together(model, batches, observe=observe)
    return int(live.sum())
