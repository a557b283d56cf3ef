"""The search as a method, and the runs that it can take on."""

import importlib
import tomllib
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from nram_bench import MLP, InputError, MachineSettings, Method, Model, Problem, get_gate
from nram_search.settings import LARGEST_MEMORY, SearchSettings

_RECIPE = Path(__file__).with_name("recipes") / "search.toml"


class Search(Method):
    """Simulated annealing over discrete programs, with no gradient."""

    name = "search"
    revision = 2
    libraries = ("numba",)
    attempt_limits: ClassVar = {"candidates": "search.candidates"}
    Settings = SearchSettings

    def attempt(self, problem: Problem, rng: np.random.RandomState) -> Generator[Any, Any, Any]:
        if getattr(problem, "signature", None):
            return (yield from _structured().search(problem, rng))
        yield from _search(problem, rng, problem.settings.candidates)

    def check(self, problem: Problem) -> dict[str, Any]:
        from nram_numba.compiling import require_jit

        require_jit()
        if getattr(problem, "signature", None):
            _structured().check(problem)
            return {}
        settings, model = problem.settings, problem.empty_model()
        if settings.budget.updates or not settings.candidates:
            raise InputError(
                "A search makes no updates. Set budget.updates = 0, and search.candidates above 0."
            )
        if model.controller != MLP():
            raise InputError('A search needs machine.controller = "mlp" and machine.hidden = [].')
        if get_gate("write") not in model.machine.gates or problem.filled_registers:
            raise InputError("A search needs a task whose examples are in memory, and a write gate.")
        largest = (
            max(settings.data.least_memory, problem.cells(problem.sizes[-1])) + settings.data.spare_cells
        )
        if largest > LARGEST_MEMORY:
            raise InputError(
                f"A search's largest training memory is {LARGEST_MEMORY:,} cells, not {largest:,}."
            )
        return {"search.builds_machine": _builds_machine(settings)}

    def prepare(self, problem: Problem) -> None:
        if getattr(problem, "signature", None):
            _structured().prepare(problem)
            return
        problem.backend.prepare(problem.empty_model(), training=False)
        next(_search(problem, np.random.RandomState(0), 1), None)

    def recipes(self) -> dict[str, Path]:
        return dict.fromkeys(("default", "search"), _RECIPE)

    def space(self, problem: Problem) -> dict[str, list[Any]]:
        return {
            **({} if _builds_machine(problem.settings) else {"machine.registers": [4, 6, 8]}),
            "search.start": [3, 4, 5, 6],
            "search.temperature": [0.002, 0.004, 0.008, 0.012, 0.02],
            "search.size_penalty": [0.001, 0.002, 0.005, 0.008],
            "search.passing_credit": [0, 0.25, 0.5, 0.75],
        }


def _structured() -> Any:
    return importlib.import_module("nram_search.structured.attempt")


def _search(problem: Problem, rng: np.random.RandomState, candidates: int) -> Iterator[Model]:
    # These bring in Numba, which is slow to load.
    if _builds_machine(problem.settings):
        from nram_search.loops.attempt import search
    else:
        from nram_search.wirings.attempt import search
    return search(problem, rng, candidates)


def _builds_machine(settings: SearchSettings) -> bool:
    """Whoever has chosen gates or registers gets a model with those."""
    unchosen = MachineSettings(), MachineSettings(**tomllib.loads(_RECIPE.read_text("utf-8"))["machine"])
    layouts = [(each.registers, tuple(each.gates), each.repeat) for each in (settings.machine, *unchosen)]
    return settings.builds_machine and layouts[0] in layouts[1:]
