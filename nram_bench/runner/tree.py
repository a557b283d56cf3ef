"""A process with all that it starts: what they have used, and how to end them."""

import contextlib
import ctypes
import multiprocessing
import os
import re
import threading
import time
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass

import psutil

_LEAST_SCAN_INTERVAL = 0.1
_SCAN_PATIENCE = 50  # Finding descendants reads the whole process table. This keeps that to 2% of a core.
_SET_SUBREAPER = 36  # From prctl(2).
_GET_SUBREAPER = 37
_MOST_KILLING_ROUNDS = 20
# These serve a whole Python process, which would not notice that they had been killed.
_FORK_SERVER = "multiprocessing.forkserver"
_RESOURCE_TRACKER = "resource_tracker"
# How `multiprocessing`, `concurrent.futures` and joblib name a pool's processes.
_POOL_WORKER = re.compile(r"(Fork|Spawn|ForkServer|Loky)(PoolWorker|Process)-")


@dataclass(frozen=True)
class Usage:
    """Seconds of CPU, of the wall clock, and spent ready to run while the processors had other work."""

    cpu: float = 0.0
    wall: float = 0.0
    queued: float = 0.0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(self.cpu + other.cpu, self.wall + other.wall, self.queued + other.queued)

    def __sub__(self, other: "Usage") -> "Usage":
        return Usage(self.cpu - other.cpu, self.wall - other.wall, self.queued - other.queued)

    @property
    def waited(self) -> float:
        """The time with nothing to compute, as in a wait for a server. A loaded computer adds none."""
        return max(0.0, self.wall - self.cpu - self.queued)


class ProcessTree:
    """Another process and its descendants, living or ended."""

    def __init__(self, pid: int) -> None:
        self._root = psutil.Process(pid)
        self._members: dict[psutil.Process, float] = {}  # Their CPU seconds when last seen, parents first.
        self._strangers: set[psutil.Process] = set()  # Descendants that are not the run's.
        self._vanished = 0.0  # The CPU seconds of the members that have gone,
        self._disowned = 0.0  # and of those that have become strangers.
        self._first_reaped: float | None = None
        self._queued_by_thread: dict[str, float] = {}
        self._queued = 0.0
        self._next_scan = 0.0
        self._lock = threading.RLock()
        self.descendants_cpu = 0.0  # As of the last reading.

    def read(self, *, scan: bool = False) -> Usage:
        """Measure the tree, from an arbitrary zero. With `scan`, look for new descendants at once."""
        with self._lock:
            if scan or time.monotonic() >= self._next_scan:
                self._scan()
            # Parents are read before their children, so a child that is reaped meanwhile never counts twice.
            own, reaped = self._read_root()
            for member in list(self._members):
                try:
                    self._members[member], its_reaped = _read_cpu(member)
                    reaped += its_reaped
                except psutil.Error:
                    self._vanished += self._members.pop(member)
            if self._first_reaped is None:
                self._first_reaped = reaped
            # The system credits a child's time to the parent that reaps it. Else we go by what we saw.
            ended = max(reaped - self._first_reaped, self._vanished)
            living = sum(self._members.values())
            self.descendants_cpu = max(self.descendants_cpu, living + ended + self._disowned)
            return Usage(own + self.descendants_cpu, time.monotonic(), self._queued)

    def _read_root(self) -> tuple[float, float]:
        return _read_cpu(self._root)

    def _list_descendants(self) -> list[psutil.Process]:
        return self._root.children(recursive=True)

    def _scan(self) -> None:
        started = time.thread_time()
        foreign = {stranger.pid for stranger in self._strangers}
        for process in self._list_descendants():
            if process in self._members or process in self._strangers:
                continue
            with contextlib.suppress(psutil.Error):
                if process.ppid() in foreign:
                    self._strangers.add(process)
                    foreign.add(process.pid)
                else:
                    self._members[process] = 0.0
        for process in [self._root, *self._members]:
            for thread, seconds in _read_queued(process.pid):
                self._queued += max(0.0, seconds - self._queued_by_thread.get(thread, 0.0))
                self._queued_by_thread[thread] = seconds
        interval = _SCAN_PATIENCE * (time.thread_time() - started)
        self._next_scan = time.monotonic() + max(_LEAST_SCAN_INTERVAL, interval)


