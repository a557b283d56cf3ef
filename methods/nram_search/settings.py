"""The search's settings. docs/search.md describes them."""

from typing import Annotated

from pydantic import BaseModel, Field

import nram_bench

LARGEST_MEMORY = 65_532  # A value takes two bytes at most.

Steps = Annotated[int, Field(ge=0, le=1_000_000)]
Cells = Annotated[int, Field(ge=0, le=100_000)]


class MachineSettings(BaseModel):
    """The search builds a machine to fit each program, so it takes only the kinds of gate and a limit."""

    gates: tuple[str, ...] = Field(
        default=nram_bench.MachineSettings().gates, min_length=1, json_schema_extra={"plugin": "gate"}
    )
    steps: tuple[Steps, Steps] | None = None


class DataSettings(BaseModel):
    least_memory: Cells = 17
    spare_cells: Cells = 3
    extra_steps: Steps = 2


class SearchSettings(BaseModel):
    machine: MachineSettings = MachineSettings()
    data: DataSettings = DataSettings()
    candidates: int = Field(default=5_000_000, ge=1, le=10**12)
    start: Cells = 4
    steps: tuple[Steps, Steps] = (1, 2)
    temperature: float = Field(default=0.004, ge=0, le=1)
    size_penalty: float = Field(default=0.0055, ge=0, le=1)
    passing_credit: float = Field(default=0.2, ge=0, lt=1)
