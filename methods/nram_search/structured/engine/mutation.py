"""Make a move: choose a site in a program, and rewrite it by a template from a grammar.

A template is tokens and holes, and spells the whole new program. `notation.py` builds the tables.
"""

from typing import NamedTuple

from nram_bench import Array
from nram_numba.compiling import inlined, kernel
from nram_search.kernels import as_int, below, chance
from nram_search.structured.engine import tokens as t

# Holes that copy from the old program, which is HEAD OUTER BEFORE OLD AFTER TAIL. OLD is the site.
# BEFORE and AFTER are the rest of its statement, and OUTER begins the outermost statement round it.
HEAD, OUTER, BEFORE, OLD, AFTER, TAIL = range(64, 70)
OPERANDS = 70  # The site without its first token.
PART = 71  # Something within the site, of the kinds in the argument.
SIMILAR = 72  # Something anywhere in the program, of the kinds in the argument.
BODY = 73  # The statements in a block of the site.
MOVED = 74  # The statement that the move cuts out elsewhere.
# Holes for one token, whose kind is the argument.
NEW_VARIABLE, NEW_TABLE, NEW_LOOP, SOME_VARIABLE, SOME_TABLE, SOME_LOOP, SAME_LIST, NUDGED = range(75, 83)
CHOICE = 83  # A production of the nonterminal in the argument.
STOP = 84

# What a site covers: one subtree, one or more statements in a row, or the gap before a token.
SUBTREE, RUN, GAP, GAP_AFTER_CUT = range(4)

# What a production may need of its place.
IN_LOOP, HAS_VARIABLE, HAS_TABLE = 1, 2, 4
CONTEXTS = 8
SLOTS = 512

MOVABLE = (1 << t.RETURN) - (1 << t.SET)
FAILED = 0
_NOWHERE = -1
_DEEPEST = 12


class Grammar(NamedTuple):
    """A grammar as tables. Nonterminal 0 gives the moves, which begin with their sites' kinds and span."""

    choices: Array  # context × nonterminal × slot: where a production starts in `symbols`.
    symbols: Array


@kernel
def _pick(program: Array, start: int, stop: int, kinds: int, found: Array, state: Array) -> int:
    """Choose the position of a token of one of the kinds."""
    count = as_int(0)
    for position in range(start, stop):
        found[count] = position
        count += kinds >> (program[position] & 255) & 1
    return found[below(state, count)] if count else _NOWHERE


@inlined
def _lowest_clear_bit(bits: int) -> int:
    bit = as_int(0)
    while bits >> bit & 1:
        bit += 1
    return bit


@inlined
def _choose_loop(scope: int, wanted: int, state: Array) -> int:
    """Choose the `wanted` loop if it is open, or else any, inner ones first. `scope` has 4 bits a block."""
    rest = scope
    while rest:
        if wanted and rest & 15 == wanted:
            return wanted
        rest >>= 4
    loop = as_int(0)
    while scope:
        if scope & 15:
            loop = scope & 15
            if chance(state, as_int(55)):
                break
        scope >>= 4
    return loop


