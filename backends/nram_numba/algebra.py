"""The few loops over rows that everything else is built from."""

from nram_numba.compiling import inlined, kernel
from nram_numba.lanes import BLOCK, TILE, Lanes, fold, zeros
from nram_numba.rows import Rows, add_outer, put_tile, stack, tile

TALL = 2 * BLOCK  # Enough independent sums to hide a multiply-add's latency on two units.

Matrix = tuple[Rows, int, int]  # Its first entry, and the strides down and across it.


@inlined
def clear(rows: Rows, count: int) -> None:
    for i in range(count):
        rows[i] = 0


@inlined
def copy(target: Rows, source: Rows, count: int) -> None:
    for i in range(count):
        target[i] = source[i]


@inlined
def add_up(rows: Rows, width: int) -> Lanes:
    sums = zeros(rows, BLOCK)
    for v in range(0, width, BLOCK):
        sums += stack(rows + v, BLOCK)
    return fold(sums, 1)


@kernel
def combine(
    out: Rows, width: int, weights: tuple[Rows, int], terms: tuple[Rows, int], count: int, add: bool
) -> None:
    """out[v] = Σₖ weights[k] · terms[k, v], for v in whole blocks. Both come with their stride in k."""
    for v in range(0, width - BLOCK, TALL):
        tall = stack(out + v, TALL) if add else zeros(out, TALL)
        for k in range(count):
            tall += weights[0][k * weights[1]] * stack(terms[0] + (k * terms[1] + v), TALL)
        out[v] = tall
    if width % TALL:
        v = width - BLOCK
        last = stack(out + v, BLOCK) if add else zeros(out, BLOCK)
        for k in range(count):
            last += weights[0][k * weights[1]] * stack(terms[0] + (k * terms[1] + v), BLOCK)
        out[v] = last


@kernel
def product(out: Rows, stride: int, columns: int, left: Matrix, right: Matrix, count: int, add: bool) -> None:
    """out[i·stride + j] = Σₖ left[i, k] · right[k, j], for i below BAND and j in whole blocks.

    It loads half as much for each multiply-add as `combine`, and the caches are what limits both.
    """
    for j in range(0, columns, BLOCK):
        sums = tile(out + j, stride, 1) if add else zeros(out, TILE)
        a, b = left[0], right[0] + j * right[2]
        for _ in range(count):
            sums = add_outer(sums, a, left[1], b, right[2])
            a, b = a + left[2], b + right[1]
        put_tile(out + j, stride, sums)
