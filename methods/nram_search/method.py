"""The search as a method. It has one engine for raw memories, and one for typed tasks."""

import importlib
from collections.abc import Generator
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar

import numpy as np

from nram_bench import Method, Problem
from nram_search.settings import SearchSettings

_RECIPE = Path(__file__).with_name("recipes") / "search.toml"


class Search(Method):
    """Simulated annealing over discrete programs, with no gradient."""

    name = "search"
    revision = 3
    libraries = ("numba",)
    attempt_limits: ClassVar = {"candidates": "search.candidates"}
    Settings = SearchSettings

    def attempt(self, problem: Problem, rng: np.random.RandomState) -> Generator[Any, Any, Any]:
        return (yield from _import_engine(problem).search(problem, rng))

    def check(self, problem: Problem) -> dict[str, Any] | None:
        from nram_numba.compiling import require_jit

        require_jit()
        return _import_engine(problem).check(problem)

    def prepare(self, problem: Problem) -> None:
        _import_engine(problem).prepare(problem)

    def recipes(self) -> dict[str, Path]:
        return dict.fromkeys(("default", "search"), _RECIPE)

    def space(self, problem: Problem) -> dict[str, list[Any]]:
        if problem.signature:  # The search on typed tasks reads none of these.
            return {}
        return {
            "search.start": [3, 4, 5, 6],
            "search.temperature": [0.002, 0.004, 0.008, 0.012, 0.02],
            "search.size_penalty": [0.001, 0.002, 0.005, 0.008],
            "search.passing_credit": [0, 0.25, 0.5, 0.75],
        }


def _import_engine(problem: Problem) -> ModuleType:
    """Import only the engine that the task needs, since Numba is slow to load and to compile."""
    engine = "structured" if problem.signature else "loops"
    return importlib.import_module(f"nram_search.{engine}.attempt")
