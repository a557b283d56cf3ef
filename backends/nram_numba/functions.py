"""Elementary functions of lanes. NaN gives NaN in all of them."""

# mypy: allow-untyped-decorators
import math
from typing import Any

from numba import types
from numba.extending import overload

from nram_numba.compiling import inlined
from nram_numba.lanes import (
    HAS_AVX512,
    Lanes,
    biased_exponent,
    fraction,
    if_less,
    llvm_function,
    low_bits_as_exponent,
    scaled,
)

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
_ZERO_LOG = -88.0  # Its biased exponent is 0, which makes its power exactly 0.


def exp(x: Lanes) -> Lanes:
    """For x up to 88."""
    raise TypeError("Only kernels can call exp.")


def quick_exp(x: Lanes) -> Lanes:
    """For any x, though above 80 it may give exp(80). It is as far off as a rounding of x would make it."""
    raise TypeError("Only kernels can call quick_exp.")


def log(x: Lanes) -> Lanes:
    """For finite, normal x above 0."""
    raise TypeError("Only kernels can call log.")


# LLVM's own exp and log call the C library once per lane. That suits float64, which is for checking.
@overload(exp, jit_options={"forceinline": True}, strict=False)
def _choose_exp(x: Any) -> Any:
    return _polynomial_exp if x.dtype == types.float32 else lambda x: _exact_exp(x)


@overload(quick_exp, jit_options={"forceinline": True}, strict=False)
def _choose_quick_exp(x: Any) -> Any:
    if x.dtype != types.float32:
        return lambda x: exp(if_less(80, x, 80, x))
    return _scaled_exp if HAS_AVX512 else _bounded_exp


@overload(log, jit_options={"forceinline": True}, strict=False)
def _choose_log(x: Any) -> Any:
    return _polynomial_log if x.dtype == types.float32 else lambda x: _exact_log(x)


def _polynomial_exp(x: Lanes) -> Lanes:
    rounded = x * (1 / _LOG_2) + _ROUNDER
    exponent = rounded - _ROUNDER
    r = x - exponent * _LOG_2_HEAD - exponent * _LOG_2_TAIL
    return if_less(x, _LEAST_NORMAL_LOG, 0, _exp_near_zero(r) * low_bits_as_exponent(rounded))


@inlined
def _exp_near_zero(r: Lanes) -> Lanes:
    # The fifth-degree polynomial from 1 with the least relative error for |r| ≤ log 2 / 2, which is 10⁻⁷.
    return 1 + r * (0.99999971 + r * (0.4999915 + r * (0.16667636 + r * (0.04189793 + r * 0.0082903147))))


def _bounded_exp(x: Lanes) -> Lanes:
    x = if_less(80, x, 80, x)
    x = if_less(x, _ZERO_LOG, _ZERO_LOG, x)
    rounded = x * (1 / _LOG_2) + _ROUNDER
    r = x - (rounded - _ROUNDER) * _LOG_2
    return _exp_near_zero(r) * low_bits_as_exponent(rounded)


def _scaled_exp(x: Lanes) -> Lanes:
    exponent = x * (1 / _LOG_2)
    r = fraction(exponent)
    # The same kind of polynomial, for 2 to a power from 0 to 1.
    return scaled(
        1 + r * (0.69315131 + r * (0.24016445 + r * (0.055799913 + r * (0.0090170304 + r * 0.00186713)))),
        exponent,
    )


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
