"""The backends side by side: they take turns, so that a noisy machine hits them alike."""

import contextlib
import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import psutil

from nram_bench import limits
from nram_bench.backend import Backend
from nram_bench.errors import InputError, one_line
from nram_bench.registry import NotInstalledError, Registry, split_mode
from nram_bench.runner.process import Worker, WorkerDiedError
from nram_bench.speed.operations import WrongResultError, operation_name
from nram_bench.speed.worker import Row, Session, in_session
from nram_bench.speed.workloads import Workload

_MOST_ROUNDS = 10_000
_MOST_UPDATES = 10**7
_TRAINING_BACKEND = "numba"  # One backend trains, so that all are timed on the same weights.
_MEMORY_SAMPLE_SECONDS = 0.001

Entrants = dict[str, Row]  # By "name:mode", the arguments of `Registry.backend`.
Notify = Callable[[str], None]


def choose_entrants(
    registry: Registry, names: list[str], device: str, threads: int, notify: Notify
) -> Entrants:
    """Choose each named backend in all its modes, unless the name has one. By default, all that can train."""
    chosen: list[tuple[str, type[Backend], str]] = []
    for name, named_mode in map(split_mode, names or registry.names("backend")):
        try:
            kind = registry.find("backend", name)
        except NotInstalledError as error:
            if names:
                raise
            notify(f"Left out: {error}")
            continue
        if names or "gradient" in kind.features:
            spelt = name if ":" in name else kind.name
            modes = [named_mode] if named_mode else kind.modes
            chosen += [(spelt, kind, mode) for mode in modes]

    # Backends that know only the CPU stay there, unless no other is left to take the device.
    movable = {kind for _, kind, _ in chosen if kind.check_device is not Backend.check_device}
    entrants = {}
    for name, kind, mode in chosen:
        options: Row = {"device": device if kind in movable or not movable else "cpu", "threads": threads}
        mode = kind(mode=mode, **options).mode
        entrants[f"{name}:{mode}"] = options | {"backend": name, "mode": mode}
    return entrants


def compare_backends(
    entrants: Entrants, workload: Workload, operation: str, rounds: int, updates: int, notify: Notify
) -> list[Row]:
    """Time one operation at random weights and, where they matter to it, after some updates of training.

    The fastest row comes first. A backend that fails has none, and `notify` is told why.
    """
    operation = operation_name(operation, workload)
    limits.require_within("The number of rounds", rounds, 1, _MOST_ROUNDS)
    limits.require_within("The number of training updates", updates, 0, _MOST_UPDATES)

    def start(name: str, worker: Worker) -> Row:
        notify(f"Starting {name}")
        idle = worker.call(in_session, Session.start, entrants[name], operation, workload)
        peak = max(idle, _warm_up_and_measure(worker))
        return {"peak_bytes": peak, "job_bytes": peak - idle}

    with contextlib.ExitStack() as stack:
        sessions = _Sessions(notify)
        for name, options in entrants.items():
            sessions.workers[name] = Worker(options["threads"])
            stack.callback(sessions.workers[name].stop)
        memory = sessions.apply(start)
        # Training comes after the starts, or it would fill the compile cache of one of them.
        if sessions.workers and updates and operation in ("step", "forward", "gradient"):
            notify(f"Training for {updates:,} updates, to time trained weights too")
            try:
                sessions.call(
                    Session.warm_up, workload.trained(Registry().backend(_TRAINING_BACKEND), updates)
                )
            except ArithmeticError as error:
                notify(f"Trained weights are left out. {error}")
        notify(f"Timing {rounds} rounds")
        for _ in range(rounds):
            sessions.call(Session.turn)
        rows = [row | memory[name] for name, row in sessions.call(Session.row).items()]
    return sorted((row | find_break_even(row, rows) for row in rows), key=lambda row: row["seconds"])


def find_break_even(row: Row, rows: Sequence[Row]) -> Row:
    """Count the calls after which `row` is ahead of every slower row, and name the last that it overtakes."""
    calls = {}
    for rival in rows:
        gain_per_call = rival["seconds"] - row["seconds"]
        if gain_per_call > 0:
            later_start = row["compile_seconds"] - rival["compile_seconds"]
            calls[f"{rival['backend']}:{rival['mode']}"] = later_start / gain_per_call
    if not calls:
        return {"pays_after": None, "pays_against": None}
    last = max(calls, key=lambda name: calls[name])
    return {"pays_after": max(0, math.ceil(calls[last])), "pays_against": last}


class _Sessions:
    """A worker for each backend that has not failed yet."""

    def __init__(self, notify: Notify) -> None:
        self.workers: dict[str, Worker] = {}
        self._notify = notify

    def apply(self, action: Callable[[str, Worker], Any]) -> dict[str, Any]:
        """Act on each worker in turn, and drop those on which that fails."""
        results = {}
        for name, worker in list(self.workers.items()):
            try:
                results[name] = action(name, worker)
            except Exception as error:
                self._notify(f"Error: {name} has no time: {_describe_failure(error).rstrip('.')}.")
                self.workers.pop(name).stop()
        return results

    def call(self, method: Callable[..., Any], *arguments: Any) -> dict[str, Any]:
        """Call a method of each worker's `Session`."""
        return self.apply(lambda _, worker: worker.call(in_session, method, *arguments))


def _warm_up_and_measure(worker: Worker) -> int:
    """Return the most resident bytes seen during the warm-up. Watching would disturb a timed turn."""
    process = psutil.Process(worker.call(os.getpid))
    peak = 0
    with ThreadPoolExecutor(1) as thread, contextlib.suppress(psutil.NoSuchProcess):
        warming = thread.submit(worker.call, in_session, Session.warm_up)
        while not wait([warming], _MEMORY_SAMPLE_SECONDS).done:
            peak = max(peak, process.memory_info().rss)
    warming.result()
    return peak


def _describe_failure(error: Exception) -> str:
    if isinstance(error, WorkerDiedError):
        return "its process died"
    return str(error) if isinstance(error, WrongResultError | InputError) else one_line(error)
