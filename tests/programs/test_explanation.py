import dataclasses
import re
import subprocess
import sys
import textwrap
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from nram_bench.discrete import run_discrete, run_discrete_together
from nram_bench.errors import InputError
from nram_bench.evaluation import test_sets
from nram_bench.explain import explain
from nram_bench.machine.batch import Batch, StepLimit
from nram_bench.machine.controllers import LSTM, MLP, RNN
from nram_bench.machine.gates import (
    ADD,
    BUILT_IN_GATES,
    DEC,
    EQ_ZERO,
    INC,
    LT,
    MIN,
    NEGATE,
    ONE,
    PAPER_GATES,
    READ,
    SUB,
    TWO,
    WRITE,
    ZERO,
    Gate,
)
from nram_bench.machine.layout import Machine
from nram_bench.machine.model import Model, weight_count
from nram_bench.programs.agreement import source_agrees
from nram_bench.programs.compile.api import compile_program
from nram_bench.programs.decompile.reach import find_reach
from nram_bench.programs.trial import make_trial
from nram_bench.registry import Registry
from nram_tasks.listsearch import ListSearch

RESULTS = Path(__file__).parents[2] / "results"
PUBLISHED = [str(path.relative_to(RESULTS)) for path in sorted(RESULTS.rglob("*.safetensors"))]
EASY_TASKS = ("access", "increment", "copy", "reverse", "swap")
WIDE_GATES = (ZERO, ONE, TWO, *(READ, INC, ADD, READ, SUB, LT, ADD, MIN) * 3, WRITE)


class SmallSearch(ListSearch):
    train_sizes = range(2, 4)
    solved_sizes = (4,)
    robust_sizes = ()


def program_of(model, task=None, **options):
    lines = explain(model, task, **options).text.splitlines()
    return "\n".join(line.partition("  #")[0] for line in lines if not line.startswith("#"))


def assert_the_program_acts_as_the_model(model, task):
    explanation = explain(model, task)
    text = explanation.text
    if model.source and model.signature:
        assert text.endswith(textwrap.dedent(model.source))
        assert compile_program(text).machine == model.machine
        return text
    assert max(map(len, text.splitlines())) <= 80
    program = compile_program(text, model.machine)
    sets = [
        test_sets.under_limit(of(task), model.step_limit) for of in (test_sets.fit_set, test_sets.solved_set)
    ]
    # A wrong model may well meet new patterns at the largest size.
    sets += [
        test_sets.robust_set(task, [size])
        for size in task.robust_sizes
        if size <= 50 or not explanation.fault
    ]
    for examples in sets:
        batches = [batch for batches in examples.values() for batch in batches]
        for own, printed in zip(*(run_discrete_together(m, batches) for m in (model, program)), strict=True):
            np.testing.assert_array_equal(printed.memory, own.memory)
            np.testing.assert_array_equal(printed.steps, own.steps)
            filled = task.filled_registers
            np.testing.assert_array_equal(printed.registers[:, :filled], own.registers[:, :filled])
    return text


def random_model(machine, controller, seed):
    rng = np.random.RandomState(seed)
    model = Model(machine, controller, rng.standard_normal(weight_count(machine, controller)))
    # Half of all random models would halt at once, and so test next to nothing.
    start = np.ones((1, machine.registers)), np.zeros((1, controller.carry_size))
    first_logits = controller.forward(model.tensors(), *start)[0]
    model.tensors()[controller.output_layer[1]][-1] -= first_logits[0, -1] + 2
    return model


def with_one_register_per_wire(model):
    weight = model.tensors()["layers.0.weight"]
    for index, wire in enumerate(model.machine.wires):
        weight[np.arange(len(weight)) != 5 * index % len(weight), wire] = 0
    return model


@pytest.fixture(params=["whichever is shorter", "by wire"])
def form(request, monkeypatch):
    if request.param == "by wire":
        monkeypatch.setattr("nram_bench.programs.decompile.api._MOST_CIRCUITS", 0)


def sample(cases, every):
    """All the cases, of which all but a sample run only under --full."""
    return [pytest.param(case, marks=[pytest.mark.full] if n % every else []) for n, case in enumerate(cases)]


