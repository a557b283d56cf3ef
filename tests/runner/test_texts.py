"""Methods that write text, offers, typed tasks, and the size of a record."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import nram_bench
from nram_bench import InputError, Method
from nram_bench.runner import counters
from nram_bench.sources import run_file

PROMPTED = Path(__file__).parents[2] / "examples" / "prompted.py"
RIGHT = "write(0, read(1) + 1); halt"
NEARLY = "write(0, max(read(1) + 1, read(1))); halt"
WRONG = "write(0, read(1)); halt"
SUM = """def solve(xs: list[int]) -> int:
    total = 0
    for x in xs:
        total += {}
    return total
"""


def method_of(attempt):
    return type("Mine", (Method,), {"name": "mine", "attempt": lambda _, *given: attempt(*given)})


def add_up(xs: list[int]) -> int:
    """Add the numbers up."""
    return sum(xs)


@pytest.fixture
def sums(sweeps):
    rng = np.random.RandomState(0)
    rows = [rng.randint(-900, 900, size=rng.randint(1, 6)).tolist() for _ in range(80)]
    file = sweeps.folder / "data" / "sums.jsonl"
    file.parent.mkdir()
    file.write_text("\n".join(json.dumps({"xs": xs, "output": sum(xs)}) for xs in rows))
    return file


def test_a_scripted_model_is_told_its_mistakes_and_gets_there(learn, sums):
    replies = ["Sure!\n```python\nimport os\n```", SUM.format("abs(x)"), f"```\n{SUM.format('x')}```\nDone."]
    prompts = []

    def complete(prompt):
        prompts.append(prompt)
        return replies[len(prompts) - 1]

    method = run_file(PROMPTED).Prompted(complete)
    ((record, model),) = learn(method, task=sums, seconds=60, overrides="dollars_per_call=0.25")
    assert (record.status, record.solved, record.validations) == ("finished", True, 3)
    assert record.history[0].counters == {"dollars": 0.75, "bad_candidates": 1}
    assert model.source.strip() == SUM.format("x").strip()
    assert not record.saw_description

    shown = [(json.loads(xs), int(total)) for xs, total in re.findall(r"solve\((.*)\) == (.*)", prompts[0])]
    training = [
        example.inputs[0] for example in nram_bench.load_task(sums).draw(np.random.RandomState(0), 1, 80)
    ]
    assert len(shown) == 10
    assert all(xs in training and sum(xs) == total for xs, total in shown)
    assert "def solve(xs: list[int]) -> int:" in prompts[0]
    assert "does not compile. Line 1" in prompts[1]
    xs, total = re.search(r"solve\((.*)\) must return (.*)\. ", prompts[2]).groups()
    assert sum(json.loads(xs)) == int(total) != sum(map(abs, json.loads(xs)))


@pytest.mark.parametrize("describe", [False, True])
@pytest.mark.parametrize(("task", "words"), [(add_up, "Add the numbers up."), ("access", "def run(memory)")])
def test_a_description_comes_on_request_and_marks_the_run(learn, task, words, describe):
    prompts = []

    def attempt(problem, rng):
        prompts.append(problem.prompt(rng, 3, description=describe))
        yield "no program"

    ((record, model),) = learn(method_of(attempt), task=task, overrides="attempts=1")
    assert (record.status, model, record.saw_description, record.examples) == ("finished", None, describe, 3)
    if task == "access":
        assert words in prompts[0]
        words = nram_bench.get_task("access").memory_layout
    assert (words in prompts[0]) == describe
    assert "add_up" not in prompts[0]


def test_a_function_for_other_types_is_a_bad_candidate(learn):
    messages = []

    def attempt(problem, rng):
        messages.append((yield "def solve(n: int) -> int:\n    return n").message)

    for task in (add_up, "access"):
        ((record, _),) = learn(method_of(attempt), task=task, overrides="attempts=1")
        assert record.history[0].counters == {"bad_candidates": 1}
    assert "list[int]" in messages[0]
    assert "def run(memory)" in messages[1]


def test_a_method_cannot_change_a_files_rows(learn, sums):
    def attempt(problem, rng):
        for example in problem.examples(rng, 1, 80):
            example.inputs[0].clear()
        yield SUM.format("x")

    ((record, _),) = learn(method_of(attempt), task=sums, overrides="attempts=1")
    assert record.history[0].validation == [0]


def test_a_file_is_known_by_its_contents_and_named_without_its_place(sweeps, learn, sums, monkeypatch):
    method = method_of(lambda *_: iter([SUM.format("x")]))
    ((outside, model),) = learn(method, task=sums, seconds=60)
    monkeypatch.chdir(sweeps.folder)
    copy = sums.with_name("copy.jsonl")
    copy.write_text(sums.read_text() + "\n")
    ((renamed, _),) = learn(method, task=copy, seconds=60, out=None)
    scored = nram_bench.score(model, sums, out=sweeps.out)
    sums.write_text(sums.read_text() + '\n{"xs": [], "output": 0}')
    ((edited, _),) = learn(method, task=str(sums), seconds=60)

    assert outside.key == renamed.key != edited.key
    assert (scored.solved, scored.task_key) == (True, outside.task_key)
    assert [each.task_source for each in (outside, scored)] == ["sums.jsonl", "data/sums.jsonl"]
    assert not [file for file in sweeps.files() if str(sweeps.folder) in file.read_text()]
    with pytest.raises(InputError, match="Give its file or function with --task"):
        nram_bench.score(model)
    with pytest.raises(InputError, match="'access' has raw memories"):
        nram_bench.score(model, "access")


def test_the_cheapest_offer_of_all_attempts_is_validated_at_the_end(learn):
    def attempt(problem, rng):
        text, cost = [(WRONG, 3), (NEARLY, 1), (WRONG, 2)][problem.spent.attempts - 1]
        problem.offer(text, np.float32(cost))
        yield WRONG

    ((record, model),) = learn(method_of(attempt), overrides="attempts=3")
    assert model.source.strip() == NEARLY
    assert (record.validations, record.found_validations, record.found_offers) == (4, 2, 2)
    assert record.ended_by == "attempts"


@pytest.mark.parametrize(("yielded", "validations"), [(RIGHT, 1), (NEARLY, 2)])
def test_an_offer_never_replaces_a_better_candidate(learn, yielded, validations):
    def attempt(problem, rng):
        problem.offer(WRONG, 0)
        yield yielded
        return "done"

    ((record, model),) = learn(method_of(attempt), seconds=60)
    assert (model.source.strip(), record.validations, record.found_offers) == (yielded, validations, None)
    assert (record.attempts, record.ended_by) == (1, None)


def test_an_offer_survives_an_interruption(learn, monkeypatch):
    monkeypatch.setattr("nram_bench.runner.sweep.CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr("nram_bench.runner.plan.code_key", lambda _: "unchanged")
    interruptions = [KeyboardInterrupt()]

    def attempt(problem, rng):
        if problem.spent.attempts == 1:
            problem.offer(nram_bench.compile_program(RIGHT), 0)
        elif interruptions:
            raise interruptions.pop()
        yield WRONG

    with pytest.raises(KeyboardInterrupt):
        learn(method_of(attempt), overrides="attempts=2")
    assert learn(method_of(attempt), overrides="attempts=2")[0].record.solved


def test_a_record_of_many_attempts_is_bounded_and_its_totals_are_whole(learn, monkeypatch):
    monkeypatch.setattr(counters, "LISTED_ATTEMPTS", 3)
    nearly, wrong = map(nram_bench.compile_program, (NEARLY, WRONG))

    def attempt(problem, rng):
        problem.log(candidates=np.int64(2), dollars=np.float32(0.5))
        yield nearly if problem.spent.attempts == 7 else wrong

    ((record, _),) = learn(method_of(attempt), overrides="attempts=20")
    assert [each.count for each in record.history] == [1, 1, 1, 16, 1]
    assert (record.attempts, record.candidates, record.validations, record.found_validations) == (
        20,
        40,
        20,
        7,
    )
    assert sum(each.counters["dollars"] for each in record.history) == 10
    assert min(record.history, key=lambda each: each.validation).count == 16


def test_a_long_curve_is_thinned_evenly(learn, monkeypatch):
    monkeypatch.setattr(counters, "MOST_CURVE_POINTS", 8)
    wrong = nram_bench.compile_program(WRONG)

    def attempt(problem, rng):
        for _ in range(30):
            problem.log(updates=1, loss=1.0)
            yield wrong

    ((record, _),) = learn(method_of(attempt), overrides="attempts=1")
    assert record.history[0].curve.updates == list(range(1, 30, 4))


def test_progress_is_told_and_its_errors_reach_the_caller(sweeps):
    seen = []
    ((record, _),) = sweeps.run(on_progress=seen.append, threads=np.int64(1), out=None)
    assert record.status == "finished"
    assert (seen[0].stage, seen[0].best_error) == ("compiling", None)
    last = seen[-1]
    assert (last.key, last.stage, last.attempts, last.share_spent) == (record.key, "testing", 3, 1)
    with pytest.raises(ZeroDivisionError):
        sweeps.run(on_progress=lambda status: 1 / 0)
    assert not sweeps.files()
    with pytest.raises(InputError, match="threads must be a whole number"):
        sweeps.run(threads=1.5)
