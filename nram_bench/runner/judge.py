"""Validation of whatever a method yields: a model, a predictor or a program's text."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from nram_bench.compile_time import compiling
from nram_bench.errors import COMPUTERS_FAULTS, InputError, SetupError, one_line, shown
from nram_bench.evaluation.error_rates import fuzzy_errors
from nram_bench.evaluation.test_sets import ExampleSet
from nram_bench.evaluation.validation import Validator
from nram_bench.machine import Model
from nram_bench.method import Candidate, Feedback
from nram_bench.programs.compile.api import compile_program
from nram_bench.registry import Registry
from nram_bench.runner.setup import Setup, require_gates
from nram_bench.sources import is_built_in


class Judge:
    """Checks a run's candidates and gives their errors on its validation sets."""

    def __init__(self, setup: Setup, seed: int) -> None:
        self._setup = setup
        self._validator = Validator(setup.task, self._fuzzy_errors, setup.recipe.shared.validation, seed)
        self._registry = Registry(setup.plugins)
        self._prepared: set[Any] = set()

    def admit(self, candidate: Any) -> Candidate | str:
        """Return the candidate as the run would store it. Raises InputError if it is none."""
        if isinstance(candidate, Model):
            self._require_storable(candidate)
            return self._setup.label_model(candidate)
        if not isinstance(candidate, str) and not callable(candidate):
            raise InputError(
                f"The method gave {shown(candidate)}, which is no Model, no function and no text."
            )
        return candidate

    def validate(self, given: Any) -> tuple[Candidate | str, Feedback]:
        """Return the candidate with its errors. Text comes back as a model, unless it does not compile."""
        candidate = self.admit(given)
        if isinstance(candidate, str):
            try:
                candidate = self._compile(candidate)
            except InputError as error:
                return given, Feedback([1.0] * len(self._validator), message=str(error))
        errors = self._validator(candidate)
        return candidate, Feedback(errors, counterexample=self._validator.counterexample)

    def level_error(self, model: Model, size: int) -> float:
        return self._validator.level_error(self._setup.label_model(model), size)

    def prepare_backend(self, model: Model) -> None:
        """Have the backend compile what it needs to run this model in fuzzy mode."""
        form = (model.machine, model.controller)
        if form not in self._prepared:
            self._prepared.add(form)
            with compiling(), blaming_computer(self._setup.backend):
                self._setup.backend.prepare(model, training=False)

    def _compile(self, text: str) -> Model:
        task = self._setup.task
        model = compile_program(text, signature=task.signature)
        if model.signature and not task.signature:
            raise InputError("This task's examples are raw memories. Write `def run(memory):`.")
        self._require_storable(model)
        return self._setup.label_model(model)

    def _require_storable(self, model: Model) -> None:
        if model.weights.dtype.kind != "f" or not np.isfinite(model.weights).all():
            raise InputError("The method yielded a model whose weights are not all finite floats.")
        require_gates(self._setup.backend, model.machine)
        for gate in set(model.machine.gates):
            self._require_known("gate", gate)
        self._require_known("controller", type(model.controller))

    def _require_known(self, kind: str, part: Any) -> None:
        """A model file holds only the names of its parts."""
        with contextlib.suppress(InputError):
            if self._registry.load(kind, part.name) == part:
                return
        raise InputError(f"A yielded model has its own {kind} {part.name!r}. Give it with --plugin.")

    def _fuzzy_errors(self, candidate: Candidate, examples: ExampleSet) -> dict[int, float]:
        if isinstance(candidate, Model):
            self.prepare_backend(candidate)
        return fuzzy_errors(self._setup.backend, candidate, examples)


@contextlib.contextmanager
def blaming_computer(part: Any) -> Iterator[None]:
    """Built-in code compiles on any sound computer, so its failure to is no result of the run."""
    try:
        yield
    except COMPUTERS_FAULTS:
        raise
    except Exception as error:
        if is_built_in(part):
            raise SetupError(f"{part.name!r} cannot compile here: {one_line(error)}") from error
        raise
