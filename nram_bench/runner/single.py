"""One run, from its first attempt to its record."""

import pickle
import time
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from nram_bench.errors import COMPUTERS_FAULTS, SetupError, one_line
from nram_bench.evaluation.scores import no_scores, score_model
from nram_bench.machine import Model
from nram_bench.registry import Registry
from nram_bench.runner.attempts import Hooks, Learner
from nram_bench.runner.setup import Setup
from nram_bench.storage.identity import file_hash, stopped_key
from nram_bench.storage.provenance import provenance
from nram_bench.storage.records import Progress, Record


class Result(NamedTuple):
    """One run. docs/formats.md lists the record's fields, which are its attributes."""

    record: Record
    model: Model | None  # None if the run failed, or ended with a predictor or with no candidate.


def execute(
    setup: Setup, seed: int, progress: Progress, hooks: Hooks, *, extrapolate: bool = False
) -> dict[str, Any]:
    """Learn and score, and give those fields of the record. If the method raises, they say why."""
    fields: dict[str, Any] = {}
    try:
        learner = Learner(setup, seed, progress, hooks)
        with threadpool_limits(setup.backend.threads):
            learner.learn()
            model = progress.model and Registry(setup.plugins).model(progress.model)
            if best := model or (progress.predictor and pickle.loads(progress.predictor)):
                learner.compile_for(best)
            fields["compile_seconds"], started = learner.compile_seconds, time.perf_counter()
            fields |= score_model(best, setup.task, setup.backend, extrapolate=extrapolate) if best else {}
            fields["test_seconds"] = time.perf_counter() - started
    except SetupError:
        raise
    except COMPUTERS_FAULTS as error:
        raise SetupError(
            f"A run cannot go on here: {one_line(error)}. Mend that, and run this again."
        ) from error
    except (Exception, SystemExit) as error:
        fields["reason"] = one_line(error)
    return fields


def make_record(setup: Setup, progress: Progress, **fields: Any) -> Record:
    spent = ("updates", "examples", "candidates", "validations", "seconds", "cpu_seconds")
    if progress.stopped:
        fields |= {"key": stopped_key(fields["key"]), "stopped_early": True}
    return Record(
        **{**dict(no_scores(setup.task)), **fields},
        **{counter: progress.total(counter) for counter in spent},
        status="failed" if "reason" in fields else "finished",
        attempts=len(progress.attempts),
        found_validations=progress.found_validations,
        found_seconds=progress.found_seconds,
        model_hash=file_hash(progress.model) if progress.model and "reason" not in fields else None,
        history=progress.attempts,
        provenance=provenance(setup.backend, progress.path, setup.recipe.method.libraries),
    )
