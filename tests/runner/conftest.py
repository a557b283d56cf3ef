import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from nram_bench.runner.api import run
from nram_bench.storage.record_files import json_files, read_record

HERE = Path(__file__).parent
TIMINGS = ("seconds", "cpu_seconds", "compile_seconds", "test_seconds", "found_seconds", "waited_seconds")
# The children of a shell's background job would otherwise ignore it.
HEED_CTRL_C = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"


class Sweeps:
    """Sweeps of the tasks in tiny.py, in one temporary folder."""

    recipe = HERE / "tiny.toml"

    def __init__(self, folder):
        self.folder, self.out = folder, folder / "out"
        self.processes = []

    @staticmethod
    def task(name="Tiny"):
        return f"{HERE / 'tiny.py'}:{name}"

    @staticmethod
    def method(name):
        return f"{HERE / 'ways.py'}:{name}"

    def run(self, task=None, **options):
        return run(task or self.task(), **{"recipe": self.recipe, "out": self.out, **options})

    def start(self, *options, task="Tiny", recipe=recipe):
        program = [sys.executable, "-c", f"{HEED_CTRL_C}; from nram_bench.cli.app import main; main()"]
        command = ["run", "--task", self.task(task), "--recipe", recipe, "--out", self.out, *options]
        return self.spawn([*program, *command])

    def spawn(self, command):
        """Its output goes to the file named by its `log`."""
        log = self.folder / f"{len(self.processes)}.log"
        with log.open("w") as file:
            process = psutil.Popen(
                list(map(str, command)), cwd=self.folder, stdout=file, stderr=subprocess.STDOUT
            )
        process.log = log
        self.processes.append(process)
        return process

    def files(self, suffix="json"):
        return sorted(self.out.rglob(f"*.{suffix}"))

    def stored(self):
        """Fails on a damaged record."""
        found = sorted(map(read_record, json_files(self.out)), key=lambda each: each.record.seed)
        return [self.outcome(each.record) for each in found]

    @staticmethod
    def outcome(record):
        """All of a record that is the same each time."""
        varying = {"history": {"__all__": set(TIMINGS)}, "provenance": {"finished"}, "model": True}
        return record.model_dump(exclude=dict.fromkeys(TIMINGS, True) | varying)

    def outcomes(self, results):
        return [self.outcome(result.record) for result in results]

    @staticmethod
    def until(condition):
        deadline = time.monotonic() + 300  # Only to end a test that hangs.
        while not (value := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.005)
        return value


@pytest.fixture
def sweeps(tmp_path):
    sweeps = Sweeps(tmp_path)
    yield sweeps
    for process in sweeps.processes:
        if process.poll() is None:
            process.kill()
            process.wait()


@pytest.fixture
def learn(sweeps):
    """Run a method, which may be named as a class in ways.py, under its own default recipe."""

    def learn(method, **options):
        method = sweeps.method(method) if isinstance(method, str) else method
        return sweeps.run(**{"method": method, "recipe": None, **options})

    return learn


@pytest.fixture(scope="session")
def uninterrupted():
    """The outcomes of seeds 0-59."""
    return [Sweeps.outcome(result.record) for result in run(Sweeps.task(), None, Sweeps.recipe, seeds="0-59")]
