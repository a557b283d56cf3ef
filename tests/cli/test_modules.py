"""A module's models in every command that opens one."""

from pathlib import Path

import pytest

pytestmark = pytest.mark.needs("torch")
NET = """
from torch import nn

from nram_torch import ModuleController


class Net(ModuleController):
    name = "net"

    def module(self, inputs, outputs):
        return nn.Sequential(nn.Linear(inputs, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, outputs))
"""
TRAIN = ["run", "--task", "access", "--updates", 2, "--set", "validation.examples=2"]


def test_they_work_once_its_file_is_named_and_otherwise_the_message_says_how(cli):
    Path("net.py").write_text(NET)
    assert cli(*TRAIN, "--set", "controller=net.py:Net")[0] == 0
    (model,) = Path("runs").rglob("*.safetensors")
    commands = [
        (["score", model], "discrete error"),
        (["explain", model], "Each step"),
        (["exec", model, "--memory", "1 2 0", "--steps", 3], "\n"),
        ([*TRAIN, "--start", model, "--out", "tuned"], "gradient (from access"),
    ]
    for command, words in commands:
        status, _, messages = cli(*command)
        assert status == 2
        assert "--plugin FILE.py" in messages
        status, output, _ = cli(*command, "--plugin", "net.py")
        assert status == 0
        assert words in output
    assert cli(*TRAIN, "--start", model, "--out", "tuned", "--set", "controller=net.py:Net")[0] == 0
    assert len(list(Path("tuned").rglob("*.json"))) == 1

    page = ["report", "runs", "--format", "html", "--table", "summary", "--plot", "curves"]
    assert "--plugin FILE.py" in cli(*page)[1]
    assert "Each step" in cli(*page, "--plugin", "net.py:Net")[1]
