"""When descent has stopped getting anywhere."""

import math

from nram_gradient.settings import BudgetSettings

# A smaller fall in the error is the noise of a few validation examples.
_LEAST_PROGRESS = 0.03


class Patience:
    """Runs out when neither the errors nor the level have moved for long. Times are counted in updates."""

    def __init__(self, budget: BudgetSettings, began: int) -> None:
        self._budget = budget
        self._began = began
        self._last_progress = began
        self._lowest_error = math.inf
        self._lowest_level_error = math.inf

    def note_errors(self, error: float, level_error: float, now: int) -> None:
        if error < self._lowest_error - _LEAST_PROGRESS:
            self._lowest_error = error
            self.note_progress(now)
        if level_error < self._lowest_level_error - _LEAST_PROGRESS:
            self._lowest_level_error = level_error
            self.note_progress(now)

    def note_new_level(self, now: int) -> None:
        self._lowest_level_error = math.inf
        self.note_progress(now)

    def note_progress(self, now: int) -> None:
        self._last_progress = now

    def has_run_out(self, now: int, *, not_before: int) -> bool:
        """Tell whether to give up. Waiting counts from `not_before` at the earliest."""
        budget = self._budget
        allowed = budget.patience + budget.persistence * (self._last_progress - self._began)
        return bool(budget.patience) and now - max(self._last_progress, not_before) >= allowed
