"""A run on its way through a worker. Workers store nothing: they send their news to the sweep."""

import functools
import math
import signal
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from nram_bench import limits
from nram_bench.errors import SetupError
from nram_bench.runner.attempts import Hooks, Learner
from nram_bench.runner.callbacks import Callback, asks_to_stop
from nram_bench.runner.process import WorkerDiedError, Workers, allow, tell
from nram_bench.runner.setup import Setup
from nram_bench.runner.shipping import unpack
from nram_bench.runner.single import execute, make_record
from nram_bench.sources import is_built_in
from nram_bench.storage.records import Attempt, Progress, Record

GRACE_SECONDS = 0.5  # Past its budget, before a method that never reads the clock is killed.
_NEWS_SECONDS = 0.2
_MOST_DEATHS = 3
_FROM_OUTSIDE = ("SIGKILL", "SIGTERM", "SIGHUP", "SIGBUS", "SIGXCPU", "SIGXFSZ")
_DASK_WORKERS = Workers()  # In a Dask worker, which has no memory limit, clock or crash in common with these.


class Job(NamedTuple):
    labels: dict[str, Any]  # The fields of its record that are known beforehand.
    extrapolate: bool
    progress: Progress
    checkpoint_seconds: float


class Advanced(NamedTuple):
    attempts: int
    share_spent: float


class Checkpointed(NamedTuple):
    progress: Progress
    can_resume: bool = True  # Otherwise it only saves the best candidate from a kill.


class Finished(NamedTuple):
    record: Record
    model: bytes | None


News = Advanced | Checkpointed | Finished
Send = Callable[[News], None]


def work(
    setup: Setup, job: Job, send: Send, callback: Callback | None = None, *, guarded: bool = False
) -> Finished:
    last_news, last_checkpoint, progress = -math.inf, time.monotonic(), job.progress
    guarded = guarded and "cpu_seconds" in setup.recipe.caps and not is_built_in(setup.recipe.method)

    def is_due(last: float, seconds: float) -> bool:
        # A long history takes long to send, and that time is the run's.
        return time.monotonic() - last >= seconds * (1 + len(progress.attempts) / 200)

    def on_validation(learner: Learner, improved: bool) -> None:
        nonlocal last_news
        due = is_due(last_news, _NEWS_SECONDS)
        if guarded and (improved or due):
            send(Checkpointed(progress, can_resume=False))
        if due:
            last_news = time.monotonic()
            send(Advanced(len(progress.attempts), learner.share_spent()))

    def on_attempt(learner: Learner) -> None:
        nonlocal last_checkpoint
        # A checkpoint belongs to the complete run, which must not inherit a stop.
        if is_due(last_checkpoint, job.checkpoint_seconds) and not (progress.predictor or progress.stopped):
            send(Checkpointed(progress))
            last_checkpoint = time.monotonic()

    def guard(seconds: float | None) -> None:
        if guarded:
            allow(None if seconds is None else max(0, seconds) + GRACE_SECONDS)

    hooks = Hooks(on_validation, on_attempt, guard)
    if callback is not None:
        hooks.asks_to_stop = functools.partial(asks_to_stop, callback, job.labels)
    fields = execute(setup, job.labels["seed"], progress, hooks, extrapolate=job.extrapolate)
    record = make_record(setup, progress, **job.labels, **fields)
    return Finished(record, progress.model if record.model_hash else None)


def supervise(
    package: bytes, job: Job, threads: int, workers: Workers = _DASK_WORKERS, send: Send | None = None
) -> News:
    """See a job through a worker and its successors. With no `send`, it returns at the first checkpoint."""
    latest, started = job.progress, False

    def listen(news: News | None) -> None:
        nonlocal job, latest, started
        started = True
        if isinstance(news, Checkpointed):
            latest, job = news.progress, job._replace(progress=news.progress) if news.can_resume else job
        if send and news and getattr(news, "can_resume", True):
            send(news)

    for _ in range(_MOST_DEATHS):
        try:
            return workers.own(threads).call(_work_here, package, job, send is None, listen=listen)
        except WorkerDiedError as error:
            death = error
        if death.overdue:
            job = job._replace(progress=_overrun(latest, job.labels["recipe"]["budget"]["seconds"]))
    # Libraries abort for want of address space.
    signals = [*_FROM_OUTSIDE, *["SIGABRT"] * limits.address_space_is_limited()]
    if not started or -death.status in [getattr(signal, name, None) for name in signals]:
        trouble = "keeps dying" if started else "cannot start"
        raise SetupError(f"A worker {trouble}: it {death}. Check that there is memory for every job.")
    reason = f"Its worker died {_MOST_DEATHS} times. The last {death}."
    return workers.own(threads).call(_failed, package, job, reason)


def _overrun(progress: Progress, budget: float) -> Progress:
    """The run as it stood when it was killed: the attempt in progress took all the time that was left."""
    if not progress.attempts or progress.attempts[-1].outcome != "failed":
        progress.attempts.append(Attempt())
    last, unbooked = progress.attempts[-1], budget + GRACE_SECONDS - progress.total("cpu_seconds")
    last.seconds, last.cpu_seconds = last.seconds + unbooked, last.cpu_seconds + unbooked
    last.outcome, progress.learnt = "budget", True
    return progress


class _Paused(BaseException):
    """Not an Exception, which would count as the run's failure."""


def _work_here(package: bytes, job: Job, pause: bool) -> News:
    def send(news: News) -> None:
        if pause and isinstance(news, Checkpointed) and news.can_resume:
            raise _Paused(news)
        tell(news)

    setup = unpack(package)
    tell(None)
    try:
        return work(setup, job, send, guarded=True)
    except _Paused as paused:
        return paused.args[0]


def _failed(package: bytes, job: Job, reason: str) -> Finished:
    """It counts what was spent up to the last checkpoint."""
    return Finished(make_record(unpack(package), job.progress, **job.labels, reason=reason), None)
