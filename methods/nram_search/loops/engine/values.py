"""Draws new values into a draft. Each function returns the position of what it drew."""

from nram_bench import Array
from nram_numba.compiling import inlined, kernel
from nram_search.kernels import as_int, below, chance
from nram_search.loops.engine import program as p
from nram_search.loops.engine.drafts import Draft
from nram_search.loops.engine.operations import MENU_LENGTH
from nram_search.loops.engine.program import get_argument, get_arity, get_operation, make_word

# Chances, in percent.
_EVEN = 50
# Of a leaf:
_CONSTANT = 20
_READ_CONSTANT = 40
_LEAF_TRIES = 4
# Of a read:
_NEXT_FIELD = 25  # A record's fields lie in the cells after its address.
# Of an operand:
_DEEPER_OPERAND = 25
# Of a test:
_FAMILIAR_TEST = 50
_FAMILIAR_TRIES = 3
_BARE_TEST = 40
_ZERO_TEST = 17
# Of an extension:
_CHOICE = 25
_CHOICE_SKIPS_GATE = 35
_CHOICE_ADDS_GATE = 25
_TEST_AS_OPERAND = 12
# Of a variable:
_LAGS = 12
_FOLLOWS_ITSELF = 60
_COUNTS = 45
_STANDS = 10
_SOMETIMES_STAYS = 25
_SETTLING_STAYS = 60  # A first pass needs a way to end.
_TESTS_ITSELF = 40
# Of growth:
_VARIABLE = 22
_SETTLING = 20
_GROW_AGAIN = 25


@inlined
def add_value(draft: Draft, word: int) -> int:
    """Add a word to the new values. If they are too many it replaces the last, which is as good an edit."""
    draft.newest = min(draft.newest + 1, p.STATEMENTS - 1)
    draft.words[draft.newest] = word
    return draft.newest


@inlined
def draw_operation(draft: Draft, menu: Array) -> int:
    return as_int(menu[below(draft.random, MENU_LENGTH)])


@kernel
def draw_leaf(draft: Draft) -> int:
    """Draw a value of the program that would close no cycle, a constant, or one of the first cells."""
    if not chance(draft.random, _CONSTANT):
        for _ in range(_LEAF_TRIES):
            node = p.CONSTANTS + below(draft.random, draft.value_count - p.CONSTANTS)
            if node < draft.value_count and not draft.words[node] & draft.rewired:
                return node
    constant = below(draft.random, 5) // 2  # 2 is half as likely as 0 and 1.
    if chance(draft.random, _READ_CONSTANT):
        return add_value(draft, make_word(p.READ, constant, 0, 0))
    return constant


@kernel
def apply_gate(draft: Draft, operation: int, a: int, b: int) -> int:
    """Apply a gate to as many of the two values as it takes, in either order."""
    if get_arity(operation) == 0:
        return add_value(draft, operation)
    if operation == p.READ and draft.has_inc_and_dec:
        while chance(draft.random, _NEXT_FIELD):
            a = add_value(draft, make_word(p.INC, a, 0, 0))
    if get_arity(operation) == 1:
        return add_value(draft, make_word(operation, a, 0, 0))
    commutes = (operation == p.ADD) | (operation == p.MIN) | (operation == p.MAX) | (operation == p.EQ)
    swaps = a > b if commutes else chance(draft.random, _EVEN)
    if swaps:
        a, b = b, a
    return add_value(draft, make_word(operation, a, b, 0))


@kernel
def draw_operand(draft: Draft) -> int:
    """Draw a leaf, now and then under a few gates."""
    node = draw_leaf(draft)
    while chance(draft.random, _DEEPER_OPERAND):
        node = apply_gate(draft, draw_operation(draft, draft.gates), node, draw_leaf(draft))
    return node


@kernel
def _draw_test_of(draft: Draft, node: int) -> int:
    """Draw `node` itself, or a comparison of it."""
    if chance(draft.random, _BARE_TEST):
        return node
    if draft.has_eq and chance(draft.random, _ZERO_TEST):
        return add_value(draft, make_word(p.EQ, 0, node, 0))
    return apply_gate(draft, draw_operation(draft, draft.comparisons), node, draw_operand(draft))


