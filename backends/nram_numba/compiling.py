"""How the kernels are compiled and cached."""

import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar

import numba

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Kernels allocate nothing and raise nothing, so they need neither reference counts nor checks on division.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: _Function) -> _Function:
    """Compile a function that only other kernels call."""
    return numba.njit(function, no_cpython_wrapper=True, **_OPTIONS)


def inlined(function: _Function) -> _Function:
    """A kernel that is too small to be worth a call."""
    return numba.njit(function, no_cpython_wrapper=True, forceinline=True, **_OPTIONS)


def compile_entry(function: Any, variant: str, signature: tuple[Any, ...]) -> Callable[..., Any]:
    """Compile a function that Python calls, or load it from Numba's cache. It releases the GIL.

    Numba checks only the function's own file, and would go on running old code after an edit to a kernel
    that it calls. So the cached function is named after all of the package's sources.
    """
    named = FunctionType(function.__code__, function.__globals__)
    named.__qualname__ = f"{function.__name__}_{variant}_{_source_digest()}"
    return numba.njit(signature, cache=True, nogil=True, **_OPTIONS)(named)


@functools.cache
def _source_digest() -> str:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]
