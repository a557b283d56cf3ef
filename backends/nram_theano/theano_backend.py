"""The `theano` backend."""

from nram_theano.backend import SymbolicBackend
from nram_theano.library import require_installed

require_installed("theano")


class TheanoBackend(SymbolicBackend):
    """One compiled step and its gradient in the original Theano 1.0.5."""

    name = "theano"
    libraries = ("theano",)
