"""`report` over 10,000 runs must take at most 10 seconds and 500 MB."""

import json
import subprocess
import sys

import pytest

from tests.reports.synthetic import rate, record, store

TASKS, RECIPES, SEEDS = ("copy", "listk", "merge", "walkbst"), 10, 250
MOST_SECONDS, MOST_BYTES = 10, 500e6
# A child's peak memory starts at its parent's, so a small process stands between pytest and the program.
MEASURE = """
import json, resource, subprocess, sys
program = [sys.executable, "-c", "from nram_bench.cli.app import main; main()", "report", *sys.argv[1:]]
subprocess.run(program, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(json.dumps([used.ru_utime + used.ru_stime, used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)]))
"""


def measure(*arguments):
    """Processor seconds, which other work on the machine does not add to, and peak bytes."""
    return json.loads(subprocess.check_output([sys.executable, "-c", MEASURE, *map(str, arguments)]))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    records = (
        record(
            task, f"r{number}", seed, seed % 10 <= number, attempts=3, points=30, settings=rate(number + 1.0)
        )
        for task in TASKS
        for number in range(RECIPES)
        for seed in range(SEEDS)
    )
    measure(store(folder / "records", records), "--out", folder / "runs.csv")
    return folder


@pytest.mark.benchmark(group="report on 10,000 runs")
@pytest.mark.parametrize(
    ("source", "suffix"), [("records", "md"), ("records", "csv"), ("records", "html"), ("runs.csv", "md")]
)
def test_report(benchmark, folder, source, suffix):
    out = folder / f"report.{suffix}"
    arguments = (folder / source, "--out", out, *([] if suffix == "csv" else ["--baseline", "r0"]))
    seconds, peak = benchmark.pedantic(measure, arguments, rounds=1)
    benchmark.extra_info.update(processor_seconds=seconds, peak_bytes=peak)
    text = out.read_text(encoding="utf-8")
    assert text.count("\n") == 10_001 if suffix == "csv" else "25 of 250" in text
    assert seconds <= MOST_SECONDS
    assert peak <= MOST_BYTES
