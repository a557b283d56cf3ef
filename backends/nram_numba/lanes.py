"""Explicit vectors for Numba, so that the kernels read like scalar code and still run at full width.

A *row* is one number for each of 8 or 16 examples. `Lanes` is a stack of rows held in registers. Arithmetic
on it is elementwise, and a single row or a plain number stands for as many copies as are needed.

LLVM splits the vectors on CPUs with narrower registers.
"""

# mypy: allow-subclassing-any, allow-untyped-decorators
import functools
import operator
import platform
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils, codegen
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

BLOCK = 4  # The height of the stacks in the circuit. Distributions are padded with zeros to a multiple of it.
_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
HAS_AVX512 = "+avx512dq" in _FEATURES
# A row of float32 fills one register. Wider rows would spill the sums, and crowd the tape out of the cache.
LANES = 16 if HAS_AVX512 else 8
SHARE = 16  # The examples whose gradients are added up before they are handed back.
# A tile is the sums that a product keeps in registers: BAND blocks. AVX-512 has 32 registers, and AVX2 16.
BAND = 4 if HAS_AVX512 else 3
TILE = BAND * BLOCK

Lanes = Any  # For annotations: Numba infers the real type.

_INT32 = ir.IntType(32)
_FLUSH_DENORMALS = 0x8040  # MXCSR's flush-to-zero and denormals-are-zero bits
_IS_X86 = platform.machine().lower() in ("x86_64", "amd64")


class LanesType(types.Type):
    def __init__(self, dtype: Any, height: int) -> None:
        self.dtype, self.height = dtype, height
        super().__init__(f"Lanes({dtype}, {height})")


def row_type(dtype: Any) -> Any:
    return ir.VectorType(ir.FloatType() if dtype == types.float32 else ir.DoubleType(), LANES)


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        super().__init__(manager, lanes, ir.ArrayType(row_type(lanes.dtype), lanes.height))


def shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INT32, LANES), order))


def _splat(builder: Any, number: Any) -> Any:
    row = builder.insert_element(ir.VectorType(number.type, LANES)(ir.Undefined), number, _INT32(0))
    return shuffle(builder, row, row, [0] * LANES)


def unstack(context: Any, builder: Any, value: Any, given: Any, wanted: LanesType) -> list[Any]:
    if not isinstance(given, LanesType):
        return [_splat(builder, context.cast(builder, value, given, wanted.dtype))] * wanted.height
    return cgutils.unpack_tuple(builder, value, given.height) * (wanted.height // given.height)


def tallest(*operands: Any) -> Any:
    """The type of an elementwise result, or None if no operand is lanes."""
    stacks = [operand for operand in operands if isinstance(operand, LanesType)]
    return max(stacks, key=lambda stack: stack.height, default=None)


def _elementwise(emit: Callable[..., Any]) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = [
            unstack(context, builder, value, given, signature.return_type)
            for value, given in zip(values, signature.args, strict=True)
        ]
        return cgutils.pack_array(builder, [emit(builder, *rows) for rows in zip(*operands, strict=True)])

    return generate


def _define_arithmetic(instruction: str, *operators: Any) -> None:
    # Fusing multiply-adds is the only liberty taken, so that NaN still spreads and divergence shows.
    generate = _elementwise(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=("contract",)))
    for function in operators:
        type_callable(function)(lambda context: lambda a, b: tallest(a, b))
        for operands in ((LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType)):
            lower_builtin(function, *operands)(generate)


_define_arithmetic("fadd", operator.add, operator.iadd)
_define_arithmetic("fsub", operator.sub, operator.isub)
_define_arithmetic("fmul", operator.mul, operator.imul)
_define_arithmetic("fdiv", operator.truediv)
type_callable(operator.neg)(lambda context: lambda a: tallest(a))
lower_builtin(operator.neg, LanesType)(_elementwise(lambda builder, a: builder.fneg(a)))


