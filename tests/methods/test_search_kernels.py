"""Both searches' kernels run a program as the interpreter runs its model."""

from types import SimpleNamespace

import numpy as np
import pytest

from nram_bench import MLP, Batch, Gate, Machine, Model, get_backend, run_discrete
from nram_bench.evaluation.error_rates import fuzzy_errors
from nram_bench.machine.gates import BUILT_IN_GATES, PAPER_GATES
from nram_bench.machine.model import weight_count
from nram_search.lanes import LANES, lane_type
from nram_search.loops import program as p
from nram_search.loops.annealing import Rules, anneal, measure
from nram_search.loops.building import as_model
from nram_search.loops.examples import Draw, Pool, Weights
from nram_search.loops.execution import Goal
from nram_search.wirings import annealing as wirings
from nram_search.wirings import genes as g
from nram_search.wirings.execution import blocks_of

ANSWER, CLEAN = Goal(0.0, clean=False), Goal(0.0, clean=True)
OWN_GATES = (
    Gate("seven", 0, lambda: 7),
    Gate("half", 1, lambda a: a // 2),
    Gate("power", 2, lambda a, b: a ** (b % 4)),
)


def loop_blocks(batch, weights=Weights(1, 0)):  # noqa: B008
    problem = SimpleNamespace(sample=lambda *_: batch, kept=lambda batch: batch.expected < 0)
    draw = Draw(1, batch.modulus, 1, batch.longest, batch.longest)
    return Pool(problem, np.random.RandomState(0), [draw], weights, lane_type(batch.modulus)).whole


def noise(rng, modulus, steps):
    return Batch(*rng.randint(modulus, size=(2, LANES, modulus)), steps)


def random_loops(rng, modulus, count):
    """So hot a walk takes every edit."""
    blocks = loop_blocks(noise(rng, modulus, 1))
    for _ in range(count):
        program = p.empty_program()
        anneal(
            program, blocks, ANSWER, Rules(1e9, 0.0, p.MOST_VALUES, p.MOST_VALUES), rng.randint(5, 60), rng
        )
        yield program


def loop(*words):
    program = p.empty_program()
    for operation, *arguments in words:
        is_statement = operation >= p.WRITE
        at = p.STATEMENTS + program[p.STATEMENT_COUNT] if is_statement else program[p.VALUE_COUNT]
        program[at] = int.from_bytes(bytes([operation, *arguments]), "little")
        program[p.STATEMENT_COUNT if is_statement else p.VALUE_COUNT] += 1
    return program


@pytest.mark.parametrize("modulus", [2, 3, 11, 252, 300])
def test_a_loop_leaves_the_memory_that_its_model_does_and_halts_with_it(modulus):
    rng, operations, some_halt = np.random.RandomState(modulus), set(), 0
    for program in random_loops(rng, modulus, 60):
        model, batch = as_model(program), noise(rng, modulus, 4)
        blocks = loop_blocks(Batch(batch.start, run_discrete(model, batch).memory, 4))
        assert measure(program, blocks, ANSWER)[0] == 0
        late = np.flatnonzero(run_discrete(model, batch.with_steps(6)).steps == 6)
        np.testing.assert_array_equal(measure(program, blocks, CLEAN)[1], late)
        assert set(model.machine.gates) <= set(PAPER_GATES)
        operations |= {word[0] for part in p.words(program) for word in part}
        some_halt += len(late) < LANES
    assert operations == set(range(p.READ, p.WHILE + 1)) - {p.SAME}
    assert some_halt > 5


def test_a_loops_model_is_as_right_in_fuzzy_mode():
    rng = np.random.RandomState(0)
    for program in random_loops(rng, 7, 10):
        model, batch = as_model(program), noise(rng, 7, 5)[:8]
        examples = {1: [Batch(batch.start, run_discrete(model, batch).memory, 5)]}
        assert fuzzy_errors(get_backend("numpy"), model, examples) == {1: 0}


def test_the_cells_that_must_change_outweigh_those_that_must_stay():
    start = np.tile([0, 0, 0, 0, 0, 0, 0, 0], (LANES, 1))
    expected = np.tile([1, 0, 0, 0, 0, 0, -1, -1], (LANES, 1))
    blocks = loop_blocks(Batch(start, expected, 1), Weights(0.25, 0.125))
    answer, last_cell = (p.WRITE, 0, 1), (p.DEC, 0)
    programs = [], [answer], [answer, (p.WRITE, 1, 1)], [last_cell, answer, (p.WRITE, 3, 1)]
    costs = [measure(loop(*words), blocks, ANSWER)[0] for words in programs]
    assert costs == pytest.approx([1.3, 0, 0.55, 0.425])  # Each wrong example adds 0.3.


def test_a_cell_that_was_right_for_a_while_earns_the_passing_credit():
    blocks = loop_blocks(Batch(np.zeros((LANES, 8), int), np.tile([1, *[-1] * 7], (LANES, 1)), 3))
    counts_on = loop((p.READ, 0), (p.INC, 3), (p.WRITE, 0, 4))
    assert measure(counts_on, blocks, Goal(0.25, clean=False))[0] == pytest.approx(0.75 + 0.3)


@pytest.mark.parametrize("modulus", [2, 3, 11, 252, 260])
def test_a_wiring_leaves_the_memory_that_its_model_does(modulus):
    machine, rng = Machine(4, (OWN_GATES + BUILT_IN_GATES) * 2), np.random.RandomState(modulus)
    empty = Model(machine, MLP(), np.zeros(weight_count(machine, MLP()), np.float32))
    nodes, genes = g.nodes_of(machine), g.empty_program(machine)
    hot = wirings.Rules(1e9, 0.0, 0.0, shrink=False)
    wrong_answers, halted = blocks_of([noise(rng, modulus, 1)], machine), 0
    for _ in range(40):
        wirings.anneal(genes, nodes, wrong_answers, hot, 20, rng)
        batch = noise(rng, modulus, rng.randint(1, 7, LANES))
        outcome = run_discrete(g.as_model(genes, empty), batch)
        blocks = blocks_of([Batch(batch.start, outcome.memory, batch.steps)], machine)
        assert wirings.anneal(genes, nodes, blocks, hot, 0, rng).error == 0
        assert wirings.anneal(genes, nodes, wrong_answers, hot, 0, rng).error > 0
        halted += (outcome.steps < batch.steps).any()
    assert halted > 3
