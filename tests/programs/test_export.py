"""An export is plain Python that equals its model."""

import dataclasses
import inspect
import operator
import random
from pathlib import Path

import numpy as np
import pytest

import nram_bench as nb
from nram_bench.evaluation import test_sets
from nram_bench.examples.layout import Layout
from nram_bench.machine.gates import BUILT_IN_GATES, PAPER_GATES, READ, WRITE
from nram_bench.machine.model import weight_count
from nram_bench.programs.agreement import source_agrees
from nram_bench.registry import Registry
from tests.programs import plain_functions
from tests.programs.running import draw_inputs, load, run_function, run_model

RESULTS = Path(__file__).parents[2] / "results"
PUBLISHED = [path.relative_to(RESULTS).as_posix() for path in sorted(RESULTS.rglob("*.safetensors"))]
SUM = "def solve(xs: list[int]) -> int:\n    return sum(xs)\n"


def assert_same_as_model(model, batch, function, halt=True):
    outcome = nb.run_discrete(model, batch, halt=halt)
    if model.signature:
        calls = [Layout(model.signature).decode_inputs(start) for start in batch.start]
        assert run_function(function, calls) == run_model(model, calls, batch.steps, batch.cells)
        return
    for row, (start, steps) in enumerate(zip(batch.start.tolist(), batch.steps.tolist(), strict=True)):
        if batch.cells:
            assert function(start, steps) == outcome.memory[row].tolist()
            assert start == batch.start[row].tolist()
        else:
            assert function(start, steps, batch.modulus) == outcome.registers[row].tolist()


def check_published(file, rows, largest):
    model = nb.load_model(RESULTS / file)
    if model.controller.carry_size:
        with pytest.raises(nb.InputError, match="mlp controller"):
            nb.export_python(model)
        return
    task = Registry().task(model.task)
    function = load(nb.export_python(model), "solve" if model.signature else "run")
    sets = [
        test_sets.under_limit(test_sets.solved_set(task), model.step_limit),
        test_sets.robust_set(task, [size for size in task.robust_sizes if size <= largest]),
    ]
    for examples in sets:
        for batches in examples.values():
            for batch in batches:
                assert_same_as_model(model, batch[:rows], function)


@pytest.mark.parametrize("file", PUBLISHED[::12])
def test_a_sample_of_published_models_equal_their_exports(file):
    check_published(file, rows=2, largest=50)


@pytest.mark.full
@pytest.mark.parametrize("file", PUBLISHED)
def test_every_published_model_equals_its_export_on_its_test_sets(file):
    check_published(file, rows=None, largest=1000)


@pytest.fixture(params=["branches", "network"])
def form(request, monkeypatch):
    if request.param == "network":
        monkeypatch.setattr("nram_bench.programs.export.steps.MOST_TESTED_REGISTERS", -1)


def random_model(gates, seed, hidden=(5,), **fields):
    machine, controller = nb.Machine(3, gates), nb.MLP(hidden)
    weights = np.random.RandomState(seed).standard_normal(weight_count(machine, controller))
    weights[-1] -= 2  # Else half of them would halt at once.
    return nb.Model(machine, controller, weights, **fields)


@pytest.mark.parametrize("halt", [True, False])
def test_a_random_model_equals_its_export_on_any_memory(form, halt):
    gates = (nb.constant(-3), nb.constant(5), *BUILT_IN_GATES, READ, WRITE, WRITE)
    rng = np.random.RandomState(0)
    for seed in range(12):
        model = random_model(gates, seed, hidden=(4,) * (seed % 3))
        run = load(nb.export_python(model, halt=halt), "run")
        for modulus in (2, 7, 12):
            assert_same_as_model(model, nb.Batch(rng.randint(modulus, size=(6, modulus)), steps=7), run, halt)


@pytest.mark.parametrize("gate", [gate for gate in BUILT_IN_GATES if gate not in (READ, WRITE)], ids=str)
def test_each_gate_is_exported_for_small_and_for_wide_words(gate, form):
    call = f"{gate.name}({', '.join(['read(0)', 'read(1)'][: gate.arity])})"
    model = nb.compile_program(f"write(2, {call}); halt")
    run = load(nb.export_python(model), "run")
    assert_same_as_model(model, nb.Batch([[a, b, 0, 0, 0] for a in range(5) for b in range(5)]), run)
    signature = nb.Signature([("a", "int"), ("b", "int")], [("c", "int")])
    model = dataclasses.replace(model, signature=signature)
    values = (-(2**31), -7, -1, 0, 2, 2**31 - 1)
    calls = [(a, b) for a in values for b in values]
    assert run_function(load(nb.export_python(model)), calls) == run_model(model, calls)


def test_a_machine_without_memory_is_exported_with_its_registers(form):
    model = Registry().task("registers").reference()
    batch = Registry().task("registers").batch(np.random.RandomState(0), 1, 20, 50)
    assert_same_as_model(model, batch, load(nb.export_python(model), "run"))


def shift(a: int, b: int) -> int:
    return (a << min(abs(b), 3)) - 1


