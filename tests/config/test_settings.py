import json
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import create_model

from nram_bench import InputError, Method
from nram_bench.config.resolved import restore_recipe, settings_key
from nram_bench.config.values import to_json
from nram_bench.registry import Registry
from nram_gradient import GradientDescent

seeded = settings(derandomize=True, database=None, deadline=None)
REGISTRY = Registry()
BARE = restore_recipe(GradientDescent, {"name": "bare"}, REGISTRY)
DEFAULTS = {
    f"{section}.{name}": value
    for section, table in to_json(BARE.tables).items()
    if section != "name"
    for name, value in table.items()
}


def changed(recipe, overrides):
    return recipe.changed(overrides, REGISTRY)


def key_of(recipe):
    return settings_key("gradient", to_json(recipe.tables))


def test_numpys_numbers_are_the_same_settings_as_plain_ones():
    given = {"options.factor": np.int64(2), "options.betas": (np.float32(0.5),), "hidden": np.array([8, 9])}
    plain = {"options.factor": 2, "options.betas": (0.5,), "hidden": [8, 9]}
    assert changed(BARE, given).tables == changed(BARE, plain).tables
    assert key_of(changed(BARE, given)) == key_of(changed(BARE, plain))


@pytest.mark.parametrize(
    ("written", "section", "name", "value"),
    [
        ("optimizer.learning_rate=0.5", "optimizer", "learning_rate", 0.5),
        (" Learning-Rate = .5 ", "optimizer", "learning_rate", 0.5),
        ("budget.updates=1e4", "budget", "updates", 10_000),
        ("budget.updates=10_000", "budget", "updates", 10_000),
        ("machine.hidden=8", "machine", "hidden", [8]),
        ("machine.hidden=8,9", "machine", "hidden", [8, 9]),
        ("machine.hidden=(8 9)", "machine", "hidden", [8, 9]),
        ("machine.hidden=[]", "machine", "hidden", []),
        ("gates=[read, write]", "machine", "gates", ["read", "write"]),
        ("gates=['read', \"write\"]", "machine", "gates", ["read", "write"]),
        ("machine.steps=None", "machine", "steps", None),
        ("loss.kind=PAPER", "loss", "kind", "paper"),
        ("loss.kind='paper'", "loss", "kind", "paper"),
        ("centre_inputs=False", "init", "centre_inputs", False),
        ("curriculum.enabled=off", "curriculum", "enabled", False),
        ("optimizer.options.Momentum=0.9", "optimizer", "options", {"Momentum": 0.9}),
        ("options={a = 1, b = true}", "optimizer", "options", {"a": 1, "b": True}),
    ],
)
def test_an_override_changes_its_setting_alone(written, section, name, value):
    before = changed(BARE, "machine.steps=1,1")
    expected = to_json(before.tables)
    expected[section][name] = value
    assert to_json(changed(before, written).tables) == expected


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("lerning_rate=1", "Did you mean 'optimizer.learning_rate'?"),
        ("optimiser.learning_rate=1", "Did you mean 'optimizer.learning_rate'?"),
        ("loss.registers=3", "Did you mean 'machine.registers'?"),
        ({"optimiser": {"beta1": 0.5}}, "Unknown section 'optimiser'. Did you mean 'optimizer'?"),
        ("epsilon=1e-3", "Say loss.epsilon or optimizer.epsilon."),
        ("optimizer=sgd", "Set one of optimizer.name,"),
        ("search.start=3", "Name it: --method search"),
        ({"search": {"start": 3}}, 'method = "search" at the top'),
        ("data.batch", "A setting is KEY=VALUE"),
        ("data.batch=", "A setting is KEY=VALUE"),
        ("data.batch=3,repeat=2", "its own --set"),
        ("data.batch=1.5", "data.batch cannot be 1.5"),
        ("data.batch=true", "data.batch cannot be true"),
        ("data.batch=1,000", "data.batch cannot be '1,000'"),
        ("machine.hidden=1,024", "without thousands separators"),
        ("machine.hidden=99999", "machine.hidden cannot be 99999"),
        ("machine.registers=65", "machine.registers cannot be 65"),
        ("optimizer.learning_rate=0,01", "optimizer.learning_rate cannot be '0,01'"),
        ("optimizer.learning_rate=nan", "optimizer.learning_rate must be a finite number"),
        ("optimizer.learning_rate=NaN", "optimizer.learning_rate must be a finite number"),
        ("options.betas=[0.9, nan]", "optimizer.options.betas must be a finite number"),
        ("options.momentum=NaN", "optimizer.options.momentum must be a finite number"),
        ({"learning-rate": 1, "optimizer": {"learning_rate": 2}}, "optimizer.learning_rate is given twice"),
    ],
)
def test_a_bad_override_is_refused_with_its_cause(written, message):
    with pytest.raises(InputError, match=re.escape(message)):
        changed(BARE, written)


