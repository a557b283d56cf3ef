"""The default backend: the whole forward and backward pass fused, with the examples in the vector lanes.

- A batch costs as much as the next whole row of lanes, and M as much as the next multiple of 4.
- Only `read`, `write`, `add`, `sub` and gates that run from a table are O(M²). Comparisons, `min` and `max`
  use running sums. Constants and comparisons reach only the first four values of a mixture.
- Mixtures are matrix products, in which several wires share the loads of their sources.
- Threads take whole groups of 16 examples, and the groups' gradients are added in a fixed order.
"""

from nram_numba.backend import NumbaBackend

__all__ = ["NumbaBackend"]
