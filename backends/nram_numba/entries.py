"""The compiled functions that Python calls. Each flushes denormals while it runs.

A call works on every so many parts of a batch, from a given one on, so that threads can split the batch.

A long tape overflows the cache. So the controller and the softmax prefetch the frame that is needed next, a
few rows in each turn of their loops, from the row `ahead` on. The other loops have no loads to spare for it.
"""

import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types

from nram_bench.machine.arrays import Array
from nram_bench.machine.batch import UNSCORED
from nram_numba.algebra import clear, copy
from nram_numba.circuit import circuit_backward, circuit_forward, slot_offset
from nram_numba.compiling import KERNEL_OPTIONS, compile_cached, inlined, kernel
from nram_numba.controller import controller_backward, controller_forward, export_gradient, import_weights
from nram_numba.functions import sigmoid
from nram_numba.gates import apply_gate
from nram_numba.lanes import (
    LANES,
    SHARE,
    Lanes,
    any_nonzero,
    flush_denormals,
    if_less,
    restore_denormals,
    zeros,
)
from nram_numba.losses import loss_and_gradient
from nram_numba.plan import PACKED, Record
from nram_numba.rows import Rows, as_integers, record_reader, rows_of, shifted
from nram_numba.softmax import entropy_and_gradient, softmaxes, softmaxes_backward

GATE, STEP, STEP_AND_GRADIENT = range(3)

_as_plan = record_reader(PACKED)


@inlined
def _column(at: Record, start: Array, slot: int) -> int:
    """A slot's column in a batch, or −1 for a register that the examples do not fill."""
    filled = start.shape[1] - at.cells
    if slot < at.register_count:
        return slot if slot < filled else -1
    return slot - at.register_count + filled


@kernel
def _load_group(at: Record, work: Rows, start: Array, limits: Array, first: int) -> int:
    """Set up the first frame, and return the longest limit. Spare lanes start as the last example does."""
    frame, longest = work + at.tape, 0
    work[at.zero], work[at.limits] = 0, 1
    clear(work + at.carry, at.carry_size)
    for slot in range(at.register_count + at.cells):
        values, column = frame + slot_offset(at, slot), _column(at, start, slot)
        clear(values, at.width)
        for lane in range(LANES):
            values[start[min(first + lane, len(start) - 1), column] if column >= 0 else 0, lane] = 1
    for lane in range(min(LANES, len(start) - first)):
        limit = work[at.limits, lane] = limits[first + lane]
        longest = max(longest, limit)
    return longest


@kernel
def _load_objective(at: Record, work: Rows, expected: Array, first: int) -> int:
    """Mark the scored slots, and list the slot, right value and lane of each. Returns the list's length.

    A spare lane has one step, nothing scored and is not `present`, so its gradient is 0.
    """
    answers, count, examples = as_integers(work + at.answers), 0, min(LANES, len(expected) - first)
    work[at.present] = 0
    for lane in range(examples):
        work[at.present, lane] = 1
    for slot in range(at.register_count + at.cells):
        work[at.scored + slot], column = 0, _column(at, expected, slot)
        for lane in range(examples if column >= 0 else 0):
            value = expected[first + lane, column]
            if value != UNSCORED:
                work[at.scored + slot, lane] = 1
                answers[0, count], answers[0, count + 1], answers[0, count + 2] = slot, value, lane
                count += 3
    return count


@kernel
def _step_backward(plan: Record, work: Rows, frame: Rows, clip: float, with_entropy: bool) -> None:
    """Take `d_slots` back through the circuit, and leave the wiring's gradient in `outputs`."""
    at = plan.at
    circuit_backward(plan, work, frame, clip)
    softmaxes_backward(plan, work, frame, with_entropy)
    copy(work + at.d_slots, work + (at.d_sources + at.narrow_count * at.width), at.register_count * at.width)


@kernel
def _run_forward(
    plan: Record, work: Rows, steps: int, answer_count: int, noise: Array, first: int, bonus: float
) -> Lanes:
    """Fill the tape of the group that starts at example `first`, and return its entropy bonuses."""
    at = plan.at
    answers = as_integers(work + at.answers)
    bonuses = zeros(work, 1)
    for step in range(steps):
        frame = work + (at.tape + step * at.stride)
        ahead = controller_forward(plan, work, frame, frame + at.stride)
        frame[at.halt] = work[at.outputs + at.logit_count - 1]
        draws = (work + at.zero, 0)
        if len(noise):
            per_step, per_logit = noise.strides[0] // noise.itemsize, noise.strides[1] // noise.itemsize
            draws = (shifted(rows_of(noise), step * per_step + first), per_logit)
        softmaxes(plan, work, frame, draws, ahead)
        if bonus != 0:
            factor = if_less(step, work[at.limits], -bonus * work[at.present], 0)
            bonuses += entropy_and_gradient(plan, work, frame, factor)
        circuit_forward(plan, work, frame)
        clear(frame + at.right, at.register_count + at.cells)
        for i in range(0, answer_count, 3):
            slot, value, lane = answers[0, i], answers[0, i + 1], answers[0, i + 2]
            frame[at.right + slot, lane] = frame[at.stride + slot_offset(at, slot) + value, lane]
    return bonuses


