"""Ordinary code means on an NRAM what it means in Python, or is refused."""

import inspect
import itertools
import random

import numpy as np
import pytest

import nram_bench as nb
from nram_bench.examples.layout import Layout
from nram_bench.programs.compile.code.stepping import Effort
from nram_bench.signature import Example
from tests.programs import plain_functions
from tests.programs.random_code import make_function
from tests.programs.running import RAISED, draw_inputs, load, run_function, run_model

PLAIN = dict(inspect.getmembers(plain_functions, inspect.isfunction))


def assert_same_as_python(text, calls=None):
    model = nb.compile_program(text)
    calls = calls or draw_inputs(model.signature, random.Random(0), 40)
    expected = run_function(load(text), calls)
    for inputs, ours, pythons in zip(calls, run_model(model, calls), expected, strict=True):
        assert ours == pythons, f"{text}\non {inputs}"
    return sum(result != RAISED for result in expected)


@pytest.mark.parametrize("name", PLAIN)
def test_a_plainly_written_function_gives_pythons_results(name):
    assert assert_same_as_python(inspect.getsource(PLAIN[name]).replace(f"def {name}(", "def solve("))


@pytest.mark.parametrize("seeds", [range(12), pytest.param(range(12, 600), marks=pytest.mark.full)], ids=len)
def test_random_functions_give_pythons_results(seeds):
    answers = sum(assert_same_as_python(make_function(random.Random(seed))) for seed in seeds)
    assert answers > 20 * len(seeds)  # Of 40 calls each, so that raising is not all that is tested.


@pytest.mark.parametrize("effort", [Effort(gates=1, branches=1), Effort(gates=5, branches=3)])
@pytest.mark.parametrize("name", ["edit_distance", "unused_faults", "longest_run"])
def test_steps_may_be_cut_anywhere(name, effort, monkeypatch):
    monkeypatch.setattr("nram_bench.programs.compile.code.scheduling._EFFORTS", [effort])
    test_a_plainly_written_function_gives_pythons_results(name)


