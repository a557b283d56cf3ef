"""Which gates matter: those whose results reach a register or the memory."""

import numpy as np

from nram_bench.machine.arrays import Array
from nram_bench.machine.gates import WRITE
from nram_bench.machine.layout import Machine


def live_gates(machine: Machine, circuits: Array) -> Array:
    """Which gates write, or reach a register or a write: circuit × wire to circuit × gate."""
    rows = np.arange(len(circuits))
    live = np.zeros((len(circuits), machine.sources), dtype=bool)
    live[rows[:, None], circuits[:, -machine.registers :]] = True
    for index in reversed(range(len(machine.gates))):
        used = live[:, machine.registers + index]
        used |= machine.gates[index] == WRITE
        for wire in machine.argument_wires[index]:
            live[rows[used], circuits[used, wire]] = True
    return live[:, machine.registers :]
