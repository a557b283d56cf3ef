"""Explicit vectors for Numba, so that the kernels read like scalar code and still run at full width.

A *row* is one number for each of 16 examples. `Lanes` is a stack of rows held in registers. Arithmetic on it
is elementwise, and a single row or a plain number stands for as many copies as are needed. `Rows` points at
rows in memory, with no bounds and no reference count: `rows[i]` is a row, `rows[i, lane]` one number of it,
and `rows + i` points further on. Assigning a stack to `rows[i]` fills the rows from i onwards.

LLVM splits the vectors on CPUs with narrower registers.
"""

# mypy: allow-subclassing-any, allow-untyped-decorators
import operator
import platform
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16
BLOCK = 4  # The height of the stacks in the circuit. Distributions are padded with zeros to a multiple of it.

# For annotations: Numba infers the real types.
Lanes = Any
Rows = Any

_INT32 = ir.IntType(32)
_FLUSH_DENORMALS = 0x8040  # MXCSR's flush-to-zero and denormals-are-zero bits
_IS_X86 = platform.machine().lower() in ("x86_64", "amd64")


class LanesType(types.Type):
    def __init__(self, dtype: Any, height: int) -> None:
        self.dtype, self.height = dtype, height
        super().__init__(f"Lanes({dtype}, {height})")


class RowsType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Rows({dtype})")


def _number(dtype: Any) -> Any:
    return ir.FloatType() if dtype == types.float32 else ir.DoubleType()


def _row(dtype: Any) -> Any:
    return ir.VectorType(_number(dtype), LANES)


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        super().__init__(manager, lanes, ir.ArrayType(_row(lanes.dtype), lanes.height))


@register_model(RowsType)
class _RowsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, rows: RowsType) -> None:
        super().__init__(manager, rows, _number(rows.dtype).as_pointer())


def _shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INT32, LANES), order))


def _splat(builder: Any, number: Any) -> Any:
    row = builder.insert_element(ir.VectorType(number.type, LANES)(ir.Undefined), number, _INT32(0))
    return _shuffle(builder, row, row, [0] * LANES)


def _unstack(context: Any, builder: Any, value: Any, given: Any, wanted: LanesType) -> list[Any]:
    if not isinstance(given, LanesType):
        return [_splat(builder, context.cast(builder, value, given, wanted.dtype))] * wanted.height
    return cgutils.unpack_tuple(builder, value, given.height) * (wanted.height // given.height)


def _tallest(*operands: Any) -> Any:
    """The type of an elementwise result, or None if no operand is lanes."""
    stacks = [operand for operand in operands if isinstance(operand, LanesType)]
    return max(stacks, key=lambda stack: stack.height, default=None)


def _elementwise(emit: Callable[..., Any]) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = [
            _unstack(context, builder, value, given, signature.return_type)
            for value, given in zip(values, signature.args, strict=True)
        ]
        return cgutils.pack_array(builder, [emit(builder, *rows) for rows in zip(*operands, strict=True)])

    return generate


def _define_arithmetic(instruction: str, *operators: Any) -> None:
    # Fusing multiply-adds is the only liberty taken, so that NaN still spreads and divergence shows.
    generate = _elementwise(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=("contract",)))
    for function in operators:
        type_callable(function)(lambda context: lambda a, b: _tallest(a, b))
        for operands in ((LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType)):
            lower_builtin(function, *operands)(generate)


_define_arithmetic("fadd", operator.add, operator.iadd)
_define_arithmetic("fsub", operator.sub, operator.isub)
_define_arithmetic("fmul", operator.mul, operator.imul)
_define_arithmetic("fdiv", operator.truediv)
type_callable(operator.neg)(lambda context: lambda a: _tallest(a))
lower_builtin(operator.neg, LanesType)(_elementwise(lambda builder, a: builder.fneg(a)))


@intrinsic
def if_less(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """Lane by lane, `then` where a < b. NaN chooses `otherwise`."""

    def emit(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)

    return _tallest(a, b, then, otherwise)(a, b, then, otherwise), _elementwise(emit)


def llvm_function(name: str) -> Any:
    """One of LLVM's own functions of one number, such as "exp", for lanes."""

    def emit(builder: Any, row: Any) -> Any:
        full_name = f"llvm.{name}.v{LANES}{row.type.element.intrinsic_name}"
        function = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(row.type, [row.type]), full_name
        )
        return builder.call(function, [row])

    return intrinsic(lambda typing, x: (x(x), _elementwise(emit)))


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


