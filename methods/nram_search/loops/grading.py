"""Tells how far a program is from the goal."""

from typing import NamedTuple

from nram_bench import Array, Problem
from nram_search.loops.engine.annealing import Annealer
from nram_search.loops.engine.blocks import count_examples
from nram_search.loops.engine.execution import Goal
from nram_search.loops.engine.program import Program
from nram_search.loops.growth import count_steps_needed, forecast_steps
from nram_search.loops.syllabus import Stage, Standard, Syllabus

_TIMED_BLOCKS = (2, 24)  # Of each size: first a few, and more if those leave a doubt.


class Grade(NamedTuple):
    """Lower is better."""

    stage: Stage
    shortfall: float = 0.0  # The share of the stage's examples that fail. In practice, the cost.


class Grader:
    def __init__(self, problem: Problem, syllabus: Syllabus, annealer: Annealer) -> None:
        self._problem = problem
        self._syllabus = syllabus
        self._annealer = annealer

    def sit_exams(self, program: Program, standard: Standard) -> tuple[Grade, Array | None]:
        """Go through the exams until one is failed. Return the grade, and the examples that failed."""
        goal = Goal(0.0, standard.clean)
        for stage in self._syllabus.stages:
            exam = self._syllabus.get_exam(stage, standard)
            failing = self._annealer.measure(program, exam, goal).failing
            if len(failing):
                return Grade(stage, len(failing) / count_examples(exam)), failing
        return Grade(Stage.PASSED), None

    def is_too_slow(self, program: Program) -> bool:
        """Tell whether a right program is sure to outgrow the step limit."""
        if not self._syllabus.withheld:
            return False
        for blocks in _TIMED_BLOCKS:
            steps = count_steps_needed(self._annealer, program, self._syllabus.draw_timed(blocks))
            forecast = forecast_steps(steps, self._syllabus.timed_sizes, self._problem.steps)
            if forecast.most <= 1:
                return False
        return forecast.least > 1
