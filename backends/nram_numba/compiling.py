"""How Numba code is compiled and cached. No state of the cache can fail a run or change its result."""

# mypy: allow-subclassing-any
import contextlib
import functools
import hashlib
import pickle
import warnings
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar

import numba
from numba.core import caching, serialize

from nram_bench import limits
from nram_bench.compile_time import compiling
from nram_bench.errors import SetupError

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Kernels allocate nothing and raise nothing, so they need neither reference counts nor checks on division.
KERNEL_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_NO_CACHE = (
    "Numba cannot write its cache, so every process compiles. Set NUMBA_CACHE_DIR to a folder with room."
)


def kernel(function: _Function) -> _Function:
    """Compile a function that only other kernels call."""
    return numba.njit(function, no_cpython_wrapper=True, **KERNEL_OPTIONS)


def inlined(function: _Function) -> _Function:
    """A kernel that is too small to be worth a call."""
    return numba.njit(function, no_cpython_wrapper=True, forceinline=True, **KERNEL_OPTIONS)


def require_jit() -> None:
    if numba.config.DISABLE_JIT:
        raise SetupError("Numba's compiler is turned off, and this code needs it. Unset NUMBA_DISABLE_JIT.")


def compile_cached(function: Any, signature: Any = None, variant: str = "", **options: Any) -> Any:
    """`numba.njit` with a cache, for a function that Python calls. It releases the GIL.

    With a signature it is compiled now, and for that alone. Each `variant` has a cache file of its own.

    Numba checks only the function's own file, and would go on running old code after an edit to a kernel
    that it calls. So the cached function is named after every source file in its folder and in this one.
    """
    require_jit()
    named = FunctionType(function.__code__, function.__globals__)
    digest = _source_digest(Path(function.__code__.co_filename).parent)
    # With Numba's version too, so that two environments on one checkout do not evict each other's code.
    named.__qualname__ = f"{function.__name__}_{variant}_{digest}_{numba.__version__}"
    entry = numba.njit(named, nogil=True, **options)
    try:
        entry._cache = _ForgivingCache(named)
    except RuntimeError:  # No folder can be written to.
        warnings.warn(_NO_CACHE, stacklevel=1)
    if signature is not None:
        with compiling():
            entry.compile(signature)
        entry.disable_compile()
    return entry


@functools.cache
def _source_digest(folder: Path) -> str:
    # The limits set the layout of the plans that the kernels read.
    sources = sorted({*folder.glob("*.py"), *Path(__file__).parent.glob("*.py"), Path(limits.__file__)})
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]


class _Checksummed(caching.CompileResultCacheImpl):
    """Damaged machine code would still unpickle, and then crash or compute something else."""

    def reduce(self, result: Any) -> tuple[bytes, bytes]:
        stored = serialize.dumps(super().reduce(result))
        return hashlib.sha256(stored).digest(), stored

    def rebuild(self, context: Any, payload: tuple[bytes, bytes]) -> Any:
        checksum, stored = payload
        if checksum != hashlib.sha256(stored).digest():
            raise ValueError("The cached code is damaged.")
        return super().rebuild(context, pickle.loads(stored))


class _ForgivingCache(caching.FunctionCache):
    """What cannot be read is compiled again, and what cannot be written is only kept in memory."""

    _impl_class = _Checksummed

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # Unpickling a damaged file can raise anything.
            with contextlib.suppress(OSError):
                self.flush()  # Saving reads the index first.
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        try:
            super().save_overload(signature, result)
        except Exception:  # A full or read-only folder, or a damaged index in one.
            warnings.warn(_NO_CACHE, stacklevel=1)
