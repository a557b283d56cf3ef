import subprocess
import sys

import pytest

from nram_bench import Gate, get_gate
from nram_bench.registry import Registry
from nram_bench.storage.identity import built_in_task_key, code_key, task_key

FILES = {
    "parts.py": '''
import types
from pathlib import Path

import numpy as np

import nram_bench
from neighbour import shift

CONFIG = types.SimpleNamespace(offset=11)


class Mine(nram_bench.Task):
    """A docstring."""

    name = "mine"
    train_sizes = range(1, 3)
    solved_sizes = (1, 2, 40)
    robust_sizes = (5, 60)
    step_limit = (0, 12)

    def cells(self, size):
        return size + 13

    def scratch(self, start):
        return start == 3

    def sample(self, rng, size, count, memory_size):
        start = rng.randint(memory_size, size=(count, memory_size))
        expected = np.full_like(start, nram_bench.UNSCORED)
        late = 14 * (size == 40) + 15 * (size == 60)
        stored = int(Path(__file__).with_name("number.txt").read_text())
        expected[:, 0] = (start[:, 1] + CONFIG.offset + shift(late) + stored) % memory_size
        return nram_bench.Examples(start, expected)


GATE = nram_bench.Gate("gate", 1, lambda a: a + 16 + 17 * (a > 100))
''',
    "neighbour.py": "def shift(a):\n    return a + 18\n",
    "number.txt": "19",
    "learner.py": """
import nram_bench
from rules import RATE


class Way(nram_bench.Method):
    name = "way"

    def attempt(self, problem, rng):
        from late.inner import DEPTH

        yield 21
""",
    "rules.py": "RATE = 22\n",
    "late/__init__.py": "",
    "late/inner.py": "from .deeper import DEPTH\n",
    "late/deeper.py": "DEPTH = 23\n",
    "unused.py": "SPARE = 24\n",
}
PINNED = {
    "access": "06d51a3d0439",
    "increment": "8c8b0d7a648a",
    "copy": "5e6404e6b211",
    "reverse": "a2022b39f39f",
    "swap": "b6c267f7d784",
    "permutation": "7218ee13906c",
    "listk": "7502ee07a238",
    "listsearch": "dd6887846168",
    "merge": "04db27cb2e87",
    "walkbst": "f8b4d70372ab",
}
NOTEBOOK = """
import nram_bench, pydantic
NAMES = {"a", "b", "c", "d"}
def helper():
    return len(NAMES) + %d
class Way(nram_bench.Method):
    name = "way"
    class Settings(pydantic.BaseModel):
        rate: float = 0.5
    def attempt(self, problem, rng):
        yield helper()
"""


def keys(folder, old="", new=""):
    assert not old or "".join(FILES.values()).count(old) == 1
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text.replace(old, new))
    registry = Registry()
    return {
        "task": task_key(registry.task(f"{folder}/parts.py:Mine")),
        "gate": code_key(registry.find("gate", f"{folder}/parts.py:GATE")),
        "method": code_key(registry.find("method", f"{folder}/learner.py:Way")),
    }


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        *((str(number), "98", ["task"]) for number in (11, 12, 13, 14, 15, 18, 19)),
        ('"mine"', '"ours"', ["task"]),
        ("range(1, 3)", "range(1, 4)", ["task"]),
        ("(1, 2, 40)", "(1, 40)", ["task"]),
        ("(5, 60)", "()", ["task"]),
        ("start == 3", "start == 4", ["task"]),
        *((str(number), "98", ["gate"]) for number in (16, 17)),
        *((str(number), "98", ["method"]) for number in (21, 22, 23)),
        ("24", "98", []),
        ("A docstring.", "Another.", []),
        ("size + 13", "13 + size", []),
        ("(0, 12)", "staticmethod(lambda size: 12)", []),
    ],
)
def test_an_edit_changes_the_keys_of_what_it_changes(tmp_path, old, new, changed):
    before, after = keys(tmp_path), keys(tmp_path, old, new)
    assert [part for part in before if before[part] != after[part]] == changed


def test_a_class_keeps_its_key_when_its_file_or_another_is_imported_afterwards(tmp_path):
    expected = keys(tmp_path)["method"]
    method = Registry().find("method", f"{tmp_path}/learner.py:Way")
    keys(tmp_path)
    assert code_key(method) == expected


def test_a_files_place_is_no_part_of_a_key(tmp_path):
    assert keys(tmp_path / "here") == keys(tmp_path / "there")


def test_code_without_a_file_has_the_same_key_in_every_process_until_it_changes():
    def key(number):
        program = (
            f"{NOTEBOOK % number}\nfrom nram_bench.storage.identity import code_key; print(code_key(Way))"
        )
        return subprocess.check_output([sys.executable, "-c", program])

    assert key(1) == key(1) != key(2)


def test_an_objects_state_is_part_of_its_key(tmp_path):
    keys(tmp_path)
    first, second, third = (Registry().find("method", f"{tmp_path}/learner.py:Way")() for _ in range(3))
    first.rates, second.rates, third.rates = [0.1], [0.1], [0.2]
    assert code_key(first) == code_key(second) != code_key(third)


def test_a_built_in_part_is_known_by_its_revision_and_a_namesake_is_not(monkeypatch):
    search = Registry.load_built_in("method", "search")
    before = code_key(search)
    assert code_key(type("Search", (search,), {"__module__": __name__})) != before
    monkeypatch.setattr(search, "revision", search.revision + 1)
    assert code_key(search) != before
    assert code_key(Gate("inc", 1, lambda a: a + 2)) != code_key(get_gate("inc"))


def test_the_papers_tasks_keep_their_keys():
    """A change here makes every stored run of that task look new, and means that protocol 1 has moved."""
    assert {name: built_in_task_key(name) for name in PINNED} == PINNED
