"""Tasks with planted faults fail the check that names the fault, and no other."""

import random

import numpy as np
import pytest

from nram_bench import Example, Signature, TypedTask
from nram_bench.checks import assert_passed, check_task
from nram_bench.machine.batch import UNSCORED, StepLimit
from nram_bench.programs.compile.api import compile_program
from nram_bench.task import Examples, Task


class Clear(Task):
    """Set the second cell to 0."""

    name = "clear"
    train_sizes = range(2, 4)
    solved_sizes = (2, 3, 20)
    robust_sizes = (30,)
    step_limit = StepLimit(0, 2)

    def cells(self, size):
        return size

    def sample(self, rng, size, count, memory_size):
        expected = np.full((count, memory_size), UNSCORED)
        expected[:, 1] = 0
        return Examples(rng.randint(1, memory_size, size=expected.shape), expected)

    def reference(self):
        return compile_program("write(1, 0); halt")


class UsesAnotherGenerator(Clear):
    def sample(self, rng, *sizes):
        return super().sample(np.random.RandomState(random.getrandbits(32)), *sizes)


class IgnoresTheSeed(Clear):
    def sample(self, rng, *sizes):
        return super().sample(np.random.RandomState(0), *sizes)


class OverflowsTheLeastMemory(Clear):
    def sample(self, rng, size, count, memory_size):
        examples = super().sample(rng, size, count, memory_size)
        examples.start[:, 0] = 2
        return examples


class LeaksItsTestSet(Clear):
    def sample(self, rng, size, count, memory_size):
        examples = super().sample(rng, size, count, memory_size)
        examples.start[:, 2:] = 1
        return examples

    def held_out(self):
        return self.sample(np.random.RandomState(5), 2, 10, 8)


class HasAWrongReference(Clear):
    def reference(self):
        return compile_program("write(2, 0); halt")


class IsAlreadyDone(Clear):
    def sample(self, *arguments):
        examples = super().sample(*arguments)
        examples.start[:, 1] = 0
        return examples


def test_a_sound_task_passes_every_check():
    results = check_task(Clear)
    assert_passed(results)
    assert all(result.cases for result in results)


@pytest.mark.parametrize(
    ("task", "case", "words"),
    [
        (UsesAnotherGenerator, "seeds/size2", "drawn again from the same seed"),
        (IgnoresTheSeed, "seeds/size3", "Two seeds gave the same"),
        (OverflowsTheLeastMemory, "examples/size2", "With M = 2"),
        (LeaksItsTestSet, "examples/held-out", "drew the held-out example"),
        (HasAWrongReference, "reference/scores", "not solved: its error at size 2 is 100"),
        (IsAlreadyDone, "idle/scores", "fit and solved and robust"),
    ],
)
def test_a_faulty_task_fails(task, case, words):
    (failed,) = [result for result in check_task(task) if result.failure]
    assert failed.failed_case == case
    assert words in failed.failure


def test_an_unclean_reference_fails_only_a_built_in_task():
    class Untidy(Clear):
        def reference(self):
            return compile_program("write(1, 0)")

    (outsiders,) = check_task(Untidy, "reference")
    assert (outsiders.failure, "not clean" in outsiders.remark) == (None, True)
    Untidy.__module__ = "nram_tasks.untidy"
    assert check_task(Untidy, "reference")[0].failure == outsiders.remark
    assert check_task(Clear, "reference")[0].remark is None


def test_a_scratch_of_the_wrong_shape_fails():
    class Listed(Clear):
        def scratch(self, start):
            return np.array([0, 2, 3])

    assert check_task(Listed, "examples")[0].failed_case == "examples/size2"


def test_a_task_without_a_reference_has_no_such_case():
    class Open(Clear):
        def reference(self):
            return None

    assert [result.cases for result in check_task(Open, "reference")] == [0]


def test_a_recipe_that_names_a_missing_gate_fails(tmp_path):
    (tmp_path / "default.toml").write_text('[machine]\ngates = ["write", "teleport"]')

    class Needy(Clear):
        def recipes(self):
            return {"default": tmp_path / "default.toml"}

    assert "Unknown gate 'teleport'" in check_task(Needy, "recipes")[0].failure


class Halve(TypedTask):
    name = "halve"
    signature = Signature((("n", "int"),), (("half", "int"),))
    train_sizes = range(1, 3)

    def draw(self, rng, size, count):
        return [Example((n,), (n // 2,)) for n in rng.randint(1000, size=count).tolist()]


class HalvesUnseeded(Halve):
    def draw(self, rng, size, count):
        return super().draw(np.random.RandomState(random.getrandbits(32)), size, count)


class HalvesTooWide(Halve):
    def draw(self, rng, size, count):
        return [Example((2**40,), (2**39,))] * count


def test_a_typed_task_must_be_repeatable_and_suit_its_signature():
    assert_passed([*check_task(Halve, "seeds"), *check_task(Halve, "examples")])
    assert "other examples the second time" in check_task(HalvesUnseeded, "seeds")[0].failure
    assert "does not suit def solve(n: int)" in check_task(HalvesTooWide, "examples")[0].failure
