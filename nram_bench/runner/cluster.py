"""A dask.distributed cluster, whose faults are never a run's."""

import math
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import Any

from nram_bench.errors import InputError, SetupError, one_line, warn

_CONNECT_SECONDS = 10
_MEASURE_SECONDS = 5
_LEAST_IN_FLIGHT = 32  # A backlog is what makes an adaptive cluster grow.
_MOST_IN_FLIGHT = 800  # Each holds a lock, and a process may often open only 1,024 files.
_LOST = "The Dask scheduler is gone. Finished runs are kept: start it, and run this again."


def connect(address: str) -> Any:
    """Return a client of the scheduler at this address."""
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("Dask is not installed. Run: pip install 'nram-bench[dask]'") from error
    try:
        return Client(address.strip(), timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address!r}. Start one, and give its tcp://HOST:PORT."
        ) from error


class Cluster:
    """Makes calls through a Dask client."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._measured = -math.inf
        self._threads = 0
        self.capacity()
        if not self._threads:
            warn("The cluster has no workers yet. Runs start as they join.")

    def capacity(self) -> int:
        """How many calls to have out at once."""
        if time.monotonic() - self._measured > _MEASURE_SECONDS:
            try:
                if self._client.status != "running":
                    raise SetupError(_LOST)
                self._threads = sum(self._client.nthreads().values())
                self._measured = time.monotonic()
            except (OSError, CancelledError) as error:
                raise SetupError(_LOST) from error
        return min(max(_LEAST_IN_FLIGHT, 2 * self._threads), _MOST_IN_FLIGHT)

    def submit(self, call: Callable[[], Any]) -> Any:
        """Start a call and return its future. It holds its arguments, in which Dask would look for keys."""
        return self._client.submit(call, pure=False)

    def result(self, future: Any) -> Any:
        """Return a call's result, or None if the call was lost with a Dask worker."""
        from distributed import KilledWorker

        try:
            return future.result()
        except KilledWorker:
            return None
        except (CancelledError, ConnectionError) as error:
            raise SetupError(_LOST) from error
        except (ImportError, RuntimeError) as error:
            # The second is the scheduler's, which unpickles calls too.
            advice = "Install the sweep's packages for the scheduler and every worker."
            raise SetupError(f"The cluster cannot load a run. {advice} {one_line(error)}") from error
        finally:
            future.release()
