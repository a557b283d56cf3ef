"""A search over a method's settings with Optuna. It looks at validation alone, and never at a test set."""

import os
import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock
from threadpoolctl import threadpool_limits

from nram_bench import limits
from nram_bench.config.merging import read_choices
from nram_bench.config.recipes import write_recipe
from nram_bench.config.resolved import ResolvedRecipe
from nram_bench.config.values import to_json
from nram_bench.errors import COMPUTERS_FAULTS, InputError, one_line
from nram_bench.registry import Registry
from nram_bench.runner.attempts import Learner
from nram_bench.runner.plan import Planner
from nram_bench.runner.setup import Setup
from nram_bench.storage.identity import digest
from nram_bench.storage.store import write_atomically
from nram_bench.task import Task

Space = dict[str, list[Any]]
Report = Callable[[str], None]

# Far from the seeds that people publish, so that those play no part in tuning.
FIRST_SEED = 1_000_000_000
_MOST_ATTEMPTS = 1_000
_SUCCESS_CREDIT = 3.0
_LEAST_TRIALS_TO_PRUNE = 4


@dataclass(frozen=True)
class Tuned:
    """The best recipe's file and score, and what the study took."""

    path: Path
    trials: int
    score: float
    cpu_seconds: float  # Of every trial so far, pruned ones included.


def tune(
    task: Task,
    backend: Any,
    base: ResolvedRecipe,
    registry: Registry,
    trials: int,
    out: Path,
    *,
    attempts: int = 8,
    space: Mapping[str, Any] | None = None,
    report: Report = lambda line: None,
) -> Tuned:
    """Bring the study in `out` up to `trials` trials, and write its best recipe there."""
    limits.require_within("The number of trials", trials, 1, limits.RUNS)
    limits.require_within("The number of attempts", attempts, 1, _MOST_ATTEMPTS)
    base.require_budget()
    planner = Planner(registry, {})
    series = planner.series(task, backend, base)
    choices = _read_space(space, series.setup, registry)
    study = _open_study(out, digest([series.key, attempts, to_json(choices)])[:12])

    def set_up_attempt(settings: Mapping[str, Any]) -> Setup:
        recipe = base.changed({**settings, "budget.attempts": 1}, registry)
        return planner.series(task, backend, recipe).setup

    objective = partial(_run_trial, choices=choices, set_up=set_up_attempt, attempts=attempts, report=report)
    done = len(_list_trials(study, "COMPLETE", "PRUNED"))
    study.optimize(objective, n_trials=max(0, trials - done))

    best = base.changed({**study.best_trial.user_attrs["settings"], "name": "tuned"}, registry)
    write_atomically(out / "tuned.toml", write_recipe(best).encode())
    return Tuned(
        path=out / "tuned.toml",
        trials=len(_list_trials(study, "COMPLETE", "PRUNED")),
        score=study.best_value,
        cpu_seconds=sum(trial.user_attrs.get("cpu_seconds", 0.0) for trial in study.trials),
    )


def _read_space(space: Mapping[str, Any] | None, setup: Setup, registry: Registry) -> Space:
    """Read the user's choices, or else the method's own, and validate each by itself."""
    if space is None:
        learner = Learner(setup)
        space = learner.method.space(learner.problem)
    choices = read_choices(space, setup.recipe.method, "the space")
    if not choices:
        raise InputError("There is nothing to tune. Give --space a file of choices, such as batch = [8, 16].")
    for key, values in choices.items():
        for value in values:
            setup.recipe.changed({key: value}, registry)
    return choices