@pytest.mark.parametrize("file", sample(PUBLISHED, every=28))
def test_the_program_of_a_published_model_is_short_and_gives_its_answers(file):
    model = Registry().model(RESULTS / file)
    if model.controller.name != "mlp":
        assert "not a program" in explain(model).text
        return
    task = Registry().task(model.task)
    text = assert_the_program_acts_as_the_model(model, task)
    assert task.signature or "# Memory: " in text
    if task.name in EASY_TASKS and "is wrong" not in text:
        assert len(text.splitlines()) <= 15  # Comments included.


@pytest.mark.parametrize("name", sample(Registry().names("task"), every=24))
def test_the_program_of_a_reference_gives_its_answers(name):
    task = Registry().task(name)
    assert_the_program_acts_as_the_model(task.reference(), task)


@pytest.mark.parametrize("seed", sample(range(4), every=4))
@pytest.mark.parametrize(
    ("machine", "hidden"),
    [
        (Machine(3), (6, 6)),
        (Machine(5, PAPER_GATES * 2), ()),
        (Machine(4, BUILT_IN_GATES[::-1] * 2), (8,)),
        (Machine(3, (READ, Gate("and", 2, lambda a, b: a & b), Gate("add", 2, max), ONE, WRITE) * 3), ()),
    ],
)
def test_the_program_of_a_random_model_gives_its_answers(machine, hidden, seed, form):
    assert_the_program_acts_as_the_model(random_model(machine, MLP(hidden), seed), SmallSearch())


@pytest.mark.parametrize("seed", sample(range(3), every=3))
def test_the_program_of_a_random_register_machine_gives_its_answers(seed, form):
    model = random_model(Machine(5, (ONE, NEGATE, ADD, EQ_ZERO)), MLP((5,)), seed)
    assert_the_program_acts_as_the_model(model, Registry().task("registers"))


@pytest.mark.parametrize(("registers", "repeats"), [(8, 2), pytest.param(12, 3, marks=pytest.mark.full)])
def test_the_program_of_a_wide_model_gives_its_answers(registers, repeats, form):
    model = with_one_register_per_wire(random_model(Machine(registers, PAPER_GATES * repeats), MLP(), 2))
    assert_the_program_acts_as_the_model(model, SmallSearch())


def random_program(rng):
    """Tests of values and repeated writes, which random weights hardly ever make."""
    parts = {
        "V": ["L", "L", "L + L", "L - L", "read(L)", "min(L, L)", "L if T else L"],
        "T": ["L < L", "L != L", "L == L", "L != 0 and L <= L"],
        "L": ["r1", "r2", "r3", "0", "1", "x"],
    }
    steps = [f"    write(L, V)\n    if T: write(L, V)\n    r1 = V\n    r{r} = V\n" for r in (2, 3)]
    text = f"x = read(r1)\nif r2 == 0:\n{steps[0]}else:\n{steps[1]}"
    for letter, options in parts.items():
        text = re.sub(letter, lambda _, options=options: rng.choice(options), text)
    return compile_program(text, Machine(4, PAPER_GATES * 9))


def test_a_machine_that_was_extended_for_a_program_runs_it_as_a_roomy_one_does():
    rng = np.random.RandomState(0)
    batch = Batch(rng.randint(7, size=(50, 7)), steps=6)
    for _ in range(8):
        roomy = random_program(rng)
        extended = compile_program(roomy.source)
        assert len(PAPER_GATES) < len(extended.machine.gates) < len(roomy.machine.gates)
        assert source_agrees(extended)
        np.testing.assert_array_equal(run_discrete(extended, batch).memory, run_discrete(roomy, batch).memory)


