"""Run assembled code on a block of 16 examples at once, and score its results."""

from typing import Any

from nram_bench import Array
from nram_numba.compiling import inlined, kernel
from nram_search.kernels import as_int
from nram_search.structured.engine import assembler as a
from nram_search.structured.engine import tokens as t
from nram_search.structured.engine import vectors as v

# A block's rows: the starting variables and lengths, these, each list's items, and the expected items.
EXPECTED, TURN_LIMIT, DISTANCE_WEIGHT, WRONG_WEIGHT, TURN_WEIGHT = range(a.COUNTERS, a.COUNTERS + 5)
WRONG, TURNS = range(a.COUNTERS + 5, a.COUNTERS + 7)  # The last run leaves these.
ITEMS = a.COUNTERS + 7

# An operation's misses, by its result's register. GROW's are a negative index, and the need to pad.
TOO_LOW, TOO_HIGH = range(2)

# How lists are compared: position by position, with gaps, or up to the first difference.
BY_POSITION, WITH_GAPS, BY_PREFIX = range(3)

ITEM_COST = 256  # The most that one wrong item costs.
TURN_COST = 256  # Turns cost their weight divided by this.


@kernel
def run(
    code: Array, registers: Array, masks: Array, misses: Array, block: Array, capacity: int, budget: int
) -> tuple[int, int]:
    """Give the lanes that faulted, and how many instructions ran.

    A lane faults if a word overflows, a list outgrows `capacity`, it passes its limit of turns, or it is
    still in a loop after `budget` instructions.
    """
    for row in range(a.COUNTERS):
        v.store(registers, row, v.load(block, row))
    zero = v.splat(0)
    one = v.splat(1)
    v.store(registers, a.RESULT, zero)
    turns = zero
    active = as_int(v.EVERY_LANE)  # The lanes that run this statement.
    valid = active  # Those of them that have had no miss in it.
    looping = active  # Those that have not left the innermost loop.
    faulted = as_int(0)
    address = as_int(0)
    executed = as_int(0)
    while True:
        instruction = code[address]
        address += 1
        executed += 1
        operation = instruction.operation
        result = as_int(instruction.result)
        first = as_int(instruction.first)
        second = as_int(instruction.second)
        x = v.load(registers, first)
        y = v.load(registers, second)
        if operation == t.SET:
            v.store(registers, result, v.where(valid, x, v.load(registers, result)))
            valid = active
        elif operation == t.ADD:
            faulted |= valid & v.add_overflows(x, y)
            v.store(registers, result, v.add(x, y))
        elif operation == t.SUB:
            faulted |= valid & v.subtract_overflows(x, y)
            v.store(registers, result, v.subtract(x, y))
        elif operation == t.MUL:
            faulted |= valid & v.multiply_overflows(x, y)
            v.store(registers, result, v.multiply(x, y))
        elif operation == t.DIV or operation == t.MOD:
            missed = valid & v.equal(y, zero)
            misses[result, TOO_LOW] |= missed
            valid ^= missed
            faulted |= valid & v.equal(x, v.splat(-(2**31))) & v.equal(y, v.splat(-1))
            words = v.floor_divide(x, y)
            if operation == t.MOD:
                words = v.subtract(x, v.multiply(words, y))
            v.store(registers, result, words)
        elif operation == t.MIN:
            v.store(registers, result, v.minimum(x, y))
        elif operation == t.MAX:
            v.store(registers, result, v.maximum(x, y))
        elif operation == t.ABS:
            faulted |= valid & v.subtract_overflows(zero, x)
            v.store(registers, result, v.maximum(x, v.subtract(zero, x)))
        elif operation == a.MOVE:
            v.store(registers, result, x)
        elif operation == t.AT:
            missed = valid & ~v.is_index(y, v.load(registers, a.LENGTHS + first))
            negative = v.less(y, zero)
            misses[result, TOO_LOW] |= missed & negative
            misses[result, TOO_HIGH] |= missed & ~negative
            valid ^= missed
            v.store(registers, result, v.gather(block, ITEMS + first * capacity, y, valid))
        elif operation == t.LESS:
            masks[result] = valid & v.less(x, y)
            valid = active
        elif operation == t.AT_MOST:
            masks[result] = valid & ~v.less(y, x)
            valid = active
        elif operation == t.EQUAL:
            masks[result] = valid & v.equal(x, y)
            valid = active
        elif operation == t.UNEQUAL:
            masks[result] = valid & ~v.equal(x, y)
            valid = active
        elif operation == t.BOTH:
            masks[result] = masks[first] & masks[second]
        elif operation == t.EITHER:
            masks[result] = masks[first] | masks[second]
        elif operation == t.TRUTH:
            v.store(registers, result, v.increment(zero, masks[first]))
        elif operation == a.GROW:
            missed = valid & v.less(y, zero)
            misses[result, TOO_LOW] |= missed
            too_far = valid & ~v.less(y, v.splat(capacity))
            faulted |= too_far
            valid ^= missed | too_far
            v.store(registers, result, y)
            lengths = v.load(registers, a.LENGTHS + first)
            short = valid & ~v.less(y, lengths)
            misses[result, TOO_HIGH] |= short | too_far
            while short:
                v.scatter(block, ITEMS + first * capacity, lengths, zero, short)
                lengths = v.increment(lengths, short)
                turns = v.increment(turns, short)
                short &= ~v.less(y, lengths)
                executed += 2
            v.store(registers, a.LENGTHS + first, lengths)
        elif operation == t.STORE or operation == a.STORE_AND_CONTINUE:
            v.scatter(block, ITEMS + first * capacity, y, v.load(registers, result), valid)
            executed += 2
            if operation == t.STORE:
                valid = active
        elif operation == t.PUSH:
            lengths = v.load(registers, a.LENGTHS + first)
            full = valid & v.equal(lengths, v.splat(capacity))
            faulted |= full
            valid ^= full
            v.scatter(block, ITEMS + first * capacity, lengths, y, valid)
            v.store(registers, a.LENGTHS + first, v.increment(lengths, valid))
            executed += 2
            valid = active
        elif operation == t.POP:
            lengths = v.load(registers, a.LENGTHS + first)
            missed = valid & v.equal(lengths, zero)
            misses[result, TOO_LOW] |= missed
            valid ^= missed
            lengths = v.where(valid, v.subtract(lengths, one), lengths)
            v.store(registers, a.LENGTHS + first, lengths)
            top = v.gather(block, ITEMS + first * capacity, lengths, valid)
            v.store(registers, second, v.where(valid, top, y))
            valid = active
        elif operation == t.IF:
            masks[result] = active
            masks[result + 1] = active & ~masks[first]
            active = valid = masks[first]
            if not active:
                address = second
        elif operation == a.ELSE:
            active = valid = masks[result + 1]
            if not active:
                address = second
        elif operation == a.END_IF:
            active = valid = masks[result] & looping
        elif operation == t.BREAK:
            looping &= ~active
            active = valid = as_int(0)
        elif operation == a.ENTER:
            masks[result] = active
            masks[result + 1] = looping
            masks[result + 2] = 0  # The turns so far.
            v.store(registers, result + a.INDEX, x)
            looping = active = valid
            address = second
        elif operation == t.RETURN:
            v.store(block, TURNS, turns)
            return faulted | v.less(v.load(block, TURN_LIMIT), turns), executed
        else:  # The test of a loop, which follows its body.
            turn = masks[result + 2]
            masks[result + 2] = turn + 1
            index = v.load(registers, result + a.INDEX)
            bound = v.load(registers, result + a.BOUND)
            item = index
            if operation == t.EACH:
                index = v.splat(turn)
                looping &= v.less(index, v.load(registers, a.LENGTHS + first))
                item = v.load(block, ITEMS + first * capacity + turn)
            elif operation == t.RANGE:
                index = item = v.add(index, v.splat(min(turn, 1)))
                looping &= v.less(index, bound)
            elif operation == t.RANGE_BACKWARD:
                looping &= v.less(bound, index)
                index = item = v.subtract(index, one)
            elif operation == t.EACH_BACKWARD:
                index = v.subtract(index, one)
                looping &= ~v.less(index, zero)
                faulted |= looping & ~v.less(index, v.load(registers, a.LENGTHS + first))
                item = v.gather(block, ITEMS + first * capacity, index, looping)
            else:
                looping &= masks[first]
                index = item = v.splat(turn)
            if executed > budget:
                faulted |= looping
            looping &= ~faulted
            if looping:
                v.store(registers, result + a.INDEX, index)
                v.store(registers, result + a.ITEM, item)
                turns = v.increment(turns, looping)
                active = valid = looping
                address = second
            else:
                active = valid = masks[result]
                looping = masks[result + 1]


