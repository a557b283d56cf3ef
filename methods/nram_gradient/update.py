"""One attempt's weights, and the update that moves them."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from nram_bench import Array, Batch, Loss, Model, Problem, Settings, StepLimit
from nram_gradient.chain import Chain, update_rule
from nram_gradient.examples import BatchStream, Curriculum
from nram_gradient.initialisation import beginning
from nram_gradient.noise import WiringNoise


class DivergedError(ArithmeticError):
    """The loss is no longer finite."""


class Trainer:
    """Starts from fresh weights. Everything random comes from `rng`, so backends see the same numbers."""

    def __init__(self, problem: Problem, rng: np.random.RandomState) -> None:
        self._backend = problem.backend
        self._rng = rng
        self._empty, self._centring, parameters = beginning(problem, rng)
        if steps := problem.settings.machine.steps:
            self._empty = replace(self._empty, step_limit=StepLimit(*steps))
        self.curriculum = Curriculum(problem.settings.curriculum, problem.sizes)
        self.updates = 0
        self.path: str | None = None
        self._kept = parameters
        self.revive(problem)

    def keep_candidate(self) -> None:
        """Make the present candidate the one that `revive` goes back to."""
        self._kept = self._average

    def revive(self, problem: Problem) -> None:
        """Go on from the kept weights, with a fresh optimizer and this problem's settings."""
        recipe, backend, rng = problem.settings, self._backend, self._rng
        self._recipe = recipe
        self._parameters = self._average = self._kept
        self.rule = update_rule(problem)
        self._chain = Chain(backend.optimizer(self.rule), recipe.optimizer, rng)
        self._chain_state = self._chain.init(self._parameters)
        self._stream = BatchStream(problem, rng)
        self._noise = WiringNoise(recipe.optimizer, self._empty.machine, backend.dtype, rng)
        self._branch_decays = self._list_branch_decays()
        self.loss = Loss(recipe.loss.kind, recipe.loss.guard, recipe.loss.epsilon, recipe.loss.overrun_cost)
        self.is_polishing = False

    @property
    def model(self) -> Model:
        return self._empty.with_weights(self._centring.weights(self._parameters))

    @property
    def candidate(self) -> Model:
        """The model with its recent weights averaged, which takes the jitter out of its wires."""
        return self._empty.with_weights(self._centring.weights(self._average))

    def start_polishing(self, *, keep_rest: bool) -> None:
        """Go on in smaller moves. With `keep_rest`, also score the cells that must stay as they are."""
        self.is_polishing = True
        if keep_rest:
            self._stream.score_kept_cells()

    def next_batch(self) -> Batch:
        return self._stream.next(self.curriculum)

    def settings(self, batch: Batch) -> Settings:
        recipe = self._recipe
        return Settings(
            recipe.optimizer.activation_clip,
            recipe.loss.entropy_bonus * math.exp(-self.updates / recipe.loss.entropy_decay),
            self._noise.draw(batch) if recipe.optimizer.wiring_noise else None,
        )

    @np.errstate(all="ignore")  # Divergence is reported below, once.
    def update(self, batch: Batch | None = None) -> float:
        """Learn from `batch`, or from the curriculum's next one. Returns the loss before the update."""
        batch = self.next_batch() if batch is None else batch
        result = self._backend.gradient(self.model, batch, self.loss, self.settings(batch))
        loss, gradient = result.loss, self._centring.pull_back(result.weights)
        if l2 := self._recipe.loss.l2:
            loss += l2 * float(np.square(self._parameters).sum())
            gradient = gradient + 2 * l2 * self._parameters
        self._descend(gradient)
        self.updates, self.path = self.updates + 1, result.path
        if not math.isfinite(loss):  # Weights that are not finite are left to validation.
            raise DivergedError(f"The loss stopped being finite at update {self.updates:,}.")
        return loss

    def _descend(self, gradient: Array) -> None:
        before, optimizer = self._parameters, self._recipe.optimizer
        waiting = self.updates < optimizer.halt_delay
        if waiting:
            gradient = gradient.copy()
            gradient[self._halting] = 0
        after, self._chain_state = self._chain.update(before, gradient, self._chain_state)
        if optimizer.branch_decay:
            after = after - self._branch_decays * before
        if self.is_polishing and optimizer.polish_rate != 1:
            after = before + optimizer.polish_rate * (after - before)
        if waiting:  # Weight decay and gradient noise would move them too.
            after = after.copy()
            after[self._halting] = before[self._halting]
        self._parameters = after
        span = min(self._recipe.validation.average, self.updates + 1)
        self._average = after if span == 1 else self._average + (after - self._average) / span

    def _list_branch_decays(self) -> Array:
        """Return the share that each parameter loses in an update. Only input weights lose any."""
        optimizer = self._recipe.optimizer
        decays = np.zeros_like(self._parameters)
        if layer := self._empty.controller.input_layer:
            self._empty.tensors(decays)[layer[0]][...] = optimizer.learning_rate * optimizer.branch_decay
        return decays

    @cached_property
    def _halting(self) -> Array:
        """Where the output layer's weights for the halting logit are."""
        positions = self._empty.tensors(np.arange(len(self._parameters)))
        layer = self._empty.controller.output_layer or ()
        return np.array([position for name in layer for position in positions[name][..., -1].flat], np.intp)
