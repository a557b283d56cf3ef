"""The backend interface. A backend supplies gates, one step, its gradient and an optimizer.

NumPy arrays go in and come out. The loop over steps is shared, as is the interpreter of discrete mode, and a
backend may override either for speed.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from nram_bench import limits
from nram_bench.errors import InputError
from nram_bench.machine.arrays import Array, State, sigmoid
from nram_bench.machine.batch import UNSCORED, Batch
from nram_bench.machine.circuits import check_circuits, model_from_circuits
from nram_bench.machine.discrete import DiscreteStep, run_discrete_together
from nram_bench.machine.gates import Gate
from nram_bench.machine.layout import Machine
from nram_bench.machine.liveness import live_gates
from nram_bench.machine.losses import Loss, LossTerms, wiring_entropy
from nram_bench.machine.model import Model
from nram_bench.machine.optimizers import Optimizer
from nram_bench.machine.outcome import Outcome

FEATURES = frozenset({"gradient", "activation_clip", "entropy_bonus", "wiring_noise", "plugin_gates"})


@dataclass(frozen=True, eq=False)
class Settings:
    """What `Backend.gradient` is told of one update's techniques. 0 and None turn a technique off."""

    activation_clip: float = 0.0
    entropy_bonus: float = 0.0
    wiring_noise: Array | None = None  # step × logit (halting left out) × example, already scaled

    def noise_for(self, machine: Machine, batch: Batch) -> Array | None:
        """The wiring noise, checked against the job that it is for."""
        shape = (batch.longest, machine.logits - 1, len(batch))
        if self.wiring_noise is not None and self.wiring_noise.shape != shape:
            raise InputError(f"The wiring noise has shape {self.wiring_noise.shape}, but needs {shape}.")
        return self.wiring_noise


PLAIN = Settings()


@dataclass(frozen=True, eq=False)
class Gradient:
    """What `Backend.gradient` gives."""

    loss: float  # The batch's mean, less the entropy bonus.
    weights: Array  # Laid out as the model's weights.
    path: str  # "shared" for the shared loop; an override gives its own name.
    states: list[State] | None = None  # On request, the tape. Past an example's limit it may hold anything.


