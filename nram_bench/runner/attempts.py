"""A run's attempts: restart the method, validate what it yields, keep the best, and read the clock."""

import contextlib
import math
import operator
import os
import time
import weakref
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from nram_bench.errors import COMPUTERS_FAULTS, InputError, SetupError, one_line, shown
from nram_bench.evaluation.error_rates import fuzzy_errors
from nram_bench.evaluation.test_sets import LEAST_MEMORY, MOST_SPARE_CELLS, ExampleSet
from nram_bench.evaluation.validation import Validator
from nram_bench.machine import Batch, Model
from nram_bench.machine.model_file import model_to_bytes
from nram_bench.method import Candidate, Feedback, Problem, Spent
from nram_bench.programs.compile.api import compile_program
from nram_bench.registry import Registry, instance
from nram_bench.runner.setup import Setup, require_gates
from nram_bench.sources import is_built_in
from nram_bench.storage.pickling import dumps
from nram_bench.storage.records import Attempt, Progress
from nram_bench.task import Task

_COUNTERS = ("updates", "examples", "candidates")


class _OutOfTime(BaseException):
    """Not an Exception, which a method may well catch."""


@dataclass
class Hooks:
    on_validation: Callable[["Learner", bool], None] = lambda learner, improved: None
    on_attempt: Callable[["Learner"], None] = lambda learner: None
    # Gets the CPU seconds left whenever the method's code takes over, and None when ours does.
    guard: Callable[[float | None], None] = lambda seconds: None
    # Gets each validated candidate and the run's state, off the clock. True ends the run.
    asks_to_stop: Callable[..., bool] | None = None


def cpu_time() -> float:
    """Processes that the method started count too, once they have ended."""
    return time.process_time() + sum(os.times()[2:4])


def _relayed(candidates: Iterator[Any]) -> Generator[Any, Any, Any]:
    return (yield from candidates)


def _takes_errors(generator: Any) -> bool:
    """Not while it yields from a plain iterator, to which nothing can be sent."""
    while inner := getattr(generator, "gi_yieldfrom", None):
        generator = inner
    return hasattr(generator, "send")


