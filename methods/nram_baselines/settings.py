"""The baselines' settings."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class NetworkSettings(_Section):
    width: int = Field(default=48, ge=4, le=4096, multiple_of=4)
    depth: int = Field(default=4, ge=1, le=64)


class OptimizerSettings(_Section):
    learning_rate: float = Field(default=0.003, gt=0, le=1)
    muon_rate: float = Field(default=0.015, ge=0, le=1)
    weight_decay: float = Field(default=0.01, ge=0, le=1)
    decay_updates: int = Field(default=1000, ge=1, le=10**12)


class DataSettings(_Section):
    batch_cells: int = Field(default=512, ge=1, le=65_536)
    spare_cells: int = Field(default=32, ge=0, le=10_000)


class ValidationSettings(_Section):
    every: int = Field(default=200, ge=1, le=10**12)
    mode: Literal["discrete", "fuzzy", "both"] = "discrete"  # A predictor has one kind of answer.
    robust: bool = True


class BudgetSettings(_Section):
    updates: int = Field(default=10_000, ge=0, le=10**12)
    polish_updates: int = Field(default=1500, ge=0, le=10**12)
    relative_updates: int = Field(default=1200, ge=0, le=10**12)


class BaselineSettings(_Section):
    network: NetworkSettings = NetworkSettings()
    optimizer: OptimizerSettings = OptimizerSettings()
    data: DataSettings = DataSettings()
    validation: ValidationSettings = ValidationSettings()
    budget: BudgetSettings = BudgetSettings()
