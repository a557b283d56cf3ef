"""Finding plug-ins: by entry point, in a file, and as plain objects."""

import subprocess
import sys
import textwrap

import pytest

from nram_bench import registry as registry_module
from nram_bench.errors import InputError
from nram_bench.machine.gates import EQ_ZERO, Gate
from nram_bench.machine.optimizers import SGD, Adam
from nram_bench.registry import BrokenPluginError, NotInstalledError, Registry

TASK = """
from nram_bench.machine.batch import StepLimit
from nram_tasks.access import Access

class Mine(Access):
    name = "mine"
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a distribution with one gate entry point on the path."""

    def install(source, name="my_gate"):
        module = f"plugin_{tmp_path.name}"
        (tmp_path / f"{module}.py").write_text(textwrap.dedent(source))
        metadata = tmp_path / "acme-1.0.dist-info"
        metadata.mkdir()
        (metadata / "METADATA").write_text("Name: acme\nVersion: 1.0\nProvides-Extra: fancylib\n")
        (metadata / "entry_points.txt").write_text(f"[nram_bench.gates]\n{name} = {module}:GATE\n")
        monkeypatch.syspath_prepend(tmp_path)
        registry_module._entry_points.cache_clear()

    yield install
    registry_module._entry_points.cache_clear()


@pytest.mark.parametrize("name", ["eq_zero", "EQ-ZERO", " EqZero "])
def test_case_and_separators_do_not_matter(name):
    assert Registry().gate(name) is EQ_ZERO


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(InputError, match=r"Did you mean 'copy'\? Known: access, .*copy, "):
        Registry().task("cpy")


def test_listing_names_imports_no_plugin():
    code = (
        "import sys; from nram_bench.registry import KINDS, Registry;"
        "assert all(Registry().names(kind) for kind in KINDS);"
        "print(*{name.split('.')[0] for name in sys.modules if name.startswith('nram')})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["nram_bench"]


def test_an_installed_plugin_is_found(install):
    install("from nram_bench.machine.gates import Gate\nGATE = Gate('my_gate', 1, abs)")
    assert "my_gate" in Registry().names("gate")
    assert Registry().gate("My-Gate").function is abs


@pytest.mark.parametrize(
    ("source", "kind", "message"),
    [
        ("import fancylib", NotInstalledError, r"pip install 'acme\[fancylib\]'"),
        ("import otherlib", BrokenPluginError, "failed to import: ModuleNotFoundError"),
        ("raise RuntimeError('two\\nlines')", BrokenPluginError, "RuntimeError: two lines"),
        ("raise SystemExit(3)", BrokenPluginError, "SystemExit: 3"),
        ("GATE = abs", BrokenPluginError, "must be a Gate named 'my_gate'"),
        ("from nram_bench.machine.gates import ADD as GATE", BrokenPluginError, "named 'my_gate'"),
    ],
)
def test_a_plugin_that_cannot_load_says_why_and_breaks_no_other(install, source, kind, message):
    install(source)
    with pytest.raises(kind, match=message):
        Registry().gate("my_gate")
    assert Registry().gate("eq_zero") is EQ_ZERO


def test_a_plugin_that_has_a_built_in_name_keeps_it_with_a_warning(install):
    install("from nram_bench import Gate\nGATE = Gate('negate', 1, abs)", name="negate")
    with pytest.warns(UserWarning, match="The gate 'negate' is plugin_.*, not the built-in one"):
        assert Registry().gate("negate").function is abs
    assert Registry.load_built_in("gate", "negate").function is not abs


def test_objects_are_laid_over_the_installed_plugins_in_one_registry_only():
    class Tuned(Adam):
        pass

    xor = Gate("xor", 2, int.__xor__)
    registry = Registry([xor, Tuned])
    assert (registry.gate("XOR"), registry.load("optimizer", "adam")) == (xor, Tuned)
    assert Registry().load("optimizer", "adam") is Adam
    assert "xor" not in Registry().names("gate")


@pytest.mark.parametrize("plugin", [3, "adam", SGD(), Gate])
def test_what_is_not_a_plugin_is_refused(plugin):
    with pytest.raises(InputError, match="is not a plug-in"):
        Registry([plugin])


def test_a_backends_name_may_carry_its_mode():
    assert Registry().backend("NumPy:Eager").mode == "eager"
    with pytest.raises(InputError, match="has no mode 'compile'"):
        Registry().backend("numpy:compile")


def test_a_task_in_a_file_is_read_afresh_each_time(tmp_path):
    file = tmp_path / "my task.py"
    for name in ("mine", "ours"):
        file.write_text(TASK.replace("mine", name), encoding="utf-8-sig", newline="\r\n")
        assert Registry().task(f"{file}:Mine").name == name


@pytest.mark.parametrize(
    ("addition", "target", "message"),
    [
        ("", "task.py", "Name the task's class too"),
        ("", "other.py:Mine", "There is no Python file"),
        ("", "task.py:Mien", "Did you mean|Known: Access, Mine"),
        ("oops(", "task.py:Mine", "failed to import: SyntaxError"),
        ("    train_sizes = [1, 2]", "task.py:Mine", "must declare train_sizes, a range"),
        ("    train_sizes = range(5, 0, -1)", "task.py:Mine", "must rise"),
        ("    step_limit = (4,)", "task.py:Mine", "two whole numbers"),
        ("    def __init__(self, size): ...", "task.py:Mine", "cannot be created"),
    ],
)
def test_a_bad_task_file_is_refused_with_the_cause(tmp_path, addition, target, message):
    (tmp_path / "task.py").write_text(TASK + addition)
    with pytest.raises(InputError, match=message):
        Registry().task(str(tmp_path / target))


def test_one_plug_in_needs_no_list():
    gate = Gate("thrice", 1, lambda a: 3 * a)
    assert Registry(gate).gate("thrice") is gate
