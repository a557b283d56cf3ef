"""Every check, on everything that some paths hold."""

from collections.abc import Callable, Sequence
from pathlib import Path

from nram_bench.analysis.results import read
from nram_bench.errors import InputError
from nram_bench.evaluation.test_sets import PROTOCOL
from nram_bench.registry import Registry
from nram_bench.reports.models import task_of
from nram_bench.reports.rows import SCORES, Row, grouped, has_no_cost, is_external, unpacked, varies
from nram_bench.storage.record_files import StoredRecord, key_in_name, read_record
from nram_bench.task import Task
from nram_bench.verification import claims, reruns
from nram_bench.verification.findings import Findings, UncheckedError, named
from nram_bench.verification.rescoring import file_problem, rescored
from nram_bench.verification.tables import check_tables

_OUTCOME = ("status", *SCORES, "discrete_errors")
# Copies that agree in these get the same verdict on their model.
_SCORED = ("task", "task_key", "dtype", *_OUTCOME, "fit_error", "fuzzy_errors", "robust_errors", "validation")


def verify(
    paths: Sequence[Path],
    registry: Registry,
    rerun: int = 0,
    extrapolate: bool = False,
    tell: Callable[[str], None] = lambda text: None,
) -> Findings:
    found, verifier = read(paths), _Verifier(registry, extrapolate)
    findings = verifier.findings
    if not found.rows and not found.damaged:
        raise InputError("There are only timings there, which cannot be verified. Give a folder of runs.")
    for record in found.damaged:
        findings.fail(str(record.path), [f"it is damaged: {record.reason}"])
    for number, run in enumerate(found.rows, start=1):
        tell(f"Checking run {number:,} of {len(found.rows):,}")
        verifier.check(run)
    copies = list(grouped(found.rows, "key").values())
    for same in copies:
        verifier.compare(same)
    for file in sorted(found.csv_files):
        check_tables(file, findings)
    repeated = verifier.rerun([min(same, key=lambda run: not run["source"]) for same in copies], rerun, tell)
    for same in copies:
        verifier.note_the_rest(same, same[0]["key"] in repeated)
    return findings


class _Verifier:
    def __init__(self, registry: Registry, extrapolate: bool) -> None:
        self.findings, self._registry, self._extrapolate = Findings(), registry, extrapolate
        self._tasks: dict[tuple[str, str], Task | None] = {}
        self._verdicts: dict[tuple[object, ...], list[str]] = {}

    def check(self, run: Row) -> None:
        checked = self.findings.checked
        with self.findings.about(named(run)) as problems:
            problems += claims.in_row(run)
            if run["source"] and isinstance(stored := read_record(Path(run["source"])), StoredRecord):
                problems += claims.in_history(stored.record)
                if key_in_name(stored.path) not in (None, run["key"]):
                    problems.append("its file is named for another run")
            checked["runs, against their own errors, validation and costs"] += 1
            if damage := run["model"] and file_problem(run):
                problems.append(damage)
            if not (task := self._task(run)):
                if not run["task_key"] or run["task"] not in self._registry.names("task"):
                    raise UncheckedError(
                        "runs of a task that is not installed. Give it with --plugin FILE.py:NAME"
                    )
                problems.append(
                    f"its task is not the {run['task']!r} here. If it is yours, give it with --plugin"
                )
                return
            checked["tasks of runs, by the examples that they draw"] += bool(run["task_key"])
            problems += claims.against_task(run, task)
            if run["protocol"] > PROTOCOL:
                raise UncheckedError(f"scores under protocol {run['protocol']}, since this is {PROTOCOL}")
            if run["model"] and not damage:
                problems += self._rescored(run, task)

    def compare(self, copies: list[Row]) -> None:
        """A run that was made twice may end differently. One record that was copied cannot."""
        for same in grouped(copies, "finished").values():
            if varies(same, *_OUTCOME, "cpu_seconds", "found_seconds"):
                others = ", ".join(run["file"] for run in same[1:])
                self.findings.fail(
                    named(same[0]), [f"its scores or seconds differ from its copy's in {others}"]
                )

    def rerun(self, runs: list[Row], count: int, tell: Callable[[str], None]) -> set[str]:
        """The keys of those that were run again."""
        repeated: set[str] = set()
        for run in reruns.in_turn(runs):
            if len(repeated) < count and run["protocol"] == PROTOCOL and (task := self._task(run)):
                with self.findings.about(named(run)) as problems:
                    tell(f"Rerun {len(repeated) + 1:,} of {count:,}: {run['task']}, {run['method']}")
                    contradictions, cost = reruns.rerun(run, task, self._registry)
                    problems += contradictions
                    repeated.add(run["key"])
                    self.findings.checked["runs, repeated from their seeds"] += 1
                    verdict = "differs" if problems else "the same"
                    self.findings.reruns.append(f"{named(run)}: {verdict}; {cost}")
        if len(repeated) < count:
            self.findings.reruns.append(f"Only {len(repeated):,} of the {count:,} asked for could be.")
        return repeated

    def note_the_rest(self, copies: list[Row], repeated: bool) -> None:
        run, modelled = copies[0], any(copy["model"] for copy in copies)
        external, scored = is_external(run), run["solved_error"] is not None
        reasons = {
            "runs with no model here, whose scores only a rerun can confirm (--rerun K)": (
                scored and not modelled and not repeated and not external
            ),
            "scores of outside predictors or models that are not here": scored and not modelled and external,
            "runs with stated seconds, which were not measured": external and not has_no_cost(run),
            "runs whose task is known by its name alone": not run["task_key"],
            "models' fuzzy errors past the training sizes (--extrapolate)": (
                not self._extrapolate and any(c["model"] and c["extrapolation_examples"] for c in copies)
            ),
            "runs that were not repeated, for how their model was found and in what time": (
                not external and not repeated
            ),
        }
        for reason in filter(reasons.get, reasons):
            self.findings.unchecked[reason].append(named(run))

    def _task(self, run: Row) -> Task | None:
        if (known := (run["task"], run["task_key"])) not in self._tasks:
            try:
                self._tasks[known] = task_of(run, self._registry)
            except InputError:
                self._tasks[known] = None
        return self._tasks[known]

    def _rescored(self, run: Row, task: Task) -> list[str]:
        # The validation sets follow from the seed, but say nothing more of a model that is right.
        seed = None if run["solved"] and not any(unpacked(run, "validation")[:2]) else run["seed"]
        known = (*map(run.get, _SCORED), seed, is_external(run), run["model_hash"] or run["model"])
        if known not in self._verdicts:
            extrapolate = self._extrapolate and bool(run["extrapolation_examples"])
            self._verdicts[known] = list(rescored(run, task, self._registry, extrapolate))
        self.findings.checked["models, scored again"] += 1
        return self._verdicts[known]
