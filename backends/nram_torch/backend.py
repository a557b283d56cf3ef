"""The `torch` backend: autograd through the whole run, eager or with each step compiled."""

import contextlib
import functools
import os
import shutil
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from nram_bench import limits
from nram_bench.backend import PLAIN, Backend, Gradient, Settings
from nram_bench.errors import InputError
from nram_bench.machine.arrays import Array, State
from nram_bench.machine.batch import UNSCORED, Batch
from nram_bench.machine.gates import WRITE, Gate
from nram_bench.machine.layout import Machine
from nram_bench.machine.losses import Loss
from nram_bench.machine.model import Model
from nram_bench.machine.optimizers import SGD, Adam, Optimizer
from nram_torch import losses, runs
from nram_torch.circuit import Circuit, entropy
from nram_torch.compiled import CompiledCircuit
from nram_torch.gates import form_of, tables_of
from nram_torch.networks import network_of
from nram_torch.optimizers import TorchOptimizer
from nram_torch.runtime import cpu_settings


class TorchBackend(Backend):
    """PyTorch, eager or under torch.compile, on any of its devices."""

    name = "torch"
    modes = ("eager", "compile")
    libraries = ("torch",)
    revision = 2

    @property
    def accelerator(self) -> str | None:
        kind = torch.device(self.device).type
        if kind == "cpu":
            return None
        name_of = getattr(torch.get_device_module(kind), "get_device_name", None)
        return name_of(self.device) if name_of else kind

    def check_device(self, device: str) -> str:
        try:
            name = str(torch.device(device.strip().lower()))
            torch.ones(1, dtype=getattr(torch, self.dtype.name), device=name).item()
        except (RuntimeError, AssertionError, ImportError, TypeError) as error:
            reason = str(error).splitlines()[0].split(". ")[0]
            raise InputError(
                f"PyTorch cannot use device {device!r} ({reason}). "
                "Use cpu, or install the build of PyTorch for that device: see pytorch.org/get-started."
            ) from error
        compilers = [os.environ["CXX"]] if "CXX" in os.environ else ["g++", "clang++", "cl"]
        if self.mode == "compile" and name == "cpu" and not any(map(shutil.which, compilers)):
            raise InputError(
                "torch.compile needs a C++ compiler, and found none. Install g++, or use eager mode."
            )
        return name

    def gate(self, gate: Gate, arguments: Sequence[Array], memory: Array) -> tuple[Array, Array]:
        with self._computing(gradient=False):
            cells, *given = (self._tensor(np.moveaxis(array, 0, -1)) for array in (memory, *arguments))
            (table,) = tables_of((gate,), memory.shape[2], cells.dtype, cells.device)
            result, cells = (part.movedim(-1, 0) for part in form_of(gate)(given, cells, table))
            return _array(result.clone()), _array(cells)  # A constant's result is a view of its table.

    def step(self, machine: Machine, state: State, logits: Array) -> State:
        with self._computing(gradient=False):
            return _state(*_circuit(machine, self.mode)(*map(self._tensor, (*state, logits))))

    def step_vjp(
        self, machine: Machine, state: State, logits: Array, d_next: State, clip: float = 0.0
    ) -> tuple[State, Array]:
        with self._computing(gradient=True):
            inputs = [self._tensor(array).requires_grad_() for array in (*state, logits)]
            outputs = _circuit(machine, self.mode)(*inputs, clip)
            *d_state, d_logits = torch.autograd.grad(outputs, inputs, list(map(self._tensor, d_next)))
            return _state(*d_state), _array(d_logits)

    def optimizer(self, rule: Optimizer) -> Optimizer:
        if type(rule) is Adam:
            betas = (float(rule.beta1), float(rule.beta2))
            return TorchOptimizer(rule.learning_rate, "Adam", betas=betas, eps=rule.epsilon, fused=True)
        if type(rule) is SGD:
            return TorchOptimizer(rule.learning_rate, "SGD")
        return rule

    def prepare(self, model: Model, *, training: bool = True) -> None:
        if training:
            self.optimizer(Adam())  # The first optimizer imports PyTorch's compiler, which takes seconds.
        if self.mode == "compile":
            machine = model.machine
            state = State(np.ones((2, machine.registers, 2)), np.ones((2, 2 * machine.uses_memory, 2)))
            self.step(machine, state, np.zeros((2, machine.logits)))

    def gradient_bytes(self, model: Model, batch: Batch) -> int:
        # Autograd also keeps the memory after each write, and the sources that each gate chose among.
        machine = model.machine
        rows = batch.cells * (1 + machine.gates.count(WRITE)) + len(machine.gates) * (machine.sources + 8)
        extra = len(batch) * batch.longest * rows * batch.modulus * self.dtype.itemsize
        return super().gradient_bytes(model, batch) + extra

    def run(self, model: Model, batch: Batch, settings: Settings = PLAIN) -> Iterator[tuple[State, Array]]:
        if network_of(model.controller) is None:
            yield from super().run(model, batch, settings)
            return
        steps = self._tensor_steps(model, self._tensor(model.weights), batch, settings)
        for _ in range(batch.longest):
            with self._computing(gradient=False):  # Never across a yield, where the caller's code runs.
                state, logits, _ = next(steps)
            yield _unpacked(model.machine, state), _array(logits.T)

    def output(self, model: Model, batch: Batch, *, halt: bool = True) -> State:
        if network_of(model.controller) is None:
            return super().output(model, batch, halt=halt)
        with self._computing(gradient=False):
            circuit, weights = _circuit(model.machine, self.mode), self._tensor(model.weights)
            start, step_limits = self._start(model.machine, batch), self._integers(batch.steps)
            return _unpacked(model.machine, runs.output(model, circuit, weights, start, step_limits, halt))

    def gradient(
        self, model: Model, batch: Batch, loss: Loss, settings: Settings = PLAIN, *, trace: bool = False
    ) -> Gradient:
        if network_of(model.controller) is None or type(loss) is not Loss:
            return super().gradient(model, batch, loss, settings, trace=trace)
        batch.require_narrow()
        if self.device == "cpu":
            limits.require_room("The gradient", self.gradient_bytes(model, batch))
        with self._computing(gradient=True):
            weights = self._tensor(model.weights).requires_grad_()
            expected, step_limits = map(self._integers, (batch.slots(model.machine)[1].T, batch.steps))
            steps = self._tensor_steps(
                model, weights, batch, settings, expected.clamp(min=0).view(-1, 1, len(batch))
            )
            states, each_logits, chances = zip(*steps, strict=True)
            logits, right = torch.stack(each_logits).transpose(0, 1), torch.stack(chances).squeeze(2)
            total = losses.total(loss, right, expected != UNSCORED, logits[-1], step_limits)
            if settings.entropy_bonus:
                running = torch.arange(len(states), device=self.device)[:, None] < step_limits
                total = total - settings.entropy_bonus * (running * entropy(model.machine, logits)).sum()
            (d_weights,) = torch.autograd.grad(total, weights)
        tape = [_unpacked(model.machine, state) for state in states] if trace else None
        # Averaging comes last, since clipping applies to each example's own gradient.
        return Gradient(total.item() / len(batch), _array(d_weights) / len(batch), "autograd", tape)

    def _tensor_steps(
        self, model: Model, weights: Tensor, batch: Batch, settings: Settings, values: Tensor | None = None
    ) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        machine = model.machine
        given = settings.noise_for(machine, batch)
        noise = None if given is None else torch.nn.functional.pad(self._tensor(given), (0, 0, 0, 1))
        circuit, start = _circuit(machine, self.mode), self._start(machine, batch)
        return runs.steps(
            model, circuit, weights, start, batch.longest, noise, settings.activation_clip, values
        )

    def _start(self, machine: Machine, batch: Batch) -> Tensor:
        batch.require_narrow()
        slots = self._integers(batch.slots(machine)[0].T)
        values = torch.arange(batch.modulus, device=self.device)
        return (slots[:, None] == values[:, None]).to(getattr(torch, self.dtype.name))

    @contextlib.contextmanager
    def _computing(self, *, gradient: bool) -> Iterator[None]:
        with cpu_settings(self.threads), torch.set_grad_enabled(gradient):
            yield

    def _tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(np.array(array, self.dtype, order="C")).to(self.device)

    def _integers(self, array: Array) -> Tensor:
        return torch.from_numpy(array.copy()).to(self.device)


@functools.lru_cache(maxsize=64)
def _circuit(machine: Machine, mode: str) -> Circuit:
    return CompiledCircuit(machine) if mode == "compile" else Circuit(machine)


def _array(tensor: Tensor) -> Array:
    return tensor.detach().cpu().numpy()


def _state(registers: Tensor, memory: Tensor) -> State:
    return State(_array(registers), _array(memory))


def _unpacked(machine: Machine, state: Tensor) -> State:
    return State(*np.split(_array(state).transpose(2, 0, 1), [machine.registers], axis=1))
