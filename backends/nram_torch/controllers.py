"""Any `nn.Module` as a controller."""

import copy
import functools
from abc import abstractmethod
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import safetensors.numpy
import torch
from torch import Tensor, nn

from nram_bench.errors import InputError
from nram_bench.machine.arrays import Array
from nram_bench.machine.controllers import Controller, Shapes, Tensors
from nram_bench.machine.layout import Machine
from nram_torch.layers import Layer, Layers, Weights, find_layers
from nram_torch.placing import (
    LOGIT_BIAS,
    LOGIT_SCALE,
    PlacedModule,
    as_arrays,
    trained,
    transposed,
    untrained,
)
from nram_torch.runtime import cpu_settings

_USUAL_MACHINE = Machine(6)


@dataclass(frozen=True)
class ModuleController(Controller):
    """Any `nn.Module` as a controller. A subclass sets `name` and writes `module`.

    The module maps inputs (batch × register) to logits. If the subclass sets `carry_size`, it maps
    (inputs, carry) to (logits, carry) instead. It runs in evaluation mode. The model's tensors are its
    parameters, transposed, so that a matrix is inputs × outputs as in every other controller.
    Buffers and frozen parameters are not among them: they are saved with the model, and never change.

    >>> from torch import nn
    >>> from nram_torch import ModuleController
    >>> class Linear(ModuleController):
    ...     name = "linear"
    ...
    ...     def module(self, inputs, outputs):
    ...         return nn.Linear(inputs, outputs)
    >>> Linear().shapes(inputs=4, outputs=308)
    {'weight': (4, 308), 'bias': (308,)}
    """

    # Fixed tensors that stand in for the module's own. Bytes, since caches hash a controller.
    _fixed: bytes = field(default=b"", init=False, repr=False)

    revision: ClassVar[int] = 2

    @abstractmethod
    def module(self, inputs: int, outputs: int) -> nn.Module:
        """A new module of this size. The parameters to train get their starting values from the run."""

    def shapes(self, inputs: int, outputs: int) -> Shapes:
        return dict(self._built(inputs, outputs).shapes)

    @property
    def input_layer(self) -> Layer | None:
        return self._found("input")

    @property
    def output_layer(self) -> Layer | None:
        return self._found("output")

    def own_tensors(self, inputs: int, outputs: int, rng: np.random.RandomState) -> Tensors:
        module = self._new_module(inputs, outputs, seed=rng.randint(2**31))
        return as_arrays(trained(module) | untrained(module))

    def fixed_tensors(self, inputs: int, outputs: int) -> Tensors:
        return as_arrays(untrained(self._built(inputs, outputs).module)) | _loaded(self._fixed)

    def with_fixed(self, inputs: int, outputs: int, tensors: Tensors) -> Self:
        held = self.fixed_tensors(inputs, outputs)
        shapes = {name: value.shape for name, value in held.items()} | {
            LOGIT_SCALE: (1,),
            LOGIT_BIAS: (outputs,),
        }
        changed = _loaded(self._fixed)
        for name, value in tensors.items():
            if name not in shapes:
                raise InputError(f"The module of controller {self.name!r} has no tensor {name!r}.")
            if np.shape(value) != shapes[name]:
                raise InputError(f"Tensor {name!r} has shape {np.shape(value)}, but needs {shapes[name]}.")
            if np.isnan(value).any():  # A mask may well be infinite.
                raise InputError(f"Tensor {name!r} must hold no NaN.")
            if name not in held or not np.array_equal(value, held[name]):
                changed[name] = np.array(value, order="C")
        return self._holding(safetensors.numpy.save(changed) if changed else b"")

    def with_logit_map(self, inputs: int, scale: float, biases: Array) -> Self | None:
        if self._declares("output_layer"):
            return None
        return self.with_fixed(inputs, len(biases), {LOGIT_SCALE: np.array([scale]), LOGIT_BIAS: biases})

    def initial_tensor(self, name: str, shape: tuple[int, ...], rng: np.random.RandomState) -> Array:
        is_scale = len(shape) == 1 and name.endswith("weight")  # As in a normalisation layer.
        return np.ones(shape) if is_scale else super().initial_tensor(name, shape, rng)

    def forward(self, tensors: Tensors, inputs: Array, carry: Array) -> tuple[Array, Array, Any]:
        dtype = np.result_type(inputs, *tensors.values())
        arrays = inputs, carry, *(tensor.T for tensor in tensors.values())
        with cpu_settings(torch.get_num_threads()), torch.enable_grad():
            leaves = [torch.from_numpy(np.array(array, dtype)).requires_grad_() for array in arrays]
            sizes = tuple((name, tensor.shape) for name, tensor in tensors.items())
            placed = _placed(self, inputs.shape[1], sizes, leaves[0].dtype, leaves[0].device)
            logits, after = outputs = placed(leaves[2:], *leaves[:2])
        return logits.detach().numpy().copy(), after.detach().numpy().copy(), (leaves, outputs)

    def backward(
        self, tensors: Tensors, saved: Any, d_logits: Array, d_carry: Array, d_tensors: Tensors
    ) -> tuple[Array, Array]:
        leaves, outputs = saved
        seeds = [torch.tensor(seed, dtype=outputs[0].dtype) for seed in (d_logits, d_carry)]
        with cpu_settings(torch.get_num_threads()):
            gradients = torch.autograd.grad(outputs, leaves, seeds, retain_graph=True, materialize_grads=True)
        d_inputs, d_before, *d_weights = gradients
        for name, gradient in zip(tensors, d_weights, strict=True):
            d_tensors[name][...] += gradient.numpy().T
        return d_inputs.numpy(), d_before.numpy()

    def _network(self, weights: Weights, inputs: Tensor, carry: Tensor) -> tuple[Tensor, Tensor]:
        sizes = tuple((name, tuple(value.shape)) for name, value in weights.items())
        placed = _placed(self, inputs.shape[1], sizes, inputs.dtype, inputs.device)
        return placed(list(map(transposed, weights.values())), inputs, carry)

    @classmethod
    def _declares(cls, layer: str) -> bool:
        return getattr(cls, layer) is not getattr(ModuleController, layer)

    def _holding(self, fixed: bytes) -> Self:
        other = copy.copy(self)
        object.__setattr__(other, "_fixed", fixed)
        return other

    def _new_module(self, inputs: int, outputs: int, seed: int) -> nn.Module:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            module = self.module(inputs, outputs)
        if not isinstance(module, nn.Module):
            raise InputError(f"The method `module` of controller {self.name!r} must return an nn.Module.")
        return module.eval()

    def _built(self, inputs: int, outputs: int) -> "_Built":
        built = _BUILT[plain := self._holding(b"")]
        if (inputs, outputs) not in built:
            # One seed, so that what is not trained is the same in every process.
            module = self._new_module(inputs, outputs, seed=0)
            shapes = tuple((name, tuple(value.shape)[::-1]) for name, value in trained(module).items())
            if not shapes:
                raise InputError(f"The module of controller {self.name!r} has no parameters to train.")
            declared = [
                getattr(self, name) for name in ("input_layer", "output_layer") if self._declares(name)
            ]
            named = {name for layer in declared for name in layer or ()}
            if missing := named - dict(shapes).keys():
                name = min(missing)
                raise InputError(
                    f"Controller {self.name!r} names {name!r} in its input_layer or output_layer, but its "
                    "module has no such parameter to train. Unfreeze it, or leave the layer unnamed."
                )
            built[inputs, outputs] = _Built(plain, module, shapes, inputs, outputs)
        return built[inputs, outputs]

    def _found(self, layer: str) -> Layer | None:
        """A layer is asked for without a size, so it must be the same at every size that is in use."""
        built = _BUILT[self._holding(b"")].values()
        modules = list(built) or [self._built(_USUAL_MACHINE.registers, _USUAL_MACHINE.logits)]
        found = {getattr(_layers(each), layer) for each in modules}
        return found.pop() if len(found) == 1 else None


