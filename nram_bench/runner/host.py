"""The harness's side of a `Problem`: it answers a method, and refuses what that may not ask."""

import functools
import inspect
import operator
import os
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nram_bench import limits
from nram_bench.backend import Backend
from nram_bench.errors import InputError
from nram_bench.evaluation.test_sets import LEAST_MEMORY, MOST_SPARE_CELLS
from nram_bench.examples.task import TypedTask
from nram_bench.machine import Array, Batch, Model
from nram_bench.method import Candidate, Problem, Spent
from nram_bench.runner import prompt as prompts
from nram_bench.runner.best import Best
from nram_bench.runner.clock import Clock, Stage
from nram_bench.runner.counters import Counters
from nram_bench.runner.judge import Judge
from nram_bench.runner.setup import Setup
from nram_bench.runner.shipping import pack, unpack
from nram_bench.signature import Example
from nram_bench.storage.records import Found, Progress
from nram_bench.task import Task


class Host:
    """One run's parts, as a method reaches them. `Problem` documents the methods of the same names.

    `on_change(urgent)` is called when `progress` has changed. It is urgent if a kill would lose a result.
    """

    def __init__(
        self,
        setup: Setup,
        seed: int,
        progress: Progress,
        clock: Clock,
        on_change: Callable[[bool], None] = lambda urgent: None,
    ) -> None:
        self.setup = setup
        self.counters = Counters(progress)
        self.best = Best(progress)
        self.judge = Judge(setup, seed)
        self._task = setup.task
        self._progress = progress
        self._clock = clock
        self._on_change = on_change
        self._earlier_seconds = progress.total("cpu_seconds")  # Before the run was resumed.
        self._process: int | None = os.getpid()

    def make_problem(self) -> Problem:
        """Make the problem that this host answers for as long as it lives."""
        task, recipe = self._task, self.setup.recipe
        return Problem(
            sizes=task.train_sizes,
            filled_registers=task.filled_registers,
            fixed_modulus=task.fixed_modulus,
            signature=task.signature,
            from_file=isinstance(task, TypedTask) and task.from_file,
            settings=recipe.settings,
            validation=recipe.shared.validation,
            budget=recipe.shared.budget,
            _host=_Link(self),
        )

    def note_arrival(self) -> Found:
        """Note the run's counts for a candidate that has just come. Raises OutOfTime if it is late."""
        self._clock.look_for_processes()
        learning = self._clock.spent(Stage.LEARNING)
        self._clock.require_time()
        validations = self.counters.total("validations") + 1
        return Found(seconds=self._earlier_seconds + learning.cpu, validations=validations)

    def backend(self) -> Backend:
        return self.setup.backend

    def start(self) -> Model | None:
        model = self.setup.start
        return None if model is None else model.with_weights(model.weights.copy())

    def spent(self) -> Spent:
        total = self.counters.total
        seconds = self._earlier_seconds + self._clock.estimate_cpu(Stage.LEARNING)
        return Spent(seconds, total("attempts"), total("updates"), total("candidates"))

    def cells(self, size: int) -> int:
        return self._task.cells(size)

    def task_steps(self, size: int) -> int:
        return Task.steps(self._task, size)

    def sample(self, rng: np.random.RandomState, size: int, count: int, memory_size: int | None) -> Batch:
        size = self._allow_examples(size)
        if memory_size is None:
            memory_size = max(LEAST_MEMORY, self._task.cells(size)) + rng.randint(MOST_SPARE_CELLS + 1)
        batch = self._task.batch(rng, size, operator.index(count), operator.index(memory_size))
        self.counters.count_drawn(len(batch))
        return batch

    def kept(self, batch: Batch) -> Array:
        return Task.kept(self._task, batch)

    def examples(self, rng: np.random.RandomState, size: int, count: int) -> list[Example]:
        size = self._allow_examples(size)
        limits.require_within("The number of examples", count, 1, limits.RUNS)
        drawn = self._typed_task().draw(rng, size, operator.index(count))
        self.counters.count_drawn(len(drawn))
        # A file's rows are drawn again and again, so a method must not be able to change them.
        return [Example(_copy_values(inputs), _copy_values(outputs)) for inputs, outputs in drawn]

    def example_steps(self, example: Example, size: int) -> int:
        return self._typed_task().example_steps(example, size)

    def wide_batch(self, examples: Sequence[Example], size: int) -> Batch:
        return self._typed_task().wide_batch(examples, self._require_training_size(size))

    def description(self) -> str:
        self._require_clock_running("the task's description")
        if self._process != os.getpid():
            raise InputError("Ask for the task's description in `attempt` itself, so that it goes on record.")
        if not self._progress.saw_description:
            self._progress.saw_description = True
            self._on_change(True)
        if isinstance(self._task, TypedTask) and self._task.description:
            return self._task.description
        if isinstance(self._task, TypedTask) and (self._task.from_file or self._task.source):
            return ""
        summary = inspect.cleandoc(type(self._task).__doc__ or "")
        return f"{summary} {self._task.memory_layout}".strip()

    def prompt(self, rng: np.random.RandomState, count: int, description: bool) -> str:
        if self._task.filled_registers:
            raise InputError("A prompt needs a task whose examples are in memory.")
        limits.require_within("The number of examples", count, 1, limits.BATCH)
        words = self.description() if description else ""
        counts = prompts.spread_over_sizes(rng, self._task.train_sizes, count)
        if self._task.signature is None:
            batches = [self.sample(rng, size, counts[size], None) for size in counts]
            return prompts.write_memory_prompt(batches, words)
        examples = [example for size in counts for example in self.examples(rng, size, counts[size])]
        return prompts.write_typed_prompt(self._task.signature, examples, words)

    def level_error(self, model: Model, size: int) -> float:
        self._require_clock_running("examples")
        return self.judge.level_error(model, self._require_training_size(size))

    def log(self, loss: float | None, level: int | None, path: str | None, counts: dict[str, Any]) -> None:
        self.counters.log(loss, level, path, counts)
        self._clock.require_time()
        if self._process == os.getpid():
            self._on_change(False)

    def offer(self, candidate: Candidate | str, cost: float) -> None:
        self._require_clock_running("offers")
        if self._process != os.getpid():
            raise InputError("An offer from another process would be lost. Make it in `attempt` itself.")
        self._clock.require_time()
        if not self.best.wants_offer(cost):
            return
        arrival = self.note_arrival()
        self.counters.attempt.offers += 1
        arrival.offers = self.counters.total("offers")
        self.best.keep_offer(self.judge.admit(candidate), cost, arrival)
        self._on_change(True)

    def plugin(self, kind: str, name: str) -> Any:
        return self.setup.plugin(kind, name)

    def empty_model(self, settings: Any) -> Model:
        return self.setup.empty_model(settings)

    @functools.cached_property
    def package(self) -> bytes | None:
        """The setup as another process can load it, if it can be sent there."""
        try:
            return pack(self.setup)
        except InputError:
            return None

    def _allow_examples(self, size: int) -> int:
        self._require_clock_running("examples")
        self._clock.require_time()
        return self._require_training_size(size)

    def _require_clock_running(self, what: str) -> None:
        if self._clock.span.stage is Stage.PREPARING:
            raise InputError(
                f"`prepare` is off the clock, so it gets no {what}. Learn in `attempt`, and compile on a "
                "made-up Batch."
            )

    def _require_training_size(self, size: int) -> int:
        sizes = self._task.train_sizes
        if size not in sizes:
            raise InputError(f"A method learns at sizes {sizes[0]} to {sizes[-1]}, and may not see {size}.")
        return int(size)

    def _typed_task(self) -> TypedTask:
        if not isinstance(self._task, TypedTask):
            raise InputError(f"The examples of {self._task.name!r} are raw memories. Use problem.sample.")
        return self._task


class _Link:
    """How a problem finds its host. A pickled one, as in a process pool, gets a host of its own."""

    def __init__(self, host: Host) -> None:
        self._find = weakref.ref(host)

    def __call__(self) -> Host:
        host = self._find()
        if host is None:
            raise InputError("This problem's run has ended.")
        return host

    def __deepcopy__(self, memo: Any) -> "_Link":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        host = self._find()
        if host is None or host._clock.span.stage is Stage.PREPARING:
            return _CopiedLink, (None,)
        return _CopiedLink, (host.package,)


class _CopiedLink:
    def __init__(self, package: bytes | None) -> None:
        self._package = package

    def __call__(self) -> Host:
        if self._package is None:
            raise InputError("This copy of the problem cannot reach its task. Pass it the examples instead.")
        return _open_copy(self._package)


@functools.lru_cache(maxsize=1)
def _open_copy(package: bytes) -> Host:
    """Make a host that draws examples, but whose counters belong to no run."""
    host = Host(unpack(package, as_worker=False), 0, Progress(), Clock())
    host._process = None
    return host


def _copy_values(values: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(value.copy() if isinstance(value, list) else value for value in values)