@kernel
def draw_test(draft: Draft) -> int:
    """Draw any value or comparison: often one that the program tests, or of two values that it combines."""
    if chance(draft.random, _FAMILIAR_TEST):
        for _ in range(_FAMILIAR_TRIES):
            node = draw_leaf(draft)
            word = draft.words[node]
            if get_operation(word) == p.IF:
                return get_argument(word, 0)
            if get_operation(word) == p.STACK:
                return get_argument(word, 2)
            if p.is_gate(word) and get_arity(word) == 2:
                if p.LT <= get_operation(word) <= p.EQ and chance(draft.random, _EVEN):
                    return node
                comparison = draw_operation(draft, draft.comparisons)
                return apply_gate(draft, comparison, get_argument(word, 0), get_argument(word, 1))
    return _draw_test_of(draft, draw_operand(draft))


@kernel
def draw_test_about(draft: Draft, node: int) -> int:
    """Draw a test that is often of `node`, or of the cell that it points at."""
    if not chance(draft.random, _TESTS_ITSELF):
        return draw_test(draft)
    if chance(draft.random, _EVEN):
        node = add_value(draft, make_word(p.READ, node, 0, 0))
    return _draw_test_of(draft, node)


@inlined
def _add_choice(draft: Draft, test: int, a: int, b: int) -> int:
    if chance(draft.random, _EVEN):
        a, b = b, a
    return add_value(draft, make_word(p.IF, test, a, b))


@kernel
def extend(draft: Draft, node: int) -> int:
    """Draw a gate on `node`, or a choice between it and something else."""
    operation = draw_operation(draft, draft.gates)
    if not chance(draft.random, _CHOICE):
        if get_arity(operation) < 2:
            return apply_gate(draft, operation, node, node)
        other = draw_test(draft) if chance(draft.random, _TEST_AS_OPERAND) else draw_operand(draft)
        return apply_gate(draft, operation, node, other)
    word = draft.words[node]
    other = draw_operand(draft)
    if p.is_gate(word) and chance(draft.random, _CHOICE_SKIPS_GATE):
        other = get_argument(word, below(draft.random, get_arity(word)))
    elif chance(draft.random, _CHOICE_ADDS_GATE):
        other = apply_gate(draft, operation, node, other)
    return _add_choice(draft, draw_test(draft), node, other)


@inlined
def _draw_next_value(draft: Draft, variable: int) -> int:
    if not chance(draft.random, _FOLLOWS_ITSELF):
        return draw_operand(draft)
    if chance(draft.random, _COUNTS):
        return apply_gate(draft, draw_operation(draft, draft.counters), variable, as_int(1))
    if chance(draft.random, _STANDS):
        return variable
    return extend(draft, variable)


@inlined
def _draw_variable(draft: Draft, node: int) -> int:
    """Draw a variable that lags a step behind `node`, or one that starts as `node` and goes its own way.

    Those of the first pass are drawn from the same values as the others.
    """
    if chance(draft.random, _LAGS):
        return add_value(draft, make_word(p.VARIABLE, draw_leaf(draft), node, 0))
    settles = chance(draft.random, _SETTLING)
    variable = add_value(draft, make_word(p.SETTLING if settles else p.VARIABLE, node, 0, 0))
    rewired = draft.rewired
    draft.rewired = 0  # What waits for the next step closes no cycle.
    following = _draw_next_value(draft, variable)
    if following != variable and chance(draft.random, _SETTLING_STAYS if settles else _SOMETIMES_STAYS):
        following = _add_choice(draft, draw_test_about(draft, variable), following, variable)
    draft.words[variable] = p.replace_argument(draft.words[variable], 1, following)
    draft.rewired = rewired
    return variable


@kernel
def grow(draft: Draft, node: int) -> int:
    """Draw one or more extensions and variables on top of `node`."""
    while True:
        node = _draw_variable(draft, node) if chance(draft.random, _VARIABLE) else extend(draft, node)
        if not chance(draft.random, _GROW_AGAIN):
            return node