@pytest.mark.parametrize("seed", sample(range(24), every=5))
def test_a_program_acts_as_its_model_at_any_modulus_within_the_patterns_reached(seed, monkeypatch):
    monkeypatch.setattr("nram_bench.programs.trial._RANDOM_EXAMPLES", 8)
    rng = np.random.RandomState(seed)
    machine = Machine(4, (PAPER_GATES, WIDE_GATES)[seed % 2])
    model = random_model(machine, MLP(), seed) if seed % 3 else random_program(rng)
    model = dataclasses.replace(model, step_limit=StepLimit(0, 10))
    program = compile_program(explain(model).text, model.machine)
    reached = {
        visit.is_zero for visit in find_reach(model, make_trial(model, None).batches, halt=True).visits
    }
    compared = 0
    for modulus in (2, 3, 4, 7, 101):
        batch, stays = Batch(rng.randint(modulus, size=(50, modulus)), steps=10), np.ones(50, dtype=bool)

        def observe(step, stays=stays):
            stays[step.examples] &= [tuple(row) in reached for row in (step.sources[:, :4] == 0).tolist()]

        own, printed = run_discrete(model, batch, observe=observe), run_discrete(program, batch)
        np.testing.assert_array_equal(printed.memory[stays], own.memory[stays])
        np.testing.assert_array_equal(printed.steps[stays], own.steps[stays])
        compared += stays.sum()
    assert compared >= 100


# r3 to r7 hold the last five comparisons, so the five switches make 32 circuits.
SWITCHING = """\
x = read(r1 if r3 == 0 else r2)
y = x - (1 if r4 == 0 else r1)
write(r1 if r5 == 0 else r2, x if r6 == 0 else y)
r1 = r1 + 1
r2 = r2 if r7 == 0 else y
r3 = lt(x, r1)
r4 = r3
r5 = r4
r6 = r5
r7 = r6"""


def test_wires_that_switch_independently_are_printed_as_one_circuit():
    printed = program_of(compile_program(SWITCHING), SmallSearch)
    assert printed.count(" if ") == 5
    assert len(printed.splitlines()) <= len(SWITCHING.splitlines())
    text = assert_the_program_acts_as_the_model(compile_program(SWITCHING), SmallSearch())
    assert re.findall(r"(r\d) == 0 in \d+%", text) == ["r3", "r4", "r5", "r6", "r7"]


def test_gates_that_change_nothing_are_left_out():
    text = "x = read(r1); y = x + 1 - 1; write(max(y, y), min(lt(1, 2), 2)); r1 = r1 + 1"
    assert program_of(compile_program(text), SmallSearch) == "write(read(r1), 1)\nr1 = r1 + 1"


def test_dead_gates_dead_registers_and_unreached_circuits_are_left_out():
    text = """
x = read(r4)
r1, r5 = r5 if r2 == 0 else max(x, r1), lt(r1, x) if r5 == 0 else 2
if r2 == 0 and r4 == 0:
    write(r4, x); r2, r4 = x - 1, 1
elif r2 == 0:
    write(2, 2)
else:
    write(r4 + r2, x - 0); r3, r4 = r4, min(r3 + 1, r2)
"""
    assert program_of(compile_program(text, Machine(5)), "copy") == (
        "if r2 == 0:\n"
        "    r2, r4 = read(0) - 1, 1\n"
        "else:\n"
        "    write(r2 + r4, read(r4))\n"
        "    r3, r4 = r4, min(r2, r3 + 1)"
    )


def test_what_branches_share_is_lifted_out():
    text = """
x = read(r1)
if r2 == 0:
    write(x, 2 - 1); r1, r2 = r1 + 1, x
else:
    write(x, r2 + 1); r1, r2 = 1 + r1, r2 - x
"""
    assert program_of(compile_program(text), SmallSearch).splitlines() == [
        "x = read(r1)",
        "write(x, r2 + 1)",
        "if r2 != 0:",
        "    r2 = r2 - x",
        "else:",
        "    r2 = x",
        "r1 = r1 + 1",
    ]


def test_a_register_that_repeats_another_or_only_picks_between_equals_is_dropped():
    text = """
y = r1 + 1
if r3 == 0:
    write(r1, read(r2)); r3 = 1
else:
    write(r2, read(r1)); r3 = 0
write(r2, 2); r1, r2 = y, y
"""
    printed = program_of(compile_program(text, Machine(4, PAPER_GATES * 2)), SmallSearch)
    assert printed == "write(r1, 2)\nr1 = r1 + 1"


def test_a_fold_that_the_machine_cannot_compute_is_not_made():
    machine = Machine(2, (READ, TWO, ADD, DEC, WRITE))  # r1 + 1 would need `one` or `inc`.
    assert "r1 = r1 + 2 - 1" in program_of(compile_program("write(r1, 2); r1 = r1 + 2 - 1", machine))


