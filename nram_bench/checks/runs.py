"""Checks of whole runs: states, halting, losses, gradients, overrides and the sharp extreme."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from nram_bench.backend import Backend
from nram_bench.checks import scenarios
from nram_bench.checks.cases import Case, CheckError, Comparison, compare_states
from nram_bench.checks.circuit import step_clipping_cases
from nram_bench.checks.plugins import Extras
from nram_bench.checks.reference import Scenario
from nram_bench.checks.tolerances import against_differences, backward_rounding, depth, rounding
from nram_bench.machine.arrays import State
from nram_bench.machine.discrete import run_discrete


def controller_cases(backend: Backend, extras: Extras) -> Iterable[Case]:
    return (scenario.case(_compare_run, backend) for scenario in scenarios.controllers(extras))


def shape_cases(backend: Backend, extras: Extras) -> Iterable[Case]:
    return (scenario.case(_compare_forward, backend) for scenario in scenarios.shapes(extras))


def halting_cases(backend: Backend, extras: Extras) -> Iterable[Case]:
    return (scenario.case(_compare_output, backend) for scenario in scenarios.halting())


def loss_cases(backend: Backend, extras: Extras) -> Iterable[Case]:
    return (scenario.case(_compare_loss, backend) for scenario in (*scenarios.losses(), *scenarios.halting()))


def gradient_cases(backend: Backend, extras: Extras) -> Iterable[Case]:
    return (scenario.case(_compare_gradient, backend, "gradient") for scenario in scenarios.gradients(extras))


def clipping_cases(backend: Backend, extras: Extras) -> Iterator[Case]:
    yield from step_clipping_cases(backend, extras)
    yield from (scenario.case(_compare_gradient, backend, "gradient") for scenario in scenarios.clipping())


def long_run_cases(backend: Backend, extras: Extras) -> Iterator[Case]:
    yield scenarios.long_run().case(_compare_forward, backend)._replace(name="forward")
    yield scenarios.long_run().case(_compare_gradient, backend, "gradient")._replace(name="gradient")


def override_cases(backend: Backend, extras: Extras) -> Iterator[Case]:
    if _overrides(backend, "run") or _overrides(backend, "gradient"):
        clipped = {f"clipping/{scenario.name}": scenario for scenario in scenarios.clipping()}
        for name, scenario in ({each.name: each for each in scenarios.gradients(extras)} | clipped).items():
            yield scenario.case(_compare_override, backend)._replace(name=name)


def discrete_cases(backend: Backend, extras: Extras) -> Iterable[Case]:
    return (scenario.case(_compare_discrete, backend) for scenario in scenarios.discrete(extras))


def _overrides(backend: Backend, method: str) -> bool:
    return getattr(type(backend), method) is not getattr(Backend, method)


def _compare_run(backend: Backend, scenario: Scenario) -> Iterator[Comparison]:
    steps = list(backend.run(*scenario.job(backend)))
    yield Comparison("the number of steps", len(steps), scenario.steps)
    for index, (state, logits) in enumerate(steps):
        step, tolerance = index + 1, rounding(backend.dtype, depth(scenario.machine, index + 1))
        yield Comparison(f"in step {step}, logits", logits, scenario.trace.logits[index], tolerance)
        wanted = scenario.state(scenario.trace.slots[index])
        yield from compare_states(f"after step {step}", state, wanted, tolerance)


def _compare_output(backend: Backend, scenario: Scenario) -> Iterator[Comparison]:
    model, batch, _ = scenario.job(backend)
    for halt, when in ((True, "in the output"), (False, "in the output without halting")):
        got, wanted = backend.output(model, batch, halt=halt), scenario.output(halt=halt)
        yield from compare_states(when, got, wanted, rounding(backend.dtype, scenario.depth))


def _compare_loss(backend: Backend, scenario: Scenario) -> Iterator[Comparison]:
    if scenario.wiring_noise:
        yield from _compare_run(backend, scenario)
    model, batch, settings = scenario.job(backend)
    loss = backend.loss(model, batch, scenario.loss, settings)
    yield Comparison("the loss", loss, scenario.mean_loss, rounding(backend.dtype, scenario.depth))


def _compare_forward(backend: Backend, scenario: Scenario) -> Iterator[Comparison]:
    for compare in (_compare_run, _compare_output, _compare_loss):
        yield from compare(backend, scenario)


def _compare_gradient(backend: Backend, scenario: Scenario) -> Iterator[Comparison]:
    model, batch, settings = scenario.job(backend)
    got = backend.gradient(model, batch, scenario.loss, settings)
    yield Comparison("after the call, the weights", model.weights, scenario.model.weights)
    yield Comparison("the loss", got.loss, scenario.mean_loss, rounding(backend.dtype, scenario.depth))
    yield from scenario.slopes.compare(got.weights, against_differences(backend.dtype, scenario.depth))


def _compare_tapes(
    backend: Backend, scenario: Scenario, tape: Sequence[State] | None, shared: Sequence[State]
) -> Iterator[Comparison]:
    if tape is None:
        raise CheckError("With trace=True, the gradient must come with the states from its tape.")
    yield Comparison("the number of steps", len(tape), len(shared))
    for step, (got, wanted) in enumerate(zip(tape, shared, strict=True), start=1):
        tolerance = rounding(backend.dtype, depth(scenario.machine, step))
        yield from compare_states(f"after step {step}", got, wanted, tolerance, scenario.batch.steps >= step)


def _compare_override(backend: Backend, scenario: Scenario) -> Iterator[Comparison]:
    model, batch, settings = job = scenario.job(backend)
    shared_states = [state for state, _ in Backend.run(backend, *job)]
    if _overrides(backend, "run"):
        yield from _compare_tapes(backend, scenario, [state for state, _ in backend.run(*job)], shared_states)
    if not _overrides(backend, "gradient") or "gradient" not in backend.features:
        return
    shared = Backend.gradient(backend, model, batch, scenario.loss, settings)
    tolerance, scale = backward_rounding(backend.dtype, scenario.depth), np.abs(shared.weights).max(initial=1)
    for trace in (True, False):
        got = backend.gradient(model, batch, scenario.loss, settings, trace=trace)
        if trace:
            yield from _compare_tapes(backend, scenario, got.states, shared_states)
        yield Comparison("the loss", got.loss, shared.loss, rounding(backend.dtype, scenario.depth))
        for name, wanted in reversed(model.tensors(shared.weights).items()):
            yield Comparison(
                f"the gradient of {name}", model.tensors(got.weights)[name], wanted, tolerance, scale
            )


def _compare_discrete(backend: Backend, scenario: Scenario) -> Iterator[Comparison]:
    model, batch, _ = scenario.job(backend)
    one_hot, tolerance = np.eye(batch.modulus), rounding(backend.dtype)
    for step, (state, _) in enumerate(backend.run(model, batch), start=1):
        slots = run_discrete(model, batch.with_steps(step), halt=False).slots()
        yield from compare_states(f"after step {step}", state, scenario.state(one_hot[slots]), tolerance)
    wanted = scenario.state(one_hot[run_discrete(model, batch).slots()])
    yield from compare_states("in the output", backend.output(model, batch), wanted, tolerance)
