"""What a user waits for besides training: commands, discrete execution and scoring."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from nram_bench.evaluation.scores import score_model
from nram_bench.machine.batch import UNSCORED
from nram_bench.machine.discrete import run_discrete
from nram_bench.registry import Registry

pytestmark = [pytest.mark.short, pytest.mark.benchmark(max_time=0.3, min_rounds=3)]

PROGRAM = [sys.executable, "-c", "from nram_bench.cli.app import main; main()"]
TASKS = [name for name in Registry().names("task") if Registry().task(name).robust_sizes]
LARGE_FUZZY_EVALUATION = """
from nram_bench.evaluation import error_rates, test_sets
from nram_bench.registry import Registry

task = Registry().task("walkbst")
examples = {50: test_sets.extrapolation_set(task)[50]}
print(error_rates.fuzzy_errors(Registry().backend("numba"), task.reference(), examples)[50])
"""


def label(benchmark, operation, backend, mode, **known):
    unknown = dict.fromkeys(["memory_size", "steps", "batch", "controller", "weights"])
    benchmark.group = operation
    benchmark.extra_info.update(unknown, operation=operation, backend=backend, mode=mode, threads=1, **known)
    if backend == "numba":
        benchmark.extra_info.update(device="cpu", dtype="float32")


def label_reference(benchmark, operation, task, backend="discrete", mode=None, **known):
    label(benchmark, operation, backend, mode, task=task, controller="mlp", weights="reference", **known)


@pytest.mark.parametrize("count", [16, 32, 256])
@pytest.mark.parametrize("size", [10, 32, 64, 128])
def test_discrete_execution(benchmark, size, count):
    task = Registry().task("copy")
    model, batch = task.reference(), task.batch(np.random.RandomState(0), 4, count, size)
    label_reference(benchmark, "discrete", task.name, memory_size=size, steps=batch.longest, batch=count)
    outcome = benchmark(run_discrete, model, batch)
    scored = batch.expected != UNSCORED
    assert (outcome.memory[scored] == batch.expected[scored]).all()


@pytest.mark.parametrize("name", TASKS)
def test_scoring(benchmark, name):
    task = Registry().task(name)
    label_reference(benchmark, "score", name)
    assert benchmark.pedantic(score_model, (task.reference(), task, Registry().backend("numba"))).clean


def test_fuzzy_evaluation_at_size_50(benchmark, request):
    """In a process of its own, so that all of the memory is this job's."""

    def evaluate():
        peak = 0
        with psutil.Popen([sys.executable, "-c", LARGE_FUZZY_EVALUATION], stdout=subprocess.PIPE) as process:
            while process.poll() is None:
                peak = max(peak, process.memory_info().rss)
                time.sleep(0.005)
            return float(process.stdout.read()), peak

    label_reference(benchmark, "fuzzy evaluation at size 50", "walkbst", "numba", "fused")
    error, peak = benchmark.pedantic(evaluate)
    assert error == 0
    assert peak < 1e9
    benchmark.extra_info["peak_bytes"] = peak
    request.node.user_properties.append(("peak MB", round(peak / 1e6)))


def test_help(benchmark):
    benchmark.group = "nram-bench --help"
    assert b"speed" in benchmark(subprocess.check_output, [*PROGRAM, "--help"])


def test_run_access(benchmark, tmp_path):
    def run():
        folder = tempfile.mkdtemp(dir=tmp_path)  # A finished run would not be done again.
        subprocess.run(
            [*PROGRAM, "run", "--task", "access", "--out", folder], check=True, capture_output=True
        )
        return [json.loads(path.read_text()) for path in Path(folder).rglob("*.json")]

    label(benchmark, "nram-bench run", "numba", "fused", task="access")
    files = benchmark.pedantic(run, rounds=3, warmup_rounds=1)
    assert [record["solved"] for record in files if "solved" in record] == [True]
