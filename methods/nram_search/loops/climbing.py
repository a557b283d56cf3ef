"""A climb: from the empty program to the right answers, then to a clean program, then to a small one."""

import math
from typing import NamedTuple

import numpy as np

from nram_bench import Problem
from nram_search.loops.building import build_model
from nram_search.loops.engine import program as p
from nram_search.loops.engine.annealing import Annealer, Round, Rules
from nram_search.loops.engine.blocks import Blocks, Weights, join_blocks, pick_block
from nram_search.loops.engine.execution import Goal
from nram_search.loops.engine.lanes import LANES
from nram_search.loops.engine.operations import Operations
from nram_search.loops.engine.program import Program
from nram_search.loops.grading import Grade, Grader
from nram_search.loops.syllabus import CLEAN_WEIGHTS, Stage, Standard, Syllabus

# In edits. Each round of practice has a fresh pick of examples.
_ROUND = 20_000
_SHRINKING_ROUND = 10_000
_PRUNING_ROUND = 5_000
_LEAST_SHARE_OF_ROUND = 0.05  # That runs, however large the examples are.

_GAIN = 0.01  # A round that comes less than this nearer is no progress.
_KEPT_COUNTEREXAMPLE_BLOCKS = 3
_CLEANING_PATIENCE = 6
_REQUIRED_CLEANING_PATIENCE = 15
_LEAST_CLIMB = 1_000  # In candidates. Even a climb that runs none uses up some of the attempt.
_SIZE_IN_OFFERS = 1e-6  # The cost of a part, which decides between programs of one grade.


class Conditions(NamedTuple):
    """What one climb works under. No one choice suits every task."""

    heat: float  # Scales the temperature and the size penalty.
    span: float  # Scales the largest size in practice.
    on_withheld: bool  # Whether practice is on the withheld sizes instead.
    share_of_limit: float
    passing_credit: float  # Scales the setting.
    scored_weight: float
    unscored_weight: float
    most_reads: int  # Few leave no room to unroll a loop.
    most_variables: int  # Few leave no room to hold a small input whole.
    most_stacks: int
    lag: float  # As in Rules. A small one saves time, but drops programs that start slowly.
    patience: int  # Rounds without progress.


