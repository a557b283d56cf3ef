"""The example package, JAX apart, works from its entry points alone. Its own tests cover JAX."""

import ast
import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import nram_bench

EXAMPLE = Path(__file__).parents[1] / "examples" / "nram-example"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """Runs nram-bench with the example's metadata and source on its path, as if it were installed."""
    project = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]
    folder = tmp_path_factory.mktemp("example")
    metadata = folder / "nram_example-0.dist-info"
    metadata.mkdir()
    extras = "".join(f"Provides-Extra: {extra}\n" for extra in project["optional-dependencies"])
    (metadata / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n{extras}")
    lines = []
    for group, points in project["entry-points"].items():
        lines += [f"[{group}]", *(f"{name} = {value}" for name, value in points.items())]
    (metadata / "entry_points.txt").write_text("\n".join(lines))
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(folder), str(EXAMPLE / "src")])}

    def call(*arguments):
        command = [sys.executable, "-c", "from nram_bench.cli.app import main; main()", *map(str, arguments)]
        done = subprocess.run(command, env=environment, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return call


def test_it_imports_the_public_names_alone():
    nodes = [node for path in EXAMPLE.glob("src/**/*.py") for node in ast.walk(ast.parse(path.read_text()))]
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom) and node.module.startswith("nram_")]
    ours = [node for node in imports if not node.module.startswith("nram_example")]
    assert {node.module for node in ours} == {"nram_bench"}
    assert {name.name for node in ours for name in node.names} <= set(nram_bench.__all__)


def test_its_parts_are_listed(program):
    listing = program("list")
    for row in (r"square +1-10 +2n\+4 +default, .*plugins", "sqr +1", "rmsprop +Divides", "lookup +A row"):
        assert re.search(f"^{row}", listing, re.MULTILINE)
    assert re.search(r"^minijax +float32|nram-example\[jax\]", listing, re.MULTILINE)


def test_its_parts_pass_the_checks(program):
    parts = "--task square --gate sqr --controller lookup --optimizer rmsprop"
    assert re.search(r"square +ok +ok +ok +ok +ok", program("check", *parts.split()))
    for case in ("gates/sqr", "gradients/lookup"):
        assert "passed." in program("check", "--backend", "numba", "--dtype", "float32", "--case", case)


def test_its_task_is_learned_with_all_of_its_parts_and_reported(program, tmp_path):
    program("run", "--task", "square", "--recipe", "plugins", "--updates", 6000, "--out", tmp_path)
    (path,) = tmp_path.rglob("*.json")
    record = json.loads(path.read_text())
    assert record["solved"]
    assert (record["recipe"]["machine"]["controller"], record["recipe"]["optimizer"]["name"]) == (
        "lookup",
        "rmsprop",
    )
    assert re.search(r"square.*1 of 1", program("report", tmp_path))
    assert re.search(r"square +external +yes +yes", program("score", path.parent / record["model"]))


def test_its_method_learns_its_task(program, tmp_path):
    assert re.search(r"^evolve +.*Redraws", program("list"), re.MULTILINE)
    assert re.search(r"evolve +ok", program("check", "--method", "evolve"))
    program("run", "--task", "square", "--recipe", "evolve", "--out", tmp_path)
    (record,) = (json.loads(path.read_text()) for path in tmp_path.rglob("*.json"))
    assert (record["method"], record["solved"]) == ("evolve", True)
