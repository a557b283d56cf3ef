"""Translate truth, arithmetic, comparisons and indexing, each by the types of its operands."""

import ast
import functools

from nram_bench.machine.words import LEAST, MOST
from nram_bench.programs.compile.code.context import Context
from nram_bench.programs.compile.code.flow import Operand, RefusedError
from nram_bench.programs.compile.code.values import (
    NUMBERS,
    Plain,
    SequenceType,
    TupleType,
    Value,
    describe,
    is_list,
    is_text,
    make_tuple,
    number,
    wrong_type,
)

_WORD_BITS = 32
_GATES = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.FloorDiv: "div", ast.Mod: "mod"}
_BITWISE = {ast.BitAnd: "bitwise_and", ast.BitOr: "bitwise_or", ast.BitXor: "bitwise_xor"}
# The values of a raw memory run from 0 to M − 1, so they take the unsigned gates.
_UNSIGNED = {"slt": "lt", "sle": "le", "smin": "min", "smax": "max"}


def constant(value: int) -> Value:
    """The value of a number in the text."""
    if not LEAST <= value <= MOST:
        raise RefusedError(f"Use a number from {LEAST:,} to {MOST:,}, such as 10**9")
    if isinstance(value, bool):
        return Value(Plain.BOOL, int(value))
    return Value(Plain.INT, value, wraps=-(value < 0))


def apply_ordered(context: Context, gate: str, left: Operand, right: Operand) -> Operand:
    """Apply slt, sle, smin or smax, or on a raw memory its unsigned twin."""
    return context.flow.apply(_UNSIGNED[gate] if context.is_raw else gate, left, right)


def negate(context: Context, test: Operand) -> Operand:
    """1 if the word is 0, and else 0."""
    return context.flow.apply("eq", test, 0)


def truth(context: Context, value: Value) -> Operand:
    """A word that is non-zero if the value is true."""
    if value.type is Plain.CHARACTER:
        return 1
    if isinstance(value.type, SequenceType):
        return context.lists.length(value)
    return number(value)


def length(context: Context, value: Value) -> Value:
    if value.type is Plain.MEMORY:
        return Value(Plain.MEMORY_SIZE, wraps=1)
    if value.type is Plain.CHARACTER:
        return constant(1)
    if isinstance(value.type, TupleType):
        return constant(len(value.parts))
    return Value(Plain.INT, context.lists.length(context.as_sequence(value)))


def calculate(context: Context, operator: ast.operator, left: Value, right: Value) -> Value:
    """Translate `left operator right`."""
    if isinstance(operator, ast.Div):
        raise RefusedError("Use //, since there are no floats")
    if isinstance(operator, ast.Add) and (is_list(left.type) or is_text(left.type)):
        left = context.as_sequence(left)
        right = require_alike(context, left, right)
        return context.like(left, context.call_prelude("concatenate", left, right))
    if isinstance(operator, ast.Mult) and (is_list(right.type) or is_text(right.type)):
        left, right = right, left
    if isinstance(operator, ast.Mult) and (is_list(left.type) or is_text(left.type)):
        left = context.as_sequence(left)
        return context.like(left, context.call_prelude("repeat", left, Value(Plain.INT, number(right))))
    if context.is_raw:
        return _calculate_modulo(context, operator, left, right)
    first, second = number(left), number(right)
    if type(operator) in _GATES:
        return Value(Plain.INT, context.flow.apply(_GATES[type(operator)], first, second))
    if isinstance(operator, ast.Pow):
        return _power(context, first, second)
    if isinstance(operator, ast.LShift | ast.RShift):
        return _shift(context, operator, first, second)
    if type(operator) in _BITWISE:
        return _combine_bits(context, operator, left, right)
    raise RefusedError("Use + - * // % or **")


def require_alike(context: Context, sequence: Value, other: Value) -> Value:
    """`other` as a sequence, which must be a string just if `sequence` is one."""
    if not (is_text(other.type) if is_text(sequence.type) else is_list(other.type)):
        raise wrong_type(describe(sequence.type), other.type)
    return context.as_sequence(other)


