"""Elementary functions of lanes. NaN gives NaN in all of them."""

# mypy: allow-untyped-decorators
import math
from typing import Any

from numba import types
from numba.extending import overload

from nram_numba.compiling import inlined
from nram_numba.lanes import Lanes, biased_exponent, if_less, llvm_function, low_bits_as_exponent

_absolute = llvm_function("fabs")
_exact_exp = llvm_function("exp")
_exact_log = llvm_function("log")

_LOG_2 = math.log(2)
# log 2 in two parts, the first so short that its product with any exponent is exact.
_LOG_2_HEAD = 355 / 512
_LOG_2_TAIL = _LOG_2 - _LOG_2_HEAD
# Adding this to a float32 rounds it to an integer, and leaves that integer plus 127 in the lowest bits.
_ROUNDER = 1.5 * 2**23 + 127
_LEAST_NORMAL_LOG = -87.0


def exp(x: Lanes) -> Lanes:
    """For x up to 88."""
    raise TypeError("Only kernels can call exp.")


def log(x: Lanes) -> Lanes:
    """For finite, normal x above 0."""
    raise TypeError("Only kernels can call log.")


# LLVM's own exp and log call the C library once per lane. That suits float64, which is for checking.
@overload(exp, jit_options={"forceinline": True}, strict=False)
def _choose_exp(x: Any) -> Any:
    return _polynomial_exp if x.dtype == types.float32 else lambda x: _exact_exp(x)


@overload(log, jit_options={"forceinline": True}, strict=False)
def _choose_log(x: Any) -> Any:
    return _polynomial_log if x.dtype == types.float32 else lambda x: _exact_log(x)


def _polynomial_exp(x: Lanes) -> Lanes:
    rounded = x * (1 / _LOG_2) + _ROUNDER
    exponent = rounded - _ROUNDER
    r = x - exponent * _LOG_2_HEAD - exponent * _LOG_2_TAIL
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720))))))
    return if_less(x, _LEAST_NORMAL_LOG, 0, series * low_bits_as_exponent(rounded))


def _polynomial_log(x: Lanes) -> Lanes:
    exponent = biased_exponent(x * math.sqrt(2)) - 127
    near_one = x * low_bits_as_exponent(_ROUNDER - exponent)
    s = (near_one - 1) / (near_one + 1)
    z = s * s
    return exponent * _LOG_2 + s * (2 + z * (2 / 3 + z * (2 / 5 + z * (2 / 7 + z * (2 / 9)))))


@inlined
def sigmoid(x: Lanes) -> Lanes:
    small = exp(-_absolute(x))
    return if_less(x, 0, small, 1) / (1 + small)


@inlined
def log_sigmoid(x: Lanes) -> Lanes:
    return if_less(0, x, 0, x) - log(1 + exp(-_absolute(x)))


@inlined
def tanh(x: Lanes) -> Lanes:
    small = exp(-2 * _absolute(x))
    return if_less(x, 0, small - 1, 1 - small) / (1 + small)
