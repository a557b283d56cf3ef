"""Made-up records and timings, for the tests of reports."""

import hashlib
import json
import random

from nram_bench.analysis.results import load_results
from nram_bench.evaluation.scores import Errors
from nram_bench.machine.model_file import model_to_bytes
from nram_bench.registry import Registry
from nram_bench.reports.report import build_report
from nram_bench.storage.identity import built_in_task_key
from nram_bench.storage.records import Attempt, Curve, Provenance, Record

ODD_NAME = "=1+1 <b>&_%"
SIZES = (*range(1, 11), 15, 20, 30, 40, 50)
DEFAULTS = {
    "machine": {"registers": 6, "gates": ["read", "inc", "write"], "hidden": [16], "steps": None},
    "loss": {"epsilon": 0.001},
    "optimizer": {"learning_rate": 0.015, "beta1": 0.9, "beta2": 0.99, "epsilon": 1e-8, "options": {}},
    "data": {"batch": 16},
    "validation": {"mode": "both", "examples": 200, "robust": False},
    "budget": {"updates": 100_000, "attempts": 0, "attempt_updates": 3000},
}
ATTEMPT_LIMITS = {
    "gradient": {"updates": "budget.attempt_updates"},
    "search": {"candidates": "search.candidates"},
}


def record(
    task="copy", name="default", seed=0, solved=True, *, backend="numba", mode="fused", attempts=1,
    points=4, settings=None, validation=None, code="", old=False, hardware=None, **fields,
):  # fmt: skip
    """Each attempt takes 100 updates and 0.5 s a point. `fields` are laid over the record's own.

    An `old` record is from before records had keys for their task, method and backend.
    """
    recipe = DEFAULTS | {part: DEFAULTS.get(part, {}) | own for part, own in (settings or {}).items()}
    recipe_key = _hash(recipe)[:12]
    method = fields.pop("method", "search" if "search" in recipe else "gradient")
    keys = (
        {}
        if old
        else {"task_key": built_in_task_key(task) or "a" * 12, "method_key": "r1", "backend_key": "r1"}
    )
    keys |= {name: fields.pop(name) for name in keys if name in fields}
    rng = random.Random(f"{task}{name}{seed}")
    history = [_attempt(rng, points, solved and last == attempts - 1) for last in range(attempts)]
    if validation is not None:
        for attempt in history:
            attempt.validation = validation
    discrete = {size: 0.0 if solved else min(0.9, size / 40 * (1 + rng.random())) for size in SIZES}
    fuzzy = {size: 0.0 if solved else size / 100 for size in range(1, 11)}
    protocol, dtype = fields.pop("protocol", 1 if old else 2), fields.pop("dtype", "float32")
    values = {
        "protocol": protocol,
        "key": f"{_hash([protocol, task, method, backend, mode, dtype, recipe_key, code, keys])[:16]}-{seed}",
        "task": task,
        "backend": backend,
        "seed": seed,
        "recipe": {"name": name} | recipe,
        "recipe_key": recipe_key,
        "method": method,
        **keys,
        **({"format": 1} if old else {"clean": solved, "attempt_limits": ATTEMPT_LIMITS.get(method, {})}),
        "status": "finished",
        **dict.fromkeys(("fit", "solved", "robust"), solved),
        "fit_error": sum(fuzzy.values()) / len(fuzzy),
        "solved_error": sum(discrete.values()) / len(discrete),
        "errors": Errors(fuzzy=fuzzy, discrete=discrete),
        "attempts": attempts,
        **{
            cost: sum(getattr(attempt, cost) for attempt in history)
            for cost in ("updates", "examples", "seconds", "cpu_seconds")
        },
        "compile_seconds": 0.123456789,
        "test_seconds": 0.25,
        "history": history,
        "provenance": Provenance(
            versions={"python": "3.11.0", "numpy": "2.0.0"},
            system="Linux x86_64",
            cpu="Some CPU",
            threads=1,
            device="cpu",
            dtype=dtype,
            mode=mode,
            path="shared",
            finished="2030-01-02T03:04:05+00:00",
        ).model_copy(update=hardware),
    }
    return Record(**values | fields)


def failed(**arguments):
    blank = {"fit_error": None, "solved_error": None, "errors": Errors()}
    return record(solved=False, status="failed", reason="FloatingPointError: diverged", **blank | arguments)


def runs(successes, count, **arguments):
    return [record(seed=seed, solved=seed < successes, **arguments) for seed in range(count)]


def rate(learning_rate):
    return {"optimizer": {"learning_rate": learning_rate}}


def store(folder, records):
    folder.mkdir(parents=True, exist_ok=True)
    for number, each in enumerate(records):
        (folder / f"{number}-{each.key}.json").write_text(each.model_dump_json())
    return folder


def report_on(folder, records, **options):
    return build_report(load_results(store(folder, records)), **options)


def store_reference(folder, task, **arguments):
    """The best run of its row on validation, with the task's reference program as its model."""
    (folder / f"{task}.safetensors").write_bytes(model_to_bytes(Registry().task(task).reference()))
    best = record(task, seed=99, validation=[0, 0, 0], model=f"{task}.safetensors", **arguments)
    return store(folder, [best])


def study():
    """A little of everything that a table has to show."""
    return [
        *runs(9, 10, attempts=2),
        *runs(1, 9, name=ODD_NAME, settings=rate(0.1)),
        failed(name=ODD_NAME, settings=rate(0.1), seed=9),
        *runs(2, 2, backend="torch", mode="compile"),
        *runs(0, 3, task="merge", attempts=3),
        *runs(3, 3, task="merge", name="1e-3", settings={"search": {"candidates": 500}}, candidates=700),
        record("registers", robust=None, clean=None, errors=Errors(fuzzy={1: 0}, discrete={1: 0})),
    ]


def timing(backend, size, seconds, mode="eager", **fields):
    workload = {"operation": "gradient", "memory_size": size, "steps": size, "batch": 32, "controller": "mlp"}
    return (
        workload
        | {"threads": 1, "weights": "random", "backend": backend, "mode": mode, "seconds": seconds}
        | fields
    )


def store_benchmarks(path, timings, cpu="Some CPU"):
    benchmarks = [
        {
            "extra_info": {k: v for k, v in each.items() if k != "seconds"},
            "stats": {"median": each["seconds"]},
        }
        for each in timings
    ]
    path.write_text(json.dumps({"machine_info": {"cpu": {"brand_raw": cpu}}, "benchmarks": benchmarks}))
    return path


def timings():
    return [
        timing(backend, size, scale * size**3, mode)
        for backend, mode, scale in (
            ("numba", "fused", 1e-6),
            ("torch", "eager", 4e-5),
            ("torch", "compile", 1e-5),
        )
        for size in (10, 32, 64)
    ]


def _hash(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _attempt(rng, points, solved):
    errors = [round(max(0.3, 0.9 - point / points) + rng.random() / 20, 4) for point in range(points)]
    errors[-1] = 0.0 if solved else errors[-1]
    curve = Curve(
        updates=[100 * (point + 1) for point in range(points)],
        loss=[round(0.1 + 9 * error, 4) for error in errors],
        level=[2 + 8 * point // points for point in range(points)],
        error=errors,
    )
    return Attempt(
        outcome="target" if solved else "stuck",
        updates=100 * points,
        examples=1600 * points,
        seconds=0.5 * points,
        cpu_seconds=0.25 * points,
        validation=[min(errors), 0.0 if solved else 1.0],
        curve=curve,
    )