class OwnTree(ProcessTree):
    """This process and what it starts from now on. With `owns_all`, what it started before is the run's too.

    Otherwise an earlier pool is borrowed: a method may well use it, so it counts, but it is never killed.
    """

    def __init__(self, *, owns_all: bool = False) -> None:
        super().__init__(os.getpid())
        self._earlier = set(self._list_descendants())
        self._borrowed: set[psutil.Process] = set()
        if owns_all:
            return
        pools = {child.pid for child in multiprocessing.active_children() if _POOL_WORKER.match(child.name)}
        for process in self._earlier:
            if process.pid in pools:
                self._borrowed.add(process)
            elif not _is_helper(process, _FORK_SERVER):  # It reaps the run's processes, so it has their time.
                self._strangers.add(process)

    def estimate_cpu(self) -> float:
        """Return `read().cpu` with the descendants as they were last read, which is much quicker."""
        return time.process_time() + self.descendants_cpu

    def read_members(self) -> dict[psutil.Process, float]:
        """Return the CPU seconds of each living descendant, as of the last reading."""
        with self._lock:
            return dict(self._members)

    def disown_all_but(self, kept: Container[psutil.Process]) -> dict[psutil.Process, float]:
        """Leave out the other descendants from now on, and return the CPU seconds of those kept."""
        with self._lock:
            self.read(scan=True)
            for process in list(self._members):
                if process not in kept and not _is_helper(process, _FORK_SERVER):
                    self._disowned += self._members.pop(process)
                    self._strangers.add(process)
            return {process: cpu for process, cpu in self.read_members().items() if process in kept}

    def kill_busy(self) -> None:
        """End the run's processes that are computing."""
        self._kill(_is_busy)

    def kill_all(self, *, spare_idle_pools: bool = False) -> None:
        """End the processes that the run started or keeps busy."""
        # An idle worker holds its pool's lock, so killing it would hang the pool's owner.
        spared = _list_managed() if spare_idle_pools else set()

        def is_doomed(process: psutil.Process) -> bool:
            return _is_busy(process) or (process not in self._earlier and process.pid not in spared)

        self._kill(is_doomed)

    def reap(self) -> None:
        """Collect the orphans that came to this process and have ended."""
        managed = _list_managed()
        for process in list(self._members):
            if psutil.POSIX and _has_ended(process) and process.pid not in managed:
                with contextlib.suppress(OSError):
                    os.waitpid(process.pid, os.WNOHANG)

    def _kill(self, is_doomed: Callable[[psutil.Process], bool]) -> None:
        for _ in range(_MOST_KILLING_ROUNDS):
            with self._lock:
                self.read(scan=True)
                living = [process for process in self._members if not _has_ended(process)]
            doomed = [process for process in living if self._may_kill(process) and is_doomed(process)]
            if not doomed:
                return
            _kill_processes(doomed)

    def _may_kill(self, process: psutil.Process) -> bool:
        with contextlib.suppress(psutil.Error):
            if self._borrowed and self._borrowed.intersection([process, *process.parents()]):
                return False
        return not _is_helper(process, _FORK_SERVER, _RESOURCE_TRACKER)

    def _read_root(self) -> tuple[float, float]:
        times = os.times()
        return time.process_time(), times.children_user + times.children_system

    def _list_descendants(self) -> list[psutil.Process]:
        if hasattr(os, "waitid"):
            try:
                os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
            except ChildProcessError:  # There are none, which spares us the process table.
                return []
        return super()._list_descendants()


@contextlib.contextmanager
def adopting_orphans() -> Iterator[None]:
    """On Linux, keep descendants in this process's tree when their parents end, as a daemon's does."""
    if not psutil.LINUX:
        yield
        return
    prctl = ctypes.CDLL(None).prctl
    before = ctypes.c_int()
    prctl(_GET_SUBREAPER, ctypes.byref(before))
    prctl(_SET_SUBREAPER, ctypes.c_ulong(1))
    try:
        yield
    finally:
        prctl(_SET_SUBREAPER, ctypes.c_ulong(before.value))


def kill_descendants(pid: int) -> None:
    """End all of a process's descendants, and those that they start meanwhile."""
    with contextlib.suppress(psutil.Error):
        root = psutil.Process(pid)
        for _ in range(_MOST_KILLING_ROUNDS):
            living = [each for each in root.children(recursive=True) if not _has_ended(each)]
            if not living:
                break
            _kill_processes(living)


def _kill_processes(processes: list[psutil.Process]) -> None:
    """Kill them and give them a moment to end. They are left for their parents to reap."""
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.kill()
    deadline = time.monotonic() + 1
    while not all(map(_has_ended, processes)) and time.monotonic() < deadline:
        time.sleep(0.002)


def _read_cpu(process: psutil.Process) -> tuple[float, float]:
    """Return a process's own CPU seconds, and those of the children that it has reaped."""
    times = process.cpu_times()
    return times.user + times.system, times.children_user + times.children_system


def _read_queued(pid: int) -> Iterator[tuple[str, float]]:
    """Read each of a process's threads' seconds in the run queue, which only Linux tells."""
    with contextlib.suppress(OSError, IndexError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            with open(f"/proc/{pid}/task/{thread}/schedstat", "rb") as file:
                yield thread, int(file.read().split()[1]) / 1e9


def _status(process: psutil.Process) -> str:
    try:
        return process.status()
    except psutil.Error:
        return psutil.STATUS_ZOMBIE


def _is_busy(process: psutil.Process) -> bool:
    if psutil.WINDOWS:  # There, every process that is not suspended counts as running.
        with contextlib.suppress(psutil.Error):
            return bool(process.cpu_percent(_LEAST_SCAN_INTERVAL))
    return _status(process) == psutil.STATUS_RUNNING


def _list_managed() -> set[int | None]:
    """List the children that `multiprocessing` expects to reap itself."""
    return {child.pid for child in multiprocessing.active_children()}


def _has_ended(process: psutil.Process) -> bool:
    return _status(process) == psutil.STATUS_ZOMBIE


def _is_helper(process: psutil.Process, *names: str) -> bool:
    """Whether Python started it under one of these names. A fork server's children share its command."""
    try:
        command = process.cmdline()
        return any(name in " ".join(command) for name in names) and process.parent().cmdline() != command
    except (psutil.Error, AttributeError):
        return False
