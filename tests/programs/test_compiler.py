import functools
import sys

import numpy as np
import pytest

from nram_bench.errors import InputError
from nram_bench.machine.batch import Batch
from nram_bench.machine.discrete import run_discrete
from nram_bench.machine.gates import ADD, INC, ONE, PAPER_GATES, READ, WRITE, Gate
from nram_bench.machine.layout import Machine
from nram_bench.programs.compile.api import compile_program
from nram_bench.programs.compile.steps.placement import Scheduler
from nram_bench.registry import Registry

MEMORY = [5, 6, 7, 4, 3, 2, 1, 0]
TWICE = Machine(4, PAPER_GATES * 2)


def run(text, registers, machine=TWICE, steps=1):
    batch = Batch([[*registers, *MEMORY]], steps=steps, filled_registers=len(registers))
    outcome = run_discrete(compile_program(text, machine), batch)
    return outcome.registers[0, : len(registers)].tolist(), outcome.memory[0].tolist(), outcome.steps[0]


@pytest.mark.parametrize(
    ("text", "after"),
    [
        ("pass", [2, 3]),
        ("r1 = r2; r2 = r1", [3, 2]),
        ("x = r1 + r2; r1, r2 = x, x - 1", [5, 4]),
        ("r1, r2 = r1 + 1, 1 + r2", [3, 4]),
        ("r1, r2 = r1 - r2, max(inc(r1), 2)", [7, 3]),
        ("r1, r2 = 3, -1", [3, 7]),
        ("r1 = r2 + 4", [7, 3]),
        ("r1, r2 = r1 < r2, r1 >= r2", [1, 0]),
        ("r1, r2 = r1 == r2, r1 != r2", [0, 1]),
        ("r1 = r2 if read(r1) > r2 else 0", [3, 3]),
        ("r1 = read(read(r1))", [0, 3]),
        ("r1 = r2 if r1 == 0 else 1 if r2 != 0 else 2", [1, 3]),
        ("registers(a, b)\nif a == 0 or a != 0 and b == 0: a = 1\nelse: b = lt(a, b)  # a comment", [2, 1]),
    ],
)
def test_a_step_without_a_write_changes_registers_alone(text, after):
    assert run(text, [2, 3]) == (after, MEMORY, 1)


