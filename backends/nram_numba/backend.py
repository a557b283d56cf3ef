"""The backend: it checks shapes, which the kernels do not, and hands them plans and memory."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nram_bench import limits
from nram_bench.backend import PLAIN, Backend, Gradient, Settings
from nram_bench.errors import InputError
from nram_bench.machine.arrays import Array, State
from nram_bench.machine.batch import Batch
from nram_bench.machine.circuits import check_circuits
from nram_bench.machine.discrete import require_one_width
from nram_bench.machine.gates import READ, WRITE, Gate
from nram_bench.machine.layout import Machine
from nram_bench.machine.losses import Loss
from nram_bench.machine.model import Model
from nram_bench.machine.optimizers import Adam, Optimizer
from nram_bench.machine.outcome import Outcome
from nram_numba import entries
from nram_numba.adam import FusedAdam, compiled_update
from nram_numba.compiling import require_jit
from nram_numba.discrete.interpreter import Interpreter
from nram_numba.discrete.kernel import compile_interpreter
from nram_numba.entries import compiled
from nram_numba.lanes import LANES, SHARE
from nram_numba.losses import KINDS
from nram_numba.plan import FUSED_CONTROLLERS, Plan, make_plan, workspace_rows
from nram_numba.workspace import borrow, count_groups, put, share_groups, take


class NumbaBackend(Backend):
    """Fused and vectorised on the CPU, with no C compiler needed."""

    name = "numba"
    modes = ("fused",)
    libraries = ("numba", "llvmlite")
    revision = 3

    def __init__(
        self, dtype: str | None = None, device: str = "cpu", mode: str | None = None, threads: int = 1
    ) -> None:
        require_jit()
        super().__init__(dtype, device, mode, threads)

    def gate(self, gate: Gate, arguments: Sequence[Array], memory: Array) -> tuple[Array, Array]:
        examples, cells, modulus = memory.shape
        if [np.shape(argument) for argument in arguments] != [(examples, modulus)] * gate.arity:
            raise InputError(
                f"Gate {gate.name!r} needs {gate.arity} arguments of shape {(examples, modulus)}."
            )
        # A write that nothing reads would wait for the end of the step.
        machine = Machine(1, (WRITE, READ) if gate == WRITE else (gate,))
        plan, workspaces = self._piece(machine, memory, tape=False)
        at, record = plan.at, plan.gates[0]
        frames, width = workspaces[:, at["tape"] :], at["width"]
        if gate in (READ, WRITE):
            put(frames, at["memory"], memory, width)
        if gate.arity:
            put(frames, at["wires"], np.stack(arguments, axis=1), width)
        result_at = at["sources"] + record["place"] * width
        frames[:, result_at : result_at + width] = 0
        compiled(entries.piece, self.dtype)(plan.packed, workspaces, entries.GATE, math.inf)
        result = take(frames, result_at, (examples, 1, modulus), width)[:, 0]
        if gate == WRITE:
            memory = take(frames, at["memory"], (examples, cells, modulus), width)
        return result, memory

    def step(self, machine: Machine, state: State, logits: Array) -> State:
        plan, workspaces = self._step_piece(machine, state, logits, tape=False)
        compiled(entries.piece, self.dtype)(plan.packed, workspaces, entries.STEP, math.inf)
        return _state_in(plan, workspaces, 0, len(logits))

    def step_vjp(
        self, machine: Machine, state: State, logits: Array, d_next: State, clip: float = 0.0
    ) -> tuple[State, Array]:
        if [part.shape for part in d_next] != [part.shape for part in state]:
            raise InputError("The gradient of a state must have the state's shape.")
        plan, workspaces = self._step_piece(machine, state, logits, tape=True)
        at, d_slots = plan.at, d_next.slots()
        put(workspaces, at["d_slots"], d_slots, at["width"])
        compiled(entries.piece, self.dtype)(
            plan.packed, workspaces, entries.STEP_AND_GRADIENT, clip or math.inf
        )
        d_slots = take(workspaces, at["d_slots"], d_slots.shape, at["width"])
        d_logits = take(workspaces, at["outputs"], (len(logits), 1, machine.logits), machine.logits)
        d_logits[:, 0, -1] = 0
        return State(d_slots[:, : machine.registers], d_slots[:, machine.registers :]), d_logits[:, 0]

    def optimizer(self, rule: Optimizer) -> Optimizer:
        return FusedAdam(**dataclasses.asdict(rule)) if type(rule) is Adam else rule

    def prepare(self, model: Model, *, training: bool = True) -> None:
        compiled(entries.output if _is_fused(model) else entries.piece, self.dtype)
        if training:
            compiled(entries.gradient if _is_fused(model) else entries.piece, self.dtype)
            compiled_update(self.dtype)

    def prepare_discrete(self) -> None:
        compile_interpreter()

    def run_discrete(self, model: Model, batches: Sequence[Batch], *, halt: bool = True) -> list[Outcome]:
        require_one_width(batches)
        interpreter = Interpreter.for_model(model)
        if interpreter is None:
            return super().run_discrete(model, batches, halt=halt)
        return [interpreter.run(batch, halt, (len(batch),)) for batch in batches]

    def run_circuits(
        self, machine: Machine, circuits: ArrayLike, batch: Batch, *, halt: bool = True
    ) -> Outcome:
        tables = check_circuits(machine, circuits, ("program", "case", "choice"))
        return Interpreter(machine, circuits=tables).run(batch, halt, (len(tables), len(batch)))

    def find_live_gates(self, model: Model, batches: Sequence[Batch]) -> Array:
        interpreter = Interpreter.for_model(model)
        if interpreter is None:
            return super().find_live_gates(model, batches)
        for batch in batches:
            interpreter.run(batch, True, (len(batch),))
        return interpreter.live_gates

    def gradient_bytes(self, model: Model, batch: Batch) -> int:
        if not _is_fused(model):
            return super().gradient_bytes(model, batch)
        rows = workspace_rows(_plan(model, batch, tape=True), batch.longest)
        return self._gradient_bytes(model, count_groups(len(batch), SHARE), rows)

    def output(self, model: Model, batch: Batch, *, halt: bool = True) -> State:
        if not _is_fused(model):
            return super().output(model, batch, halt=halt)
        shape = (len(batch), model.machine.registers + batch.cells, batch.modulus)
        plan, groups = _plan(model, batch, tape=False), count_groups(len(batch))
        rows = workspace_rows(plan, 0)
        numbers = math.prod(shape) + min(groups, self.threads) * rows * LANES
        limits.require_room("The fuzzy output", numbers * self.dtype.itemsize)
        slots = np.empty(shape, self.dtype)
        run = compiled(entries.output, self.dtype)
        job = (
            plan.packed,
            np.ascontiguousarray(model.weights, self.dtype),
            batch.start,
            batch.steps,
            bool(halt),
            slots,
        )
        share_groups(run, job, (rows, LANES), self.dtype, groups, self.threads)
        return State(slots[:, : model.machine.registers], slots[:, model.machine.registers :])

    def gradient(
        self, model: Model, batch: Batch, loss: Loss, settings: Settings = PLAIN, *, trace: bool = False
    ) -> Gradient:
        if not _is_fused(model) or type(loss) is not Loss:
            return super().gradient(model, batch, loss, settings, trace=trace)
        plan, examples, dtype = _plan(model, batch, tape=True), len(batch), self.dtype
        share_count, rows = count_groups(examples, SHARE), workspace_rows(plan, batch.longest)
        traced_bytes = 2 * count_groups(examples) * rows * LANES * dtype.itemsize if trace else 0
        limits.require_room("The gradient", self._gradient_bytes(model, share_count, rows) + traced_bytes)
        losses = np.empty(share_count * SHARE, dtype)
        shares = np.empty((share_count, len(model.weights) + LANES), dtype)
        job = (
            plan.packed,
            np.ascontiguousarray(model.weights, dtype),
            batch.start,
            batch.steps,
            batch.expected,
            self._noise_in_whole_groups(settings.noise_for(model.machine, batch)),
            KINDS.index(loss.kind),
            loss.guard == "max",
            float(loss.epsilon),
            float(loss.overrun_cost),
            float(settings.activation_clip or math.inf),
            float(settings.entropy_bonus),
            losses,
            shares,
        )
        share_groups(compiled(entries.gradient, dtype), job, (rows, LANES), dtype, share_count, self.threads)
        # The shares are added in their own order, whichever threads worked on them.
        weights = shares[0, :-LANES]
        for share in range(1, share_count):
            weights += shares[share, :-LANES]
        states = self._read_tapes(plan, batch, job) if trace else None
        return Gradient(sum(losses.tolist()[:examples]) / examples, weights, "fused", states)

    def _read_tapes(self, plan: Plan, batch: Batch, job: tuple[Any, ...]) -> list[State]:
        """Run a gradient's job again, with a workspace for each lane group, and read the states there."""
        packed, weights, start, steps, expected, noise, *objective, losses, shares = job
        tapes = np.zeros((count_groups(len(batch)), workspace_rows(plan, batch.longest), LANES), self.dtype)
        for group, tape in enumerate(tapes):
            part = slice(group * LANES, (group + 1) * LANES)
            examples = start[part], steps[part], expected[part], noise[:, :, part]
            results = np.empty_like(losses), np.empty_like(shares[:1])
            compiled(entries.gradient, self.dtype)(
                tape, 0, 1, packed, weights, *examples, *objective, *results
            )
        return [_state_in(plan, tapes, step + 1, len(batch)) for step in range(batch.longest)]

    def _gradient_bytes(self, model: Model, shares: int, rows: int) -> int:
        numbers = min(shares, self.threads) * rows * LANES + (shares + 2) * len(model.weights)
        return numbers * self.dtype.itemsize

    def _noise_in_whole_groups(self, noise: Array | None) -> Array:
        """The kernel takes any strides for the steps and logits, but a group's examples side by side."""
        if noise is None:
            return np.empty((0, 0, 0), self.dtype)
        steps, logits, examples = noise.shape
        side_by_side = (
            noise.dtype == self.dtype and noise.flags.aligned and noise.strides[2] == noise.itemsize
        )
        if side_by_side and examples % LANES == 0:
            return noise
        whole = np.zeros((steps, logits, count_groups(examples) * LANES), self.dtype)
        whole[:, :, :examples] = noise
        return whole

    def _piece(self, machine: Machine, memory: Array, *, tape: bool) -> tuple[Plan, Array]:
        """A plan for the circuit alone, and a workspace for each group."""
        examples, cells, modulus = memory.shape
        limits.require_within("The memory size", modulus, 2, limits.MEMORY_SIZE)
        if cells != modulus and (cells or machine.uses_memory):
            raise InputError(f"With M = {modulus} the memory must have {modulus} cells, not {cells}.")
        plan = make_plan(machine, None, modulus, cells, tape)
        shape = (count_groups(examples), workspace_rows(plan, 1), LANES)
        limits.require_room("The circuit step", math.prod(shape) * self.dtype.itemsize)
        return plan, borrow(shape, self.dtype)

    def _step_piece(self, machine: Machine, state: State, logits: Array, *, tape: bool) -> tuple[Plan, Array]:
        examples, _, modulus = state.memory.shape
        shapes = ((examples, machine.registers, modulus), (examples, machine.logits))
        if (state.registers.shape, logits.shape) != shapes:
            raise InputError(
                f"This step needs registers of shape {shapes[0]} and logits of shape {shapes[1]}."
            )
        plan, workspaces = self._piece(machine, state.memory, tape=tape)
        at = plan.at
        put(workspaces, at["tape"] + at["memory"], state.memory, at["width"])
        put(workspaces, at["tape"] + at["registers"], state.registers, at["width"])
        put(workspaces, at["outputs"], logits[:, None], machine.logits)
        return plan, workspaces


def _is_fused(model: Model) -> bool:
    # A subclass may compute anything, so only the exact types count.
    return type(model.controller) in FUSED_CONTROLLERS


def _plan(model: Model, batch: Batch, *, tape: bool) -> Plan:
    batch.require_narrow()
    batch.require_fit(model.machine)
    return make_plan(model.machine, model.controller, batch.modulus, batch.cells, tape)


def _state_in(plan: Plan, workspaces: Array, frame: int, examples: int) -> State:
    at = plan.at
    frames = workspaces[:, at["tape"] + frame * at["stride"] :]
    return State(
        take(frames, at["registers"], (examples, at["register_count"], at["modulus"]), at["width"]),
        take(frames, at["memory"], (examples, at["cells"], at["modulus"]), at["width"]),
    )
