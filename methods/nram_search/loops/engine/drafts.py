"""A draft is a copy of a program that a move edits. Tidying makes a program of it again."""

from typing import Any

import numpy as np

from nram_bench import Array
from nram_numba.compiling import inlined, kernel
from nram_search.kernels import as_int
from nram_search.loops.engine import program as p
from nram_search.loops.engine.operations import MENU_LENGTH, Operations
from nram_search.loops.engine.program import Program, get_argument, get_operation

_LONGEST_PATH = 96  # Only a cycle goes this deep.
_TWIN_SLOTS = 256
_UNPLACED = 255  # Every bit of a position is set in it.

# One record holds all that a move uses, so that kernels pass a single pointer around.
_DRAFT_FIELDS = [
    *p.PROGRAM_FIELDS,
    ("newest", np.int64),  # The position of the last new value.
    ("rewired", np.int64),  # The need bits of the values whose arguments have changed.
    ("random", np.uint64, (1,)),
    # Operations to draw from.
    ("gates", np.uint8, MENU_LENGTH),
    ("comparisons", np.uint8, MENU_LENGTH),
    ("counters", np.uint8, MENU_LENGTH),
    ("has_inc_and_dec", np.bool_),
    ("has_eq", np.bool_),
    ("may_add_stack", np.bool_),
    # What tidying notes down.
    ("new_position", np.uint8, p.STATEMENTS),
    ("path", np.uint8, _LONGEST_PATH),
    ("variables", np.uint8, p.MOST_VALUES),
    ("variable_count", np.int64),
    ("twins", np.uint8, _TWIN_SLOTS),  # By a hash of a word, where it was last placed.
]
_DRAFT = np.dtype((np.record, np.dtype(_DRAFT_FIELDS, align=True)))

Draft = Any  # A record of that type.


def make_draft(operations: Operations, random_state: Array) -> Draft:
    """Make the draft that a search uses again and again."""
    draft = np.zeros(1, _DRAFT)[0]
    draft.random = random_state
    draft.gates = operations.make_menu("weight")
    draft.comparisons = operations.make_menu("test_weight")
    draft.counters = operations.make_menu("counter_weight")
    draft.has_inc_and_dec = p.INC in operations.gates and p.DEC in operations.gates
    draft.has_eq = p.EQ in operations.gates
    return draft


@inlined
def start_draft(draft: Draft, program: Program) -> None:
    """Copy a program into the draft."""
    for position in range(p.MOST_VALUES):
        draft.words[position] = program.words[position]
    for position in range(p.STATEMENTS, p.STATEMENTS + p.MOST_STATEMENTS):
        draft.words[position] = program.words[position]
    draft.value_count = program.value_count
    draft.statement_count = program.statement_count
    draft.newest = p.MOST_VALUES - 1
    draft.rewired = 0


@inlined
def _is_idle(draft: Draft, word: int) -> bool:
    """Tell whether a shorter or more usual program plainly does the same."""
    operation = get_operation(word)
    a = get_argument(word, 0)
    b = get_argument(word, 1)
    if operation == p.WHILE:
        return 0 < a < p.CONSTANTS
    if operation == p.WRITE_IF:
        return get_argument(word, 2) < p.CONSTANTS
    if operation == p.IF:
        return a < p.CONSTANTS or b == get_argument(word, 2)
    if operation == p.INC:
        return a < 2
    if operation == p.DEC:
        return 0 < a < p.CONSTANTS
    if not draft.has_inc_and_dec:  # Without them, the rules below would put some values out of reach.
        return False
    if operation == p.ADD:
        return min(a, b) < 2
    if not p.SUB <= operation <= p.EQ:
        return False
    if a == b or max(a, b) < p.CONSTANTS:
        return True
    if a == 0:
        return operation != p.SUB and operation != p.LT and operation != p.EQ
    return b == 0 and operation != p.EQ


@inlined
def _append(draft: Draft, program: Program, word: int) -> int:
    """Add a value unless the program has its twin. Return its position, or _UNPLACED if there is no room."""
    position = program.value_count
    needs = program.words[get_argument(word, 0)]
    if p.is_variable(word):
        draft.variables[draft.variable_count] = position
        draft.variable_count += 1
    else:
        slot = (word * 0x9E3779B1 >> 24) & (_TWIN_SLOTS - 1)
        twin = as_int(draft.twins[slot])
        if twin < position and program.words[twin] & p.PARTS_BITS == word:
            return twin
        draft.twins[slot] = position
        needs |= program.words[get_argument(word, 1)] | program.words[get_argument(word, 2)]
    if position == p.MOST_VALUES:
        return _UNPLACED
    program.words[position] = word | (needs & ~p.PARTS_BITS) | p.get_need_bit(position)
    program.value_count += 1
    return position


@inlined
def _place(draft: Draft, program: Program, wanted: int) -> int:
    """Copy a value after all that it needs within a step. Return its position, or _UNPLACED on failure."""
    depth = 0
    draft.path[depth] = wanted
    while draft.new_position[wanted] == _UNPLACED:
        node = draft.path[depth]
        word = draft.words[node]
        a = as_int(draft.new_position[get_argument(word, 0)])
        b = get_argument(word, 1)
        c = get_argument(word, 2)
        if not p.is_variable(word):
            b = as_int(draft.new_position[b])
            c = as_int(draft.new_position[c])
        if (a | b | c) == _UNPLACED:
            depth += 1
            if depth == _LONGEST_PATH:
                return _UNPLACED
            missing = 0 if a == _UNPLACED else 1 if b == _UNPLACED else 2
            draft.path[depth] = get_argument(word, missing)
            continue
        position = a
        if get_operation(word) != p.ALIAS:
            word = p.make_word(get_operation(word), a, b, c)
            position = _UNPLACED if _is_idle(draft, word) else _append(draft, program, word)
        if position == _UNPLACED:
            return _UNPLACED
        draft.new_position[node] = position
        depth -= 1
    return as_int(draft.new_position[wanted])


@kernel
def tidy(draft: Draft, program: Program) -> bool:
    """Copy into `program` what the draft's statements need: arguments first, and equal values once.

    Return False if the draft has a cycle, an idle part or too many values.
    """
    for node in range(p.STATEMENTS):
        draft.new_position[node] = node if node < p.CONSTANTS else _UNPLACED
    draft.variable_count = 0
    program.value_count = p.CONSTANTS
    program.statement_count = draft.statement_count
    # The roots are the statements, and then the later arguments of each variable that has turned up.
    root = as_int(0)
    while root < draft.statement_count + draft.variable_count:
        if root < draft.statement_count:
            position = p.STATEMENTS + root
            word = draft.words[position]
            first_index = 0
        else:
            position = as_int(draft.variables[root - draft.statement_count])
            word = program.words[position]
            first_index = 1
        for index in range(first_index, p.get_arity(word)):
            placed = _place(draft, program, get_argument(word, index))
            if placed == _UNPLACED:
                return False
            word = p.replace_argument(word, index, placed)
        if _is_idle(draft, word):
            return False
        program.words[position] = word
        root += 1
    return True
