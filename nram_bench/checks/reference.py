"""Whole runs as they should be: the reference backend's step under the plain definitions."""

import functools
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nram_bench.backend import Backend, Settings
from nram_bench.checks import definitions, inputs
from nram_bench.checks.cases import rounding, seeded
from nram_bench.checks.differences import Slopes, differences
from nram_bench.machine import MLP, UNSCORED, Array, Batch, Controller, Loss, Machine, Model, State
from nram_bench.machine.gates import CORE_GATES
from nram_bench.registry import Registry


@functools.cache
def reference_backend() -> Backend:
    return Registry.load_built_in("backend", "numpy")()


class Trace(NamedTuple):
    slots: Array  # step × example × slot × value, after each step
    logits: Array  # step × example × logit, before any noise


@dataclass(frozen=True)
class Scenario:
    """A model, a batch and settings, all drawn from the name, and what they should give."""

    name: str
    machine: Machine = inputs.PAPER
    controller: Controller = MLP((6, 5))  # noqa: RUF009 (it is frozen)
    modulus: int = 5
    count: int = 3
    steps: int = 4
    sharpness: inputs.Sharpness = "soft"
    halt_bias: float = -1.0
    loss: Loss = Loss(epsilon=0.01)  # noqa: RUF009
    entropy_bonus: float = 0.0
    wiring_noise: float = 0.0
    activation_clip: float = 0.0
    repeated_to: int = 0  # The backend's batch, if it is larger. Each of its rows is any one of the examples.

    @property
    def needs(self) -> frozenset[str]:
        techniques = filter(vars(self).get, ("entropy_bonus", "wiring_noise", "activation_clip"))
        plugin_gates = set(self.machine.gates) - set(CORE_GATES)
        return frozenset(techniques).union(["plugin_gates"] if plugin_gates else [])

    def stages(self, steps: int | None = None) -> int:
        """Those that a value passes: in each step the controller, every gate and the register update."""
        return (steps or self.steps) * (len(self.machine.gates) + 2)

    def tolerance(self, backend: Backend, steps: int | None = None) -> float:
        return rounding(backend.dtype, self.stages(steps))

    @cached_property
    def model(self) -> Model:
        rng = seeded(f"{self.name}/model")
        return inputs.random_model(rng, self.sharpness, self.machine, self.controller, self.halt_bias)

    @cached_property
    def _examples(self) -> Batch:
        rng = seeded(f"{self.name}/batch")
        return inputs.random_batch(rng, self.machine, self.count, self.modulus, self.steps)

    @cached_property
    def _rows(self) -> Array:
        drawn = seeded(f"{self.name}/rows").randint(self.count, size=self.repeated_to)
        return drawn if self.repeated_to else np.arange(self.count)

    @cached_property
    def _noise(self) -> Array:
        shape = (self.steps, self.machine.logits - 1, self.count)
        return inputs.exact(self.wiring_noise * seeded(f"{self.name}/noise").gumbel(size=shape))

    def job(self, backend: Backend) -> tuple[Model, Batch, Settings]:
        """Fresh arguments in the backend's dtype."""
        noise = self._noise.astype(backend.dtype).take(self._rows, axis=2) if self.wiring_noise else None
        model = self.model.with_weights(self.model.weights.astype(backend.dtype))
        return model, self._examples[self._rows], Settings(self.activation_clip, self.entropy_bonus, noise)

    def state(self, slots: Array) -> State:
        return State(slots[:, : self.machine.registers], slots[:, self.machine.registers :])

    @cached_property
    def _trace(self) -> Trace:
        return self._run(self.model.weights[None])

    def after(self, step: int) -> tuple[State, Array]:
        """The state after a step, counted from 1, and the step's logits."""
        return self.state(self._trace.slots[step - 1, self._rows]), self._trace.logits[step - 1, self._rows]

    @cached_property
    def mean_loss(self) -> float:
        return float(self._losses(self._trace)[:, self._rows].mean())

    def output(self, *, halt: bool) -> State:
        outputs = []
        for example, limit in enumerate(self._examples.steps):
            stops = definitions.stop_probabilities(self._trace.logits[:limit, example, -1])
            slots = self._trace.slots[:limit, example]
            outputs.append(np.tensordot(stops, slots, axes=1) if halt else slots[-1])
        return self.state(np.stack(outputs)[self._rows])

    @cached_property
    def slopes(self) -> Slopes:
        return Slopes(self.name, functools.partial(self.slopes_at, self.model.weights), self.model.tensors())

    def slopes_at(self, weights: Array, directions: Array) -> Array:
        """Finite differences of the mean loss, with the effect of activation clipping if it is on."""
        corrections = self._clipping_corrections(weights)
        # Many cells make a large loss, whose rounding takes a longer nudge. Such runs must have no kink.
        stretch = max(1, self.modulus // 16)
        own = differences(
            lambda move: self._losses(self._run(weights + stretch * move), corrections), directions
        )
        return own[:, self._rows].mean(axis=1) / stretch

    def _clipping_corrections(self, weights: Array) -> Array | None:
        """Clipping changes the gradient g of a state to clip(g), as would a loss term (clip(g) − g)·state.

        These are the coefficients of those terms, found from the last step back. Each g is a finite
        difference taken before the division, so no backend's backward pass has a part in it.
        """
        if not self.activation_clip:
            return None
        corrections = np.zeros_like(self._trace.slots)
        coordinates = corrections[0, 0].size
        directions = np.eye(coordinates).reshape(coordinates, *corrections.shape[2:])

        def nudged(step: int, offsets: Array) -> Array:
            copies = np.broadcast_to(weights, (len(offsets), len(weights)))
            return self._losses(self._run(copies, step, np.repeat(offsets, self.count, axis=0)), corrections)

        for step in reversed(range(self.steps)):
            own = differences(functools.partial(nudged, step), directions).T.reshape(corrections.shape[1:])
            corrections[step] = np.clip(own, -self.activation_clip, self.activation_clip) - own
        return corrections

    def _run(self, weights: Array, nudged_step: int | None = None, nudges: Array | float = 0.0) -> Trace:
        """One copy of the batch for each row of `weights`, side by side."""
        copies, control = len(weights), functools.partial(definitions.control, self.controller)
        tensors = [self.model.tensors(row) for row in weights]
        carries = [np.zeros((self.count, self.controller.carry_size))] * copies
        slots = np.tile(np.eye(self.modulus)[self._examples.slots(self.machine)[0]], (copies, 1, 1))
        all_slots, all_logits = [], []
        for step in range(self.steps):
            seen = np.split(slots[:, : self.machine.registers, 0], copies)
            controls = list(map(control, tensors, seen, carries))
            logits, carries = np.concatenate([own for own, _ in controls]), [carry for _, carry in controls]
            wiring = logits.copy()
            wiring[:, :-1] += np.tile(self._noise[step].T, (copies, 1))
            slots = reference_backend().step(self.machine, self.state(slots), wiring).slots()
            if step == nudged_step:
                slots = (slots + nudges) / (slots + nudges).sum(axis=2, keepdims=True)
            all_slots.append(slots)
            all_logits.append(logits)
        return Trace(np.stack(all_slots), np.stack(all_logits))

    def _losses(self, trace: Trace, corrections: Array | None = None) -> Array:
        """copy × example"""
        expected = self._examples.slots(self.machine)[1]
        losses = np.empty(trace.slots.shape[1])
        entropy = definitions.entropy(self.machine, trace.logits) if self.entropy_bonus else None
        for row in range(len(losses)):
            example = row % self.count
            limit, scored = self._examples.steps[example], np.flatnonzero(expected[example] != UNSCORED)
            stops = definitions.stop_probabilities(trace.logits[:limit, row, -1])
            right = trace.slots[:limit, row][:, scored, expected[example, scored]]
            losses[row] = definitions.example_loss(self.loss, stops, right)
            if cost := self.loss.overrun_cost:
                losses[row] += cost * definitions.overrun_probability(trace.logits[:limit, row, -1])
            if entropy is not None:
                losses[row] -= self.entropy_bonus * entropy[:limit, row].sum()
            if corrections is not None:
                losses[row] += (corrections[:, example] * trace.slots[:, row]).sum()
        return losses.reshape(-1, self.count)


@functools.lru_cache(maxsize=1024)
def remembered(scenario: Scenario) -> Scenario:
    """The first equal scenario, which may already hold its reference results."""
    return scenario
