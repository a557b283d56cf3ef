"""The worked values of the tutorial and the paper, and controllers that another project trained."""

from pathlib import Path

import numpy as np
import pytest

from nram_bench.evaluation.test_sets import draw
from nram_bench.machine.arrays import State
from nram_bench.machine.batch import Batch
from nram_bench.machine.controllers import MLP
from nram_bench.machine.discrete import run_discrete
from nram_bench.machine.gates import ADD, EQ_ZERO, NEGATE, ONE
from nram_bench.machine.layout import Machine
from nram_bench.machine.model import Model
from nram_bench.programs.compile.api import compile_program
from nram_bench.programs.trace import trace
from nram_bench.registry import Registry

OUTSIDE_MODELS = Path(__file__).parents[3] / "shared" / "cases" / "outside-models"
needs_outside_models = pytest.mark.skipif(
    not OUTSIDE_MODELS.is_dir(), reason="the outside models are not part of this repository"
)


@pytest.fixture(params=["discrete", "numpy", "numba"])
def backend(request):
    return None if request.param == "discrete" else Registry().backend(request.param)


def final_slots(model, batch, backend):
    if backend is None:
        return run_discrete(model, batch).slots()[0].tolist()
    slots = backend.output(model, batch).slots()[0]
    np.testing.assert_allclose(slots.max(axis=1), 1, atol=1e-5)
    return slots.argmax(axis=1).tolist()


@pytest.mark.parametrize(
    ("gate", "arguments", "result"),
    [(EQ_ZERO, [0], 1), (EQ_ZERO, [1], 0), (NEGATE, [2], 3), (ADD, [1, 2], 3), (ADD, [3, 3], 1)],
)
def test_the_tutorials_gates(backend, gate, arguments, result):
    one_hot = np.eye(5)
    if backend is None:
        assert gate.apply([np.array(argument) for argument in arguments], 5) == result
    else:
        found, _ = backend.gate(gate, [one_hot[[argument]] for argument in arguments], np.zeros((1, 0, 5)))
        np.testing.assert_allclose(found[0], one_hot[result], atol=1e-6)


@pytest.mark.parametrize("name", ["numpy", "numba"])
def test_the_tutorials_weighted_average(name):
    machine = Machine(3, (ONE,))
    sources = np.array([[[1.0, 2, 3], [10, 20, 30], [100, 200, 300]]])
    # A step divides each register by its sum, so a fourth value brings every source's sum to 1,000.
    registers = np.concatenate([sources, 1000 - sources.sum(axis=2, keepdims=True)], axis=2) / 1000
    logits = machine.wiring([[0.1, 0.3, 0.6, 0], 1, 2])
    after = Registry().backend(name).step(machine, State(registers, np.zeros((1, 0, 4))), logits[None])
    np.testing.assert_allclose(1000 * after.registers[0, 0, :3], [63.1, 126.2, 189.3], rtol=1e-5)


def test_the_tutorials_circuit(backend):
    machine = Machine(3, (ONE, NEGATE, ADD, EQ_ZERO))
    logits = machine.wiring([3, 4, 1, 5, 6, 0, 2])
    tensors = {"layers.0.weight": np.zeros((3, len(logits))), "layers.0.bias": logits}
    model = Model.from_tensors(machine, MLP(), tensors)
    assert final_slots(model, Batch([[0, 1, 3]], filled_registers=3, modulus=5), backend) == [1, 0, 3]


@pytest.mark.parametrize(
    ("name", "size", "memory", "answers"),
    [
        ("access", 14, "3 1 12 4 7 12 1 13 8 2 1 3 11 11 12 0", {0: 4}),
        (
            "increment",
            10,
            "1 11 3 8 1 2 9 8 5 3 0 0 0 0 0 0",
            dict(enumerate([2, 12, 4, 9, 2, 3, 10, 9, 6, 4])),
        ),
        ("copy", 5, "6 2 10 6 8 9 0 0 0 0 0 0", dict(enumerate([2, 10, 6, 8, 9], start=6))),
        ("reverse", 7, "8 8 1 3 5 1 1 2 0 0 0 0 0 0 0 0", dict(enumerate([2, 1, 1, 5, 3, 1, 8], start=8))),
        ("swap", 12, "4 13 6 10 5 4 6 3 7 1 1 11 13 12 0 0", {4: 12, 13: 5}),
    ],
)
def test_the_papers_examples(backend, name, size, memory, answers):
    task = Registry().task(name)
    model = task.reference()
    batch = Batch([list(map(int, memory.split()))], steps=task.step_limit.at(size))
    cells = final_slots(model, batch, backend)[model.machine.registers :]
    assert {cell: cells[cell] for cell in answers} == answers