@kernel
def _run_backward(
    plan: Record, work: Rows, steps: int, answer_count: int, clip: float, with_entropy: bool
) -> None:
    """Go back over the tape, and add the group's gradient to `d_weights`."""
    at = plan.at
    answers = as_integers(work + at.answers)
    clear(work + at.d_slots, (at.register_count + at.cells) * at.width)
    clear(work + at.d_carry, at.carry_size)
    for step in range(steps - 1, -1, -1):
        frame = work + (at.tape + step * at.stride)
        for i in range(0, answer_count, 3):
            slot, value, lane = answers[0, i], answers[0, i + 1], answers[0, i + 2]
            work[at.d_slots + slot * at.width + value, lane] += frame[at.right + slot, lane]
        _step_backward(plan, work, frame, clip, with_entropy)
        work[at.outputs + at.logit_count - 1] = frame[at.d_halt]
        controller_backward(plan, work, frame)


def gradient(
    workspace: Array,
    first_share: int,
    share_stride: int,
    packed: Array,
    flat_weights: Array,
    start: Array,
    limits: Array,
    expected: Array,
    noise: Array,
    loss_kind: int,
    floored: bool,
    epsilon: float,
    overrun_cost: float,
    clip: float,
    entropy_bonus: float,
    losses: Array,
    gradients: Array,
) -> None:
    """Fill in each example's loss, and each share's part of the batch's mean gradient."""
    flags, plan = flush_denormals(), _as_plan(packed)
    at, work, with_entropy = plan.at, rows_of(workspace), entropy_bonus != 0
    import_weights(plan, work, rows_of(flat_weights))
    for share in range(first_share, len(gradients), share_stride):
        clear(work + at.d_weights, at.weight_rows)
        for first in range(share * SHARE, min(len(start), (share + 1) * SHARE), LANES):
            steps = _load_group(at, work, start, limits, first)
            answer_count = _load_objective(at, work, expected, first)
            bonuses = _run_forward(plan, work, steps, answer_count, noise, first, entropy_bonus)
            cost = overrun_cost * work[at.present]
            loss = loss_and_gradient(at, work, steps, loss_kind, floored, epsilon, cost)
            rows_of(losses)[first // LANES] = bonuses + loss
            _run_backward(plan, work, steps, answer_count, clip, with_entropy)
        export_gradient(plan, work, rows_of(gradients[share]), 1 / len(start))
    restore_denormals(flags)


def output(
    workspace: Array,
    first_group: int,
    group_stride: int,
    packed: Array,
    flat_weights: Array,
    start: Array,
    limits: Array,
    halt: bool,
    outputs: Array,
) -> None:
    """Fill in the fuzzy output: example × slot × value. The plan has no tape."""
    flags, plan = flush_denormals(), _as_plan(packed)
    at, work = plan.at, rows_of(workspace)
    import_weights(plan, work, rows_of(flat_weights))
    frame, mean, slots, width = work + at.tape, work + at.mean, at.register_count + at.cells, at.width
    for first in range(first_group * LANES, len(start), group_stride * LANES):
        steps = _load_group(at, work, start, limits, first)
        clear(mean, slots * width)
        running = zeros(work, 1) + 1
        for step in range(steps):
            controller_forward(plan, work, frame, frame)
            softmaxes(plan, work, frame, (work + at.zero, 0), frame)
            circuit_forward(plan, work, frame)
            willing = sigmoid(work[at.outputs + at.logit_count - 1]) * int(halt)
            stop = running * if_less(step + 1, work[at.limits], willing, 1)
            running -= stop
            for slot in range(slots):
                values, sums = frame + slot_offset(at, slot), mean + slot * width
                for v in range(width):
                    sums[v] += stop * values[v]
            if not any_nonzero(running):
                break
        for slot in range(slots):
            for lane in range(min(LANES, len(start) - first)):
                for v in range(at.modulus):
                    outputs[first + lane, slot, v] = mean[slot * width + v, lane]
    restore_denormals(flags)


def piece(packed: Array, workspaces: Array, job: int, clip: float) -> None:
    """The plan's first gate, or one circuit step, on workspaces that Python filled: one for each group."""
    flags, plan = flush_denormals(), _as_plan(packed)
    at = plan.at
    for group in range(len(workspaces)):
        work = rows_of(workspaces[group])
        frame = work + at.tape
        if job == GATE:
            apply_gate(at, plan.gates[0], plan.tables, work, frame)
        else:
            work[at.zero] = 0
            softmaxes(plan, work, frame, (work + at.zero, 0), frame)
            circuit_forward(plan, work, frame)
        if job == STEP_AND_GRADIENT:
            _step_backward(plan, work, frame, clip, False)
    restore_denormals(flags)


@functools.cache
def compiled(function: Any, dtype: np.dtype[Any]) -> Callable[..., None]:
    """One of the functions above, for one dtype. Its signature is fixed, so nothing compiles it again."""
    real = numba.from_dtype(dtype)

    def given(element: Any, axes: int) -> Any:
        return types.Array(element, axes, "C", readonly=True)

    plan = given(types.int64, 1)
    examples = (given(types.int64, 2), given(types.int64, 1))
    job = (real[:, ::1], types.int64, types.int64, plan, given(real, 1), *examples)
    loss = (types.int64, types.boolean, types.float64, types.float64)
    noise = types.Array(real, 3, "A", readonly=True)
    objective = (given(types.int64, 2), noise, *loss, types.float64, types.float64)
    signatures = {
        gradient: (*job, *objective, real[::1], real[:, ::1]),
        output: (*job, types.boolean, real[:, :, ::1]),
        piece: (plan, real[:, :, ::1], types.int64, types.float64),
    }
    return compile_cached(function, signatures[function], dtype.name, **KERNEL_OPTIONS)
