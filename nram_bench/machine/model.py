"""A model: a machine, a controller and its weights."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from nram_bench.errors import InputError
from nram_bench.machine.arrays import Array
from nram_bench.machine.batch import StepLimit
from nram_bench.machine.controllers import Controller, Tensors
from nram_bench.machine.layout import Machine
from nram_bench.signature import Signature


@dataclass(frozen=True, eq=False)
class Model:
    """A machine, a controller and its weights. It runs at any memory size, in either mode.

    >>> machine, controller = nb.Machine(registers=4), nb.MLP(hidden=())
    >>> tensors = {"layers.0.weight": np.zeros((4, 308)), "layers.0.bias": np.zeros(308)}
    >>> nb.Model.from_tensors(machine, controller, tensors).weights.shape
    (1540,)
    """

    machine: Machine
    controller: Controller
    weights: Array  # The controller's tensors, flattened and joined in the order of its shapes.
    task: str | None = None
    step_limit: StepLimit | None = None  # The limit it was trained under.
    source: str | None = None  # The program that it was compiled from.
    signature: Signature | None = None  # For a typed task: the function whose layout it expects.

    def __post_init__(self) -> None:
        count = weight_count(self.machine, self.controller)
        if not isinstance(self.weights, np.ndarray) or self.weights.shape != (count,):
            raise InputError(f"This machine and controller need a flat NumPy array of {count:,} weights.")

    @classmethod
    def from_tensors(
        cls,
        machine: Machine,
        controller: Controller,
        tensors: Tensors,
        task: str | None = None,
        step_limit: StepLimit | None = None,
    ) -> "Model":
        """From named tensors. Any that are not weights must be ones that the controller holds fixed."""
        shapes = controller.shapes(machine.registers, machine.logits)
        fixed = {name: tensor for name, tensor in tensors.items() if name not in shapes}
        holder: Controller | None = None
        if shapes.keys() <= tensors.keys():
            holder = controller.with_fixed(machine.registers, machine.logits, fixed) if fixed else controller
        if holder is None:
            raise InputError(
                f"This {controller.name} controller needs the tensors {list(shapes)}, not {sorted(tensors)}."
            )
        for name, shape in shapes.items():
            if np.shape(tensors[name]) != shape:
                raise InputError(f"Tensor {name!r} has shape {np.shape(tensors[name])}, but needs {shape}.")
        weights = np.concatenate([np.ravel(tensors[name]) for name in shapes])
        return cls(machine, holder, weights, task, step_limit)

    def tensors(self, flat: Array | None = None) -> dict[str, Array]:
        """Named views of the weights, or of another vector that is laid out like them."""
        vector = self.weights if flat is None else flat
        parts = _parts(self.controller, self.machine.registers, self.machine.logits)
        return {name: vector[part].reshape(shape) for name, part, shape in parts}

    def fixed_tensors(self) -> Tensors:
        """What the controller has besides the weights, such as a module's buffers."""
        return self.controller.fixed_tensors(self.machine.registers, self.machine.logits)

    def with_weights(self, weights: Array) -> "Model":
        """The same model with another weight vector. Other values lose it its source."""
        source = self.source if self.source and np.array_equal(weights, self.weights) else None
        return Model(
            self.machine, self.controller, weights, self.task, self.step_limit, source, self.signature
        )


def weight_count(machine: Machine, controller: Controller) -> int:
    return _parts(controller, machine.registers, machine.logits)[-1][1].stop


@functools.lru_cache(maxsize=64)
def _parts(controller: Controller, inputs: int, outputs: int) -> list[tuple[str, slice, tuple[int, ...]]]:
    parts, start = [], 0
    for name, shape in controller.shapes(inputs, outputs).items():
        parts.append((name, slice(start, start + math.prod(shape)), shape))
        start += math.prod(shape)
    return parts