class Learner:
    """The harness's side of a `Problem`."""

    def __init__(
        self, setup: Setup, seed: int = 0, progress: Progress | None = None, hooks: Hooks | None = None
    ) -> None:
        task, recipe, shared, progress = setup.task, setup.recipe, setup.recipe.shared, progress or Progress()
        self.setup, self.progress, self.method = setup, progress, instance(recipe.method)
        self._seed, self._hooks, self._caps = seed, hooks or Hooks(), recipe.caps
        self._validate = Validator(task, self._fuzzy_errors, shared.validation, seed)
        self._best = min(filter(None, (each.validation for each in progress.attempts)), default=[math.inf])
        self._totals = {name: progress.total(name) for name in (*_COUNTERS, "validations", "cpu_seconds")}
        self._counters = sum((Counter(each.counters) for each in progress.attempts), Counter[str]())
        self._log, self._drawn, self._deadline, self._stops = Attempt(), 0, math.inf, False
        self._loss, self._level, self._logged = 0.0, 0, False
        self._compiled: set[Any] = set()
        self.compile_seconds = 0.0
        self._offer: Any = None
        form = (
            task.train_sizes,
            task.filled_registers,
            task.fixed_modulus,
            task.signature,
            getattr(task, "from_file", False),
        )
        self.problem = Problem(*form, recipe.settings, shared.validation, shared.budget, weakref.ref(self))
        self._mark = time.perf_counter(), cpu_time()

    def learn(self) -> None:
        """Add attempts to `progress`, which stays true even if one of them raises."""
        with self._compiling(self.method):
            self.method.prepare(self.problem)
        self._deadline = self._mark[1] + self._caps.get("cpu_seconds", math.inf) - self._totals["cpu_seconds"]
        while not self.progress.learnt:
            # Each attempt has a stream of its own, so that a resumed run goes on as an unbroken one would.
            rng = np.random.RandomState([self._seed, len(self.progress.attempts)])
            self._log, self._drawn, self._loss, self._level = Attempt(outcome="failed"), 0, 0.0, 0
            self.progress.attempts.append(self._log)
            try:
                self._log.outcome = self._attempt(rng)
            except _OutOfTime:
                self._log.outcome = "budget"
            finally:
                self._hooks.guard(None)
                self._book_time()
                self._totals["examples"] += self._unlogged_examples()
                self._log.examples += self._unlogged_examples()
            spent = self.share_spent() >= 1 or self._mark[1] >= self._deadline
            self.progress.learnt = spent or self.progress.stopped or not any(self._best)
            self.progress.learnt |= self._log.outcome == "done"
            if self.progress.learnt and any(self._best) and self._offer:
                self._deadline = math.inf
                self._consider(self._offer[1])
                self._hooks.guard(None)
            self._hooks.on_attempt(self)
        self._deadline = math.inf

    def compile_for(self, model: Candidate) -> None:
        if isinstance(model, Model) and (form := (model.machine, model.controller)) not in self._compiled:
            self._compiled.add(form)
            with self._compiling(self.setup.backend):
                self.setup.backend.prepare(model, training=False)

    def share_spent(self) -> float:
        totals = {**self._totals, "attempts": len(self.progress.attempts)}
        return max((totals[counter] / cap for counter, cap in self._caps.items()), default=0)

    def spent(self) -> Spent:
        seconds, totals = self._totals["cpu_seconds"] + cpu_time() - self._mark[1], self._totals
        return Spent(seconds, len(self.progress.attempts), totals["updates"], totals["candidates"])

    def sample(self, rng: np.random.RandomState, size: int, count: int, memory_size: int | None) -> Batch:
        self._require_time()
        task = self.setup.task
        self._require_training_size(size)
        if memory_size is None:
            memory_size = max(LEAST_MEMORY, task.cells(size)) + rng.randint(MOST_SPARE_CELLS + 1)
        self._drawn += int(count)
        return task.batch(rng, size, count, memory_size)

    def backend(self):
        return self.setup.backend

    def start(self):
        model = self.setup.start
        return model and model.with_weights(model.weights.copy())

    def cells(self, size):
        return self.setup.task.cells(size)

    def task_steps(self, size):
        return Task.steps(self.setup.task, size)

    def kept(self, batch):
        return Task.kept(self.setup.task, batch)

    def plugin(self, kind, name):
        return self.setup.plugin(kind, name)

    def empty_model(self, settings):
        return self.setup.empty_model(settings)

    def examples(self, rng, size, count):
        self._require_time()
        self._require_training_size(size)
        examples = self.setup.task.draw(rng, size, count)
        self._drawn += len(examples)
        return examples

    def example_steps(self, example, size):
        return self.setup.task.example_steps(example, size)

    def wide_batch(self, examples, size):
        return self.setup.task.wide_batch(examples, size)

    def offer(self, candidate, cost):
        self._require_time()
        if self._offer is None or cost < self._offer[0]:
            self._offer = cost, candidate

    def level_error(self, model: Model, size: int) -> float:
        self._require_training_size(size)
        self._hooks.guard(None)
        error = self._validate.level_error(self.setup.labelled(model), size)
        self._hooks.guard(self._deadline - cpu_time())
        return error

    def log(self, loss: float | None, level: int | None, path: str | None, counts: Mapping[str, int]) -> None:
        for name, count in counts.items():
            if count < 0:
                raise InputError(f"A counter only rises, but {name} was given {count}.")
            usual, others = (vars(self._log), self._totals), (self._log.counters, self._counters)
            for counters in usual if name in _COUNTERS else others:
                counters[name] = counters.get(name, 0) + count
        if loss is not None:
            if not math.isfinite(loss):
                raise InputError(f"The method's loss is {loss}.")
            self._loss, self._logged = float(loss), True
        self._level = self._level if level is None else operator.index(level)
        self.progress.path = path or self.progress.path
        self._require_time()

    def _attempt(self, rng: np.random.RandomState) -> Any:
        start = self.problem.start if len(self.progress.attempts) == 1 else None
        if start and (outcome := self._outcome(self._consider(start))):
            return outcome
        self._hooks.guard(self._deadline - cpu_time())
        candidates: Any = self.method.attempt(self.problem, rng)
        if not isinstance(candidates, Iterator):
            raise InputError(f"attempt must yield its candidates, but it returned {shown(candidates)}.")
        errors = None
        with contextlib.closing(relay := _relayed(candidates)):
            while errors is None or not (outcome := self._outcome(errors)):
                try:
                    candidate = relay.send(errors if _takes_errors(relay) else None)
                except StopIteration as end:
                    if isinstance(end.value, Model) or callable(end.value):
                        raise InputError("attempt must yield its candidates, but it returned one.") from None
                    return end.value if end.value in ("stuck", "done") else "budget"
                errors = self._consider(candidate)
        return outcome

    def _outcome(self, errors: list[float]) -> str | None:
        """Why the attempt ends here, if it does. A run that would end in any case is not stopped early."""
        if not any(errors):
            return "target"
        if any(self._totals[name] >= self._caps.get(name, math.inf) for name in ("updates", "validations")):
            return "budget"
        return "stopped" if self._stops else None

    def _consider(self, candidate: Any) -> list[float]:
        """Validate a candidate, and keep a copy if it is the run's best."""
        self._require_time()
        self._book_time()
        log, progress, came = self._log, self.progress, self._totals["cpu_seconds"]
        if isinstance(candidate, str):
            signature = self.setup.task.signature
            try:
                candidate = compile_program(candidate, **({"signature": signature} if signature else {}))
            except InputError as error:
                log.validations += 1
                self._totals["validations"] += 1
                self.log(None, None, None, {"bad_candidates": 1})
                return Feedback([1.0], str(error))
        if isinstance(candidate, Model):
            self._hooks.guard(None)
            candidate = self._checked(candidate)
        elif not callable(candidate):
            raise InputError(f"The method yielded {shown(candidate)}, which is no Model and no function.")
        errors = self._validate(candidate)
        log.validations += 1
        self._totals["validations"] += 1
        # Not at every candidate, or a million guesses would make a huge record.
        if self._logged or errors < (log.validation or [math.inf]):
            point = (log.updates, round(self._loss, 4), self._level, round(errors[0], 4))
            for points, value in zip(vars(log.curve).values(), point, strict=True):
                points.append(value)
        loss = self._loss if self._logged else None
        log.validation, self._logged = min(log.validation or errors, errors), False
        if improved := errors < self._best:
            progress.model = model_to_bytes(candidate) if isinstance(candidate, Model) else None
            progress.predictor = None if progress.model else dumps(candidate)
            progress.found_seconds, progress.found_validations = came, self._totals["validations"]
            self._best = errors
        self._hooks.on_validation(self, improved)
        if self._hooks.asks_to_stop:
            self._book_time()
            state = self._counts() | {"loss": loss, "level": self._level, "errors": list(errors)}
            self._stops = self._hooks.asks_to_stop(candidate, best=improved, **state)
            self._skip_time(self._mark)
        if any(errors):
            self._require_time()
        self._hooks.guard(None if self._deadline == math.inf else self._deadline - cpu_time())
        return Feedback(errors, None, getattr(self._validate, "counterexample", None))

    def _counts(self) -> dict[str, Any]:
        counts = {"attempts": len(self.progress.attempts), "counters": dict(self._counters)}
        return self._totals | counts | {"examples": self._totals["examples"] + self._unlogged_examples()}

    def _unlogged_examples(self) -> int:
        """A method that logs no examples has used all that it drew."""
        return 0 if self._log.examples else self._drawn

    def _fuzzy_errors(self, model: Candidate, examples: ExampleSet) -> dict[int, float]:
        self._book_time()
        self.compile_for(model)
        return fuzzy_errors(self.setup.backend, model, examples)

    @contextlib.contextmanager
    def _compiling(self, part: Any) -> Iterator[None]:
        """The clock stands meanwhile. Built-in code compiles on any sound computer."""
        before = time.perf_counter(), cpu_time()
        try:
            yield
        except Exception as error:
            if is_built_in(part) and not isinstance(error, COMPUTERS_FAULTS):
                raise SetupError(f"{part.name!r} cannot compile here: {one_line(error)}") from error
            raise
        self._skip_time(before)
        self.compile_seconds += self._mark[0] - before[0]

    def _skip_time(self, since: tuple[float, float]) -> None:
        self._mark = time.perf_counter(), cpu_time()
        self._deadline += self._mark[1] - since[1]

    def _checked(self, model: Model) -> Model:
        if model.weights.dtype.kind != "f" or not np.isfinite(model.weights).all():
            raise InputError("The method yielded a model whose weights are not all finite floats.")
        require_gates(self.setup.backend, model.machine)
        registry = Registry(self.setup.plugins)
        # A model file holds their names alone.
        parts: list[tuple[str, Any]] = [("gate", gate) for gate in set(model.machine.gates)]
        for kind, part in [*parts, ("controller", type(model.controller))]:
            if part.name not in registry.names(kind) or registry.load(kind, part.name) != part:
                raise InputError(f"A yielded model has its own {kind} {part.name!r}. Give it with --plugin.")
        return self.setup.labelled(model)

    def _require_training_size(self, size: int) -> None:
        if size not in (sizes := self.setup.task.train_sizes):
            raise InputError(f"A method learns at sizes {sizes[0]} to {sizes[-1]}, and may not see {size}.")

    def _require_time(self) -> None:
        if self._deadline < math.inf and cpu_time() >= self._deadline:
            raise _OutOfTime

    def _book_time(self) -> None:
        before, self._mark = self._mark, (time.perf_counter(), cpu_time())
        self._log.seconds += self._mark[0] - before[0]
        self._log.cpu_seconds += self._mark[1] - before[1]
        self._totals["cpu_seconds"] += self._mark[1] - before[1]
