"""Devices and settings, with none of the caller's JAX settings changed."""

import contextlib
import functools
import os
from collections.abc import Iterator
from typing import Any
from unittest import mock

import jax
import numpy as np
from jaxlib.xla_client import make_cpu_client

from nram_bench.compile_time import compiling
from nram_bench.errors import InputError

_PREALLOCATE = "XLA_PYTHON_CLIENT_PREALLOCATE"


@functools.cache
@compiling()
def find_device(name: str, threads: int) -> Any:
    _start_platforms()
    if name == "cpu":
        # A client sizes its pool of threads once, from this variable, so the caller's client cannot serve.
        with mock.patch.dict(os.environ, PJRT_NPROC=str(threads)):
            client: Any = make_cpu_client(asynchronous=False)
        return client.devices()[0]
    platform, _, index = name.partition(":")
    try:
        if platform in ("", "cpu") or not (index or "0").isdecimal():
            raise ValueError("a GPU is named cuda or cuda:N")
        return jax.devices(platform)[int(index or 0)]
    except (RuntimeError, IndexError, ValueError) as error:
        raise InputError(
            f"JAX cannot use device {name!r} ({str(error).split('. ')[0]}). "
            "Use cpu, or for an NVIDIA GPU run: pip install 'jax[cuda13]'"
        ) from error


def _start_platforms() -> None:
    """Start JAX, unless it has started, so that it takes a GPU's memory only as it needs it.

    By default each process takes three quarters, and a second worker fails. JAX reads the variable as it
    starts its platforms, all of them at once, even for a run on the CPU.
    """
    with (
        mock.patch.dict(os.environ, {_PREALLOCATE: os.environ.get(_PREALLOCATE) or "false"}),
        contextlib.suppress(RuntimeError),  # A platform that fails is reported where it is asked for.
    ):
        jax.devices()


@contextlib.contextmanager
def computing(dtype: np.dtype[Any]) -> Iterator[None]:
    """A GPU would otherwise round the factors of a float32 product to ten bits."""
    try:
        with (
            jax.enable_x64(dtype == np.float64),
            jax.default_matmul_precision("highest"),
            jax.numpy_rank_promotion("allow"),
            jax.numpy_dtype_promotion("standard"),
        ):
            yield
    except jax.errors.JaxRuntimeError as error:
        if "RESOURCE_EXHAUSTED" in str(error) or "out of memory" in str(error).lower():
            raise MemoryError(str(error).splitlines()[0]) from error
        raise
