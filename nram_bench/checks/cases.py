"""What a check is made of: named cases that yield comparisons, and the result of running them."""

import math
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from threadpoolctl import threadpool_limits

from nram_bench.errors import one_line
from nram_bench.machine import Array, State

# For scoring and learning, on which the reference backend would take minutes.
FAST_BACKEND = "numba"
# A stage is a gate, the controller, the register update or one optimizer update. Its sums have up to a few
# hundred terms that round independently, which gives about 16 epsilons, and its softmax gets as many again.
# Stages round independently too, so errors grow with the root of their number.
_EPSILONS_PER_STAGE = 32


class CheckError(Exception):
    """A promise that is not a number was broken."""


class Comparison(NamedTuple):
    """The error is the largest difference, as a share of `scale`."""

    tensor: str
    got: ArrayLike
    wanted: ArrayLike
    tolerance: float = 0.0
    scale: float | None = None  # By default the largest wanted magnitude, and at least 1.

    def measure(self) -> tuple[float, str | None]:
        """The error, and where it is if it is too large."""
        got, wanted = np.asarray(self.got, dtype=np.float64), np.asarray(self.wanted, dtype=np.float64)
        if got.shape != wanted.shape:
            return math.inf, f"{self.tensor} has shape {got.shape}, but needs {wanted.shape}."
        errors = np.abs(got - wanted)
        error = float(errors.max(initial=0) / (self.scale or np.abs(wanted).max(initial=1)))
        if error <= self.tolerance:
            return error, None
        place = np.unravel_index(errors.argmax(), errors.shape)
        where = f" at {[int(index) for index in place]}" if place else ""
        failure = f"{self.tensor}{where} is {float(got[place])!r}, but should be {float(wanted[place])!r}."
        return math.inf if math.isnan(error) else error, failure


Findings = Iterator[Comparison | str]
"""A text is a remark, which is reported but fails nothing."""


class Case(NamedTuple):
    name: str  # A path below its check's name, such as "sub/soft-m5".
    run: Callable[[], Findings | None]
    needs: frozenset[str] = frozenset()  # Features and other traits of a backend.


@dataclass
class Result:
    """One check of one subject. With no `cases`, the check does not apply to it."""

    subject: str
    check: str
    dtype: str | None = None
    cases: int = 0
    error: float = 0.0  # Of the failure, or else of the comparison that came nearest to its tolerance.
    tolerance: float = 0.0
    failure: str | None = None
    failed_case: str | None = None  # Give it as `case` to replay the failure.
    remark: str | None = None

    def __str__(self) -> str:
        subject = " ".join(filter(None, (self.subject, self.dtype)))
        return f"{subject}, {self.failed_case or self.check}: {self.failure or f'{self.cases} cases passed.'}"

    def _take_in(self, finding: Comparison | str) -> str | None:
        """Returns the failure, if this is one."""
        if isinstance(finding, str):
            self.remark = finding
            return None
        error, failure = finding.measure()
        if failure or (finding.tolerance and error * self.tolerance >= self.error * finding.tolerance):
            self.error, self.tolerance = error, finding.tolerance
        return failure


def run_cases(result: Result, cases: Iterable[Case]) -> Result:
    """Fill in `result`, and stop at the first difference."""
    # The matrices are too small to share out, and what is not finite fails its comparison.
    with threadpool_limits(1), np.errstate(all="ignore"):
        for case in cases:
            result.cases += 1
            try:
                result.failure = next(filter(None, map(result._take_in, case.run() or ())), None)
            except Exception as error:
                result.failure = str(error) if isinstance(error, CheckError) else one_line(error)
                result.error = result.tolerance = 0.0
            if result.failure:
                result.failed_case = f"{result.check}/{case.name}"
                break
    return result


def rounding(dtype: DTypeLike, stages: int = 1) -> float:
    """A tolerance. Each stage rounds independently, so the errors add up as a random walk does."""
    return _EPSILONS_PER_STAGE * float(np.spacing(np.ones((), dtype))) * math.sqrt(stages)


def compare_states(when: str, got: State, wanted: State, tolerance: float) -> Findings:
    for name, got_part, wanted_part in zip(State._fields, got, wanted, strict=True):
        yield Comparison(f"{when}, {name}", got_part, wanted_part, tolerance)


def call_on_copies(function: Callable[..., Any], dtype: np.dtype[Any], *arrays: Array) -> Any:
    """Call with the arrays in `dtype`, and fail if the function changes them."""
    copies = [array.astype(dtype) for array in arrays]
    result = function(*copies)
    for position, (copy, array) in enumerate(zip(copies, arrays, strict=True), start=1):
        if not np.array_equal(copy, array.astype(dtype), equal_nan=True):
            raise CheckError(f"Array {position} of those passed in was changed in place.")
    return result


def seeded(name: str) -> np.random.RandomState:
    """A case's numbers depend on its name alone, so it can be replayed by itself."""
    return np.random.RandomState(zlib.crc32(name.encode()))
