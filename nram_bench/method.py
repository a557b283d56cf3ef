"""The method interface: a way of learning, and all that it is told."""

import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from nram_bench import limits
from nram_bench.backend import Backend
from nram_bench.machine import Array, Batch, Model, StepLimit
from nram_bench.machine.gates import PAPER_GATES
from nram_bench.task import Task

Candidate = Model | Callable[[Array], Any]
"""A model, or a predictor: a function from starting memories (example × cell) to final ones."""

HOSTS: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
"""Who answers each problem. A problem holds a number, so that no attribute of it leads to the task."""


_Steps = Annotated[int, Field(ge=0, le=limits.STEPS)]
_Width = Annotated[int, Field(ge=1, le=limits.LAYER_WIDTH)]


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class MachineSettings(_Section):
    """A method that declares `machine: MachineSettings` gets that model from `problem.empty_model()`.

    docs/recipes.md describes the settings.
    """

    registers: int = Field(default=6, ge=1, le=limits.REGISTERS)
    gates: tuple[str, ...] = Field(
        default=tuple(gate.name for gate in PAPER_GATES),
        min_length=1,
        max_length=limits.GATES,
        json_schema_extra={"plugin": "gate"},
    )
    repeat: int = Field(default=1, ge=1, le=limits.GATES)
    controller: str = Field(default="mlp", json_schema_extra={"plugin": "controller"})
    hidden: tuple[_Width, ...] = Field(default=(16,), max_length=limits.LAYERS)
    steps: tuple[_Steps, _Steps] | None = None


class ValidationSettings(_Section):
    mode: Literal["discrete", "fuzzy", "both"] = "both"
    examples: int = Field(default=200, ge=1, le=limits.BATCH)
    robust: bool = False
    clean: bool = False


class BudgetSettings(_Section):
    seconds: float = Field(default=0.0, ge=0, le=1e9)
    attempts: int = Field(default=0, ge=0, le=10**12)
    validations: int = Field(default=0, ge=0, le=10**12)


class Spent(NamedTuple):
    """By the whole run, the present attempt included."""

    seconds: float  # Of CPU.
    attempts: int
    updates: int
    candidates: int


@dataclass(frozen=True)
class Problem:
    """All that a method is told: examples at the training `sizes`, a backend and the run's settings.

    >>> class Idle(nb.Method):
    ...     name = "idle"
    ...
    ...     def attempt(self, problem, rng):
    ...         problem.log(examples=len(problem.sample(rng, problem.sizes[-1], 8)))
    ...         yield lambda memory: memory
    >>> nb.run("copy", method=Idle, overrides={"budget.attempts": 3})[0].record.examples
    24
    """

    sizes: range
    filled_registers: int  # A task without memory fills this many, and has a fixed M.
    fixed_modulus: int | None
    settings: Any  # An instance of the method's own `Settings`.
    validation: ValidationSettings
    budget: BudgetSettings
    _host: int

    @property
    def backend(self) -> Backend:
        """The run's backend."""
        return HOSTS[self._host].setup.backend

    @property
    def start(self) -> Model | None:
        """A copy of the model that every attempt is to begin from, if the run has one."""
        model = HOSTS[self._host].setup.start
        return model and model.with_weights(model.weights.copy())

    @property
    def spent(self) -> Spent:
        """The run's `seconds` of CPU, `attempts`, `updates` and `candidates` so far."""
        return HOSTS[self._host].spent()

    def cells(self, size: int) -> int:
        """The least memory that holds an example of this size."""
        return HOSTS[self._host].setup.task.cells(size)

    def task_steps(self, size: int) -> int:
        """The task's step limit."""
        return Task.steps(HOSTS[self._host].setup.task, size)

    def steps(self, size: int) -> int:
        """The limit that a model is tested under: the task's, or `machine.steps` where that is lower."""
        own = getattr(getattr(self.settings, "machine", None), "steps", None)
        return min(StepLimit(*own).at(size), self.task_steps(size)) if own else self.task_steps(size)

    def sample(
        self, rng: np.random.RandomState, size: int, count: int, memory_size: int | None = None
    ) -> Batch:
        """Fresh examples of a training size under the task's limit, by default in the tests' memory."""
        return HOSTS[self._host].sample(rng, size, count, memory_size)

    def kept(self, batch: Batch) -> Array:
        """True for the unscored cells that a `clean` program leaves as they were: example × column."""
        return Task.kept(HOSTS[self._host].setup.task, batch)

    def level_error(self, model: Model, size: int) -> float:
        """The fuzzy error on a few validation examples of one size."""
        return HOSTS[self._host].level_error(model, size)

    def log(
        self, *, loss: float | None = None, level: int | None = None, path: str | None = None, **counts: int
    ) -> None:
        """Add to counters such as `updates`. The rest go on record with the next candidate."""
        HOSTS[self._host].log(loss, level, path, counts)

    def plugin(self, kind: Literal["gate", "controller", "optimizer"], name: str) -> Any:
        """One that the settings name, or one that is installed."""
        return HOSTS[self._host].setup.plugin(kind, name)

    def empty_model(self) -> Model:
        """The model that `settings.machine` describes, with every weight 0."""
        return HOSTS[self._host].setup.empty_model(self.settings)


class Method(ABC):
    """A way of learning from examples. The docstring's first line describes it in `nram-bench list`.

    A subclass sets `name` and writes `attempt`. docs/methods.md has the rules. `Settings` is a pydantic
    model. Its plain fields form a recipe's section under the method's name, and a field that is a model,
    such as `machine: MachineSettings`, is a section of its own.

    >>> class Lookup(nb.Method):
    ...     name = "lookup"
    ...
    ...     def attempt(self, problem, rng):
    ...         yield lambda memory: np.take_along_axis(memory, memory, axis=1)
    >>> nb.run("access", method=Lookup, seconds=20)[0].record.solved
    True
    """

    name: str
    revision: ClassVar[int] = 1  # Part of a run's key. Raise it when results change.
    libraries: ClassVar[tuple[str, ...]] = ()  # Distributions whose versions go on record.
    takes_start: ClassVar[bool] = False  # Whether `attempt` begins from `problem.start` when there is one.
    uses_backend: ClassVar[bool] = True  # If it computes elsewhere, tables that name a backend say so.
    # For each counter that a setting limits in every attempt, that setting. Tables show it with the budget.
    attempt_limits: ClassVar[Mapping[str, str]] = {}
    # A field that is itself a model is a section of the recipe. The others go under the method's name.
    Settings: ClassVar[type[BaseModel]] = _Section

    @abstractmethod
    def attempt(self, problem: Problem, rng: np.random.RandomState) -> Generator[Candidate, list[float], Any]:
        """Start afresh and yield candidates. Each yield gives back that one's validation errors.

        Returning ends the attempt, as "stuck" if that is the value. All that is random must come from `rng`.
        """

    def check(self, problem: Problem) -> Mapping[str, Any] | None:
        """Raise InputError to refuse the run. Return the true value of each setting that cannot apply.

        It is called before the sweep starts. What it returns is warned of and recorded.
        """
        return None

    def prepare(self, problem: Problem) -> None:
        """Compile, outside the clock."""
        return None

    def recipes(self) -> Mapping[str, Path]:
        """Recipe files by name. Every recipe that names this method starts from the "default"."""
        return {}

    def space(self, problem: Problem) -> Mapping[str, list[Any]]:
        """The choices that `tune` tries for each setting, unless it is given others."""
        return {}
