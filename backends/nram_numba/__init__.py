"""The default backend: the whole forward and backward pass fused, with 16 examples in the vector lanes."""

from nram_numba.backend import NumbaBackend

__all__ = ["NumbaBackend"]
