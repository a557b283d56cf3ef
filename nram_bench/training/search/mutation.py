"""Random edits to a program. They know the kinds of node, and nothing of any task."""

import numpy as np

from nram_bench.machine.arrays import Array
from nram_bench.training.search.genes import IF_ZERO, NONE, SOURCE, TESTED, WRITE, Nodes, inlined, kernel

# Chances, in percent.
_REUSE_LIVE_SOURCE = 35
_PREFER_REGISTER = 25
_ADD_TEST = 10
_BYPASS_NODE = 10
_DROP_TEST = 40
_CHANGE_TEST = 15
_EDIT_AGAIN = 30

_DEEPEST_GROWTH = 3


@inlined
def below(state: Array, bound: int) -> int:
    """A random integer from Marsaglia's xorshift64, since NumPy's generators need reference counting."""
    bits = state[0]
    bits ^= bits << np.uint64(13)
    bits ^= bits >> np.uint64(7)
    bits ^= bits << np.uint64(17)
    state[0] = bits
    return np.int64(((bits >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32))  # type: ignore[return-value]


@kernel
def _grow(genes: Array, nodes: Nodes, is_live: Array, state: Array, wired: int, old: int, depth: int) -> int:
    """A new source for node `wired`: a live one, or an unused one wired afresh, perhaps over `old`."""
    reach = len(nodes.operations) if wired < nodes.registers else wired
    if depth == 0 or below(state, 100) < _REUSE_LIVE_SOURCE:
        for _ in range(40):
            source = below(state, reach)
            if is_live[source] and nodes.operations[source] != WRITE:
                return source
        return below(state, nodes.registers)
    source = below(state, nodes.registers if below(state, 100) < _PREFER_REGISTER else reach)
    if not is_live[source]:
        is_live[source] = True
        can_keep = old != NONE and (source < nodes.registers or old < source)
        kept = below(state, nodes.arities[source]) if can_keep and below(state, 2) else NONE
        for argument in range(nodes.arities[source]):
            passed_on = old if below(state, 2) else NONE
            genes[source, argument, TESTED] = NONE
            genes[source, argument, SOURCE] = (
                old if argument == kept else _grow(genes, nodes, is_live, state, source, passed_on, depth - 1)
            )
    return source


@kernel
def _register_to_test(genes: Array, nodes: Nodes, is_live: Array, state: Array) -> int:
    register = below(state, nodes.registers)
    if not is_live[register]:
        is_live[register] = True
        genes[register, 0, TESTED] = NONE
        genes[register, 0, SOURCE] = _grow(
            genes, nodes, is_live, state, register, np.int64(NONE), np.int64(_DEEPEST_GROWTH - 1)
        )
    return register


@kernel
def _edit_argument(genes: Array, nodes: Nodes, is_live: Array, state: Array, node: int) -> None:
    gene = genes[node, below(state, nodes.arities[node])]
    field, old, depth = SOURCE, np.int64(gene[SOURCE]), _DEEPEST_GROWTH
    chance = below(state, 100)
    if gene[TESTED] != NONE:
        field = below(state, 2)
        old = gene[field]
        if chance < _DROP_TEST:
            gene[SOURCE], gene[TESTED] = old, NONE
            return
        if chance < _DROP_TEST + _CHANGE_TEST:
            gene[TESTED] = _register_to_test(genes, nodes, is_live, state)
            return
    elif chance < _ADD_TEST:
        gene[IF_ZERO], gene[TESTED] = old, _register_to_test(genes, nodes, is_live, state)
        field, old, depth = below(state, 2), np.int64(NONE), depth - 1
    elif chance < _ADD_TEST + _BYPASS_NODE and nodes.arities[old]:
        further = genes[old, below(state, nodes.arities[old]), SOURCE]
        if node < nodes.registers or further < node:
            gene[SOURCE] = further
            return
    gene[field] = _grow(genes, nodes, is_live, state, node, old, depth)


@kernel
def mutate(genes: Array, nodes: Nodes, is_live: Array, live: Array, count: int, state: Array) -> None:
    """Edit one or more of the `count` live nodes, or halting. `is_live` gains the nodes that get wired."""
    while True:
        chosen = below(state, count + 1)
        if chosen == count:
            test = genes[-1, below(state, 2)]
            test[TESTED] = _register_to_test(genes, nodes, is_live, state) if below(state, 3) else NONE
            test[SOURCE] = below(state, 2)
        elif nodes.arities[live[chosen]]:
            _edit_argument(genes, nodes, is_live, state, live[chosen])
        else:
            continue
        if below(state, 100) >= _EDIT_AGAIN:
            return
