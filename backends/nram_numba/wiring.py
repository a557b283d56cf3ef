"""The mixtures: each wire's average of the sources that it reaches, and the gradients of that.

Wires, and on the way back sources, go in bands. A band's first member does for all of them what can be done
by then, in one product, and each of the others adds what has come since.
"""

from nram_numba.algebra import combine, product
from nram_numba.compiling import inlined
from nram_numba.lanes import BAND, BLOCK
from nram_numba.plan import Record
from nram_numba.rows import Rows


@inlined
def mix(plan: Record, frame: Rows, start: int, stop: int) -> None:
    """The averages of the wires from `start` to `stop`. Narrow sources reach only a first block."""
    at = plan.at
    width, sources = at.width, frame + at.sources
    for index in range(start, stop):
        wire, head = plan.wires[index], plan.wires[index - index % BAND]
        out, weights = frame + (at.wires + index * width), frame + (at.mixing + index * at.source_count)
        if index % BAND == 0:
            for v, columns, first in ((0, BLOCK, wire.first), (BLOCK, width - BLOCK, at.narrow_count)):
                left, right = (weights + first, at.source_count, 1), (sources + (first * width + v), width, 1)
                product(out + v, width, columns, left, right, wire.end - first, False)
            continue
        for columns, first, end in ((BLOCK, wire.first, head.first), (width, head.end, wire.end)):
            if first < end:
                combine(
                    out, columns, (weights + first, 1), (sources + first * width, width), end - first, True
                )


@inlined
def source_backward(at: Record, work: Rows, frame: Rows, place: int, first_wire: int, banded: int) -> int:
    """A source's gradient, from the wires that reach it. The wide sources must come last to first.

    `banded` is the first wire that the present band's product took in, and it is returned.
    """
    width, stride, wide = at.width, at.source_count, place - at.narrow_count
    d_wires, count = work + (at.d_wires + first_wire * width), at.wire_count - first_wire
    out, weights = work + (at.d_sources + place * width), frame + (at.mixing + first_wire * stride + place)
    if wide < 0:
        combine(out, BLOCK, (weights, stride), (d_wires, width), count, False)
    elif wide % BAND == BAND - 1 or place == stride - 1:
        back = -(wide % BAND)
        left, right = (weights + back, 1, stride), (d_wires, width, 1)
        product(out + back * width, width, width, left, right, count, False)
        return first_wire
    elif first_wire < banded:
        combine(out, width, (weights, stride), (d_wires, width), banded - first_wire, True)
    return banded


@inlined
def weights_backward(plan: Record, work: Rows, frame: Rows, index: int) -> None:
    """Fill `d_mixing` for the band of wires from `index` on."""
    at = plan.at
    last, d_wires = plan.wires[min(index + BAND, at.wire_count) - 1], work + (at.d_wires + index * at.width)
    # The narrow sources come first, since their last block may spill over.
    for first, end, values in ((last.first, at.narrow_count, BLOCK), (at.narrow_count, last.end, at.modulus)):
        left, right = (d_wires, at.width, 1), (frame + (at.sources + first * at.width), 1, at.width)
        out = work + (at.d_mixing + first)
        product(out, at.source_count + BLOCK, end - first, left, right, values, False)