def _power(context: Context, base: Operand, exponent: Operand) -> Value:
    if isinstance(exponent, int) and exponent < 0:
        raise RefusedError("Use an exponent of at least 0, since there are no floats")
    if isinstance(exponent, int) and exponent < _WORD_BITS:
        if isinstance(base, int):
            return constant(base**exponent)
        product: Operand = 1
        for _ in range(exponent):
            product = context.flow.apply("mul", product, base)
        return Value(Plain.INT, product)
    return context.call_prelude("power", Value(Plain.INT, base), Value(Plain.INT, exponent))


def _shift(context: Context, operator: ast.operator, word: Operand, bits: Operand) -> Value:
    is_left = isinstance(operator, ast.LShift)
    if isinstance(bits, int) and 0 <= bits < _WORD_BITS - 1:
        return Value(Plain.INT, context.flow.apply("mul" if is_left else "div", word, 2**bits))
    name = "shift_left" if is_left else "shift_right"
    return context.call_prelude(name, Value(Plain.INT, word), Value(Plain.INT, bits))


def _combine_bits(context: Context, operator: ast.operator, left: Value, right: Value) -> Value:
    flow = context.flow
    if left.type is Plain.BOOL and right.type is Plain.BOOL:
        if isinstance(operator, ast.BitXor):
            return Value(Plain.BOOL, negate(context, flow.apply("eq", left.word, right.word)))
        gate = "min" if isinstance(operator, ast.BitAnd) else "max"
        return Value(Plain.BOOL, flow.apply(gate, left.word, right.word))
    kind = Plain.INT if Plain.INT in (left.type, right.type) else Plain.INT_OR_BOOL
    mask = right.word
    if (
        isinstance(operator, ast.BitAnd)
        and isinstance(mask, int)
        and 0 < mask < MOST
        and not mask & (mask + 1)
    ):
        return Value(kind, flow.apply("mod", left.word, mask + 1))
    return Value(kind, context.call_prelude(_BITWISE[type(operator)], left, right).word)


def _calculate_modulo(context: Context, operator: ast.operator, left: Value, right: Value) -> Value:
    flow = context.flow
    if isinstance(operator, ast.Mod) and right.type is Plain.MEMORY_SIZE:
        return Value(Plain.INT, number(left))
    is_from_end = isinstance(operator, ast.Sub) and left.type is Plain.MEMORY_SIZE
    first = left.word if is_from_end else number(left)
    second = number(right)
    match operator:
        case ast.Add():
            total = flow.apply("add", first, second)
            wraps = flow.apply(
                "add", flow.apply("add", left.wraps, right.wraps), flow.apply("lt", total, first)
            )
            return Value(Plain.INT, total, wraps=wraps)
        case ast.Sub():
            wraps = flow.apply(
                "sub", flow.apply("sub", left.wraps, right.wraps), flow.apply("lt", first, second)
            )
            return Value(Plain.INT, flow.apply("sub", first, second), wraps=wraps)
        case ast.Mult():
            return Value(Plain.INT, flow.apply("mul", first, second))
        case ast.FloorDiv() | ast.Mod():  # The gates for these are signed.
            quotient, remainder = context.call_prelude("divide_unsigned", left, right).parts
            return remainder if isinstance(operator, ast.Mod) else quotient
    raise RefusedError("On a raw memory, use + - * // or %")


def compare(context: Context, operator: ast.cmpop, left: Value, right: Value) -> Operand:
    """Translate `left operator right`, which gives 0 or 1."""
    match operator:
        case ast.Eq():
            return _is_equal(context, left, right)
        case ast.NotEq():
            return negate(context, _is_equal(context, left, right))
        case ast.Lt() | ast.LtE():
            return _is_before(context, left, right, or_equal=isinstance(operator, ast.LtE))
        case ast.Gt() | ast.GtE():
            return _is_before(context, right, left, or_equal=isinstance(operator, ast.GtE))
        case ast.In():
            return _contains(context, right, left)
        case ast.NotIn():
            return negate(context, _contains(context, right, left))
    raise RefusedError("Compare with == or !=")


def are_words(left: Value, right: Value) -> bool:
    """Whether two values compare as their words do."""
    if left.type is Plain.CHARACTER:
        return right.type is Plain.CHARACTER
    return left.type in NUMBERS and right.type in NUMBERS


def _pair_sequences(context: Context, left: Value, right: Value) -> tuple[Value, Value]:
    if left.type in NUMBERS:
        raise wrong_type("an integer", right.type)
    if not is_list(left.type) and not is_text(left.type):
        raise wrong_type(describe(right.type), left.type)
    return context.as_sequence(left), require_alike(context, left, right)


