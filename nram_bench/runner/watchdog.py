"""The thread that stops a method, a predictor or a compiler that runs past its limit without asking."""

import contextlib
import math
import signal
import sys
import threading
import time
from collections.abc import Iterator
from types import FrameType
from typing import Any

from nram_bench.runner.clock import Clock, OutOfTime, Stage
from nram_bench.runner.threads import ThreadFamily, raise_in
from nram_bench.runner.tree import OwnTree, adopting_orphans

_LOOK_SECONDS = 0.1
_CLEANUP_SECONDS = 1.0  # Between two interruptions, for the code's own `finally` blocks.
_SIGNAL = getattr(signal, "SIGURG", None)  # It is ignored by default, so a late one does no harm.
_BOOKKEEPING = ("clock", "tree", "process", "watchdog")  # Modules of the runner.


@contextlib.contextmanager
def keeping_time(clock: Clock, grace: float, offspring: "Offspring | None" = None) -> Iterator[None]:
    """Start the clock and enforce its limits. `offspring` is ended at a limit, and when the block ends."""
    clock.start(offspring.tree if offspring else OwnTree())
    owning = offspring.owning() if offspring else contextlib.nullcontext()
    with owning, _Watchdog(clock, grace, offspring).watching():
        yield


class Offspring:
    """The processes and threads that a user's code starts in a run. Our own code starts none."""

    def __init__(self, clock: Clock, *, owns_process: bool) -> None:
        self.tree = OwnTree(owns_all=owns_process)
        self._threads = ThreadFamily(lambda: clock.span.stage not in (Stage.OUTSIDE, Stage.COMPILING))

    @contextlib.contextmanager
    def owning(self) -> Iterator[None]:
        """Follow them, and end them with the block."""
        is_interrupted = False
        with adopting_orphans(), self._threads.following():
            try:
                yield
            except KeyboardInterrupt:
                is_interrupted = True
                raise
            finally:
                self.tree.kill_all(spare_idle_pools=not is_interrupted)
                self._threads.stop_busy()
                self.tree.reap()

    def stop_busy(self) -> None:
        """End those that are computing. An idle one may be a server that the predictor needs."""
        self.tree.kill_busy()
        self._threads.stop_busy()


class _Watchdog:
    """Raises OutOfTime in the thread that made it, and insists if that is swallowed."""

    def __init__(self, clock: Clock, grace: float, offspring: Offspring | None) -> None:
        self._clock = clock
        self._offspring = offspring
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
            if self._offspring and self._is_insisting():
                self._offspring.tree.kill_all()
            elif self._offspring:
                self._offspring.tree.kill_busy()

    def _is_insisting(self) -> bool:
        return time.monotonic() >= self._overdue_since + _CLEANUP_SECONDS

    def _interrupt(self) -> None:
        assert self._target.ident is not None
        if self._uses_signal:
            signal.pthread_kill(self._target.ident, signal.SIGURG)
        elif self._choose_frames(sys._current_frames().get(self._target.ident)):
            raise_in(self._target, OutOfTime)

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
    frames: list[FrameType] = []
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
