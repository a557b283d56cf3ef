"""One run as a job. It stores nothing itself, but sends its news to the sweep."""

import contextlib
import math
import time
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from nram_bench.method import Candidate
from nram_bench.reads import noting_reads
from nram_bench.runner.attempts import Learner, Observer
from nram_bench.runner.callbacks import Callback, Status, asks_to_stop
from nram_bench.runner.clock import NO_LIMIT, Limit, Span, Stage
from nram_bench.runner.setup import Setup
from nram_bench.runner.single import execute, make_record
from nram_bench.sources import importable_by_children
from nram_bench.storage.data_files import DataFiles
from nram_bench.storage.records import Progress, Record

_STATUS_SECONDS = 0.25
_SNAPSHOT_SECONDS = 1.0
_STAGE_NAMES: dict[Stage, Literal["compiling", "learning", "testing"]] = {
    Stage.PREPARING: "compiling",
    Stage.COMPILING: "compiling",
    Stage.LEARNING: "learning",
    Stage.TESTING: "testing",
}


class Job(NamedTuple):
    labels: dict[str, Any]  # The fields of its record that are known beforehand.
    extrapolate: bool
    progress: Progress
    checkpoint_seconds: float


class Checkpoint(NamedTuple):
    """The run between two attempts, from where it can be resumed."""

    progress: Progress


class Snapshot(NamedTuple):
    """The run at any moment, from where it can be scored if its worker has to be killed."""

    progress: Progress


class Allowance(NamedTuple):
    """What a worker is doing, and how much longer that may take."""

    stage: Stage
    left: Limit
    cpu_seconds: float  # The run's, so far.
    seconds: float


class Finished(NamedTuple):
    record: Record
    model: bytes | None


News = Status | Checkpoint | Snapshot | Allowance | Finished
Send = Callable[[News], None]


def work(
    setup: Setup, job: Job, send: Send, callback: Callback | None = None, *, in_worker: bool = False
) -> Finished:
    """Do a job in this process."""
    seed = job.labels["seed"]
    with contextlib.ExitStack() as stack:
        files = None
        if parts := setup.own_parts():
            stack.enter_context(importable_by_children(part.__module__ for part in parts))
            reads = stack.enter_context(noting_reads())
            files = DataFiles(setup.recipe.method, parts, setup.recipe.tables, reads)
        reporter = _Reporter(job, send, callback, files, in_worker)
        execute(setup, seed, job.progress, reporter, extrapolate=job.extrapolate, in_worker=in_worker)
        reporter.note_files()
    return finish(setup, job)


def finish(setup: Setup, job: Job) -> Finished:
    """Make a job's record from its progress as that stands."""
    record = make_record(setup, job.progress, job.labels)
    best = job.progress.best
    return Finished(record, best.model if best and record.model_hash else None)


class _Timer:
    def __init__(self, seconds: float, *, due_at_once: bool = False) -> None:
        self._seconds = seconds
        self._last = -math.inf if due_at_once else time.monotonic()

    def take_turn(self) -> bool:
        """Whether it is due. If so, it starts again."""
        now = time.monotonic()
        if now - self._last < self._seconds:
            return False
        self._last = now
        return True


class _Reporter(Observer):
    """Turns a run's events into news, no more often than is worth the run's time."""

    def __init__(
        self, job: Job, send: Send, callback: Callback | None, files: DataFiles | None, in_worker: bool
    ) -> None:
        self._job = job
        self._send = send
        self._callback = callback
        self._files = files
        self._in_worker = in_worker
        self._status_timer = _Timer(_STATUS_SECONDS, due_at_once=True)
        self._snapshot_timer = _Timer(_SNAPSHOT_SECONDS)
        self._checkpoint_timer = _Timer(job.checkpoint_seconds)
        self._earlier_cpu = job.progress.total("cpu_seconds")
        self._earlier_wall = job.progress.total("seconds")

    def note_files(self) -> None:
        """Bring the run's list of data files up to date."""
        if self._files:
            self._job.progress.files = self._job.progress.files | self._files.fingerprints()

    def on_span(self, learner: Learner, span: Span) -> None:
        if self._files:
            self._files.reads.paused = span.stage in (Stage.COMPILING, Stage.OUTSIDE)
        if self._in_worker:
            clock = learner.clock
            learning = clock.spent(Stage.LEARNING)
            spent = learning if span.stage is Stage.LEARNING else clock.spent(span.stage)
            left = span.limit if span.limit is NO_LIMIT else span.limit.less(spent)
            cpu_seconds = self._earlier_cpu + learning.cpu
            self._send(Allowance(span.stage, left, cpu_seconds, self._earlier_wall + learning.wall))
        if span.stage is Stage.TESTING or self._status_timer.take_turn():
            self._send_status(learner)

    def on_change(self, learner: Learner, urgent: bool) -> None:
        if self._in_worker and (urgent or self._snapshot_timer.take_turn()):
            self.note_files()
            self._send(Snapshot(learner.progress))
        if self._status_timer.take_turn():
            self._send_status(learner)

    def on_validation(
        self,
        learner: Learner,
        candidate: Candidate | str,
        errors: list[float],
        loss: float | None,
        best: bool,
    ) -> bool:
        if self._callback is None:
            return False
        counters = learner.counters
        with learner.clock.standing_aside(Stage.OUTSIDE):
            learner.book_time()
            names = ("attempts", "updates", "examples", "candidates", "validations", "cpu_seconds")
            state = {name: counters.total(name) for name in names}
            state |= {"counters": counters.own_totals(), "level": counters.level}
            state |= {"loss": loss, "errors": errors, "best": best}
            return asks_to_stop(self._callback, self._job.labels, candidate, state)

    def on_attempt(self, learner: Learner) -> None:
        if learner.progress.can_resume and self._checkpoint_timer.take_turn():
            self.note_files()
            self._send(Checkpoint(learner.progress))

    def _send_status(self, learner: Learner) -> None:
        stage = _STAGE_NAMES.get(learner.clock.span.stage)
        if stage is None:
            return
        progress, spent = learner.progress, learner.host.spent()
        status = Status(
            key=self._job.labels["key"],
            stage=stage,
            cpu_seconds=spent.seconds,
            share_spent=learner.share_spent(),
            attempts=spent.attempts,
            candidates=spent.candidates,
            best_error=learner.host.best.errors[0] if progress.best else None,
            offered_cost=progress.offer_cost if progress.offer else None,
        )
        self._send(status)
