"""Runs a program on a block of 64 examples at once, and weighs what it gets wrong."""

import math
from typing import Any, NamedTuple

from nram_bench import Array
from nram_numba.compiling import inlined, kernel
from nram_search.kernels import as_int
from nram_search.loops.engine import blocks as b
from nram_search.loops.engine import program as p
from nram_search.loops.engine.blocks import CELL_GROUP, ROWS_PER_CELL, WHOLE, Blocks
from nram_search.loops.engine.lanes import (
    ALL_LANES,
    LANES,
    NO_ADDRESS,
    common_bits,
    count_lanes,
    equal,
    every_lane,
    less,
    load,
    minus,
    plus,
    plus_without_wrapping,
    store,
    total,
    where,
)
from nram_search.loops.engine.operations import Tables
from nram_search.loops.engine.program import MOST_VALUES, Program, get_argument, get_operation

# The workspace has rows for two steps' values, M, the stack's pointer and the memory. After those come
# the weights of the cells that have never yet been right.
_MODULUS = 2 * MOST_VALUES
_POINTER = _MODULUS + 1
MEMORY = _POINTER + 1

# Beside its wrong cells, an example costs this for having any, and this for not halting where it must.
_WRONG_EXAMPLE = 0.3
_NO_HALT = 0.1

# A run is looked at after 2, 4, 6, 9, 13 … steps. This many checkpoints outlast any step limit.
CHECKPOINTS = 48
# The rows of a pace: the weight of the wrong cells at each checkpoint, and the most that is tolerated.
WRONG, CEILING = 0, 1


class Goal(NamedTuple):
    passing_credit: float  # The share of a cell's credit that it earns by being right after any step.
    clean: bool


@inlined
def _read(space: Array, cells: int, address: Any) -> Any:
    """Read each example's own cell. The low bits choose within a group, which saves most comparisons."""
    zero = every_lane(space, 0)
    is_even = equal(common_bits(address, every_lane(space, 1)), zero)
    is_low = equal(common_bits(address, every_lane(space, 2)), zero)
    wanted_group = common_bits(address, every_lane(space, -CELL_GROUP))
    result = zero
    group = zero
    for row in range(MEMORY, MEMORY + cells, CELL_GROUP):
        low = where(is_even, load(space, row), load(space, row + 1))
        high = where(is_even, load(space, row + 2), load(space, row + 3))
        result = where(equal(wanted_group, group), where(is_low, low, high), result)
        group = plus(group, every_lane(space, CELL_GROUP))
    return result


@inlined
def _write(space: Array, cells: int, address: Any, value: Any, writing: int) -> None:
    """Write each example's own cell, in the lanes of the mask `writing`."""
    if not writing:
        return
    address = where(writing, address, every_lane(space, NO_ADDRESS))
    cell = every_lane(space, 0)
    for first in range(MEMORY, MEMORY + cells, CELL_GROUP):
        for offset in range(CELL_GROUP):
            row = first + offset
            store(space, row, where(equal(address, cell), value, load(space, row)))
            cell = plus(cell, every_lane(space, 1))


@inlined
def _increment(value: Any, modulus: Any) -> Any:
    following = plus(value, every_lane(value, 1))
    return where(equal(following, modulus), every_lane(value, 0), following)


@inlined
def _decrement(value: Any, modulus: Any) -> Any:
    return minus(where(equal(value, every_lane(value, 0)), modulus, value), every_lane(value, 1))


@inlined
def _look_up(space: Array, tables: Tables, word: int, now: int, node: int) -> Any:
    """Apply a tabled gate, one lane at a time. An argument that it does not take is the constant 0."""
    gate = p.get_number(word) - p.FIRST_TABLED
    for lane in range(LANES):
        modulus = as_int(space[_MODULUS, lane])
        first = as_int(space[now + get_argument(word, 0), lane])
        second = as_int(space[now + get_argument(word, 1), lane])
        space[now + node, lane] = tables.results[tables.starts[modulus, gate] + first + second * modulus]
    return load(space, now + node)