@kernel
def mutate(
    parent: Array, length: int, draft: Array, grammar: Grammar, found: Array, stack: Array, state: Array
) -> int:
    """Write a variant of the parent into `draft`. Give its length, or FAILED."""
    zero = as_int(0)
    variables = tables = zero
    loops = as_int(1)
    for position in range(length):
        kind = parent[position] & 255
        bit = 1 << (parent[position] >> 8 & 15)
        variables |= bit * (kind in (t.TARGET, t.VARIABLE))
        tables |= bit * (kind in (t.TABLE, t.LIST))
        loops |= bit * (kind == t.DO)
    context = HAS_VARIABLE * (variables != 0) + HAS_TABLE * (tables % (1 << t.TABLES) != 0)

    cursor = as_int(grammar.choices[context + IN_LOOP * (loops > 1), 0, below(state, as_int(SLOTS))])
    site = _pick(parent, zero, length, grammar.symbols[cursor], found, state)
    span = grammar.symbols[cursor + 1]
    cursor += 2
    if site == _NOWHERE:
        return FAILED
    statement = site_end = statement_end = site
    cut = cut_end = zero
    if span < GAP:
        while parent[statement] & 255 < t.SET:
            statement -= 1
        site_end = t.end_of(parent, site)
        while span == RUN and MOVABLE >> (parent[site_end] & 255) & 1 and chance(state, as_int(50)):
            site_end = t.end_of(parent, site_end)
        statement_end = max(site_end, t.end_of(parent, statement))
    elif span == GAP_AFTER_CUT:
        cut = _pick(parent, zero, length, as_int(MOVABLE), found, state)
        if cut == _NOWHERE:
            return FAILED
        cut_end = t.end_of(parent, cut)
        if cut <= site <= cut_end:
            return FAILED
    outer = following = zero
    while following <= site:
        outer = following
        following = t.end_of(parent, outer)

    size = depth = scope = blocks = last_list = zero
    returned = False
    while True:
        symbol = grammar.symbols[cursor]
        cursor += 1
        hole = symbol & 255
        argument = symbol >> 8
        if hole == CHOICE:
            if depth == len(stack):
                return FAILED
            stack[depth] = cursor
            depth += 1
            slot = below(state, as_int(SLOTS))
            cursor = as_int(grammar.choices[context + IN_LOOP * (scope != 0), argument, slot])
            if cursor == _NOWHERE:
                return FAILED
            continue
        if hole == STOP:
            if not depth:
                return size
            depth -= 1
            cursor = stack[depth]
            continue

        # The symbol stands for the parent's tokens from `start` to `stop`, or for one token after its end.
        start = length
        stop = length + 1
        if hole == HEAD:
            start, stop = zero, outer
        elif hole == OUTER:
            start, stop = outer, statement
        elif hole == BEFORE:
            start, stop = statement, site
        elif hole == OLD:
            start, stop = site, site_end
        elif hole == AFTER:
            start, stop = site_end, statement_end
        elif hole == TAIL:
            start, stop = statement_end, length
        elif hole == OPERANDS:
            start, stop = site + 1, site_end
        elif hole == MOVED:
            start, stop = cut, cut_end
        elif PART <= hole <= BODY:
            if hole == SIMILAR:
                start = _pick(parent, zero, length, argument, found, state)
            else:
                start = _pick(parent, site + 1, site_end, argument, found, state)
            if start == _NOWHERE:
                return FAILED
            stop = t.end_of(parent, start)
            if hole == BODY:
                start += 1
                stop -= 1
        elif hole >= NEW_VARIABLE:
            if hole == NEW_VARIABLE:
                value = _lowest_clear_bit(variables)
                fits = value < t.LOCALS
            elif hole == NEW_TABLE:
                value = _lowest_clear_bit(tables)
                fits = value < t.TABLES
            elif hole == NEW_LOOP:
                value = _lowest_clear_bit(loops)
                loops |= 1 << value
                fits = value < t.LOOPS
            elif hole in (SOME_VARIABLE, SOME_TABLE):
                bits = variables if hole == SOME_VARIABLE else tables % (1 << t.TABLES)
                count = zero
                for value in range(t.VARIABLES):
                    found[count] = value
                    count += bits >> value & 1
                value = found[below(state, count)]
                fits = count > 0
            elif hole == NUDGED:
                reach = 1 << below(state, as_int(3)) * below(state, as_int(5))
                value = (parent[site] >> 8) + (1 + below(state, reach)) * (2 * below(state, as_int(2)) - 1)
                fits = abs(value) < 2**31
            else:
                value = last_list if hole == SAME_LIST else zero
                fits = True
            if not fits:
                return FAILED
            parent[length] = argument | value << 8
        else:
            parent[length] = symbol

        if size + stop - start >= t.MOST_TOKENS:
            return FAILED
        for position in range(start, stop):
            if cut <= position < cut_end and hole != MOVED:
                continue
            copied = parent[position]
            kind = copied & 255
            if kind == t.DO:
                scope = scope << 4 | copied >> 8
                blocks += 1
                if blocks > _DEEPEST:
                    return FAILED
            elif kind == t.END:
                scope >>= 4
                blocks -= 1
            elif kind in (t.INDEX, t.ITEM):
                loop = _choose_loop(scope, copied >> 8, state)
                if not loop:
                    return FAILED
                copied = kind | loop << 8
            elif kind in (t.LIST, t.TABLE):
                last_list = copied >> 8
            elif kind >= t.SET:
                if returned or (kind == t.RETURN and blocks):
                    return FAILED
                returned = kind == t.RETURN
            draft[size] = copied
            size += 1
