"""A search over a method's settings with Optuna. It looks at validation alone, and never at a test set."""

import os
import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock
from threadpoolctl import threadpool_limits

from nram_bench import limits
from nram_bench.config.merging import read_choices
from nram_bench.config.recipes import write_recipe
from nram_bench.config.resolved import ResolvedRecipe
from nram_bench.errors import COMPUTERS_FAULTS, InputError, one_line
from nram_bench.registry import Registry
from nram_bench.runner.attempts import Learner
from nram_bench.runner.plan import Planner
from nram_bench.runner.setup import Setup
from nram_bench.storage.identity import digest
from nram_bench.storage.store import write_atomically
from nram_bench.task import Task

Space = dict[str, list[Any]]

# Far from the seeds that people publish, so that those play no part in tuning.
FIRST_SEED = 1_000_000_000
_MOST_ATTEMPTS = 1_000
_SUCCESS_CREDIT = 3.0
_LEAST_TRIALS_TO_PRUNE = 4


@dataclass(frozen=True)
class Tuned:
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
    report: Callable[[str], None] = lambda line: None,
) -> Tuned:
    """Bring the study in `out` up to `trials` trials, and write its best recipe there."""
    limits.require_within("The number of trials", trials, 1, limits.RUNS)
    limits.require_within("The number of attempts", attempts, 1, _MOST_ATTEMPTS)
    base.require_budget()
    planner = Planner(registry, {})
    series = planner.series(task, backend, base)

    def changed(settings: Mapping[str, Any]) -> ResolvedRecipe:
        return base.changed(settings, registry)

    learner = Learner(series.setup)
    choices = read_choices(
        learner.method.space(learner.problem) if space is None else space, base.method, "the space"
    )
    if not choices:
        raise InputError("There is nothing to tune. Give --space a file of choices, such as batch = [8, 16].")
    for key, each in choices.items():
        for choice in each:
            changed({key: choice})
    study = _study(out, digest([series.key, attempts, choices])[:12])
    import optuna

    def trials_that(*states: str) -> list[Any]:
        return [trial for trial in study.get_trials(deepcopy=False) if trial.state.name in states]

    def objective(trial: optuna.Trial) -> float:
        # The base comes first, so that the result is another recipe only if that did better.
        complete = trials_that("COMPLETE")
        settings = _suggest(trial, choices) if complete else {}
        trial.set_user_attr("settings", settings)
        try:
            setup = planner.series(task, backend, changed({**settings, "budget.attempts": 1})).setup
        except InputError as error:
            report(f"Trial {trial.number}: left out. {error}")
            raise optuna.TrialPruned from error
        total = spent = 0.0
        for index in range(attempts):
            credit, seconds = _try_once(setup, FIRST_SEED + trial.number * _MOST_ATTEMPTS + index, report)
            total, spent = total + credit, spent + seconds
            trial.set_user_attr("cpu_seconds", spent)
            trial.report(total / (index + 1), index)
            # Optuna's own median pruner judges the best mean so far, which one lucky attempt fixes for good.
            judged = len(complete) >= _LEAST_TRIALS_TO_PRUNE and max(1, attempts // 3) <= index < attempts - 1
            if judged and total / (index + 1) < statistics.median(
                each.intermediate_values[index] for each in complete
            ):
                report(f"Trial {trial.number}: pruned after {index + 1} attempts.")
                raise optuna.TrialPruned
        report(f"Trial {trial.number}: score {total / attempts:.3f} in {spent:.0f} s.")
        return total / attempts

    study.optimize(objective, n_trials=max(0, trials - len(trials_that("COMPLETE", "PRUNED"))))
    best = changed({**study.best_trial.user_attrs["settings"], "name": "tuned"})
    write_atomically(out / "tuned.toml", write_recipe(best).encode())
    cost = sum(trial.user_attrs.get("cpu_seconds", 0.0) for trial in study.trials)
    return Tuned(out / "tuned.toml", len(trials_that("COMPLETE", "PRUNED")), study.best_value, cost)


def _study(out: Path, name: str) -> Any:
    try:
        import optuna
        from optuna.storages.journal import JournalFileBackend
    except ModuleNotFoundError as error:
        raise InputError("Tuning needs Optuna. Run: pip install 'nram-bench[tune]'") from error
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    out.mkdir(parents=True, exist_ok=True)
    # Optuna's own lock is a symbolic link, which some file systems lack, and it outlives a killed process.
    journal, lock = out / "studies.log", FileLock(out / ".studies.lock")
    with lock:
        if journal.exists():  # A write that failed part-way has left half a line.
            os.truncate(journal, journal.read_bytes().rfind(b"\n") + 1)
    storage = optuna.storages.JournalStorage(JournalFileBackend(str(journal), lock))  # type: ignore[arg-type]
    study = optuna.create_study(study_name=name, storage=storage, direction="maximize", load_if_exists=True)
    study.sampler = optuna.samplers.TPESampler(seed=len(study.trials))
    return study


def _suggest(trial: Any, space: Space) -> dict[str, Any]:
    """Optuna picks positions. It treats numbers as ordered, which they are when listed in order."""
    return {
        key: sorted(choices)[trial.suggest_int(key, 0, len(choices) - 1)]
        if all(isinstance(choice, int | float) for choice in choices)
        else choices[trial.suggest_categorical(key, range(len(choices)))]
        for key, choices in space.items()
    }


def _try_once(setup: Setup, seed: int, report: Callable[[str], None]) -> tuple[float, float]:
    """Credit and CPU seconds. Success counts most, and short of it accuracy ranks the many that fail."""
    learner = Learner(setup, seed)
    try:
        with threadpool_limits(setup.backend.threads):
            learner.learn()
    except COMPUTERS_FAULTS:
        raise
    except Exception as error:
        report(f"An attempt failed. {one_line(error)}")
        return 0.0, learner.progress.total("cpu_seconds")
    (attempt,) = learner.progress.attempts
    accuracy = 1 - statistics.fmean(attempt.validation or [1])
    return accuracy + _SUCCESS_CREDIT * (attempt.outcome == "target"), attempt.cpu_seconds
