"""An attempt: many short climbs from the empty program, each under conditions of its own."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from nram_bench import Batch, InputError, Model, Problem
from nram_search.loops.annealing import Annealer
from nram_search.loops.blocks import Sample
from nram_search.loops.building import build_model
from nram_search.loops.climbing import Climber, Conditions
from nram_search.loops.execution import Goal
from nram_search.loops.grading import Grade
from nram_search.loops.lanes import LANES, choose_lane_type
from nram_search.loops.operations import Operations
from nram_search.loops.program import MOST_VALUES, pack_program
from nram_search.loops.syllabus import CLEAN_WEIGHTS, Stage, find_largest_memory
from nram_search.settings import LARGEST_MEMORY

# A climb draws each of its conditions from these.
CHOICES: dict[str, tuple[Any, ...]] = {
    "heat": (1.0, 1.6, 1.6),
    "span": (0.75, 0.75, 1.0, 1.0, 1.5),
    "on_withheld": (False,),
    "share_of_limit": (0.1, 0.1, 0.25, 0.25, 0.5, 1.0),
    "passing_credit": (0.0, 1.0, 1.0),
    "scored_weight": (0.15, 0.15, 0.4, 0.4, 1.0),
    "unscored_weight": (0.0, 0.1),
    "most_reads": (4, MOST_VALUES),
    "most_variables": (3, MOST_VALUES, MOST_VALUES, MOST_VALUES),
    "most_stacks": (0, 1),
    "lag": (0.03, 0.03, 0.03, 2.0),
    "patience": (4, 10),
}
# No larger sizes are left to show that a program only fits these, so it gets little room to.
WITHHELD_CHOICES = CHOICES | {
    "on_withheld": (True,),
    "share_of_limit": (0.25, 0.5),
    "most_variables": (0, 1, 2),
    "patience": (12,),
}

# From these attempts on, the search gives up some of its caution.
_FIRST_TO_MEND_WITHHELD = 3
_FIRST_TO_ACCEPT_SLOW = 7

# Validation might pass a program that is nearer than this, and that would end the run.
_PLAINLY_WRONG = Grade(Stage.TAUGHT, 0.1)
_LARGEST_TABLED_MEMORY = 1_000  # For a gate of two arguments, whose tables have M² entries.


def check(problem: Problem) -> None:
    """Refuse a run that the search cannot take on."""
    if problem.filled_registers:
        raise InputError("A search needs a task whose examples are in memory.")
    operations = _list_operations(problem)
    largest = find_largest_memory(problem)
    if largest > LARGEST_MEMORY:
        raise InputError(f"A search's largest training memory is {LARGEST_MEMORY:,} cells, not {largest:,}.")
    for gate in operations.tabled:
        if gate.arity == 2 and largest > _LARGEST_TABLED_MEMORY:
            raise InputError(
                f"With the gate {gate.name!r}, a search's largest training memory is "
                f"{_LARGEST_TABLED_MEMORY:,} cells, not {largest:,}. Use smaller sizes, or leave it out."
            )


def prepare(problem: Problem) -> None:
    """Compile the kernels, by running the empty program on an empty memory."""
    dtype = choose_lane_type(find_largest_memory(problem))
    memory = np.zeros((LANES, 2), np.int64)
    blocks = Sample(Batch(memory, memory, 1), memory, dtype).pack(CLEAN_WEIGHTS, np.ones(LANES))
    annealer = Annealer(_list_operations(problem), 2, dtype, np.random.RandomState(0))
    annealer.measure(pack_program([], []), blocks, Goal(0.0, clean=False))


def search(problem: Problem, rng: np.random.RandomState) -> Iterator[Model]:
    """Yield each program that passes the exams, or that is plainly wrong and the nearest so far.

    Those in between are only offered, so they become the result if the run finds nothing better.
    """
    operations = _list_operations(problem)
    climber = Climber(problem, operations, rng)
    attempt = problem.spent.attempts
    accepts_slow = attempt >= _FIRST_TO_ACCEPT_SLOW
    nearest = Grade(Stage.PRACTICE)
    choices = CHOICES
    while climber.candidates_left:
        conditions = Conditions(**{name: each[rng.randint(len(each))] for name, each in choices.items()})
        grade, program = climber.climb(conditions)
        is_right = grade.stage <= Stage.UNCLEAN or (grade.stage == Stage.TOO_SLOW and accepts_slow)
        if is_right or _PLAINLY_WRONG <= grade < nearest:
            yield build_model(program, operations)
        nearest = min(nearest, grade)

        learnt_nothing = program.statement_count == 0  # The taught sizes ask for no change.
        may_mend = attempt >= _FIRST_TO_MEND_WITHHELD or learnt_nothing
        mends = grade.stage.is_withheld and may_mend and not conditions.on_withheld
        choices = WITHHELD_CHOICES if mends else CHOICES


def _list_operations(problem: Problem) -> Operations:
    names = problem.settings.machine.gates
    if "write" not in names:
        raise InputError('A search needs the gate "write". Add it to machine.gates.')
    return Operations(problem.plugin("gate", name) for name in dict.fromkeys(names))
