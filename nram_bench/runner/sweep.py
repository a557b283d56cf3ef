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
from nram_bench.runner.callbacks import Callback, OnProgress, Status, call_back
from nram_bench.runner.caps import grace_seconds
from nram_bench.runner.cluster import Cluster, connect
from nram_bench.runner.edits import follow_edits
from nram_bench.runner.jobs import Checkpoint, Finished, Job, News, work
from nram_bench.runner.plan import Run, Series
from nram_bench.runner.process import Workers
from nram_bench.runner.progress_bars import ProgressBars
from nram_bench.runner.shipping import pack
from nram_bench.runner.single import Result
from nram_bench.runner.supervisor import supervise
from nram_bench.storage.data_files import find_changes
from nram_bench.storage.record_files import StoredRecord
from nram_bench.storage.records import Progress, Record
from nram_bench.storage.store import Store, model_bytes, save_run

CHECKPOINT_SECONDS = 2.0
# A Dask worker shares no disk with the sweep, so a run goes out in slices, and each brings a checkpoint back.
SLICE_SECONDS = 10.0
_WAIT_SECONDS = 0.2
_MOST_LOSSES = 10


class Sweep:
    """Some runs, and the folder that they are stored in, if any."""

    def __init__(self, runs: list[Run], out: Path | None, *, retry_failed: bool, keep_models: bool) -> None:
        self._runs = runs
        self._retry_failed = retry_failed
        self._keep_models = keep_models
        self._store = None if out is None else Store(out)
        self._results: dict[str, Result] = {}
        self._running: dict[Run, StoredRecord | None] = {}  # Each with the record that it is to replace.
        self._calls: dict[Any, tuple[Run, Progress]] = {}  # By future.
        self._packages: dict[Series, bytes] = {}
        self._inbox: queue.SimpleQueue[tuple[Run, News] | None] = queue.SimpleQueue()
        self._losses: Counter[str] = Counter()
        self._workers = Workers()
        self._cluster: Cluster | None = None

    def finish(
        self,
        jobs: int | None,
        client: Any,
        progress: bool,
        callback: Callback | None = None,
        on_progress: OnProgress | None = None,
    ) -> list[Result]:
        """Do the runs in `jobs` workers, on a Dask cluster, or with neither in this process."""
        self._jobs = jobs
        self._callback = callback
        self._on_progress = on_progress
        self._is_remote = client is not None
        if self._store:
            self._runs = follow_edits(self._runs, self._store, may_be_remote=self._is_remote)
        pending = [run for run in self._runs if not self._adopt(run, self._find(run))]
        if callback is not None and self._results:
            stored = f"{len(self._results):,} of {len(self._runs):,} runs are stored already"
            warn(f"{stored}, so the callback will not see them. To repeat them, use another folder.")
        with contextlib.ExitStack() as stack:
            self._bars = ProgressBars(len(self._runs), len(self._results), quiet=not progress)
            stack.callback(self._bars.close)
            if self._store:
                stack.callback(self._store.close)
            self._threads = stack.enter_context(ThreadPoolExecutor(jobs))
            stack.callback(self._workers.close)
            if jobs or self._is_remote:
                for series in {run.series for run in pending}:
                    package = pack(series.setup, given_backend=series.given_backend, remote=self._is_remote)
                    self._packages[series] = package
            if pending and self._is_remote:
                if isinstance(client, str):
                    client = stack.enter_context(connect(client))
                self._cluster = Cluster(client)
                stack.callback(self._release_calls)
            self._drive(deque(pending))
        return [self._results[run.key] for run in self._runs]

    def _drive(self, pending: deque[Run]) -> None:
        elsewhere: list[Run] = []  # Another sweep has them, and may yet die.
        next_look = 0.0
        while pending or elsewhere or self._running:
            if elsewhere and not pending and time.monotonic() >= next_look:
                if not next_look:
                    warn(f"Another sweep is doing {len(elsewhere):,} of the runs. Waiting for it.")
                pending.extend(elsewhere)
                elsewhere.clear()
                next_look = time.monotonic() + _WAIT_SECONDS
            capacity = self._cluster.capacity() if self._cluster else self._jobs or 1
            if not pending or len(self._calls) >= capacity:
                self._wait()
                continue
            run = pending.popleft()
            if self._store and not self._store.claim(run.key):
                elsewhere.append(run)
            else:
                self._start(run)

    def _start(self, run: Run) -> None:
        earlier = self._find(run)  # Another sweep may have finished it since the first look.
        if self._adopt(run, earlier):
            self._end(run)
            return
        self._running[run] = earlier
        self._bars.start(run)
        self._submit(run, self._resume(run, earlier))

    def _resume(self, run: Run, earlier: StoredRecord | None) -> Progress:
        """Return how far the run has come already."""
        if earlier and (model := model_bytes(earlier)):
            return Progress.of_record(earlier.record, model)  # Only its scoring is left.
        progress = self._store.checkpoint(run.key) if self._store else Progress()
        is_stale = find_changes(progress.files, run.series.setup.recipe.method, may_be_remote=self._is_remote)
        return Progress() if is_stale else progress

    def _submit(self, run: Run, progress: Progress) -> None:
        setup = run.series.setup
        labels = run.series.labels | {"key": run.key, "seed": run.seed}
        job = Job(labels, run.extrapolate, progress, SLICE_SECONDS if self._cluster else CHECKPOINT_SECONDS)
        if not self._cluster and not self._jobs:
            receive = functools.partial(self._receive, run)
            receive(work(setup, job, receive, self._callback))
            return
        package = self._packages[run.series]
        call = functools.partial(supervise, package, job, setup.backend.threads, grace_seconds(setup.recipe))
        if self._cluster:
            future = self._cluster.submit(call)
        else:
            future = self._threads.submit(call, self._workers, lambda news: self._inbox.put((run, news)))
        self._calls[future] = run, progress
        future.add_done_callback(lambda _: self._inbox.put(None))

    def _wait(self) -> None:
        """Pass on what news there is, once there is some or a moment has passed."""
        try:
            message = self._inbox.get(timeout=_WAIT_SECONDS)
        except queue.Empty:
            message = None
        if message:
            self._receive(*message)
            return
        for future in [future for future in self._calls if future.done()]:
            self._collect(future)

    def _collect(self, future: Any) -> None:
        """Take a call's result. Its run goes out again if that was a checkpoint, or was lost."""
        run, progress = self._calls.pop(future)
        news = self._cluster.result(future) if self._cluster else future.result()
        if news is None:
            self._losses[run.key] += 1
            if self._losses[run.key] >= _MOST_LOSSES:
                raise SetupError(f"Dask's workers keep dying under {run}. Mend that, and run this again.")
        else:
            self._receive(run, news)
        if run in self._running:
            self._submit(run, progress if news is None else news.progress)

    def _release_calls(self) -> None:
        for future in self._calls:
            future.release()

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
        if record.status == "failed" and self._retry_failed:
            return False
        was_extrapolated = record.errors.extrapolation_examples or "extrapolation" in record.notes
        if run.extrapolate and record.model and not was_extrapolated:
            return False
        self._note_result(run, record, model_bytes(stored) if self._keep_models else None)
        return True

    def _receive(self, run: Run, news: News) -> None:
        if run not in self._running:  # A run's result can arrive before its last news.
            return
        if isinstance(news, Status):
            self._bars.advance(run, news)
            if self._on_progress:
                call_back(self._on_progress, news)
        elif isinstance(news, Checkpoint) and self._store:
            self._store.save_checkpoint(run.key, news.progress)
        elif isinstance(news, Finished):
            self._keep(run, news.record, news.model)

    def _keep(self, run: Run, record: Record, model: bytes | None) -> None:
        earlier = self._running.pop(run)
        is_rescored = earlier is not None and earlier.record.status == "finished"
        if earlier and is_rescored and (trouble := _find_new_trouble(earlier.record, record)):
            warn(f"{run} keeps its record, since extrapolating failed: {trouble}")
            record = earlier.record
            model = model_bytes(earlier)
        elif earlier and earlier.record.key == record.key:
            if is_rescored:  # Its costs were measured where it was trained.
                record.provenance = earlier.record.provenance
                record.compile_seconds = earlier.record.compile_seconds
            save_run(earlier.path, record, model)
        elif self._store:
            save_run(self._path(self._store, run, record.key), record, model)
        self._note_result(run, record, model)
        self._end(run)

    def _note_result(self, run: Run, record: Record, model: bytes | None) -> None:
        opened = Registry(run.series.setup.plugins).model(model) if model and self._keep_models else None
        self._results[run.key] = Result(record, opened)

    def _end(self, run: Run) -> None:
        if self._store:
            self._store.release(run.key)
        self._bars.finish(run, self._results[run.key].record)


def _find_new_trouble(earlier: Record, later: Record) -> str | None:
    """Say what went wrong in a second test of the same model, if anything did."""
    for name, note in later.notes.items():
        if name != "extrapolation" and note != earlier.notes.get(name):
            return note
    return later.reason