PAPER_COPY = """
x = read(r4)
if r2 == 0:
    write(0, x); r2 = x - 1; r4 = 1
else:
    write(r4 + r2, x); r3 = r4; r4 = min(r3 + 1, r2)
"""
# Before each step: cells 6 to 11, the registers, the address read, and the address and value written.
PAPER_COPY_TRACE = [
    ([0, 0, 0, 0, 0, 0], [0, 0, 0, 0], 0, 0, 6),
    ([0, 0, 0, 0, 0, 0], [0, 5, 0, 1], 1, 6, 2),
    ([2, 0, 0, 0, 0, 0], [0, 5, 1, 1], 1, 6, 2),
    ([2, 0, 0, 0, 0, 0], [0, 5, 1, 2], 2, 7, 10),
    ([2, 10, 0, 0, 0, 0], [0, 5, 2, 2], 2, 7, 10),
    ([2, 10, 0, 0, 0, 0], [0, 5, 2, 3], 3, 8, 6),
    ([2, 10, 6, 0, 0, 0], [0, 5, 3, 3], 3, 8, 6),
    ([2, 10, 6, 0, 0, 0], [0, 5, 3, 4], 4, 9, 8),
    ([2, 10, 6, 8, 0, 0], [0, 5, 4, 4], 4, 9, 8),
    ([2, 10, 6, 8, 0, 0], [0, 5, 4, 5], 5, 10, 9),
    ([2, 10, 6, 8, 9, 0], [0, 5, 5, 5], 5, 10, 9),
]


def test_the_papers_copy_trace(backend):
    head = [6, 2, 10, 6, 8, 9]
    steps = trace(compile_program(PAPER_COPY, Machine(4)), Batch([head + [0] * 6], steps=11), backend)
    for step, (tail, registers, read, written, value) in zip(steps[:-1], PAPER_COPY_TRACE, strict=True):
        assert (step["memory"], step["registers"]) == (head + tail, registers)
        reading, writing = step["accesses"]
        assert (reading["address"], writing["address"], writing["value"]) == (read, written, value)


@needs_outside_models
@pytest.mark.parametrize(("name", "largest", "per_size", "extra"), [("access", 50, 0, 3), ("copy", 49, 2, 1)])
def test_outside_models_that_solve_their_tasks(name, largest, per_size, extra):
    model, task = Registry().model(OUTSIDE_MODELS / f"{name}.safetensors"), Registry().task(name)
    for size in range(1, largest + 1):
        for batch in draw(task, np.random.RandomState(size), size, 8):
            memory = run_discrete(model, batch.with_steps(per_size * size + extra), halt=False).memory
            assert (memory == batch.expected)[batch.expected >= 0].all()


@needs_outside_models
@pytest.mark.parametrize(
    ("name", "steps", "before", "after"),
    [
        ("copy", 11, [6, 2, 10, 6, 8, 9, 0, 0, 0, 0, 0, 0], [6, 0, 0, 0, 0, 0, 2, 10, 6, 8, 9, 0]),
        # It needs registers that change one after another, so here it must fail.
        ("increment-sequential", 5, [3, 7, 1, 4, 2, 0, 0, 0, 0, 0], [8, 2, 5, 3, 2, 0, 0, 0, 0, 0]),
    ],
)
def test_outside_models_final_memories(name, steps, before, after):
    model = Registry().model(OUTSIDE_MODELS / f"{name}.safetensors")
    assert run_discrete(model, Batch([before], steps=steps), halt=False).memory.tolist() == [after]