@pytest.mark.parametrize("start", ["", "\ufeff"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("margin", "space"), [("", " "), ("\t", " "), ("    ", "\xa0")])
def test_a_program_means_the_same_however_it_is_saved(start, line_end, margin, space):
    lines = ["# déjà vu", "if r1 != 0:", "", "    r1 = r1 + 1", "r2 = r1"]
    text = start + "".join((line and margin + line) + line_end for line in lines)
    assert run(text.replace(" ", space), [2, 3])[0] == [3, 2]


def test_reads_and_writes_keep_their_order():
    registers, memory, _ = run("x = read(r1); write(r1, 1); r2 = read(r1); r1 = x", [2, 3])
    assert (registers, memory[2]) == ([7, 1], 1)
    # The read needs `inc`, so it takes the second read gate and the write must wait for it.
    registers, memory, _ = run("r2 = read(r1 + 1); write(r2, 0)", [2, 3])
    assert (registers, memory[3]) == ([2, 4], 0)


@pytest.mark.parametrize(
    ("test", "passes"),
    [("r1 < r2", True), ("r1 > r2", False), ("r1 != 0 and r2 < r1", False), ("r1 == 0 or r1 != r2", True)],
)
def test_a_test_of_values_guards_writes(test, passes):
    memory = run(f"if {test}:\n    write(r1, r2)\n    write(r2, r1)", [2, 3], Machine(3, PAPER_GATES * 6))[1]
    assert memory == ([5, 6, 3, 2, *MEMORY[4:]] if passes else MEMORY)


def test_a_test_of_values_chooses_between_two():
    text, machine = "r1 = r2 + 2 if r1 < r2 else r1 - 1", Machine(2, PAPER_GATES * 4)
    assert [run(text, start, machine)[0][0] for start in ([2, 3], [3, 2])] == [5, 2]


def test_adding_one_takes_whichever_gate_is_free():
    # Either sum could take the first gate, but only r2 + r2 cannot take the second.
    machine = Machine(2, (ONE, ADD, INC))
    assert run("r1, r2 = r1 + 1, r2 + r2", [2, 3], machine)[0] == [3, 6]
    assert run("r1, r2 = r1 + 1, r2 + 1", [2, 3], machine)[0] == [3, 4]


def test_halt_ends_the_run_after_the_whole_step():
    assert run("if r1 == 0: halt\nr1, r2 = r1 - 1, r2 + 1", [2, 3], steps=9) == ([7, 6], MEMORY, 3)


def test_a_plug_in_gate_is_called_by_its_name_made_into_an_identifier():
    machine = Machine(2, (Gate("or", 2, lambda a, b: a | b), Gate("2-times", 1, lambda a: 2 * a)))
    assert run("r1 = _2_times(or_(r1, r2))", [2, 1], machine)[0] == [6, 1]


def test_wires_with_more_cases_than_a_layer_has_units():
    rng = np.random.RandomState(0)
    terms = [[rng.choice(12, 6, replace=False) for _ in range(40)] for _ in range(12)]
    tests = [" or ".join(" and ".join(f"r{r + 1} == 0" for r in term) for term in own) for own in terms]
    text = "\n".join(f"r{index} = 1 if {test} else 2" for index, test in enumerate(tests, start=1))
    model = compile_program(text, Machine(12, PAPER_GATES[2:4]))
    start = rng.randint(2, size=(100, 12))
    outcome = run_discrete(model, Batch(start, filled_registers=12, modulus=3))
    assert model.controller.hidden == (2**12,)
    for before, after in zip(start, outcome.registers.tolist(), strict=True):
        assert after == [1 if any(not before[term].any() for term in own) else 2 for own in terms]


def test_fuzzy_mode_stays_sharp_in_float32():
    model = compile_program("r1 = r1 + 1; write(r1, read(r1) + (1 if r1 == 0 else 2))")
    batch = Batch([MEMORY], steps=1001)
    output = Registry().backend("numba", dtype="float32").output(model, batch)
    np.testing.assert_allclose(output.memory, np.eye(8)[run_discrete(model, batch).memory], atol=1e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("pass\nr1 = (", "Line 2"),
        ("r1 = 65", "the numbers 65 does not fit"),
        ("r1 = 2147483648", "Use a number from"),
        pytest.param("r1 = 0x" + "f" * 4000, "Use a number from", id="huge number"),
        pytest.param("r1 = " + "9" * 5000, "Line 1", id="many digits"),
        ("while r1: pass", "def run"),
        ("r1 = 1\0", "null bytes|plain text"),
        ("r1 = 64", "the numbers 64 does not fit"),
        ("if r1 < r2: write(r1, 1)\nelse: halt", "may guard only writes"),
        ("r1 = r1 < r2 < 2", "a comparison"),
        ("r1 = y", "Assign this name first"),
        ("r1 = raed(r1)", "Did you mean 'read'"),
        ("r1 = min(r1)", "2 argument"),
        ("r1 = 1; r1 = 2", "at most once"),
        ("r5 = 1", "has 4 registers"),
        ("if r1 == 1: pass", "against 0"),
        ("x = read(r1)\nif x == 0: pass", "against 0"),
        ("r1 = write(r1, 1) if r2 == 0 else 1", "conditional write"),
        ("registers(a, a)", "name of its own"),
        ("r1, r2 = read(read(r1)), read(r2)", "needs 3 read"),
        ("r1 = -r1", "1 negate"),
        ("import os", "Use an assignment"),
        ("r1 = __import__('os').getpid()", "Use a number"),
        pytest.param("pass\n" * 10**6, "length of a program", id="huge"),
        pytest.param("write(r1, r2)\n" * 5000, "to 128, not 5,000", id="many gates"),
        pytest.param("r1 = " + "-" * 100_000 + "1", "nested", id="deep"),
        pytest.param("r1 = " + "+".join("1" * 900), "nested", id="long"),
    ],
)
def test_a_bad_program_is_refused_with_the_cause(text, message, request):
    # Importing PyTensor raises the limit for the whole process.
    request.addfinalizer(functools.partial(sys.setrecursionlimit, sys.getrecursionlimit()))
    sys.setrecursionlimit(1000)
    with pytest.raises(InputError, match=message):
        compile_program(text, TWICE)