@inlined
def _distance(found: object, expected: object, near_cost: int, slope: int) -> object:
    """Nothing for a right word, and from `near_cost` up to ITEM_COST for a wrong one."""
    gap = v.log_scale(v.subtract(v.maximum(found, expected), v.minimum(found, expected)))
    cost = v.minimum(v.add(v.splat(near_cost), v.multiply(gap, v.splat(slope))), v.splat(ITEM_COST))
    return v.where(v.equal(found, expected), v.splat(0), cost)


@kernel
def score(
    result: int, faulted: int, registers: Array, block: Array, capacity: int, settings: Any
) -> tuple[int, int]:
    """Give the block's cost after a run, and the lanes that are wrong."""
    zero = v.splat(0)
    near_cost = settings.near_cost
    slope = settings.slope
    expected = v.load(block, EXPECTED)
    if result == a.RESULT:
        found = v.load(registers, result)
        distance = _distance(found, expected, near_cost, slope)
        most = v.splat(ITEM_COST)
    else:
        # Walk both lists. With gaps, the one with more left passes over an item that does not match.
        found = v.load(registers, a.LENGTHS + result)
        found_row = ITEMS + result * capacity
        expected_row = ITEMS + settings.lists * capacity
        surplus = v.subtract(found, expected)
        distance = v.multiply(v.maximum(surplus, v.subtract(zero, surplus)), v.splat(ITEM_COST))
        most = v.multiply(v.add(expected, v.splat(1)), v.splat(2 * ITEM_COST))
        found_at = expected_at = zero
        row = as_int(0)
        walking = v.less(zero, v.minimum(found, expected)) & ~faulted
        while walking:
            if settings.comparison == WITH_GAPS:
                x = v.gather(block, found_row, found_at, walking)
                y = v.gather(block, expected_row, expected_at, walking)
                surplus = v.subtract(v.subtract(found, found_at), v.subtract(expected, expected_at))
                differ = ~v.equal(x, y)
                extra = differ & v.less(zero, surplus)
                lacking = differ & v.less(surplus, zero)
            else:
                x = v.load(block, found_row + row)
                y = v.load(block, expected_row + row)
                extra = lacking = as_int(0)
            if settings.comparison == BY_PREFIX:
                walking &= v.equal(x, y)
            cost = _distance(x, y, near_cost, slope)
            distance = v.add(distance, v.where(walking & ~extra & ~lacking, cost, zero))
            found_at = v.increment(found_at, walking & ~lacking)
            expected_at = v.increment(expected_at, walking & ~extra)
            row += 1
            walking &= v.less(found_at, found) & v.less(expected_at, expected)
        if settings.comparison == BY_PREFIX:
            distance = v.multiply(v.subtract(expected, expected_at), v.splat(ITEM_COST))
            distance = v.add(distance, v.multiply(v.subtract(found, found_at), v.splat(ITEM_COST // 6)))
    distance = v.where(faulted, most, v.minimum(distance, most))
    wrong = v.less(zero, distance)
    v.store(block, WRONG, v.increment(zero, wrong))
    costs = v.multiply(distance, v.load(block, DISTANCE_WEIGHT))
    costs = v.add(costs, v.where(wrong, v.load(block, WRONG_WEIGHT), zero))
    turns = v.minimum(v.load(block, TURNS), v.load(block, TURN_LIMIT))
    return v.total(costs) + v.total(v.multiply(turns, v.load(block, TURN_WEIGHT))) // TURN_COST, wrong