OWN_GATES = (
    nb.Gate("mul", 2, lambda a, b: a * b + 1),
    nb.Gate("shift", 2, shift, signed=True),
    nb.Gate("xor", 2, operator.xor),
)


def test_a_gate_of_ones_own_is_copied_into_the_export_if_it_needs_nothing_else():
    text = "write(r1, mul(read(r1), xor(shift(read(r1), r1), r1))); r1 = r1 + 1"
    model = nb.compile_program(text, nb.Machine(1, (*PAPER_GATES, *OWN_GATES * 3, WRITE)))
    assert_same_as_model(
        model, nb.Batch([[6, 2, 5, 0, 1, 4, 3]], steps=7), load(nb.export_python(model), "run")
    )
    needy = nb.Gate("needy", 1, lambda a: np.square(a))
    with pytest.raises(nb.InputError, match="'needy' cannot be exported"):
        nb.export_python(random_model((READ, needy), 0))


@pytest.mark.parametrize("name", ["count_odd", "longest_run", "values_of_and_or", "text_and_truth"])
def test_a_typed_model_is_exported_with_its_source_or_without(name):
    function = getattr(plain_functions, name)
    model = nb.compile_program(inspect.getsource(function))
    calls = draw_inputs(model.signature, random.Random(0), 20)
    for each in (model, dataclasses.replace(model, source=None)):
        solve = load(nb.export_python(each))
        assert run_function(solve, calls) == run_model(model, calls)
    assert "memory" not in nb.export_python(model)


def test_a_typed_model_without_a_source_stops_at_its_own_step_limit():
    signature = nb.Signature([("len", "list[int]"), ("call_model", "int")], [("steps", "int")])
    model = nb.compile_program("write(3, read(3) + 1)", signature=signature)
    model = dataclasses.replace(model, step_limit=nb.StepLimit(2, 1))
    assert load(nb.export_python(model))([5, 5, 5], 100) == 7


def test_the_export_leaves_its_inputs_as_the_model_does():
    xs = [3, 1, 2]
    solve = load(nb.export_python(nb.compile_program("def solve(xs: list[int]) -> int: return xs.pop()")))
    assert (solve(xs), xs) == (2, [3, 1, 2])


def test_the_export_holds_nothing_that_the_compiler_did_not_read():
    text = '''
import os
from typing import List
LIMIT = 10**3

def unused(x=1):
    boom()

def double(x: boom(), times=2) -> boom():
    def inner(y=boom()):
        pass
    y: boom() = x * times
    assert y < LIMIT, boom()
    return y

def solve(xs: List[int]) -> "int":
    """Say \\"\\"\\" and a line
    break."""
    if not xs:
        raise boom()
    return double(xs[0])

if __name__ == "__main__":
    boom()
'''
    exported = nb.export_python(nb.compile_program(text))
    assert "boom" not in exported
    assert run_function(load(exported), [([4],), ([],), ([500],)]) == [(8,), "raised", "raised"]


def test_a_name_or_a_source_stays_text_in_the_export(tmp_path):
    hostile = "coding: utf-7 +AAo-boom()\nboom()\r'''\x00\u2028boom()"
    model = dataclasses.replace(nb.compile_program("write(0, 1)"), task=hostile, source=hostile)
    assert load(nb.export_python(model).encode(), "run")([0, 0], 1) == [1, 0]


def test_a_source_that_disagrees_with_the_weights_is_not_exported():
    model = dataclasses.replace(nb.compile_program(SUM), source=SUM.replace("sum", "len"))
    assert not source_agrees(model)
    assert load(nb.export_python(model))([4, 5]) == 9


@pytest.mark.parametrize(
    ("compiled", "claimed", "agrees"),
    [
        (SUM, SUM, True),
        (SUM, SUM.replace("xs)", "xs[::-1])"), True),
        (SUM, SUM.replace("xs)", "x for x in xs if x != 7777)"), False),
        (SUM.replace("xs)", "x for x in xs if x != 7777)"), SUM, False),
        (SUM, SUM.replace("sum(xs)", "sum(xs) + 0 * xs[0]"), False),
        (SUM, SUM.replace("return", "while len(xs) == 2: pass\n    return"), False),
        (SUM, SUM.replace("int:", "bool:"), False),
        (SUM, "import os", False),
        (SUM, None, True),
        ("def run(memory): memory[0] = memory[1]", "def run(m): m[0], m[1] = m[1], m[1]", True),
        ("def run(memory): memory[0] = memory[1]", "def run(m): m[1] = m[0]", False),
        ("write(r1, 1); r1 = r1 + 1", "write(r1, 1); r1 = 2 + r1 - 1", True),
        ("write(r1, 1); r1 = r1 + 1", "write(r1, 1); r1 = r1 + 2", False),
    ],
)
def test_a_source_agrees_if_it_does_what_the_weights_do(compiled, claimed, agrees):
    assert source_agrees(dataclasses.replace(nb.compile_program(compiled), source=claimed)) == agrees
