"""Discrete execution: scoring published models, and how many programs a method can try in a second."""

import numpy as np
import pytest

import nram_bench as nb
from nram_bench import discrete
from nram_bench.evaluation.scores import score_model

pytestmark = pytest.mark.benchmark(max_time=1)
short = pytest.mark.short

PROGRAMS = 500
MACHINE = nb.Machine(registers=4)
REFERENCE = nb.get_backend("numpy")


@pytest.mark.parametrize("interpreter", [pytest.param("numba", marks=short), "numpy"])
@pytest.mark.parametrize("name", ["sort", "merge", "brackets"])
def test_scoring(benchmark, monkeypatch, name, interpreter):
    """The whole test of a model, with its sampling and its fuzzy score, on either interpreter."""
    benchmark.group = f"scoring: {name}"
    model, task, backend = nb.load_model(f"published:{name}"), nb.get_task(name), nb.get_backend("numba")
    chosen = nb.get_backend(interpreter)
    monkeypatch.setattr(discrete, "_load_backend", lambda: chosen)
    backend.prepare(model, training=False)
    chosen.prepare_discrete()
    assert benchmark(score_model, model, task, backend).clean


def draw_circuits():
    """Distinct random programs on the paper's machine, each with two cases."""
    circuits = np.random.RandomState(0).randint(MACHINE.choices, size=(PROGRAMS, 2, len(MACHINE.choices)))
    assert len(np.unique(circuits, axis=0)) == PROGRAMS
    return circuits


def count_errors(outcome, batch):
    return outcome.wrong_cells(batch).sum(axis=(-2, -1))


def prepare_tables(batch):
    circuits = draw_circuits()
    models = [nb.model_from_circuits(MACHINE, table) for table in circuits]
    return models, lambda: count_errors(nb.run_circuits(MACHINE, circuits, batch), batch)


def prepare_models(batch):
    """Making each model is timed too."""
    circuits = draw_circuits()

    def make_models():
        return (nb.model_from_circuits(MACHINE, table) for table in circuits)

    return make_models(), lambda: [count_errors(nb.run_discrete(m, batch), batch) for m in make_models()]


def prepare_texts(batch):
    """Compiling is timed too."""
    values = ["0", "1", "2", "r1", "r2", "r1 + 1", "r2 + 1", "r1 - 1"]
    texts = [
        f"write({address}, read(r1)); r1 = {first}; r2 = {second}"
        for address in values
        for first in values
        for second in values
    ][:PROGRAMS]

    def make_models():
        return map(nb.compile_program, texts)

    return make_models(), lambda: [count_errors(nb.run_discrete(m, batch), batch) for m in make_models()]


@short
@pytest.mark.parametrize("prepare", [prepare_tables, prepare_models, prepare_texts])
@pytest.mark.parametrize("name", ["access", "reverse"])
def test_programs_per_second(benchmark, request, name, prepare):
    task = nb.get_task(name)
    batch = task.batch(np.random.RandomState(0), size=5, count=64, memory_size=12)
    benchmark.group = f"{PROGRAMS} programs on 64 examples of {name}, up to {batch.longest} steps"
    models, evaluate = prepare(batch)
    evaluate()  # Loading the interpreter stays outside the clock.
    errors = benchmark(evaluate)
    assert list(errors) == [count_errors(REFERENCE.run_discrete(m, [batch])[0], batch) for m in models]
    if benchmark.enabled:
        rate = PROGRAMS / benchmark.stats["median"]
        benchmark.extra_info.update(programs_per_second=rate)
        request.node.user_properties.append(("programs a second", f"{rate:,.0f}"))
