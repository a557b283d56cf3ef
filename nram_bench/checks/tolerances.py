"""Tolerances, from the dtype and the depth of the computation. docs/checks.md derives them."""

import math

import numpy as np
from numpy.typing import DTypeLike

from nram_bench.machine.layout import Machine

# Small enough that a difference seldom straddles a ReLU's kink, and that its truncation error is negligible.
NUDGE = 2.0**-17
_EPSILONS_PER_STAGE = 32


def depth(machine: Machine, steps: int = 1) -> int:
    """The stages that a value passes: in each step the controller, every gate and the register update."""
    return steps * (len(machine.gates) + 2)


def rounding(dtype: DTypeLike, stages: int = 1) -> float:
    """Each stage rounds independently, so the errors add up as a random walk does."""
    return _EPSILONS_PER_STAGE * float(np.spacing(np.ones((), dtype))) * math.sqrt(stages)


def backward_rounding(dtype: DTypeLike, stages: int) -> float:
    """A gradient passes every stage twice."""
    return rounding(dtype, 2 * stages)


def against_differences(dtype: DTypeLike, stages: int) -> float:
    """Besides the gradient's own rounding, a difference divides the reference's by the nudge."""
    return backward_rounding(dtype, stages) + rounding(np.float64, stages) / NUDGE
