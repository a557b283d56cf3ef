"""Sees a job through a worker, and kills one that its own watchdog cannot stop, as in compiled code."""

import contextlib
import signal
import threading

import psutil

from nram_bench import limits
from nram_bench.errors import SetupError
from nram_bench.evaluation.scores import NOT_ENDED
from nram_bench.runner.attempts import require_fair_share
from nram_bench.runner.clock import NO_LIMIT, Limit, Stage
from nram_bench.runner.jobs import Allowance, Checkpoint, Finished, Job, News, Send, Snapshot, finish, work
from nram_bench.runner.process import Worker, WorkerDiedError, Workers, tell
from nram_bench.runner.shipping import unpack
from nram_bench.runner.tree import ProcessTree, Usage
from nram_bench.storage.records import Attempt, Progress

# Beyond the watchdog's grace. Waiting costs nobody a processor, and cleaning up after a wait may be slow.
_EXTRA_CPU_SECONDS = 1.0
_EXTRA_WALL_SECONDS = 5.0
_MOST_DEATHS = 3
_FROM_OUTSIDE = ("SIGKILL", "SIGTERM", "SIGHUP", "SIGBUS", "SIGXCPU", "SIGXFSZ")
_DASK_WORKERS = Workers()  # In a Dask worker, which has no memory limit, clock or crash in common with these.


def supervise(
    package: bytes,
    job: Job,
    threads: int,
    grace: float,
    workers: Workers = _DASK_WORKERS,
    send: Send | None = None,
) -> News:
    """See a job through a worker and its successors. With no `send`, it returns at the first checkpoint."""
    deaths = 0
    started = False
    while True:
        worker = workers.own(threads)
        watch = _Watch(worker, job.progress, grace, send)
        try:
            news, left_threads = worker.call(
                _work_here, package, job, send is None, listen=watch.listen, is_overdue=watch.is_overdue
            )
            if left_threads:  # They would go on at the next run's cost.
                worker.stop()
            return news
        except WorkerDiedError as error:
            death = error
        started = started or watch.has_heard
        is_testing = watch.latest.scores is not None
        if death.overdue and (is_testing or (job.progress.learnt and not job.progress.offer)):
            job = job._replace(progress=watch.end_test())
            break
        if death.overdue:  # The next worker validates the offer and scores the best.
            job = job._replace(progress=watch.end_learning(job.labels["recipe"]["budget"]["wall_seconds"]))
            continue
        deaths += 1
        if deaths == _MOST_DEATHS:
            job = job._replace(progress=_give_up(watch, death, started))
            break
        job = job._replace(progress=watch.latest if is_testing else watch.resumable)
    return workers.own(threads).call(_finish_here, package, job)


