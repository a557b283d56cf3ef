"""Which circuits a model reaches, found by running it."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nram_bench.discrete import run_discrete, run_discrete_together
from nram_bench.machine import Batch, Model
from nram_bench.machine.circuits import MOST_TESTED_REGISTERS
from nram_bench.machine.discrete import DiscreteStep

# Watching each step takes the NumPy interpreter. These are its rough costs in nanoseconds.
_MOST_WORK = 3e9
_WORK_PER_GATE = 40  # For one example in one step.
_WORK_PER_LOGIT = 12  # The same, where the controller is too large to tabulate.
_WORK_PER_WEIGHT = 0.1
_WORK_PER_GATE_CALL = 20_000  # For all examples together, in one step.
_PROBE_EXAMPLES = 4


class Visit(NamedTuple):
    """What the controller saw in one step, and what it chose."""

    is_zero: tuple[bool, ...]
    wiring: tuple[int, ...]
    halts: bool


class Reach(NamedTuple):
    """How often a model made each visit, in the order of first appearance."""

    visits: Counter[Visit]
    outputs: frozenset[int]  # The registers that are part of the answer.


def estimate_step_work(model: Model) -> float:
    """Estimate the work of watching one example for one step."""
    machine = model.machine
    work: float = _WORK_PER_GATE * len(machine.gates)
    if model.controller.carry_size or machine.registers > MOST_TESTED_REGISTERS:
        work += _WORK_PER_LOGIT * machine.logits + _WORK_PER_WEIGHT * model.weights.size
    return work


def choose_affordable(model: Model, batches: Sequence[Batch], *, halt: bool) -> list[Batch]:
    """Keep as many examples as can be watched in a few seconds: a share of each of the shorter batches."""
    longest = int(_MOST_WORK / (_WORK_PER_GATE_CALL * len(model.machine.gates)))
    step_work = estimate_step_work(model)
    kept = set()
    work = 0.0
    probe_work = 0.0
    for batch in sorted(batches, key=lambda batch: batch.longest):
        probe = batch[:_PROBE_EXAMPLES]
        steps = run_discrete(model, probe.with_steps(np.minimum(probe.steps, longest + 1)), halt=halt).steps
        if steps.max() <= longest:
            kept.add(batch)
            work += step_work * steps.mean() * len(batch)
        probe_work += step_work * steps.sum()
        if probe_work > _MOST_WORK / 4:
            break
    if not kept:
        return []
    share = min(1, _MOST_WORK / work)
    return [batch[: max(1, int(share * len(batch)))] for batch in batches if batch in kept]


def find_reach(model: Model, batches: Sequence[Batch], *, halt: bool) -> Reach:
    """Run the model, and count its visits."""
    registers = model.machine.registers
    visits: dict[bytes, Visit] = {}
    counts: Counter[bytes] = Counter()

    def observe(step: DiscreteStep) -> None:
        is_zero = step.sources[:, :registers] == 0
        rows = np.packbits(is_zero, axis=1)
        if model.controller.carry_size:  # Otherwise the registers settle the rest. Sources number under 256.
            rows = np.column_stack([rows, step.circuits, step.halts & halt])
        rows = np.ascontiguousarray(rows, dtype=np.uint8)
        keys = rows.view(f"V{rows.shape[1]}").ravel().tolist()
        counts.update(keys)
        if len(counts) == len(visits):
            return
        for row, key in enumerate(keys):
            if key not in visits:
                wiring = tuple(step.circuits[row].tolist())
                visits[key] = Visit(tuple(is_zero[row].tolist()), wiring, halt and bool(step.halts[row]))

    run_discrete_together(model, batches, halt=halt, observe=observe)
    # A filled register that is not scored is still an input, so it must not pass for one that stays 0.
    outputs = frozenset(range(max(batch.filled_registers for batch in batches)))
    return Reach(Counter({visits[key]: count for key, count in counts.items()}), outputs)
