import json
import math
import pickle
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy

from nram_bench import MLP, Batch, Gate, InputError, Machine, Model, load_model, save_model
from nram_bench.discrete import run_discrete as run_by_default
from nram_bench.machine import WIDE, signed
from nram_bench.machine import gates as g
from nram_bench.machine.discrete import run_discrete as run_reference
from nram_bench.machine.model_file import description_of
from nram_bench.signature import Signature

LEAST, MOST = -(2**31), 2**31 - 1
FAULT = "fault"


@pytest.fixture(params=[run_reference, run_by_default], ids=["reference", "default"])
def run(request):
    return request.param


def wired(registers, gates, wires):
    machine = Machine(registers, gates)
    return Model(machine, MLP(), np.append(np.zeros(registers * machine.logits), machine.wiring(wires)))


def wide(rows, filled, steps=1):
    return Batch(np.array(rows) % WIDE, steps=steps, filled_registers=filled, modulus=WIDE)


@pytest.mark.parametrize(
    ("gate", "a", "b", "result"),
    [
        (g.ADD, MOST, 0, MOST),
        (g.ADD, MOST, 1, FAULT),
        (g.SUB, LEAST, 1, FAULT),
        (g.SUB, 3, 5, -2),
        (g.INC, MOST, 0, FAULT),
        (g.INC, -1, 0, 0),
        (g.DEC, LEAST, 0, FAULT),
        (g.NEGATE, LEAST, 0, FAULT),
        (g.MUL, -(2**16), 2**15, LEAST),
        (g.MUL, 2**16, 2**15, FAULT),
        (g.MUL, LEAST, LEAST, FAULT),
        (g.DIV, -7, 2, -4),
        (g.DIV, 7, 0, FAULT),
        (g.DIV, LEAST, -1, FAULT),
        (g.MOD, -7, 2, 1),
        (g.MOD, 7, -2, -1),
        (g.MOD, 7, 0, FAULT),
        (g.SLT, -1, 0, 1),
        (g.LT, -1, 0, 0),
        (g.SLE, 0, -1, 0),
        (g.SMIN, -1, 5, -1),
        (g.MIN, -1, 5, 5),
        (g.SMAX, -1, 5, 5),
        (g.MAX, -1, 5, -1),
        (g.constant(-9), 0, 0, -9),
        (Gate("half", 1, lambda a: a // 2), -3, 0, -2),
        (Gate("huge", 2, lambda a, b: a**b, vectorised=True), 2, 64, FAULT),
    ],
)
def test_a_gate_gives_the_true_result_or_faults(run, gate, a, b, result):
    outcome = run(wired(2, (gate,), [*range(gate.arity), 2, 1]), wide([[a, b]], filled=2))
    assert (FAULT if outcome.faulted[0] else signed(outcome.registers[0, 0])) == result


def test_poison_spreads_but_is_harmless_until_it_is_stored(run):
    gates = (g.ZERO, g.DIV, g.MUL, g.READ)  # Sources 1 to 4: 0, r / 0, that times 0, the cell there.
    faults = [run(wired(1, gates, [0, 1, 2, 1, 3, kept]), wide([[5, 0]], 1)).faulted[0] for kept in range(5)]
    assert faults == [False, False, True, True, True]


def test_a_fault_stops_the_example_at_once_and_makes_it_wrong(run):
    # Each step writes r to cell 0, then 1 / r to cell 0, then r to cell 1, and takes 1 from r.
    gates = (g.ZERO, g.ONE, g.DIV, g.DEC, g.WRITE, g.WRITE, g.WRITE)
    model = wired(1, gates, [2, 0, 0, 1, 0, 1, 3, 2, 0, 4])
    batch = Batch([[2, 9, 9], [7, 9, 9]], [[-1, 0, 1], [-1, 0, 3]], 5, filled_registers=1, modulus=WIDE)
    outcome = run(model, batch)
    assert outcome.slots().tolist() == [[0, 0, 1], [2, 0, 3]]
    assert outcome.steps.tolist() == [3, 5]
    assert outcome.right(batch).tolist() == [False, True]
    assert outcome.wrong_cells(batch).sum(axis=1).tolist() == [2, 0]


def test_cells_past_the_stored_ones_start_as_zero_and_work_as_memory(run):
    model = wired(2, (g.READ, g.INC, g.WRITE), [0, 2, 0, 3, 0, 3])  # r2 = memory[r1] = memory[r1] + 1
    outcome = run(model, wide([[address, 0, 7] for address in (0, 1, 1, MOST, -1)], filled=2, steps=3))
    assert outcome.registers[:, 1].tolist() == [10, 3, 3, 3, 3]
    assert outcome.memory.tolist() == [[10], [7], [7], [7], [7]]


def test_signed_gates_take_the_upper_half_of_a_small_memory_as_negative():
    assert g.SLT.table(4)[:, 0].tolist() == [0, 0, 1, 1]
    assert g.SLT.table(5)[:, 0].tolist() == [0, 0, 0, 1, 1]
    assert g.DIV.table(8)[5].tolist() == [0, 5, 6, 7, 0, 1, 1, 3]  # −3 divided by 0, 1, 2, 3, −4, …


def test_constants_are_found_by_name_and_survive_pickling():
    assert g.gate_named(" Const_-5") == g.constant(-5) != g.constant(5)
    assert pickle.loads(pickle.dumps(g.constant(-5))) == g.constant(-5)
    assert g.gate_named("const_x") is None
    with pytest.raises(InputError, match="A constant must be from"):
        g.gate_named("const_2147483648")


def test_a_model_file_keeps_the_source_the_signature_and_the_new_gates(tmp_path):
    signature = Signature((("xs", "list[int]"),), (("total", "int"),))
    model = replace(wired(1, (g.constant(-5), g.DIV), [0, 1, 2]), source="é\n", signature=signature)
    save_model(model, tmp_path / "model")
    loaded = load_model(tmp_path / "model", plugins=(Gate("div", 2, max),))
    assert (loaded.machine, loaded.source, loaded.signature) == (model.machine, "é\n", signature)
    assert loaded.with_weights(loaded.weights.astype(np.float64)).source == "é\n"
    assert loaded.with_weights(-loaded.weights).source is None


def test_a_users_gate_is_never_given_poison(run):
    root = Gate("root", 1, math.isqrt)  # It would refuse the −1 that stands for poison.
    outcome = run(wired(2, (g.DIV, root), [0, 1, 2, 3, 1]), wide([[32, 2], [32, 0]], filled=2))
    assert (outcome.registers[:, 0].tolist(), outcome.faulted.tolist()) == ([4, 32], [False, True])


@pytest.mark.parametrize("name", ["mul", "div", "const_3"])
def test_a_users_gate_with_a_built_in_name_is_never_taken_for_ours(tmp_path, name):
    own = Gate(name, 2, max)
    save_model(wired(1, (own,), [0, 0, 1]), tmp_path / "model")
    assert load_model(tmp_path / "model", plugins=(own,)).machine.gates == (own,)
    with pytest.raises(InputError, match=r"--plugin FILE\.py"):
        load_model(tmp_path / "model")


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("source", 7, "metadata field 'source'"),
        ("signature", {"inputs": [["xs"]], "outputs": [["y", "int"]]}, "not a signature"),
        ("signature", {"inputs": [["xs", "float"]], "outputs": [["y", "int"]]}, "float"),
        ("signature", {}, "not a signature"),
        ("gates", ["const_99999999999"], "A constant must be from"),
    ],
)
def test_a_damaged_description_is_refused(tmp_path, field, value, message):
    model = wired(1, (g.constant(5),), [1])
    description = description_of(model).model_dump() | {field: value}
    safetensors.numpy.save_file(model.tensors(), tmp_path / "model", {"nram_bench": json.dumps(description)})
    with pytest.raises(InputError, match=message):
        load_model(tmp_path / "model")