def _run_trial(
    trial: Any, choices: Space, set_up: Callable[[Mapping[str, Any]], Setup], attempts: int, report: Report
) -> float:
    """Make single attempts with one choice of settings, and return their mean credit."""
    from optuna import TrialPruned

    complete = _list_trials(trial.study, "COMPLETE")
    # The base comes first, so that the result is another recipe only if that did better.
    settings = _suggest_settings(trial, choices) if complete else {}
    trial.set_user_attr("settings", to_json(settings))
    try:
        setup = set_up(settings)
    except InputError as error:
        report(f"Trial {trial.number}: left out. {error}")
        raise TrialPruned from error

    credits = []
    spent = 0.0
    for index in range(attempts):
        credit, seconds = _try_once(setup, FIRST_SEED + trial.number * _MOST_ATTEMPTS + index, report)
        credits.append(credit)
        spent += seconds
        trial.set_user_attr("cpu_seconds", spent)
        trial.report(statistics.fmean(credits), index)
        may_prune = max(1, attempts // 3) <= index < attempts - 1
        if may_prune and _is_behind(credits, complete):
            report(f"Trial {trial.number}: pruned after {index + 1} attempts.")
            raise TrialPruned
    report(f"Trial {trial.number}: score {statistics.fmean(credits):.3f} in {spent:.0f} s.")
    return statistics.fmean(credits)


def _is_behind(credits: list[float], complete: list[Any]) -> bool:
    """Whether the mean so far is below the median of the complete trials at the same point.

    Optuna's own median pruner judges the best mean so far, which one lucky attempt fixes for good.
    """
    if len(complete) < _LEAST_TRIALS_TO_PRUNE:
        return False
    others = [trial.intermediate_values[len(credits) - 1] for trial in complete]
    return statistics.fmean(credits) < statistics.median(others)


def _list_trials(study: Any, *states: str) -> list[Any]:
    return [trial for trial in study.get_trials(deepcopy=False) if trial.state.name in states]


def _open_study(out: Path, name: str) -> Any:
    """Open the study of this name in `out`, or begin it."""
    try:
        import optuna
        from optuna.storages.journal import JournalFileBackend
    except ModuleNotFoundError as error:
        raise InputError("Tuning needs Optuna. Run: pip install 'nram-bench[tune]'") from error
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    out.mkdir(parents=True, exist_ok=True)
    journal = out / "studies.log"
    # Optuna's own lock is a symbolic link, which some file systems lack, and it outlives a killed process.
    lock = FileLock(out / ".studies.lock")
    with lock:
        if journal.exists():  # A write that failed part-way has left half a line.
            os.truncate(journal, journal.read_bytes().rfind(b"\n") + 1)
    storage = optuna.storages.JournalStorage(JournalFileBackend(str(journal), lock))  # type: ignore[arg-type]
    study = optuna.create_study(study_name=name, storage=storage, direction="maximize", load_if_exists=True)
    study.sampler = optuna.samplers.TPESampler(seed=len(study.trials))
    return study


def _suggest_settings(trial: Any, space: Space) -> dict[str, Any]:
    """Let Optuna pick a position in each list. It is told that numbers have an order."""
    settings = {}
    for key, choices in space.items():
        if all(isinstance(choice, int | float) for choice in choices):
            settings[key] = sorted(choices)[trial.suggest_int(key, 0, len(choices) - 1)]
        else:
            settings[key] = choices[trial.suggest_categorical(key, range(len(choices)))]
    return settings


def _try_once(setup: Setup, seed: int, report: Report) -> tuple[float, float]:
    """Make one attempt, and return its credit and CPU seconds.

    Success counts most, and short of it accuracy ranks the many attempts that fail.
    """
    learner = Learner(setup, seed)
    try:
        with threadpool_limits(setup.backend.threads):
            learner.learn()
    except COMPUTERS_FAULTS:
        raise
    except Exception as error:
        report(f"An attempt failed. {one_line(error)}")
        return 0.0, learner.progress.total("cpu_seconds")
    if not learner.progress.attempts:
        raise InputError("Compiling passed its cap before any attempt began. Raise budget.compile_seconds.")
    (attempt,) = learner.progress.attempts
    accuracy = 1 - statistics.fmean(attempt.validation or [1])
    return accuracy + _SUCCESS_CREDIT * (attempt.outcome == "target"), attempt.cpu_seconds
