"""The whole runs that backends are tried on, chosen where implementations tend to go wrong."""

from collections.abc import Iterator
from dataclasses import replace
from typing import get_args

from nram_bench.checks.inputs import NO_MEMORY, REPEATED, SHARPNESSES, with_plugin_gates
from nram_bench.checks.plugins import Extras
from nram_bench.checks.reference import Scenario
from nram_bench.machine.controllers import LSTM, MLP, RNN
from nram_bench.machine.losses import Guard, Loss, LossKind

_CONTROLLERS = {"mlp": MLP((6, 5)), "mlp-linear": MLP(), "rnn": RNN((5,)), "lstm": LSTM((4, 3))}
_SATURATED = 120.0  # Its exponential overflows float32, and its sigmoid is exactly 1 even in float64.


def controllers(extras: Extras) -> Iterator[Scenario]:
    for name, controller in _CONTROLLERS.items():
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


def halting() -> Iterator[Scenario]:
    yield Scenario("mixed-limits", REPEATED, count=7, steps=6)
    yield Scenario("one-step", REPEATED, steps=1)
    for name, bias in (("always", _SATURATED), ("never", -_SATURATED)):
        for kind in get_args(LossKind):
            yield Scenario(f"saturated/{name}-{kind}", REPEATED, halt_bias=bias, loss=Loss(kind, "add", 0.01))


def losses() -> Iterator[Scenario]:
    for kind in get_args(LossKind):
        for guard in get_args(Guard):
            # So large an ε has probabilities on both sides of it.
            yield Scenario(f"{kind}/{guard}", REPEATED, count=5, loss=Loss(kind, guard, 0.07))
        # A product of these guarded probabilities underflows float32.
        yield Scenario(f"{kind}/sharp", modulus=11, sharpness="sharp", loss=Loss(kind, "add", 1e-12))
    yield Scenario("entropy/soft", entropy_bonus=0.02)
    yield Scenario("entropy/sharp", entropy_bonus=0.02, sharpness="sharp")
    yield Scenario("noise/alone", REPEATED, count=19, steps=3, wiring_noise=0.7)
    yield Scenario("noise/with-entropy", controller=RNN((5,)), wiring_noise=0.7, entropy_bonus=0.02)


def clipping() -> Iterator[Scenario]:
    clipped = Scenario("mlp", modulus=4, count=2, steps=3, activation_clip=0.3)
    yield clipped
    yield replace(clipped, name="lstm", machine=REPEATED, controller=LSTM((4, 3)), count=5)
    yield replace(clipped, name="no-memory", machine=NO_MEMORY)
    yield replace(clipped, name="with-noise", machine=REPEATED, wiring_noise=0.7, entropy_bonus=0.02)


def long_run() -> Scenario:
    # Halting is unlikely enough for the last steps to count.
    return Scenario("200-steps", REPEATED, RNN((5,)), count=2, steps=200, halt_bias=-6.0)


def discrete(extras: Extras) -> Iterator[Scenario]:
    sharp = Scenario("sharp", count=9, steps=8, sharpness="sharp")
    for name, controller in _CONTROLLERS.items():
        for modulus in (2, 7):
            yield replace(sharp, name=f"{name}/m{modulus}", controller=controller, modulus=modulus)
    yield replace(sharp, name="repeated", machine=REPEATED, steps=30)
    yield replace(sharp, name="no-memory", machine=NO_MEMORY)
    yield replace(sharp, name="plugin-gates", machine=with_plugin_gates(extras.gates))


def gradients(extras: Extras) -> Iterator[Scenario]:
    yield from controllers(extras)
    yield from shapes(extras)
    yield from halting()
    yield from losses()
