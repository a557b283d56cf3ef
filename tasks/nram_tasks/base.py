"""What the built-in tasks share: their recipes and reference programs."""

import dataclasses
import textwrap
from collections.abc import Mapping
from pathlib import Path

from nram_bench import compile_program
from nram_bench.machine.layout import Machine
from nram_bench.machine.model import Model
from nram_bench.task import Task


class BuiltInTask(Task):
    program: str  # The reference program. It is for checks, and never reaches training.
    program_machine: Machine | None = None  # By default, the paper's gates.

    def reference(self) -> Model:
        model = compile_program(textwrap.dedent(self.program), self.program_machine)
        return dataclasses.replace(model, task=self.name)

    def recipes(self) -> Mapping[str, Path]:
        folder = Path(__file__).with_name("recipes") / self.name
        return {path.stem: path for path in sorted(folder.glob("*.toml"))}
