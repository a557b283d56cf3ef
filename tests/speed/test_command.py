"""`nram-bench speed`, as a user runs it."""

import json
import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from nram_bench.cli.app import app
from nram_bench.errors import InputError
from nram_bench.registry import Registry
from nram_bench.speed.comparison import choose_entrants
from nram_bench.speed.printing import comparison_text

PLUG_INS = """
import dataclasses
from nram_bench import Gate
from nram_numba import NumbaBackend
from nram_tasks.reverse import Reverse

TRIPLE = Gate("triple", 1, lambda a: 3 * a)

class Twin(NumbaBackend):
    name = "twin"
    modes = ("honest", "cheating")

    def gradient(self, *job):
        result = super().gradient(*job)
        return dataclasses.replace(result, weights=result.weights * (self.mode == "honest"))

class Mine(Reverse):
    name = "mine"

    def recipes(self):
        return {}
"""


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    """A plug-in backend beside numba, on a task from a file."""
    folder = tmp_path_factory.mktemp("plugin")
    (folder / "twin.py").write_text(PLUG_INS)
    distribution = folder / "twin-1.0.dist-info"
    distribution.mkdir()
    (distribution / "METADATA").write_text("Name: twin\nVersion: 1.0\n")
    (distribution / "entry_points.txt").write_text("[nram_bench.backends]\ntwin = twin:Twin\n")
    options = (
        "--backend Numba,twin --task twin.py:Mine --memory-size 8 --batch 5 --rounds 2 --train 20 --json"
    )
    return subprocess.run(
        [sys.executable, "-c", "from nram_bench.cli.app import main; main()", "speed", *options.split()],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": str(folder)},
        capture_output=True,
        text=True,
    )


def test_each_backend_and_mode_has_a_row(compared):
    rows = json.loads(compared.stdout)
    assert {(row["backend"], row["mode"]) for row in rows} == {("numba", "fused"), ("twin", "honest")}
    for row in rows:
        assert (row["task"], row["memory_size"], row["batch"], row["threads"]) == ("mine", 8, 5, 1)
        assert 0 < row["quartiles"][0] <= row["seconds"] <= row["quartiles"][1]
        assert row["trained_seconds"] > 0
        assert row["peak_bytes"] > row["job_bytes"] >= 0


def test_a_wrong_backend_gets_no_time(compared):
    assert compared.returncode == 1
    assert "twin:cheating has no time: its gradient at" in compared.stderr
    assert "Traceback" not in compared.stderr


def test_plug_ins_of_every_kind_come_from_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.py").write_text(PLUG_INS)
    (tmp_path / "mine.toml").write_text("[machine]\nregisters = 2\ngates = ['read', 'triple', 'write']")
    options = "--backend twin:honest --task mine --recipe mine.toml --operation gate:Triple --rounds 1 --json"
    plugins = [f"--plugin=own.py:{name}" for name in ("Twin", "Mine", "TRIPLE")]
    (row,) = json.loads(CliRunner().invoke(app, ["speed", *options.split(), *plugins]).stdout)
    assert (row["backend"], row["task"], row["operation"]) == ("twin", "mine", "gate:triple")


def test_a_suite_is_refused_before_any_of_its_tasks_is_timed():
    result = CliRunner().invoke(app, ["speed", "--backend", "numba", "--task", "paper", "--memory-size", "4"])
    assert "The memory size for" in str(result.exception)
    assert "Starting" not in result.output


def test_the_table_has_the_times_and_warns_of_a_busy_machine(compared):
    fast, slow = json.loads(compared.stdout)
    fast |= {"seconds": 0.0005, "quartiles": [0.00049, 0.00051], "cores_used": 1.0}
    slow |= {"seconds": 0.125, "quartiles": [0.1, 0.15], "cores_used": 1.0}
    text = comparison_text([fast, slow])
    assert all(part in text for part in ("0.500 ±2%", "125 ±20%", "250.0", fast["cpu"]))
    assert "busy" not in text
    assert "busy" in comparison_text([fast, slow | {"cores_used": 0.5}])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--backend nunba", "Did you mean 'numba'"),
        ("--backend numpy", "forward only"),
        ("--backend numba:eager", "no mode 'eager'"),
        ("--device cuda", "no device 'cuda'"),
        ("--operation backward", "Unknown operation"),
        ("--memory-size 0", "memory size"),
        ("--task merge --memory-size 3", "memory size for 'merge'"),
        ("--task registers --memory-size 99", "always has M"),
        ("--memory-size 100000", "needs about"),
        ("--task wide.py:double", "too large for fuzzy mode"),
        ("--steps 0", "number of steps"),
        ("--batch 0", "The batch"),
        ("--threads 0", "number of threads"),
        ("--rounds 0", "number of rounds"),
    ],
)
def test_bad_options_are_refused_before_anything_starts(options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "wide.py").write_text("def double(n: int) -> int:\n    return 2 * n\n")
    default = [] if "--backend" in options else ["--backend", "numba"]
    result = CliRunner().invoke(app, ["speed", *default, *options.split()])
    assert isinstance(result.exception, InputError)
    assert message in str(result.exception)
    assert "Starting" not in result.output


@pytest.mark.needs("torch")
def test_a_name_means_all_its_modes_and_each_counts_once():
    found = choose_entrants(Registry(), ["torch:compile", "TORCH", "numba"], "cpu", 1, print)
    assert list(found) == ["torch:compile", "torch:eager", "numba:fused"]
