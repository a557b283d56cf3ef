"""The machine in PyTorch: a backend, an `nn.Module`, and adapters for PyTorch's optimizers and modules."""

from nram_torch.backend import TorchBackend
from nram_torch.circuit import Circuit
from nram_torch.controllers import ModuleController
from nram_torch.module import NRAM
from nram_torch.optimizers import TorchOptimizer

__all__ = ["NRAM", "Circuit", "ModuleController", "TorchBackend", "TorchOptimizer"]
