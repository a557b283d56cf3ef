"""A Numba type for one signed 32-bit word of each of 16 examples. A mask is an integer with a bit for each.

Arrays of words are read and written by rows of 16, whatever their shape, and nothing checks their bounds.
"""

# mypy: allow-subclassing-any, allow-untyped-decorators
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from nram_bench import Array

LANES = 16
EVERY_LANE = 2**LANES - 1

_WORD = ir.IntType(32)
_WORDS = ir.VectorType(_WORD, LANES)
_BITS = ir.VectorType(ir.IntType(1), LANES)
_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
_POINTERS = ir.VectorType(_WORD.as_pointer(), LANES)
_ALIGNMENT = ir.Constant(_WORD, 4)


class _WordsType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Words")


@register_model(_WordsType)
class _WordsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _WORDS)


_VECTOR = _WordsType()
_INT = types.int64
_ARRAY = None  # Any array of words.


def aligned_words(*shape: int) -> Array:
    """Make zeroed rows of words, each on a cache line of its own."""
    size = int(np.prod(shape)) * LANES
    buffer = np.zeros(size + LANES, dtype=np.int32)
    offset = -buffer.ctypes.data % 64 // 4
    return buffer[offset : offset + size].reshape(*shape, LANES)


def _operation(result: Any, *parameters: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Turn a function that emits LLVM code into one that kernels call. An array arrives as its address."""

    def define(emit: Callable[..., Any]) -> Callable[..., Any]:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            operands = [
                context.make_array(given)(context, builder, value).data if wanted is _ARRAY else value
                for wanted, given, value in zip(parameters, signature.args, arguments, strict=True)
            ]
            value = emit(builder, *operands)
            return context.get_dummy_value() if result is types.void else value

        def typed(*given: Any) -> Any:
            pairs = zip(parameters, given, strict=True)
            return result(*(each if wanted is _ARRAY else wanted for wanted, each in pairs)), generate

        # Numba reads the number of operands from the function's signature.
        by_arity = {
            1: lambda _, a: typed(a),
            2: lambda _, a, b: typed(a, b),
            3: lambda _, a, b, c: typed(a, b, c),
            4: lambda _, a, b, c, d: typed(a, b, c, d),
            5: lambda _, a, b, c, d, e: typed(a, b, c, d, e),
        }
        return intrinsic(by_arity[len(parameters)])

    return define


def _call(builder: Any, name: str, result: Any, *operands: Any) -> Any:
    signature = ir.FunctionType(result, [operand.type for operand in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), operands)


def _constant(value: int) -> Any:
    return ir.Constant(_WORDS, [value] * LANES)


def _to_bits(builder: Any, mask: Any) -> Any:
    return builder.bitcast(builder.trunc(mask, ir.IntType(LANES)), _BITS)


def _to_mask(builder: Any, bits: Any) -> Any:
    return builder.zext(builder.bitcast(bits, ir.IntType(LANES)), ir.IntType(64))


def _row(builder: Any, address: Any, row: Any) -> Any:
    return builder.gep(builder.bitcast(address, _WORDS.as_pointer()), [row])


def _cells(builder: Any, address: Any, row: Any, offsets: Any) -> Any:
    """Each lane's own cell, so many rows after `row`."""
    first = builder.bitcast(_row(builder, address, row), _WORD.as_pointer())
    cells = builder.add(builder.mul(offsets, _constant(LANES)), ir.Constant(_WORDS, list(range(LANES))))
    # LLVM takes a vector of offsets and gives a vector of pointers, but llvmlite's builder does not know it.
    pointers = builder.gep(first, [ir.Constant(_WORD, 0)])
    pointers.indices = [cells]
    pointers.type = _POINTERS
    return pointers


@_operation(_VECTOR, _INT)
def splat(builder: Any, value: Any) -> Any:
    """The same word in every lane."""
    first = builder.insert_element(_constant(0), builder.trunc(value, _WORD), ir.Constant(_WORD, 0))
    return builder.shuffle_vector(first, first, _constant(0))


@_operation(_VECTOR, _ARRAY, _INT)
def load(builder: Any, address: Any, row: Any) -> Any:
    """Read a row."""
    return builder.load(_row(builder, address, row), align=4)


@_operation(types.void, _ARRAY, _INT, _VECTOR)
def store(builder: Any, address: Any, row: Any, words: Any) -> None:
    """Write a row."""
    builder.store(words, _row(builder, address, row), align=4)


@_operation(_VECTOR, _ARRAY, _INT, _VECTOR, _INT)
def gather(builder: Any, address: Any, row: Any, offsets: Any, mask: Any) -> Any:
    """Read each lane at its own offset from a row. Lanes outside the mask give 0."""
    operands = _cells(builder, address, row, offsets), _ALIGNMENT, _to_bits(builder, mask), _constant(0)
    return _call(builder, f"llvm.masked.gather.v{LANES}i32.v{LANES}p0", _WORDS, *operands)


@_operation(types.void, _ARRAY, _INT, _VECTOR, _VECTOR, _INT)
def scatter(builder: Any, address: Any, row: Any, offsets: Any, words: Any, mask: Any) -> None:
    """Write each lane in the mask at its own offset from a row."""
    operands = words, _cells(builder, address, row, offsets), _ALIGNMENT, _to_bits(builder, mask)
    _call(builder, f"llvm.masked.scatter.v{LANES}i32.v{LANES}p0", ir.VoidType(), *operands)


@_operation(_VECTOR, _INT, _VECTOR, _VECTOR)
def where(builder: Any, mask: Any, inside: Any, outside: Any) -> Any:
    """Choose lane by lane."""
    return builder.select(_to_bits(builder, mask), inside, outside)


@_operation(_VECTOR, _VECTOR, _INT)
def increment(builder: Any, words: Any, mask: Any) -> Any:
    """Add 1 to the lanes in the mask."""
    return builder.select(_to_bits(builder, mask), builder.add(words, _constant(1)), words)


@_operation(_VECTOR, _VECTOR, _VECTOR)
def floor_divide(builder: Any, dividend: Any, divisor: Any) -> Any:
    """Python's `//`, through doubles, which are exact for it. A divisor of 0 gives some word."""
    divisor = builder.select(builder.icmp_signed("==", divisor, _constant(0)), _constant(1), divisor)
    quotient = builder.fdiv(builder.sitofp(dividend, _DOUBLES), builder.sitofp(divisor, _DOUBLES))
    floor = _call(builder, f"llvm.floor.v{LANES}f64", _DOUBLES, quotient)
    greatest = ir.Constant(_DOUBLES, [2.0**31 - 1] * LANES)
    return builder.fptosi(builder.select(builder.fcmp_ordered("<", floor, greatest), floor, greatest), _WORDS)


@_operation(_VECTOR, _VECTOR)
def log_scale(builder: Any, words: Any) -> Any:
    """About 16 × log₂(1 + x) of unsigned words: the exponent and the first four bits of a float."""
    floats = ir.VectorType(ir.FloatType(), LANES)
    value = builder.fadd(builder.uitofp(words, floats), ir.Constant(floats, [1.0] * LANES))
    return builder.sub(builder.lshr(builder.bitcast(value, _WORDS), _constant(19)), _constant(127 * 16))


@_operation(_INT, _VECTOR)
def total(builder: Any, words: Any) -> Any:
    """Add the lanes up."""
    return builder.sext(_call(builder, f"llvm.vector.reduce.add.v{LANES}i32", _WORD, words), ir.IntType(64))


def _wrapping(name: str) -> Callable[..., Any]:
    return _operation(_VECTOR, _VECTOR, _VECTOR)(lambda builder, a, b: getattr(builder, name)(a, b))


def _extreme(name: str) -> Callable[..., Any]:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        return _call(builder, f"llvm.{name}.v{LANES}i32", _WORDS, a, b)

    return _operation(_VECTOR, _VECTOR, _VECTOR)(emit)


def _comparison(method: str, operator: str) -> Callable[..., Any]:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        return _to_mask(builder, getattr(builder, method)(operator, a, b))

    return _operation(_INT, _VECTOR, _VECTOR)(emit)


def _overflow(name: str) -> Callable[..., Any]:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        pair = ir.LiteralStructType([_WORDS, _BITS])
        outcome = _call(builder, f"llvm.{name}.with.overflow.v{LANES}i32", pair, a, b)
        return _to_mask(builder, builder.extract_value(outcome, 1))

    return _operation(_INT, _VECTOR, _VECTOR)(emit)


add = _wrapping("add")
subtract = _wrapping("sub")
multiply = _wrapping("mul")
minimum = _extreme("smin")
maximum = _extreme("smax")
less = _comparison("icmp_signed", "<")
equal = _comparison("icmp_signed", "==")
is_index = _comparison("icmp_unsigned", "<")  # 0 <= index < length
add_overflows = _overflow("sadd")
subtract_overflows = _overflow("ssub")
multiply_overflows = _overflow("smul")
