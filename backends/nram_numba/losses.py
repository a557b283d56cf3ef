"""The losses, over the tape of one lane group. `nram_bench.machine.losses` defines them."""

import math

from nram_numba.algebra import clear
from nram_numba.compiling import inlined, kernel
from nram_numba.functions import exp, log, log_sigmoid, sigmoid
from nram_numba.lanes import Lanes, if_less, zeros
from nram_numba.plan import Record
from nram_numba.rows import Rows

KINDS = ("paper", "expected", "mixture")
_PAPER, _EXPECTED, _MIXTURE = range(3)


@kernel
def loss_and_gradient(
    at: Record, work: Rows, steps: int, kind: int, floored: bool, epsilon: float, overrun_cost: Lanes
) -> Lanes:
    """Each example's loss. In every frame, `right` turns into its own gradient and `d_halt` is filled.

    On the way, `stop` is log pₜ and `d_halt` is the gradient of that.
    """
    tape, limits, halt = work + at.tape, work[at.limits], at.halt
    log_reach = zeros(work, 1)
    for step in range(steps):
        frame = tape + step * at.stride
        log_stop = log_reach + if_less(step + 1, limits, log_sigmoid(frame[halt]), 0)
        frame[at.stop] = if_less(step, limits, log_stop, -math.inf)
        log_reach += log_sigmoid(-frame[halt])

    if kind == _EXPECTED:
        loss = _expected(at, work, steps, floored, epsilon)
    else:
        loss = _by_step(at, work, steps, kind == _MIXTURE, floored, epsilon)

    d_later = zeros(work, 1)
    for step in range(steps - 1, -1, -1):
        frame = tape + step * at.stride
        # Past the limit pₜ is 0, so only the last step has an overrun.
        late = if_less(step + 1, limits, 0, overrun_cost * exp(frame[at.stop]) * sigmoid(-frame[halt]))
        loss += late
        d_log_stop = frame[at.d_halt] + late
        d_halt = d_log_stop * sigmoid(-frame[halt]) - d_later * sigmoid(frame[halt])
        frame[at.d_halt] = if_less(step + 1, limits, d_halt, -late * sigmoid(frame[halt]))
        d_later += d_log_stop
    return loss


@kernel
def _guarded_logs(chances: Rows, scored: Rows, slots: int, floored: bool, epsilon: float) -> Lanes:
    """The sum of the scored slots' logs. Each chance is replaced by its log's slope."""
    logs = zeros(chances, 1)
    for slot in range(slots):
        chance, counts = chances[slot], scored[slot]
        if floored:
            guarded, sloped = if_less(chance, epsilon, epsilon, chance), if_less(epsilon, chance, counts, 0)
        else:
            # Rounding in a write can leave a chance a hair below zero, and epsilon may be smaller still.
            guarded, sloped = if_less(chance, 0, 0, chance) + epsilon, counts
        logs += counts * log(guarded)
        chances[slot] = sloped / guarded
    return logs


@inlined
def _expected(at: Record, work: Rows, steps: int, floored: bool, epsilon: float) -> Lanes:
    tape, means, slots = work + at.tape, work + at.spare, at.register_count + at.cells
    clear(means, slots)
    for step in range(steps):
        frame = tape + step * at.stride
        stop = exp(frame[at.stop])
        for slot in range(slots):
            means[slot] += stop * frame[at.right + slot]
    loss = -_guarded_logs(means, work + at.scored, slots, floored, epsilon)
    for step in range(steps):
        frame = tape + step * at.stride
        stop, d_log_stop = exp(frame[at.stop]), zeros(work, 1)
        for slot in range(slots):
            d_right = -stop * means[slot]
            d_log_stop += d_right * frame[at.right + slot]
            frame[at.right + slot] = d_right
        frame[at.d_halt] = d_log_stop
    return loss


@inlined
def _by_step(at: Record, work: Rows, steps: int, mixture: bool, floored: bool, epsilon: float) -> Lanes:
    """`paper` weighs each step's logs by pₜ, and `mixture` by pₜ given that every slot is right."""
    tape, slots = work + at.tape, at.register_count + at.cells
    loss = zeros(work, 1)
    largest = loss - math.inf
    for step in range(steps):
        frame = tape + step * at.stride
        log_all_right = _guarded_logs(frame + at.right, work + at.scored, slots, floored, epsilon)
        if mixture:
            joint = frame[at.d_halt] = frame[at.stop] + log_all_right
            largest = if_less(largest, joint, joint, largest)
        else:
            frame[at.d_halt] = -exp(frame[at.stop]) * log_all_right
            loss += frame[at.d_halt]
    mass = zeros(work, 1)
    if mixture:
        for step in range(steps):
            mass += exp(tape[step * at.stride + at.d_halt] - largest)
        loss = -(largest + log(mass))
    for step in range(steps):
        frame = tape + step * at.stride
        if mixture:
            d_logs = frame[at.d_halt] = -exp(frame[at.d_halt] - largest) / mass
        else:
            d_logs = -exp(frame[at.stop])
        for slot in range(slots):
            frame[at.right + slot] *= d_logs
    return loss
