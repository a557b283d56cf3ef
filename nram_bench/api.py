"""The small public functions that have no larger home."""

from os import PathLike
from pathlib import Path
from typing import Any

from nram_bench.backend import Backend
from nram_bench.machine import Gate, Model
from nram_bench.machine.model_file import model_to_bytes
from nram_bench.registry import Registry
from nram_bench.task import Task


def get_backend(name: str = "numba", **options: Any) -> Backend:
    """An installed backend. The options are `dtype`, `device`, `mode` and `threads`.

    >>> nb.get_backend("numba", dtype="float64").dtype.name
    'float64'
    """
    return Registry().backend(name, **options)


def get_task(name: str) -> Task:
    """An installed task, "file.py:Class", or anything that `load_task` takes.

    >>> task = nb.get_task("reverse")
    >>> batch = task.batch(np.random.RandomState(0), size=3, count=1, memory_size=task.cells(3))
    >>> batch.start.tolist(), batch.expected.tolist()
    ([[4, 5, 6, 1, 0, 0, 0, 0]], [[-1, -1, -1, -1, 1, 6, 5, -1]])
    """
    return Registry().task(name)


def get_gate(name: str) -> Gate:
    """An installed gate. docs/machine.md lists the built-in ones.

    >>> nb.get_gate("write").arity
    2
    """
    return Registry().gate(name)


def load_model(path: str | PathLike[str], *, plugins: tuple[Any, ...] = ()) -> Model:
    """Read a model file. `plugins` are the gates and controller that it names, if they are not installed.

    >>> nb.load_model("published:copy").task
    'copy'
    """
    return Registry(plugins).model(path)


def save_model(model: Model, path: str | PathLike[str]) -> None:
    """Write a model file, which holds no code. docs/formats.md has its format.

    >>> nb.save_model(nb.compile_program("r1 = r1 + 1"), "count.safetensors")
    >>> nb.load_model("count.safetensors").machine.registers
    2
    """
    Path(path).write_bytes(model_to_bytes(model))
