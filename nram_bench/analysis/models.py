"""A run's task and model, found again, and the test that only chosen models get."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import safetensors

from nram_bench.analysis.groups import number_groups, summarise
from nram_bench.analysis.labels import is_built_in
from nram_bench.analysis.results import Results
from nram_bench.analysis.runs import round_errors
from nram_bench.errors import InputError
from nram_bench.evaluation import test_sets
from nram_bench.evaluation.error_rates import fuzzy_errors
from nram_bench.examples.loading import is_source, load_task
from nram_bench.machine import Model
from nram_bench.registry import Registry
from nram_bench.sources import IN_FILE
from nram_bench.storage.identity import file_hash, task_key
from nram_bench.storage.upgrade import UNKNOWN_KEY
from nram_bench.task import Task

SCORING_BACKEND = "numba"


class Finder:
    """Finds the very task that was run. Code that results name is never run, unless it is in `plugins`.

    Those may also be files of examples, and functions as "file.py:name".
    """

    def __init__(self, plugins: Iterable[str] = ()) -> None:
        plugins = list(plugins)
        sources = [given for given in plugins if is_source(given)]
        self._files = [given for given in sources if not IN_FILE.fullmatch(given)]
        for file in self._files:
            if not Path(file).expanduser().is_file():
                raise InputError(f"There is no file {file}.")
        self._functions = {given: load_task(given) for given in sources if given not in self._files}
        self.registry = Registry([given for given in plugins if given not in sources])
        self._found: dict[str, Task] = {}
        self._problems: dict[tuple[str, ...], str] = {}

    def find_task(self, run: Any) -> Task:
        """Raise InputError, saying what to give, if it is not here."""
        identity = f"{run['task']} {run['task_key']}"
        if identity in self._found:
            return self._found[identity]
        if is_built_in("task", run["task"], run["task_key"]):
            return self._found.setdefault(
                identity, self.registry.task(Registry.load_built_in("task", run["task"]))
            )
        search = identity, run["task_source"], str(Path(run["file"]).parent)
        if search not in self._problems:
            for task in self._list_candidates(run):
                if _is_task_of(run, task):
                    self._found[identity] = task
                    return task
            self._problems[search] = self._explain_absence(run)
        raise InputError(self._problems[search])

    def open_model(self, run: Any) -> tuple[Model, Task]:
        task = self.find_task(run)
        if not run["model"]:
            raise InputError("Its model is not stored.")
        if problem := find_model_problem(run):
            raise InputError(f"Its model {problem}.")
        return self.registry.model(Path(run["model"]).absolute()), task

    def _list_candidates(self, run: Any) -> Iterator[Task]:
        if not run["task_source"] and run["task"] in self.registry.names("task"):
            yield self.registry.task(self.registry.load("task", run["task"]))
        sources = [*_find_data_files(run, run["task_source"]), *self._files]
        tests: Sequence[str | None] = [None]
        if run["task_test"]:
            sources += self._functions
            tests = [*_find_data_files(run, run["task_test"]), *self._files]
        else:
            yield from self._functions.values()
        for source in sources:
            for test in tests:
                task = None
                # A file that does not load is not the one, and whoever ran it has had its warnings.
                with suppress(InputError), warnings.catch_warnings(action="ignore"):
                    task = load_task(source, test)
                if task:
                    yield task

    def _explain_absence(self, run: Any) -> str:
        source = run["task_source"]
        if not source:
            return "The task as it was run is not installed. Give it with --plugin FILE.py:NAME."
        if IN_FILE.fullmatch(source):
            return f"The function {source} as it was run is not here. Give it with --plugin FILE.py:NAME."
        files = list(filter(None, [source, run["task_test"]]))
        state = "has changed" if all(_find_data_files(run, file) for file in files) else "is missing"
        return f"The file {' or '.join(files)} {state}. Give the one that was run with --plugin FILE."


def _is_task_of(run: Any, task: Task) -> bool:
    key = task_key(task)
    if run["task_key"] == UNKNOWN_KEY:
        return task.name == run["task"] and not is_built_in("task", task.name, key)
    return key == run["task_key"]


def _find_data_files(run: Any, name: str) -> list[str]:
    """Look for a file of examples, from the current folder and from each one above the run's file."""
    if not name or IN_FILE.fullmatch(name):
        return []
    folders = [Path.cwd(), *Path(run["file"]).resolve().parents]
    paths = dict.fromkeys(folder / path for folder in folders for path in (name, Path(name).name))
    return [str(path) for path in paths if is_source(path) and path.is_file()]


def find_model_problem(run: Any) -> str | None:
    """Say why the file that a run names is not its model, if it is not."""
    try:
        with safetensors.safe_open(run["model"], "numpy"):
            content = Path(run["model"]).read_bytes()
    except (OSError, safetensors.SafetensorError):
        return f"{run['model']} is missing or damaged"
    if run["model_hash"] and run["model_hash"] != file_hash(content):
        return f"{run['model']} is not the file that was scored"
    return None


def extrapolate(results: Results, finder: Finder) -> tuple[Results, list[str]]:
    """Add each chosen model's fuzzy error past the training sizes. Also say where that cannot be done."""
    runs = results.frame
    fuzzy = runs["fuzzy_errors"].to_dict()
    examples = runs["extrapolation_examples"].copy()
    problems = []
    for index in summarise(number_groups(runs))["chosen"].dropna():
        run = runs.loc[index]
        is_fuzzy = run["fuzzy_errors"] and (run["model"] or run["model_hash"])
        if not is_fuzzy or run["extrapolation_examples"]:
            continue
        try:
            model, task = finder.open_model(run)
            tests = test_sets.under_limit(test_sets.extrapolation_set(task), model.step_limit)
            errors = fuzzy_errors(finder.registry.backend(SCORING_BACKEND), model, tests)
        except (InputError, OSError, MemoryError) as error:
            name = f"{run['task_label']}, {run['recipe_label']} ({run['method_label']})"
            problems.append(f"{name}: no fuzzy error at large sizes. {error}")
            continue
        fuzzy[index] = round_errors(run["fuzzy_errors"] | errors)
        examples[index] = test_sets.EXTRAPOLATION_EXAMPLES if errors else 0
    runs = runs.assign(fuzzy_errors=pd.Series(fuzzy, dtype=object), extrapolation_examples=examples)
    return replace(results, frame=runs), problems
