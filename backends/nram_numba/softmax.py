"""From the logits to each wire's weights and entropy, and back."""

import math

from nram_numba.compiling import inlined, kernel
from nram_numba.functions import exp, log, quick_exp
from nram_numba.lanes import BAND, BLOCK, Lanes, any_nonzero, if_less, zeros
from nram_numba.plan import Record
from nram_numba.rows import Rows, prefetch, shifted
from nram_numba.wiring import weights_backward

Noise = tuple[Rows, int]  # The first logit's, and how many single numbers lead to the next's.

# Between these, a sum of powers has neither overflowed nor lost a term that matters.
_LEAST_MASS, _MOST_MASS = math.exp(-10), math.exp(70)
_AHEAD = 48  # Logits to prefetch, so that a few wires' worth is on its way.


@kernel
def softmaxes(plan: Record, work: Rows, frame: Rows, noise: Noise, ahead: Rows) -> None:
    """From `outputs` to `mixing`.

    The powers are first taken of the logits as they are, which saves the pass that finds the largest.
    """
    at, stride = plan.at, noise[1]
    powers = work + at.spare
    for index in range(at.wire_count):
        wire, weights = plan.wires[index], frame + (at.mixing + index * at.source_count)
        logits, reach = work + (at.outputs + wire.logit), wire.end - wire.first
        draws, mass = shifted(noise[0], wire.logit * stride), zeros(work, 1)
        for k in range(reach):
            power = powers[k] = quick_exp(logits[k] + shifted(draws, k * stride)[0])
            mass += power
            prefetch(shifted(draws, (k + _AHEAD) * stride), 1)
            ahead = prefetch(ahead, 1)
        if _is_unsafe(mass):
            mass = _exponentiate_shifted(powers, logits, (draws, stride), reach)[0]
        scale = 1 / mass
        for k in range(reach):
            weights[plan.places[k]] = scale * powers[k]


@kernel
def entropy_and_gradient(plan: Record, work: Rows, frame: Rows, factor: Lanes) -> Lanes:
    """`factor` times the noiseless entropy of the wires in `outputs`. Its gradient goes to `d_entropy`."""
    at = plan.at
    powers, entropy = work + at.spare, zeros(work, 1)
    for index in range(at.wire_count):
        wire = plan.wires[index]
        logits, reach = work + (at.outputs + wire.logit), wire.end - wire.first
        mass = moment = shift = zeros(work, 1)
        for k in range(reach):
            logit = logits[k]
            power = powers[k] = quick_exp(logit)
            mass += power
            moment += power * logit
        if _is_unsafe(mass):
            mass, moment, shift = _exponentiate_shifted(powers, logits, (work + at.zero, 0), reach)
        scale, d_entropy = 1 / mass, frame + (at.d_entropy + wire.logit)
        mean, d_scale = scale * moment, scale * factor
        entropy += log(mass) - mean
        for k in range(reach):
            d_entropy[k] = d_scale * powers[k] * (mean - (logits[k] - shift))
    return factor * entropy


@inlined
def _is_unsafe(mass: Lanes) -> bool:
    return any_nonzero(if_less(mass, _LEAST_MASS, 1, if_less(_MOST_MASS, mass, 1, 0)))


@kernel
def _exponentiate_shifted(powers: Rows, logits: Rows, noise: Noise, reach: int) -> tuple[Lanes, Lanes, Lanes]:
    """The powers of the gaps to the largest logit. Returns their sum, their sum times the gaps, and it."""
    mass = moment = zeros(powers, 1)
    largest = mass - math.inf
    for k in range(reach):
        logit = powers[k] = logits[k] + shifted(noise[0], k * noise[1])[0]
        largest = if_less(largest, logit, logit, largest)
    for k in range(reach):
        gap = powers[k] - largest
        power = powers[k] = exp(gap)
        mass += power
        moment += power * gap
    return mass, moment, largest


@kernel
def softmaxes_backward(plan: Record, work: Rows, frame: Rows, with_entropy: bool) -> None:
    """From `d_wires` to the logits' gradient, in `outputs`."""
    at = plan.at
    for index in range(at.wire_count):
        if index % BAND == 0:
            weights_backward(plan, work, frame, index)
        wire, weights = plan.wires[index], frame + (at.mixing + index * at.source_count)
        d_weights = work + (at.d_mixing + index % BAND * (at.source_count + BLOCK))
        d_logits, mean = work + (at.outputs + wire.logit), zeros(work, 1)
        d_entropy, stride = (frame + (at.d_entropy + wire.logit), 1) if with_entropy else (work + at.zero, 0)
        first = wire.first
        for k in range(wire.end - first):
            mean += weights[first + k] * d_weights[first + k]
        for k in range(wire.end - first):
            place = plan.places[k]
            d_logits[k] = weights[place] * (d_weights[place] - mean) + d_entropy[k * stride]