def test_too_many_cases_are_refused_before_any_is_placed(monkeypatch):
    monkeypatch.setattr("nram_bench.limits.LAYER_WIDTH", 64)
    monkeypatch.setattr("nram_bench.programs.compile.steps.compiler.Scheduler", None)
    with pytest.raises(InputError, match="number of cases"):
        compile_program("\n".join(f"if r{index} == 0: r{index} = 1" for index in range(1, 61)))


def test_a_step_too_large_for_a_long_machine_is_refused_without_a_search(monkeypatch):
    search, calls = Scheduler._search, []
    monkeypatch.setattr(Scheduler, "_search", lambda *given: calls.append(1) or search(*given))
    text = "\n".join(f"r{i} = min(r{i}, r{i + 1}) + max(r{i}, r{i + 2})" for i in range(1, 11))
    with pytest.raises(InputError, match="needs 10 add, 10 max, 10 min does not fit"):
        compile_program(text, Machine(12, PAPER_GATES * 9))
    assert len(calls) == 1


def test_a_write_gate_can_idle_only_after_a_read():
    assert run("r1 = r2", [2, 3], Machine(2, (READ, WRITE)))[:2] == ([3, 3], MEMORY)
    with pytest.raises(InputError, match="does not fit"):
        compile_program("r1 = r2", Machine(2, (WRITE, READ)))


@pytest.mark.parametrize(
    ("text", "after"),
    [
        ("write(0, read(read(0)))", [2, *MEMORY[1:]]),
        ("write(r1 + 1, read(r1 + 2)); write(r1, mul(read(r1 + 1), 3) + 1000)", [5, 7, *MEMORY[2:]]),
        ("x = read(0)\nif x > read(7): write(1, -x)", [5, 3, *MEMORY[2:]]),
        (
            "if r1 == 0: write(2, min(read(3), read(4)))\nelse: write(read(read(1)), r1 - 70)",
            [5, 6, 3, *MEMORY[3:]],
        ),
    ],
)
def test_the_machine_grows_where_the_papers_gates_do_not_fit_and_none_is_named(text, after):
    assert run(text, [], machine=None)[1] == after
    with pytest.raises(InputError, match="does not fit"):
        compile_program(text, Machine(2))


def test_a_program_that_fits_the_papers_gates_gets_just_those():
    assert compile_program("write(r1, read(r1) + 3)").machine == Machine(2)


@pytest.mark.parametrize(
    "long",
    [
        "y = 1\n" * 500,
        f"y = min({' + '.join(['r1'] * 200)}, 1)\n",
        "r14 = 1 if " + " or ".join(["r1 == 0"] * 20_000) + " else 2\n",
    ],
    ids=["lines", "sum", "condition"],
)
def test_length_times_cases_is_bounded(long, monkeypatch):
    monkeypatch.setattr("nram_bench.programs.compile.steps.parser._MOST_WORK", 10**6)
    tests = "".join(f"if r{index} == 0: x = 1\n" for index in range(1, 9))
    assert compile_program(tests)
    with pytest.raises(InputError, match="too long for its number of cases"):
        compile_program(tests + long)
