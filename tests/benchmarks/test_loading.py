"""Ten times the rows may cost `load_task` ten times the time and the memory, and no more."""

import json
import random
import subprocess
import sys

import pytest

from nram_bench import limits

LOAD = """
import json, sys, time
from nram_bench import InputError, load_task
try:
    task = load_task(sys.argv[1])
    rows = len(task.training_rows) + len(task.test_rows)
except InputError:
    rows = 0
seconds = time.process_time()
peak = next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(json.dumps([rows, seconds, 1024 * peak]))
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="peak memory is read from /proc")


def write_sums(path, rows):
    rng = random.Random(0)
    lists = ([row, *rng.choices(range(-5000, 5000), k=row % 8)] for row in range(rows))
    if path.suffix == ".csv":
        path.write_text("xs,output\n" + "".join(f'"{xs}",{sum(xs)}\n' for xs in lists))
    else:
        objects = [f'{{"xs": {xs}, "output": {sum(xs)}}}' for xs in lists]
        path.write_text("\n".join(objects) if path.suffix == ".jsonl" else f"[{','.join(objects)}]")
    return path


def load(path):
    """The rows read, the processor seconds and the peak bytes, of a process that does nothing else."""
    return json.loads(subprocess.check_output([sys.executable, "-c", LOAD, path]))


@pytest.mark.benchmark(group="loading a million rows")
@pytest.mark.parametrize("suffix", ["csv", "jsonl", "json"])
def test_loading(benchmark, tmp_path, suffix):
    file = tmp_path / f"sums.{suffix}"
    most = limits.EXAMPLE_ROWS
    _, tenth_seconds, tenth_peak = load(write_sums(file, most // 10))
    rows, seconds, peak = benchmark.pedantic(load, (write_sums(file, most),), rounds=1)
    refused_rows, refusal_seconds, _ = load(write_sums(file, most + 2))
    benchmark.extra_info.update(
        processor_seconds=seconds,
        peak_bytes=peak,
        tenth_seconds=tenth_seconds,
        tenth_peak_bytes=tenth_peak,
        refusal_seconds=refusal_seconds,
    )
    assert (rows, refused_rows) == (most, 0)
    assert seconds <= 10 * tenth_seconds
    assert peak <= 10 * tenth_peak
    assert refusal_seconds <= seconds / 2
