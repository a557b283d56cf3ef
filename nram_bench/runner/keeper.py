"""The small process between a sweep and its worker. Whichever of the two ends, it ends all that is left.

The worker cannot do that itself: it may be killed, or be in compiled code that holds Python's lock.
"""

import os
import select
import shutil
import tempfile
import threading
from typing import NoReturn

from nram_bench.runner.tree import adopting_orphans, kill_descendants
from nram_bench.sources import SCRATCH_VARIABLE

SIGNAL_STATUS = 128  # The keeper exits with this plus the signal that ended the worker, as a shell does.


def fork_keeper() -> None:
    """Turn this process into the keeper, and return in a child of it. Windows has no fork, and no keeper."""
    if not hasattr(os, "fork"):
        return
    os.environ[SCRATCH_VARIABLE] = tempfile.mkdtemp(prefix="nram-bench-")
    worker = os.fork()
    if worker:
        _keep(worker)


def _keep(worker: int) -> NoReturn:
    os.close(1)  # The sweep sees a worker's end as the end of this pipe.
    with adopting_orphans():
        threading.Thread(target=_kill_after_sweep, daemon=True).start()
        ended, status = os.wait()
        while ended != worker:
            ended, status = os.wait()
        kill_descendants(os.getpid())
    shutil.rmtree(os.environ[SCRATCH_VARIABLE], ignore_errors=True)
    code = os.waitstatus_to_exitcode(status)
    os._exit(code if code >= 0 else SIGNAL_STATUS - code)


def _kill_after_sweep() -> None:
    orders = select.poll()
    orders.register(0, select.POLLHUP)
    orders.poll()
    kill_descendants(os.getpid())
