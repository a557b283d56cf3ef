"""A sweep: hands out each unfinished run, and stores what comes back."""

import contextlib
import functools
import queue
import time
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from nram_bench.errors import SetupError, warn
from nram_bench.registry import Registry
from nram_bench.runner.callbacks import Callback
from nram_bench.runner.cluster import Cluster, connect
from nram_bench.runner.jobs import Advanced, Checkpointed, Job, News, supervise, work
from nram_bench.runner.plan import Run
from nram_bench.runner.process import Workers
from nram_bench.runner.shipping import pack
from nram_bench.runner.single import Result
from nram_bench.runner.watchers import Watcher
from nram_bench.storage.record_files import StoredRecord
from nram_bench.storage.records import Progress, Record
from nram_bench.storage.store import Store, model_bytes, save_run

CHECKPOINT_SECONDS = 2.0
# A Dask worker shares no disk with the sweep, so a run goes out in slices, and each brings a checkpoint back.
SLICE_SECONDS = 10.0
_WAIT_SECONDS = 0.2
_MOST_LOSSES = 10


class Sweep:
    def __init__(self, runs: list[Run], out: Path | None, *, retry_failed: bool, keep_models: bool) -> None:
        self._runs, self._retry_failed, self._keep_models = runs, retry_failed, keep_models
        self._store = None if out is None else Store(out)
        self._results: dict[str, Result] = {}
        self._earlier: dict[Run, StoredRecord | None] = {}  # For each run in progress, what it is to replace.
        self._calls: dict[Any, tuple[Run, Progress]] = {}  # By future.
        self._inbox: queue.SimpleQueue[tuple[Run, News] | None] = queue.SimpleQueue()
        self._losses: Counter[str] = Counter()
        self._cluster: Cluster | None = None

    def finish(
        self, jobs: int | None, client: Any, progress: bool, callback: Callback | None = None
    ) -> list[Result]:
        """In `jobs` workers, on a Dask cluster, or with neither in this process, where a callback can be."""
        pending = [run for run in self._runs if not self._adopt(run, self._find(run))]
        if callback is not None and self._results:
            stored = f"{len(self._results):,} of {len(self._runs):,} runs are stored already"
            warn(f"{stored}, so the callback will not see them. To repeat them, use another folder.")
        with contextlib.ExitStack() as stack:
            self._watcher = Watcher(len(self._runs), len(self._results), quiet=not progress)
            stack.callback(self._watcher.close)
            if self._store:
                stack.callback(self._store.close)
            self._jobs, self._workers, self._callback = jobs, Workers(), callback
            self._threads = stack.enter_context(ThreadPoolExecutor(jobs))
            stack.callback(self._workers.close)
            if pending and (jobs or client is not None):
                self._packages = {series: pack(series) for series in {run.series for run in pending}}
            if pending and client is not None:
                client = stack.enter_context(connect(client)) if isinstance(client, str) else client
                self._cluster = Cluster(client)
                stack.callback(lambda: [future.release() for future in self._calls])
            self._drive(deque(pending))
        return [self._results[run.key] for run in self._runs]

    def _drive(self, pending: deque[Run]) -> None:
        elsewhere: list[Run] = []  # Another sweep has them, and may yet die.
        next_look = 0.0
        while pending or elsewhere or self._earlier:
            if elsewhere and not pending and time.monotonic() >= next_look:
                if not next_look:
                    warn(f"Another sweep is doing {len(elsewhere):,} of the runs. Waiting for it.")
                pending, elsewhere, next_look = deque(elsewhere), [], time.monotonic() + _WAIT_SECONDS
            capacity = self._cluster.capacity() if self._cluster else self._jobs or 1
            if not pending or len(self._calls) >= capacity:
                self._wait()
            elif not self._start(run := pending.popleft()):
                elsewhere.append(run)

    def _start(self, run: Run) -> bool:
        if self._store and not self._store.claim(run.key):
            return False
        earlier = self._find(run)  # Another sweep may have finished it since the first look.
        if self._adopt(run, earlier):
            self._end(run)
            return True
        progress = self._store.checkpoint(run.key) if self._store else Progress()
        if earlier and (model := model_bytes(earlier)):  # Only its scoring is left.
            found = earlier.record.model_dump(include={"found_validations", "found_seconds"})
            found |= {"attempts": earlier.record.history, "path": earlier.record.provenance.path}
            progress = Progress(model=model, learnt=True, **found)
        self._earlier[run] = earlier
        self._watcher.start(run)
        self._submit(run, progress)
        return True

    def _submit(self, run: Run, progress: Progress) -> None:
        setup, labels = run.series.setup, run.series.labels | {"key": run.key, "seed": run.seed}
        job = Job(labels, run.extrapolate, progress, SLICE_SECONDS if self._cluster else CHECKPOINT_SECONDS)
        if not self._cluster and not self._jobs:
            return self._receive(run, work(setup, job, functools.partial(self._receive, run), self._callback))
        call = functools.partial(supervise, self._packages[run.series], job, setup.backend.threads)
        if self._cluster:
            future = self._cluster.submit(call)
        else:
            future = self._threads.submit(call, self._workers, lambda news: self._inbox.put((run, news)))
        self._calls[future] = run, progress
        future.add_done_callback(lambda _: self._inbox.put(None))

    def _wait(self) -> None:
        """Pass on what news there is, once there is some or a moment has passed."""
        with contextlib.suppress(queue.Empty):
            if message := self._inbox.get(timeout=_WAIT_SECONDS):
                return self._receive(*message)
        for future in [future for future in self._calls if future.done()]:
            run, progress = self._calls.pop(future)
            if news := self._cluster.result(future) if self._cluster else future.result():
                self._receive(run, news)
            self._losses[run.key] += news is None
            if self._losses[run.key] >= _MOST_LOSSES:
                raise SetupError(f"Dask's workers keep dying under {run}. Mend that, and run this again.")
            if run in self._earlier:
                self._submit(run, news.progress if news else progress)

    def _path(self, store: Store, run: Run, key: str) -> Path:
        labels = run.series.labels
        return store.path_for(labels["task"], labels["recipe"]["name"], labels["backend"], key)

    def _find(self, run: Run) -> StoredRecord | None:
        return self._store.find(run.key, self._path(self._store, run, run.key)) if self._store else None

    def _adopt(self, run: Run, stored: StoredRecord | None) -> bool:
        """Take a stored record as the run's result, if it leaves nothing to do."""
        if stored is None:
            return False
        record = stored.record
        lacks_extrapolation = run.extrapolate and record.model and not record.errors.extrapolation_examples
        if self._retry_failed if record.status == "failed" else lacks_extrapolation:
            return False
        self._note(run, record, model_bytes(stored) if self._keep_models else None)
        return True

    def _receive(self, run: Run, news: News) -> None:
        if run not in self._earlier:  # Its end has overtaken this.
            return
        if isinstance(news, Advanced):
            self._watcher.advance(run, *news)
        elif not isinstance(news, Checkpointed):
            self._keep(run, *news)
        elif self._store:
            self._store.save_checkpoint(run.key, news.progress)

    def _keep(self, run: Run, record: Record, model: bytes | None) -> None:
        earlier = self._earlier.pop(run)
        if earlier and (earlier.record.status, record.status) == ("finished", "failed"):
            warn(f"{run} keeps its record, since extrapolating failed. {record.reason}")
            record, model = earlier.record, model_bytes(earlier)
        elif self._store:
            same = earlier and earlier.record.key == record.key and earlier.path
            save_run(same or self._path(self._store, run, record.key), record, model)
        self._note(run, record, model)
        self._end(run)

    def _note(self, run: Run, record: Record, model: bytes | None) -> None:
        opened = Registry(run.series.setup.plugins).model(model) if model and self._keep_models else None
        self._results[run.key] = Result(record, opened)

    def _end(self, run: Run) -> None:
        if self._store:
            self._store.release(run.key)
        self._watcher.finish(run, self._results[run.key].record)