_Sizes = tuple[tuple[str, tuple[int, ...]], ...]


class _Built(NamedTuple):
    controller: ModuleController
    module: nn.Module
    shapes: _Sizes
    inputs: int
    outputs: int


_BUILT: dict[ModuleController, dict[tuple[int, int], _Built]] = defaultdict(dict)


@functools.cache
def _layers(built: _Built) -> Layers:
    controller = built.controller

    def network(weights: Weights, inputs: Tensor, carry: Tensor) -> tuple[Tensor, Tensor]:
        logits, carry = controller._network(weights, inputs, carry)
        if getattr(logits, "shape", None) != (len(inputs), built.outputs):
            raise InputError(
                f"The module of controller {controller.name!r} must give a tensor of batch × {built.outputs} "
                "logits. One that also gives a carry needs carry_size."
            )
        return logits, carry

    with cpu_settings(threads=1):
        return find_layers(network, dict(built.shapes), built.inputs, controller.carry_size)


@functools.lru_cache(maxsize=64)
def _placed(
    controller: ModuleController, inputs: int, shapes: _Sizes, dtype: torch.dtype, device: torch.device
) -> PlacedModule:
    # `forward` is not told the number of logits, so it finds its module by the shapes of the tensors.
    built = {
        (each.inputs, frozenset(each.shapes)): each for each in _BUILT[controller._holding(b"")].values()
    }
    module, names = built[inputs, frozenset(shapes)].module, [name for name, _ in shapes]
    return PlacedModule(module, names, _loaded(controller._fixed), dtype, device, bool(controller.carry_size))


def _loaded(fixed: bytes) -> dict[str, Array]:
    return safetensors.numpy.load(fixed) if fixed else {}
