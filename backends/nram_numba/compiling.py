"""How the kernels are compiled and cached."""

import functools
import hashlib
import warnings
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar

import numba

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Kernels allocate nothing and raise nothing, so they need neither reference counts nor checks on division.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_NO_CACHE = "Numba has no folder that it can write to, so every process compiles. Set NUMBA_CACHE_DIR to one."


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
    # With Numba's version too, so that two environments on one checkout do not evict each other's code.
    named.__qualname__ = f"{function.__name__}_{variant}_{_source_digest()}_{numba.__version__}"
    entry = numba.njit(named, nogil=True, **_OPTIONS)
    try:
        entry.enable_caching()
    except RuntimeError:
        warnings.warn(_NO_CACHE, stacklevel=1)
    entry.compile(signature)
    entry.disable_compile()
    return entry


@functools.cache
def _source_digest() -> str:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]
