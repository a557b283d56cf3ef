"""The search on raw memories runs a program as the interpreter runs its model."""

import numpy as np
import pytest

from nram_bench import Batch, Gate, get_backend, run_discrete
from nram_bench.evaluation.error_rates import fuzzy_errors
from nram_bench.machine.gates import BUILT_IN_GATES, PAPER_GATES
from nram_search.loops.building import build_model
from nram_search.loops.engine import program as p
from nram_search.loops.engine.annealing import Annealer, Rules
from nram_search.loops.engine.blocks import Sample, Weights, join_blocks, pick_block
from nram_search.loops.engine.execution import Goal
from nram_search.loops.engine.lanes import LANES, choose_lane_type
from nram_search.loops.engine.operations import Operations

ANSWER = Goal(0.0, clean=False)
CLEAN = Goal(0.0, clean=True)
OWN_GATES = (
    Gate("seven", 0, lambda: 7),
    Gate("half", 1, lambda a: a // 2),
    Gate("power", 2, lambda a, b: a ** (b % 4)),
)
PAPER = Operations(PAPER_GATES)
EVERY_GATE = Operations(BUILT_IN_GATES + OWN_GATES)
STATEMENTS = (p.WRITE, p.WRITE_IF, p.WHILE)
EMPTY = p.pack_program([], [])


def make_program(*parts):
    parts = [p.Part(operation, tuple(arguments)) for operation, *arguments in parts]
    values = [part for part in parts if part.operation not in STATEMENTS]
    return p.pack_program(values, [part for part in parts if part.operation in STATEMENTS])


def make_annealer(modulus, operations=PAPER):
    return Annealer(operations, modulus, choose_lane_type(modulus), np.random.RandomState(modulus))


def make_blocks(batch, weights=Weights(1, 0)):  # noqa: B008
    return Sample(batch, batch.expected < 0, choose_lane_type(batch.modulus)).pack(weights, batch.steps)


def draw_noise(rng, modulus, steps):
    return Batch(*rng.randint(modulus, size=(2, LANES, modulus)), steps)


def draw_programs(rng, annealer, modulus, count):
    """So hot a walk takes every edit."""
    blocks = make_blocks(draw_noise(rng, modulus, 1))
    for _ in range(count):
        yield annealer.anneal(EMPTY, blocks, ANSWER, Rules(temperature=1e9), rng.randint(5, 60), 60).program


def label_by_model(model, batch):
    return Batch(batch.start, run_discrete(model, batch).memory, batch.steps)


@pytest.mark.parametrize("operations", [PAPER, EVERY_GATE], ids=["paper", "every gate"])
@pytest.mark.parametrize("modulus", [2, 3, 11, 252, pytest.param(300, marks=pytest.mark.full)])
def test_a_program_leaves_the_memory_that_its_model_does_and_halts_with_it(modulus, operations):
    rng = np.random.RandomState(modulus)
    annealer = make_annealer(modulus, operations)
    seen = set()
    some_halt = 0
    for program in draw_programs(rng, annealer, modulus, 150):
        model = build_model(program, operations)
        batch = draw_noise(rng, modulus, rng.randint(1, 12, LANES))
        blocks = make_blocks(label_by_model(model, batch))
        assert annealer.measure(program, blocks, ANSWER).cost == 0
        # A model takes one step more than its loop to halt.
        is_late = run_discrete(model, batch.with_steps(batch.steps + 2)).steps == batch.steps + 2
        np.testing.assert_array_equal(
            annealer.measure(program, blocks, CLEAN).failing, np.flatnonzero(is_late)
        )
        seen |= {part.operation for parts in p.unpack_program(program) for part in parts}
        some_halt += not is_late.all()
    assert seen == {*operations.gates, *STATEMENTS, p.IF, p.VARIABLE, p.SETTLING, p.STACK}
    assert some_halt > 15


def test_examples_of_different_memories_share_a_block():
    rng = np.random.RandomState(0)
    annealer = make_annealer(23, EVERY_GATE)
    for program in draw_programs(rng, annealer, 23, 40):
        model = build_model(program, EVERY_GATE)
        batches = [label_by_model(model, draw_noise(rng, modulus, 5)) for modulus in (3, 8, 23)]
        mixed = pick_block(join_blocks([make_blocks(batch) for batch in batches]), rng)
        assert annealer.measure(program, mixed, ANSWER).cost == 0


def test_a_model_is_as_right_in_fuzzy_mode():
    rng = np.random.RandomState(0)
    for program in draw_programs(rng, make_annealer(7), 7, 15):
        model = build_model(program, PAPER)
        assert set(model.machine.gates) <= set(PAPER_GATES)
        examples = {1: [label_by_model(model, draw_noise(rng, 7, 5)[:8])]}
        assert fuzzy_errors(get_backend("numpy"), model, examples) == {1: 0}


def test_a_stack_grows_down_from_the_last_cell_and_ends_the_program_when_it_is_empty():
    cell, value, top = 3, 5, 6
    values = [(p.VARIABLE, 0, 4), (p.INC, cell), (p.READ, cell), (p.STACK, 0, value, value)]
    model = build_model(make_program(*values, (p.WRITE_IF, cell, top, 7), (p.EQ, 0, value)), PAPER)
    outcome = run_discrete(model, Batch([[7, 8, 9, *[0] * 9]], steps=20))
    assert outcome.memory.tolist() == [[7, 8, 9, 9, 8, 7, 0, 0, 0, 9, 8, 7]]
    assert outcome.steps.tolist() == [8]


def test_the_cells_that_must_change_outweigh_those_that_must_stay():
    start = np.zeros((LANES, 8), int)
    expected = np.tile([1, 0, 0, 0, 0, 0, -1, -1], (LANES, 1))
    blocks = make_blocks(Batch(start, expected, 1), Weights(0.25, 0.125))
    answer = (p.WRITE, 0, 1)
    last_cell = (p.DEC, 0)
    programs = [], [answer], [answer, (p.WRITE, 1, 1)], [last_cell, answer, (p.WRITE, 3, 1)]
    costs = [make_annealer(8).measure(make_program(*parts), blocks, ANSWER).cost for parts in programs]
    assert costs == pytest.approx([1.3, 0, 0.55, 0.425])  # Each wrong example adds 0.3.


def test_a_cell_that_was_right_for_a_while_earns_the_passing_credit():
    blocks = make_blocks(Batch(np.zeros((LANES, 8), int), np.tile([1, *[-1] * 7], (LANES, 1)), 3))
    counts_on = make_program((p.READ, 0), (p.INC, 3), (p.WRITE, 0, 4))
    cost = make_annealer(8).measure(counts_on, blocks, Goal(0.25, clean=False)).cost
    assert cost == pytest.approx(0.75 + 0.3)


def test_a_round_counts_only_the_programs_that_it_runs():
    """One write of constants has few neighbours that are no larger, however many edits are drawn."""
    blocks = make_blocks(Batch(np.zeros((LANES, 8), int), np.tile([1, *[-1] * 7], (LANES, 1)), 1))
    result = make_annealer(8).anneal(
        make_program((p.WRITE, 0, 1)), blocks, ANSWER, Rules(most_growth=0), 9999, 9999
    )
    assert result.candidates == 5  # Two other addresses, two other values, and the empty program.


def test_a_round_reports_the_true_cost_of_the_program_that_it_ends_on():
    """Costs that were remembered or cut short must never stand in for it."""
    rng = np.random.RandomState(0)
    start = rng.randint(11, size=(3 * LANES, 11))
    blocks = make_blocks(Batch(start, np.sort(start), 9))
    annealer = make_annealer(11)
    program = EMPTY
    goal = Goal(0.2, clean=False)
    for _ in range(10):
        program, cost, _, _ = annealer.anneal(
            program, blocks, goal, Rules(0.004, 0.004, lag=0.02), 2000, 2000
        )
        assert cost == annealer.measure(program, blocks, goal).cost
    assert cost < annealer.measure(EMPTY, blocks, goal).cost


@pytest.mark.parametrize("steps", [257, 70_000])
def test_a_long_step_limit_is_kept_to_the_step(steps):
    limits = steps + np.arange(LANES)
    expected = np.zeros((LANES, 101), int)
    expected[:, 0] = limits % 101
    blocks = make_blocks(Batch(np.zeros_like(expected), expected, limits))
    counts_steps = make_program((p.READ, 0), (p.INC, 3), (p.WRITE, 0, 4))
    assert make_annealer(101).measure(counts_steps, blocks, ANSWER).cost == 0
