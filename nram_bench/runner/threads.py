"""The threads that a method starts, told from those of whoever else shares its process."""

import contextlib
import ctypes
import functools
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import psutil

_SAMPLE_SECONDS = 0.1
_MOST_ROUNDS = 10  # A pool's thread takes its next job when one is stopped.
_STARTS = ("_thread.start_new_thread", "_thread.start_joinable_thread")  # Audit events.

_listening: list["ThreadFamily"] = []


class ThreadFamily:
    """The threads that this one starts while `is_ours()`, and those that they start in turn."""

    def __init__(self, is_ours: Callable[[], bool]) -> None:
        self._is_ours = is_ours
        self._parent = threading.current_thread()
        self._members: list[threading.Thread] = []

    @contextlib.contextmanager
    def following(self) -> Iterator[None]:
        _install_hook()
        _listening.append(self)
        try:
            yield
        finally:
            _listening.remove(self)

    def note_start(self, thread: threading.Thread) -> None:
        starter = threading.current_thread()
        if starter in self._members or (starter is self._parent and self._is_ours()):
            self._members = [*self._list_living(), thread]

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
        living = threading.enumerate()
        return [thread for thread in self._members if thread in living]


def raise_in(thread: threading.Thread, kind: type[BaseException]) -> None:
    """Raise an exception in another thread, as soon as that runs Python code."""
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident or 0), ctypes.py_object(kind))


@functools.cache
def _install_hook() -> None:
    sys.addaudithook(_hear)  # A hook cannot be removed.


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if _listening and event in _STARTS:
        thread = getattr(arguments[0], "__self__", None)
        if isinstance(thread, threading.Thread):
            for family in list(_listening):
                family.note_start(thread)


def _is_queued(thread: threading.Thread) -> bool:
    """Whether it waits for a processor, which only Linux tells."""
    with contextlib.suppress(psutil.Error):
        return bool(psutil.LINUX and psutil.Process(thread.native_id).status() == psutil.STATUS_RUNNING)
    return False


def _read_cpu() -> dict[int | None, float]:
    return {thread.id: thread.user_time + thread.system_time for thread in psutil.Process().threads()}
