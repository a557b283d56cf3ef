"""The moves: random edits to a draft. They know a program's kinds of part, and nothing of any task.

To add one, write a function under `@_move`. It edits the draft, or returns False if it does not apply.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

from nram_numba.compiling import KERNEL_OPTIONS, inlined, kernel
from nram_search.kernels import below, chance
from nram_search.loops.engine import program as p
from nram_search.loops.engine.drafts import Draft
from nram_search.loops.engine.program import get_argument, get_arity, get_operation, make_word
from nram_search.loops.engine.values import (
    add_value,
    apply_gate,
    draw_leaf,
    draw_operand,
    draw_operation,
    draw_test,
    draw_test_about,
    grow,
)

Move = Callable[[Draft], bool]
_Function = TypeVar("_Function", bound=Callable[..., Any])

# Chances, in percent.
_REUSE = 40
_GUARD_NEW_WRITE = 33
_REWIRE_OTHER_USERS = 50
_REWIRE_ALL_USERS = 75
_REWIRE_ONE_USER = 50
_OPPOSITE_TEST = 33
_PUSH_ITSELF = 50
_GATE_ON_POPPED = 65

_MOVES: list[tuple[Move, int]] = []


def _pasted(function: _Function) -> _Function:
    """Paste a kernel into its caller. Compiled by itself, each move would compile all of values.py again."""
    return numba.njit(function, inline="always", **KERNEL_OPTIONS)


def _move(weight: int) -> Callable[[Move], Move]:
    """Add a move, which is tried in proportion to its weight."""

    def register(move: Move) -> Move:
        _MOVES.append((_pasted(move), weight))
        return move

    return register


@inlined
def _pick_statement(draft: Draft) -> int:
    return p.STATEMENTS + below(draft.random, draft.statement_count)


@inlined
def _pick_value(draft: Draft) -> int:
    """Pick a value that is no constant, or else the constant 0."""
    count = draft.value_count - p.CONSTANTS
    return p.CONSTANTS + below(draft.random, count) if count else 0


@inlined
def _locate_part(draft: Draft, number: int) -> int:
    """Find a part's position, counting the values that are no constants and then the statements."""
    position = p.CONSTANTS + number
    return position if position < draft.value_count else p.STATEMENTS + position - draft.value_count


@kernel
def _pick_argument(draft: Draft) -> tuple[int, int]:
    """Pick any argument of any part. Return the part's position and the argument's index."""
    while True:
        position = _locate_part(draft, below(draft.random, p.count_parts(draft)))
        index = below(draft.random, 3)
        if index < get_arity(draft.words[position]):
            return position, index


@inlined
def _rewire(draft: Draft, position: int, index: int, new: int) -> None:
    word = draft.words[position]
    draft.words[position] = p.replace_argument(word, index, new)
    waits_a_step = p.is_variable(word) and index > 0
    if position < p.STATEMENTS and not waits_a_step:
        draft.rewired |= p.get_need_bit(position)


@kernel
def _detach(draft: Draft, position: int, index: int) -> int:
    """Point an argument, and often other uses of its value, at a new alias of that value. Return that."""
    old = get_argument(draft.words[position], index)
    alias = add_value(draft, make_word(p.ALIAS, old, 0, 0))
    _rewire(draft, position, index, alias)
    if chance(draft.random, _REWIRE_OTHER_USERS):
        takes_all = old >= p.CONSTANTS and chance(draft.random, _REWIRE_ALL_USERS)
        for number in range(p.count_parts(draft)):
            user = _locate_part(draft, number)
            for other in range(get_arity(draft.words[user])):
                is_use = get_argument(draft.words[user], other) == old
                if is_use and (takes_all or chance(draft.random, _REWIRE_ONE_USER)):
                    _rewire(draft, user, other, alias)
    return alias


@inlined
def _attach(draft: Draft, alias: int, new: int) -> None:
    draft.words[alias] = make_word(p.ALIAS, new, 0, 0)


@_pasted
def _draw_value(draft: Draft) -> int:
    leaf = draw_leaf(draft)
    return leaf if chance(draft.random, _REUSE) else grow(draft, leaf)


@kernel
def _insert_statement(draft: Draft, word: int) -> bool:
    if draft.statement_count == p.MOST_STATEMENTS:
        return False
    position = p.STATEMENTS + below(draft.random, draft.statement_count + 1)
    for later in range(p.STATEMENTS + draft.statement_count, position, -1):
        draft.words[later] = draft.words[later - 1]
    draft.words[position] = word
    draft.statement_count += 1
    return True


@_pasted
def _insert_any_write(draft: Draft) -> bool:
    address = _draw_value(draft)
    value = _draw_value(draft)
    if chance(draft.random, _GUARD_NEW_WRITE):
        return _insert_statement(draft, make_word(p.WRITE_IF, address, value, draw_test(draft)))
    return _insert_statement(draft, make_word(p.WRITE, address, value, 0))


@_move(weight=66)
def build_on_value(draft: Draft) -> bool:
    """Put gates, choices or variables between a value and its user."""
    position, index = _pick_argument(draft)
    old = get_argument(draft.words[position], index)
    alias = _detach(draft, position, index)
    _attach(draft, alias, grow(draft, old))
    return True


@_move(weight=66)
def replace_value(draft: Draft) -> bool:
    """Give a part another argument."""
    position, index = _pick_argument(draft)
    operation = get_operation(draft.words[position])
    tests_first = (operation == p.IF) | (operation == p.WHILE)
    tests_last = (operation == p.WRITE_IF) | (operation == p.STACK)
    is_test = (tests_first & (index == 0)) | (tests_last & (index == 2))
    alias = _detach(draft, position, index)
    _attach(draft, alias, draw_test(draft) if is_test else _draw_value(draft))
    return True


