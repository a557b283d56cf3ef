"""The checks by name, from the smallest part up, and the functions that run them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from nram_bench.backend import Backend
from nram_bench.checks import circuit, descent, interpreter, methods, runs, scenarios, tasks
from nram_bench.checks.cases import Case, Findings, Result, run_cases
from nram_bench.checks.plugins import Extras, plugin_cases
from nram_bench.checks.reference import Scenario, reference_backend, remembered
from nram_bench.errors import InputError, one_line, unknown_name
from nram_bench.registry import kind_of
from nram_bench.task import Task

_Cases = Callable[[Any, Extras], Iterable[Case]]


def _each(
    source: Callable[[Extras], Iterable[Scenario]],
    compare: Callable[[Backend, Scenario], Findings],
    *needs: str,
    name: str = "{}",
) -> _Cases:
    return lambda backend, extras: (
        Case(name.format(each.name), partial(compare, backend, remembered(each)), each.needs.union(needs))
        for each in source(extras)
    )


_BACKEND_CASES: dict[str, list[_Cases]] = {
    "gates": [_each(scenarios.gates, circuit.compare_gate)],
    # The reference would be compared with itself. The discrete interpreter checks its step.
    "step": [_each(scenarios.steps, circuit.compare_step, "not-the-reference")],
    "controllers": [_each(scenarios.controllers, runs.compare_run)],
    "halting": [_each(scenarios.halting, runs.compare_output)],
    "losses": [_each(scenarios.losses, runs.compare_loss)],
    "shapes": [_each(scenarios.shapes, runs.compare_forward)],
    "step-gradient": [_each(scenarios.steps, circuit.compare_step_gradient, "gradient")],
    "gradients": [_each(scenarios.gradients, runs.compare_gradient, "gradient")],
    "clipping": [
        _each(scenarios.clipped_steps, circuit.compare_step_gradient, "gradient", name="step/{}"),
        _each(scenarios.clipping, runs.compare_gradient, "gradient"),
    ],
    "optimizers": [descent.optimizer_cases],
    # In float32, right trajectories drift apart too.
    "trajectory": [_each(scenarios.trajectory, descent.compare_trajectory, "gradient", "float64")],
    "long-run": [
        _each(scenarios.long_run, runs.compare_forward, name="forward"),
        _each(scenarios.long_run, runs.compare_gradient, "gradient", name="gradient"),
    ],
    "large": [
        _each(scenarios.large, runs.compare_forward, name="forward/{}"),
        _each(scenarios.large, runs.compare_gradient, "gradient", name="gradient/{}"),
        _each(scenarios.large, runs.compare_override, "override", name="override/{}"),
        _each(scenarios.large_in_two_ways, runs.compare_output, name="output/{}"),
        _each(scenarios.large_in_two_ways, runs.compare_gradient, "gradient", name="gradient/{}"),
    ],
    "override": [
        _each(scenarios.gradients, runs.compare_override, "override"),
        _each(scenarios.clipping, runs.compare_override, "override", name="clipping/{}"),
    ],
    "discrete": [_each(scenarios.discrete, runs.compare_discrete)],
    "interpreter": [interpreter.interpreter_cases],
}
CHECKS: dict[str, dict[str, list[_Cases]]] = {
    **{kind: {kind: [plugin_cases]} for kind in ("gate", "controller", "optimizer")},
    "method": {"method": [methods.method_cases]},
    "backend": _BACKEND_CASES,
    "task": {check: [cases] for check, cases in tasks.CASES.items()},
}
BACKEND_CHECKS, TASK_CHECKS = tuple(CHECKS["backend"]), tuple(CHECKS["task"])
"""The names of the checks, which docs/checks.md describes."""


def check_backend(
    backend: str | Backend | type[Backend], case: str = "", *, plugins: Iterable[Any] = (), **options: Any
) -> list[Result]:
    """Hold a backend to the reference, with the installed plug-ins and with `plugins`.

    `case` picks one check ("gates") or cases within it ("gates/sub"). `options` go to the constructor.
    An instance is checked as it is, and a name or a class in every dtype unless `dtype` is given.

    >>> from nram_bench.checks import check_backend
    >>> [(result.dtype, result.failure) for result in check_backend("numpy", "gates/sub")]
    [('float64', None)]
    """
    extras = Extras(plugins)
    return list(check(in_each_dtype(backend, extras, **options), case, extras))


def check_task(task: str | Task | type[Task], case: str = "", *, plugins: Iterable[Any] = ()) -> list[Result]:
    """Check a task given by name, as "file.py:Class", or as an object. Its recipes may name `plugins`.

    >>> from nram_bench.checks import check_task
    >>> [(result.check, result.failure) for result in check_task("access", "seeds")]
    [('seeds', None)]
    """
    extras = Extras(plugins)
    return list(check([extras.task(task)], case, extras))


def check_plugin(plugin: Any, case: str = "", *, plugins: Iterable[Any] = ()) -> list[Result]:
    """Check what a gate, a method, a controller class or an optimizer class promises by itself.

    >>> from nram_bench.checks import check_plugin
    >>> [bool(result.failure) for result in check_plugin(nb.Gate("half", 1, lambda a: a / 2))]
    [True]
    """
    extras = Extras(plugins)
    found = extras.find(None, plugin)
    if (kind := kind_of(found)) in ("backend", "task"):
        raise InputError(f"{found.name!r} is a {kind}. Use check_{kind}.")
    return list(check([found], case, extras))


def assert_passed(results: Iterable[Result]) -> None:
    """Raise an AssertionError that describes every failure.

    >>> from nram_bench.checks import assert_passed, check_plugin
    >>> assert_passed(check_plugin(nb.Gate("half", 1, lambda a: a // 2)))
    """
    __tracebackhide__ = True
    if failures := [f"{each} Replay it with case={each.failed_case!r}." for each in results if each.failure]:
        raise AssertionError("\n".join(failures))


def in_each_dtype(backend: Any, extras: Extras, **options: Any) -> list[Backend]:
    first = extras.backend(backend, **options)
    dtypes = () if first is backend or options.get("dtype") else first.dtypes
    return [first, *(extras.backend(backend, **options | {"dtype": d}) for d in dtypes if d != first.dtype)]


def case_path(case: str) -> list[str]:
    return [part.strip() for part in case.lower().replace("_", "-").split("/") if part.strip()]


def check(forms: list[Any], case: str, extras: Extras) -> Iterator[Result]:
    """`forms` is one plug-in, or a backend in several dtypes."""
    checks, path = CHECKS[kind_of(forms[0])], case_path(case)
    for name in path[:1] or checks:
        if name not in checks:
            raise unknown_name("check", name, checks)
        yield from (_run(form, name, checks[name], path[1:], extras) for form in forms)


def _run(subject: Any, check: str, sources: list[_Cases], path: list[str], extras: Extras) -> Result:
    result, traits = Result(subject.name, check), set()
    if isinstance(subject, Backend):
        result.subject += "" if subject.mode == subject.modes[0] else f":{subject.mode}"
        result.dtype = subject.dtype.name
        traits = {*subject.features, result.dtype}
        traits |= {"override"} if runs.overrides(subject, "run", "gradient") else set()
        traits |= {interpreter.OWN_INTERPRETER} if runs.overrides(subject, *interpreter.METHODS) else set()
        traits |= set() if type(subject) is type(reference_backend()) else {"not-the-reference"}
    try:
        chosen = [case for source in sources for case in source(subject, extras)]
    except Exception as error:
        return replace(result, failure=one_line(error), failed_case=check)
    for level, part in enumerate(path if chosen else ()):
        by_part = [("".join(case_path(each.name)[level : level + 1]), each) for each in chosen]
        if not (chosen := [each for own, each in by_part if own == part]):
            raise unknown_name(f"case of {check}:", part, {own for own, _ in by_part if own})
    return run_cases(result, (each for each in chosen if each.needs <= traits))