def test_the_layout_and_each_branchs_share_of_the_steps_are_shown():
    text = explain(Registry().task("swap").reference()).text
    assert text.startswith("# Memory: addresses p and q, array A, 0.")
    assert re.findall(r"# (\S+%)$", text, re.MULTILINE) == ["20%"] * 5


def test_a_task_that_states_no_layout_is_shown_by_an_example():
    class Unstated(SmallSearch):
        memory_layout = ""

    start, answer = explain(Unstated().reference(), Unstated).text.splitlines()[:2]
    assert re.fullmatch(r"# Example:( \d){9}", start)
    assert re.fullmatch(r"#  answer: \d( \.){8}", answer)


def test_a_wrong_model_is_said_to_be_wrong():
    right = explain(Registry().task("access").reference())
    assert right.fault is None
    assert "wrong" not in right.text
    wrong = explain(compile_program("write(0, read(1)); halt"), "access")
    assert re.fullmatch(r"This program is wrong on [\d,]+ of [\d,]+ test .* first at size 2\.", wrong.fault)
    assert wrong.text.startswith("# This program is wrong on")


def test_a_model_that_is_wrong_only_at_the_largest_size_is_said_to_be_wrong():
    task = Registry().task("maxsubarray")
    text = task.reference().source.replace(" in xs:", " in xs[:60]:")
    assert re.search("wrong on .* at size 1,000", explain(compile_program(text), task).fault)


def test_a_function_is_explained_by_its_own_text():
    text = "def run(memory):\r\n\tmemory[0] = memory[memory[0]]  # Fetch.\x1b[2J\r\n"
    lines = explain(compile_program(text), "access").text.splitlines()
    assert lines[1].startswith("# It is right on")
    assert lines[2:] == ["def run(memory):", "\tmemory[0] = memory[memory[0]]  # Fetch.\\x1b[2J"]
    assert "untested" in explain(compile_program(text)).text


def test_a_source_that_disagrees_with_the_weights_is_not_shown():
    model = compile_program("def solve(a: int) -> int: return a + 77")
    text = explain(dataclasses.replace(model, source="def solve(a: int) -> int: return a")).text
    assert "disagrees" in text
    assert "write(1, x + 77)" in text
    assert compile_program(text, model.machine)


def test_a_typed_model_is_tested_only_on_a_task_of_its_types():
    model = dataclasses.replace(compile_program("def solve(a: int) -> int: return a"), task="sort")
    assert "untested" in explain(model).text
    with pytest.raises(InputError, match="'sort' is for a raw memory"):
        explain(model, "sort")


def test_a_program_is_not_called_right_where_no_example_is_held_out(tmp_path):
    (tmp_path / "few.csv").write_text("x,output\n1,2\n2,4\n")
    text = explain(compile_program("def solve(x: int) -> int: return 7"), str(tmp_path / "few.csv")).text
    assert "untested" in text
    assert "right" not in text


def test_a_model_too_large_to_watch_or_to_arrange_is_shown_in_part(monkeypatch):
    monkeypatch.setattr("nram_bench.programs.decompile.reach._MOST_WORK", 3e7)
    monkeypatch.setattr("nram_bench.programs.decompile.api._MOST_WORK", 1000)
    text = " ".join(explain(compile_program(SWITCHING), "copy").text.replace("# ", "").split())
    assert re.search(r"not a program, but the circuits seen on [\d,]+ of 6,040 test", text)
    endless = dataclasses.replace(compile_program("pass"), step_limit=StepLimit(0, 10**5))
    assert "too many steps to watch" in explain(endless).text


def test_halting_can_be_ignored():
    model = compile_program("if r1 == 0: r1 = 1; halt\nelse: write(r1, 2)")
    assert program_of(model, "access") == "halt"
    assert "write(1, 2)" in program_of(model, "access", halt=False)


def test_the_models_own_step_limit_bounds_what_is_reached():
    model = compile_program("if r1 == 0: r1 = 1\nelse: write(r1, 2)")
    assert program_of(dataclasses.replace(model, step_limit=StepLimit(0, 1)), SmallSearch) == "pass"