def test_a_result_that_overflows_is_a_fault_and_one_that_is_not_reached_is_none():
    model = nb.compile_program("def solve(a: int) -> int: return 0 if a > 99_999 else a * a // 2")
    assert run_model(model, [(46_340,), (46_341,), (2**31 - 1,)]) == [(46_340**2 // 2,), RAISED, (0,)]


def test_a_letter_outside_ascii_faults_where_its_kind_matters():
    assert assert_same_as_python("def solve(s: str) -> str: return s[::-1] + 'é'", [("ß😀\0",)])
    assert run_model(nb.compile_program("def solve(s: str) -> str: return s.upper()"), [("é",)]) == [RAISED]


def run_once(text, inputs, outputs, steps):
    model = nb.compile_program(text)
    batch = Layout(model.signature).wide_batch([Example(inputs, outputs)], 200, steps)
    return batch, nb.run_discrete(model, batch)


@pytest.mark.parametrize(("kind", "value"), [("int", 0), ("bool", False), ("list[int]", []), ("str", "")])
def test_a_run_that_is_cut_off_is_never_right(kind, value):
    text = f"def solve(n: int) -> {kind}:\n    while n: n -= 1\n    return {value!r}"
    for n, is_right in ((5, True), (50, False)):
        batch, outcome = run_once(text, (n,), (value,), steps=20)
        assert outcome.right(batch).tolist() == [is_right]


@pytest.mark.parametrize("name", ["total", "count_odd"])
def test_an_iteration_of_a_simple_loop_takes_one_step(name):
    _, outcome = run_once(inspect.getsource(PLAIN[name]), (list(range(100)),), (), steps=999)
    assert outcome.steps[0] <= 102


def test_a_function_that_changes_its_input_leaves_the_inputs_cells_alone():
    batch, outcome = run_once(
        "def solve(xs: list[int]) -> int:\n xs.sort()\n return xs[0]", ([3, 1, 2],), (1,), 99
    )
    assert outcome.right(batch).all()
    assert outcome.memory[0, -3:].tolist() == [3, 1, 2]


def test_many_lists_grow_side_by_side():
    names = [f"xs{number}" for number in range(34)]
    lines = (
        [f"{name} = []" for name in names]
        + ["for i in range(n):"]
        + [f"  {name}.append(i)" for name in names]
    )
    lines.append(f"return {' + '.join(f'{name}[-2]' for name in names)}")
    assert assert_same_as_python("def solve(n: int) -> int:\n " + "\n ".join(lines), [(6,), (1,)])


def test_the_work_of_cutting_steps_is_bounded(monkeypatch):
    monkeypatch.setattr("nram_bench.programs.compile.code.stepping._MOST_WORK", 10**4)
    tests = "".join(f" if a > {number}: a = {number % 7}\n" for number in range(99))
    with pytest.raises(nb.InputError, match="too long to cut into steps"):
        nb.compile_program(f"def solve(a: int) -> int:\n{tests} return a")


def test_a_text_means_the_same_however_it_is_saved():
    text = 'def solve(s: str) -> str:\n    """Déjà vu."""\n    return s + "\xa0"  # No break.\n'
    for saved in (text, "\ufeff" + text.replace("\n", "\r\n"), "\n\t" + text.replace("\n", "\n\t")):
        assert run_model(nb.compile_program(saved), [("a",)]) == [("a\xa0",)]


def test_a_tasks_signature_stands_in_for_annotations_and_must_agree_with_them():
    signature = nb.Signature([("xs", "list[int]")], [("count", "int")])
    model = nb.compile_program("def solve(items): return len(items)", signature=signature)
    assert (model.signature, run_model(model, [([4, 4],)])) == (signature, [(2,)])
    for text in ("def solve(s: str): return 1", "def solve(a, b): return 1", "def run(memory): pass"):
        with pytest.raises(nb.InputError, match=r"needs `def solve\(xs: list\[int\]\) -> int:`"):
            nb.compile_program(text, signature=signature)


def test_the_one_line_access_is_solved():
    scores = nb.score(nb.compile_program("def run(memory): memory[0] = memory[memory[0]]"), "access")
    assert (scores.fit, scores.solved, scores.clean) == (True, True, True)


@pytest.mark.parametrize(
    "body",
    [
        "memory[0], memory[1] = memory[1], memory[0]",
        "memory[-1] = memory[0] + memory[1] * memory[2] - 2",
        "if memory[1]: memory[0], memory[2] = memory[0] // memory[1], memory[0] % memory[1]",
        "memory[2] = max(memory[0], memory[1]) if memory[0] > 1 or not memory[1] else memory[1] <= memory[0]",
        "for i in range(len(memory)): memory[i] += 1",
        "for i in range(1, len(memory), 2): memory[i] = memory[i - 1]",
        "for i in range(len(memory) - 1, -1, -1): memory[i] += memory[i - 1]",
        "for i in range(memory[0] - 1): memory[i + 1] = i",
        "for i in range(memory[0] - 1, memory[1] - 1, -1): memory[i] = 1",
        "for i in reversed(range(memory[1], memory[0] + 1)): memory[2] = i",
        "memory[0] = sum(x for x in reversed(memory) if x != 1) + max(memory) + (2 in memory)",
        "for i, x in enumerate(memory):\n  if x == 0: return\n  memory[(i + 1) % len(memory)] = x",
    ],
)
def test_a_function_on_a_raw_memory_gives_pythons_results_modulo_m(body):
    text = f"def run(memory):\n {body}"
    model, run = nb.compile_program(text), load(text, "run")
    for size in (3, 4, 9):
        starts = [[*head, *range(size - 3)] for head in itertools.product(range(size), range(size), (0, 2))]
        # It changes nothing once it has halted, even if the machine goes on.
        outcome = nb.run_discrete(model, nb.Batch(starts, steps=60), halt=False)
        for memory in starts:
            run(memory)
        np.testing.assert_array_equal(outcome.memory, np.array(starts) % size)


HEADER = "def solve(a: int, xs: list[int], s: str) -> int:\n    "


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "return a / 2", "Line 2 .* Use //"),
        (HEADER + "b = 1\n    return float('inf')", r"Line 3 .* 10\*\*9"),
        (HEADER + "best = None\n    return a", "Line 2 .* in place of None"),
        (HEADER + "return len(set(xs))", "Use a list"),
        (HEADER + "return {1: 2}[a]", "indexed by the key"),
        (HEADER + "return solve(a - 1, xs, s)", "recursion"),
        (HEADER + "return 10**18", "Use a number from"),
        (HEADER + "return xss[0]", "Did you mean xs"),
        (HEADER + "return xs", "Use an integer here, not a list"),
        (HEADER + "return a, a", "not a tuple of 2"),
        (HEADER + "return s[0] == a", "Use a string here, not an integer"),
        (HEADER + "return s.startswith(('a', 'b'))", "Use a string here, not a tuple"),
        (HEADER + "return sorted(xs, True)[0]", "fewer arguments"),
        (HEADER + "return max(xs, key=lambda x: -x)", "in place of key="),
        (HEADER + "return xs.append(1)", "returns nothing"),
        (HEADER + "s[0] = 'a'\n    return a", "Use a list here"),
        (HEADER + "if a: a = s\n    return 1", "mixes an integer with a string"),
        (HEADER + "r = range(a)\n    return sum(r) + sum(r)", "Loop over it where it is made"),
        (HEADER + "sum = 0\n    return sum(xs)", "sum is a variable"),
        (HEADER + "return int(str(a or True))", "integer or a truth value"),
        (HEADER + "def odd(x):\n        if x % 2: return True\n    return odd(a)", "End odd with a `return`"),
        (HEADER + "return __import__('os').getpid()", "Define it"),
        (HEADER + "return 1\n    open('x', 'w')", "Line 3"),
        (HEADER + "xs = []\n    xs.append(xs)\n    return xs == xs", "Line 4"),
        ("import math\n" + HEADER + "return math.gcd(a, 4)", "Line 3 .* Imports cannot"),
        ("print(1)\n" + HEADER + "return a", "Line 1 .* Move it into the function"),
        ("@cache\n" + HEADER + "return a", "Remove the decorator"),
        ("def solve(a) -> int: return a", "Annotate it"),
        ("def solve(a: int): return a", "Annotate its result"),
        ("def solve(a: float) -> int: return 1", "Use one of int, bool, str"),
        ("def solve() -> int: return 1", "from 1 to 8 inputs"),
        ("def run(memory): memory[0] = [1][0]", "no room for lists"),
        ("def run(memory): return memory[0]", "changes the memory in place"),
        ("def run(memory):\n i = 0\n while i < len(memory): i += 1", r"Line 3 .* range\(len\(memory\)\)"),
        ("def run(memory):\n i = 3\n while i >= 0: i -= 1", "nothing is below 0"),
        pytest.param(HEADER + "return 0x" + "f" * 5000, "Use a number from", id="huge number"),
        pytest.param(HEADER + "return 9 ** 999999999999", "Use a number from", id="huge power"),
        pytest.param(HEADER + f"return len('{'a' * 10**5}')", "shorter", id="huge string"),
        pytest.param(HEADER + f"return {[1] * 50_000}[a]", "shorter", id="huge list"),
        pytest.param(HEADER + f"return {list(range(200))}[a]", "over 128 gates", id="many numbers"),
        pytest.param(HEADER + "return " + "+".join("a" * 2000), "nested too deeply", id="long sum"),
        pytest.param(HEADER + "return " + "(" * 5000, "Line 2", id="deep brackets"),
        pytest.param(
            HEADER + "; ".join(f"v{n} = a * {n % 9}" for n in range(70)) + "\n    while a: a -= 1\n"
            f"    return max({', '.join(f'v{n}' for n in range(70))})",
            "at most 64",
            id="many variables",
        ),
        pytest.param(
            "".join(f"def f{n}(x): return {'+'.join([f'f{n + 1}(x)'] * 9)}\n" for n in range(9))
            + "def f9(x): return x\ndef solve(a: int) -> int: return f0(a)",
            "shorter",
            id="calls that multiply",
        ),
    ],
)
def test_what_cannot_be_compiled_is_refused_with_its_line_and_a_fix(text, message):
    with pytest.raises(nb.InputError, match=message):
        nb.compile_program(text)