@_move(weight=28)
def bypass_value(draft: Draft) -> bool:
    """Use one of a value's arguments in its place."""
    position, index = _pick_argument(draft)
    old = draft.words[get_argument(draft.words[position], index)]
    if get_arity(old) == 0:
        return False
    alias = _detach(draft, position, index)
    _attach(draft, alias, get_argument(old, below(draft.random, get_arity(old))))
    return True


@_move(weight=12)
def change_gate(draft: Draft) -> bool:
    """Apply another gate to the same arguments."""
    position = _pick_value(draft)
    word = draft.words[position]
    if not p.is_gate(word):
        return False
    draft.rewired = p.get_need_bit(position)
    index = below(draft.random, get_arity(word))
    other = get_argument(word, 1 - index) if get_arity(word) == 2 else draw_operand(draft)
    new = apply_gate(draft, draw_operation(draft, draft.gates), get_argument(word, index), other)
    draft.words[position] = draft.words[new]
    return True


@_move(weight=4)
def change_pass(draft: Draft) -> bool:
    """Move a variable into the first pass, or out of it."""
    position = _pick_value(draft)
    word = draft.words[position]
    if get_operation(word) != p.VARIABLE and get_operation(word) != p.SETTLING:
        return False
    other = p.SETTLING if get_operation(word) == p.VARIABLE else p.VARIABLE
    draft.words[position] = make_word(other, get_argument(word, 0), get_argument(word, 1), 0)
    return True


@_pasted
def _draw_push_test(draft: Draft, node: int) -> int:
    """Draw a test or its opposite, since a stack's two actions cannot change places as a choice's can."""
    test = draw_test_about(draft, node)
    if draft.has_eq and chance(draft.random, _OPPOSITE_TEST):
        return add_value(draft, make_word(p.EQ, 0, test, 0))
    return test


@_move(weight=12)
def deepen_variable(draft: Draft) -> bool:
    """Turn a variable, which remembers one value, into a stack, which remembers them all."""
    position = _pick_value(draft)
    word = draft.words[position]
    if get_operation(word) != p.VARIABLE or not draft.may_add_stack:
        return False
    pushed = get_argument(word, 1)
    draft.words[position] = make_word(p.STACK, 0, pushed, _draw_push_test(draft, pushed))
    return True


@_move(weight=40)
def add_stack(draft: Draft) -> bool:
    """Let a variable go on and push while a test holds, and otherwise take up what it pops."""
    variable = _pick_value(draft)
    word = draft.words[variable]
    if get_operation(word) != p.VARIABLE or not draft.may_add_stack:
        return False
    test = _draw_push_test(draft, variable)
    pushed = variable if chance(draft.random, _PUSH_ITSELF) else draw_operand(draft)
    popped = add_value(draft, make_word(p.STACK, 0, pushed, test))
    while chance(draft.random, _GATE_ON_POPPED):
        popped = apply_gate(draft, draw_operation(draft, draft.gates), popped, draw_leaf(draft))
    following = add_value(draft, make_word(p.IF, test, get_argument(word, 1), popped))
    draft.words[variable] = p.replace_argument(word, 1, following)
    return True


@_move(weight=10)
def insert_write(draft: Draft) -> bool:
    """Add a write of drawn values."""
    return _insert_any_write(draft)


@_move(weight=5)
def insert_halt(draft: Draft) -> bool:
    """Add a test that ends the program."""
    return _insert_statement(draft, make_word(p.WHILE, draw_test(draft), 0, 0))


@_move(weight=5)
def toggle_guard(draft: Draft) -> bool:
    """Add a test to a write, or take it away."""
    position = _pick_statement(draft)
    word = draft.words[position]
    address = get_argument(word, 0)
    value = get_argument(word, 1)
    if get_operation(word) == p.WRITE:
        draft.words[position] = make_word(p.WRITE_IF, address, value, draw_test(draft))
    elif get_operation(word) == p.WRITE_IF:
        draft.words[position] = make_word(p.WRITE, address, value, 0)
    return get_operation(word) != p.WHILE


@_move(weight=2)
def drop_statement(draft: Draft) -> bool:
    """Take a statement out, with the values that only it needs."""
    position = _pick_statement(draft)
    draft.statement_count -= 1
    for later in range(position, p.STATEMENTS + draft.statement_count):
        draft.words[later] = draft.words[later + 1]
    return True


@_move(weight=2)
def swap_statements(draft: Draft) -> bool:
    """Let two statements change places."""
    one = _pick_statement(draft)
    other = _pick_statement(draft)
    draft.words[one], draft.words[other] = draft.words[other], draft.words[one]
    return one != other


def _chain_moves(moves: list[tuple[Move, int]]) -> Callable[[Draft, int], bool]:
    """Make the kernel that tries the move on which a ticket falls. Numba cannot index a list of functions."""
    if len(moves) == 1:
        only = moves[0][0]
        return _pasted(lambda draft, ticket: only(draft))
    half = len(moves) // 2
    try_first = _chain_moves(moves[:half])
    try_second = _chain_moves(moves[half:])
    first_weight = sum(weight for _, weight in moves[:half])

    def try_move(draft: Draft, ticket: int) -> bool:
        if ticket < first_weight:
            return try_first(draft, ticket)
        return try_second(draft, ticket - first_weight)

    return _pasted(try_move)


_try_move = _chain_moves(_MOVES)
_TOTAL_WEIGHT = sum(weight for _, weight in _MOVES)


@kernel
def make_move(draft: Draft) -> bool:
    """Make one edit to a fresh draft. Return False if the move that was drawn does not apply."""
    if draft.statement_count == 0:
        return _insert_any_write(draft)
    return _try_move(draft, below(draft.random, _TOTAL_WEIGHT))