def test_the_later_of_two_overrides_holds_and_the_original_is_untouched():
    first = changed(BARE, ["data.batch=3", "data.batch=4", "options.a=1"])
    assert first.settings.data.batch == 4
    assert changed(first, "options.b=2").settings.optimizer.options == {"a": 1, "b": 2}
    assert first.settings.optimizer.options == {"a": 1}


@pytest.mark.parametrize("key", DEFAULTS)
def test_every_setting_can_be_given_its_own_default(key):
    value = "none" if DEFAULTS[key] is None else json.dumps(DEFAULTS[key])
    assert key_of(changed(BARE, f"{key.upper().replace('_', '-')}={value}")) == key_of(BARE)


@seeded
@given(
    st.floats(1e-9, 1e3),
    st.lists(st.integers(1, 4096), min_size=1, max_size=8),
    st.sampled_from([",", ", ", " "]),
    st.sampled_from(["{}", "[{}]", "({})"]),
)
def test_numbers_and_lists_read_back_exactly(rate, widths, separator, brackets):
    hidden = brackets.format(separator.join(map(str, widths)))
    recipe = changed(BARE, [f"optimizer.learning_rate={rate}", f"machine.hidden={hidden}"]).settings
    assert (recipe.optimizer.learning_rate, list(recipe.machine.hidden)) == (rate, widths)


@settings(seeded, max_examples=200)
@given(
    st.sampled_from([*DEFAULTS, "name", "options.x"]) | st.text(max_size=12),
    st.text(max_size=12) | st.text("019-+.,e[]{}='\"\n nafitru:", max_size=12),
)
def test_any_override_gives_a_recipe_or_one_line(key, value):
    try:
        recipe = changed(BARE, f"{key}={value}")
    except InputError as error:
        assert len(str(error).splitlines()) == 1  # noqa: PT017
    else:
        recorded = json.loads(json.dumps(to_json(recipe.tables), allow_nan=False))
        assert key_of(restore_recipe(GradientDescent, recorded, REGISTRY)) == key_of(recipe)


def nested(depth):
    value = 1
    for _ in range(depth):
        value = {"a": value}
    return value


@pytest.mark.parametrize(
    ("written", "message"),
    [
        (f"options.{'a.' * 900}b=1", "has over 32 parts"),
        (f"options={{{'a.' * 50_000}b = 1}}", "its own --set"),
        (f"options.a={'[' * 40}{']' * 40}", "nested over 32 levels"),
        ({"options": nested(5_000)}, "nested over 32 levels"),
        ({"schedule": nested(5_000)}, "nested over 32 levels"),
        (f"batch=0x{'f' * 5_000}", "over 256 bits"),
        (f"hidden=1,0x{'f' * 5_000}", "over 256 bits"),
        ({"options.a": [10**5_000]}, "over 256 bits"),
        ({"schedule": {"batch": [1] * 5_000}}, "number of choices"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_an_oversize_value_is_refused(written, message):
    with pytest.raises(InputError, match=message):
        changed(BARE, written)


def test_every_setting_is_part_of_the_key_and_the_name_is_not():
    recorded = to_json(BARE.tables)
    keys = {settings_key("gradient", recorded, {key: "other"}) for key in DEFAULTS}
    assert len(keys - {key_of(BARE)}) == len(DEFAULTS)
    assert key_of(changed(BARE, "name=other")) == key_of(BARE) != settings_key("other", recorded)


@pytest.mark.parametrize(
    ("kind", "written", "value"),
    [(bool | str, "true", True), (list[bool] | None, "true,false", [True, False])],
)
def test_a_switch_may_be_one_choice_among_several(kind, written, value):
    class Mine(Method):
        name = "mine"
        Settings = create_model("Settings", choice=(kind, None))

    recipe = restore_recipe(Mine, {"name": "bare", "choice": value}, REGISTRY)
    assert changed(recipe, [f"choice={written}"]).settings.choice == value
