"""The search on raw memories, as a user runs it."""

import itertools
import operator
from types import SimpleNamespace

import numpy as np
import pytest

import nram_bench
from nram_bench import UNSCORED, Examples, Gate, InputError, StepLimit, Task
from nram_bench.evaluation import test_sets, validation
from nram_bench.machine.gates import PAPER_GATES
from nram_bench.runner.clock import OutOfTime
from nram_search import Search
from nram_search.loops import syllabus
from nram_search.loops.attempt import CHOICES, WITHHELD_CHOICES, draw_conditions
from nram_search.loops.climbing import Climber
from nram_search.loops.engine import program as p
from nram_search.loops.engine.annealing import Annealer
from nram_search.loops.grading import Grader
from nram_search.loops.syllabus import Stage, Standard, Syllabus
from nram_search.settings import SearchSettings
from tests.methods.test_search_kernels import PAPER, make_program

LEAST_SOLUTIONS = 31
PAPER_NAMES = [gate.name for gate in PAPER_GATES]


class OneCell(Task):
    """Cell 0 becomes a function of the first two cells."""

    name = "one-cell"
    train_sizes = range(1, 2)
    step_limit = StepLimit(0, 2)
    solved_sizes = (1,)
    robust_sizes = ()

    def __init__(self, answer, memory=8):
        self.answer = answer
        self.memory = memory

    def cells(self, size):
        return self.memory

    def sample(self, rng, size, count, memory_size):
        start = rng.randint(memory_size, size=(count, memory_size))
        expected = np.full_like(start, UNSCORED)
        expected[:, 0] = self.answer(*start.T[:2]) % memory_size
        return Examples(start, expected)


class OfArray(Task):
    """The memory is 0, A, 0, and cell 0 becomes a function of A and M."""

    name = "of-array"
    train_sizes = range(1, 7)
    step_limit = StepLimit(4, 8)
    robust_sizes = (5, 50)

    def __init__(self, answer):
        self.answer = answer

    def cells(self, size):
        return size + 2

    def sample(self, rng, size, count, memory_size):
        start = np.zeros((count, memory_size), int)
        start[:, 1 : size + 1] = rng.randint(1, memory_size, (count, size))
        expected = np.full_like(start, UNSCORED)
        expected[:, 0] = self.answer(start[:, 1 : size + 1], memory_size)
        return Examples(start, expected)


def run(task, plugins=(), **overrides):
    overrides = {"attempts": 1} | overrides
    (result,) = nram_bench.run(task, method="search", overrides=overrides, plugins=plugins)
    return result


def make_problem(name, **settings):
    task = nram_bench.get_task(name)
    return SimpleNamespace(
        sizes=task.train_sizes,
        fixed_modulus=None,
        cells=task.cells,
        steps=task.steps,
        sample=task.batch,
        kept=task.kept,
        settings=SearchSettings(**settings),
        validation=SimpleNamespace(robust=True, clean=False),
        log=lambda **counts: None,
        offer=lambda model, cost: None,
    )


def test_a_revision_pins_a_short_run():
    """If this fails, results have changed: raise the revision, and pin anew."""
    record, model = run("listreverse")
    assert (record.method, record.updates) == ("search", 0)
    assert (record.fit, record.solved, record.robust, record.clean) == (True,) * 4
    assert (Search.revision, record.candidates, len(model.machine.gates)) == (3, 153919, 8)


def test_the_search_has_not_lost_its_power():
    """It counts the right programs among a fixed number of candidates, so speed plays no part."""
    candidates = 150_000
    found_at = []
    for name in ("increment", "insert", "listsearch", "maximum", "permutation", "prefixsum", "walkbst"):
        rng = np.random.RandomState(0)
        climber = Climber(make_problem(name, candidates=candidates), PAPER, rng)
        while climber.candidates_left:
            grade, _ = climber.climb(draw_conditions(CHOICES, rng))
            if grade.stage <= Stage.UNCLEAN:
                found_at.append(candidates - climber.candidates_left)
    assert len(found_at) >= LEAST_SOLUTIONS
    # A search that needs twice the candidates finds in all of them what this one does in the first half.
    assert sum(spent <= candidates / 2 for spent in found_at) < LEAST_SOLUTIONS


def test_a_run_that_must_be_clean_goes_on_until_it_is():
    assert run("gcd", **{"validation.clean": True}).record.clean


def test_a_run_spends_exactly_its_candidates():
    record = run("merge", candidates=3001, attempts=2).record
    assert (record.candidates, record.attempts, record.solved) == (6002, 2, False)


class TestAnUnfinishedRun:
    @staticmethod
    def mostly_maximum(array, modulus):
        """No program is right, since one answer in thirty is noise."""
        return np.where(array.sum(axis=1) % 30 == 7, 0, array.max(axis=1))

    def test_keeps_a_nearly_right_program_that_it_never_yielded(self):
        record = run(OfArray(self.mostly_maximum), candidates=60_000).record
        assert 0 < record.solved_error < 0.06

    def test_keeps_it_when_the_time_is_up_in_the_middle_of_its_first_climb(self, monkeypatch):
        rounds = itertools.count()
        anneal = Annealer.anneal

        def anneal_until_the_deadline(*arguments):
            if next(rounds) == 12:
                raise OutOfTime
            return anneal(*arguments)

        monkeypatch.setattr(Annealer, "anneal", anneal_until_the_deadline)
        monkeypatch.setitem(CHOICES, "patience", (1000,))
        record = run(OfArray(self.mostly_maximum)).record
        assert 0 < record.solved_error < 0.06


