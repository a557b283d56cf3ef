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
from nram_torch.circuit import Circuit, CompiledCircuit
from nram_torch.controllers import network_of
from nram_torch.gates import form_of, table_of
from nram_torch.module import NRAM
from nram_torch.optimizers import TorchOptimizer
from nram_torch.runtime import cpu_settings


class TorchBackend(Backend):
    """PyTorch, eager or under torch.compile, on any of its devices."""

    name = "torch"
    modes = ("eager", "compile")
    libraries = ("torch",)

    def check_device(self, device: str) -> str:
        try:
            name = str(torch.device(device.strip().lower()))
            torch.ones(1, dtype=getattr(torch, self.dtype.name), device=name).item()
        except (RuntimeError, AssertionError, ImportError, TypeError) as error:
            reason = str(error).splitlines()[0].split(". ")[0]
            raise InputError(f"PyTorch cannot use device {device!r} ({reason}). Use cpu.") from error
        compilers = [os.environ["CXX"]] if "CXX" in os.environ else ["g++", "clang++", "cl"]
        if self.mode == "compile" and name == "cpu" and not any(map(shutil.which, compilers)):
            raise InputError(
                "torch.compile needs a C++ compiler, and found none. Install g++, or use eager mode."
            )
        return name

    def gate(self, gate: Gate, arguments: Sequence[Array], memory: Array) -> tuple[Array, Array]:
        with self._computing(gradient=False):
            cells = self._tensor(memory)
            table = table_of(gate, memory.shape[2], cells.dtype, cells.device)
            result, cells = form_of(gate)([self._tensor(argument) for argument in arguments], cells, table)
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
            # Sizes that are equal when a graph is traced must stay equal, so these differ.
            machine, count, modulus = model.machine, 32, 24
            cells = modulus if machine.uses_memory else 0
            state = State(np.ones((count, machine.registers, modulus)), np.ones((count, cells, modulus)))
            logits = np.zeros((count, machine.logits))
            self.step_vjp(machine, state, logits, state)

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
        steps = self._run(self._module(model), model.machine, batch, settings)
        for _ in range(batch.longest):
            with self._computing(gradient=False):  # Never across a yield, where the caller's code runs.
                registers, memory, logits = next(steps)
            yield _state(registers, memory), _array(logits)

    def output(self, model: Model, batch: Batch, *, halt: bool = True) -> State:
        if network_of(model.controller) is None:
            return super().output(model, batch, halt=halt)
        with self._computing(gradient=False):
            start = map(self._tensor, batch.state(model.machine, self.dtype))
            return _state(*self._module(model)(*start, torch.tensor(batch.steps), halt=halt))

    def gradient(
        self, model: Model, batch: Batch, loss: Loss, settings: Settings = PLAIN, *, trace: bool = False
    ) -> Gradient:
        if network_of(model.controller) is None:
            return super().gradient(model, batch, loss, settings, trace=trace)
        if self.device == "cpu":
            limits.require_room("The gradient", self.gradient_bytes(model, batch))
        expected = batch.slots(model.machine)[1]
        with self._computing(gradient=True):
            module = self._module(model)
            *states, logits = zip(*self._run(module, model.machine, batch, settings), strict=True)
            right, all_logits = self._right(states, expected), torch.stack(logits)
            halt_logits = all_logits[:, :, -1]
            terms = loss(_array(right), expected != UNSCORED, _array(halt_logits), batch.steps)
            outputs, seeds, total = (
                [right, halt_logits],
                [terms.d_right, terms.d_halt_logits],
                terms.losses.sum(),
            )
            if settings.entropy_bonus:
                bonus = settings.entropy_bonus * (np.arange(batch.longest)[:, None] < batch.steps)
                outputs.append(_entropy(model.machine, all_logits))
                seeds.append(-bonus)
                total -= (bonus * _array(outputs[-1])).sum()
            (d_weights,) = torch.autograd.grad(outputs, module.weights, list(map(self._tensor, seeds)))
        tape = [_state(*state) for state in zip(*states, strict=True)] if trace else None
        # Averaging comes last, since clipping applies to each example's own gradient.
        return Gradient(float(total) / len(batch), _array(d_weights) / len(batch), "autograd", tape)

    def _right(self, states: Sequence[Sequence[Tensor]], expected: Array) -> Tensor:
        """The probability of each slot's right value: step × example × slot."""
        values = torch.tensor(np.maximum(expected, 0)[:, :, None], device=self.device)
        parts = values.tensor_split([states[0][0].shape[1]], dim=1)
        chances = [
            torch.stack([state.gather(2, part) for state in steps])
            for steps, part in zip(states, parts, strict=True)
        ]
        return torch.cat(chances, dim=2).squeeze(3)

    def _module(self, model: Model) -> NRAM:
        module = NRAM(model.with_weights(np.ascontiguousarray(model.weights, self.dtype)))
        module.circuit = _circuit(model.machine, self.mode)
        return module.to(self.device)

    def _run(
        self, module: NRAM, machine: Machine, batch: Batch, settings: Settings
    ) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        registers, memory = map(self._tensor, batch.state(machine, self.dtype))
        given, noise = settings.noise_for(machine, batch), None
        if given is not None:
            noise = torch.nn.functional.pad(self._tensor(given).transpose(1, 2), (0, 1))
        return module.run(registers, memory, batch.longest, noise=noise, clip=settings.activation_clip)

    @contextlib.contextmanager
    def _computing(self, *, gradient: bool) -> Iterator[None]:
        with cpu_settings(self.threads), torch.set_grad_enabled(gradient):
            yield

    def _tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(np.array(array, self.dtype, order="C")).to(self.device)


@functools.lru_cache(maxsize=64)
def _circuit(machine: Machine, mode: str) -> Circuit:
    return CompiledCircuit(machine) if mode == "compile" else Circuit(machine)


def _entropy(machine: Machine, logits: Tensor) -> Tensor:
    """The summed entropy of every wire's softmax: step × example."""
    wires = torch.split(logits[:, :, :-1], [wire.stop - wire.start for wire in machine.wires], dim=2)
    logs = torch.cat([wire.log_softmax(dim=2) for wire in wires], dim=2)
    return -(logs.exp() * logs).sum(dim=2)


def _array(tensor: Tensor) -> Array:
    return tensor.detach().cpu().numpy()


def _state(registers: Tensor, memory: Tensor) -> State:
    return State(_array(registers), _array(memory))
