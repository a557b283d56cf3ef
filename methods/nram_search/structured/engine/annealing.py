"""One climb: Metropolis steps from a program, on a few blocks of examples."""

import math
from typing import NamedTuple

import numpy as np

from nram_bench import Array
from nram_numba.compiling import inlined
from nram_search.kernels import as_int, below, chance
from nram_search.structured.engine import tokens as t
from nram_search.structured.engine.assembler import REFUSED, assemble
from nram_search.structured.engine.interpreter import run, score
from nram_search.structured.engine.mutation import FAILED, Grammar, mutate

SETTINGS = np.dtype(
    [
        ("lists", np.int64),  # How many the blocks have, and the rows for each.
        ("capacity", np.int64),
        ("near_cost", np.int64),  # What a word that is nearly right costs, and how fast that rises.
        ("slope", np.int64),
        ("comparison", np.int64),  # Of lists.
        ("work", np.int64),  # When to stop, in instructions.
        ("stops_when_right", np.int64),
        ("second_move", np.int64),  # The chance of another move before a draft is run, in percent.
        ("temperature", np.float64),
        ("size_penalty", np.float64),
        ("floor", np.float64),  # Energy is log(cost + floor) + size_penalty × size.
        ("margin", np.float64),  # How far a draft may fall behind before its other blocks are skipped.
        # The climb leaves these.
        ("length", np.int64),
        ("cost", np.int64),
        ("candidates", np.int64),
        ("spent", np.int64),
    ]
)

REMEMBERED = 2**14
_DRAFT_WORK = 60  # Making a draft, and starting a block, take about as long as so many instructions.
_BLOCK_WORK = 25
_RESOLUTION = 2**30


class Workspace(NamedTuple):
    """The arrays that a climb works in."""

    best: Array  # It holds the start, and is left with the best program.
    present: Array
    draft: Array
    spare: Array
    code: Array
    registers: Array
    masks: Array
    misses: Array
    places: Array
    opened: Array
    stack: Array
    costs: Array  # The sums up to each block, of the present program and of the draft.
    remembered: Array  # The hashes and costs of recent drafts.
    sizes: Array  # What each kind of token adds to a program's size.
    state: Array


@inlined
def measure(program: Array, length: int, sizes: Array) -> float:
    """Give a program's size. A constant grows with its digits."""
    size = 0.0
    for position in range(length):
        kind = program[position] & 255
        magnitude = abs(program[position] >> 8) * (kind == t.CONSTANT)
        size += 0.05 * (kind == t.SET and program[position] >> 8 != t.REPLACE)  # `x = 1` beats `x += 1`.
        size += sizes[kind] + 0.25 * (magnitude > 1) + 0.25 * (magnitude > 10) + 0.5 * (magnitude > 100)
    return size


@inlined
def _hash(program: Array, length: int) -> int:
    key = as_int(0)
    for position in range(length):
        key = (key + program[position] + 1) * 0x2545F4914F6CDD1D
    return key ^ key >> 32


@inlined
def _copy(source: Array, target: Array, length: int) -> None:
    for position in range(length):
        target[position] = source[position]


def climb(work: Workspace, grammar: Grammar, blocks: Array, budgets: Array, all_settings: Array) -> None:
    """Anneal from `work.best`. With no work to spend, this only runs it on every block."""
    settings = all_settings[0]
    count = len(blocks)
    state = work.state
    length = draft_length = settings.length
    _copy(work.best, work.draft, length)
    size = measure(work.draft, length, work.sizes)
    key = _hash(work.draft, length)
    energy = best_energy = allowed = math.inf
    candidates = spent = present_key = as_int(0)
    while True:
        result = assemble(work.draft, draft_length, work.code, work.registers, work.places, work.opened)
        if result != REFUSED:
            candidates += 1
            cost = wrong = as_int(0)
            for number in range(count):
                block = blocks[number]
                faulted, executed = run(
                    work.code,
                    work.registers,
                    work.masks,
                    work.misses,
                    block,
                    settings.capacity,
                    budgets[number],
                )
                block_cost, block_wrong = score(
                    result, faulted, work.registers, block, settings.capacity, settings
                )
                spent += executed + _BLOCK_WORK
                cost += block_cost
                wrong |= block_wrong
                work.costs[1, number] = cost
                # Guess that the other blocks would cost what they cost the present program.
                guess = cost + work.costs[0, count - 1] - work.costs[0, number]
                if cost > allowed or guess > allowed + settings.margin:
                    cost = max(guess, cost)
                    break
            slot = key & (REMEMBERED - 1)
            work.remembered[slot, 0] = key
            work.remembered[slot, 1] = cost
            if cost <= allowed:
                length = draft_length
                present_key = key
                _copy(work.draft, work.present, length)
                for number in range(count):
                    work.costs[0, number] = work.costs[1, number]
                energy = math.log(cost + settings.floor) + settings.size_penalty * size
                finished = settings.stops_when_right and not wrong
                if energy < best_energy or finished:
                    best_energy = energy
                    _copy(work.draft, work.best, length)
                    settings.length = length
                    settings.cost = cost
                if finished:
                    break

        # Draft until there is one that could be accepted.
        while spent < settings.work:
            spent += _DRAFT_WORK
            draft_length = mutate(work.present, length, work.draft, grammar, work.places, work.stack, state)
            while draft_length != FAILED and chance(state, settings.second_move):
                _copy(work.draft, work.spare, draft_length)
                draft_length = mutate(
                    work.spare, draft_length, work.draft, grammar, work.places, work.stack, state
                )
            if draft_length == FAILED:
                continue
            size = measure(work.draft, draft_length, work.sizes)
            key = _hash(work.draft, draft_length)
            luck = -settings.temperature * math.log((1 + below(state, as_int(_RESOLUTION))) / _RESOLUTION)
            allowed = math.exp(energy + luck - settings.size_penalty * size) - settings.floor
            slot = key & (REMEMBERED - 1)
            known_cost = work.remembered[slot, 1] if work.remembered[slot, 0] == key else 0
            if known_cost <= allowed and key != present_key:
                break
        else:
            break
    settings.candidates = candidates
    settings.spent = spent