def test_a_task_whose_small_examples_need_no_change_is_learned_from_the_large_ones():
    def fifth(array, modulus):
        return array[:, 4] if array.shape[1] > 4 else 0

    assert run(OfArray(fifth), candidates=200_000).record.robust


class TestGates:
    @staticmethod
    def product(array, modulus):
        return array.astype(object).prod(axis=1) % modulus

    def test_a_users_own_gate_is_searched_with_the_others(self):
        own = Gate("mul", 2, lambda a, b: a * b)
        record, model = run(OfArray(self.product), [own], gates=[*PAPER_NAMES, "mul"])
        assert record.robust
        assert own in model.machine.gates

    def test_a_gate_that_is_left_out_is_not_used(self):
        record, model = run(OneCell(lambda a, b: b + 1), gates=["read", "add", "write"])
        assert record.solved
        assert nram_bench.get_gate("inc") not in model.machine.gates

    def test_a_constant_is_a_gate_too(self):
        record, model = run(OneCell(lambda a, b: b + 1000), gates=[*PAPER_NAMES, "const_1000"])
        assert record.solved
        assert nram_bench.constant(1000) in model.machine.gates

    @pytest.mark.parametrize(
        ("gates", "plugins", "memory", "message"),
        [
            (["read", "inc"], [], 8, 'needs the gate "write"'),
            (["write", "inc"], [], 8, 'needs the gate "read"'),
            (PAPER_NAMES, [Gate("add", 2, operator.xor)], 8, "needs the built-in gate 'add'"),
            ([*PAPER_NAMES, *(f"const_{n}" for n in range(46))], [], 8, "at most 45 gates"),
            ([*PAPER_NAMES, "mul"], [], 2_000, "With the gate 'mul'.* 500 cells"),
            (PAPER_NAMES, [], 70_000, "65,532 cells"),
        ],
    )
    def test_what_cannot_be_searched_is_refused_beforehand(self, gates, plugins, memory, message):
        with pytest.raises(InputError, match=message):
            run(OneCell(np.add, memory=memory), plugins, gates=gates)


def test_a_memory_may_have_more_than_255_cells():
    assert run(OneCell(np.subtract, memory=300), **{"validation.examples": 20}).record.solved


def test_a_stack_is_found_where_the_largest_sizes_need_one():
    conditions = [draw_conditions(WITHHELD_CHOICES, np.random.RandomState(seed)) for seed in range(10)]
    climber = Climber(make_problem("reach"), PAPER, np.random.RandomState(0))
    program = next(
        program for grade, program in map(climber.climb, conditions) if grade.stage == Stage.PASSED
    )
    assert p.STACK in [value.operation for value in p.unpack_program(program)[0]]


def test_pruning_takes_out_dead_statements_and_needless_values():
    cell, value = 3, 5
    values = [(p.VARIABLE, 0, 4), (p.INC, cell), (p.READ, cell), (p.INC, value)]
    detour = [(p.INC, 6), (p.DEC, 7)]
    statements = [(p.WHILE, value), (p.WRITE, cell, value), (p.WHILE, value), (p.WRITE, cell, 8)]
    climber = Climber(make_problem("increment"), PAPER, np.random.RandomState(0))
    pruned = climber.prune(make_program(*values, *detour, *statements), Standard(True, False, False))
    assert list(map(len, p.unpack_program(pruned))) == [len(values), 2]


@pytest.mark.parametrize(("after_a_swap", "too_slow"), [(0, True), (10, False)], ids=["restart", "step back"])
def test_a_sort_in_cubic_time_is_seen_to_outgrow_its_limit(after_a_swap, too_slow):
    """Both are right, and within the limit, at every training size."""
    i, j, a, b, ordered = range(3, 8)
    values = [(p.VARIABLE, 0, 11), (p.INC, i), (p.READ, i), (p.READ, j), (p.LE, a, b)]
    values += [(p.DEC, i), (p.MAX, a, b), (p.MIN, i, 8), (p.IF, ordered, j, after_a_swap), (p.MIN, a, b)]
    program = make_program(*values, (p.WHILE, b), (p.WRITE, i, 12), (p.WRITE, j, 9))
    problem = make_problem("sort")
    rng = np.random.RandomState(0)
    syllabus = Syllabus(problem, rng)
    annealer = Annealer(PAPER, syllabus.largest_memory, syllabus.dtype, rng)
    assert Grader(problem, syllabus, annealer).is_too_slow(program) == too_slow


def test_the_methods_copies_of_the_protocols_constants_are_true():
    """The built-in methods import public names alone."""
    assert syllabus._LEAST_MEMORY == test_sets.LEAST_MEMORY
    assert syllabus._SPARE_CELLS == test_sets.MOST_SPARE_CELLS
    assert syllabus._ROBUST_STEP_FACTOR == test_sets.ROBUST_STEP_FACTOR
    assert syllabus._ROOMY_MEMORY == validation._ROOMY_MEMORY
