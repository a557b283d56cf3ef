"""Gradient descent's settings. recipes/gradient.toml, the default recipe, lies over these defaults."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from nram_bench import MachineSettings

_MOST_UPDATES = 10**12

Amount = Annotated[float, Field(ge=0, le=1e6)]
Bias = Annotated[float, Field(ge=-1e3, le=1e3)]
Share = Annotated[float, Field(ge=0, le=1)]
Decay = Annotated[float, Field(ge=0, lt=1)]
Count = Annotated[int, Field(ge=0, le=_MOST_UPDATES)]
PositiveCount = Annotated[int, Field(ge=1, le=_MOST_UPDATES)]
Steps = Annotated[int, Field(ge=0, le=1_000_000)]
Cells = Annotated[int, Field(ge=0, le=100_000)]
Examples = Annotated[int, Field(ge=1, le=65_536)]


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class InitSettings(_Section):
    distribution: Literal["normal", "uniform", "own"] = "normal"
    scale: Amount = 1.0
    output_scale: Amount = 0.3
    centre_inputs: bool = True
    tested_registers: Count = 0
    register_bias: Bias = 2.0
    read_bias: Bias = 3.0
    chain_bias: Bias = 0.0
    keep_bias: Bias = 2.0
    halt_bias: Bias = -2.0


class LossSettings(_Section):
    kind: Literal["paper", "expected", "mixture"] = "mixture"
    guard: Literal["add", "max"] = "add"
    epsilon: float = Field(default=1e-3, ge=1e-30, lt=1)
    overrun_cost: Amount = 0.0
    l2: Amount = 0.0
    entropy_bonus: Amount = 0.001
    entropy_decay: float = Field(default=500.0, gt=0)


class OptimizerSettings(_Section):
    name: str = Field(default="adam", json_schema_extra={"plugin": "optimizer"})
    learning_rate: float = Field(default=0.015, gt=0)
    beta1: Decay = 0.9
    beta2: Decay = 0.99
    epsilon: float = Field(default=1e-8, gt=0)
    options: dict[str, Any] = {}
    activation_clip: Amount = 0.0
    norm_clip: Amount = 1.0
    normalise: Amount = 0.0
    gradient_noise: Amount = 0.0
    wiring_noise: Amount = 0.3
    steady_noise: bool = False
    weight_decay: Amount = 0.0
    branch_decay: Amount = 0.0
    halt_delay: Count = 0
    polish_rate: float = Field(default=1.0, gt=0, le=1)


class DataSettings(_Section):
    batch: Examples = 16
    least_memory: Cells = 12
    spare_cells: Cells = 3
    extra_steps: Steps = 1


class CurriculumSettings(_Section):
    enabled: bool = True
    start: Cells = 6
    largest: Cells = 10
    threshold: Share = 0.1
    relative: bool = False
    least_updates: Count = 100
    focus: Share = 0.0
    ahead: bool = True
    withheld: Share = 0.0


class ValidationSettings(_Section):
    every: PositiveCount = 100
    average: PositiveCount = 1
    step_factor: int = Field(default=1, ge=1, le=100)


class BudgetSettings(_Section):
    updates: Count = 100_000
    attempt_updates: Count = 3_000
    patience: Count = 1_000
    persistence: Amount = 0.0
    revivals: Count = 0


class GradientSettings(_Section):
    machine: MachineSettings = MachineSettings()
    init: InitSettings = InitSettings()
    loss: LossSettings = LossSettings()
    optimizer: OptimizerSettings = OptimizerSettings()
    data: DataSettings = DataSettings()
    curriculum: CurriculumSettings = CurriculumSettings()
    validation: ValidationSettings = ValidationSettings()
    budget: BudgetSettings = BudgetSettings()
    schedule: dict[str, list[Any]] = Field(default={}, json_schema_extra={"schedule": True})