@inlined
def _compute_values(
    program: Program, space: Array, tables: Tables, cells: int, now: int, step: int, begun: int
) -> None:
    """Compute a step's values into the rows from `now` on. `begun` masks the examples past the first pass."""
    zero = every_lane(space, 0)
    one = every_lane(space, 1)
    modulus = load(space, _MODULUS)
    before = MOST_VALUES - now
    for node in range(p.CONSTANTS, program.value_count):
        word = program.words[node]
        operation = get_operation(word)
        x = load(space, now + get_argument(word, 0))
        y = load(space, now + get_argument(word, 1))
        if operation == p.READ:
            address = get_argument(word, 0)
            # The constants 0 and 1 are the same address in every memory. With M = 2, the constant 2 is 0.
            result = load(space, MEMORY + address) if address < 2 else _read(space, cells, x)
        elif operation == p.VARIABLE:
            result = where(begun, load(space, before + get_argument(word, 1)), x)
        elif operation == p.INC:
            result = _increment(x, modulus)
        elif operation == p.DEC:
            result = _decrement(x, modulus)
        elif operation == p.ADD:
            result = where(less(x, minus(modulus, y)), plus(x, y), minus(plus(x, y), modulus))
        elif operation == p.SUB:
            result = where(less(x, y), plus(minus(x, y), modulus), minus(x, y))
        elif operation == p.MIN:
            result = where(less(x, y), x, y)
        elif operation == p.MAX:
            result = where(less(x, y), y, x)
        elif operation == p.LT:
            result = where(less(x, y), one, zero)
        elif operation == p.LE:
            result = where(less(y, x), zero, one)
        elif operation == p.EQ:
            result = where(equal(x, y), one, zero)
        elif operation == p.IF:
            result = where(equal(x, zero), load(space, now + get_argument(word, 2)), y)
        elif operation == p.SETTLING:
            following = load(space, before + get_argument(word, 1))
            result = where(begun, load(space, before + node), following) if step else x
        elif operation == p.STACK:
            pointer = where(begun, load(space, _POINTER), x)
            store(space, _POINTER, pointer)
            result = _read(space, cells, pointer)
        else:
            result = _look_up(space, tables, word, now, node)
        store(space, now + node, result)


@inlined
def _find_settled(program: Program, space: Array, now: int) -> int:
    """Mask the examples in which no settling variable would change."""
    settled = ALL_LANES
    for node in range(p.CONSTANTS, program.value_count):
        word = program.words[node]
        if get_operation(word) == p.SETTLING:
            settled &= equal(load(space, now + node), load(space, now + get_argument(word, 1)))
    return settled


@inlined
def _push_or_pop(stack: int, space: Array, cells: int, now: int, running: int) -> int:
    """Act on the word `stack`. Return the mask of the examples that had nothing to pop."""
    pointer = load(space, _POINTER)
    modulus = load(space, _MODULUS)
    popping = equal(load(space, now + get_argument(stack, 2)), every_lane(space, 0))
    is_empty = equal(pointer, load(space, now + get_argument(stack, 0)))
    below = _decrement(pointer, modulus)
    store(space, _POINTER, where(popping, _increment(pointer, modulus), below))
    _write(space, cells, below, load(space, now + get_argument(stack, 1)), running & ~popping)
    return running & popping & is_empty


@inlined
def _run_statements(program: Program, space: Array, cells: int, now: int, running: int) -> int:
    """Return the mask of the examples that halt."""
    zero = every_lane(space, 0)
    going = running
    for position in range(p.STATEMENTS, p.STATEMENTS + program.statement_count):
        word = program.words[position]
        if get_operation(word) == p.WHILE:
            going &= ~equal(load(space, now + get_argument(word, 0)), zero)
            continue
        writing = going
        if get_operation(word) == p.WRITE_IF:
            writing &= ~equal(load(space, now + get_argument(word, 2)), zero)
        address = load(space, now + get_argument(word, 0))
        _write(space, cells, address, load(space, now + get_argument(word, 1)), writing)
    return running & ~going


@inlined
def _find_repeating(program: Program, space: Array) -> int:
    """Mask the examples whose values are those of the step before. Without a stack, they are now final."""
    repeating = ALL_LANES
    for node in range(p.CONSTANTS, program.value_count):
        repeating &= equal(load(space, node), load(space, MOST_VALUES + node))
    return repeating


