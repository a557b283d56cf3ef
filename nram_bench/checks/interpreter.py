"""Checks of discrete execution: each gate against its definition, and whole runs against the reference."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, partial

import numpy as np

from nram_bench import limits
from nram_bench.backend import Backend
from nram_bench.checks import definitions, inputs
from nram_bench.checks.cases import Case, Comparison, Findings, seeded
from nram_bench.checks.plugins import Extras
from nram_bench.checks.reference import reference_backend
from nram_bench.machine import WIDE, Array, Batch, Controller, Gate, Machine, Model, Outcome, gates
from nram_bench.machine.circuits import model_from_circuits
from nram_bench.machine.controllers import MLP
from nram_bench.machine.words import LEAST, MOST

METHODS = ("run_discrete", "run_circuits", "find_live_gates")
OWN_INTERPRETER = "own-interpreter"  # The trait of a backend that overrides any of those.

_CORNERS = (0, 1, 2, 7, -1, -2, -7, 2**15, 2**16, -(2**16), 49_999, 50_000, MOST - 1, MOST, LEAST, LEAST + 1)
_CONSTANTS = tuple(map(gates.constant, (-2, MOST, LEAST)))
_GATES = (*gates.BUILT_IN_GATES, *_CONSTANTS, *inputs.TABLE_GATES)
_RANDOM_MACHINES = 8


@dataclass(eq=False)
class _Job:
    """A model and its batches, with the reference's results, which serve every backend and dtype."""

    model: Model
    batches: list[Batch]

    @cached_property
    def outcomes(self) -> dict[bool, list[Outcome]]:
        """With halting and without."""
        run = reference_backend().run_discrete
        return {halt: run(self.model, self.batches, halt=halt) for halt in (True, False)}

    @cached_property
    def live_gates(self) -> Array:
        return reference_backend().find_live_gates(self.model, self.batches)


def interpreter_cases(backend: Backend, extras: Extras) -> Iterator[Case]:
    for gate in _GATES:
        for label, modulus in (("m2", 2), ("m7", 7), ("m100000", limits.MEMORY_SIZE), ("wide", WIDE)):
            if gate not in (gates.READ, gates.WRITE):
                yield Case(f"gates/{gate.name}/{label}", partial(_compare_gate, backend, gate, modulus))
    own = frozenset([OWN_INTERPRETER])
    controllers = inputs.CONTROLLERS | {controller.name: controller for controller in extras.controllers}
    for words in ("narrow", "wide"):
        for name, controller in controllers.items():
            # A plug-in gate is known to be sound on small values alone.
            pool = _GATES if words == "wide" else (*_GATES, *extras.gates)
            drawn = (f"{name}/{words}", pool, controller, words)
            yield Case(f"{name}/{words}", partial(_compare_random_runs, backend, *drawn), own)
        yield Case(f"circuits/{words}", partial(_compare_circuits, backend, words), own)
    for name in _SPECIAL_JOBS:
        yield Case(name, partial(_compare_special_run, backend, name), own)


def _compare_gate(backend: Backend, gate: Gate, modulus: int) -> Findings:
    """One step puts the gate's result in the last register, for every pair of corner values."""
    pairs = list(itertools.product(sorted({corner % modulus for corner in _CORNERS}), repeat=2))
    model = model_from_circuits(Machine(3, (gate,)), [[*range(gate.arity), 0, 1, 3, 1]])
    (outcome,) = backend.run_discrete(model, [Batch(np.array(pairs), filled_registers=2, modulus=modulus)])
    results = [definitions.discrete_gate(gate, pair[: gate.arity], modulus) for pair in pairs]
    yield Comparison("whether it faulted", outcome.faulted, [result is None for result in results])
    registers = [(*pair, result or 0) for pair, result in zip(pairs, results, strict=True)]
    yield Comparison("the registers", outcome.registers, registers)


def _compare_random_runs(
    backend: Backend, name: str, pool: tuple[Gate, ...], controller: Controller, words: str
) -> Findings:
    for number, job in enumerate(_draw_jobs(name, pool, controller, words), start=1):
        yield from _compare_run(backend, job, f"model {number}")


def _compare_special_run(backend: Backend, name: str) -> Findings:
    return _compare_run(backend, _make_special_job(name), "the model")


def _compare_run(backend: Backend, job: _Job, label: str) -> Findings:
    for halt, wanted in job.outcomes.items():
        got = backend.run_discrete(job.model, job.batches, halt=halt)
        yield Comparison("the number of outcomes", len(got), len(wanted))
        for batch, outcome, right in zip(job.batches, got, wanted, strict=True):
            yield from _compare_outcomes(
                f"for {label} with M = {batch.modulus} and halt={halt}", outcome, right
            )
    live = backend.find_live_gates(job.model, job.batches)
    yield Comparison(f"for {label}, the live gates", live, job.live_gates)


