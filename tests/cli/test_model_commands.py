"""sample, exec and explain, called as the program calls them."""

import dataclasses
import json
import runpy
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.numpy

from nram_bench.machine.batch import StepLimit
from nram_bench.machine.gates import Gate
from nram_bench.machine.layout import Machine
from nram_bench.machine.model_file import model_to_bytes
from nram_bench.programs.compile.api import compile_program
from nram_bench.registry import Registry


@pytest.fixture
def call(cli):
    def call_program(*arguments, status=0):
        found, out, err = cli(*map(str, arguments))
        assert found == status, err
        return err if status else out

    return call_program


@pytest.fixture
def saved(tmp_path):
    def save(model):
        model = Registry().task(model).reference() if isinstance(model, str) else model
        (tmp_path / "model.safetensors").write_bytes(model_to_bytes(model))
        return tmp_path / "model.safetensors"

    return save


def test_sample_draws_as_the_protocol_does(call):
    printed = call("sample", "ListK", "--size", 2, "--count", 40, "--seed", 3, "--json")
    examples = json.loads(printed)
    assert len(examples) == 40
    assert {len(example["memory"]) for example in examples} == {8, 9, 10, 11}
    assert {tuple(example) for example in examples} == {("size", "memory", "expected", "steps")}
    assert {(example["size"], example["steps"], example["expected"][0]) for example in examples} == {
        (2, 16, None)
    }
    assert printed == call("sample", "listk", "--size", 2, "--count", 40, "--seed", 3, "--json")
    assert printed != call("sample", "listk", "--size", 2, "--count", 40, "--seed", 4, "--json")


def test_sample_prints_the_same_example_as_text(call):
    (example,) = json.loads(call("sample", "swap", "--json"))
    heading, memory, expected = call("sample", "swap").splitlines()
    assert heading == f"size 2, M = {len(example['memory'])}, at most 8 steps"
    assert memory.split() == ["memory", *map(str, example["memory"])]
    assert expected.split()[1:] == [str(value or ".") for value in example["expected"]]


@pytest.mark.parametrize("mode", [[], ["--backend", "numpy"]])
@pytest.mark.parametrize("task", ["reverse", "registers"])
def test_exec_answers_what_sample_prints(call, saved, tmp_path, task, mode):
    file = tmp_path / "examples.json"
    file.write_text(call("sample", task, "--count", 12, "--json"))
    results = json.loads(call("exec", saved(task), "--input", file, "--json", *mode))
    for example, result in zip(json.loads(file.read_text()), results, strict=True):
        answer = result.get("registers", []) + result["memory"]
        assert all(right in (None, found) for right, found in zip(example["expected"], answer, strict=True))
        if task == "reverse":
            assert set(result) == {"memory", "distribution" if mode else "steps"}
        if task == "reverse" and mode:
            np.testing.assert_allclose(result["distribution"], np.eye(len(answer))[answer], atol=1e-9)


@pytest.mark.parametrize(
    ("own", "example", "options", "steps"),
    [
        ((2, 1), {"size": 3, "steps": 5}, ["--steps", 4], 4),
        ((2, 1), {"size": 3, "steps": 5}, [], 7),
        ((2, 1), {"steps": 5}, [], 5),
        (None, {"size": 3, "steps": 5}, [], 5),
        ((0, 6), {}, [], 6),
    ],
)
def test_exec_takes_the_first_step_limit_that_it_has(call, saved, tmp_path, own, example, options, steps):
    model = dataclasses.replace(compile_program("pass"), step_limit=own and StepLimit(*own))
    (tmp_path / "in.json").write_text(json.dumps([{"memory": [1, 0], **example}]))
    printed = call("exec", saved(model), "--input", tmp_path / "in.json", "--json", *options)
    assert json.loads(printed) == [{"memory": [1, 0], "steps": steps}]


@pytest.mark.parametrize("mode", [[], ["--backend", "numpy"]])
def test_exec_can_ignore_halting(call, saved, mode):
    model = saved(compile_program("write(0, read(0) + 1); halt"))
    assert call("exec", model, "--memory", "0,0,0,0", "--steps", 3, *mode) == "1 0 0 0\n"
    assert call("exec", model, "--memory", "0,0,0,0", "--steps", 3, "--no-halt", *mode) == "3 0 0 0\n"


@pytest.mark.parametrize("mode", [[], ["--backend", "numpy"]])
def test_exec_runs_a_machine_without_memory(call, saved, mode):
    options = ["--registers", "7 1 9", "--max-int", 10, "--steps", 2, "--trace", *mode]
    assert call("exec", saved("registers"), *options).splitlines()[-1] == "1 9 7"


