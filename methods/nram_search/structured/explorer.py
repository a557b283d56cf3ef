"""The search for one output: many short climbs, from scratch and from the best programs so far."""

from collections.abc import Sequence

import numpy as np

from nram_bench import Array, Signature
from nram_search.structured import moves
from nram_search.structured.climber import Climb, Climber, Trial
from nram_search.structured.notation import Program, build_grammar, parse
from nram_search.structured.pool import Case, Pool, Weights
from nram_search.structured.productions import PRODUCTIONS
from nram_search.structured.vocabulary import mine_literals, task_productions
from nram_search.structured.writing import Part

_STARTS = {
    "int": "return v0",
    "bool": "return truth equal v0 0",
    "str": "return &list0",
    "list[int]": "return &list0",
}
_ELITE = 24
_SHRINKING_EXAMPLES = 192
_REPAIRS = 4


class Explorer:
    """The programs that have been found for one output, and the choice of what to try next."""

    def __init__(
        self,
        signature: Signature,
        output: int,
        cases: Sequence[Case],
        climber: Climber,
        rng: np.random.RandomState,
    ) -> None:
        self._signature = signature
        self._output = output
        self._climber = climber
        self._rng = rng
        examples = [case.example for case in cases]
        self._literals = mine_literals([example.outputs[output] for example in examples])
        productions = {
            **PRODUCTIONS,
            **task_productions(signature, examples, output, len(self._literals), rng),
        }
        self._grammar = build_grammar(moves.ADJUSTING + moves.SHRINKING + moves.GROWING, productions)
        self._start = parse(_STARTS[signature.outputs[output].type])
        self._elite: list[Trial] = []
        self._climbs = 0
        self.use_cases(cases)

    @property
    def part(self) -> Part:
        """The best program, ready to be written."""
        return Part(self.best.program, self.best.misses, self._literals)

    def use_cases(self, cases: Sequence[Case]) -> None:
        """Judge all programs by these examples from now on."""
        self.pool = Pool(self._signature, cases, self._output, self._literals)
        programs = [self._start, *([self.best.program] if self._elite else [])]
        programs += [trial.program for trial in self._elite]
        self._elite = []
        self.best = self._try_out(self._start)
        for program in programs:
            self._remember(self._try_out(program))

    def explore(self) -> None:
        """Make one climb, and follow it up while it only lacks examples."""
        rng = self._rng
        self._climbs += 1
        fresh = rng.random_sample() < 0.5
        parent = self._elite[int(len(self._elite) * rng.random_sample() ** 2)]
        start = self._start if fresh else parent.program
        chosen = self._choose_examples(rng.choice([32, 48, 64, 96]))
        how = Climb(
            work=int(min(self._climbs, 20) * 500_000),
            temperature=float(np.exp(rng.uniform(np.log(0.005), np.log(0.05)))),
            size_penalty=float(np.exp(rng.uniform(np.log(0.005), np.log(0.03)))),
            near_cost=rng.choice([64, 160, 256]),
            slope=2,
            aligns=rng.random_sample() < 0.5,
            most_instructions=4000,
        )
        exactness = rng.choice([0.1, 0.4, 0.7])
        balance = rng.choice([0, 0.5, 1])
        for _ in range(_REPAIRS):
            weights = self.pool.answer_counts[chosen] ** -float(balance)
            weights = Weights(weights / weights.mean(), exactness, haste=0.02)
            trial = self._try_out(self._climber.climb(start, self._grammar, self.pool, chosen, weights, how))
            if not trial.wrong.any():
                trial = self._shrink(trial)
            self._remember(trial)
            if trial.wrong[chosen].any() or not trial.wrong.any():
                return
            start = trial.program
            chosen = np.union1d(chosen, rng.choice(np.flatnonzero(trial.wrong), 16))

    def _choose_examples(self, count: int) -> Array:
        """Draw examples, often with a leaning to small ones, which are quick and show single steps."""
        total = len(self.pool)
        reach = max(count, int(total * self._rng.choice([0.4, 0.7, 1])))
        return np.sort(self._rng.permutation(min(reach, total))[:count])

    def _shrink(self, trial: Trial) -> Trial:
        """Look for a smaller program that is right wherever this one is."""
        right = np.flatnonzero(~trial.wrong)
        chosen = np.sort(self._rng.permutation(right)[:_SHRINKING_EXAMPLES])
        how = Climb(
            work=0,
            temperature=0.04,
            size_penalty=0.06,
            floor=0.001,
            margin=0,
            stops_when_right=False,
            second_move=35,
        )
        failures = 0
        while failures < 3:
            work = int(trial.size**2 * 5_000)
            program = self._climber.climb(
                trial.program,
                self._grammar,
                self.pool,
                chosen,
                Weights(haste=0.0002),
                how._replace(work=work),
            )
            smaller = self._try_out(program)
            broken = np.flatnonzero(smaller.wrong & ~trial.wrong)
            chosen = np.union1d(chosen, broken[:16])
            if len(broken) or smaller.size >= trial.size:
                failures += 1
            else:
                trial = smaller
        return trial

    def _try_out(self, program: Program) -> Trial:
        return self._climber.try_out(program, self._grammar, self.pool)

    def _remember(self, trial: Trial) -> None:
        if (trial.wrong.sum(), trial.size) < (self.best.wrong.sum(), self.best.size):
            self.best = trial
        ranked = sorted([*self._elite, trial], key=_energy, reverse=True)
        distinct = {each.wrong.tobytes(): each for each in ranked}
        self._elite = sorted(distinct.values(), key=_energy)[:_ELITE]


def _energy(trial: Trial) -> float:
    return np.log(trial.cost + 0.05) + 0.015 * trial.size