class Climber:
    """Makes climbs until it has run its candidates. It offers the run its best program so far."""

    def __init__(self, problem: Problem, operations: Operations, rng: np.random.RandomState) -> None:
        self._problem = problem
        self._operations = operations
        self._rng = rng
        self._syllabus = Syllabus(problem, rng)
        self._annealer = Annealer(operations, self._syllabus.largest_memory, self._syllabus.dtype, rng)
        self._grader = Grader(problem, self._syllabus, self._annealer)
        self._least_offered = math.inf
        self.candidates_left: int = problem.settings.candidates

    def climb(self, conditions: Conditions) -> tuple[Grade, Program]:
        """Climb from the empty program, and return where that ends."""
        left_before = self.candidates_left
        grade, program = self._learn(p.pack_program([], []), conditions, clean=False)
        if grade.stage == Stage.PASSED:
            grade, program = self._finish(program, conditions)
            self._offer(program, grade)
        self.candidates_left = max(0, min(self.candidates_left, left_before - _LEAST_CLIMB))
        return grade, program

    def _finish(self, program: Program, conditions: Conditions) -> tuple[Grade, Program]:
        """Prune a right program, and try to make it clean."""
        program = self.prune(program, _choose_standard(conditions, clean=False))
        if self._grader.is_too_slow(program):
            return Grade(Stage.TOO_SLOW), program
        must_be_clean = self._problem.validation.clean
        cleaning = conditions._replace(
            passing_credit=0.0,
            scored_weight=CLEAN_WEIGHTS.scored,
            unscored_weight=CLEAN_WEIGHTS.unscored,
            most_reads=p.MOST_VALUES,
            most_variables=p.MOST_VALUES,
            patience=_REQUIRED_CLEANING_PATIENCE if must_be_clean else _CLEANING_PATIENCE,
        )
        grade, cleaned = self._learn(program, cleaning, clean=True)
        if grade.stage == Stage.PASSED:
            cleaned = self.prune(cleaned, _choose_standard(conditions, clean=True))
            if not self._grader.is_too_slow(cleaned):
                return grade, cleaned
        return Grade(Stage.UNCLEAN), program

    def _learn(self, program: Program, conditions: Conditions, clean: bool) -> tuple[Grade, Program]:
        """Edit a program until it passes the exams or stops coming nearer."""
        goal = Goal(conditions.passing_credit * self._problem.settings.passing_credit, clean)
        standard = _choose_standard(conditions, clean)
        rules = self._choose_rules(conditions)
        practice = self._draw_practice(conditions, clean)
        counterexamples: list[Blocks] = []
        nearest = Grade(Stage.PRACTICE, math.inf)
        stalled_rounds = 0
        while self.candidates_left and stalled_rounds < conditions.patience:
            cost, failing = self._annealer.measure(program, practice, goal)
            if len(failing):
                grade = Grade(Stage.PRACTICE, cost)
                failures = [pick_block(practice, self._rng, failing)]
            else:
                grade, counterexample = self._sit_exams(program, standard)
                is_beyond_help = grade.stage.is_withheld and not conditions.on_withheld
                if counterexample is None or is_beyond_help:
                    return grade, program
                counterexamples = [*counterexamples, counterexample][-_KEPT_COUNTEREXAMPLE_BLOCKS:]
                failures = []
            if grade < Grade(nearest.stage, nearest.shortfall - _GAIN):
                nearest = grade
                stalled_rounds = 0
            else:
                stalled_rounds += 1
            if failures and stalled_rounds == 1:  # The time may be up before this climb is.
                self._sit_exams(program, standard)

            first = pick_block(practice, self._rng)
            second = pick_block(practice, self._rng)
            blocks = join_blocks([first, *counterexamples, second, *failures])
            program, cost, _, _ = self._anneal(program, blocks, goal, rules, _ROUND)
            if cost == 0:
                shrinking = rules._replace(temperature=0.0, size_penalty=0.0, most_growth=0)
                program = self._anneal(program, blocks, goal, shrinking, _SHRINKING_ROUND).program
        # The last round may have mended it, or practice may have allowed it too few steps.
        return self._sit_exams(program, standard)[0], program

    def prune(self, program: Program, standard: Standard) -> Program:
        """Take out every statement and value that the exams do not miss."""
        exams = [self._syllabus.get_exam(stage, standard) for stage in self._syllabus.stages]
        blocks = join_blocks([pick_block(exams[0], self._rng), *exams])
        rules = Rules(most_growth=-1)
        while True:
            pruned = self._anneal(program, blocks, Goal(0.0, standard.clean), rules, _PRUNING_ROUND).program
            if p.unpack_program(pruned) == p.unpack_program(program):
                return program
            program = pruned

    def _sit_exams(self, program: Program, standard: Standard) -> tuple[Grade, Blocks | None]:
        """Grade a program. Return with that a block of the examples that it fails, if there are any."""
        grade, failing = self._grader.sit_exams(program, standard)
        if not standard.clean:
            # A right program has yet to be timed.
            self._offer(program, max(grade, Grade(Stage.TOO_SLOW)))
        if failing is None:
            return grade, None
        smallest = failing[: max(LANES, len(failing) // 4)]  # They are the quickest to run.
        return grade, pick_block(self._syllabus.get_exam(grade.stage, standard), self._rng, smallest)

    def _offer(self, program: Program, grade: Grade) -> None:
        size = program.value_count + program.statement_count
        cost = float(grade.stage + grade.shortfall / 2 + _SIZE_IN_OFFERS * size)
        if cost < self._least_offered:
            self._least_offered = cost
            self._problem.offer(build_model(program, self._operations), cost)

    def _anneal(self, program: Program, blocks: Blocks, goal: Goal, rules: Rules, edits: int) -> Round:
        """Run a round. On very large examples it takes many calls, between which the run reads its clock."""
        candidates = 0
        while True:
            result = self._annealer.anneal(program, blocks, goal, rules, edits, self.candidates_left)
            self.candidates_left -= result.candidates
            self._problem.log(candidates=result.candidates, loss=result.cost)
            candidates += result.candidates
            if not result.is_cut_short or candidates >= _LEAST_SHARE_OF_ROUND * edits:
                return result
            program = result.program

    def _choose_rules(self, conditions: Conditions) -> Rules:
        settings = self._problem.settings
        return Rules(
            temperature=conditions.heat * settings.temperature,
            size_penalty=conditions.heat * settings.size_penalty,
            most_reads=conditions.most_reads,
            most_variables=conditions.most_variables,
            most_stacks=conditions.most_stacks,
            lag=conditions.lag,
        )

    def _draw_practice(self, conditions: Conditions, clean: bool) -> Blocks:
        if conditions.on_withheld:
            sizes = self._syllabus.withheld
        else:
            sizes = self._syllabus.list_taught_sizes(conditions.span * self._problem.settings.start)
        self._problem.log(level=sizes[-1])
        weights = Weights(conditions.scored_weight, conditions.unscored_weight)
        return self._syllabus.draw_practice(sizes, conditions.share_of_limit, weights, clean)


def _choose_standard(conditions: Conditions, clean: bool) -> Standard:
    return Standard(clean, whole_limit=conditions.share_of_limit == 1, thorough=conditions.on_withheld)