class _Watch:
    """What is known of one worker's run."""

    def __init__(self, worker: Worker, progress: Progress, grace: float, send: Send | None) -> None:
        self.latest = progress
        self.resumable = progress
        self.has_heard = False
        self._pid = worker.process.pid
        self._grace = grace
        self._send = send
        self._allowance = Allowance(Stage.OUTSIDE, NO_LIMIT, 0.0, 0.0)
        self._tree: ProcessTree | None = None
        self._since: Usage | None = None  # The first reading under the present allowance.
        self._used = Usage()

    def listen(self, news: News | None) -> None:
        self.has_heard = True
        if isinstance(news, Allowance):
            self._allowance = news
            self._since = None
            self._used = Usage()
            return
        if isinstance(news, Snapshot | Checkpoint):
            self.latest = news.progress
        if isinstance(news, Checkpoint):
            self.resumable = news.progress
        if self._send and news and not isinstance(news, Snapshot):
            self._send(news)

    def is_overdue(self) -> bool:
        left = self._allowance.left.plus(self._grace)
        if left == NO_LIMIT:
            return False
        with contextlib.suppress(psutil.Error):  # The worker has died, which its pipe will tell.
            self._tree = self._tree or ProcessTree(self._pid)
            reading = self._tree.read(scan=self._since is None)
            self._since = self._since or reading
            self._used = reading - self._since
        # A watchdog on a loaded computer is slow to act, so time in the queue gives it longer.
        wall = left.wall + _EXTRA_WALL_SECONDS + min(self._used.queued, 10 * _EXTRA_WALL_SECONDS)
        return Limit(left.cpu + _EXTRA_CPU_SECONDS, wall, left.waited + _EXTRA_WALL_SECONDS).is_passed(
            self._used
        )

    def end_learning(self, given_wall_seconds: float) -> Progress:
        """Return the run as it stood when it was killed, with the time that it had really used."""
        progress, allowance = self.latest, self._allowance
        used = self._used if allowance.stage is Stage.LEARNING else Usage()
        # An attempt is marked as failed until it ends. The killed one may not have been reported yet.
        if not progress.learnt and (not progress.attempts or progress.attempts[-1].outcome != "failed"):
            progress.attempts.append(Attempt(outcome="failed"))
        last = progress.attempts[-1]
        if last.outcome == "failed":
            last.outcome = "target" if progress.has_passed else "budget"
        last.cpu_seconds += max(0.0, allowance.cpu_seconds + used.cpu - progress.total("cpu_seconds"))
        last.seconds += max(0.0, allowance.seconds + used.wall - progress.total("seconds"))
        progress.waited_seconds += used.waited
        if allowance.stage is not Stage.LEARNING:
            progress.compile_seconds += self._used.wall
            ended_by = "compile_seconds"
        elif used.cpu >= allowance.left.cpu:
            ended_by = "seconds"
        else:
            require_fair_share(given_wall_seconds, used)
            ended_by = "wall_seconds"
        if not progress.learnt and not progress.has_passed:
            progress.ended_by = ended_by
        progress.learnt = True
        return progress

    def end_test(self) -> Progress:
        """Return the run with the scores that were settled when its test was killed."""
        self.latest.test_seconds += self._used.wall
        return self.latest


def _give_up(watch: _Watch, death: WorkerDiedError, started: bool) -> Progress:
    """Return what to record of a run whose workers keep dying, unless the computer is at fault."""
    # Libraries abort for want of address space.
    names = [*_FROM_OUTSIDE, "SIGABRT"] if limits.address_space_is_limited() else _FROM_OUTSIDE
    is_from_outside = -death.status in [getattr(signal, name, None) for name in names]
    scores = watch.latest.scores
    if scores is not None:  # It dies in the final test, which must not cost the model.
        for name in [name for name, note in scores.notes.items() if note == NOT_ENDED]:
            scores.notes[name] = f"the process of its test {death}"
            if is_from_outside and name in ("fit", "solved", "robust"):
                setattr(scores, name, None)
        if scores.robust is None:
            scores.clean = None
        return watch.latest
    if not started or is_from_outside:
        trouble = "keeps dying" if started else "cannot start"
        raise SetupError(f"A worker {trouble}: it {death}. Check that there is memory for every job.")
    # It counts what was spent up to the last checkpoint.
    watch.resumable.failure = f"Its worker died {_MOST_DEATHS} times. The last {death}."
    return watch.resumable


class _Paused(BaseException):
    """Carries a checkpoint out of a run. It is no Exception, which would count as the run's failure."""


def _work_here(package: bytes, job: Job, pauses: bool) -> tuple[News, bool]:
    """Do a job in a worker. Return its last news, and whether a plug-in has left threads behind."""

    def send(news: News) -> None:
        if pauses and isinstance(news, Checkpoint):
            raise _Paused(news)
        tell(news)

    setup = unpack(package)
    tell(None)
    threads = set(threading.enumerate())
    news: News
    try:
        news = work(setup, job, send, in_worker=True)
    except _Paused as paused:
        (news,) = paused.args
    return news, bool(setup.own_parts() and set(threading.enumerate()) - threads)


def _finish_here(package: bytes, job: Job) -> Finished:
    return finish(unpack(package), job)
