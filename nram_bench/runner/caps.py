"""The limits on a run's time. Those that the settings leave at 0 follow from its seconds."""

import math

from nram_bench.config.resolved import ResolvedRecipe
from nram_bench.runner.clock import Limit

_WALL_FACTOR = 20
_LEAST_WALL = 20.0
# Time off the clock. A user's code gets it in proportion to the budget.
_FREE_FACTOR = 4
_LEAST_COMPILING = 30.0
_LEAST_TESTING = 10.0
FREE_WHEN_UNTIMED = 3600.0
_LEAST_FREE_FOR_TRUSTED = 1800.0  # Our own code always ends, and a cold compiler may need minutes.
_LEAST_GRACE = 0.25
_GRACE_SHARE = 0.01


def learning_limit(recipe: ResolvedRecipe) -> Limit:
    seconds = _seconds(recipe)
    wall = recipe.shared.budget.wall_seconds or max(_LEAST_WALL, _WALL_FACTOR * seconds)
    return Limit(cpu=seconds, wall=wall)


def compile_cap(recipe: ResolvedRecipe, *, trusted: bool) -> float:
    """The seconds for a method's `prepare`, or for all of a run's compiling by backends."""
    return recipe.shared.budget.compile_seconds or free_seconds(_seconds(recipe), _LEAST_COMPILING, trusted)


def final_test_cap(recipe: ResolvedRecipe, *, trusted: bool) -> float:
    """The seconds for the final test, and for a validation that runs past the budget."""
    return recipe.shared.budget.test_seconds or free_seconds(_seconds(recipe), _LEAST_TESTING, trusted)


def free_seconds(seconds: float, least: float = _LEAST_TESTING, trusted: bool = False) -> float:
    """The default cap on a stage that is off the clock, for a budget of `seconds`."""
    if seconds == math.inf:
        return FREE_WHEN_UNTIMED
    free = least + _FREE_FACTOR * seconds
    return max(free, _LEAST_FREE_FOR_TRUSTED) if trusted else free


def limit_to(cap: float) -> Limit:
    """Limit computing and waiting alike. Unlike the wall clock, neither grows on a loaded computer."""
    return Limit(cpu=cap, waited=cap)


def grace_seconds(recipe: ResolvedRecipe) -> float:
    """How long past a limit code may go on before it is interrupted."""
    return max(_LEAST_GRACE, _GRACE_SHARE * recipe.caps.get("cpu_seconds", 0))


def _seconds(recipe: ResolvedRecipe) -> float:
    return recipe.caps.get("cpu_seconds", math.inf)
