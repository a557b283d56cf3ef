"""The method interface: a way of learning, and all that it is told."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Protocol

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from nram_bench import limits
from nram_bench.backend import Backend
from nram_bench.machine import Array, Batch, Model, StepLimit
from nram_bench.machine.gates import PAPER_GATES
from nram_bench.signature import Example, Signature

Candidate = Model | Callable[[Array], Any]
"""A model, or a predictor: a function from starting memories (example × cell) to final ones."""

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
    # At 0, these three follow from `seconds`.
    wall_seconds: float = Field(default=0.0, ge=0, le=1e9)
    compile_seconds: float = Field(default=0.0, ge=0, le=1e9)
    test_seconds: float = Field(default=0.0, ge=0, le=1e9)


class Spent(NamedTuple):
    """By the whole run, the present attempt included."""

    seconds: float  # Of CPU.
    attempts: int
    updates: int
    candidates: int


class Feedback(list[float]):
    """What a `yield` gives back: the candidate's error on each validation set in turn, as a list.

    >>> class Mumble(nb.Method):
    ...     name = "mumble"
    ...
    ...     def attempt(self, problem, rng):
    ...         feedback = yield "write(0,"
    ...         print(feedback[0], feedback.message is not None)
    >>> _ = nb.run("copy", method=Mumble, overrides={"budget.attempts": 1})
    1.0 True
    """

    message: str | None  # Why the text did not compile, if it did not.
    counterexample: Example | None  # On a typed task, a validation example that the candidate got wrong.

    def __init__(
        self, errors: Iterable[float], message: str | None = None, counterexample: Example | None = None
    ) -> None:
        super().__init__(errors)
        self.message = message
        self.counterexample = counterexample


class Host(Protocol):
    """The harness's side of a `Problem`, whose methods of the same names say what these do."""

    def backend(self) -> Backend: ...
    def start(self) -> Model | None: ...
    def spent(self) -> Spent: ...
    def cells(self, size: int) -> int: ...
    def task_steps(self, size: int) -> int: ...
    def sample(self, rng: np.random.RandomState, size: int, count: int, memory_size: int | None) -> Batch: ...
    def kept(self, batch: Batch) -> Array: ...
    def examples(self, rng: np.random.RandomState, size: int, count: int) -> list[Example]: ...
    def example_steps(self, example: Example, size: int) -> int: ...
    def wide_batch(self, examples: Sequence[Example], size: int) -> Batch: ...
    def description(self) -> str: ...
    def prompt(self, rng: np.random.RandomState, count: int, description: bool) -> str: ...
    def level_error(self, model: Model, size: int) -> float: ...
    def log(
        self, loss: float | None, level: int | None, path: str | None, counts: dict[str, Any]
    ) -> None: ...
    def offer(self, candidate: Candidate | str, cost: float) -> None: ...
    def plugin(self, kind: str, name: str) -> Any: ...
    def empty_model(self, settings: Any) -> Model: ...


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
    signature: Signature | None  # A typed task has one, and a raw memory has none.
    from_file: bool  # Whether the examples are a fixed set, which may have wrong labels.
    settings: Any  # An instance of the method's own `Settings`.
    validation: ValidationSettings
    budget: BudgetSettings
    # A weak reference, so that no attribute of a problem leads to the task.
    _host: Callable[[], Host] = field(repr=False, compare=False)

    @property
    def backend(self) -> Backend:
        """The run's backend."""
        return self._host().backend()

    @property
    def start(self) -> Model | None:
        """A copy of the model that every attempt is to begin from, if the run has one."""
        return self._host().start()

    @property
    def spent(self) -> Spent:
        """The run's `seconds` of CPU, `attempts`, `updates` and `candidates` so far."""
        return self._host().spent()

    def cells(self, size: int) -> int:
        """The least memory that holds an example of this size."""
        return self._host().cells(size)

    def task_steps(self, size: int) -> int:
        """The task's step limit."""
        return self._host().task_steps(size)

    def steps(self, size: int) -> int:
        """The limit that a model is tested under: the task's, or `machine.steps` where that is lower."""
        machine = getattr(self.settings, "machine", None)
        own = getattr(machine, "steps", None)
        if not own:
            return self.task_steps(size)
        return min(StepLimit(*own).at(size), self.task_steps(size))

    def sample(
        self, rng: np.random.RandomState, size: int, count: int, memory_size: int | None = None
    ) -> Batch:
        """Draw examples of a training size under the task's limit, by default in the tests' memory."""
        return self._host().sample(rng, size, count, memory_size)

    def kept(self, batch: Batch) -> Array:
        """True for the unscored cells that a `clean` program leaves as they were: example × column."""
        return self._host().kept(batch)

    def examples(self, rng: np.random.RandomState, size: int, count: int) -> list[Example]:
        """Draw a typed task's examples as Python values. A file gives up to `count` distinct rows."""
        return self._host().examples(rng, size, count)

    def example_steps(self, example: Example, size: int) -> int:
        """The step limit for one example of a typed task."""
        return self._host().example_steps(example, size)

    def wide_batch(self, examples: Sequence[Example], size: int) -> Batch:
        """Lay a typed task's examples out in wide words, as the tests do, for `run_discrete`."""
        return self._host().wide_batch(examples, size)

    def description(self) -> str:
        """What the task is, in words. A run that asks for it is marked, and is ranked apart."""
        return self._host().description()

    def prompt(self, rng: np.random.RandomState, count: int = 10, *, description: bool = False) -> str:
        """Write a request for a program: the language, the signature and `count` training examples.

        With `description` it also says what the task is, which marks the run as `description()` does.
        """
        return self._host().prompt(rng, count, description)

    def level_error(self, model: Model, size: int) -> float:
        """The fuzzy error on a few validation examples of one size."""
        return self._host().level_error(model, size)

    def log(
        self, *, loss: float | None = None, level: int | None = None, path: str | None = None, **counts: float
    ) -> None:
        """Add to counters such as `updates`, or your own, which may be floats.

        `loss`, `level` and `path` go on record with the next candidate.
        """
        self._host().log(loss, level, path, counts)

    def offer(self, candidate: Candidate | str, cost: float) -> None:
        """Leave a candidate to fall back on, without validating it now.

        The run keeps a copy of the offer with the lowest `cost`, over all its attempts. If the run ends with
        no candidate that passed, that offer is validated, and is the result if it beats the others.
        """
        self._host().offer(candidate, cost)

    def plugin(self, kind: Literal["gate", "controller", "optimizer"], name: str) -> Any:
        """One that the settings name, or one that is installed."""
        return self._host().plugin(kind, name)

    def empty_model(self) -> Model:
        """The model that `settings.machine` describes, with every weight 0."""
        return self._host().empty_model(self.settings)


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
    # The backend of the library that it computes with instead. A run that names no backend takes this one.
    own_backend: ClassVar[str | None] = None
    # For each counter that a setting limits in every attempt, that setting. Tables show it with the budget.
    attempt_limits: ClassVar[Mapping[str, str]] = {}
    # A field that is itself a model is a section of the recipe. The others go under the method's name.
    Settings: ClassVar[type[BaseModel]] = _Section

    @abstractmethod
    def attempt(
        self, problem: Problem, rng: np.random.RandomState
    ) -> Generator[Candidate | str, Feedback, Any]:
        """Start afresh and yield candidates: models, predictors or programs as text.

        Each yield gives back that candidate's validation errors. Returning ends the attempt, as "stuck" if
        that is the value, and "done" ends the run. All that is random must come from `rng`.
        """

    def check(self, problem: Problem) -> Mapping[str, Any] | None:
        """Raise InputError to refuse the run. Return the true value of each setting that cannot apply.

        It is called before the sweep starts. What it returns is warned of and recorded.
        """
        return None

    def prepare(self, problem: Problem) -> None:
        """Compile, outside the clock. It may not draw examples."""
        return None

    def recipes(self) -> Mapping[str, Path]:
        """Recipe files by name. Every recipe that names this method starts from the "default"."""
        return {}

    def space(self, problem: Problem) -> Mapping[str, list[Any]]:
        """The choices that `tune` tries for each setting, unless it is given others."""
        return {}
