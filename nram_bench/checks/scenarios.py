"""The steps and runs that backends are tried on, chosen where implementations tend to go wrong."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import get_args

from nram_bench.checks import inputs
from nram_bench.checks.inputs import LARGE, NO_MEMORY, REPEATED, SHARPNESSES, with_plugin_gates
from nram_bench.checks.plugins import Extras
from nram_bench.checks.reference import Scenario
from nram_bench.machine import Machine
from nram_bench.machine.controllers import LSTM, MLP, RNN
from nram_bench.machine.gates import BUILT_IN_GATES
from nram_bench.machine.losses import Guard, Loss, LossKind

_COUNTS = {2: 17, 3: 1, 7: 5, 16: 3, 19: 2}  # The number of examples for each M.
_SATURATED = 120.0  # Its exponential overflows float32, and its sigmoid is exactly 1 even in float64.
# At M = 130 most probabilities are below 0.01, where the usual guard would hide their gradients.
_M130 = Scenario("m130", LARGE, MLP(), modulus=130, count=2, steps=2, loss=Loss("mixture", "add", 1e-4))
_MANY = Scenario("300-examples", controller=MLP((70,)), modulus=9, count=5, steps=2, repeated_to=300)


def gates(extras: Extras) -> Iterator[Scenario]:
    every = (*BUILT_IN_GATES, inputs.CONSTANT, *inputs.TABLE_GATES, *extras.gates)
    for gate, sharpness in product(every, SHARPNESSES):
        for modulus, count in (_COUNTS | {2: 300, 130: 2}).items():
            name = f"{gate.name}/{sharpness}-m{modulus}"
            yield Scenario(name, Machine(1, (gate,)), modulus=modulus, count=count, sharpness=sharpness)


def steps(extras: Extras) -> Iterator[Scenario]:
    machines = {"paper": inputs.PAPER, "repeated": REPEATED, "no-memory": NO_MEMORY}
    for label, machine in (machines | {"plugin-gates": with_plugin_gates(extras.gates)}).items():
        for sharpness in SHARPNESSES:
            for modulus in _COUNTS if sharpness == "soft" else [7]:
                name, count = f"{label}/{sharpness}-m{modulus}", _COUNTS[modulus]
                yield Scenario(name, machine, modulus=modulus, count=count, steps=1, sharpness=sharpness)
    yield Scenario("paper/soft-m130", modulus=130, count=1, steps=1)


def clipped_steps(extras: Extras) -> Iterator[Scenario]:
    soft = (each for each in steps(extras) if each.sharpness == "soft" and each.modulus in (7, 130))
    return (replace(each, activation_clip=0.5) for each in soft)


def controllers(extras: Extras) -> Iterator[Scenario]:
    for name, controller in inputs.CONTROLLERS.items():
        for sharpness, modulus in zip(SHARPNESSES, (7, 6, 5), strict=True):
            yield Scenario(f"{name}/{sharpness}", controller=controller, modulus=modulus, sharpness=sharpness)
    for controller in extras.controllers:
        yield Scenario(f"{controller.name}/soft", controller=controller)
    yield Scenario("wide", controller=LSTM((17, 33)), steps=3)


def shapes(extras: Extras) -> Iterator[Scenario]:
    yield Scenario("m2", modulus=2)
    yield Scenario("m3", modulus=3)
    yield Scenario("m17", modulus=17, count=2, steps=3)
    yield Scenario("one-example", count=1, modulus=8)
    # Around the 16 examples that a vectorised backend takes at once.
    yield Scenario("16-examples", REPEATED, count=16, modulus=4, steps=3)
    yield Scenario("37-examples", REPEATED, count=37, modulus=3, steps=3)
    yield Scenario("no-memory", NO_MEMORY, modulus=11, count=5)
    yield Scenario("plugin-gates", with_plugin_gates(extras.gates), modulus=7)


def halting(extras: Extras) -> Iterator[Scenario]:
    yield Scenario("mixed-limits", REPEATED, count=7, steps=6)
    yield Scenario("one-step", REPEATED, steps=1)
    for name, bias in (("always", _SATURATED), ("never", -_SATURATED)):
        for kind in get_args(LossKind):
            yield Scenario(f"saturated/{name}-{kind}", REPEATED, halt_bias=bias, loss=Loss(kind, "add", 0.01))


def losses(extras: Extras) -> Iterator[Scenario]:
    for kind in get_args(LossKind):
        for guard in get_args(Guard):
            # So large an ε has probabilities on both sides of it.
            yield Scenario(f"{kind}/{guard}", REPEATED, count=5, loss=Loss(kind, guard, 0.07))
        # A product of these guarded probabilities underflows float32.
        yield Scenario(f"{kind}/sharp", modulus=11, sharpness="sharp", loss=Loss(kind, "add", 1e-12))
        yield Scenario(f"{kind}/overrun", REPEATED, count=5, loss=Loss(kind, "add", 0.07, overrun_cost=3))
    yield Scenario("entropy/soft", entropy_bonus=0.02)
    yield Scenario("entropy/sharp", entropy_bonus=0.02, sharpness="sharp")
    yield Scenario("noise/alone", REPEATED, count=19, steps=3, wiring_noise=0.7)
    yield Scenario("noise/with-entropy", controller=RNN((5,)), wiring_noise=0.7, entropy_bonus=0.02)
    yield from halting(extras)


def clipping(extras: Extras) -> Iterator[Scenario]:
    clipped = Scenario("mlp", modulus=4, count=2, steps=3, activation_clip=0.3)
    yield clipped
    yield replace(clipped, name="lstm", machine=REPEATED, controller=LSTM((4, 3)), count=5)
    yield replace(clipped, name="no-memory", machine=NO_MEMORY)
    yield replace(clipped, name="with-noise", machine=REPEATED, wiring_noise=0.7, entropy_bonus=0.02)
    yield replace(_MANY, modulus=3, activation_clip=0.3, wiring_noise=0.7, entropy_bonus=0.02)


def trajectory(extras: Extras) -> Iterator[Scenario]:
    yield Scenario("adam", REPEATED, MLP(), modulus=4, count=2, steps=3)


def long_run(extras: Extras) -> Iterator[Scenario]:
    """Halting is unlikely enough for the last steps to count."""
    yield Scenario("200-steps", REPEATED, RNN((5,)), count=2, steps=200, halt_bias=-6.0)


def large(extras: Extras) -> Iterator[Scenario]:
    yield from (_M130, _MANY)


def large_in_two_ways(extras: Extras) -> Iterator[Scenario]:
    """The greatest gate list, M and batch at once would cost a backend gigabytes."""
    many = replace(_M130, count=3, repeated_to=300)
    yield replace(many, name="many-gates-300-examples", modulus=5)
    for kind, modulus, examples in zip(get_args(LossKind), (130, 64), (300, 64), strict=False):
        name, loss = f"m{modulus}-{examples}-examples", Loss(kind, "add", 1e-4)
        yield replace(many, name=name, machine=REPEATED, modulus=modulus, repeated_to=examples, loss=loss)


def discrete(extras: Extras) -> Iterator[Scenario]:
    sharp = Scenario("sharp", count=9, steps=8, sharpness="sharp")
    for name, controller in inputs.CONTROLLERS.items():
        for modulus in (2, 7):
            yield replace(sharp, name=f"{name}/m{modulus}", controller=controller, modulus=modulus)
    yield replace(sharp, name="repeated", machine=REPEATED, steps=30)
    yield replace(sharp, name="no-memory", machine=NO_MEMORY)
    yield replace(sharp, name="plugin-gates", machine=with_plugin_gates(extras.gates))
    yield from (replace(each, sharpness="sharp") for each in large(extras))


def gradients(extras: Extras) -> Iterator[Scenario]:
    yield from controllers(extras)
    yield from shapes(extras)
    yield from losses(extras)
