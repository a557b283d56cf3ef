"""A gate is one function on integers. The machine reduces its result modulo M."""

import operator

from nram_bench import Gate

MUL = Gate("mul", 2, operator.mul, vectorised=True)
