"""One attempt at a typed task: explore until a program fits, try to break it, and yield its text."""

import math
from collections.abc import Generator
from operator import attrgetter
from typing import Any

import numpy as np

from nram_bench import (
    Example,
    Feedback,
    InputError,
    Parameter,
    Problem,
    Signature,
    compile_program,
    run_discrete,
)
from nram_search.settings import SearchSettings
from nram_search.structured.explorer import SECOND, Explorer
from nram_search.structured.growth import has_limit_by_size, outgrows_limit, overtakes_limit
from nram_search.structured.pool import Case, count_items
from nram_search.structured.writing import write_function

_FIRST_EXAMPLES = 400
_MORE_EXAMPLES = 1200
_MOST_CELLS = 400_000  # Examples times the longest, since all are padded to that.
_MOST_PATIENCE = 20 * SECOND
_TIGHTENING = 0.7
_CALLED = {"abs", "chr", "enumerate", "int", "len", "max", "min", "ord", "range", "reversed"}
_OWN_UNUSED = ("start", "steps", "temperature", "size_penalty", "passing_credit")
_SHARED_UNUSED = ("machine.gates", "data.least_memory", "data.spare_cells", "data.extra_steps")


def check(problem: Problem) -> dict[str, Any]:
    """Give the defaults of the settings that apply to raw memories alone, so that no record claims others."""
    assert problem.signature is not None
    if hidden := _CALLED & {parameter.name for parameter in problem.signature.inputs}:
        raise InputError(f"The input {min(hidden)!r} hides a function that programs call. Rename it.")
    defaults = SearchSettings()
    own = {f"search.{name}": getattr(defaults, name) for name in _OWN_UNUSED}
    return own | {key: attrgetter(key)(defaults) for key in _SHARED_UNUSED}


def prepare(problem: Problem) -> None:
    """Compile the engine."""
    signature = Signature((Parameter("n", "int"),), (Parameter("result", "int"),))
    Explorer(signature, 0, [Case(Example((0,), (0,)), 1, 1)], False, np.random.RandomState(0))


def search(problem: Problem, rng: np.random.RandomState) -> Generator[str, Feedback, str | None]:
    """Yield programs that fit the examples, and offer the best on the way there."""
    attempt = _Attempt(problem, rng)
    # A timed run is one attempt, since what it has found is worth more than a fresh start.
    while problem.budget.seconds or attempt.candidates < problem.settings.candidates:
        if attempt.explore() or attempt.draw_more() or attempt.tighten_if_slow():
            continue
        feedback = yield attempt.text()
        if problem.from_file and feedback[0] <= attempt.tolerated_share():
            return "done"
        if not attempt.learn_from(feedback.counterexample):
            return "done" if problem.from_file and feedback[0] <= 2 * attempt.tolerated_share() else "stuck"
    return None


