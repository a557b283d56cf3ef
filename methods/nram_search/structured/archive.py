"""The programs that are kept for one output: the best, and others to climb on from."""

import math
from collections import Counter

import numpy as np

from nram_bench import Array
from nram_search.structured.climber import Trial
from nram_search.structured.engine import tokens as t
from nram_search.structured.pool import Pool

_ELITE = 32
_ROWS_PER_WRONG_LABEL = 200
# What a wrong row of a file costs, in size. It is less than any patch that singles a row out.
_WRONG_ROW_SIZE = 6
_WRONG_CORNER_SIZE = 12  # An empty list is more likely a case of its own than a wrong label.


class Archive:
    """Trials on one pool. With `doubts_labels`, a program may be best though it disagrees with a few rows."""

    def __init__(self, pool: Pool, start: Trial, doubts_labels: bool) -> None:
        self.best = start
        self.elite = [start]
        self._by_build = {_describe_build(start): start}
        self.tolerated = min(1 + len(pool) // _ROWS_PER_WRONG_LABEL, len(pool) // 10) if doubts_labels else 0
        corners = np.array([any(value in ("", []) for value in case.example.inputs) for case in pool.cases])
        self._row_sizes = np.where(corners, _WRONG_CORNER_SIZE, _WRONG_ROW_SIZE)

    def fits(self, trial: Trial) -> bool:
        """Whether all that it gets wrong could be wrong labels."""
        return bool(trial.wrong.sum() <= self.tolerated)

    def rank(self, trial: Trial) -> tuple[bool, float]:
        """Lower is better: first whether it fits, then its size with the rows that it leaves unexplained."""
        return not self.fits(trial), trial.size + self._row_sizes @ trial.wrong

    def add(self, trial: Trial) -> None:
        """Keep a trial, unless a better one has the same examples wrong."""
        if self.rank(trial) < self.rank(self.best):
            self.best = trial
        build = _describe_build(trial)
        self._by_build[build] = min(trial, self._by_build.get(build, trial), key=_energy)
        ranked = sorted([*self.elite, trial], key=_energy, reverse=True)
        distinct = {each.wrong.tobytes(): each for each in ranked}
        self.elite = sorted(distinct.values(), key=_energy)[:_ELITE]

    def choose_parent(self, rng: np.random.RandomState) -> Trial:
        """Choose one of the elite, or the best of some build, which may only lack its last part."""
        trials = self.elite if rng.random_sample() < 0.5 else sorted(self._by_build.values(), key=_energy)
        return trials[int(len(trials) * rng.random_sample() ** 2)]

    def hardness(self) -> Array:
        """For each example, the share of the kept programs that get it wrong."""
        return np.mean([trial.wrong for trial in self.elite], axis=0)


def _describe_build(trial: Trial) -> tuple[int, ...]:
    """Sum up how a program is made: its loops, whether it pops and stores, and roughly its size."""
    counts = Counter(token & 255 for token in trial.program)
    loops = sum(counts[kind] for kind in range(t.EACH, t.WHILE + 1))
    return min(loops, 3), counts[t.WHILE] > 0, counts[t.POP] > 0, counts[t.STORE] > 0, int(trial.size // 10)


def _energy(trial: Trial) -> float:
    return math.log(trial.cost + 0.05) + 0.02 * trial.size
