"""Programs as tables of circuits, the cheapest form for a method to make, change and run.

A table is case × choice. A case says which of the first registers are zero: bit r is set if register r is.
The choices are each wire's source, and last 1 to halt or 0 to go on.
"""

import numpy as np
from numpy.typing import ArrayLike

from nram_bench.errors import InputError
from nram_bench.machine.arrays import Array
from nram_bench.machine.controllers import MLP
from nram_bench.machine.layout import Machine
from nram_bench.machine.model import Model

MOST_TESTED_REGISTERS = 12  # Their cases fill the widest hidden layer.
SHARPNESS = 200.0  # exp(−200) is exactly 0 in float32, so a fuzzy run stays one-hot for any number of steps.


def model_from_circuits(machine: Machine, circuits: ArrayLike) -> Model:
    """Make the model that runs one table of circuits, case × choice, in either mode.

    >>> machine = nb.Machine(1, [nb.get_gate("dec")])
    >>> count_down = nb.model_from_circuits(machine, [[0, 1, 0], [0, 0, 1]])  # It halts once r1 is 0.
    >>> nb.run_discrete(count_down, nb.Batch([[3]], steps=9, filled_registers=1, modulus=8)).steps.tolist()
    [4]
    """
    table = check_circuits(machine, circuits, ("case", "choice"))
    cases = len(table)
    tested = cases.bit_length() - 1
    is_zero = _list_cases(tested)
    # Each case has one hidden unit, which is 1 in that case and 0 in every other.
    weight = np.zeros((machine.registers, cases))
    weight[:tested] = 2 * is_zero.T - 1
    output = np.zeros((cases, machine.logits))
    first_logits = np.array([wire.start for wire in machine.wires])
    output[np.arange(cases)[:, None], first_logits + table[:, :-1]] = SHARPNESS
    output[:, -1] = SHARPNESS * (2 * table[:, -1] - 1)
    parts = (weight.ravel(), 1 - is_zero.sum(axis=1), output.ravel(), np.zeros(machine.logits))
    return Model(machine, MLP((cases,)), np.concatenate(parts))


def tabulate_controller(model: Model) -> Array | None:
    """List the circuit for every case, or return None if the controller has a carry or the cases are many."""
    machine = model.machine
    if model.controller.carry_size or machine.registers > MOST_TESTED_REGISTERS:
        return None
    is_zero = _list_cases(machine.registers)
    tensors = model.tensors(model.weights.astype(np.float64))
    logits = model.controller.forward(tensors, is_zero, np.zeros((len(is_zero), 0)))[0]
    if logits.shape != (len(is_zero), machine.logits):
        raise InputError(
            f"The controller {model.controller.name!r} gave logits of shape {logits.shape}, "
            f"but needs {(len(is_zero), machine.logits)}."
        )
    return np.ascontiguousarray(np.column_stack([machine.circuit(logits), logits[:, -1] > 0]), np.int64)


def check_circuits(machine: Machine, circuits: ArrayLike, axes: tuple[str, ...]) -> Array:
    """Return a checked copy of one or more tables. Compiled kernels make no checks of their own."""
    form = f"Circuits must be an array of integers, {' × '.join(axes)}"
    try:
        given = np.asarray(circuits)
    except ValueError as error:
        raise InputError(f"{form}, with rows of one length.") from error
    if given.dtype.kind not in "iu" or given.ndim != len(axes):
        raise InputError(f"{form}, not {given.dtype} of shape {given.shape}.")
    if not len(given):
        raise InputError(f"{form}, with at least one {axes[0]}.")
    cases, choices = given.shape[-2:]
    if choices != len(machine.choices):
        raise InputError(
            f"A circuit of this machine has {len(machine.choices)} choices "
            f"(its gates' arguments, its registers, then halting), not {choices}."
        )
    most_cases = 2 ** min(machine.registers, MOST_TESTED_REGISTERS)
    if cases.bit_count() != 1 or cases > most_cases:
        raise InputError(f"The number of cases must be a power of two up to {most_cases:,}, not {cases:,}.")
    table = given.astype(np.int64, order="C")
    wrong = (table < 0) | (table >= machine.choices)
    if wrong.any():
        place = np.argwhere(wrong)[0].tolist()
        most = machine.choices[place[-1]] - 1
        raise InputError(f"The choice at {place} must be from 0 to {most}, not {given[tuple(place)]}.")
    return table


def _list_cases(registers: int) -> Array:
    """1.0 where a register is zero: case × register."""
    return (np.arange(2**registers)[:, None] >> np.arange(registers) & 1).astype(np.float64)
