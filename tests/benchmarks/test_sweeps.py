"""`--jobs 2` against `--jobs 1`, as whole commands: start-up, storing and the table included."""

import subprocess
import sys
import time

from nram_bench.storage.record_files import json_files, read_record

RUNS = 24


def sweep(folder, jobs, runs=RUNS):
    """No run solves `merge` on this budget, so all spend the whole of it."""
    program = [sys.executable, "-c", "from nram_bench.cli.app import main; main()"]
    options = f"--task merge --recipe paper --updates 500 --seeds 1-{runs} --jobs {jobs}".split()
    started = time.perf_counter()
    subprocess.run([*program, "run", *options, "--out", folder], check=True, capture_output=True)
    return time.perf_counter() - started


def outcomes(folder):
    return {record.key: (record.updates, record.errors) for _, record in map(read_record, json_files(folder))}


def test_two_jobs_against_one(benchmark, record_property, tmp_path):
    sweep(tmp_path / "warm", 1, runs=1)  # Compiling stays outside the clock.
    one = sweep(tmp_path / "one", 1)
    two = benchmark.pedantic(sweep, (tmp_path / "two", 2))
    benchmark.extra_info.update(runs=RUNS, one_job_seconds=one, speed_up=one / two)
    record_property(
        "--jobs 2 against --jobs 1", f"{two:.1f} s against {one:.1f} s, {one / two:.2f} times as fast"
    )
    assert len(outcomes(tmp_path / "one")) == RUNS
    assert outcomes(tmp_path / "two") == outcomes(tmp_path / "one")
