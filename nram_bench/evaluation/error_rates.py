"""Run a candidate on example sets, and measure how much of it is wrong."""

from collections.abc import Sequence

import numpy as np

from nram_bench.backend import Backend
from nram_bench.discrete import run_discrete_together
from nram_bench.errors import InputError
from nram_bench.evaluation.fuzzy import fuzzy_outputs
from nram_bench.evaluation.predictors import run_predictor
from nram_bench.evaluation.test_sets import ExampleSet
from nram_bench.machine import UNSCORED, Array, Batch, Model, Outcome
from nram_bench.method import Candidate
from nram_bench.task import Task


def discrete_errors(model: Candidate, examples: ExampleSet) -> dict[int, float]:
    """The share of scored cells that are wrong in discrete mode, by size."""
    outcomes = _run_sets(model, examples)
    return {size: measure_error(examples[size], outcomes[size]) for size in examples}


def wrong_shares(model: Candidate, examples: ExampleSet) -> dict[int, float]:
    """The share of examples that have any error in discrete mode, by size."""
    shares = {}
    for size, outcomes in _run_sets(model, examples).items():
        right = [outcome.right(batch) for batch, outcome in zip(examples[size], outcomes, strict=True)]
        shares[size] = float(np.mean(~np.concatenate(right)))
    return shares


def fuzzy_errors(backend: Backend, model: Candidate, examples: ExampleSet) -> dict[int, float]:
    """The share of scored cells whose most probable value is wrong. A predictor has one kind of answer."""
    if not isinstance(model, Model):
        return discrete_errors(model, examples)
    errors = {}
    for size, batches in examples.items():
        outcomes = [_run_fuzzy(backend, model, batch) for batch in batches]
        errors[size] = measure_error(batches, outcomes)
    return errors


def unclean_shares(task: Task, model: Candidate, examples: ExampleSet) -> dict[int, float]:
    """The share of examples on which the model is not clean, by size.

    The examples must allow more steps than the task, so that stopping in time is the model's doing.
    """
    if not isinstance(model, Model):
        raise InputError("A predictor does not halt, so it cannot be clean. Turn validation.clean off.")
    outcomes = _run_sets(model, examples)
    return {size: measure_unclean(task, size, examples[size], outcomes[size]) for size in examples}


def run_batches(model: Candidate, batches: Sequence[Batch]) -> list[Outcome]:
    """Run a model in discrete mode, or a predictor, on each batch."""
    if not isinstance(model, Model):
        return [run_predictor(model, batch) for batch in batches]
    return run_discrete_together(model, batches) if batches else []


def measure_error(batches: Sequence[Batch], outcomes: Sequence[Outcome]) -> float:
    """The share of scored cells that are wrong."""
    wrong = scored = 0
    for batch, outcome in zip(batches, outcomes, strict=True):
        wrong += int(np.count_nonzero(outcome.wrong_cells(batch)))
        scored += int(np.count_nonzero(batch.expected != UNSCORED))
    return wrong / scored


def measure_unclean(task: Task, size: int, batches: Sequence[Batch], outcomes: Sequence[Outcome]) -> float:
    """The share of examples that run past the task's own limit, or change a cell that must be kept."""
    unclean = []
    for batch, outcome in zip(batches, outcomes, strict=True):
        late = outcome.steps > Task.steps(task, size)
        changed = outcome.columns(batch) != batch.start
        untidy = (changed & Task.kept(task, batch)).any(axis=1)
        unclean.append(late | untidy)
    return float(np.concatenate(unclean).mean())


def _run_sets(model: Candidate, examples: ExampleSet) -> dict[int, list[Outcome]]:
    every = [batch for batches in examples.values() for batch in batches]
    outcomes = iter(run_batches(model, every))
    return {size: [next(outcomes) for _ in batches] for size, batches in examples.items()}


def _run_fuzzy(backend: Backend, model: Model, batch: Batch) -> Outcome:
    registers, memory = [], []
    for output in fuzzy_outputs(backend, model, batch):
        registers.append(_most_probable(output.registers))
        memory.append(_most_probable(output.memory))
    return Outcome(np.concatenate(registers), np.concatenate(memory), batch.steps)


def _most_probable(distributions: Array) -> Array:
    # argmax would answer a NaN with its position, which could be right by chance.
    return np.where(np.isfinite(distributions.sum(axis=2)), distributions.argmax(axis=2), UNSCORED)
