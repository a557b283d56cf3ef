"""A worker process. Each has pipes of its own, so one's death harms no other, and it ends with its parent."""

import contextlib
import math
import os
import pickle
import queue
import signal
import sys
import threading
from collections.abc import Callable
from subprocess import PIPE, Popen, TimeoutExpired
from typing import IO, Any

import psutil

from nram_bench.errors import SetupError, one_line

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")
# Unlike multiprocessing and loky, this never imports the caller's script, and a Dask worker can start it.
# Ctrl-C is the parent's to handle.
_PROGRAM = (
    f"import signal; signal.signal(signal.SIGINT, signal.SIG_IGN); from {__name__} import serve; serve()"
)
_LOOK_SECONDS = 0.25
_LEAST_SLEEP = 3.0

_outbox: IO[bytes]


class WorkerDiedError(Exception):
    def __init__(self, status: int, *, overdue: bool = False) -> None:
        super().__init__(f"was ended by signal {-status}" if status < 0 else f"exited with status {status}")
        self.status, self.overdue = status, overdue or status == -getattr(signal, "SIGPROF", math.inf)


class Worker:
    def __init__(self, threads: int) -> None:
        environment = os.environ | dict.fromkeys(_THREAD_VARIABLES, str(threads))
        environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
        self.threads, self._inbox = threads, queue.SimpleQueue[Any]()
        self.process = Popen([sys.executable, "-P", "-c", _PROGRAM], stdin=PIPE, stdout=PIPE, env=environment)
        _listen(self.process.stdout, self._inbox, lambda: self._inbox.put(("died", None)))

    def call(
        self, function: Callable[..., Any], *arguments: Any, listen: Callable[[Any], None] = print
    ) -> Any:
        """What the function returns or raises there. `listen` gets what it passes to `tell` meanwhile."""
        with contextlib.suppress(OSError, ValueError):  # If it is dead, the listener says so.
            _send(self.process.stdin, (function, arguments))
        patience = math.inf
        while (message := self._next(patience))[0] in ("told", "patience"):
            if message[0] == "told":
                listen(message[1])
            else:
                patience = message[1]
        if message[0] == "returned":
            return message[1]
        raise WorkerDiedError(self.stop()) if message[0] == "died" else message[1]

    def _next(self, patience: float) -> Any:
        asleep = used = 0.0
        while asleep < patience:
            with contextlib.suppress(queue.Empty):
                return self._inbox.get(timeout=_LOOK_SECONDS)
            with contextlib.suppress(psutil.Error):
                family = [process := psutil.Process(self.process.pid), *process.children(recursive=True)]
                before, used = used, sum(sum(each.cpu_times()[:2]) for each in family)
                idle = used - before < _LOOK_SECONDS / 20 and process.status() == psutil.STATUS_SLEEPING
                asleep = asleep + _LOOK_SECONDS if idle else 0
        raise WorkerDiedError(self.stop(), overdue=True)

    def stop(self) -> int:
        with contextlib.suppress(OSError):
            self.process.stdin.close()  # type: ignore[union-attr]
        with contextlib.suppress(TimeoutExpired):
            self.process.wait(0.2)
        self.process.kill()
        return self.process.wait()


class Workers:
    """A worker for each thread that asks, kept between calls so that it imports and compiles once."""

    def __init__(self) -> None:
        self._by_thread: dict[int, Worker] = {}
        self._lock, self._closed = threading.Lock(), False

    def own(self, threads: int) -> Worker:
        with self._lock:
            if self._closed:
                raise SetupError("The sweep has stopped.")
            worker = self._by_thread.get(threading.get_ident())
            if worker and worker.threads != threads:
                worker.stop()
            if not worker or worker.process.poll() is not None:
                worker = self._by_thread[threading.get_ident()] = Worker(threads)
            return worker

    def close(self) -> None:
        with self._lock:
            self._closed = True
        for worker in self._by_thread.values():
            worker.stop()


def tell(news: Any, kind: str = "told") -> None:
    """From a worker to its parent."""
    try:
        _send(_outbox, (kind, news))
    except OSError:
        os._exit(0)


def allow(seconds: float | None) -> None:
    """Have this worker ended once it has computed for so long, or slept as long on end. None lifts that."""
    if hasattr(
        signal, "setitimer"
    ):  # SIGPROF counts CPU time and ends the process, even inside compiled code.
        signal.setitimer(signal.ITIMER_PROF, seconds or 0)
    tell(math.inf if seconds is None else max(seconds, _LEAST_SLEEP), "patience")


def serve() -> None:
    """A worker's life. It ends when its pipe closes, as it does if the parent is killed."""
    global _outbox
    orders, _outbox = open(os.dup(0), "rb"), open(os.dup(1), "wb")  # noqa: SIM115
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # What a plug-in prints must not enter the pipe.
    sys.stdout, inbox = sys.stderr, queue.SimpleQueue[Any]()
    _listen(orders, inbox, lambda: os._exit(0))
    while True:
        function, arguments = inbox.get()
        try:
            tell(function(*arguments), "returned")
        except SystemExit as error:  # A normal exit would wait on the listener's pipe.
            os._exit(error.code if isinstance(error.code, int) else 1)
        except Exception as error:
            # The parent may be unable to import another's.
            ours = type(error).__module__.startswith(("builtins", "nram_bench."))
            tell(error if ours else SetupError(one_line(error)), "raised")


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
