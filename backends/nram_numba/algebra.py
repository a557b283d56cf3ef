"""The few loops over rows that everything else is built from."""

from nram_numba.compiling import inlined
from nram_numba.lanes import BLOCK, Lanes, Rows, repeated, shifted, stack, total, zeros

_TALL = 8  # Enough independent sums to hide a multiply-add's latency on two units.


@inlined
def clear(rows: Rows, count: int) -> None:
    for i in range(count):
        rows[i] = 0


@inlined
def copy(target: Rows, source: Rows, count: int) -> None:
    for i in range(count):
        target[i] = source[i]


@inlined
def combine(out: Rows, width: int, weights: Rows, terms: Rows, stride: int, count: int) -> None:
    """out[v] = Σₖ weights[k] · terms[k·stride + v], for v below `width`, which is whole blocks."""
    for v in range(0, width, BLOCK):
        sums = zeros(out, BLOCK)
        for k in range(count):
            sums += weights[k] * stack(terms + (k * stride + v), BLOCK)
        out[v] = sums


@inlined
def multiply(
    out: Rows,
    outputs: int,
    matrix: Rows,
    output_stride: int,
    input_stride: int,
    rows: Rows,
    inputs: int,
    add: bool,
) -> None:
    """out[j] = Σᵢ matrix[j·output_stride + i·input_stride] · rows[i], for a matrix of single numbers."""
    whole = outputs - outputs % _TALL
    for j in range(0, whole, _TALL):
        sums = stack(out + j, _TALL) if add else zeros(out, _TALL)
        for i in range(inputs):
            sums += (
                repeated(shifted(matrix, j * output_stride + i * input_stride), output_stride, _TALL)
                * rows[i]
            )
        out[j] = sums
    for j in range(whole, outputs):
        single = out[j] if add else zeros(out, 1)
        for i in range(inputs):
            single += matrix[0, j * output_stride + i * input_stride] * rows[i]
        out[j] = single


@inlined
def dot(a: Rows, b: Rows, width: int) -> Lanes:
    sums = zeros(a, BLOCK)
    for v in range(0, width, BLOCK):
        sums += stack(a + v, BLOCK) * stack(b + v, BLOCK)
    return total(0, sums)
