"""Whole runs of the search on typed tasks."""

import json
import random

import numpy as np
import pytest

import nram_bench as nb
from nram_search.structured.growth import outgrows_limit, overtakes_limit
from nram_search.structured.pool import Case

SUM = """\
def solve(xs: list[int]) -> int:
    result = 0
    for x in xs:
        result += x
    return result
"""


def learn(task, candidates=3_000_000):
    overrides = {"search.candidates": candidates, "budget.attempts": 1}
    (result,) = nb.run(task, method="search", seeds=100, overrides=overrides)
    return result


def write_rows(path, rows):
    path.write_text(json.dumps([{"xs": xs, "output": output} for xs, output in rows]))
    return path


def draw_lists(count):
    rng = random.Random(0)
    return [[rng.randint(-5000, 5000) for _ in range(rng.randint(1, 8))] for _ in range(count)]


def test_a_sum_is_learned_as_a_person_would_write_it(tmp_path):
    result = learn(write_rows(tmp_path / "sums.json", [(xs, sum(xs)) for xs in draw_lists(80)]))
    assert result.model.source == SUM
    assert result.record.solved
    assert result.record.candidates < 100_000


def test_a_wrong_label_is_neither_patched_nor_searched_to_the_end(tmp_path):
    rows = [(xs, sum(xs) + (number == 7)) for number, xs in enumerate(draw_lists(80))]
    test = write_rows(tmp_path / "test.json", [([number, 9], number + 9) for number in range(20)])
    result = learn(nb.load_task(write_rows(tmp_path / "sums.json", rows), test))
    assert result.model.source == SUM
    assert result.record.candidates < 2_000_000


def test_the_empty_list_is_a_case_of_its_own_and_no_wrong_label(tmp_path):
    rows = [([], -1), *((xs, sum(xs)) for xs in draw_lists(80))]
    test = write_rows(tmp_path / "test.json", [([number, 9], number + 9) for number in range(20)])
    namespace = {}
    exec(learn(nb.load_task(write_rows(tmp_path / "sums.json", rows), test)).model.source, namespace)
    assert [namespace["solve"](xs) for xs in ([], [4, 5])] == [-1, 9]


def test_several_outputs_and_strings():
    def shout(word: str, loud: bool) -> tuple[str, int, bool]:
        return word + "!" * loud, len(word), not loud

    assert learn(shout).record.robust


def test_an_attempt_that_ends_unsolved_hands_over_its_best_program(tmp_path):
    rng = random.Random(0)
    rows = [
        (xs, len(xs) if number % 3 else rng.randint(100, 10**6)) for number, xs in enumerate(draw_lists(90))
    ]
    result = learn(write_rows(tmp_path / "noise.json", rows), candidates=100_000)
    assert "return len(xs)" in result.model.source
    assert not result.record.solved


def test_a_seed_gives_one_run():
    def rises(xs: list[int]) -> int:
        return sum(x > 0 for x in xs)

    first, second = learn(rises), learn(rises)
    assert (first.model.source, first.record.candidates) == (second.model.source, second.record.candidates)


@pytest.mark.parametrize(
    ("turns", "limit", "outgrows"),
    [
        (lambda n: 4 * n + 3, lambda n: 12 * n + 15, False),
        (lambda n: n * (n - 1) / 2, lambda n: 12 * n + 15, True),
        (lambda n: 3 * n * n, lambda n: 8 * n * n + 2000, False),
        (lambda n: n**3, lambda n: 8 * n * n + 2000, True),
        (lambda n: n / 4, lambda n: 3 * n.bit_length() + 10, True),
        (lambda n: n.bit_length(), lambda n: 3 * n.bit_length() + 10, False),
    ],
)
def test_turns_that_grow_faster_than_the_limit_are_noticed(turns, limit, outgrows):
    sizes = range(1, 21)
    cases = [Case(nb.Example(([0] * n,), (0,)), n, limit(n)) for n in sizes]
    assert outgrows_limit(cases, np.array([turns(n) for n in sizes])) == outgrows


@pytest.mark.parametrize(
    ("steps", "overtakes"),
    [(lambda n: 4.5 * n * n, True), (lambda n: 2 * n * n + 20 * n, False), (lambda n: 45 * n, False)],
)
def test_steps_that_will_pass_a_limit_of_the_same_power_are_noticed(steps, overtakes):
    sizes = np.arange(1, 11)
    limits = 2.25 * sizes**2 + 36 * sizes + 12
    assert (steps(sizes) < limits).all()
    assert overtakes_limit(sizes, steps(sizes), limits) == overtakes


def test_a_record_claims_no_setting_that_applies_to_raw_memories_alone(tmp_path):
    task = write_rows(tmp_path / "sums.json", [(xs, sum(xs)) for xs in draw_lists(80)])
    with pytest.warns(UserWarning, match="cannot apply: machine.gates"):
        (result,) = nb.run(task, method="search", seeds=100, overrides={"machine.gates": ["read", "write"]})
    assert result.record.asked_settings["machine.gates"] == ["read", "write"]