@intrinsic
def if_less(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """Lane by lane, `then` where a < b. NaN chooses `otherwise`."""

    def emit(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)

    return tallest(a, b, then, otherwise)(a, b, then, otherwise), _elementwise(emit)


def _call_llvm(builder: Any, name: str, *rows: Any) -> Any:
    row = rows[0].type
    form = ir.FunctionType(row, [row] * len(rows))
    full_name = f"llvm.{name}.v{LANES}{row.element.intrinsic_name}"
    return builder.call(cgutils.get_or_insert_function(builder.module, form, full_name), rows)


@intrinsic
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a · b + c. Where c is a product too, this says which of the two is fused, and so how they round."""

    def emit(builder: Any, *rows: Any) -> Any:
        return _call_llvm(builder, "fmuladd", *rows)

    return tallest(a, b, c)(a, b, c), _elementwise(emit)


def llvm_function(name: str) -> Any:
    """One of LLVM's own functions of one number, such as "exp", for lanes."""
    generate = _elementwise(lambda builder, row: _call_llvm(builder, name, row))
    return intrinsic(lambda typing, x: (x(x), generate))


def _integers(value: int) -> Any:
    return ir.Constant(ir.VectorType(_INT32, LANES), [value] * LANES)


@intrinsic
def low_bits_as_exponent(typing: Any, x: Any) -> Any:
    """The float32 power of two whose biased exponent is the lowest bits of `x`."""

    def emit(builder: Any, row: Any) -> Any:
        return builder.bitcast(builder.shl(builder.bitcast(row, _integers(0).type), _integers(23)), row.type)

    return x(x), _elementwise(emit)


@intrinsic
def biased_exponent(typing: Any, x: Any) -> Any:
    """127 + ⌊log₂ x⌋ for a positive float32."""

    def emit(builder: Any, row: Any) -> Any:
        return builder.sitofp(builder.lshr(builder.bitcast(row, _integers(0).type), _integers(23)), row.type)

    return x(x), _elementwise(emit)


def _avx512(builder: Any, name: str, row: Any, operand: Any) -> Any:
    arguments = [row, operand, row, ir.IntType(16)(-1), _INT32(4)]  # In all lanes, with the usual rounding.
    form = ir.FunctionType(row.type, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, form, f"llvm.x86.avx512.mask.{name}.ps.512")
    return builder.call(function, arguments)


@intrinsic
def fraction(typing: Any, x: Any) -> Any:
    """x − ⌊x⌋, and 0 for an infinite x. For float32 with AVX-512."""
    return x(x), _elementwise(lambda builder, row: _avx512(builder, "reduce", row, _INT32(0b1001)))


@intrinsic
def scaled(typing: Any, x: Any, exponent: Any) -> Any:
    """x · 2 to the power ⌊exponent⌋. For float32 with AVX-512."""
    return x(x, exponent), _elementwise(lambda builder, row, power: _avx512(builder, "scalef", row, power))


@intrinsic(prefer_literal=True)
def fold(typing: Any, stack: Any, height: Any) -> Any:
    """The sum of a stack's consecutive parts of this height, which is a constant."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rows, add = (
            cgutils.unpack_tuple(builder, values[0]),
            functools.partial(builder.fadd, flags=("contract",)),
        )
        return cgutils.pack_array(builder, [functools.reduce(add, rows[i::count]) for i in range(count)])

    count = height.literal_value
    return LanesType(stack.dtype, count)(stack, height), generate


def _exchange(builder: Any, rows: list[Any], bit: int) -> list[Any]:
    """Swap one bit of each number's row with that bit of its lane."""
    swapped = []
    for row in range(len(rows)):
        order = [lane & ~bit | row & bit | LANES * bool(lane & bit) for lane in range(LANES)]
        swapped.append(shuffle(builder, rows[row & ~bit], rows[row | bit], order))
    return swapped


@intrinsic
def exchanged(typing: Any, stack: Any) -> Any:
    """Transpose every square of two rows and two lanes. A single row stands for two."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rows = unstack(context, builder, values[0], stack, signature.return_type)
        return cgutils.pack_array(builder, _exchange(builder, rows, 1))

    return LanesType(stack.dtype, max(2, stack.height))(stack), generate


@intrinsic
def transposed(typing: Any, square: Any) -> Any:
    """A stack of LANES rows, with its rows and lanes swapped."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rows = cgutils.unpack_tuple(builder, values[0])
        for position in range(LANES.bit_length() - 1):
            rows = _exchange(builder, rows, 1 << position)
        return cgutils.pack_array(builder, rows)

    return square(square), generate


@intrinsic
def any_nonzero(typing: Any, row: Any) -> Any:
    """NaN is not zero."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (numbers,) = cgutils.unpack_tuple(builder, values[0])
        lanes = builder.bitcast(builder.fcmp_unordered("!=", numbers, numbers.type(None)), ir.IntType(LANES))
        return cgutils.is_not_null(builder, lanes)

    return types.boolean(row), generate


@intrinsic(prefer_literal=True)
def zeros(typing: Any, like: Any, height: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.get_constant_null(signature.return_type)

    return LanesType(like.dtype, height.literal_value)(like, height), generate


def _control_register(builder: Any, instruction: str, slot: Any) -> None:
    # Other CPUs handle denormals at full speed, and are left as they are.
    if _IS_X86:
        form = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t])
        function = cgutils.get_or_insert_function(builder.module, form, f"llvm.x86.sse.{instruction}")
        builder.call(function, [builder.bitcast(slot, cgutils.voidptr_t)])


@intrinsic
def flush_denormals(typing: Any) -> Any:
    """Treat denormals as zero on this thread. Give the result to `restore_denormals` before leaving."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        slot = cgutils.alloca_once_value(builder, _INT32(0))
        _control_register(builder, "stmxcsr", slot)
        before = builder.load(slot)
        builder.store(builder.or_(before, _INT32(_FLUSH_DENORMALS)), slot)
        _control_register(builder, "ldmxcsr", slot)
        return before

    return types.int32(), generate


@intrinsic
def restore_denormals(typing: Any, before: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        _control_register(builder, "ldmxcsr", cgutils.alloca_once_value(builder, values[0]))
        return context.get_dummy_value()

    return types.none(before), generate
