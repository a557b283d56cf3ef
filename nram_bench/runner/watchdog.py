"""The thread that stops a method, a predictor or a compiler that runs past its limit without asking."""

import contextlib
import ctypes
import math
import signal
import sys
import threading
import time
from collections.abc import Iterator
from types import FrameType
from typing import Any

import psutil

from nram_bench.runner.clock import Clock, OutOfTime
from nram_bench.runner.tree import OwnTree, adopting_orphans

_LOOK_SECONDS = 0.1
_CLEANUP_SECONDS = 1.0  # Between two interruptions, for the code's own `finally` blocks.
_SIGNAL = getattr(signal, "SIGURG", None)  # It is ignored by default, so a late one does no harm.
_BOOKKEEPING = ("clock", "tree", "process", "watchdog")  # Modules of the runner.


@contextlib.contextmanager
def keeping_time(
    clock: Clock, grace: float, *, owns_process: bool = False, ends_processes: bool = True
) -> Iterator[OwnTree]:
    """Start the clock and enforce its limits.

    With `ends_processes`, the processes and busy threads that the block starts end with it.
    """
    threads = set(threading.enumerate())
    with adopting_orphans():
        tree = OwnTree(owns_all=owns_process)
        clock.start(tree)
        interrupted = False
        try:
            with _Watchdog(clock, tree, grace).watching():
                yield tree
        except KeyboardInterrupt:
            interrupted = True
            raise
        finally:
            if ends_processes:
                stop_busy_threads(but=threads)
                tree.kill_all(spare_idle_pools=not interrupted)
            tree.reap()


def stop_busy_threads(but: set[threading.Thread]) -> None:
    """End the threads that are computing, whose time would count against whatever comes next."""
    left = [thread for thread in threading.enumerate() if thread not in but]
    if not left:
        return
    before = _read_threads()
    time.sleep(_LOOK_SECONDS)
    after = _read_threads()
    for thread in left:
        if after.get(thread.native_id, 0) > before.get(thread.native_id, 0):
            _raise_in(thread, SystemExit)
            thread.join(_LOOK_SECONDS)


class _Watchdog:
    """Raises OutOfTime in the thread that made it, and insists if that is swallowed."""

    def __init__(self, clock: Clock, tree: OwnTree, grace: float) -> None:
        self._clock = clock
        self._tree = tree
        self._grace = grace
        self._target = threading.current_thread()
        # A signal also wakes a thread that sleeps or waits, but only the main one.
        self._uses_signal = _SIGNAL is not None and self._target is threading.main_thread()
        self._finished = threading.Event()
        self._overdue_since = math.inf
        self._overdue_span: object = None
        self._next_strike = 0.0

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        tracer = sys.gettrace()
        handler = signal.signal(signal.SIGURG, self._on_signal) if self._uses_signal else None
        thread = threading.Thread(target=self._watch, name="nram-bench watchdog", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._finished.set()
            thread.join()
            if self._uses_signal:
                signal.signal(signal.SIGURG, handler or signal.SIG_DFL)
            if sys.gettrace() is not tracer:
                sys.settrace(tracer)

    def _watch(self) -> None:
        while not self._finished.wait(_LOOK_SECONDS):
            span = self._clock.span
            if not self._clock.is_overdue(self._grace):
                continue
            if span is not self._overdue_span:
                self._overdue_span = span
                self._overdue_since = time.monotonic()
                self._next_strike = 0.0
            self._clock.was_enforced = True
            self._interrupt()
            if self._is_insisting():
                self._tree.kill_all()
            else:
                self._tree.kill_busy()

    def _is_insisting(self) -> bool:
        return time.monotonic() >= self._overdue_since + _CLEANUP_SECONDS

    def _interrupt(self) -> None:
        assert self._target.ident is not None
        if self._uses_signal:
            signal.pthread_kill(self._target.ident, signal.SIGURG)
        elif self._choose_frames(sys._current_frames().get(self._target.ident)):
            _raise_in(self._target, OutOfTime)

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        frames = self._choose_frames(frame)
        if not frames:
            return
        if self._is_insisting():
            # A bare `except` has swallowed the first. This raises it again on the next line, in the handler.
            sys.settrace(lambda *_: None)
            for each in frames:
                each.f_trace = _raise_on_next_line
        raise OutOfTime

    def _choose_frames(self, frame: FrameType | None) -> list[FrameType]:
        """Return the frames to interrupt, if it is time for another strike and that is safe."""
        if self._clock.span is not self._overdue_span or time.monotonic() < self._next_strike:
            return []
        frames = _list_guest_frames(frame)
        if frames:
            self._next_strike = time.monotonic() + _CLEANUP_SECONDS
        return frames


def _list_guest_frames(frame: FrameType | None) -> list[FrameType]:
    """List the frames that the runner has called, but none during its bookkeeping or an import."""
    frames = []
    while frame is not None:
        module = str(frame.f_globals.get("__name__"))
        package, _, name = module.rpartition(".")
        if package == __package__:
            return [] if name in _BOOKKEEPING else frames
        if name.startswith("_bootstrap"):  # Half an import would break every later run.
            return []
        if module != "contextlib":
            frames.append(frame)
        frame = frame.f_back
    return []


def _raise_on_next_line(frame: FrameType, event: str, argument: Any) -> Any:
    if event == "line":
        raise OutOfTime
    return _raise_on_next_line


def _raise_in(thread: threading.Thread, kind: type[BaseException]) -> None:
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident or 0), ctypes.py_object(kind))


def _read_threads() -> dict[int | None, float]:
    return {thread.id: thread.user_time + thread.system_time for thread in psutil.Process().threads()}
