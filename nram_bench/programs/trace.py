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
from nram_bench.programs.render.trace_table import Trace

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
    steps = [_describe_state(machine, example.slots(machine)[0])]

    def observe(step: DiscreteStep) -> None:
        carried = step.sources[0, step.circuits[0]].tolist()
        steps[-1]["accesses"] = list(_list_accesses(machine, step.sources[0].tolist(), carried))
        steps.append(_describe_state(machine, np.c_[[carried[-machine.registers :]], step.memory]))

    run_discrete(model, example, halt=halt, observe=observe)
    return steps


def fuzzy_trace(model: Model, example: Batch, backend: Backend, *, halt: bool) -> tuple[Trace, Array]:
    """Trace in fuzzy mode, and give the probability of every address too: step × access × address."""
    machine = model.machine
    before = example.state(machine, backend.dtype)
    steps = [_describe_state(machine, example.slots(machine)[0])]
    addresses = []
    running = 1.0  # The chance of not having stopped.
    for after, logits in backend.run(model, example):
        accesses = list(_list_accesses(machine, *_follow_fuzzy_wires(machine, backend, before, logits[0])))
        addresses.append([access["address"] for access in accesses])
        for access in accesses:
            access["probability"] = float(access["address"].max())
            access |= {key: int(access[key].argmax()) for key in ("address", "value")}
        stop = running if len(steps) == example.longest else running * halt * float(sigmoid(logits[0, -1]))
        steps[-1] |= {"stop": stop, "accesses": accesses}
        steps.append(_describe_state(machine, after.slots().argmax(axis=2)))
        running -= stop
        before = after
    return steps, np.array(addresses)


def _follow_fuzzy_wires(machine: Machine, backend: Backend, state: State, logits: Array) -> tuple[Any, Any]:
    """Find what each source holds and each argument carries. A step hides these, so gates run again."""
    sources = list(state.registers[0])
    memory = state.memory
    carried = []
    for gate, wires in zip(machine.gates, machine.argument_wires, strict=True):
        weights = [np.exp(part - part.max()) for part in (logits[machine.wires[wire]] for wire in wires)]
        carried += [weight / weight.sum() @ np.stack(sources) for weight in weights]
        result, memory = backend.gate(gate, [carried[wire][None] for wire in wires], memory)
        sources.append(result[0])
    return sources, carried


def _describe_state(machine: Machine, slots: Array) -> dict[str, Any]:
    registers, memory = np.split(slots[0], [machine.registers])
    return {"memory": memory.tolist(), "registers": registers.tolist()}


def _list_accesses(machine: Machine, sources: list[Any], carried: list[Any]) -> Iterator[dict[str, Any]]:
    for index, (gate, wires) in enumerate(zip(machine.gates, machine.argument_wires, strict=True)):
        if gate in (READ, WRITE):
            value = sources[machine.registers + index] if gate == READ else carried[wires[1]]
            yield {"gate": gate.name, "address": carried[wires[0]], "value": value}