@intrinsic
def total(typing: Any, start: Any, stack: Any) -> Any:
    """The row `start` plus every row of a stack."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (result,) = _unstack(context, builder, values[0], start, signature.return_type)
        for row in cgutils.unpack_tuple(builder, values[1]):
            result = builder.fadd(result, row, flags=("contract",))
        return cgutils.pack_array(builder, [result])

    return LanesType(stack.dtype, 1)(start, stack), generate


@intrinsic
def transposed(typing: Any, square: Any) -> Any:
    """A stack of 16 rows, with rows and lanes exchanged."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rows, half = cgutils.unpack_tuple(builder, values[0]), LANES // 2
        interleavings = [[start + i // 2 + LANES * (i % 2) for i in range(LANES)] for start in (0, half)]
        for _ in range(half.bit_length()):
            pairs = zip(rows[:half], rows[half:], strict=True)
            rows = [_shuffle(builder, *pair, order) for pair in pairs for order in interleavings]
        return cgutils.pack_array(builder, rows)

    return square(square), generate


def _address(context: Any, builder: Any, pointer: Any, index: Any, given: Any, unit: int = LANES) -> Any:
    offset = builder.mul(context.cast(builder, index, given, types.intp), cgutils.intp_t(unit))
    return builder.gep(pointer, [offset], inbounds=True)


def _row_address(builder: Any, pointer: Any, dtype: Any, row: int) -> Any:
    return builder.bitcast(builder.gep(pointer, [cgutils.intp_t(row * LANES)]), _row(dtype).as_pointer())


def _load(builder: Any, pointer: Any, lanes: LanesType) -> Any:
    addresses = [_row_address(builder, pointer, lanes.dtype, row) for row in range(lanes.height)]
    return cgutils.pack_array(builder, [builder.load(address, align=4) for address in addresses])


def _lane_address(context: Any, builder: Any, pointer: Any, index: Any, given: Any) -> Any:
    row, lane = cgutils.unpack_tuple(builder, index)
    return _address(context, builder, _address(context, builder, pointer, row, given[0]), lane, given[1], 1)


@type_callable(operator.add)
def _type_advance(context: Any) -> Any:
    return lambda rows, count: rows if isinstance(rows, RowsType) else None


@lower_builtin(operator.add, RowsType, types.Integer)
def _advance(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _address(context, builder, values[0], values[1], signature.args[1])


@type_callable(operator.getitem)
def _type_get(context: Any) -> Any:
    def typer(rows: Any, index: Any) -> Any:
        if not isinstance(rows, RowsType) or not isinstance(index, types.Integer | types.BaseTuple):
            return None
        return LanesType(rows.dtype, 1) if isinstance(index, types.Integer) else rows.dtype

    return typer


@lower_builtin(operator.getitem, RowsType, types.Integer)
def _get_row(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _load(
        builder, _address(context, builder, values[0], values[1], signature.args[1]), signature.return_type
    )


@lower_builtin(operator.getitem, RowsType, types.BaseTuple)
def _get_number(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_lane_address(context, builder, values[0], values[1], signature.args[1]))


@type_callable(operator.setitem)
def _type_set(context: Any) -> Any:
    return lambda rows, index, value: types.none if isinstance(rows, RowsType) else None


@lower_builtin(operator.setitem, RowsType, types.Integer, types.Any)
def _set_rows(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    rows, index, given = signature.args
    pointer = _address(context, builder, values[0], values[1], index)
    stack = _tallest(given, LanesType(rows.dtype, 1))
    for position, row in enumerate(_unstack(context, builder, values[2], given, stack)):
        builder.store(row, _row_address(builder, pointer, rows.dtype, position), align=4)
    return context.get_dummy_value()


@lower_builtin(operator.setitem, RowsType, types.BaseTuple, types.Number)
def _set_number(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    rows, index, given = signature.args
    number = context.cast(builder, values[2], given, rows.dtype)
    builder.store(number, _lane_address(context, builder, values[0], values[1], index))
    return context.get_dummy_value()


@intrinsic
def rows_of(typing: Any, array: Any) -> Any:
    """A contiguous array as rows. The caller keeps the array alive."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.make_array(array)(context, builder, values[0]).data

    return RowsType(array.dtype)(array), generate


@intrinsic
def shifted(typing: Any, rows: Any, numbers: Any) -> Any:
    """A pointer that is further on by single numbers rather than by rows."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _address(context, builder, values[0], values[1], numbers, 1)

    return rows(rows, numbers), generate


@intrinsic(prefer_literal=True)
def stack(typing: Any, rows: Any, height: Any) -> Any:
    """The first `height` rows. Heights are constants, here and below."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _load(builder, values[0], signature.return_type)

    return LanesType(rows.dtype, height.literal_value)(rows, height), generate


@intrinsic(prefer_literal=True)
def zeros(typing: Any, like: Any, height: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.get_constant_null(signature.return_type)

    return LanesType(like.dtype, height.literal_value)(like, height), generate


@intrinsic(prefer_literal=True)
def repeated(typing: Any, numbers: Any, stride: Any, height: Any) -> Any:
    """A stack whose row i has the single number at i · stride in every lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        addresses = [
            _address(context, builder, values[0], values[1], stride, row)
            for row in range(height.literal_value)
        ]
        return cgutils.pack_array(builder, [_splat(builder, builder.load(address)) for address in addresses])

    return LanesType(numbers.dtype, height.literal_value)(numbers, stride, height), generate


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
