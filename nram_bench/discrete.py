"""Discrete execution on the default backend's compiled interpreter. machine/discrete.py has the reference."""

import functools
from collections.abc import Callable, Sequence
from importlib.metadata import distribution

from numpy.typing import ArrayLike

from nram_bench.backend import Backend
from nram_bench.compile_time import compiling
from nram_bench.errors import SetupError
from nram_bench.machine import Batch, Machine, Model, Outcome
from nram_bench.machine import discrete as reference
from nram_bench.machine.discrete import DiscreteStep


def run_discrete(
    model: Model, batch: Batch, *, halt: bool = True, observe: Callable[[DiscreteStep], None] | None = None
) -> Outcome:
    """Run each example until it halts, or with `halt=False` to its limit.

    The outcome has each example's final `registers` and `memory`, and the `steps` that it took.
    `observe` is called after each step, which takes the far slower NumPy interpreter.

    >>> batch = nb.Batch([[3, 5, 4, 0, 0, 0, 0, 0]], steps=16)
    >>> nb.run_discrete(nb.load_model("published:copy"), batch).memory[0, 3:5].tolist()
    [5, 4]
    """
    return run_discrete_together(model, [batch], halt=halt, observe=observe)[0]


def run_discrete_together(
    model: Model,
    batches: Sequence[Batch],
    *,
    halt: bool = True,
    observe: Callable[[DiscreteStep], None] | None = None,
) -> list[Outcome]:
    """Run several batches, which may differ in M, for less than it costs to run each alone."""
    if observe:
        return reference.run_discrete_together(model, batches, halt=halt, observe=observe)
    return _load_backend().run_discrete(model, batches, halt=halt)


def run_circuits(machine: Machine, circuits: ArrayLike, batch: Batch, *, halt: bool = True) -> Outcome:
    """Run many programs, each a table of circuits, on one batch. `circuits` is program × case × choice.

    Each array of the outcome starts with an axis for the programs. docs/machine.md describes the tables.

    >>> machine, batch = nb.Machine(2), nb.Batch([[2, 0, 3, 0]], expected=[[3, 0, 3, 0]], steps=4)
    >>> programs = np.random.RandomState(0).randint(machine.choices, size=(1000, 2, len(machine.choices)))
    >>> errors = nb.run_circuits(machine, programs, batch).wrong_cells(batch).sum(axis=(1, 2))
    >>> best = nb.model_from_circuits(machine, programs[errors.argmin()])
    >>> nb.run_discrete(best, batch).memory.tolist()
    [[3, 0, 3, 0]]
    """
    return _load_backend().run_circuits(machine, circuits, batch, halt=halt)


def count_live_gates(model: Model, batches: Sequence[Batch]) -> int:
    """Count the gates that write, or reach a register or a write, in some step of these examples.

    >>> model = nb.compile_program("write(0, read(0) + 1); halt")
    >>> count_live_gates(model, [nb.Batch([[2, 0, 0, 0]])]) < len(model.machine.gates)
    True
    """
    return int(_load_backend().find_live_gates(model, batches).sum())


def prepare_discrete() -> None:
    """Compile the interpreter, or load it from the cache, so that no later call pays for that."""
    _load_backend()


@functools.cache
def _load_backend() -> Backend:
    """Load the built-in backend, even if a plug-in has taken its name: scores must not depend on one."""
    built_in = distribution("nram-bench").entry_points.select(group="nram_bench.backends")
    with compiling():
        try:
            backend = built_in["numba"].load()()
        except SetupError:  # Numba's compiler is turned off. The reference gives the same results.
            backend = built_in["numpy"].load()()
        backend.prepare_discrete()
    return backend