class _Attempt:
    def __init__(self, problem: Problem, rng: np.random.RandomState) -> None:
        assert problem.signature is not None
        self.candidates = 0
        self._problem = problem
        self._signature = problem.signature
        self._rng = rng
        self._cases: dict[str, Case] = {}
        self._drew_more = False
        self._share_of_limit = 1.0  # What part of the step limit a program's turns may be.
        self._offered: tuple[float, str] = (math.inf, "")
        self._holds_slow_program = False
        self._draw(_FIRST_EXAMPLES)
        outputs = range(len(self._signature.outputs))
        cases = self._usable_cases()
        self._explorers = [
            Explorer(self._signature, output, cases, problem.from_file, rng) for output in outputs
        ]

    def explore(self) -> bool:
        """Take a step for each output that is not settled, and say whether there was one."""
        unsettled = [explorer for explorer in self._explorers if not self._is_settled(explorer)]
        before = [explorer.best for explorer in self._explorers]
        for explorer in unsettled:
            explorer.explore()
        changed = any(old is not explorer.best for old, explorer in zip(before, self._explorers, strict=True))
        if changed or not self._offered[1]:
            self._offer()
        candidates = sum(explorer.climber.candidates for explorer in self._explorers)
        self._problem.log(candidates=candidates - self.candidates)
        self.candidates = candidates
        return bool(unsettled)

    def draw_more(self) -> bool:
        """Once, draw many more examples, in the hope of one that the program gets wrong."""
        if self._drew_more:
            return False
        self._drew_more = True
        known = len(self._cases)
        self._draw(_MORE_EXAMPLES)
        if len(self._cases) > known:
            self._judge_again()
        return True

    def tighten_if_slow(self) -> bool:
        """If the program would be too slow on large inputs, keep it to fall back on and allow fewer turns."""
        cases = self._explorers[0].pool.cases
        turns = np.sum([explorer.best.turns for explorer in self._explorers], axis=0)
        is_slow = outgrows_limit(cases, turns) or (has_limit_by_size(cases) and self._has_slow_model(cases))
        if is_slow:
            self._tighten()
        return is_slow

    def learn_from(self, counterexample: Example | None) -> bool:
        """Add an example that validation found. Say whether the search has learned anything from it."""
        if counterexample is None:
            return False
        text = self.text()
        wrong = self._count_wrong()
        size = self._problem.sizes[-1]
        self._add(counterexample, size)
        self._judge_again()
        if self.text() != text or self._count_wrong() > wrong:
            return True
        if wrong or self._share_of_limit < 0.1:
            return False
        self._tighten()  # The engine gets it right, so the model has run out of steps.
        return True

    def tolerated_share(self) -> float:
        """The share of a file's rows that may be wrong labels."""
        return sum(explorer.archive.tolerated for explorer in self._explorers) / len(self._explorers[0].pool)

    def text(self) -> str:
        """Write the best program."""
        return write_function(self._signature, [explorer.part for explorer in self._explorers])

    def _is_settled(self, explorer: Explorer) -> bool:
        """Whether the program fits, and no simpler one has turned up for a while that grows with its size."""
        best = explorer.best
        if not explorer.archive.fits(best) or explorer.owes_enumeration:
            return False
        patience = min(0.05 * SECOND * 2 ** min((best.size - 6) / 2.5, 10), _MOST_PATIENCE)
        if not self._problem.from_file:
            patience /= 4  # Fresh examples do most of that job.
        elif best.wrong.any():
            patience = min(
                SECOND + 4 * patience, _MOST_PATIENCE, (self._problem.budget.seconds or math.inf) * SECOND / 3
            )
        return explorer.climber.work - explorer.improved_at >= patience

    def _has_slow_model(self, cases: list[Case]) -> bool:
        """Time the compiled program, since a turn may take several steps."""
        try:
            model = compile_program(self.text(), signature=self._signature)
        except InputError:
            return False  # Validation counts it as a bad candidate.
        limits = {case.size: case.step_limit for case in cases}
        worst_steps = []
        for size in limits:
            batch = self._problem.wide_batch([case.example for case in cases if case.size == size], size)
            worst_steps.append(run_discrete(model, batch).steps.max())
        return overtakes_limit(np.array(list(limits)), np.array(worst_steps), np.array(list(limits.values())))

    def _count_wrong(self) -> int:
        return int(np.any([explorer.best.wrong for explorer in self._explorers], axis=0).sum())

    def _offer(self) -> None:
        wrong = self._count_wrong()
        if wrong and self._holds_slow_program:
            return
        # The run keeps the cheapest offer, and this beats the last, which had other examples perhaps.
        cost = min((wrong + 1) / (len(self._cases) + 1), self._offered[0] * 0.999)
        self._offered = cost, self.text()
        self._problem.offer(self._offered[1], cost)

    def _tighten(self) -> None:
        explorer = max(self._explorers, key=lambda each: each.best.turns.sum())
        shares = explorer.best.turns / [case.step_limit for case in explorer.pool.cases]
        self._share_of_limit = _TIGHTENING * min(self._share_of_limit, shares.max())
        self._holds_slow_program = True
        self._judge_again()

    def _judge_again(self) -> None:
        cases = self._usable_cases()
        for explorer in self._explorers:
            explorer.use_cases(cases)
        self._offer()

    def _draw(self, count: int) -> None:
        sizes = self._problem.sizes
        for size in sizes:
            for example in self._problem.examples(self._rng, size, -(-count // len(sizes))):
                self._add(example, size)

    def _add(self, example: Example, size: int) -> None:
        self._cases.setdefault(
            repr(example.inputs), Case(example, size, self._problem.example_steps(example, size))
        )

    def _usable_cases(self) -> list[Case]:
        """The cases under the present limit, without the longest if they would take too much memory."""
        cases = sorted(self._cases.values(), key=lambda case: count_items(case.example))
        usable = [
            case for count, case in enumerate(cases) if count * count_items(case.example) <= _MOST_CELLS
        ]
        return [case._replace(share_of_limit=self._share_of_limit) for case in usable]
