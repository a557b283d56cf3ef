"""Stated limits, set well above real use and checked before anything is allocated."""

from nram_bench.errors import InputError

MEMORY_SIZE = 100_000
SEARCH_MEMORY_SIZE = 254  # The search keeps a value in one byte.
REGISTERS = 64
GATES = 128
STEPS = 1_000_000
LAYER_WIDTH = 4_096
LAYERS = 8
BATCH = 65_536
RUNS = 1_000_000


def require_within(what: str, value: int, least: int, most: int) -> None:
    if not least <= value <= most:
        raise InputError(f"{what} must be from {least:,} to {most:,}, not {value:,}.")


def require_room(job: str, estimated_bytes: float) -> None:
    """Refuse a job that cannot fit in this machine's memory."""
    if estimated_bytes < 2**26:  # Asking the system would cost a small update a tenth of its time.
        return
    import psutil

    available = psutil.virtual_memory().available
    if estimated_bytes > available:
        raise InputError(
            f"{job} needs about {estimated_bytes / 1e9:,.1f} GB, but {available / 1e9:,.1f} GB is free. "
            "Use a smaller memory size, fewer steps or a smaller batch."
        )
