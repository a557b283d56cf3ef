"""A gate is one function on integers. The machine reduces its result modulo M."""

from nram_bench import Array, Gate


def _square(value: Array) -> Array:
    return value * value


SQR = Gate("sqr", 1, _square, vectorised=True)
