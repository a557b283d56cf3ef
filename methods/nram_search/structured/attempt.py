"""One attempt at a typed task: draw examples, explore until they are all right, and yield the text."""

from collections.abc import Generator

import numpy as np

from nram_bench import Example, Feedback, Parameter, Problem, Signature
from nram_search.structured.climber import Climber
from nram_search.structured.explorer import Explorer
from nram_search.structured.pool import Case
from nram_search.structured.writing import write_function

_EXAMPLES = 400


def check(problem: Problem) -> None:
    """Every typed task can be searched."""


def prepare(problem: Problem) -> None:
    """Compile the engine."""
    rng = np.random.RandomState(0)
    signature = Signature((Parameter("n", "int"),), (Parameter("result", "int"),))
    Explorer(signature, 0, [Case(Example((0,), (0,)), 1)], Climber(rng), rng)


def search(problem: Problem, rng: np.random.RandomState) -> Generator[str, Feedback, str | None]:
    """Yield programs that fit all the examples so far, until one passes."""
    signature = problem.signature
    assert signature is not None
    cases = _draw_cases(problem, rng, _EXAMPLES)
    climber = Climber(rng)
    explorers = [Explorer(signature, output, cases, climber, rng) for output in range(len(signature.outputs))]
    while True:
        logged = climber.candidates
        for explorer in explorers:
            if explorer.best.wrong.any():
                explorer.explore()
        text = write_function(signature, [explorer.part for explorer in explorers])
        wrong = np.any([explorer.best.wrong for explorer in explorers], axis=0)
        problem.offer(text, wrong.mean() + 1e-6 * sum(explorer.best.size for explorer in explorers))
        problem.log(candidates=climber.candidates - logged)
        if not wrong.any():
            feedback = yield text
            if feedback.counterexample is None:
                return "stuck"
            cases.append(
                Case(
                    feedback.counterexample, problem.example_steps(feedback.counterexample, problem.sizes[-1])
                )
            )
            for explorer in explorers:
                explorer.use_cases(cases)
            if not any(explorer.best.wrong.any() for explorer in explorers):
                return "stuck"


def _draw_cases(problem: Problem, rng: np.random.RandomState, count: int) -> list[Case]:
    cases = {}
    for size in problem.sizes:
        for example in problem.examples(rng, size, count // len(problem.sizes)):
            cases[repr(example.inputs)] = Case(example, problem.example_steps(example, size))
    return list(cases.values())
