"""The curriculum, and the stream of training batches."""

import numpy as np

from nram_bench import UNSCORED, Array, Batch, Problem
from nram_gradient.settings import CurriculumSettings

# Sampling costs by the call, hardly by the example.
_EXAMPLES_PER_DRAW = 256
# So does putting batches together. This is 100 batches of the usual size.
_EXAMPLES_PER_PLAN = 1_600
# A batch costs what its largest example does, so this many in a row share their examples out by size.
# They are few, so that Adam's momentum still averages over the whole mixture.
_BATCHES_PER_SORT = 4
_IDLE_EXAMPLES = 64
_LEAST_IDLE_ERROR = 0.05  # At the smallest sizes there may be nothing to do.


class Curriculum:
    def __init__(self, settings: CurriculumSettings, sizes: range) -> None:
        self._settings = settings
        sizes = sizes[: max(1, round(len(sizes) * (1 - settings.withheld)))]
        self.sizes = [size for size in sizes if size <= max(sizes[0], settings.largest or sizes[-1])]
        started = max(1, sum(size <= settings.start for size in self.sizes))
        self._index = started - 1 if settings.enabled else len(self.sizes) - 1
        self._last_rise = 0
        self.shares = self._shares()

    @property
    def level(self) -> int:
        return self.sizes[self._index]

    @property
    def is_at_top(self) -> bool:
        return self.level == self.sizes[-1]

    def advance(self, error: float, update: int) -> bool:
        """Rise by one size if the error at this level allows it."""
        due = update - self._last_rise >= self._settings.least_updates
        if not due or error >= self._settings.threshold or self.is_at_top:
            return False
        self._index += 1
        self._last_rise = update
        self.shares = self._shares()
        return True

    def _shares(self) -> Array:
        """The chance of each size: a mixture, with `focus` of it moved to the level itself."""
        count = len(self.sizes)
        uniform = np.full(count, 1 / count)
        if not self._settings.enabled:
            return uniform
        ranks = np.arange(1, count + 1)
        if self._settings.ahead:
            reached = np.zeros(count)  # The level plus a geometric excess, capped at the largest size.
            reached[self._index :] = 0.5 ** ranks[: count - self._index]
            reached[-1] *= 2
            up_to_reached = np.cumsum((reached / ranks)[::-1])[::-1]
            mixture = 0.1 * uniform + 0.25 * up_to_reached + 0.65 * reached
        else:
            mixture = ranks * (ranks <= self._index + 1) / ranks[: self._index + 1].sum()
        shares = (1 - self._settings.focus) * mixture
        shares[self._index] += self._settings.focus
        return shares


def measure_idle_errors(problem: Problem, sizes: list[int], rng: np.random.RandomState) -> dict[int, float]:
    """Return the error of doing nothing at each size, or 1 if the curriculum is not relative to that."""
    if not problem.settings.curriculum.relative:
        return dict.fromkeys(sizes, 1.0)
    errors = {}
    for size in sizes:
        batch = problem.sample(rng, size, _IDLE_EXAMPLES)
        must_change = (batch.start != batch.expected)[batch.expected != UNSCORED]
        errors[size] = max(_LEAST_IDLE_ERROR, float(must_change.mean()))
    return errors


class BatchStream:
    """Batches of fresh examples of mixed sizes, in a memory that holds the largest."""

    def __init__(self, problem: Problem, rng: np.random.RandomState) -> None:
        self._problem, self._rng = problem, rng
        least = max(2, problem.settings.data.least_memory)
        # A batch also has smaller sizes, and on a typed task one of those may need more cells.
        self._least_moduli = np.maximum.accumulate(
            [max(least, problem.cells(size)) for size in problem.sizes]
        )
        self._own_limits = np.array([problem.steps(size) for size in problem.sizes])
        self._task_limits = np.array([problem.task_steps(size) for size in problem.sizes])
        self._unused: dict[tuple[int, int], tuple[Batch, int]] = {}
        self._planned: list[Batch] = []
        self._level = 0
        self._scores_kept = False

    def score_kept_cells(self) -> None:
        """From now on, expect each cell that a `clean` program leaves alone to end as it began."""
        self._scores_kept = True
        self._unused.clear()
        self._planned.clear()

    def next(self, curriculum: Curriculum) -> Batch:
        if not self._planned or curriculum.level != self._level:
            self._planned, self._level = self._plan(curriculum.shares), curriculum.level
        return self._planned.pop()

    def _plan(self, shares: Array) -> list[Batch]:
        problem, settings, rng = self._problem, self._problem.settings.data, self._rng
        length = settings.batch
        sorts = max(1, _EXAMPLES_PER_PLAN // (_BATCHES_PER_SORT * length))
        count = sorts * _BATCHES_PER_SORT
        # Of each example's size.
        ranks = np.sort(rng.choice(len(shares), (sorts, _BATCHES_PER_SORT * length), p=shares))
        order = np.argsort(np.arange(count) // _BATCHES_PER_SORT + rng.random_sample(count))
        ranks = ranks.reshape(count, length)[order]
        moduli = self._least_moduli[ranks[:, -1]] + rng.randint(settings.spare_cells + 1, size=count)
        if problem.fixed_modulus:
            moduli[:] = problem.fixed_modulus
        extra_steps = rng.randint(settings.extra_steps + 1, size=ranks.shape)
        steps = np.minimum(self._own_limits[ranks] + extra_steps, self._task_limits[ranks])
        planned = {}
        for modulus in np.unique(moduli).tolist():
            (turns,) = np.nonzero(moduli == modulus)
            together = self._examples(ranks[turns].ravel(), steps[turns].ravel(), modulus)
            for first, turn in zip(range(0, len(together), length), turns.tolist(), strict=True):
                planned[turn] = together[first : first + length]
        return [planned[turn] for turn in range(count)]

    def _examples(self, ranks: Array, steps: Array, modulus: int) -> Batch:
        counts = zip(self._problem.sizes, np.bincount(ranks).tolist(), strict=False)
        by_size = [self._take(size, count, modulus) for size, count in counts if count]
        rows = np.argsort(np.argsort(ranks, kind="stable"))
        start, expected = (np.concatenate(parts)[rows] for parts in zip(*by_size, strict=True))
        return Batch(start, expected, steps, filled_registers=self._problem.filled_registers, modulus=modulus)

    def _take(self, size: int, count: int, modulus: int) -> tuple[Array, Array]:
        drawn, used = self._unused.get((size, modulus), (None, 0))
        if drawn is None or used + count > len(drawn):
            drawn, used = self._draw(size, max(count, _EXAMPLES_PER_DRAW), modulus), 0
        self._unused[size, modulus] = drawn, used + count
        return drawn.start[used : used + count], drawn.expected[used : used + count]

    def _draw(self, size: int, count: int, modulus: int) -> Batch:
        batch = self._problem.sample(self._rng, size, count, modulus)
        if not self._scores_kept:
            return batch
        expected = np.where(self._problem.kept(batch), batch.start, batch.expected)
        return Batch(
            batch.start, expected, batch.steps, filled_registers=batch.filled_registers, modulus=modulus
        )
