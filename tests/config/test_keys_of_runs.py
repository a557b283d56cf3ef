"""A run's key is the same in every process, and differs whenever a setting does."""

import os
import subprocess
import sys

import pytest
from pydantic import BaseModel

import nram_bench
from nram_bench.config.experiment_file import Block
from nram_bench.config.resolved import restore_recipe, settings_key
from nram_bench.registry import Registry
from nram_bench.runner.plan import plan

UNORDERED = """
import dataclasses, enum, functools
from typing import Any
from pydantic import BaseModel
import nram_bench
from nram_bench.config.experiment_file import Block
from nram_bench.registry import Registry
from nram_bench.runner.plan import plan

WORDS = {"read", "write", "add", "sub", "min", "max"}
Colour = enum.Enum("Colour", "red green blue cyan")

@dataclasses.dataclass
class Pool:
    words: set

class Opaque:
    def __init__(self):
        self.words = set(WORDS)
    def __repr__(self):
        return f"Opaque({self.words}, {id(self)})"

class Inner(BaseModel):
    words: set[str] = WORDS

class Unordered(nram_bench.Method):
    name = "unordered"

    class Settings(BaseModel):
        words: frozenset[str] = frozenset(WORDS)
        colours: set[Colour] = set(Colour)
        sets: frozenset[frozenset[str]] = frozenset(frozenset(WORDS - {word}) for word in WORDS)
        by_word: dict[str, int] = {word: len(word) for word in WORDS}
        inner: Inner = Inner()
        models: list[Inner] = [Inner()]
        anything: Any = [Pool(WORDS), Opaque(), {frozenset(WORDS): 1}, functools.partial(sorted, WORDS), len]

    def attempt(self, problem, rng):
        yield lambda memory: memory

(run,) = plan([Block(["access"], methods=[Unordered], overrides=["seconds=1"])], Registry(), {})
print(run.key, run.series.labels["recipe_key"])
"""


class Choosy(nram_bench.Method):
    name = "choosy"

    class Settings(BaseModel):
        words: frozenset[str] = frozenset({"a"})
        rule: object = None

    def attempt(self, problem, rng):
        yield lambda memory: memory


def labels_of(task="access", method=Choosy, **overrides):
    (run,) = plan([Block([task], methods=[method], overrides=[overrides | {"seconds": 1}])], Registry(), {})
    return run.series.labels


def test_unordered_settings_give_one_key_under_any_hash_seed(tmp_path):
    (script := tmp_path / "unordered.py").write_text(UNORDERED)
    environments = [os.environ | {"PYTHONHASHSEED": seed} for seed in "12"]
    first, second = (subprocess.check_output([sys.executable, script], env=each) for each in environments)
    assert first == second != b""


@pytest.mark.parametrize("words", [{"c", "b"}, ["c", "b"], "b, c"])
def test_a_set_is_recorded_in_order_and_read_back(words):
    recorded = labels_of(words=words)["recipe"]
    assert recorded["choosy"]["words"] == ["b", "c"]
    assert restore_recipe(Choosy, recorded, Registry()).settings.words == {"b", "c"}


def test_two_functions_of_one_name_are_two_settings():
    rules = [lambda x: x + 1, lambda x: x + 1, lambda x: x + 2]
    first, same, other = (labels_of(rule=rule)["recipe_key"] for rule in rules)
    assert first == same != other


def test_a_recipe_has_one_key_even_where_a_setting_cannot_apply():
    with pytest.warns(UserWarning, match="cannot apply: validation.robust"):
        idle = labels_of("registers", robust=True)
    assert (idle["recipe"]["validation"]["robust"], idle["asked_settings"]) == (
        False,
        {"validation.robust": True},
    )
    assert idle["recipe_key"] == labels_of(robust=True)["recipe_key"] != labels_of()["recipe_key"]
    assert idle["recipe_key"] == settings_key("choosy", idle["recipe"], idle["asked_settings"])
