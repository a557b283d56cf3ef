"""Operations that hand their work to NumPy, as the libraries' own `dot` does, and so compile nothing.

Theano's batched product needs a BLAS to link against, and both libraries compile a new join or split for
every number of parts. Every variable here is batch × row × column, and a table is a matrix.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nram_bench.machine.arrays import Array

Storage = list[list[Any]]
# Each part's rows and columns. None takes all that are left.
Parts = tuple[tuple[int | None, int | None], ...]


def define_ops(op: Any, apply: Any, disconnected: Callable[[], Any]) -> tuple[Any, Any, Any, Any]:
    """`product`, `lookup`, `join` and `split`, from a library's Op, Apply and DisconnectedType."""

    class NumpyOp(op):  # type: ignore[misc]
        output_count = 1

        def make_node(self, *inputs: Any) -> Any:
            return apply(self, list(inputs), [inputs[0].type() for _ in range(self.output_count)])

        def L_op(self, inputs: list[Any], outputs: list[Any], gradients: list[Any]) -> list[Any]:
            return self.vjp(inputs, gradients)

        pullback = L_op  # PyTensor's name for it.

    class Product(NumpyOp):
        """Each example's matrix product, with the factors transposed as asked."""

        __props__ = ("flip_left", "flip_right")

        def __init__(self, flip_left: bool = False, flip_right: bool = False) -> None:
            self.flip_left, self.flip_right = flip_left, flip_right

        def perform(self, node: Any, inputs: list[Array], outputs: Storage) -> None:
            left = inputs[0].swapaxes(1, 2) if self.flip_left else inputs[0]
            right = inputs[1].swapaxes(1, 2) if self.flip_right else inputs[1]
            # matmul has no fast loop for outer products.
            outputs[0][0] = np.einsum("bik,bkj->bij", left, right) if left.shape[2] == 1 else left @ right

        def vjp(self, inputs: list[Any], gradients: list[Any]) -> list[Any]:
            (left, right), (gradient,) = inputs, gradients
            flip_left, flip_right = self.flip_left, self.flip_right
            return [
                Product(flip_right, True)(right, gradient)
                if flip_left
                else Product(False, not flip_right)(gradient, right),
                Product(True, flip_left)(gradient, left)
                if flip_right
                else Product(not flip_left, False)(left, gradient),
            ]

    class Lookup(NumpyOp):
        """One row per example, times a constant table."""

        __props__ = ("flip",)

        def __init__(self, flip: bool = False) -> None:
            self.flip = flip

        def perform(self, node: Any, inputs: list[Array], outputs: Storage) -> None:
            rows, table = inputs
            outputs[0][0] = np.dot(rows[:, 0], table.T if self.flip else table)[:, None]

        def connection_pattern(self, node: Any) -> list[list[bool]]:
            return [[True], [False]]

        def vjp(self, inputs: list[Any], gradients: list[Any]) -> list[Any]:
            return [Lookup(not self.flip)(gradients[0], inputs[1]), disconnected()]

    class Join(NumpyOp):
        """The parts, one below another, padded with zeros to the width of the last."""

        __props__ = ("parts",)

        def __init__(self, parts: Parts) -> None:
            self.parts = parts
            self.regions = _regions(parts)

        def perform(self, node: Any, inputs: list[Array], outputs: Storage) -> None:
            if self.parts[0][1] is None:
                outputs[0][0] = np.concatenate(inputs, axis=1)
                return
            count, _, width = inputs[-1].shape
            whole = outputs[0][0] = np.zeros((count, self.regions[-1][1].stop, width), inputs[-1].dtype)
            for region, part in zip(self.regions, inputs, strict=True):
                whole[region] = part

        def vjp(self, inputs: list[Any], gradients: list[Any]) -> list[Any]:
            return Split(self.parts)(gradients[0], return_list=True)

    class Split(NumpyOp):
        """The inverse of `Join`. Its outputs are views."""

        __props__ = ("parts",)

        def __init__(self, parts: Parts) -> None:
            self.parts = parts
            self.regions = _regions(parts)
            self.output_count = len(parts)
            self.view_map = {index: [0] for index in range(len(parts))}

        def perform(self, node: Any, inputs: list[Array], outputs: Storage) -> None:
            for region, output in zip(self.regions, outputs, strict=True):
                output[0] = inputs[0][region]

        def vjp(self, inputs: list[Any], gradients: list[Any]) -> list[Any]:
            return [Join(self.parts)(*gradients)]

    def product(left: Any, right: Any, *, flip_left: bool = False) -> Any:
        return Product(flip_left)(left, right)

    def join(top: Any, rows: int, bottom: Any) -> Any:
        return Join(((rows, None), (None, None)))(top, bottom)

    def split(whole: Any, parts: Sequence[tuple[int, int | None]]) -> list[Any]:
        return Split(tuple(parts))(whole, return_list=True)

    return product, Lookup(), join, split


def _regions(parts: Parts) -> list[tuple[slice, slice, slice]]:
    regions, start = [], 0
    for rows, columns in parts:
        regions.append((slice(None), slice(start, None if rows is None else start + rows), slice(columns)))
        start += rows or 0
    return regions
