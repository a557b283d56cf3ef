"""One round of simulated annealing on fixed examples."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from nram_bench import Array
from nram_numba.compiling import inlined
from nram_search.kernels import as_int, below, entry, random_state
from nram_search.loops.engine import program as p
from nram_search.loops.engine.blocks import CELL_GROUP, CELLS, FIRST_ROW, WHOLE, Blocks
from nram_search.loops.engine.drafts import Draft, make_draft, start_draft, tidy
from nram_search.loops.engine.execution import CEILING, CHECKPOINTS, MEMORY, WRONG, Goal, run_block
from nram_search.loops.engine.lanes import LANES, allocate_rows
from nram_search.loops.engine.moves import make_move
from nram_search.loops.engine.operations import Operations, Tables
from nram_search.loops.engine.program import Program

_PRESENT, _CANDIDATE = 0, 1  # Rows of the programs and of their costs.
ANY_LAG = 2.0  # No example's cells cost more.
# A candidate is dropped between blocks once it trails by this much, about the noise of one block's cost.
_BLOCK_NOISE = 0.06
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
    """Which candidates a round accepts.

    At temperature 0 it only shrinks a program, and runs all of its edits.
    """

    temperature: float = 0.0
    size_penalty: float = 0.0  # For each value and statement.
    most_growth: int = p.MOST_VALUES
    most_reads: int = p.MOST_VALUES  # At addresses that are computed.
    most_variables: int = p.MOST_VALUES
    most_stacks: int = 1
    lag: float = ANY_LAG  # A candidate is dropped once it trails the present program by this, in mid-run.


class Round(NamedTuple):
    program: Program
    cost: float
    candidates: int  # The programs that ran: no draft that was refused, and no repeat of a known one.
    is_cut_short: bool  # Whether it ran out of work before it ran out of edits.


class Measure(NamedTuple):
    cost: float
    failing: Array  # The positions of the examples.


class _Workspace(NamedTuple):
    programs: Array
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
        self._cells = cells + CELL_GROUP
        self._draft = make_draft(operations, random_state(rng))
        self._workspace = _Workspace(
            programs=np.zeros(2, p.PROGRAM),
            space=allocate_rows(MEMORY + 2 * self._cells, dtype),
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
        costs, _, candidates, is_cut_short = self._walk(program, blocks, goal, rules, edits, most_candidates)
        return Round(self._workspace.programs[_PRESENT].copy(), float(costs.mean()), candidates, is_cut_short)

    def measure(self, program: Program, blocks: Blocks, goal: Goal) -> Measure:
        """Run a program on every block."""
        costs, masks, _, _ = self._walk(program, blocks, goal, Rules(), 0, 0)
        is_failing = np.unpackbits(masks.view(np.uint8), bitorder="little")
        return Measure(float(costs.mean()), np.flatnonzero(is_failing))

    def _walk(
        self, program: Program, blocks: Blocks, goal: Goal, rules: Rules, edits: int, most_candidates: int
    ) -> tuple[Array, Array, int, bool]:
        if blocks.layout[:, CELLS].max() > self._cells:  # Kernels check no bounds.
            raise ValueError(f"The examples have more than {self._cells} cells.")
        if self._operations.tabled:
            self._tabulate(blocks)
        self._workspace.programs[_PRESENT] = program
        costs = np.zeros((2, len(blocks.layout)))
        failing = np.zeros(len(blocks.layout), "<i8")
        tools = (self._workspace, self._draft, self._tables)
        candidates, is_cut_short = _walk(*tools, blocks, goal, rules, edits, most_candidates, costs, failing)
        return costs[_PRESENT], failing, candidates, is_cut_short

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


@inlined
def _measure_size(program: Program, rules: Rules) -> int:
    """Count the parts. In shrinking, a write's test is one too, so that a needless test goes."""
    size = p.count_parts(program)
    if rules.temperature == 0:
        for position in range(p.STATEMENTS, p.STATEMENTS + program.statement_count):
            size += p.get_operation(program.words[position]) == p.WRITE_IF
    return size


@inlined
def _compare(
    workspace: _Workspace,
    tables: Tables,
    blocks: Blocks,
    goal: Goal,
    costs: Array,
    key: int,
    allowance: float,
    noise: float,
) -> tuple[bool, int]:
    """Run the candidate block by block until it trails. Return whether it is accepted, and the work done."""
    programs, space, pace, known_keys, known_costs = workspace
    count = len(blocks.layout)
    work = 0
    behind = 0.0
    for block in range(count):
        slot = (key + block) & (_KNOWN_COSTS - 1)
        if known_keys[slot] != key + block:
            cost, _, block_work = run_block(programs[_CANDIDATE], blocks, block, tables, space, goal, pace)
            known_keys[slot] = key + block
            known_costs[slot] = cost
            work += block_work
        costs[_CANDIDATE, block] = known_costs[slot]
        behind += costs[_CANDIDATE, block] - costs[_PRESENT, block]
        is_last = block == count - 1
        if costs[_PRESENT, block] == 0 and behind == 0 and not is_last:  # No gain could have shown yet.
            continue
        may_catch_up = behind != 0 and not is_last
        if behind > allowance * (block + 1) + (noise if may_catch_up else 0.0):
            return False, work
    return True, work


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
) -> tuple[int, bool]:
    """Edit the workspace's present program. Return how many candidates ran, and whether the work ran out.

    `costs` gets each block's cost for the present program and for a candidate. `failing` gets each block's
    mask for the program that came in.
    """
    programs, space, pace, _, _ = workspace
    program = programs[_PRESENT]
    candidate = programs[_CANDIDATE]
    count = len(blocks.layout)
    cost = 0.0
    _lift_ceilings(pace)
    for block in range(count):
        block_cost, mask, _ = run_block(program, blocks, block, tables, space, goal, pace)
        costs[_PRESENT, block] = block_cost
        failing[block] = mask
        cost += block_cost
    _set_ceilings(pace, rules.lag)
    round_key = below(draft.random, 2**31) << 32 | below(draft.random, 2**31)
    program_key = _hash_program(program, round_key)
    draft.may_add_stack = rules.most_stacks > 0 and not _has_stack(program)
    is_shrinking = rules.temperature == 0
    noise = 0.0 if is_shrinking else _BLOCK_NOISE

    candidates = 0
    work_left = edits * _WORK_PER_EDIT
    for _ in range(edits):
        if candidates == most_candidates or work_left <= 0 or (cost == 0 and not is_shrinking):
            break
        start_draft(draft, program)
        if not (make_move(draft) and tidy(draft, candidate) and _is_allowed(candidate, rules)):
            continue
        growth = _measure_size(candidate, rules) - _measure_size(program, rules)
        allowance = _draw_allowance(draft, rules, growth)
        key = _hash_program(candidate, round_key)
        if key == program_key or growth > rules.most_growth or allowance * count < -cost:
            continue
        is_accepted, work = _compare(workspace, tables, blocks, goal, costs, key, allowance, noise)
        work_left -= work
        candidates += work > 0
        if not is_accepted:
            continue

        programs[_PRESENT] = programs[_CANDIDATE]
        program_key = key
        draft.may_add_stack = rules.most_stacks > 0 and not _has_stack(program)
        if costs[_CANDIDATE, 0] != costs[_PRESENT, 0]:
            _lift_ceilings(pace)
            run_block(program, blocks, as_int(0), tables, space, goal, pace)
            _set_ceilings(pace, rules.lag)
        cost = 0.0
        for block in range(count):
            costs[_PRESENT, block] = costs[_CANDIDATE, block]
            cost += costs[_PRESENT, block]
    return candidates, work_left <= 0