def test_exec_traces_each_step(call, saved):
    options = [saved("access"), "--memory", "2 1 3 0", "--steps", 8, "--trace"]
    assert call("exec", *options).splitlines() == [
        "step | 0 1 2 3 | r1 r2 | read     | write",
        "   1 | 2 1 3 0 |  0  0 | [0] -> 2 | [0] <- 2",
        "   2 | 2 1 3 0 |  2  0 | [2] -> 3 | [0] <- 3",
        " end | 3 1 3 0 |  2  0",
        "3 1 3 0",
    ]
    assert json.loads(call("exec", *options, "--json"))[0]["trace"][1] == {
        "memory": [2, 1, 3, 0],
        "registers": [2, 0],
        "accesses": [{"gate": "read", "address": 2, "value": 3}, {"gate": "write", "address": 0, "value": 3}],
    }


@pytest.fixture
def little_memory(monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=10**8))


@pytest.mark.parametrize("options", [[], ["--no-halt"], ["--backend", "numpy"]])
def test_a_huge_trace_is_refused_before_the_run(call, saved, little_memory, monkeypatch, options):
    monkeypatch.setattr("nram_bench.programs.execution.execute", None)
    model = saved(compile_program("r1 = r1 + 1"))
    printed = call("exec", model, "--memory", "0 " * 9000, "--steps", 10**6, "--trace", *options, status=2)
    assert ("1,000,000 steps" if options else "the first 70 steps") in printed


def test_a_run_that_halts_early_is_traced_under_any_limit(call, saved, little_memory):
    printed = call("exec", saved("access"), "--memory", "1 " * 9000, "--steps", 10**6, "--trace", "--json")
    assert len(json.loads(printed)[0]["trace"]) == json.loads(printed)[0]["steps"] == 2


def test_traces_that_are_kept_together_must_fit_together(call, saved, little_memory, tmp_path):
    (tmp_path / "in.json").write_text(json.dumps([[0] * 900] * 20))
    options = ["--input", tmp_path / "in.json", "--steps", 50, "--trace", "--json"]
    assert "GB" in call("exec", saved(compile_program("pass")), *options, status=2)


def test_the_models_step_limit_is_capped_by_its_tasks(call, saved, tmp_path):
    (tmp_path / "in.json").write_text(json.dumps([{"memory": [1, 0], "size": 2}]))
    for task, steps in [("swap", 8), ("not-installed", 100)]:
        model = dataclasses.replace(compile_program("pass"), task=task, step_limit=StepLimit(50, 0))
        assert json.loads(call("exec", saved(model), "--input", "in.json", "--json"))[0]["steps"] == steps


def test_a_model_without_a_step_limit_runs_under_its_tasks(call, saved, tmp_path):
    (tmp_path / "in.json").write_text(json.dumps([{"memory": [1, 0], "size": 5}]))
    model = saved(dataclasses.replace(compile_program("pass"), task="sort"))
    (result,) = json.loads(call("exec", model, "--input", "in.json", "--json"))
    assert result["steps"] == Registry().task("sort").step_limit(5)


@pytest.mark.parametrize("field", ["task", "controller", "gates"])
def test_a_model_file_never_causes_code_to_run(cli, tmp_path, field):
    (tmp_path / "own.py").write_text("open('ran', 'w').close()")
    model = compile_program("pass")
    description = {"format": 1, "registers": 1, "gates": [gate.name for gate in model.machine.gates]}
    description |= {"controller": "mlp", field: ["own.py:X"] if field == "gates" else "own.py:X"}
    safetensors.numpy.save_file(model.tensors(), "m.safetensors", {"nram_bench": json.dumps(description)})
    for command in (["exec", "--memory", "1 0", "--steps", 1], ["explain"]):
        assert cli(*command, "m.safetensors")[0] == (0 if field == "task" else 2)
    assert not (tmp_path / "ran").exists()


def test_a_gate_that_is_not_installed_is_given_as_a_plugin(call, saved, tmp_path):
    source = "from nram_bench import Gate\nTRIPLE = Gate('triple', 1, lambda a: 3 * a)"
    (tmp_path / "mine.py").write_text(source)
    model = saved(compile_program("r1 = triple(r1)", Machine(1, (Gate("triple", 1, abs),))))
    options = ["--registers", "2", "--max-int", 9, "--steps", 1]
    assert "Unknown gate 'triple'" in call("exec", model, *options, status=2)
    assert call("exec", model, *options, "--plugin", "mine.py:TRIPLE") == "6\n"
    assert "r1 = triple(r1)" in call("explain", model, "--plugin", "mine.py:TRIPLE")


def test_exec_draws_a_fuzzy_run(call, saved, tmp_path):
    options = ["--memory", "2 1 3 0", "--steps", 4, "--backend", "numpy", "--picture", tmp_path / "run.svg"]
    assert call("exec", saved("access"), *options) == "3 1 3 0\n"
    assert "write address" in (tmp_path / "run.svg").read_text()


def test_explain_prints_the_program_and_draws_it(call, saved, tmp_path):
    printed = call("explain", saved("access"), "--picture", tmp_path / "circuits.svg")
    assert "  # 50%\n    write(0, read(r1))\n    halt\n" in printed
    assert "50% of steps" in (tmp_path / "circuits.svg").read_text()


