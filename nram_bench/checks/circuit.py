"""Checks of one gate, of one circuit step and of that step's gradient."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from nram_bench.backend import Backend
from nram_bench.checks import definitions, inputs
from nram_bench.checks.cases import Case, Comparison, call_on_copies, compare_states, seeded
from nram_bench.checks.differences import differences
from nram_bench.checks.inputs import SHARPNESSES, Sharpness
from nram_bench.checks.plugins import Extras
from nram_bench.checks.reference import reference_backend
from nram_bench.checks.tolerances import against_differences, depth, rounding
from nram_bench.machine.arrays import Array, State
from nram_bench.machine.gates import BUILT_IN_GATES, Gate
from nram_bench.machine.layout import Machine

# M, and the number of examples.
_SIZES = ((2, 17), (3, 1), (7, 5), (16, 3), (19, 2))
_CLIP = 0.5

_StepInputs = tuple[Machine, State, Array]


def gate_cases(backend: Backend, extras: Extras) -> Iterator[Case]:
    for gate in (*BUILT_IN_GATES, *inputs.TABLE_GATES, *extras.gates):
        for sharpness in SHARPNESSES:
            for modulus, count in _SIZES:
                name = f"{gate.name}/{sharpness}-m{modulus}"
                run = partial(_compare_gate, backend, gate, name, sharpness, count, modulus)
                yield Case(name, run, inputs.features_for((gate,)))


def _compare_gate(
    backend: Backend, gate: Gate, name: str, sharpness: Sharpness, count: int, modulus: int
) -> Iterator[Comparison]:
    rng = seeded(name)
    memory = inputs.distributions(rng, sharpness, count, modulus, modulus)
    arguments = [inputs.distributions(rng, sharpness, count, modulus) for _ in range(gate.arity)]
    got = call_on_copies(
        lambda cells, *given: backend.gate(gate, given, cells), backend.dtype, memory, *arguments
    )
    wanted = definitions.fuzzy_gate(gate, arguments, memory)
    for tensor, got_part, wanted_part in zip(("result", "memory"), got, wanted, strict=True):
        yield Comparison(tensor, got_part, wanted_part, rounding(backend.dtype))


def _step_inputs(extras: Extras) -> Iterator[tuple[str, _StepInputs]]:
    machines = {
        "paper": inputs.PAPER,
        "repeated": inputs.REPEATED,
        "no-memory": inputs.NO_MEMORY,
        "plugin-gates": inputs.with_plugin_gates(extras.gates),
    }
    for label, machine in machines.items():
        for sharpness in SHARPNESSES:
            for modulus, count in _SIZES if sharpness == "soft" else _SIZES[2:3]:
                name = f"{label}/{sharpness}-m{modulus}"
                rng = seeded(name)
                state = inputs.random_state(rng, sharpness, machine, count, modulus)
                yield name, (machine, state, inputs.random_logits(rng, sharpness, machine, count))


def step_cases(backend: Backend, extras: Extras) -> Iterator[Case]:
    if type(backend) is type(reference_backend()):
        return  # It would be compared with itself. The discrete interpreter checks its step.
    for name, given in _step_inputs(extras):
        yield Case(name, partial(_compare_step, backend, *given), inputs.features_for(given[0].gates))


def _compare_step(backend: Backend, machine: Machine, state: State, logits: Array) -> Iterator[Comparison]:
    def step(registers: Array, memory: Array, wiring: Array) -> State:
        return backend.step(machine, State(registers, memory), wiring)

    tolerance = rounding(backend.dtype, depth(machine))
    got = call_on_copies(step, backend.dtype, *state, logits)
    yield from compare_states(
        "after step 1", got, reference_backend().step(machine, state, logits), tolerance
    )
    # What a gate makes of sums other than 1 is the backend's affair, but the division must restore them.
    sums = call_on_copies(step, backend.dtype, *(1.001 * part for part in state), logits).slots().sum(axis=2)
    yield Comparison("after a step from sums of 1.001, each slot's sum", sums, np.ones(sums.shape), tolerance)


def step_gradient_cases(backend: Backend, extras: Extras) -> Iterator[Case]:
    for name, given in _step_inputs(extras):
        needs = inputs.features_for(given[0].gates) | {"gradient"}
        yield Case(name, partial(_compare_step_gradient, backend, name, 0.0, *given), needs)


def step_clipping_cases(backend: Backend, extras: Extras) -> Iterator[Case]:
    for name, given in _step_inputs(extras):
        if name.endswith("/soft-m7"):
            needs = inputs.features_for(given[0].gates) | {"gradient", "activation_clip"}
            yield Case(f"step/{name}", partial(_compare_step_gradient, backend, name, _CLIP, *given), needs)


def _compare_step_gradient(
    backend: Backend, name: str, clip: float, machine: Machine, state: State, logits: Array
) -> Iterator[Comparison]:
    rng, slots = seeded(f"{name}/gradient"), state.slots()
    d_next = inputs.exact(rng.standard_normal(slots.shape))

    def split(joined: Array) -> State:
        return State(joined[:, : machine.registers].copy(), joined[:, machine.registers :].copy())

    def step_vjp(*arrays: Array) -> tuple[State, Array]:
        return backend.step_vjp(machine, State(*arrays[:2]), arrays[2], State(*arrays[3:]), clip)

    d_state, d_logits = call_on_copies(step_vjp, backend.dtype, *state, logits, *split(d_next))
    if clip:
        after = reference_backend().step(machine, state, logits).slots()
        d_next = np.clip(d_next - (d_next * after).sum(axis=2, keepdims=True), -clip, clip)

    def objective(offsets: Array) -> Array:
        moved = (_flat(slots, logits) + offsets).reshape(-1, offsets.shape[-1])
        moved_slots, moved_logits = np.hsplit(moved, [slots[0].size])
        stepped = reference_backend().step(
            machine, split(moved_slots.reshape(-1, *slots.shape[1:])), moved_logits
        )
        return (stepped.slots().reshape(-1, *slots.shape) * d_next).sum(axis=(2, 3))

    directions = dict(_directions(rng, machine, slots, logits))
    slopes = differences(objective, np.stack(list(directions.values())))
    gradient = _flat(State(*d_state).slots(), d_logits)
    tolerance, scale = against_differences(backend.dtype, depth(machine)), np.abs(slopes).max(initial=1)
    for (tensor, direction), slope in zip(directions.items(), slopes, strict=True):
        yield Comparison(
            f"the slope along {tensor}", (gradient * direction).sum(axis=1), slope, tolerance, scale
        )


def _flat(slots: Array, logits: Array) -> Array:
    return np.hstack([slots.reshape(len(slots), -1), logits])


def _directions(
    rng: np.random.RandomState, machine: Machine, slots: Array, logits: Array
) -> Iterator[tuple[str, Array]]:
    """A random direction within each input, in the order in which a backward pass reaches them."""
    names = [
        f"argument {argument + 1} of gate {position + 1} ({gate.name})"
        for position, gate in enumerate(machine.gates)
        for argument in range(gate.arity)
    ]
    names += [f"register {register + 1}'s update" for register in range(machine.registers)]
    for name, wire in reversed([*zip(names, machine.wires, strict=True), ("halting", slice(-1, None))]):
        direction = np.zeros_like(logits)
        direction[:, wire] = rng.standard_normal(direction[:, wire].shape)
        yield f"the logits of {name}", _flat(np.zeros_like(slots), direction)
    for name, part in (
        ("the registers", slice(machine.registers)),
        ("the memory", slice(machine.registers, None)),
    ):
        direction = np.zeros_like(slots)
        direction[:, part] = rng.standard_normal(direction[:, part].shape)
        # It keeps every sum at 1. Slopes in any other direction depend on how each gate is coded.
        yield name, _flat(direction - direction.mean(axis=2, keepdims=True), np.zeros_like(logits))
