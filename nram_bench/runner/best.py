"""A run's best candidate, and the offer that it falls back on. Both are kept as copies."""

import math
import pickle
from typing import Any

from nram_bench.errors import InputError, shown
from nram_bench.machine import Model
from nram_bench.machine.model_file import model_to_bytes
from nram_bench.method import Candidate
from nram_bench.registry import Registry
from nram_bench.storage.pickling import dumps
from nram_bench.storage.records import Found, Progress


class Best:
    """Keeps `progress.best` and `progress.offer` up to date."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        validated = (attempt.validation for attempt in progress.attempts if attempt.validation)
        self.errors = min(validated, default=[math.inf])

    @property
    def has_passed(self) -> bool:
        return not any(self.errors)

    def consider(self, candidate: Candidate, errors: list[float], arrival: Found) -> bool:
        """Keep the candidate if it is better than all before it, and say whether it is."""
        if errors >= self.errors:
            return False
        self._progress.best = _store(candidate, arrival)
        self.errors = list(errors)
        return True

    def wants_offer(self, cost: Any) -> bool:
        """Whether an offer at this cost would replace the one that is kept."""
        try:
            is_number = not math.isnan(cost)
        except TypeError:
            is_number = False
        if not is_number:
            raise InputError(f"An offer's cost must be a number, not {shown(cost)}.")
        return self._progress.offer is None or cost < self._progress.offer_cost

    def keep_offer(self, candidate: Candidate | str, cost: float, arrival: Found) -> None:
        self._progress.offer = _store(candidate, arrival)
        self._progress.offer_cost = float(cost)


def restore(found: Found, plugins: tuple[Any, ...]) -> Any:
    """Return the model, the predictor or the text that was kept."""
    if found.model is not None:
        return Registry(plugins).model(found.model)
    if found.predictor is not None:
        return pickle.loads(found.predictor)
    return found.text


def _store(candidate: Candidate | str, arrival: Found) -> Found:
    if isinstance(candidate, str):
        return arrival.model_copy(update={"text": candidate})
    if isinstance(candidate, Model):
        return arrival.model_copy(update={"model": model_to_bytes(candidate)})
    return arrival.model_copy(update={"predictor": dumps(candidate)})
