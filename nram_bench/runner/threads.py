"""The threads that a method starts, told from those of whoever else shares its process."""

import contextlib
import ctypes
import functools
import threading
import time
import weakref
from collections.abc import Callable, Iterator

import psutil

_SAMPLE_SECONDS = 0.1
_MOST_ROUNDS = 10  # A pool's thread takes its next job when one is stopped.

_listening: list["ThreadFamily"] = []


class ThreadFamily:
    """The threads that this one starts while `is_ours()`, and those that they start in turn."""

    def __init__(self, is_ours: Callable[[], bool]) -> None:
        self._is_ours = is_ours
        self._parent = threading.current_thread()
        self._members: weakref.WeakSet[threading.Thread] = weakref.WeakSet()

    @contextlib.contextmanager
    def following(self) -> Iterator[None]:
        _watch_starts()
        _listening.append(self)
        try:
            yield
        finally:
            _listening.remove(self)

    def note_start(self, thread: threading.Thread) -> None:
        starter = threading.current_thread()
        if starter in self._members or (starter is self._parent and self._is_ours()):
            self._members.add(thread)

    def stop_busy(self) -> None:
        """End those that are computing, whose time would count against whatever comes next."""
        for _ in range(_MOST_ROUNDS):
            busy = self._find_busy()
            if not busy:
                return
            for thread in busy:
                raise_in(thread, SystemExit)

    def _find_busy(self) -> list[threading.Thread]:
        if not self._list_living():
            return []
        before = _read_cpu()
        time.sleep(_SAMPLE_SECONDS)
        after = _read_cpu()
        busy = []
        for thread in self._list_living():
            has_computed = after.get(thread.native_id, 0) > before.get(thread.native_id, 0)
            if has_computed or _is_queued(thread):
                busy.append(thread)
        return busy

    def _list_living(self) -> list[threading.Thread]:
        # A thread whose `join` was interrupted says that it is not alive, though it runs on.
        return [thread for thread in threading.enumerate() if thread in self._members]


def raise_in(thread: threading.Thread, kind: type[BaseException]) -> None:
    """Raise an exception in another thread, as soon as that runs Python code."""
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident or 0), ctypes.py_object(kind))


@functools.cache
def _watch_starts() -> None:
    """Wrap `Thread.start`, for good. Python 3.11 has no other way to tell who started a thread."""
    start = threading.Thread.start

    @functools.wraps(start)
    def noting_start(thread: threading.Thread) -> None:
        for family in list(_listening):
            family.note_start(thread)
        start(thread)

    threading.Thread.start = noting_start  # type: ignore[method-assign, assignment]


def _is_queued(thread: threading.Thread) -> bool:
    """Whether it waits for a processor, which only Linux tells."""
    with contextlib.suppress(psutil.Error):
        return bool(psutil.LINUX and psutil.Process(thread.native_id).status() == psutil.STATUS_RUNNING)
    return False


def _read_cpu() -> dict[int | None, float]:
    return {thread.id: thread.user_time + thread.system_time for thread in psutil.Process().threads()}
