import re

import pytest

import nram_bench
from nram_bench import InputError, get_task
from nram_bench.config.recipes import resolve_recipe, write_recipe
from nram_bench.registry import Registry
from nram_gradient import GradientDescent


def found(recipe, task="access", overrides=(), method=None):
    task = get_task(task) if isinstance(task, str) else task
    return resolve_recipe(task, Registry(), recipe, [overrides], method)


def unnamed(recipe):
    return {section: table for section, table in recipe.tables.items() if section != "name"}


def test_a_task_has_its_own_recipes_and_the_methods():
    assert found("Tutorial", "registers").name == "tutorial"
    assert found("default", "registers").settings.machine.registers == 3
    assert [found(name).method.name for name in ("paper", "search")] == ["gradient", "search"]
    with pytest.raises(InputError, match=r"Did you mean 'tutorial'\? Known: default"):
        found("tutorail", "registers")


@pytest.mark.parametrize("method", [None, "gradient"])
def test_a_task_without_a_default_gets_the_gradient_recipe(method):
    task = get_task("copy")
    task.recipes = dict
    assert found("default", task, method=method).tables == found("gradient").tables


def test_a_typed_task_is_searched_unless_a_method_is_named():
    def double(n: int) -> int:
        return 2 * n

    task = nram_bench.load_task(double)
    assert found("default", task).tables == found("search").tables
    assert found("default", task, method="gradient").tables == found("gradient").tables
    with pytest.raises(InputError, match="Method 'search': Unknown setting 'learning_rate'"):
        found("default", task, "learning_rate=0.1")


def test_a_method_starts_from_the_default_that_suits_it():
    assert found("default", "copy", method="gradient").tables == found("default", "copy").tables
    assert found("default", "copy").tables != found("gradient", "copy").tables
    assert found("default", "copy", method="search").tables == found("search", "copy").tables
    assert unnamed(found({"method": "search", "examples": 7})) == unnamed(
        found("search", overrides="examples=7")
    )


def test_a_users_recipe_changes_the_gradient_recipe_as_an_override_would():
    assert unnamed(found({"weight_decay": 0.2})) == unnamed(found("gradient", overrides="weight_decay=0.2"))


def test_a_recipe_may_extend_another_or_none(tmp_path):
    (tmp_path / "base.toml").write_text("extends = 'paper'\nbatch = 5\nregisters = 3")
    (tmp_path / "top.toml").write_text("Extends = 'base.toml'\nregisters = 4")
    top = found(tmp_path / "top.toml")
    assert (top.name, unnamed(top)) == ("top", unnamed(found("paper", overrides=["batch=5", "registers=4"])))
    assert found({"extends": "none"}).settings == GradientDescent.Settings()
    assert found({"extends": "search"}).method.name == "search"
    assert unnamed(found({"extends": "default"}, "copy")) == unnamed(found("default", "copy"))
    (tmp_path / "base.toml").write_text("extends = 'top.toml'")
    with pytest.raises(InputError, match="in a circle"):
        found(tmp_path / "top.toml")


@pytest.mark.parametrize("controller", ["rnn", "lstm"])
def test_another_controller_does_not_inherit_the_lack_of_hidden_layers(controller):
    assert found("gradient").settings.machine.hidden == ()
    assert found({"controller": controller}).settings.machine.hidden == (16,)
    assert found({"hidden": 5}, overrides={"controller": controller}).settings.machine.hidden == (5,)


def test_what_went_names_its_replacement():
    with pytest.raises(InputError, match="Known: default, gradient"):
        found("General")
    with pytest.raises(InputError, match='method = "search"'):
        found({"search": {"candidates": 1_000}})
    with pytest.raises(InputError, match="--method search"):
        found("search", method="gradient")


def test_seconds_lift_a_built_in_recipes_caps_but_not_the_users(tmp_path):
    (tmp_path / "mine.toml").write_text("[budget]\nattempts = 4")
    assert found("gradient", overrides="seconds=3").caps == {"cpu_seconds": 3}
    assert found("search", overrides="seconds=3").caps == {"cpu_seconds": 3}
    assert found("gradient", overrides=["seconds=3", "updates=7"]).caps == {"cpu_seconds": 3, "updates": 7}
    assert found(tmp_path / "mine.toml", overrides="seconds=3").caps == {"cpu_seconds": 3, "attempts": 4}


def test_a_file_is_named_by_its_stem_unless_it_names_itself(tmp_path):
    path = tmp_path / "wide.toml"
    path.write_bytes(b"\xef\xbb\xbf[Machine]\r\nHidden = 64\r\ncontroller = 'RNN'\r\n")
    recipe = found(str(path))
    assert recipe.name == "wide"
    assert unnamed(recipe) == unnamed(found("gradient", overrides=["hidden=64", "controller=rnn"]))
    path.write_text("Name = 'Wider'")
    assert found(path).name == "Wider"


def test_a_recipe_survives_toml(tmp_path):
    overrides = [
        'name=a "b"',
        "gates=EQ-ZERO,read,const_-7,MUL",
        "machine.steps=1,2",
        "options.betas=[0.5, 0.6]",
        "l2=1e-9",
    ]
    for recipe in (found("gradient"), found("default", method="search"), found("paper", overrides=overrides)):
        (tmp_path / "recipe.toml").write_text(write_recipe(recipe))
        again = found(tmp_path / "recipe.toml")
        assert (again.method, again.tables) == (recipe.method, recipe.tables)
    assert recipe.settings.machine.gates == ("eq_zero", "read", "const_-7", "mul")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, " cannot be read: No such file"),
        (b"\r\n", " is empty"),
        (b"[machine\n", " is not valid TOML"),
        (b"a = " + b"[" * 5000, " is not valid TOML"),
        ("name = 'x'".encode("utf-16"), " is not UTF-8 text"),
        (b"#" * 2**23, " is over 4 MB"),
        (
            b"[machine]\nregistres = 3",
            ": Unknown setting 'machine.registres'. Did you mean 'machine.registers'?",
        ),
        (b"a" + b'."a" . b' * 100_000 + b" = 1", " is not valid TOML: a key has over 32 parts"),
        (b"name = 0x" + b"f" * 5000, ": The file has a number of over 256 bits"),
        (b"[loss]\nl2 = nan", ": loss.l2 must be a finite number"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, content, message):
    path = tmp_path / "bad.toml"
    if content:
        path.write_bytes(content)
    with pytest.raises(InputError, match=re.escape(f"{path}{message}")):
        found(str(path))