@pytest.mark.parametrize("name", ["swap", "registers"])
@pytest.mark.parametrize(("task", "reason"), [(None, "names no task"), ("mine", "'mine' is not installed")])
def test_without_a_task_the_inputs_are_random(name, task, reason):
    model = dataclasses.replace(Registry().task(name).reference(), task=task)
    text = explain(model).text
    batch = Registry().task(name).batch(np.random.RandomState(0), 2, 50, 9)
    own, printed = (
        run_discrete_together(m, [batch])[0] for m in (model, compile_program(text, model.machine))
    )
    assert reason in text
    scored = batch.slots(model.machine)[1] >= 0
    np.testing.assert_array_equal(printed.slots()[scored], own.slots()[scored])


def test_a_model_file_cannot_name_python_code_to_run(tmp_path):
    (tmp_path / "task.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    explain(dataclasses.replace(compile_program("halt"), task=f"{tmp_path / 'task.py'}:Task"))
    assert not (tmp_path / "ran").exists()


class PlugInController(MLP):
    name = "mine"


def test_any_controller_without_a_carry_reads_as_a_program():
    ours, theirs = (random_model(Machine(3), kind((4,)), 0) for kind in (MLP, PlugInController))
    assert explain(theirs, SmallSearch).text == explain(ours, SmallSearch).text


@pytest.mark.parametrize("controller", [RNN((4,)), LSTM((4,))])
def test_other_controllers_show_the_circuits_seen_and_say_so(controller):
    text = explain(random_model(Machine(3), controller, 0), SmallSearch).text
    assert "not a program" in text
    assert "# Circuit 1: " in text


def test_the_circuits_seen_are_counted_by_step():
    class WithCarry(PlugInController):
        carry_size = 1

    swap = Registry().task("swap").reference()
    model = dataclasses.replace(swap, controller=WithCarry(swap.controller.hidden))
    text = explain(model).text
    assert text.count(": 6,640 of 33,200 steps") == text.count("# Circuit") == 5


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("PDF", b"%PDF")])
def test_circuits_are_drawn_in_the_format_of_the_suffix(tmp_path, suffix, start):
    explain(Registry().task("access").reference()).draw(tmp_path / f"circuits.{suffix}")
    assert (tmp_path / f"circuits.{suffix}").read_bytes().startswith(start)


def test_panels_read_from_the_top_down_and_name_the_arguments_of_writes(tmp_path):
    explanation = explain(Registry().task("swap").reference(), "swap")
    explanation.draw(tmp_path / "circuits.svg")
    texts = ElementTree.parse(tmp_path / "circuits.svg").findall(".//{*}text")
    labels = [text.text for text in sorted(texts, key=lambda text: float(text.get("y")))]
    headings = re.findall(r"^((?:if|el).*):  # (\S+)$", explanation.text, re.MULTILINE)
    assert [label for label in labels if "of steps" in label] == [f"{h}: {n} of steps" for h, n in headings]
    assert labels.count("value") == explanation.text.count("write(") == 2


def test_registers_are_drawn_in_order_and_no_wire_has_a_label(tmp_path):
    explain(compile_program("r3, r1, r2 = r1 + 1, read(r2), r3; write(r3, r1 - r2)")).draw(
        tmp_path / "step.svg"
    )
    picture = ElementTree.parse(tmp_path / "step.svg")
    texts = sorted(picture.findall(".//{*}text"), key=lambda text: float(text.get("y")))
    for mark in ("", "′"):
        names = [f"r{number}{mark}" for number in (1, 2, 3)]
        assert [text.text for text in texts if text.text in names] == names
    assert picture.findall(".//{*}g[@class='edge']")
    assert not picture.findall(".//{*}g[@class='edge']/{*}text")


def test_drawing_prints_nothing(tmp_path):
    # Fontconfig speaks once in a process, as it starts.
    code = "import nram_bench as n, nram_bench.explain as e; e.explain(n.compile_program('')).draw('a.png')"
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, check=True)
    assert done.stdout + done.stderr == b""


def test_a_circuit_with_switching_wires_is_drawn_and_other_formats_are_refused(tmp_path):
    explanation = explain(compile_program(SWITCHING), SmallSearch)
    explanation.draw(tmp_path / "circuit.svg")
    for label in ("if", "r3 == 0", "address", "value"):
        assert f">{label}</text>" in (tmp_path / "circuit.svg").read_text()
    with pytest.raises(InputError, match=r"\.png"):
        explanation.draw(tmp_path / "circuit.doc")
