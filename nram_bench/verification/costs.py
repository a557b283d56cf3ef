"""A run's costs against its budget and its attempts. Each check yields what is wrong."""

import math
from collections.abc import Iterator

from nram_bench.analysis.columns import SCORES
from nram_bench.analysis.labels import is_built_in
from nram_bench.analysis.runs import Run, get_number
from nram_bench.runner.caps import free_seconds
from nram_bench.storage.records import EXTERNAL, Record
from nram_bench.verification.findings import spell

_ROUNDING = 1e-4  # Relative. A row has seconds to six digits.
_BOOKING_SECONDS = 0.1  # The clock is read a moment before the time is booked.
# Past its seconds, a run still has its last candidate validated, and takes a while to stop.
_SPARE_SECONDS = 10
_SPARE_SHARE = 0.25


def check_budget(run: Run) -> Iterator[str]:
    yield from _check_seconds(run)
    if (run["found_validations"] or 0) > (run["validations"] or 0):
        yield "its model came after its last validation"
    # One more validation is for the best candidate at the end.
    spare = {"attempts": 0, "validations": 1, "updates": 0.0}
    if not is_built_in("method", run["method"], run["method_key"]):
        # It is stopped only after it has logged its updates, perhaps many at once.
        at_once = 2 * run["updates"] / max(1, run["validations"] or 0)
        spare["updates"] = max(get_number(run, "budget.updates"), at_once)
    for counter in spare:
        budget = get_number(run, f"budget.{counter}")
        if budget and (run[counter] or 0) > budget + spare[counter]:
            yield f"it made {run[counter]:,} {counter}, but its budget is {budget:,.15g}"


def _check_seconds(run: Run) -> Iterator[str]:
    budget = get_number(run, "budget.seconds") or math.inf
    found = run["found_seconds"]
    if found is not None:
        end = min(run["cpu_seconds"], budget + _BOOKING_SECONDS)
        if found > end * (1 + _ROUNDING):
            yield f"its model came at {found:g} seconds, after its end at {min(end, budget):g}"
    has_score = any(run[score] for score in SCORES)
    spare = _SPARE_SECONDS + _SPARE_SHARE * budget + 2 * run["test_seconds"]
    if found is None and has_score:
        spare = _BOOKING_SECONDS  # Nothing says that its model came in time.
    elif not run["model_hash"]:
        # A predictor that hangs in that validation is waited for this long.
        spare += get_number(run, "budget.test_seconds") or free_seconds(budget)
    # Under protocol 1, nothing could stop a method in the caller's own process.
    if run["cpu_seconds"] > budget + spare and (has_score or run["protocol"] > 1):
        yield f"it took {run['cpu_seconds']:g} CPU seconds, but its budget is {budget:g}"


def check_history(record: Record) -> Iterator[str]:
    """Check what only a record has: its attempts, whose sums are its costs."""
    history = record.history
    if record.method == EXTERNAL:
        if record.cost_stated != bool(record.cpu_seconds):
            yield "its seconds are not marked as stated"
        return
    for cost in ("updates", "examples", "candidates", "validations", "seconds", "cpu_seconds"):
        total = sum(getattr(attempt, cost) for attempt in history)
        if not math.isclose(getattr(record, cost), total, rel_tol=_ROUNDING, abs_tol=1e-9):
            yield f"it claims {getattr(record, cost):g} {cost}, but its attempts took {total:g}"
    listed = sum(attempt.count for attempt in history)
    if record.attempts != listed:
        yield f"it claims {record.attempts} attempts, but lists {listed}"
    if record.stopped_early != any(attempt.outcome == "stopped" for attempt in history):
        yield f"stopped_early is {spell(record.stopped_early)}, but its attempts say otherwise"
    if any(attempt.outcome == "target" and set(attempt.validation) != {0} for attempt in history):
        yield "an attempt is marked as at its target, but had errors on validation"
    validated = [(attempt.validation, place) for place, attempt in enumerate(history) if attempt.validation]
    # A model on offer is validated in the last attempt, whichever one it came from.
    if validated and record.found_seconds is not None and record.found_offers is None:
        _, best = min(validated)
        began = sum(attempt.cpu_seconds for attempt in history[:best])
        if record.found_seconds < began * (1 - _ROUNDING):
            yield f"its model came at {record.found_seconds:g} seconds, but that attempt began at {began:g}"
