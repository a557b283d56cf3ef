"""One round of simulated annealing on fixed examples."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from nram_bench import Array
from nram_numba.compiling import inlined
from nram_search.kernels import as_int, below, entry, random_state
from nram_search.loops import program as p
from nram_search.loops.blocks import CELL_GROUP, FIRST_ROW, WHOLE, Blocks
from nram_search.loops.drafts import Draft, make_draft, start_draft, tidy
from nram_search.loops.execution import CEILING, CHECKPOINTS, MEMORY, WRONG, Goal, run_block
from nram_search.loops.lanes import LANES, allocate_rows
from nram_search.loops.moves import make_move
from nram_search.loops.operations import Operations, Tables
from nram_search.loops.program import Program

# A candidate is dropped early once it trails by this much, about the noise of one block's cost.
_BLOCK_NOISE = 0.05
# In steps × cells. On large examples a round ends sooner, so that all rounds take about as long.
_WORK_PER_EDIT = 400
_KNOWN_COSTS = 2**14
_NO_CEILING = 2**62
_HASH_MULTIPLIER = 0x2545F4914F6CDD1D

# The most gates that each kind of part takes in a model, and the most that the parts may take together.
_STATEMENT_GATES = 8
_IF_GATES = 5
_SETTLING_GATES = 2
_STACK_GATES = 22
_MOST_GATES = 122


class Rules(NamedTuple):
    """Which candidates a round accepts. At temperature 0 it runs all of its edits."""

    temperature: float = 0.0
    size_penalty: float = 0.0  # For each value and statement.
    most_growth: int = p.MOST_VALUES
    most_reads: int = p.MOST_VALUES  # At addresses that are computed.
    most_variables: int = p.MOST_VALUES
    most_stacks: int = 1
    lag: float = 2.0  # In cost: how far a candidate may fall behind the present program as it runs.


class Round(NamedTuple):
    program: Program
    cost: float
    candidates: int  # The programs that ran: no draft that was refused, and no repeat of a known one.


class Measure(NamedTuple):
    cost: float
    failing: Array  # The positions of the examples.


class _Workspace(NamedTuple):
    programs: Array  # The present program, and the candidate.
    space: Array
    pace: Array
    # A table of the costs met so far, by a key for the round, the program and the block.
    known_keys: Array
    known_costs: Array


class Annealer:
    """Runs and edits programs on blocks of at most `cells` cells."""

    def __init__(
        self, operations: Operations, cells: int, dtype: DTypeLike, rng: np.random.RandomState
    ) -> None:
        self._operations = operations
        self._draft = make_draft(operations, random_state(rng))
        self._workspace = _Workspace(
            programs=np.zeros(2, p.PROGRAM),
            space=allocate_rows(MEMORY + 2 * (cells + CELL_GROUP), dtype),
            pace=np.zeros((2, CHECKPOINTS), np.int64),
            known_keys=np.zeros(_KNOWN_COSTS, np.int64),
            known_costs=np.zeros(_KNOWN_COSTS),
        )
        self._moduli = {1}
        self._tables = operations.tabulate(self._moduli, dtype)

    def anneal(
        self, program: Program, blocks: Blocks, goal: Goal, rules: Rules, edits: int, most_candidates: int
    ) -> Round:
        """Walk from `program`. Above temperature 0, the walk ends at the first program that costs nothing."""
        costs, _, candidates = self._walk(program, blocks, goal, rules, edits, most_candidates)
        return Round(self._workspace.programs[0].copy(), float(costs.mean()), candidates)

    def measure(self, program: Program, blocks: Blocks, goal: Goal) -> Measure:
        """Run a program on every block."""
        costs, masks, _ = self._walk(program, blocks, goal, Rules(), 0, 0)
        is_failing = np.unpackbits(masks.view(np.uint8), bitorder="little")
        return Measure(float(costs.mean()), np.flatnonzero(is_failing))

    def _walk(
        self, program: Program, blocks: Blocks, goal: Goal, rules: Rules, edits: int, most_candidates: int
    ) -> tuple[Array, Array, int]:
        if self._operations.tabled:
            self._tabulate(blocks)
        self._workspace.programs[0] = program
        costs = np.zeros((2, len(blocks.layout)))
        failing = np.zeros(len(blocks.layout), "<i8")
        candidates = _walk(
            self._workspace,
            self._draft,
            self._tables,
            blocks,
            goal,
            rules,
            edits,
            most_candidates,
            costs,
            failing,
        )
        return costs[0], failing, candidates

    def _tabulate(self, blocks: Blocks) -> None:
        """Make sure that the tables have every modulus of these blocks."""
        moduli = set(np.unique(blocks.rows[blocks.layout[:, FIRST_ROW]]).tolist())
        if not moduli <= self._moduli:
            self._moduli |= moduli
            self._tables = self._operations.tabulate(self._moduli, blocks.rows.dtype)


@inlined
def _is_allowed(program: Program, rules: Rules) -> bool:
    """Tell whether a program keeps to the rules' caps, and is sure to fit a machine."""
    reads = 0
    variables = 0
    stacks = 0
    gates = program.value_count + _STATEMENT_GATES * program.statement_count
    for node in range(p.CONSTANTS, program.value_count):
        word = program.words[node]
        operation = p.get_operation(word)
        reads += (operation == p.READ) & (p.get_argument(word, 0) >= p.CONSTANTS)
        variables += (operation == p.VARIABLE) | (operation == p.SETTLING)
        stacks += operation == p.STACK
        gates += (_IF_GATES - 1) * (operation == p.IF) + (_SETTLING_GATES - 1) * (operation == p.SETTLING)
    return (
        reads <= rules.most_reads
        and variables <= rules.most_variables
        and stacks <= rules.most_stacks
        and gates + _STACK_GATES * stacks <= _MOST_GATES
    )


