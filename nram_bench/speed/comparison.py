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


def entrants(registry: Registry, names: list[str], device: str, threads: int, notify: Notify) -> Entrants:
    """Each named backend in all its modes, unless the name has one. With none, all that can train."""
    chosen: list[tuple[str, type[Backend], str]] = []
    for name, mode in map(split_mode, names or registry.names("backend")):
        try:
            kind = registry.find("backend", name)
        except NotInstalledError as error:
            if names:
                raise
            notify(f"Left out: {error}")
            continue
        if names or "gradient" in kind.features:
            spelt = name if ":" in name else kind.name
            chosen += [(spelt, kind, each) for each in ([mode] if mode else kind.modes)]
    # Backends that know only the CPU stay there, unless no other is left to take the device.
    movable = {kind for _, kind, _ in chosen if kind.check_device is not Backend.check_device}
    entered = {}
    for name, kind, mode in chosen:
        options: Row = {"device": device if kind in movable or not movable else "cpu", "threads": threads}
        mode = kind(mode=mode, **options).mode
        entered[f"{name}:{mode}"] = options | {"backend": name, "mode": mode}
    return entered


def compare(
    entered: Entrants, workload: Workload, operation: str, rounds: int, updates: int, notify: Notify
) -> list[Row]:
    """Time one operation at random weights and, where they matter to it, after some updates of training.

    The fastest row comes first. A backend that fails has none, and `notify` is told why.
    """
    operation = operation_name(operation, workload)
    limits.require_within("The number of rounds", rounds, 1, _MOST_ROUNDS)
    limits.require_within("The number of training updates", updates, 0, _MOST_UPDATES)
    with contextlib.ExitStack() as stack:
        workers = {name: Worker(options["threads"]) for name, options in entered.items()}
        for worker in workers.values():
            stack.callback(worker.stop)

        def each(action: Callable[[str], Any]) -> dict[str, Any]:
            results = {}
            for name in list(workers):
                try:
                    results[name] = action(name)
                except Exception as error:
                    notify(f"Error: {name} has no time: {_reason(error).rstrip('.')}.")
                    workers.pop(name).stop()
            return results

        def ask(*call: Any) -> dict[str, Any]:
            return each(lambda name: workers[name].call(in_session, *call))

        def start(name: str) -> Row:
            notify(f"Starting {name}")
            idle = workers[name].call(in_session, Session.start, entered[name], operation, workload)
            peak = max(idle, _warming_peak(workers[name]))
            return {"peak_bytes": peak, "job_bytes": peak - idle}

        memory = each(start)
        # Training comes after the starts, or it would fill the compile cache of one of them.
        if workers and updates and operation in ("step", "forward", "gradient"):
            notify(f"Training for {updates:,} updates, to time trained weights too")
            try:
                ask(Session.warm_up, workload.trained(Registry().backend(_TRAINING_BACKEND), updates))
            except ArithmeticError as error:
                notify(f"Trained weights are left out. {error}")
        notify(f"Timing {rounds} rounds")
        for _ in range(rounds):
            ask(Session.turn)
        rows = [row | memory[name] for name, row in ask(Session.row).items()]
    return sorted((row | break_even(row, rows) for row in rows), key=lambda row: row["seconds"])


def break_even(row: Row, rows: Sequence[Row]) -> Row:
    """The calls after which `row` is ahead of every slower row, start-up included, and the last overtaken."""
    calls = {
        f"{rival['backend']}:{rival['mode']}": (row["compile_seconds"] - rival["compile_seconds"])
        / (rival["seconds"] - row["seconds"])
        for rival in rows
        if rival["seconds"] > row["seconds"]
    }
    last = max(calls, key=calls.__getitem__, default=None)
    return {"pays_after": None if last is None else max(0, math.ceil(calls[last])), "pays_against": last}


def _warming_peak(worker: Worker) -> int:
    """The most resident bytes seen while it warms up. Watching disturbs a process, so no turn is watched."""
    process, peak = psutil.Process(worker.call(os.getpid)), 0
    with ThreadPoolExecutor(1) as thread, contextlib.suppress(psutil.NoSuchProcess):
        warming = thread.submit(worker.call, in_session, Session.warm_up)
        while not wait([warming], _MEMORY_SAMPLE_SECONDS).done:
            peak = max(peak, process.memory_info().rss)
    warming.result()
    return peak


def _reason(error: Exception) -> str:
    if isinstance(error, WorkerDiedError):
        return "its process died"
    return str(error) if isinstance(error, WrongResultError | InputError) else one_line(error)
