"""One example's run, step by step."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from nram_bench import limits
from nram_bench.backend import Backend
from nram_bench.machine import Batch, Machine, Model
from nram_bench.machine.arrays import Array, State, sigmoid
from nram_bench.machine.discrete import DiscreteStep, run_discrete, run_discrete_together
from nram_bench.machine.gates import READ, WRITE
from nram_bench.programs.render.printing import aligned, register_name

Trace = list[dict[str, Any]]
"""Each step as `exec --json` prints it, and then the final state. Fuzzy mode has the most probable values."""

_BYTES_PER_ENTRY = 160  # An entry becomes a Python number, and then text.


def require_trace_room(model: Model, examples: Sequence[Batch], *, may_halt: bool, all_kept: bool) -> None:
    """Refuse traces that cannot fit. Runs that may halt are tried, for no more steps than would fit."""
    step_bytes = _BYTES_PER_ENTRY * np.array([model.machine.sources + each.cells for each in examples])
    steps = np.zeros(len(examples), dtype=np.int64)

    def add(rows: Array | slice, more: int | list[int]) -> None:
        steps[rows] += more
        job = f"A trace of {'the first ' if may_halt else ''}{steps.max():,} steps"
        limits.require_room(job, (np.sum if all_kept else np.max)(steps * step_bytes))

    if may_halt:
        run_discrete_together(model, examples, observe=lambda step: add(step.examples, 1))
    else:
        add(slice(None), [example.longest for example in examples])


def trace(model: Model, example: Batch, backend: Backend | None = None, *, halt: bool = True) -> Trace:
    """Trace a batch of one: in discrete mode, or in fuzzy mode on `backend`."""
    if backend:
        return fuzzy_trace(model, example, backend, halt=halt)[0]
    machine = model.machine
    steps = [_state(machine, example.slots(machine)[0])]

    def observe(step: DiscreteStep) -> None:
        carried = step.sources[0, step.circuits[0]].tolist()
        steps[-1]["accesses"] = list(_accesses(machine, step.sources[0].tolist(), carried))
        steps.append(_state(machine, np.c_[[carried[-machine.registers :]], step.memory]))

    run_discrete(model, example, halt=halt, observe=observe)
    return steps


def fuzzy_trace(model: Model, example: Batch, backend: Backend, *, halt: bool) -> tuple[Trace, Array]:
    """With the probability of every address: step × access × address."""
    machine, before = model.machine, example.state(model.machine, backend.dtype)
    steps, addresses, running = [_state(machine, example.slots(machine)[0])], [], 1.0
    for after, logits in backend.run(model, example):
        accesses = list(_accesses(machine, *_fuzzy_wires(machine, backend, before, logits[0])))
        addresses.append([access["address"] for access in accesses])
        for access in accesses:
            access["probability"] = float(access["address"].max())
            access |= {key: int(access[key].argmax()) for key in ("address", "value")}
        stop = running if len(steps) == example.longest else running * halt * float(sigmoid(logits[0, -1]))
        steps[-1] |= {"stop": stop, "accesses": accesses}
        steps.append(_state(machine, after.slots().argmax(axis=2)))
        running, before = running - stop, after
    return steps, np.array(addresses)


def _fuzzy_wires(machine: Machine, backend: Backend, state: State, logits: Array) -> tuple[Any, Any]:
    """What each source holds and each argument carries. A step hides these, so its gates run again singly."""
    sources, memory, carried = list(state.registers[0]), state.memory, []
    for gate, wires in zip(machine.gates, machine.argument_wires, strict=True):
        weights = [np.exp(part - part.max()) for part in (logits[machine.wires[wire]] for wire in wires)]
        carried += [weight / weight.sum() @ np.stack(sources) for weight in weights]
        result, memory = backend.gate(gate, [carried[wire][None] for wire in wires], memory)
        sources.append(result[0])
    return sources, carried


def _state(machine: Machine, slots: Array) -> dict[str, Any]:
    registers, memory = np.split(slots[0], [machine.registers])
    return {"memory": memory.tolist(), "registers": registers.tolist()}


def _accesses(machine: Machine, sources: list[Any], carried: list[Any]) -> Iterator[dict[str, Any]]:
    for index, (gate, wires) in enumerate(zip(machine.gates, machine.argument_wires, strict=True)):
        if gate in (READ, WRITE):
            value = sources[machine.registers + index] if gate == READ else carried[wires[1]]
            yield {"gate": gate.name, "address": carried[wires[0]], "value": value}


def trace_table(run: Trace) -> str:
    """A row for each step, with the state before it. The last row is the state after the last step."""
    *steps, end = run
    blocks = [aligned([["step"], *([number] for number in range(1, len(run))), ["end"]])]
    for key, label in (("memory", str), ("registers", register_name)):
        if end[key]:
            blocks.append(aligned([map(label, range(len(end[key]))), *(step[key] for step in run)]))
    for column in zip(*(step["accesses"] for step in steps), strict=True):
        form = f"[{{address}}] {'->' if column[0]['gate'] == READ.name else '<-'} {{value}}"
        form += " (p={probability:.2f})" if "probability" in column[0] else ""
        blocks.append(aligned(zip([column[0]["gate"], *map(form.format_map, column), ""]), str.ljust))
    if "stop" in steps[0]:
        blocks.append([" stop", *(f"{step['stop']:.3f}" for step in steps), ""])
    return "\n".join(" | ".join(row).rstrip(" |") for row in zip(*blocks, strict=True))