def _compare_circuits(backend: Backend, words: str) -> Findings:
    rng = seeded(f"circuits/{words}")
    for cases, halt in ((1, False), (2, True), (8, False), (8, True)):
        machine = _draw_machine(rng, _GATES, registers=4)
        batch = _draw_batches(rng, machine, words)[-1]
        circuits = rng.randint(machine.choices, size=(6, cases, len(machine.choices)))
        got = backend.run_circuits(machine, circuits, batch, halt=halt)
        wanted = reference_backend().run_circuits(machine, circuits, batch, halt=halt)
        yield from _compare_outcomes(f"with {cases} cases and halt={halt}", got, wanted)


def _compare_outcomes(when: str, got: Outcome, wanted: Outcome) -> Findings:
    for name, array in vars(wanted).items():
        yield Comparison(f"{when}, {name}", getattr(got, name), array)


@lru_cache(maxsize=32)
def _draw_jobs(name: str, pool: tuple[Gate, ...], controller: Controller, words: str) -> list[_Job]:
    rng = seeded(name)
    jobs = []
    for registers in rng.choice([1, 2, 3, 5, 13], _RANDOM_MACHINES).tolist():
        machine = _draw_machine(rng, pool, registers)
        model = inputs.random_model(rng, "soft", machine, controller, halt_bias=-1.0)
        jobs.append(_Job(model, _draw_batches(rng, machine, words)))
    return jobs


def _draw_machine(rng: np.random.RandomState, pool: tuple[Gate, ...], registers: int) -> Machine:
    pool = (*pool, *[gates.READ, gates.WRITE] * 3)
    return Machine(registers, tuple(pool[index] for index in rng.randint(len(pool), size=rng.randint(4, 24))))


def _draw_batches(rng: np.random.RandomState, machine: Machine, words: str) -> list[Batch]:
    """Wide ones have small values of either sign, so some addresses lie past the cells that they hold."""
    batches = [inputs.random_batch(rng, machine, 9, modulus, steps=12) for modulus in (2, 7, 16)]
    if words == "narrow":
        return batches
    return [_wide(batch.start - batch.modulus // 4, batch.steps, batch.filled_registers) for batch in batches]


def _wide(start: Array, steps: Array | int, filled_registers: int) -> Batch:
    return Batch(start % WIDE, steps=steps, filled_registers=filled_registers, modulus=WIDE)


@cache
def _make_special_job(name: str) -> _Job:
    return _SPECIAL_JOBS[name](seeded(name))


def _make_ties(rng: np.random.RandomState) -> _Job:
    """Among equal logits the first wins, and a halting logit of 0 goes on."""
    model = inputs.random_model(rng, "soft", inputs.PAPER, MLP(), halt_bias=0.0)
    return _Job(model.with_weights(np.round(model.weights)), _draw_batches(rng, inputs.PAPER, "narrow"))


def _make_largest_machine(rng: np.random.RandomState) -> _Job:
    pool = gates.BUILT_IN_GATES
    machine = Machine(limits.REGISTERS, tuple(pool[index % len(pool)] for index in range(limits.GATES)))
    model = inputs.random_model(rng, "soft", machine, MLP((4,)), halt_bias=-3.0)
    # Pairs of examples differ in the last register alone, which must still tell their circuits apart.
    start = np.repeat(rng.randint(3, size=(4, machine.registers + 5)), 2, axis=0)
    start[:, machine.registers - 1] = np.arange(len(start)) % 2
    return _Job(model, [Batch(start, steps=4, filled_registers=machine.registers)])


def _make_many_patterns(rng: np.random.RandomState) -> _Job:
    """So many sets of zero registers that an interpreter may well not keep a circuit for each."""
    machine = Machine(15, (gates.EQ_ZERO,))
    model = inputs.random_model(rng, "soft", machine, MLP(), halt_bias=-1.0)
    start = rng.randint(2, size=(12_000, machine.registers))
    return _Job(model, [Batch(start, steps=1, filled_registers=machine.registers, modulus=3)])


def _make_far_cells(rng: np.random.RandomState) -> _Job:
    """It goes round a ring of r4 cells in strides of r2. What it writes depends on the last lap."""
    machine = Machine(4, (gates.READ, gates.SMAX, gates.INC, gates.WRITE, gates.ADD, gates.MOD))
    model = model_from_circuits(machine, [[0, 2, 4, 5, 0, 6, 0, 1, 8, 3, 9, 1, 4, 3, 0]])
    strides = np.array([1, 2**20, 1, 7])
    start = np.column_stack([[0, 0, 0, 3], strides, [0, 5, 0, 0], strides * [300, 300, 300, 9], [0, 1, 2, 3]])
    return _Job(model, [_wide(start, 700, filled_registers=4)])


def _make_long_run(rng: np.random.RandomState) -> _Job:
    """It is long enough for an interpreter to pause in the middle of an example."""
    machine = Machine(2, (gates.INC, gates.READ, gates.ADD, gates.WRITE))
    model = model_from_circuits(machine, [[0, 2, 1, 3, 0, 4, 2, 4, 0]])
    return _Job(model, [Batch(rng.randint(11, size=(2_000, 11)), steps=rng.randint(250, 300, size=2_000))])


_SPECIAL_JOBS = {
    "ties": _make_ties,
    "largest-machine": _make_largest_machine,
    "many-patterns": _make_many_patterns,
    "far-cells": _make_far_cells,
    "long-run": _make_long_run,
}
