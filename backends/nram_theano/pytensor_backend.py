"""The `pytensor` backend."""

from nram_theano.backend import SymbolicBackend
from nram_theano.library import require_installed

require_installed("pytensor")


class PyTensorBackend(SymbolicBackend):
    """One compiled step and its gradient in PyTensor, Theano's maintained continuation."""

    name = "pytensor"
    libraries = ("pytensor",)
