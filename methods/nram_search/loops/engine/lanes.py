"""A Numba type for one value of 64 examples at once, and the vector instructions on it.

A lane is as wide as the items of the array that it came from. A mask is an integer with one bit per lane.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic
from numba.extending import models, register_model
from numpy.typing import DTypeLike

from nram_bench import Array

LANES = 64
ALL_LANES = -1  # As a mask.
NO_ADDRESS = -1  # In a lane it has every bit set, and no cell has that address.
LARGEST_BYTE_MEMORY = 252
_CACHE_LINE = 64

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = _intrinsic


def choose_lane_type(cells: int) -> DTypeLike:
    """Choose bytes, which are twice as fast, wherever they can hold the addresses and a few to spare."""
    return np.uint8 if cells <= LARGEST_BYTE_MEMORY else np.uint16


def allocate_rows(count: int, dtype: DTypeLike) -> Array:
    """Allocate zeroed rows of lanes, each starting a cache line."""
    size = count * LANES * np.dtype(dtype).itemsize
    buffer = np.zeros(size + _CACHE_LINE, dtype=np.uint8)
    offset = -buffer.ctypes.data % _CACHE_LINE
    return buffer[offset : offset + size].view(dtype).reshape(count, LANES)


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Lanes{width}")


def _vector(width: int) -> Any:
    return ir.VectorType(ir.IntType(width), LANES)


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _vector(numba_type.width))


def _row_address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    rows = signature.args[0]
    data = context.make_array(rows)(context, builder, values[0]).data
    return builder.gep(builder.bitcast(data, _vector(rows.dtype.bitwidth).as_pointer()), [values[1]])


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), values)


@intrinsic
def load(typing: Any, rows: Any, row: Any) -> Any:
    """Load one row of a contiguous row × lane array."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_row_address(context, builder, signature, values), align=1)

    return _Lanes(rows.dtype.bitwidth)(rows, types.intp), emit


@intrinsic
def store(typing: Any, rows: Any, row: Any, value: Any) -> Any:
    """Store one row of a contiguous row × lane array."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _row_address(context, builder, signature, values), align=1)
        return context.get_dummy_value()

    return types.none(rows, types.intp, _Lanes(rows.dtype.bitwidth)), emit


@intrinsic
def every_lane(typing: Any, like: Any, value: Any) -> Any:
    """Put `value` in lanes as wide as those of `like`, which is lanes or an array."""
    width = like.width if isinstance(like, _Lanes) else like.dtype.bitwidth

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        item = builder.trunc(values[1], ir.IntType(width))
        first = builder.insert_element(ir.Constant(_vector(width), None), item, ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.Constant(_vector(32), None))

    return _Lanes(width)(like, types.intp), emit


@intrinsic
def where(typing: Any, mask: Any, if_set: Any, if_clear: Any) -> Any:
    """Choose in each lane by its bit of the mask."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.bitcast(values[0], _vector(1)), *values[1:])

    return if_set(types.int64, if_set, if_set), emit


@intrinsic
def total(typing: Any, lanes: Any) -> Any:
    """Add up the lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        wide = builder.zext(values[0], _vector(32))
        return builder.zext(_call(builder, "vector.reduce.add.v64i32", ir.IntType(32), wide), ir.IntType(64))

    return types.int64(lanes), emit


@intrinsic
def count_lanes(typing: Any, mask: Any) -> Any:
    """Count the set bits of a mask."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.ctpop(values[0])

    return types.int64(types.int64), emit


def _define_arithmetic(instruction: Callable[..., Any]) -> Callable[..., Any]:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return instruction(builder, *values)

    return intrinsic(lambda typing, a, b: (a(a, a), emit))


def _define_comparison(predicate: str) -> Callable[..., Any]:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(builder.icmp_unsigned(predicate, *values), ir.IntType(LANES))

    return intrinsic(lambda typing, a, b: (types.int64(a, a), emit))


def _add_saturating(builder: Any, a: Any, b: Any) -> Any:
    return _call(builder, f"uadd.sat.v64{a.type.element}", a.type, a, b)


plus = _define_arithmetic(ir.IRBuilder.add)
minus = _define_arithmetic(ir.IRBuilder.sub)
common_bits = _define_arithmetic(ir.IRBuilder.and_)
plus_without_wrapping = _define_arithmetic(_add_saturating)
equal = _define_comparison("==")
less = _define_comparison("<")