def _is_equal(context: Context, left: Value, right: Value) -> Operand:
    if are_words(left, right):
        return context.flow.apply("eq", left.word, right.word)
    if left.parts and len(left.parts) == len(right.parts):
        tests = [_is_equal(context, *pair) for pair in zip(left.parts, right.parts, strict=True)]
        return functools.reduce(functools.partial(context.flow.apply, "min"), tests)
    return context.call_prelude("are_equal", *_pair_sequences(context, left, right)).word


def _is_before(context: Context, left: Value, right: Value, or_equal: bool) -> Operand:
    flow = context.flow
    gate = "sle" if or_equal else "slt"
    if are_words(left, right):
        if context.is_raw:
            _refuse_sign_test(left.word, right.word, or_equal)
        return apply_ordered(context, gate, left.word, right.word)
    if left.parts and len(left.parts) == len(right.parts):
        first = left.parts[0], right.parts[0]
        if len(left.parts) == 1:
            return _is_before(context, *first, or_equal)
        rest = _is_before(context, make_tuple([*left.parts[1:]]), make_tuple([*right.parts[1:]]), or_equal)
        tied = flow.apply("min", _is_equal(context, *first), rest)
        return flow.apply("max", _is_before(context, *first, or_equal=False), tied)
    order = context.call_prelude("order_sequences", *_pair_sequences(context, left, right))
    return flow.apply(gate, order.word, 0)


def _refuse_sign_test(left: Operand, right: Operand, or_equal: bool) -> None:
    has_negative = any(isinstance(word, int) and word < 0 for word in (left, right))
    if has_negative or (left if or_equal else right) == 0:
        raise RefusedError(
            "Arithmetic on a raw memory is modulo M, so nothing is below 0. "
            "Test before you subtract, or count down with range"
        )


def _contains(context: Context, container: Value, item: Value) -> Operand:
    if container.parts:
        tests = [_is_equal(context, item, part) for part in container.parts]
        return functools.reduce(functools.partial(context.flow.apply, "max"), tests)
    if is_text(container.type) and item.type is not Plain.CHARACTER:
        container = context.as_sequence(container)
        found = context.call_prelude("str_find", container, require_alike(context, container, item))
        return context.flow.apply("sle", 0, found.word)
    return context.call_prelude("contains", container, item).word


def get_item(context: Context, container: Value, index: Value) -> Value:
    """Translate `container[index]`."""
    if container.type is Plain.MEMORY:
        return Value(Plain.INT, context.flow.apply("read", number(index), region="item"))
    if container.parts:
        position = number(index)
        if isinstance(position, int) and -len(container.parts) <= position < len(container.parts):
            return container.parts[position]
        container = context.make_sequence(container.parts)
    container = context.as_sequence(container)
    position = context.lists.position(container, number(index))
    return context.item_from_word(container, context.lists.read(container, position))


def set_item(context: Context, container: Value, index: Value, item: Value) -> None:
    """Translate `container[index] = item`."""
    if container.type is Plain.MEMORY:
        context.flow.apply("write", number(index), number(item), region="item")
        return
    if not isinstance(container.type, SequenceType) or container.type.is_text:
        raise wrong_type("a list", container.type)
    word = context.word_for_item(container, item)
    context.lists.note_change(container.type.storage)
    context.lists.write(container, context.lists.position(container, number(index)), word)


def get_slice(
    context: Context, container: Value, start: Value | None, stop: Value | None, step: Value
) -> Value:
    """Translate `container[start:stop:step]`."""
    flow = context.flow
    container = context.as_sequence(container)
    size = context.lists.length(container)
    is_backward = flow.apply("slt", number(step), 0)
    if start is None:
        start = Value(Plain.INT, flow.apply("sub", 0, is_backward))
    if stop is None:  # The length, or backwards one less than its negative.
        span = flow.apply("add", flow.apply("add", size, size), 1)
        stop = Value(Plain.INT, flow.apply("sub", size, flow.apply("mul", span, is_backward)))
    bounds = [Value(Plain.INT, number(bound)) for bound in (start, stop, step)]
    return context.like(container, context.call_prelude("take_slice", container, *bounds))
