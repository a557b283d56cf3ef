import pytest

import nram_bench
from nram_bench import InputError, get_task
from nram_bench.config.recipes import resolve_recipe, write_recipe
from nram_bench.registry import Registry

SCHEDULE = {"machine": {"registers": [3, 5], "steps": [[1, 1], [2, 1]]}, "Learning-Rate": [0.1, 0.2]}
SHORT = {"attempt_updates": 1, "every": 1, "validation.examples": 2, "budget.attempts": 12}


def configured(recipe, *layers):
    return resolve_recipe(get_task("copy"), Registry(), recipe, layers)


def machines(recipe, **options):
    seen = []
    recipe = {"extends": "none", **recipe}
    nram_bench.run("merge", recipe=recipe, callback=lambda each: seen.append(each.candidate), **options)
    return {(model.machine.registers, tuple(model.step_limit)) for model in seen}


def test_attempts_draw_each_setting_by_itself():
    found = machines({"schedule": SCHEDULE}, overrides=SHORT)
    assert found == {(registers, steps) for registers in (3, 5) for steps in ((1, 1), (2, 1))}


@pytest.mark.parametrize("registers", [3, 4])
def test_a_setting_that_the_user_gives_is_not_varied(registers):
    found = machines({"schedule": SCHEDULE}, overrides=SHORT | {"registers": registers})
    assert found == {(registers, (1, 1)), (registers, (2, 1))}


def test_a_setting_beside_the_schedule_holds():
    settings = configured({"schedule": SCHEDULE, "registers": 5}).settings
    assert (settings.machine.registers, "machine.registers" in settings.schedule) == (5, False)


@pytest.mark.parametrize("added", [{"schedule": {"batch": [8, 4]}}, "schedule.data.batch=[8, 4]"])
def test_choices_join_those_of_the_recipe_below(added):
    below = configured("gradient").settings.schedule
    assert configured("gradient", added).settings.schedule == below | {"data.batch": [8, 4]}


def test_an_empty_schedule_holds_the_first_choices():
    held = configured("gradient", "schedule={}").settings
    assert held == configured("gradient").settings.model_copy(update={"schedule": {}})


def test_a_records_recipe_and_a_written_one_keep_their_schedule(tmp_path):
    ((record, _),) = nram_bench.run("merge", recipe="gradient", updates=1)
    (file := tmp_path / "written.toml").write_text(write_recipe(configured("gradient")), encoding="utf-8")
    schedules = [configured(each).settings.schedule for each in ("gradient", record.recipe, file)]
    assert schedules[0] == schedules[1] == schedules[2] != {}


def test_a_starting_model_keeps_its_machine():
    ((_, model),) = nram_bench.run("merge", updates=1, overrides={"registers": 2, "machine.steps": [3, 0]})
    assert machines({"schedule": SCHEDULE}, overrides=SHORT, start=model) == {(2, (3, 0))}


@pytest.mark.parametrize(
    ("schedule", "cause"),
    [
        ({"registers": []}, "list of choices"),
        ({"registers": 4}, "list of choices"),
        ({"registers": [4, 0]}, "machine.registers cannot be 0"),
        ({"regsters": [4]}, "Did you mean"),
        ({"machine.gates": ["read write", "read wirte"]}, "wirte"),
        ({"machine.steps": [[1, 1], [0, 0]]}, "at least one step"),
        ({"machine.steps": [[1, 1], "none"]}, "first among"),
        ({"budget.updates": [4]}, "whole run"),
        ({"validation.robust": [True]}, "whole run"),
        ({"least_memory": [8, 90_000]}, "GB"),
        ([4], "table of settings"),
    ],
)
def test_a_bad_schedule_is_refused_before_the_run(schedule, cause):
    with pytest.raises(InputError, match=cause):
        nram_bench.run("copy", recipe={"schedule": schedule})


def test_the_gradient_recipe_learns_a_task_that_it_has_no_setting_for():
    ((record, _),) = nram_bench.run("access", recipe="gradient")
    assert (record.method, record.solved, record.robust) == ("gradient", True, True)


def test_a_written_schedule_may_have_no_step_limit_among_its_choices(tmp_path):
    recipe = configured({"extends": "none", "schedule": {"machine.steps": [[1, 1], "none"]}})
    (file := tmp_path / "written.toml").write_text(write_recipe(recipe), encoding="utf-8")
    assert configured(file).settings.schedule == {"machine.steps": [[1, 1], None]}
