"""What a run ran on."""

import functools
import platform
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from nram_bench.backend import Backend
from nram_bench.storage.records import Provenance


@functools.cache
def cpu_name() -> str:
    """Name the processor and its design. A virtual machine may give several generations one name."""
    from llvmlite import binding

    return f"{_read_model_name()} ({binding.get_host_cpu_name()})"


def _read_model_name() -> str:
    description = Path("/proc/cpuinfo")  # On Linux, `platform` knows only the architecture.
    lines = description.read_text().splitlines() if description.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor() or platform.machine())


@functools.cache
def _versions(libraries: tuple[str, ...]) -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in libraries}


def provenance(backend: Backend, path: str | None = None, libraries: tuple[str, ...] = ()) -> Provenance:
    return Provenance(
        versions=_versions(("nram-bench", "numpy", *backend.libraries, *libraries)),
        system=f"{platform.system()} {platform.machine()}",
        cpu=cpu_name(),
        threads=backend.threads,
        device=backend.device,
        accelerator=backend.accelerator,
        dtype=backend.dtype.name,
        mode=backend.mode,
        path=path,
        finished=datetime.now(UTC).isoformat(timespec="seconds"),
    )
