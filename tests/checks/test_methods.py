"""Methods with planted faults fail `check`, in words that name the fault."""

import itertools

import numpy as np
import pytest

from nram_bench import Method, compile_program
from nram_bench.checks import assert_passed, check_plugin, methods
from nram_bench.registry import Registry


def program(number):
    return compile_program(f"write({number % 3}, {number // 3 % 3}); halt")


class Guess(Method):
    name = "guess"

    def attempt(self, problem, rng):
        yield program(rng.randint(9))


class Predicts(Guess):
    def attempt(self, problem, rng):
        shift = rng.randint(8)
        yield lambda start: np.roll(start, shift, axis=1)


OTHER_NUMBERS = itertools.count()


class UsesAnotherGenerator(Guess):
    def attempt(self, problem, rng):
        yield program(next(OTHER_NUMBERS))


class PredictsWithAnotherGenerator(Guess):
    """Every answer is wrong, so that its validation errors are the same each time."""

    def attempt(self, problem, rng):
        shift = next(OTHER_NUMBERS)
        yield lambda start: np.roll(start, shift, axis=1) * (np.arange(start.shape[1]) > 0)


class RemembersEarlierAttempts(Guess):
    attempts = 0

    def attempt(self, problem, rng):
        self.attempts += 1
        yield program(self.attempts)


class NeverYields(Guess):
    def attempt(self, problem, rng):
        while problem.sample(rng, 1, 1):
            yield from ()


class Returns(Guess):
    def attempt(self, problem, rng):
        return program(0)


class YieldsNumber(Guess):
    def attempt(self, problem, rng):
        yield 3


class PredictsFloats(Guess):
    def attempt(self, problem, rng):
        yield lambda start: start / 1


class PeeksAtLargeSizes(Guess):
    def attempt(self, problem, rng):
        yield problem.sample(rng, 50, 1)


class CannotPrepare(Guess):
    def prepare(self, problem):
        raise KeyError("kernel")


@pytest.mark.parametrize(
    "method", [Guess, Predicts(), *(Registry().load("method", name) for name in ("gradient", "search"))]
)
def test_a_sound_method_passes(method):
    (result,) = check_plugin(method)
    assert (result.cases, result.failure, result.remark) == (1, None, None)


@pytest.mark.parametrize(
    ("method", "words"),
    [
        (UsesAnotherGenerator, "One seed gave two courses"),
        (PredictsWithAnotherGenerator, "One seed gave two courses"),
        (RemembersEarlierAttempts, "One seed gave two courses"),
        (Returns, "must yield its candidates"),
        (YieldsNumber, "no Model, no function"),
        (PredictsFloats, "integers"),
        (PeeksAtLargeSizes, "may not see 50"),
        (CannotPrepare, "KeyError: 'kernel'"),
    ],
)
def test_a_faulty_method_fails(method, words):
    (result,) = check_plugin(method)
    assert result.failed_case == "method/repeatable"
    assert words in result.failure


def test_a_method_without_a_candidate_fails_at_the_budget(monkeypatch):
    monkeypatch.setattr(methods, "_SECONDS", 0.05)
    assert "yielded no candidate" in check_plugin(NeverYields)[0].failure


def test_a_method_that_ignores_its_seed_passes_with_a_remark():
    class Enumerates(Guess):
        def attempt(self, problem, rng):
            yield from map(program, range(9))

    results = check_plugin(Enumerates)
    assert_passed(results)
    assert "Every seed gave the same" in results[0].remark
