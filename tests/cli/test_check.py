import importlib.util
import re
import shlex

import pytest

SWAPPED_SUB = """
from nram_numpy import NumpyBackend

class Plugin(NumpyBackend):
    name = "swapped"

    def gate(self, gate, arguments, memory):
        return super().gate(gate, arguments[::-1] if gate.name == "sub" else arguments, memory)
"""
# No environment has both, since they need different versions of NumPy.
MISSING = "pytensor" if importlib.util.find_spec("theano") else "theano"


def test_the_table_has_each_error_beside_its_tolerance(cli):
    status, table, progress = cli("check", "--backend", "NumPy,numba", "--case", "halting")
    assert (status, progress) == (0, "Checking backend NumPy\nChecking backend numba\n")
    header, _, float32, float64, _, verdict = table.splitlines()
    assert header.split() == ["check", "dtype", "numpy", "numba"]
    assert float32.split()[:3] == ["halting", "float32", "-"]
    pairs = re.findall(r"(\S+) < (\S+)", float32 + "\n" + float64)
    assert [0 < float(error) < float(tolerance) < 1e-4 for error, tolerance in pairs] == [True] * 3
    assert verdict == "All 24 cases passed."


def test_a_failure_names_the_step_and_tensor_and_its_replay_fails_alike(cli, register):
    register("backend", "swapped", SWAPPED_SUB, keep=["numpy"])
    status, output, _ = cli("check", "--case", "controllers")
    failure, replay = re.search(r"^(FAIL swapped.*)\n  Replay: (.*)", output, re.MULTILINE).groups()
    assert status == 1
    assert re.search(r"controllers +float64 +\S+ < \S+ +FAIL \S+ > \S+", output)
    assert failure.startswith("FAIL swapped float64, controllers/mlp/soft: after step 1, registers at [")
    status, output, _ = cli(*shlex.split(replay)[1:])
    assert status == 1
    assert failure in output


def test_a_missing_backend_fails_only_if_it_was_asked_for(cli, register):
    register("backend", "swapped", SWAPPED_SUB, keep=["numpy", MISSING])
    hint = f"The backend '{MISSING}' is not installed. Run: pip install 'nram-bench[{MISSING}]'"
    status, output, _ = cli("check", "--case", "gates/add")
    assert (status, hint in output, "FAIL" in output) == (0, True, False)
    status, output, _ = cli("check", "--case", "gates/add", "--backend", f"{MISSING},numpy")
    assert (status, f"FAIL {hint}" in output, "gates" in output) == (1, True, True)


def test_a_plugin_that_fails_to_import_is_reported_and_the_rest_is_checked(cli, register):
    register("backend", "broken", "1 / 0", keep=["numpy"])
    status, output, _ = cli("check", "--case", "halting")
    assert status == 1
    assert "FAIL The backend 'broken' failed to import: ZeroDivisionError" in output
    assert re.search(r"halting +float64 +\S+ <", output)


def test_a_broken_gate_fails_by_itself_and_not_a_backend(cli, register):
    register(
        "gate",
        "ratio",
        "from nram_bench.machine.gates import Gate\nPlugin = Gate('ratio', 2, lambda a, b: a // b)",
    )
    assert cli("check", "--backend", "numpy", "--case", "shapes")[0] == 0
    status, output, _ = cli("check", "--case", "gate")
    assert status == 1
    assert "Replay: nram-bench check --gate ratio --case gate/m2" in output


def test_a_task_in_a_file_is_checked_alone(cli, tmp_path):
    (tmp_path / "my task.py").write_text(
        "from nram_tasks.access import Access\nclass Cramped(Access):\n    def cells(self, size): return size"
    )
    status, output, progress = cli("check", "--task", "my task.py:Cramped", "--case", "examples")
    assert (status, progress) == (1, "Checking task my task.py:Cramped\n")
    assert "Replay: nram-bench check --task 'my task.py:Cramped' --case examples/size" in output


OWN_PLUGINS = """
import nram_bench as nb
from nram_bench.machine.controllers import RNN
from nram_bench.machine.optimizers import SGD
from nram_numpy import NumpyBackend
from nram_tasks.access import Access

xor = nb.Gate("xor", 2, lambda a, b: a ^ b)

class Cell(RNN):
    name = "cell"

class Rule(SGD):
    name = "rule"

class NoXor(NumpyBackend):
    name = "noxor"

    def gate(self, gate, arguments, memory):
        return super().gate(gate, arguments[:1] * 2 if gate.name == "xor" else arguments, memory)

class Guess(nb.Method):
    name = "guess"

    def attempt(self, problem, rng):
        yield nb.compile_program(f"write({rng.randint(3)}, {rng.randint(3)}); halt")

class Endless(Access):
    def reference(self):
        return nb.compile_program("if r1 == 0:\\n    r1 = read(0)\\nelse:\\n    write(0, read(r1))")
"""


@pytest.mark.parametrize(
    ("arguments", "row"),
    [
        ("--gate own.py:xor", r"xor +ok"),
        ("--controller own.py:Cell", r"Cell +\S+ < "),
        ("--optimizer own.py:Rule", r"Rule +ok"),
        ("--method own.py:Guess", r"Guess +ok"),
        ("--backend own.py:NoXor --case halting", r"halting +float64 +\S+ < "),
        ("--task own.py:Endless --case reference", r"see below\s+own.py:Endless: .* is not clean"),
        ("--task textbook --case seeds", r"(\w+ +ok\n){16}\nAll 32 cases"),
    ],
)
def test_every_kind_of_plugin_is_checked_from_a_file_or_a_suite(cli, tmp_path, arguments, row):
    (tmp_path / "own.py").write_text(OWN_PLUGINS)
    status, output, _ = cli("check", *arguments.split())
    assert status == 0
    assert re.search(row, output), output


def test_two_plugins_of_one_name_have_a_row_each(cli, tmp_path):
    for file, operator in (("bad.py", "/"), ("good.py", "+")):
        (tmp_path / file).write_text(
            f"from nram_bench import Gate\nf = Gate('f', 1, lambda a: a {operator} 2)"
        )
    assert re.search(r"bad.py:f +FAIL\ngood.py:f +ok", cli("check", "--gate", "bad.py:f,good.py:f")[1])


def test_a_plugin_from_a_file_joins_a_backends_cases_and_the_replay(cli, tmp_path):
    (tmp_path / "own.py").write_text(OWN_PLUGINS)
    status, output, _ = cli(
        "check", *["--backend", "own.py:NoXor", "--plugin", "own.py:xor", "--case", "gates/xor"]
    )
    assert status == 1
    assert cli(*shlex.split(re.search(r"Replay: nram-bench (.*)", output)[1]))[0] == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--backend numpy,nmuba", "Did you mean 'numba'?"),
        ("--method serach", "Did you mean 'search'?"),
        ("--gate absent.py:xor", "There is no Python file"),
        ("--task cpy", "Did you mean 'copy'?"),
        ("--case gradient", "Did you mean 'gradients'?"),
        ("--backend numpy --dtype float32", "has no dtype 'float32'"),
        ("--backend numpy --threads 0", "The number of threads"),
        ("--backend numpy --case gradients", "No case applies"),
        ("--backend numpy --task copy --case seeds", "'seeds' is not a check of a backend"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused(cli, arguments, message):
    status, output, messages = cli("check", *arguments.split())
    assert (status, output) == (2, "")
    assert message in messages.splitlines()[-1]
