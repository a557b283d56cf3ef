"""Stated limits, set well above real use and checked before anything is allocated."""

from collections.abc import Iterator
from contextlib import suppress
from numbers import Integral
from pathlib import Path

from nram_bench.errors import InputError, SetupError, shown

MEMORY_SIZE = 100_000
REGISTERS = 64
GATES = 128
STEPS = 1_000_000
LAYER_WIDTH = 4_096
LAYERS = 8
BATCH = 65_536
RUNS = 1_000_000
EXAMPLE_ROWS = 1_000_000
EXAMPLE_FILE_BYTES = 250_000_000
EXAMPLE_ITEMS = 10_000  # In one list or string.

_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By the controller that a line of the first file names: the limit, the use, and the part that can be dropped.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def require_within(what: str, value: int, least: int, most: int) -> None:
    if not least <= value <= most:
        raise InputError(f"{what} must be from {least:,} to {most:,}, not {value:,}.")


def read_count(what: str, value: object, least: int, most: int) -> int:
    """Return a whole number within limits as a plain int, whether it is Python's or NumPy's."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputError(f"{what} must be a whole number, not {shown(value)}.")
    require_within(what, int(value), least, most)
    return int(value)


def require_room(job: str, estimated_bytes: float) -> None:
    """Refuse a job that cannot fit in the memory that this process may still take.

    It raises an `InputError` that stops the sweep, and is not stored as a failed run.
    """
    if estimated_bytes < 2**26:  # Asking the system would cost a small update a tenth of its time.
        return
    available = max(0, min([*_system_room(), *_cgroup_room()]))
    if estimated_bytes > available:
        raise SetupError(
            f"{job} needs about {estimated_bytes / 1e9:,.1f} GB, but {available / 1e9:,.1f} GB is free. "
            "Use a smaller memory size, fewer steps or a smaller batch."
        )


def address_space_is_limited() -> bool:
    return len(list(_system_room())) > 1


def _system_room() -> Iterator[int]:
    import psutil

    yield psutil.virtual_memory().available
    if psutil.LINUX:
        process = psutil.Process()
        used = process.memory_info()
        for kind, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (most := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                yield most - taken


def _cgroup_room() -> Iterator[int]:
    """A container or a batch job is limited by its cgroup, and by every one above that."""
    if not _MEMBERSHIP.exists():
        return
    for line in _MEMBERSHIP.read_text().splitlines():
        _, controller, group = line.split(":", 2)
        if controller not in _CGROUP_FILES:
            continue
        for level in (Path(group), *Path(group).parents):
            folder = _CGROUPS / controller / level.relative_to("/")
            most, used, idle = _CGROUP_FILES[controller]
            with suppress(OSError, ValueError):  # Without a limit the file is absent, or says "max".
                room = int((folder / most).read_text()) - int((folder / used).read_text())
                counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield room + int(counts.get(idle, 0))
