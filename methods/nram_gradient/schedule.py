"""The schedule: choices for some settings, of which each attempt draws its own."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from nram_bench import Problem


def draw_settings(problem: Problem, rng: np.random.RandomState, sections: tuple[str, ...] = ("",)) -> Problem:
    """Return the problem with one choice drawn for each scheduled setting, by default in all sections."""
    choices = problem.settings.schedule
    keys = sorted(key for key in choices if key.startswith(sections))
    drawn = {key: choices[key][rng.randint(len(choices[key]))] for key in keys}
    return with_settings(problem, drawn)


def list_variants(problem: Problem) -> Iterator[Problem]:
    """Yield the problem as it is, which has every first choice, and then with each other choice in turn."""
    yield problem
    for key, choices in problem.settings.schedule.items():
        for index, choice in enumerate(choices):
            if index > 0 and choice not in choices[:index]:
                yield with_settings(problem, {key: choice})


def with_settings(problem: Problem, changes: dict[str, Any]) -> Problem:
    """Return the problem with some settings changed, by full key."""
    if not changes:
        return problem
    sections = problem.settings.model_dump()
    for key, value in changes.items():
        section, name = key.split(".")
        sections[section][name] = value
    return replace(problem, settings=type(problem.settings)(**sections))
