"""An attempt: many short climbs from the empty program, each under conditions of its own."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from nram_bench import Batch, InputError, Model, Problem, require_room
from nram_search.loops.building import build_model
from nram_search.loops.climbing import Climber, Conditions
from nram_search.loops.engine.annealing import ANY_LAG, Annealer
from nram_search.loops.engine.blocks import Sample
from nram_search.loops.engine.execution import Goal
from nram_search.loops.engine.lanes import LANES, choose_lane_type
from nram_search.loops.engine.operations import Operations
from nram_search.loops.engine.program import MOST_VALUES, Program, pack_program
from nram_search.loops.grading import Grade
from nram_search.loops.syllabus import CLEAN_WEIGHTS, Stage, estimate_bytes, find_largest_memory
from nram_search.settings import LARGEST_MEMORY

# A climb draws each of its conditions from these.
CHOICES: dict[str, tuple[Any, ...]] = {
    "heat": (1.0, 1.6),
    "span": (0.75, 0.75, 0.75, 1.0, 1.5),
    "on_withheld": (False,),
    "share_of_limit": (0.1, 0.1, 0.1, 0.25, 0.25, 0.25, 0.5, 1.0),
    "passing_credit": (0.0, 1.0),
    "scored_weight": (0.15, 0.15, 0.4, 0.4, 0.4, 1.0),
    "unscored_weight": (0.0, 0.0, 0.1),
    "most_reads": (4, 4, MOST_VALUES),
    "most_variables": (4, MOST_VALUES),
    "most_stacks": (0, 0, 1),
    "lag": (0.03, 0.03, 0.03, ANY_LAG),
    "patience": (6, 6, 12),
}
# A program without variables keeps its state in the input, which leads to algorithms that rebuild that.
IN_PLACE_CHOICES = CHOICES | {
    "heat": (0.6, 1.0, 1.5),
    "span": (1.0,),
    "share_of_limit": (0.25,),
    "scored_weight": (0.15, 0.4, 0.4),
    "unscored_weight": (0.0,),
    "most_reads": (MOST_VALUES,),
    "most_variables": (0,),
    "most_stacks": (0,),
    "lag": (ANY_LAG,),
    "patience": (12,),
}
_IN_PLACE_SHARES = (0.0, 0.3, 0.45, 0.6)  # Of the climbs of each attempt. The last holds from then on.
CLEAN_CHOICES = CHOICES | {"unscored_weight": (0.1,)}
_WAIT_FOR_CLEAN = 200_000  # In candidates.
# No larger sizes are left to show that a program only fits these, so it gets little room to.
WITHHELD_CHOICES = CHOICES | {
    "on_withheld": (True,),
    "share_of_limit": (0.25, 0.25, 0.5),
    "most_variables": (1, 1, 2),
    "most_stacks": (1,),
    "patience": (12,),
}

# From these attempts on, the search tries what seldom pays, or gives up some of its caution.
_FIRST_TO_MEND_WITHHELD = 2
_FIRST_TO_ACCEPT_SLOW = 7

# Validation might pass a program that is nearer than this, and that would end the run.
_PLAINLY_WRONG = Grade(Stage.TAUGHT, 0.1)
_LARGEST_TABLED_MEMORY = 500  # For a gate of two arguments, whose tables have M² entries.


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
    require_room("Searching on these examples", estimate_bytes(problem))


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
    in_place_share = _IN_PLACE_SHARES[min(attempt, len(_IN_PLACE_SHARES)) - 1]
    nearest = Grade(Stage.PRACTICE)
    choices = CHOICES
    while climber.candidates_left:
        conditions = draw_conditions(choices, rng)
        grade, program = climber.climb(conditions)
        if grade.stage == Stage.UNCLEAN:
            program = _look_for_clean(climber, rng, program)
        is_slow_but_accepted = grade.stage == Stage.TOO_SLOW and attempt >= _FIRST_TO_ACCEPT_SLOW
        if grade.stage <= Stage.UNCLEAN or is_slow_but_accepted or _PLAINLY_WRONG <= grade < nearest:
            yield build_model(program, operations)
        nearest = min(nearest, grade)

        learnt_nothing = program.statement_count == 0  # The taught sizes ask for no change.
        may_mend = attempt >= _FIRST_TO_MEND_WITHHELD or learnt_nothing
        if grade.stage.is_withheld and may_mend and not conditions.on_withheld:
            choices = WITHHELD_CHOICES
        elif in_place_share and rng.rand() < in_place_share:
            choices = IN_PLACE_CHOICES
        else:
            choices = CHOICES


def _look_for_clean(climber: Climber, rng: np.random.RandomState, unclean: Program) -> Program:
    """Climb afresh a few times, since that often finds a clean program where cleaning did not."""
    last = max(0, climber.candidates_left - _WAIT_FOR_CLEAN)
    while climber.candidates_left > last:
        grade, program = climber.climb(draw_conditions(CLEAN_CHOICES, rng))
        if grade.stage == Stage.PASSED:
            return program
    return unclean


def draw_conditions(choices: dict[str, tuple[Any, ...]], rng: np.random.RandomState) -> Conditions:
    return Conditions(**{name: values[rng.randint(len(values))] for name, values in choices.items()})


def _list_operations(problem: Problem) -> Operations:
    names = problem.settings.machine.gates
    if "write" not in names:
        raise InputError('A search needs the gate "write". Add it to machine.gates.')
    return Operations(problem.plugin("gate", name) for name in dict.fromkeys(names))