class Backend(ABC):
    """The machine on one library. A subclass sets `name` and writes the abstract methods.

    >>> model = nb.compile_program("write(0, read(0) + 1); halt")
    >>> batch = nb.Batch([[2, 0, 0, 0]], expected=[[3, 0, 0, 0]])
    >>> backend = nb.get_backend("numba")
    >>> backend.output(model, batch).memory.argmax(axis=2).tolist()
    [[3, 0, 0, 0]]
    >>> backend.gradient(model, batch, nb.Loss()).weights.shape == model.weights.shape
    True
    """

    name: ClassVar[str]
    dtypes: ClassVar[tuple[str, ...]] = ("float32", "float64")  # The first is the default, as for modes.
    modes: ClassVar[tuple[str, ...]] = ("eager",)
    features: ClassVar[frozenset[str]] = FEATURES  # A run that needs any other is refused.
    libraries: ClassVar[tuple[str, ...]] = ()  # Distributions whose versions go on record.
    revision: ClassVar[int] = 1  # Part of a run's key. Raise it when results change.

    def __init__(
        self, dtype: str | None = None, device: str = "cpu", mode: str | None = None, threads: int = 1
    ) -> None:
        self.dtype = np.dtype(self._choose("dtype", dtype, self.dtypes))
        self.mode = self._choose("mode", mode, self.modes)
        self.device = self.check_device(device)
        self.threads = limits.read_count("The number of threads", threads, 1, 1024)

    def _choose(self, option: str, value: str | None, offered: Sequence[str]) -> str:
        chosen = offered[0] if value is None else value.strip().lower()
        if chosen not in offered:
            raise InputError(f"Backend {self.name!r} has no {option} {value!r}. Use {' or '.join(offered)}.")
        return chosen

    @property
    def accelerator(self) -> str | None:
        """The name of the GPU in use, for the record."""
        return None

    def check_device(self, device: str) -> str:
        """The device's name, if this backend can run there."""
        return self._choose("device", device, ("cpu",))

    @abstractmethod
    def gate(self, gate: Gate, arguments: Sequence[Array], memory: Array) -> tuple[Array, Array]:
        """The result (batch × value) and the memory (batch × cell × value) after one fuzzy gate."""

    @abstractmethod
    def step(self, machine: Machine, state: State, logits: Array) -> State:
        """One circuit step, the division by each sum included. `logits` is batch × logit."""

    @abstractmethod
    def step_vjp(
        self, machine: Machine, state: State, logits: Array, d_next: State, clip: float = 0.0
    ) -> tuple[State, Array]:
        """The gradients of `state` and `logits`; halting's is 0.

        Unless `clip` is 0, `d_next` is cut to ±clip once it has passed back through the division.
        """

    @abstractmethod
    def optimizer(self, rule: Optimizer) -> Optimizer:
        """This backend's own form of `rule`, or `rule` itself if it has none."""

    def prepare(self, model: Model, *, training: bool = True) -> None:
        """Compile what this model needs, so that it can be timed apart.

        Whatever has to compile later does so within `with nram_bench.compiling():`.
        """
        return None

    def prepare_discrete(self) -> None:
        """Compile what discrete mode needs."""
        return None

    def gradient_bytes(self, model: Model, batch: Batch) -> int:
        """An estimate of the memory that `gradient` needs."""
        machine = model.machine
        slots = machine.registers + batch.cells
        per_step = slots * (batch.modulus + 6) + 8 * machine.logits + 8 * sum(model.controller.hidden)
        working = 8 * batch.modulus * (batch.modulus + machine.sources)
        return len(batch) * (batch.longest * per_step + working) * self.dtype.itemsize

    def run(self, model: Model, batch: Batch, settings: Settings = PLAIN) -> Iterator[tuple[State, Array]]:
        """The state after each step up to the longest limit, with that step's logits before any noise."""
        for state, logits, _, _ in self._steps(model, batch, settings):
            yield state, logits

    def output(self, model: Model, batch: Batch, *, halt: bool = True) -> State:
        """The fuzzy output: each state weighted by its chance of being last. It keeps no tape.

        It ends as soon as no example has any chance of still running.
        """
        batch.require_narrow()
        registers = np.zeros((len(batch), model.machine.registers, batch.modulus), self.dtype)
        memory = np.zeros((len(batch), batch.cells, batch.modulus), self.dtype)
        running = np.ones(len(batch), self.dtype)
        for step, (state, logits) in enumerate(self.run(model, batch), start=1):
            stop = running * np.where(step < batch.steps, sigmoid(logits[:, -1]) * halt, 1)
            running = running - stop
            registers += stop[:, None, None] * state.registers
            memory += stop[:, None, None] * state.memory
            if not running.any():
                break
        return State(registers, memory)

    def loss(self, model: Model, batch: Batch, loss: Loss, settings: Settings = PLAIN) -> float:
        """The value that `gradient` differentiates, from the forward pass alone."""
        expected = batch.slots(model.machine)[1]
        steps = [(_right(state, expected), logits) for state, logits in self.run(model, batch, settings)]
        right, logits = (np.stack(part) for part in zip(*steps, strict=True))
        return float(_objective(model.machine, batch, loss, settings, right, logits)[0].losses.mean())

    def gradient(
        self, model: Model, batch: Batch, loss: Loss, settings: Settings = PLAIN, *, trace: bool = False
    ) -> Gradient:
        """The loss, and its gradient with respect to the weights."""
        batch.require_narrow()
        limits.require_room("The gradient", Backend.gradient_bytes(self, model, batch))
        machine, controller = model.machine, model.controller
        expected = batch.slots(machine)[1]
        after, logits, wirings, saved = zip(*self._steps(model, batch, settings), strict=True)
        right = np.stack([_right(state, expected) for state in after])
        terms, d_logits = _objective(machine, batch, loss, settings, right, np.stack(logits))

        before = (batch.state(machine, self.dtype), *after[:-1])
        tensors = model.tensors(model.weights.astype(self.dtype, copy=False))
        d_weights = np.zeros(len(model.weights), self.dtype)
        d_tensors = model.tensors(d_weights)
        d_slots = np.zeros_like(after[-1].slots(), self.dtype)  # Laid out as the backend prefers.
        d_state = State(d_slots[:, : machine.registers], d_slots[:, machine.registers :])
        d_carry = np.zeros((len(batch), controller.carry_size), self.dtype)
        example, slot = np.nonzero(expected != UNSCORED)
        for step in reversed(range(len(after))):
            d_slots[example, slot, expected[example, slot]] += terms.d_right[step, example, slot]
            d_before, d_wiring = self.step_vjp(
                machine, before[step], wirings[step], d_state, settings.activation_clip
            )
            d_inputs, d_carry = controller.backward(
                tensors, saved[step], d_wiring + d_logits[step], d_carry, d_tensors
            )
            d_state.registers[...], d_state.memory[...] = d_before
            d_state.registers[:, :, 0] += d_inputs
        # Averaging comes last, since clipping applies to each example's own gradient.
        return Gradient(
            float(terms.losses.mean()), d_weights / len(batch), "shared", list(after) if trace else None
        )

    def run_discrete(self, model: Model, batches: Sequence[Batch], *, halt: bool = True) -> list[Outcome]:
        """Run each batch in discrete mode. Unless it is overridden, this is the reference interpreter."""
        return run_discrete_together(model, batches, halt=halt)

    def run_circuits(
        self, machine: Machine, circuits: ArrayLike, batch: Batch, *, halt: bool = True
    ) -> Outcome:
        """Run tables of circuits, program × case × choice, in discrete mode."""
        tables = check_circuits(machine, circuits, ("program", "case", "choice"))
        limits.require_room(
            "Discrete execution", 16 * len(tables) * len(batch) * (machine.registers + batch.cells)
        )
        outcomes = [
            self.run_discrete(model_from_circuits(machine, table), [batch], halt=halt)[0] for table in tables
        ]
        return Outcome(
            np.stack([outcome.registers for outcome in outcomes]),
            np.stack([outcome.memory for outcome in outcomes]),
            np.stack([outcome.steps for outcome in outcomes]),
            np.stack([outcome.faulted for outcome in outcomes]),
        )

    def find_live_gates(self, model: Model, batches: Sequence[Batch]) -> Array:
        """Whether each gate writes, or reaches a register or a write, in any step of these examples."""
        live = np.zeros(len(model.machine.gates), bool)

        def observe(step: DiscreteStep) -> None:
            live[live_gates(model.machine, step.circuits).any(axis=0)] = True

        run_discrete_together(model, batches, observe=observe)
        return live

    def _steps(
        self, model: Model, batch: Batch, settings: Settings
    ) -> Iterator[tuple[State, Array, Array, Any]]:
        """Each step's new state, its logits without and with noise, and what the controller saved."""
        machine = model.machine
        noise = settings.noise_for(machine, batch)
        tensors = model.tensors(model.weights.astype(self.dtype, copy=False))
        state = batch.state(machine, self.dtype)
        carry = np.zeros((len(batch), model.controller.carry_size), self.dtype)
        for step in range(batch.longest):
            logits, carry, saved = model.controller.forward(tensors, state.registers[:, :, 0], carry)
            wiring = logits
            if noise is not None:
                wiring = logits.copy()
                wiring[:, :-1] += noise[step].T
            state = self.step(machine, state, wiring)
            yield state, logits, wiring, saved


def _right(state: State, expected: Array) -> Array:
    """The probability of each slot's right value: example × slot. Unscored slots get any number."""
    return np.take_along_axis(state.slots(), np.maximum(expected, 0)[:, :, None], axis=2)[:, :, 0]


def _objective(
    machine: Machine, batch: Batch, loss: Loss, settings: Settings, right: Array, logits: Array
) -> tuple[LossTerms, Array]:
    """Each example's loss less its entropy bonus, and the gradient that reaches the logits directly."""
    terms = loss(right, batch.slots(machine)[1] != UNSCORED, logits[:, :, -1], batch.steps)
    d_logits = np.zeros_like(logits)
    if settings.entropy_bonus:
        entropy, d_entropy = wiring_entropy(machine, logits)
        bonus = settings.entropy_bonus * (np.arange(len(logits))[:, None] < batch.steps)
        terms = terms._replace(losses=terms.losses - (bonus * entropy).sum(axis=0))
        d_logits -= bonus[:, :, None] * d_entropy
    d_logits[:, :, -1] = terms.d_halt_logits
    return terms, d_logits
