"""The `jax` backend: a run's loss and gradient as one compiled function."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax import Array as Tensor

from nram_bench import limits
from nram_bench.backend import PLAIN, Backend, Gradient, Settings
from nram_bench.machine.arrays import Array, State
from nram_bench.machine.batch import UNSCORED, Batch
from nram_bench.machine.gates import WRITE, Gate
from nram_bench.machine.layout import Machine
from nram_bench.machine.losses import Loss
from nram_bench.machine.model import Model
from nram_bench.machine.optimizers import Optimizer
from nram_jax import gates, padding, runs
from nram_jax.circuit import Circuit
from nram_jax.controllers import NETWORKS
from nram_jax.executables import Executables
from nram_jax.losses import KINDS, LossChoice
from nram_jax.padding import examples_first, examples_last, packed, unpacked
from nram_jax.runtime import computing, find_device


class JaxBackend(Backend):
    """JAX, with the whole loss and gradient under one jit, on a CPU or a GPU."""

    name = "jax"
    modes = ("jit",)
    libraries = ("jax", "jaxlib")

    def check_device(self, device: str) -> str:
        name = device.strip().lower()
        if name != "cpu":
            find_device(name, 1)
        return name

    @property
    def accelerator(self) -> str | None:
        return None if self._device.platform == "cpu" else self._device.device_kind

    def gate(self, gate: Gate, arguments: Sequence[Array], memory: Array) -> tuple[Array, Array]:
        count, cells, modulus = memory.shape
        size = padding.room_for_values(modulus)
        both = [*arguments, *[np.zeros((count, modulus))] * 2][:2]
        result, after = self._call(
            _gate,
            self._circuit(Machine(1, (gate,))),
            self._tables((gate,), modulus),
            examples_last(memory, self.dtype, padding.room_for_slots(0, cells), size),
            *(examples_last(argument, self.dtype, size) for argument in both),
        )
        return examples_first(result, count, modulus), examples_first(after, count, cells, modulus)

    def step(self, machine: Machine, state: State, logits: Array) -> State:
        after = self._call(_step, *self._step_inputs(machine, state, logits))
        return unpacked(after, *state.registers.shape)

    def step_vjp(
        self, machine: Machine, state: State, logits: Array, d_next: State, clip: float = 0.0
    ) -> tuple[State, Array]:
        inputs = *self._step_inputs(machine, state, logits), packed(d_next, self.dtype), float(clip or np.inf)
        d_state, d_logits = self._call(_step_vjp, *inputs)
        return unpacked(d_state, *state.registers.shape), examples_first(d_logits, *logits.shape)

    def optimizer(self, rule: Optimizer) -> Optimizer:
        return rule  # The weights are on the host, where a dispatch would cost as much as NumPy's update.

    def gradient_bytes(self, model: Model, batch: Batch) -> int:
        machine, values = model.machine, padding.room_for_values(batch.modulus)
        slots = padding.room_for_slots(machine.registers, batch.cells)
        rows = slots * (1 + machine.gates.count(WRITE)) + machine.sources + len(machine.wires)
        per_step = rows * values + 3 * len(machine.wires) * machine.sources + model.controller.carry_size
        steps = padding.room_for_steps(batch.longest, batch.modulus) + 4  # Some are working space.
        return padding.room_for_examples(len(batch)) * steps * per_step * self.dtype.itemsize

    def output(self, model: Model, batch: Batch, *, halt: bool = True) -> State:
        if type(model.controller) not in NETWORKS:
            return super().output(model, batch, halt=halt)
        state = self._call(runs.output, *self._run_inputs(model, batch), halt)
        return unpacked(state, len(batch), model.machine.registers, batch.modulus)

    def gradient(
        self, model: Model, batch: Batch, loss: Loss, settings: Settings = PLAIN, *, trace: bool = False
    ) -> Gradient:
        if type(model.controller) not in NETWORKS or type(loss) is not Loss:
            return super().gradient(model, batch, loss, settings, trace=trace)
        batch.require_narrow()
        if self.device == "cpu":
            limits.require_room("The gradient", self.gradient_bytes(model, batch))
        machine, count = model.machine, len(batch)
        steps = padding.room_for_steps(batch.longest, batch.modulus)
        shape = steps, machine.logits, padding.room_for_examples(count)
        given = settings.noise_for(machine, batch)
        noise = (
            _silence(shape, self.dtype, self._device)
            if given is None
            else padding.padded(given, shape, self.dtype)
        )
        choice = LossChoice(
            KINDS.index(loss.kind), loss.guard == "add", float(loss.epsilon), float(loss.overrun_cost)
        )
        techniques = runs.Techniques(
            float(settings.activation_clip or np.inf), float(settings.entropy_bonus), noise
        )
        total, d_weights, tape = self._call(
            runs.gradient, *self._run_inputs(model, batch), choice, techniques
        )
        states = None
        if trace:
            rows = np.asarray(tape)[: batch.longest]
            parts = (unpacked(row, count, machine.registers, batch.modulus) for row in rows)
            states = [State(*(part / part.sum(axis=2, keepdims=True) for part in state)) for state in parts]
        # Averaging comes last, since clipping applies to each example's own gradient.
        return Gradient(float(total) / count, np.asarray(d_weights) / count, "jit", states)

    @property
    def _device(self) -> Any:
        return find_device(self.device, self.threads)

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """It runs where the tables are."""
        with computing(self.dtype):
            results = _executables(self._device, self.threads).call(function, *arguments)
            return jax.block_until_ready(results)  # type: ignore[no-untyped-call]

    def _tables(self, machine_gates: tuple[Gate, ...], modulus: int) -> Tensor:
        return _tables(machine_gates, modulus, self.dtype, self._device)

    def _circuit(self, machine: Machine) -> Circuit:
        return _circuit(machine, unroll=self._device.platform != "cpu")

    def _step_inputs(self, machine: Machine, state: State, logits: Array) -> tuple[Any, ...]:
        tables = self._tables(machine.gates, state.registers.shape[2])
        wiring = examples_last(logits, self.dtype, machine.logits)
        return self._circuit(machine), tables, packed(state, self.dtype), wiring

    def _run_inputs(self, model: Model, batch: Batch) -> tuple[Any, ...]:
        batch.require_narrow()
        machine = model.machine
        start, expected = batch.slots(machine)
        slots = padding.room_for_slots(machine.registers, batch.cells)
        examples = runs.Examples(
            examples_last(start, np.int32, slots),
            examples_last(expected, np.int32, slots, fill=UNSCORED),
            examples_last(batch.steps, np.int32),
        )
        design = runs.Design(self._circuit(machine), model.controller)
        return (
            design,
            self._tables(machine.gates, batch.modulus),
            np.asarray(model.weights, self.dtype),
            examples,
        )


_circuit = functools.lru_cache(maxsize=64)(Circuit)
_executables = functools.cache(Executables)


@functools.lru_cache(maxsize=32)
def _tables(machine_gates: tuple[Gate, ...], modulus: int, dtype: np.dtype[Any], device: Any) -> Tensor:
    size = padding.room_for_values(modulus)
    limits.require_room("The gates' tables", 64 * size**2 * (len(machine_gates) + 1))
    with computing(dtype):
        return jax.device_put(
            np.stack([gates.table_of(gate, modulus, dtype) for gate in machine_gates]), device
        )


@functools.lru_cache(maxsize=4)
def _silence(shape: tuple[int, ...], dtype: np.dtype[Any], device: Any) -> Tensor:
    with computing(dtype):
        return jax.device_put(np.zeros(shape, dtype), device)


def _gate(circuit: Circuit, tables: Tensor, memory: Tensor, a: Tensor, b: Tensor) -> Any:
    (gate,) = circuit.machine.gates
    result = gates.form_of(gate)(tables[0], memory, a, b)
    return result, gates.written(memory, a, b) if gate == WRITE else memory


def _step(circuit: Circuit, tables: Tensor, state: Tensor, logits: Tensor) -> Tensor:
    return circuit.forward(tables, state, logits)[0]


def _step_vjp(
    circuit: Circuit, tables: Tensor, state: Tensor, logits: Tensor, d_next: Tensor, bound: Tensor
) -> Any:
    return circuit.backward(tables, circuit.forward(tables, state, logits)[1], d_next, bound)
