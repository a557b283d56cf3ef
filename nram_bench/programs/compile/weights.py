"""Build the weights of an `mlp` controller from the logits that each case of a program raises."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import DTypeLike

from nram_bench import limits
from nram_bench.machine import MLP, Machine
from nram_bench.machine.circuits import SHARPNESS
from nram_bench.machine.model import Model, weight_count
from nram_bench.programs.graph import Test

Units = Mapping[frozenset[Test], Sequence[int]]
"""Hidden units. Each is 1 when all of its tests pass and 0 otherwise, and raises the logits that it lists."""


def build_model(machine: Machine, units: Units, dtype: DTypeLike = np.float64) -> Model:
    """Build the model with these hidden units. It halts where a unit raises the last logit."""
    controller = MLP((len(units),))
    count = weight_count(machine, controller)
    limits.require_room("This program's model", count * np.dtype(dtype).itemsize)
    model = Model(machine, controller, np.zeros(count, dtype))
    weight, bias, output, output_bias = model.tensors().values()
    for unit, (tests, logits) in enumerate(units.items()):
        bias[unit] = 1 - sum(is_zero for _, is_zero in tests)
        for register, is_zero in tests:
            weight[register, unit] = 1 if is_zero else -1
        output[unit, logits] = SHARPNESS
    output[:, -1] *= 2
    output_bias[-1] = -SHARPNESS
    return model
