"""Between a module's tensors and a model's, which are their transposes."""

import contextlib
import copy
import threading
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from nram_bench.machine.arrays import Array
from nram_bench.machine.controllers import Tensors
from nram_torch.runtime import without_cudnn

# Fixed tensors that are not the module's own. Its logits are multiplied by one, and the other is added.
LOGIT_SCALE, LOGIT_BIAS = "nram_bench.logit_scale", "nram_bench.logit_bias"


class PlacedModule:
    """A private copy of a module, on one device and with a model's fixed tensors, to run on any weights."""

    def __init__(
        self,
        module: nn.Module,
        names: Sequence[str],
        fixed: Tensors,
        dtype: torch.dtype,
        device: torch.device,
        recurrent: bool,
    ) -> None:
        self._module, self._recurrent = copy.deepcopy(module).to(device, dtype), recurrent
        tensors = {name: torch.tensor(value, device=device) for name, value in fixed.items()}
        for name, tensor in untrained(self._module).items():
            if name in tensors:
                tensor.copy_(transposed(tensors[name]))
        self._scale = float(tensors.get(LOGIT_SCALE, 1))
        self._bias = tensors[LOGIT_BIAS].to(dtype) if LOGIT_BIAS in tensors else None
        # Where each weight goes, tied ones twice. `functional_call` would work that out at every step.
        positions = {id(self._module.get_parameter(name)): index for index, name in enumerate(names)}
        self._places = [
            (owner._parameters, name, positions[id(value)])
            for owner in self._module.modules()
            for name, value in owner._parameters.items()
            if id(value) in positions
        ]
        self._lock = threading.Lock()
        self._kernels = contextlib.nullcontext if device.type == "cpu" else without_cudnn

    def __call__(self, weights: Sequence[Tensor], inputs: Tensor, carry: Tensor) -> tuple[Tensor, Tensor]:
        """`weights` are in the order of `names`, and shaped as the module has them."""
        with self._lock, self._kernels():
            for parameters, name, index in self._places:
                parameters[name] = weights[index]  # type: ignore[assignment]
            logits, carry = self._module(inputs, carry) if self._recurrent else (self._module(inputs), carry)
        return logits if self._bias is None else torch.add(self._bias, logits, alpha=self._scale), carry


def trained(module: nn.Module) -> dict[str, Tensor]:
    return {name: value for name, value in module.named_parameters() if value.requires_grad}


def untrained(module: nn.Module) -> dict[str, Tensor]:
    """What else its `state_dict` has, as far as a model file can hold it."""
    return {
        name: value
        for name, value in module.state_dict(keep_vars=True).items()
        if isinstance(value, Tensor) and not (value.requires_grad or value.is_complex() or value.is_sparse)
    }


def transposed(tensor: Tensor) -> Tensor:
    return tensor.permute(tuple(range(tensor.ndim))[::-1])


def as_arrays(tensors: Mapping[str, Tensor]) -> dict[str, Array]:
    usable = {name: each.float() if each.dtype == torch.bfloat16 else each for name, each in tensors.items()}
    return {name: np.array(each.detach().cpu().numpy().T, order="C") for name, each in usable.items()}