@inlined
def _has_stack(program: Program) -> bool:
    stacks = 0
    for node in range(p.CONSTANTS, program.value_count):
        stacks += p.get_operation(program.words[node]) == p.STACK
    return stacks > 0


@inlined
def _hash_program(program: Program, key: int) -> int:
    for position in range(p.CONSTANTS, program.value_count):
        key = (key ^ (key >> 29) ^ (program.words[position] & p.PARTS_BITS)) * _HASH_MULTIPLIER
    for position in range(p.STATEMENTS, p.STATEMENTS + program.statement_count):
        key = (key ^ (key >> 29) ^ program.words[position]) * _HASH_MULTIPLIER
    return key ^ (key >> 32)


@inlined
def _set_ceilings(pace: Array, lag: float) -> None:
    """Let candidates be a checkpoint slower than the program that ran last, and `lag` worse beside that."""
    margin = int(lag * WHOLE * LANES)
    pace[CEILING, 0] = max(pace[WRONG, 0], WHOLE * LANES) + margin
    for checkpoint in range(1, CHECKPOINTS):
        pace[CEILING, checkpoint] = max(pace[WRONG, checkpoint - 1], pace[WRONG, checkpoint]) + margin


@inlined
def _lift_ceilings(pace: Array) -> None:
    for checkpoint in range(CHECKPOINTS):
        pace[CEILING, checkpoint] = _NO_CEILING


@inlined
def _draw_allowance(draft: Draft, rules: Rules, growth: int) -> float:
    """Draw how much more a candidate may cost than the present program, by the Metropolis rule."""
    uniform = (below(draft.random, 2**30) + 1) / 2**30
    return -rules.temperature * math.log(uniform) - rules.size_penalty * growth


@entry
def _walk(
    workspace: _Workspace,
    draft: Draft,
    tables: Tables,
    blocks: Blocks,
    goal: Goal,
    rules: Rules,
    edits: int,
    most_candidates: int,
    costs: Array,
    failing: Array,
) -> int:
    """Edit the first of the workspace's programs, and return how many candidates ran.

    `costs` gets each block's cost for the present program and for a candidate. `failing` gets each block's
    mask for the program that came in.
    """
    programs, space, pace, known_keys, known_costs = workspace
    program = programs[0]
    candidate = programs[1]
    count = len(blocks.layout)
    cost = 0.0
    _lift_ceilings(pace)
    for block in range(count):
        costs[0, block], failing[block], _ = run_block(program, blocks, block, tables, space, goal, pace)
        cost += costs[0, block]
    _set_ceilings(pace, rules.lag)
    round_key = below(draft.random, 2**31) << 32 | below(draft.random, 2**31)
    program_key = _hash_program(program, round_key)
    draft.may_add_stack = rules.most_stacks > 0 and not _has_stack(program)

    candidates = 0
    work_left = edits * _WORK_PER_EDIT
    for _ in range(edits):
        if candidates == most_candidates or work_left <= 0 or (cost == 0 and rules.temperature > 0):
            break
        start_draft(draft, program)
        if not (make_move(draft) and tidy(draft, candidate) and _is_allowed(candidate, rules)):
            continue
        growth = p.count_parts(candidate) - p.count_parts(program)
        allowance = _draw_allowance(draft, rules, growth)
        key = _hash_program(candidate, round_key)
        if key == program_key or growth > rules.most_growth or allowance * count < -cost:
            continue

        behind = 0.0
        has_run = False
        is_accepted = True
        for block in range(count):
            slot = (key + block) & (_KNOWN_COSTS - 1)
            if known_keys[slot] != key + block:
                known_keys[slot] = key + block
                known_costs[slot], _, work = run_block(candidate, blocks, block, tables, space, goal, pace)
                work_left -= work
                has_run = True
            costs[1, block] = known_costs[slot]
            behind += costs[1, block] - costs[0, block]
            is_last = block == count - 1
            if costs[0, block] == 0 and behind == 0 and not is_last:  # No gain could have shown yet.
                continue
            is_exact = is_last or behind == 0 or rules.temperature == 0
            if behind > allowance * (block + 1) + (0.0 if is_exact else _BLOCK_NOISE):
                is_accepted = False
                break
        candidates += has_run
        if not is_accepted:
            continue

        programs[0] = programs[1]
        program_key = key
        draft.may_add_stack = rules.most_stacks > 0 and not _has_stack(program)
        if costs[1, 0] != costs[0, 0]:
            _lift_ceilings(pace)
            run_block(program, blocks, as_int(0), tables, space, goal, pace)
            _set_ceilings(pace, rules.lag)
        cost = 0.0
        for block in range(count):
            costs[0, block] = costs[1, block]
            cost += costs[1, block]
    return candidates
