"""Loading Theano or PyTensor, and the little that differs between them."""

import configparser
import functools
import importlib
import importlib.util
import itertools
import logging
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import filelock

from nram_bench.compile_time import compiling
from nram_bench.errors import InputError
from nram_bench.machine.arrays import Array
from nram_theano.ops import define_ops

Variable = Any
Function = Callable[..., list[Array]]

# Theano's search for a BLAS crashes on import. Products go through NumPy's in any case.
_FLAGS = {"theano": ["blas.ldflags="], "pytensor": []}
_held_locks: list[Any] = []


class Library:
    """One of the two libraries, with the operations that the graphs add to it."""

    def __init__(self, module: Any) -> None:
        self.module = module
        self.tensor = importlib.import_module(f"{module.__name__}.tensor")
        self._is_theano = module.__name__ == "theano"
        self.product, self._join, self._split = define_ops(module.__name__)

    def input(self, dtype: str, axes: int = 3) -> Variable:
        return self.tensor.TensorType(dtype, [False if self._is_theano else None] * axes)()

    def join(self, parts: Sequence[Variable], rows: Sequence[int]) -> Variable:
        return self._join(tuple((count, None) for count in rows))(*parts) if len(parts) > 1 else parts[0]

    def split(self, whole: Variable, parts: Sequence[tuple[int, int | None]]) -> list[Variable]:
        """Consecutive rows, each part with its first columns, or with None all of them."""
        return self._split(tuple(parts))(whole, return_list=True)

    @compiling()
    def compile(self, inputs: Sequence[Variable], outputs: Sequence[Variable]) -> Function:
        """The caller must pass arrays of exactly the inputs' dtypes and axes."""
        mode = self.module.compile.mode.Mode(linker="cvm", optimizer="merge").including("fusion")
        function = self.module.function(inputs, outputs, mode=mode, on_unused_input="ignore")
        function.trust_input = True
        return function


def require_installed(name: str) -> None:
    """The import itself waits for the first graph, so that only a process that compiles takes a folder."""
    if importlib.util.find_spec(name) is None:
        raise ModuleNotFoundError(f"No module named {name!r}", name=name)


@functools.cache
@compiling()
def load(name: str) -> Library:
    module = sys.modules.get(name) or _import(name)
    if not module.config.cxx:
        raise InputError(
            f"The {name} backend needs a C++ compiler, and found none. Install g++, or use numba or torch."
        )
    return Library(module)


def claim_folder(root: Path) -> Path:
    """The first compile folder that no living process holds. It is held until this process ends.

    Workers that share a folder queue on its lock, while a new folder for each would always be cold.
    """
    root.mkdir(parents=True, exist_ok=True)
    for slot in itertools.count():
        lock = filelock.FileLock(root / f"nram-bench-{slot}.lock", thread_local=False)
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            continue
        _held_locks.append(lock)
        break
    return root / f"nram-bench-{slot}"


def _file_names_folder(name: str) -> bool:
    """Whether the library's own settings file says where to compile."""
    paths = os.environ.get(f"{name.upper()}RC", f"~/.{name}rc")
    settings = configparser.RawConfigParser()
    try:
        settings.read(map(os.path.expanduser, paths.split(os.pathsep)))
    except (configparser.Error, UnicodeError) as error:
        raise InputError(
            f"{name} cannot read {paths} ({str(error).splitlines()[0]}). Mend or remove it."
        ) from error
    return any(settings.has_option("global", option) for option in ("compiledir", "base_compiledir"))


def _import(name: str) -> Any:
    """Both libraries read their settings once, from a variable in which the last word wins."""
    variable = f"{name.upper()}_FLAGS"
    given, silenced = os.environ.get(variable, ""), logging.root.manager.disable
    try:
        flags = list(_FLAGS[name])
        if "compiledir=" not in given and not _file_names_folder(name):
            folder = claim_folder(Path.home() / f".{name}")
            flags.append(f'base_compiledir="{folder}"')
        os.environ[variable] = ",".join([*flags, given])
        logging.disable(logging.WARNING)  # They warn of a missing BLAS or compiler, which we handle.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            return importlib.import_module(name)
    except OSError as error:
        raise InputError(
            f"The {name} backend cannot use its compile folder ({error}). Set {variable}=base_compiledir=DIR."
        ) from error
    except (ImportError, AttributeError) as error:
        raise InputError(
            f"{name} failed to import ({str(error).splitlines()[0]}). "
            f"Install nram-bench's {name!r} extra in a new environment."
        ) from error
    finally:
        logging.disable(silenced)
        os.environ.pop(variable, None)  # Or child processes would inherit this one's folder.
        if given:
            os.environ[variable] = given