@inlined
def _weigh_wrong_cells(space: Array, rows: Array, first_row: int, first: int, end: int) -> Any:
    wrong = every_lane(space, 0)
    for cell in range(first, end):
        row = first_row + ROWS_PER_CELL * cell
        is_right = equal(load(space, MEMORY + cell), load(rows, row + b.EXPECTED))
        wrong = where(is_right, wrong, plus_without_wrapping(wrong, load(rows, row + b.WEIGHT)))
    return wrong


@inlined
def _credit_right_cells(space: Array, rows: Array, first_row: int, first: int, end: int, cells: int) -> None:
    for cell in range(first, end):
        row = first_row + ROWS_PER_CELL * cell
        is_right = equal(load(space, MEMORY + cell), load(rows, row + b.EXPECTED))
        never_right = MEMORY + cells + cell
        store(space, never_right, where(is_right, every_lane(space, 0), load(space, never_right)))


@inlined
def _load_block(space: Array, rows: Array, first_row: int, cells: int, goal: Goal) -> None:
    modulus = load(rows, first_row)
    store(space, _MODULUS, modulus)
    for now in (0, MOST_VALUES):
        store(space, now + 1, every_lane(space, 1))
        store(space, now + 2, _increment(every_lane(space, 1), modulus))
    for cell in range(cells):
        row = first_row + ROWS_PER_CELL * cell
        store(space, MEMORY + cell, load(rows, row + b.START))
        if goal.passing_credit:
            store(space, MEMORY + cells + cell, load(rows, row + b.WEIGHT))


@kernel
def run_block(
    program: Program, blocks: Blocks, block: int, tables: Tables, space: Array, goal: Goal, pace: Array
) -> tuple[float, int, int]:
    """Return the mean cost of an example, the mask of those that fail, and the work done in steps × cells.

    On the first block it notes its pace, and gives up at an infinite cost once that is above the ceiling.
    """
    rows = blocks.rows
    first_row = blocks.layout[block, b.FIRST_ROW]
    cells = blocks.layout[block, b.CELLS]
    first = blocks.layout[block, b.FIRST_WEIGHED]
    end = blocks.layout[block, b.END_WEIGHED]
    limits = load(blocks.steps, block)
    _load_block(space, rows, first_row, cells, goal)
    stack = as_int(0)
    for node in range(p.CONSTANTS, program.value_count):
        word = program.words[node]
        stack = word if get_operation(word) == p.STACK else stack

    now = as_int(0)  # The two steps' rows take turns.
    step = as_int(0)
    halted = as_int(0)
    begun = as_int(0)
    checkpoint = 0
    checkpoint_step = 2
    running = as_int(ALL_LANES)
    while running:
        _compute_values(program, space, tables, cells, now, step, begun)
        if begun != ALL_LANES:
            begun |= _find_settled(program, space, now)
        if stack:
            halted |= _push_or_pop(stack, space, cells, now, running & begun)
        halted |= _run_statements(program, space, cells, now, running & begun & ~halted)
        if goal.passing_credit:
            _credit_right_cells(space, rows, first_row, first, end, cells)
        now = MOST_VALUES - now
        step += 1
        running = less(every_lane(limits, step), limits) & ~halted
        if step == checkpoint_step:
            if not stack and not running & ~_find_repeating(program, space):
                break
            if block == 0:
                pace[WRONG, checkpoint] = total(_weigh_wrong_cells(space, rows, first_row, first, end))
                if pace[WRONG, checkpoint] > pace[CEILING, checkpoint]:
                    return math.inf, ALL_LANES, step * cells
            checkpoint += 1
            checkpoint_step += max(2, step // 2)

    wrong = _weigh_wrong_cells(space, rows, first_row, first, end)
    failing = ~equal(wrong, every_lane(space, 0))
    weight = float(total(wrong))
    if block == 0:
        for later in range(checkpoint, CHECKPOINTS):
            pace[WRONG, later] = total(wrong)
    if goal.passing_credit:
        never_right = every_lane(space, 0)
        for cell in range(first, end):
            never_right = plus_without_wrapping(never_right, load(space, MEMORY + cells + cell))
        weight += goal.passing_credit * (total(never_right) - weight)
    cost = weight / WHOLE + _WRONG_EXAMPLE * count_lanes(failing)
    if goal.clean:
        cost += _NO_HALT * count_lanes(~halted)
        failing |= ~halted
    return cost / LANES, failing, step * cells
