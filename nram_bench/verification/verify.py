"""Every check, on everything that some paths hold."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from nram_bench.analysis.columns import MEASURES, SCORES, as_text
from nram_bench.analysis.models import Finder, find_model_problem
from nram_bench.analysis.reading import read_paths
from nram_bench.analysis.runs import Run
from nram_bench.analysis.runs_csv import FILE_NAME
from nram_bench.errors import InputError
from nram_bench.evaluation.test_sets import PROTOCOL
from nram_bench.machine import Model
from nram_bench.programs.agreement import source_agrees
from nram_bench.storage import upgrade
from nram_bench.storage.record_files import StoredRecord, key_in_name, read_record
from nram_bench.storage.records import EXTERNAL
from nram_bench.task import Task
from nram_bench.verification import claims, costs, labels, reruns
from nram_bench.verification.findings import Findings, UncheckedError, name_run
from nram_bench.verification.rescoring import rescore
from nram_bench.verification.tables import check_tables

_OUTCOME = ("status", *SCORES, "discrete_errors")
# Two honest runs of one key never agree in all of these, so those that do are copies of one record.
_TIMING = ("finished", "seconds", "compile_seconds", "test_seconds")
# Runs that agree in these get the same verdict on their model's scores.
_SCORED = (
    *("task_key", "protocol", "dtype", "notes", "validation", *_OUTCOME, *MEASURES),
    *("fit_error", "fuzzy_errors", "robust_errors"),
)


def verify(
    paths: Sequence[Path],
    finder: Finder,
    rerun: int = 0,
    extrapolate: bool = False,
    tell: Callable[[str], None] = lambda text: None,
) -> Findings:
    """Check every run and table, and repeat `rerun` of the runs. `tell` gets lines of progress."""
    contents = read_paths(paths)
    if not contents.rows and not contents.damaged:
        raise InputError("There are only timings there, which cannot be verified. Give a folder of runs.")
    verifier = Verifier(finder, extrapolate)
    for record in contents.damaged:
        verifier.findings.fail(str(record.path), [f"it is damaged: {record.reason}"])
    by_key = defaultdict(list)
    for number, run in enumerate(contents.rows, start=1):
        tell(f"Checking run {number:,} of {len(contents.rows):,}")
        verifier.check(run)
        by_key[run["key"]].append(run)
    for copies in by_key.values():
        verifier.compare(copies)
    for file in sorted(contents.csv_files):
        if file.name == FILE_NAME:
            check_tables(file, verifier.findings)
    repeated = verifier.rerun([copies[0] for copies in by_key.values()], rerun, tell)
    for key, copies in by_key.items():
        verifier.note_the_rest(copies, key in repeated)
    return verifier.findings


class Verifier:
    def __init__(self, finder: Finder, extrapolate: bool = False) -> None:
        self.findings = Findings()
        self._finder = finder
        self._extrapolate = extrapolate
        self._verdicts: dict[tuple[object, ...], list[str]] = {}

    def check(self, run: Run) -> None:
        """Check one run against itself, its task and its model."""
        checked = self.findings.checked
        with self.findings.about(name_run(run)) as problems:
            if run["protocol"] > PROTOCOL:
                raise UncheckedError(f"runs of protocol {run['protocol']}, since this release has {PROTOCOL}")
            problems += labels.check_labels(run)
            problems += claims.check_scores(run)
            problems += costs.check_budget(run)
            problems += _check_record(run)
            checked["runs, against their own errors, costs and settings"] += 1
            model = self._open_model(run, problems)
            try:
                task = self._finder.find_task(run)
            except InputError as error:
                if self._should_be_here(run):
                    problems.append(
                        f"its task is not the {run['task']!r} here. If it is yours, give it with --plugin"
                    )
                    return
                raise UncheckedError(f"runs whose task is not here. {error}".removesuffix(".")) from error
            checked["tasks of runs, by the examples that they draw"] += 1
            problems += claims.check_against_task(run, task)
            if model:
                problems += self._rescore(run, model, task)

    def _should_be_here(self, run: Run) -> bool:
        """Whether the run bears the name of an installed task, and says nothing of another source."""
        is_installed = run["task"] in self._finder.registry.names("task")
        return is_installed and not run["task_source"] and not upgrade.predates_built_in(run)

    def _open_model(self, run: Run, problems: list[str]) -> Model | None:
        """Open the run's model, if it has one, and check all about it that takes no task."""
        if not run["model"]:
            return None
        if problem := find_model_problem(run):
            problems.append(f"its model {problem}")
            return None
        path = Path(run["model"]).absolute()
        try:
            model = self._finder.registry.model(path)
        except InputError as error:
            cause = str(error).removeprefix(f"{path}: ")
            self.findings.unchecked[f"models that cannot be run here: {cause}"].append(name_run(run))
            return None
        problems += labels.check_model_labels(run, model)
        if model.source:
            self.findings.checked["models, against their source code"] += 1
            if not source_agrees(model):
                problems.append("its model does not do what its source code says")
        return model

    def _rescore(self, run: Run, model: Model, task: Task) -> list[str]:
        # The validation sets follow from the seed, but say nothing more of a model that is right.
        seed = None if run["solved"] and not any(run["validation"][:2]) else run["seed"]
        case = (*(as_text(run[name]) for name in _SCORED), seed, run["model_hash"] or run["model"])
        if case not in self._verdicts:
            extrapolate = self._extrapolate and bool(run["extrapolation_examples"])
            self._verdicts[case] = list(rescore(run, model, task, self._finder.registry, extrapolate))
        self.findings.checked["models, scored again"] += 1
        return self._verdicts[case]

    def compare(self, copies: list[Run]) -> None:
        """A run that was made twice may end differently. One record that was copied cannot."""
        originals: dict[tuple[object, ...], Run] = {}
        for run in copies:
            first = originals.setdefault(tuple(run[name] for name in _TIMING), run)
            if any(run[name] != first[name] for name in (*_OUTCOME, "cpu_seconds", "found_seconds")):
                self.findings.fail(
                    name_run(first), [f"its scores or seconds differ from its copy's in {run['file']}"]
                )

    def rerun(self, runs: list[Run], count: int, tell: Callable[[str], None]) -> set[str]:
        """Repeat up to `count` of the runs, and return the keys of those."""
        repeated: set[str] = set()
        for run in reruns.order_reruns(runs):
            if len(repeated) == count:
                break
            try:
                task = self._finder.find_task(run)
            except InputError:
                continue  # That has been said already.
            with self.findings.about(name_run(run)) as problems:
                tell(f"Rerun {len(repeated) + 1:,} of {count:,}: {run['task']}, {run['method']}")
                contradictions, cost = reruns.rerun(run, task, self._finder.registry)
                problems += contradictions
                repeated.add(run["key"])
                self.findings.checked["runs, repeated from their seeds"] += 1
                self.findings.reruns.append(
                    f"{name_run(run)}: {'differs' if problems else 'the same'}; {cost}"
                )
        if len(repeated) < count:
            self.findings.reruns.append(f"Only {len(repeated):,} of the {count:,} asked for could be.")
        return repeated

    def note_the_rest(self, copies: list[Run], repeated: bool) -> None:
        """List what no check has borne out."""
        run = copies[0]
        external = run["method"] == EXTERNAL
        unconfirmed = run["solved_error"] is not None and not any(copy["model"] for copy in copies)
        extrapolated = any(copy["model"] and copy["extrapolation_examples"] for copy in copies)
        reasons = {
            "runs with no model here, whose scores only a rerun can confirm (--rerun K)": (
                unconfirmed and not repeated and not external
            ),
            "scores of outside predictors or models that are not here": unconfirmed and external,
            "runs with stated seconds, which were not measured": external and run["cpu_seconds"],
            "models' fuzzy errors past the training sizes (--extrapolate)": extrapolated
            and not self._extrapolate,
            "runs that were not repeated, for how their model was found and in what time": (
                not external and not repeated
            ),
        }
        for reason, applies in reasons.items():
            if applies:
                self.findings.unchecked[reason].append(name_run(run))


def _check_record(run: Run) -> Iterator[str]:
    stored = read_record(Path(run["source"])) if run["source"] else None
    if isinstance(stored, StoredRecord):
        yield from costs.check_history(stored.record)
        if key_in_name(stored.path) not in (None, run["key"]):
            yield "its file is named for another run"
