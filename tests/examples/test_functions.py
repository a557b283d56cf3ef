"""Functions as tasks: their signatures, their inputs, and what lies outside them."""

import itertools
import math
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import nram_bench as nb
from nram_bench.checks import assert_passed, check_task
from nram_bench.examples import calling, function_task


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """A busy computer must not make a function count as slow."""
    monkeypatch.setattr(function_task, "_SLOW_SECONDS", 0.4)


def draw(task, size=6, count=300):
    return task.draw(np.random.RandomState(0), size, count)


def test_inputs_come_from_the_types_with_their_corners():
    def echo(xs: list[int], n: int, text: str, flag: "bool") -> tuple[list[int], int, str, bool]:
        return xs, n, text, flag

    task = nb.load_task(echo)
    examples = draw(task)
    lists, numbers, texts, flags = zip(*(example.inputs for example in examples), strict=True)
    assert {len(xs) for xs in lists} == {len(text) for text in texts} == set(range(7))
    assert {-1, 0, 1} <= set(numbers)
    assert min(numbers) < -1000 < 1000 < max(numbers)
    assert any(len(xs) == 6 and len(set(xs)) == 1 for xs in lists)
    assert any(len(set(xs)) == 6 and xs == sorted(xs) for xs in lists)
    assert set(flags) == {False, True}
    assert examples == draw(task)
    assert_passed(check_task(task, "examples"))


def test_inputs_on_which_it_raises_or_has_no_answer_lie_outside():
    def second(xs: list[int]) -> int:
        return sorted(xs)[-2] if min(xs) != max(xs) else None

    task = nb.load_task(second)
    assert task.train_sizes == range(2, 11)
    assert all(len(set(example.inputs[0])) > 1 for example in draw(task))
    assert task.first_outside.startswith("second([")


@pytest.mark.parametrize("width", [2, 3, 4])
def test_a_function_of_only_some_lengths_is_still_tested_on_larger_inputs(width):
    def last_of_each(xs: list[int]) -> list[int]:
        return [xs[start + width - 1] for start in range(0, len(xs), width)]

    task = nb.load_task(last_of_each)
    assert task.train_sizes == range(width, 11)
    assert task.solved_sizes[-1] == 50
    longest = max(len(example.inputs[0]) for example in draw(task, 50, 20))
    assert 50 <= longest < 50 + width


def test_inputs_on_which_it_never_ends_lie_outside():
    def halvings(n: int) -> int:
        count = 0
        while n != 0:
            try:
                n //= 2
            except Exception:
                continue
            count += 1
        return count

    tracer = sys.gettrace()
    assert all(
        n >= 0 and count == n.bit_length() for (n,), (count,) in draw(nb.load_task(halvings), count=30)
    )
    assert sys.gettrace() is tracer


def test_inputs_on_which_a_model_must_overflow_lie_outside():
    def product(xs: list[int]) -> int:
        return math.prod(xs)

    lists = [example.inputs[0] for example in draw(nb.load_task(product), size=10, count=500)]
    assert any(0 in xs for xs in lists)
    assert all(abs(math.prod(xs[:end])) <= 2**31 for xs in lists for end in range(11))


def test_sizes_that_it_cannot_afford_are_left_out_of_the_scores():
    def triples(xs: list[int]) -> int:
        return sum(a + b + c == 0 for a, b, c in itertools.product(xs, repeat=3))

    task = nb.load_task(triples)
    assert 10 <= max(task.solved_sizes) < 50
    assert task.robust_sizes == ()


def test_it_may_change_its_arguments_and_print(capsys):
    def largest(xs: list[int]) -> int:
        print(xs)
        xs.sort()
        return xs.pop()

    examples = draw(nb.load_task(largest))
    assert all(max(xs) == answer for (xs,), (answer,) in examples)
    assert any(xs != sorted(xs) for (xs,), _ in examples)
    assert capsys.readouterr().out == ""


def test_a_slow_function_is_called_once_for_each_of_a_fixed_set(monkeypatch):
    monkeypatch.setattr(function_task, "_SLOW_SECONDS", 0.0)
    calls = []

    def slow(xs: list[int]) -> int:
        calls.append(xs)
        return len(xs)

    with pytest.warns(UserWarning, match="has just 250 examples"):
        task = nb.load_task(slow)
    assert len(draw(task)) > 150
    assert len(task.test_examples()) > 35
    assert len(calls) < 350


def test_a_call_that_takes_very_long_is_named(monkeypatch):
    monkeypatch.setattr(calling, "MOST_CALL_SECONDS", 0.01)

    def wait(n: int) -> int:
        while True:
            time.sleep(0.005)

    with pytest.raises(nb.InputError, match=r"wait\(-?\d+\) took over"):
        nb.load_task(wait)


def test_a_file_gives_the_function_its_sampler_and_its_identity(tmp_path):
    file = tmp_path / "mine.py"
    code = (
        "def rare(n): return n == 10**6\n"
        "def odd(xs: list[int]) -> bool: return sum(xs) % 2 + rare(xs[0])\n"
        "def sample_odd(rng, size): return rng.randint(3, size=size)\n"
    )
    file.write_text(code)
    task = nb.load_task(f"{file}:odd")
    assert (task.name, task.source, task.narrow) == ("odd", f"{file.resolve()}:odd", True)
    assert all(len(xs) == 6 and set(xs) <= {0, 1, 2} and type(odd) is bool for (xs,), (odd,) in draw(task))
    assert task.identity() == nb.load_task(f"{file}:odd").identity()
    file.write_text(code.replace("10**6", "10**7"))
    assert task.identity() != nb.load_task(f"{file}:odd").identity()


def test_the_rows_of_a_test_file_are_never_drawn(tmp_path):
    def double(n: int) -> int:
        return 2 * n

    (tmp_path / "t.csv").write_text("n,output\n0,0\n1,2\n")
    task = nb.load_task(double, tmp_path / "t.csv", sampler=lambda rng, size: rng.randint(4))
    assert task.test_examples() == [((0,), (0,)), ((1,), (2,))]
    assert {example.inputs for example in draw(task)} == {(2,), (3,)}


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("def f(n) -> int: return n", "f: Annotate the argument n as int, bool, str or list[int]"),
        ("def f(n: int): return n", "f: Annotate the result"),
        ("def f(x: float) -> int: return 1", "the argument x must be int, bool, str or list[int], not float"),
        ("def f(x: list[str]) -> int: return 1", "not list[str]"),
        ("def f(x: 'Nope') -> int: return 1", "annotations cannot be read"),
        ("def f(*xs: int) -> int: return 1", "xs must be a plain positional one"),
        ("def f() -> int: return 1", "from 1 to 8 inputs"),
        ("def f(n: int) -> int: return n / 2", "is a float"),
        ("def f(n: int) -> int: return m", "raised NameError"),
        ("import random\ndef f(n: int) -> int: return random.getrandbits(30)", "two different answers"),
        ("def f(n: int) -> int: return n\ndef sample_f(rng, size): return 'a'", "'a' is not an integer"),
        ("def f(n: int) -> int: return n\ndef sample_f(): return 1", "The sampler of f, called with"),
        ("def ff(n: int) -> int: return n", "Did you mean 'ff'?"),
        ("def f(", "failed to import: SyntaxError"),
    ],
)
def test_a_function_that_makes_no_task_is_refused(tmp_path, monkeypatch, code, words):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(code)
    with pytest.raises(nb.InputError) as refusal:
        nb.load_task("mine.py:f")
    assert words in str(refusal.value)
