"""Translate what a `for` loop runs over: lists, strings, ranges, and `enumerate`, `zip` and `reversed`."""

import functools
from collections.abc import Callable, Sequence

from nram_bench.programs.compile.code.context import Context
from nram_bench.programs.compile.code.flow import Operand, RefusedError
from nram_bench.programs.compile.code.operators import constant, get_item, length, negate
from nram_bench.programs.compile.code.values import (
    Cursor,
    Generator,
    Plain,
    SequenceType,
    Trait,
    Value,
    make_tuple,
    number,
)


def for_each(context: Context, iterable: Value, body: Callable[[Value], None]) -> None:
    """Build a loop, with what `body` builds for an item inside it."""
    if isinstance(iterable.iterator, Generator):
        iterable.iterator.for_each(body)
        return
    cursor = _open_cursor(context, iterable)
    with context.flow.loop() as loop:
        context.flow.leave_unless(cursor.has_more(), loop.done)
        body(cursor.take())


def make_range(context: Context, bounds: Sequence[Value]) -> Cursor:
    if not 1 <= len(bounds) <= 3:
        raise RefusedError("Give it one, two or three arguments")
    start = bounds[0] if len(bounds) > 1 else constant(0)
    stop = bounds[1] if len(bounds) > 1 else bounds[0]
    step = number(bounds[2]) if len(bounds) > 2 else 1
    if context.is_raw:
        return _count_modulo(context, start, stop, step)
    context.flow.check(step)
    return _count(context, number(start), number(stop), step)


def make_enumerate(context: Context, iterable: Value, start: Operand) -> Cursor:
    items = _open_cursor(context, iterable)
    count = context.flow.variable(start)

    def take() -> Value:
        index = Value(Plain.INT, context.flow.variable(count))
        context.flow.copy(count, context.flow.apply("add", count, 1))
        return make_tuple([index, items.take()])

    return Cursor(items.has_more, take)


def make_zip(context: Context, iterables: Sequence[Value]) -> Cursor:
    cursors = [_open_cursor(context, iterable) for iterable in iterables]

    def has_more() -> Operand:
        tests = [cursor.has_more() for cursor in cursors]
        return functools.reduce(functools.partial(context.flow.apply, "min"), tests)

    return Cursor(has_more, lambda: make_tuple([cursor.take() for cursor in cursors]))


def make_reversed(context: Context, iterable: Value) -> Cursor:
    reverse = _open_cursor(context, iterable).reverse
    if reverse is None:
        raise RefusedError("Reverse a list, a string or a plain range")
    return reverse()


def _open_cursor(context: Context, iterable: Value) -> Cursor:
    if isinstance(iterable.iterator, Cursor):
        return iterable.iterator
    if iterable.iterator:
        raise RefusedError("Use square brackets round the comprehension")
    if iterable.type is Plain.MEMORY:
        addresses = make_range(context, [length(context, iterable)])
        return _read_cells(context, iterable, addresses)
    if iterable.parts:
        iterable = context.make_sequence(iterable.parts)
    return _walk(context, context.as_sequence(iterable), step=1)


def _read_cells(context: Context, memory: Value, addresses: Cursor) -> Cursor:
    def reverse() -> Cursor:
        assert addresses.reverse
        return _read_cells(context, memory, addresses.reverse())._replace(reverse=None)

    return Cursor(addresses.has_more, lambda: get_item(context, memory, addresses.take()), reverse)


def _walk(context: Context, sequence: Value, step: int) -> Cursor:
    """Go through a sequence from one end. As in Python, the loop sees what its body does to a list."""
    flow, lists = context.flow, context.lists
    assert isinstance(sequence.type, SequenceType)
    first_length = lists.length(sequence)
    keeps_length = sequence.type.is_text and sequence.type.has(Trait.GROWS)
    position = flow.variable(0 if step > 0 else flow.apply("sub", first_length, 1))

    def has_more() -> Operand:
        return flow.apply("lt", position, first_length if keeps_length else lists.length(sequence))

    def take() -> Value:
        word = lists.read(sequence, position)
        flow.copy(position, flow.apply("add", position, step))
        return context.item_from_word(sequence, word)

    return Cursor(has_more, take, (lambda: _walk(context, sequence, step=-1)) if step > 0 else None)


def _count(context: Context, start: Operand, stop: Operand, step: Operand) -> Cursor:
    flow = context.flow
    counter = flow.variable(start)
    is_rising = flow.apply("slt", 0, step)

    def has_more() -> Operand:
        if isinstance(is_rising, int):
            return flow.apply("slt", counter, stop) if is_rising else flow.apply("slt", stop, counter)
        may_rise = flow.apply("min", flow.apply("slt", counter, stop), is_rising)
        may_fall = flow.apply("min", flow.apply("slt", stop, counter), negate(context, is_rising))
        return flow.apply("max", may_rise, may_fall)

    def take() -> Value:
        item = Value(Plain.INT, flow.variable(counter))
        flow.copy(counter, flow.apply("add", counter, step))
        return item

    def reverse() -> Cursor:
        sign = flow.apply("sub", flow.apply("add", is_rising, is_rising), 1)
        span = flow.apply("sub", flow.apply("sub", stop, sign), start)
        last = flow.apply("add", start, flow.apply("mul", flow.apply("div", span, step), step))
        backwards = _count(context, last, flow.apply("sub", start, sign), flow.apply("sub", 0, step))
        return backwards._replace(reverse=None)

    return Cursor(has_more, take, reverse)


def _count_modulo(context: Context, start: Value, stop: Value, step: Operand) -> Cursor:
    """A range on a raw memory. Its bounds may be −1 or M, which no word holds."""
    flow = context.flow
    if not isinstance(step, int) or step == 0:
        raise RefusedError("On a raw memory, give range a plain number other than 0 as its step")
    for bound in (start, stop):
        if bound.type is not Plain.MEMORY_SIZE:
            number(bound)
    low, high = (start, stop) if step > 0 else (stop, start)
    # Adding 1 makes the wraps −1, 0 and 1 compare in that order, for any M above 2.
    low_wraps, high_wraps = flow.apply("add", low.wraps, 1), flow.apply("add", high.wraps, 1)
    if isinstance(low_wraps, int) and isinstance(high_wraps, int):
        is_apart: Operand = int(low_wraps < high_wraps)
    else:
        is_apart = flow.apply("lt", low_wraps, high_wraps)
    is_below = flow.apply(
        "min", flow.apply("eq", low_wraps, high_wraps), flow.apply("lt", low.word, high.word)
    )
    has_items = flow.apply("max", is_apart, is_below)
    last = flow.apply("sub", stop.word, 1 if step > 0 else -1)
    cursor = _count_between(context, start.word, last, step, has_items)
    if abs(step) > 1:
        return cursor
    return cursor._replace(reverse=lambda: _count_between(context, last, start.word, -step, has_items))


def _count_between(context: Context, first: Operand, last: Operand, step: int, has_items: Operand) -> Cursor:
    flow = context.flow
    counter = flow.variable(first)
    has_more = flow.variable(has_items)

    def take() -> Value:
        item = Value(Plain.INT, flow.variable(counter))
        left = flow.apply("sub", last, counter) if step > 0 else flow.apply("sub", counter, last)
        flow.copy(has_more, flow.apply("lt", abs(step) - 1, left))
        flow.copy(counter, flow.apply("add", counter, step))
        return item

    return Cursor(lambda: has_more, take)
