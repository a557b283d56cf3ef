"""A worker process. Each has pipes of its own, so one's death harms no other, and it ends with its parent."""

import contextlib
import enum
import os
import pickle
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable
from subprocess import PIPE, Popen, TimeoutExpired
from typing import IO, Any

from nram_bench.errors import SetupError, one_line
from nram_bench.runner.keeper import SIGNAL_STATUS, fork_keeper
from nram_bench.runner.tree import kill_descendants

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")
# Unlike multiprocessing and loky, this never imports the caller's script, and a Dask worker can start it.
_PROGRAM = f"from {__name__} import serve; serve()"
_LOOK_SECONDS = 0.1
_EXIT_SECONDS = 5.0

_outbox: IO[bytes]
_outbox_lock = threading.RLock()  # A method may log from several threads.


class _Kind(enum.Enum):
    """What a message from a worker is."""

    TOLD = enum.auto()
    RETURNED = enum.auto()
    RAISED = enum.auto()
    DIED = enum.auto()


class WorkerDiedError(Exception):
    def __init__(self, status: int, *, overdue: bool = False) -> None:
        super().__init__(f"was ended by signal {-status}" if status < 0 else f"exited with status {status}")
        self.status = status
        self.overdue = overdue


class Worker:
    """A process that calls functions for this one. `process` is its keeper, where there is one."""

    def __init__(self, threads: int) -> None:
        environment = os.environ | dict.fromkeys(_THREAD_VARIABLES, str(threads))
        environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
        self.threads = threads
        self._inbox = queue.SimpleQueue[Any]()
        # In a session of its own, so that the keeper outlives a signal to the sweep's whole group.
        command = [sys.executable, "-P", "-c", _PROGRAM]
        self.process = Popen(command, stdin=PIPE, stdout=PIPE, env=environment, start_new_session=True)
        _listen(self.process.stdout, self._inbox, lambda: self._inbox.put((_Kind.DIED, None)))

    def call(
        self,
        function: Callable[..., Any],
        *arguments: Any,
        listen: Callable[[Any], None] = print,
        is_overdue: Callable[[], bool] = lambda: False,
    ) -> Any:
        """Return or raise what the function does there. `listen` gets what it passes to `tell` meanwhile.

        `is_overdue` is asked several times a second, and the worker is killed when it says so.
        """
        with contextlib.suppress(OSError, ValueError):  # If it is dead, the listener says so.
            _send(self.process.stdin, (function, arguments))
        next_look = time.monotonic() + _LOOK_SECONDS
        while True:
            if time.monotonic() >= next_look and self._inbox.empty():
                if is_overdue():
                    raise WorkerDiedError(self.stop(), overdue=True)
                next_look = time.monotonic() + _LOOK_SECONDS
            try:
                kind, content = self._inbox.get(timeout=_LOOK_SECONDS)
            except queue.Empty:
                continue
            if kind is _Kind.RETURNED:
                return content
            if kind is _Kind.RAISED:
                raise content
            if kind is _Kind.DIED:
                raise WorkerDiedError(self.stop())
            listen(content)

    def stop(self) -> int:
        """End the worker with all that it started. Return its exit status, or minus a signal's number."""
        if not hasattr(os, "fork") and self.process.poll() is None:
            kill_descendants(self.process.pid)
        with contextlib.suppress(OSError):
            self.process.stdin.close()  # type: ignore[union-attr]
        try:
            status = self.process.wait(_EXIT_SECONDS)
        except TimeoutExpired:  # A fork of this process may still hold the pipe open.
            kill_descendants(self.process.pid)
            self.process.kill()
            status = self.process.wait()
        return SIGNAL_STATUS - status if SIGNAL_STATUS < status < SIGNAL_STATUS + signal.NSIG else status


class Workers:
    """A worker for each thread that asks, kept between calls so that it imports and compiles once."""

    def __init__(self) -> None:
        self._by_thread: dict[int, Worker] = {}
        self._lock = threading.Lock()
        self._closed = False

    def own(self, threads: int) -> Worker:
        """Return this thread's worker, which is started if there is none that fits."""
        with self._lock:
            if self._closed:
                raise SetupError("The sweep has stopped.")
            worker = self._by_thread.get(threading.get_ident())
            if worker and worker.threads == threads and worker.process.poll() is None:
                return worker
            if worker:
                worker.stop()
            worker = Worker(threads)
            self._by_thread[threading.get_ident()] = worker
            return worker

    def close(self) -> None:
        with self._lock:
            self._closed = True
        for worker in self._by_thread.values():
            worker.stop()


def tell(news: Any) -> None:
    """Send news from a worker to its parent."""
    _answer(_Kind.TOLD, news)


def serve() -> None:
    """Call what the parent sends, until its pipe closes, as it does if the parent is killed."""
    global _outbox
    # Ctrl-C is the parent's to handle. Unlike SIG_IGN, a handler is not passed on to other programs.
    signal.signal(signal.SIGINT, lambda *_: None)
    fork_keeper()
    orders = open(os.dup(0), "rb")  # noqa: SIM115
    _outbox = open(os.dup(1), "wb")  # noqa: SIM115
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # What a plug-in prints must not enter the pipe.
    sys.stdout = sys.stderr
    inbox = queue.SimpleQueue[Any]()
    _listen(orders, inbox, _quit)
    while True:
        function, arguments = inbox.get()
        try:
            _answer(_Kind.RETURNED, function(*arguments))
        except SystemExit as error:  # A normal exit would wait on the listener's pipe.
            os._exit(error.code if isinstance(error.code, int) else 1)
        except Exception as error:
            # The parent may be unable to import another's.
            is_ours = type(error).__module__.startswith(("builtins", "nram_bench."))
            _answer(_Kind.RAISED, error if is_ours else SetupError(one_line(error)))


def _answer(kind: _Kind, content: Any) -> None:
    try:
        with _outbox_lock:
            _send(_outbox, (kind, content))
    except OSError:
        _quit()


def _quit() -> None:
    kill_descendants(os.getpid())
    os._exit(0)


def _send(pipe: Any, message: Any) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _listen(pipe: Any, inbox: "queue.SimpleQueue[Any]", on_close: Callable[[], None]) -> None:
    def read() -> None:
        try:
            with pipe, contextlib.suppress(EOFError, pickle.UnpicklingError):
                while True:
                    inbox.put(pickle.load(pipe))
        finally:
            on_close()

    threading.Thread(target=read, daemon=True).start()
