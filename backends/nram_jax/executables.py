"""Compiled functions, kept in memory and on disk. No state of the cache can fail a run or change its result.

JAX's own cache is a setting of the whole process, and it still traces every function before it looks.
"""

import contextlib
import functools
import gzip
import hashlib
import os
import pickle
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jaxlib.version
import numpy as np
from jax.experimental.serialize_executable import deserialize_and_load, serialize
from jaxlib.xla_client import get_topology_for_devices

from nram_bench.compile_time import compiling
from nram_bench.machine import layout

_CPU_OPTIONS = {
    "xla_cpu_prefer_vector_width": 512,
    # The library that XLA hands its sums to is several times slower on these than XLA's own loops.
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
    # Together these halve the time to compile.
    "xla_cpu_use_fusion_emitters": False,
    "xla_llvm_disable_expensive_passes": True,
}
_MOST_IN_MEMORY = 32


class Executables:
    """The compiled functions of one device. XLA builds the number of threads into a CPU's."""

    def __init__(self, device: Any, threads: int) -> None:
        self._device, self._threads = device, threads
        self._in_memory: dict[Any, Callable[..., Any]] = {}

    def call(self, function: Callable[..., Any], design: object, *arguments: Any) -> Any:
        """`function(design, *arguments)`. The repr of `design` must say all that the code depends on."""
        leaves = jax.tree.leaves(arguments)
        shapes = tuple((leaf.shape, leaf.dtype) if hasattr(leaf, "shape") else type(leaf) for leaf in leaves)
        key = function.__name__, repr(design), shapes
        found = self._in_memory.pop(key, None) or self._find(key, function, design, arguments)
        self._in_memory[key] = found
        if len(self._in_memory) > _MOST_IN_MEMORY:
            del self._in_memory[next(iter(self._in_memory))]
        return found(*arguments)

    @compiling()
    def _find(self, key: Any, function: Callable[..., Any], design: object, arguments: Any) -> Any:
        path = _folder() / hashlib.sha256(repr((key, self._surroundings)).encode()).hexdigest()
        with contextlib.suppress(Exception):  # gzip's checksum finds a damaged file.
            stored = pickle.loads(gzip.decompress(path.read_bytes()))
            return deserialize_and_load(*stored, self._device.client, [self._device])  # type: ignore[call-arg]
        jitted = jax.jit(functools.partial(function, design), compiler_options=self._options)
        compiled = jitted.lower(*arguments).compile()
        with contextlib.suppress(Exception):  # A full or read-only folder, or a device that cannot save.
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            unfinished = path.with_name(uuid.uuid4().hex)
            unfinished.write_bytes(gzip.compress(pickle.dumps(serialize(compiled)), compresslevel=1))
            unfinished.replace(path)
        return compiled

    @functools.cached_property
    def _surroundings(self) -> tuple[Any, ...]:
        """A CPU's topology includes its instruction sets."""
        sources = (path for file in (__file__, layout.__file__) for path in Path(file).parent.glob("*.py"))
        digest = hashlib.sha256(b"".join(map(Path.read_bytes, sorted(sources)))).hexdigest()
        hardware = get_topology_for_devices([self._device]).fingerprint(), self._device.id, self._threads
        versions = jax.__version__, jaxlib.version.__version__, self._device.client.platform_version
        return digest, hardware, versions, os.environ.get("XLA_FLAGS")

    @functools.cached_property
    def _options(self) -> dict[str, Any]:
        """Those that this release of XLA knows. It renames and retires them without notice."""
        if self._device.platform != "cpu":
            return {}
        known = {}
        for option, value in _CPU_OPTIONS.items():
            with contextlib.suppress(jax.errors.JaxRuntimeError), jax.default_device(self._device):
                jax.jit(lambda x: x, compiler_options={option: value})(np.float32(0))
                known[option] = value
        return known


def _folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "nram-bench", "jax")