def test_explain_exports_a_model_and_marks_a_wrong_one(call, saved, tmp_path):
    call("explain", saved("access"), "--export", "new/right.py")
    assert runpy.run_path("new/right.py")["run"]([2, 1, 3, 0], 8) == [3, 1, 3, 0]
    assert "wrong" not in (tmp_path / "new/right.py").read_text()
    assert "is wrong" in call("explain", saved("access"), "--task", "swap", "--export", "wrong.py")
    assert "is wrong" in (tmp_path / "wrong.py").read_text()


TYPED = """def solve(xs: list[int], n: int, s: str, b: bool) -> tuple[list[int], str]:
    while b:
        pass
    return [xs[0]] * abs(n), s + s
"""


def test_exec_calls_a_typed_model_or_a_function_in_a_file(call, cli, saved, tmp_path):
    (tmp_path / "mine.py").write_bytes(f"\ufeff{TYPED}".replace("\n", "\r\n").encode())
    for model in ("mine.py", saved(dataclasses.replace(compile_program(TYPED), source=None))):
        printed = call("exec", model, "--arg", "-7, 2", "--arg", -30, "--arg", "a'", "--arg", "false")
        assert printed == f"{[-7] * 30}, \"a'a'\"\n"
    calls = [{"XS": xs, "n": 1, "s": "", "b": b} for xs, b in (([4], False), ([], False), ([4], True))]
    (tmp_path / "in.json").write_text(json.dumps(calls))
    status, printed, _ = cli("exec", "mine.py", "--input", "in.json", "--steps", 99)
    right, faulted, endless = printed.splitlines()
    assert (status, right) == (1, "[4], ''")
    assert "index out of range" in faulted
    assert "did not end within 99 steps" in endless
    assert json.loads(cli("exec", "mine.py", "--input", "in.json", "--json")[1])[0]["outputs"] == [[4], ""]


def test_exec_and_explain_take_a_function_on_a_raw_memory(call, tmp_path):
    (tmp_path / "mine.py").write_text("def run(memory): memory[0] = memory[memory[0]]")
    assert call("exec", "mine.py", "--memory", "2 1 3 0") == "3 1 3 0\n"
    assert "It is right on" in call("explain", "mine.py", "--task", "access")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["exec", "mine.py"], "one --arg for each input"),
        (["exec", "mine.py", "--memory", "1 0"], "only --arg"),
        (
            ["exec", "mine.py", "--arg", "1", "--arg", "x", "--arg", "", "--arg", "true"],
            "n must be of type int",
        ),
        (["exec", "mine.py", "--arg", "1.5", "--arg", "1", "--arg", "", "--arg", "true"], "not an integer"),
        (["exec", "mine.py", "--arg", "9" * 5000, "--arg", "1", "--arg", "", "--arg", "true"], "too wide"),
        (["exec", "absent.py", "--arg", "1"], "No such file"),
        (["explain", "mine.py", "--export", "mine.py"], "would overwrite"),
        (["explain", "mine.py", "--export", "model.safetensors"], "in .py"),
        (["explain", "mine.py", "--task", "inversions"], "mine.py: Line 1"),
    ],
)
def test_bad_input_to_a_typed_model_gets_one_line(call, tmp_path, arguments, message):
    (tmp_path / "mine.py").write_text(TYPED)
    printed = call(*arguments, status=2)
    assert message in printed
    assert printed.count("\n") == 1
    assert (tmp_path / "mine.py").read_text() == TYPED


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sample", "lstk"], "Did you mean 'listk'"),
        (["sample", "swap", "--size", 1], "from 2"),
        (["sample", "registers", "--size", 2], "size"),
        (["sample", "copy", "--size", 10**9], "100,000"),
        (["sample", "copy", "--seed", -1], "seed"),
        (["sample", "copy", "--count", 0], "number of examples"),
        (["exec", "MODEL"], "either --memory"),
        (["exec", "MODEL", "--memory", "1 0", "--input", "x.json"], "either --memory"),
        (["exec", "MODEL", "--input", "absent.json"], "Cannot read"),
        (["exec", "MODEL", "--memory", "1 0"], "--steps"),
        (["exec", "MODEL", "--memory", "1 0", "--steps", 10**30], "1,000,000"),
        (["exec", "MODEL", "--memory", "1 2", "--steps", 1], "from 0 to 1"),
        (["exec", "MODEL", "--registers", "1", "--max-int", 5, "--steps", 1], "give it a memory"),
        (["exec", "MODEL", "--memory", "1 0", "--steps", 1, "--picture", "x.png"], "--backend"),
        (["exec", "MODEL", "--memory", "0 " * 100_000, "--steps", 1, "--backend", "numpy"], "GB"),
        (["explain", "absent.safetensors"], "no such file"),
        (["explain", "MODEL", "--task", "registers"], "registers"),
    ],
)
def test_bad_input_gets_one_line(call, saved, arguments, message):
    printed = call(*(saved("access") if word == "MODEL" else word for word in arguments), status=2)
    assert message in printed
    assert printed.count("\n") == 1
