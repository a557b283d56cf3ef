"""The schedule: choices for some settings, of which each attempt draws its own."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from nram_bench import Problem


def drawn(problem: Problem, rng: np.random.RandomState) -> Problem:
    choices = problem.settings.schedule
    return _with(problem, {key: choices[key][rng.randint(len(choices[key]))] for key in sorted(choices)})


def variants(problem: Problem) -> Iterator[Problem]:
    """The problem as it is, which has every first choice, and then with each other choice in turn."""
    yield problem
    for key, choices in problem.settings.schedule.items():
        others = (choice for index, choice in enumerate(choices[1:], 1) if choice not in choices[:index])
        yield from (_with(problem, {key: choice}) for choice in others)


def _with(problem: Problem, changes: dict[str, Any]) -> Problem:
    if not changes:
        return problem
    sections = problem.settings.model_dump()
    for key, value in changes.items():
        section, name = key.split(".")
        sections[section][name] = value
    return replace(problem, settings=type(problem.settings)(**sections))
