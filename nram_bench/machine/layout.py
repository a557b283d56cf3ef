"""A machine's registers and gates, and the layout of the logits that wire them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from nram_bench import limits
from nram_bench.errors import InputError
from nram_bench.machine.arrays import Array
from nram_bench.machine.gates import PAPER_GATES, READ, WRITE, Gate

# A finite logit whose softmax weight beside a logit of 0 is exactly 0, even in float64.
_NEVER = -1000.0


@dataclass(frozen=True)
class Machine:
    """An NRAM's registers and gates, by default the paper's. It is all that compiled code depends on.

    A *source* is a register or a gate's result, numbered in that order. A *wire* is a gate's argument or
    a register's next value, in that order too; it has one logit per source that it can reach. The last
    logit of all is for halting.

    >>> nb.Machine(registers=4).logits
    308
    """

    registers: int
    gates: tuple[Gate, ...] = PAPER_GATES

    def __post_init__(self) -> None:
        object.__setattr__(self, "gates", tuple(self.gates))
        limits.require_within("The number of registers", self.registers, 1, limits.REGISTERS)
        limits.require_within("The number of gates", len(self.gates), 1, limits.GATES)

    def __hash__(self) -> int:
        return hash((self.registers, len(self.gates)))  # Backends look a machine up at every update.

    @property
    def sources(self) -> int:
        return self.registers + len(self.gates)

    @cached_property
    def uses_memory(self) -> bool:
        return READ in self.gates or WRITE in self.gates

    @cached_property
    def wires(self) -> tuple[slice, ...]:
        """Each wire's logits."""
        reach = [self.registers + i for i, gate in enumerate(self.gates) for _ in range(gate.arity)]
        reach += [self.sources] * self.registers
        return tuple(slice(*ends) for ends in pairwise(accumulate(reach, initial=0)))

    @cached_property
    def argument_wires(self) -> tuple[range, ...]:
        """For each gate, the positions of its arguments in `wires`."""
        return tuple(range(*ends) for ends in pairwise(accumulate((g.arity for g in self.gates), initial=0)))

    @property
    def register_wires(self) -> range:
        return range(len(self.wires) - self.registers, len(self.wires))

    @cached_property
    def logits(self) -> int:
        """How many logits the controller emits, halting included."""
        return self.wires[-1].stop + 1

    @cached_property
    def choices(self) -> Array:
        """How many values each choice in a circuit can take: a wire's sources, and last 2 for halting."""
        counts = np.array([*(wire.stop - wire.start for wire in self.wires), 2])
        counts.flags.writeable = False
        return counts

    @cached_property
    def _padded_positions(self) -> Array:
        # A short wire repeats its last logit, which argmax never prefers to the original.
        offsets = np.arange(self.sources)
        return np.array([np.minimum(wire.start + offsets, wire.stop - 1) for wire in self.wires])

    def circuit(self, logits: Array) -> Array:
        """Each wire's source in discrete mode: … × logit to … × wire."""
        return logits.take(self._padded_positions, axis=-1).argmax(axis=-1)

    def wiring(self, wires: Sequence[int | Sequence[float]], *, halt: bool = False) -> Array:
        """The logits of an explicit wiring. Give each wire one source, or a weight for every source."""
        if len(wires) != len(self.wires):
            raise InputError(
                f"This machine has {len(self.wires)} wires (its gates' arguments, then its registers), "
                f"not {len(wires)}."
            )
        logits = np.full(self.logits, _NEVER)
        for index, (choice, wire) in enumerate(zip(wires, self.wires, strict=True)):
            reach = wire.stop - wire.start
            if isinstance(choice, int | np.integer):
                limits.require_within(f"The source of wire {index}", int(choice), 0, reach - 1)
                weights = np.eye(reach)[choice]
            else:
                weights = np.asarray(choice, dtype=float)
            if weights.shape != (reach,) or not ((weights >= 0).all() and abs(weights.sum() - 1) < 1e-6):
                raise InputError(f"Wire {index} needs {reach} weights of at least 0 that add up to 1.")
            np.log(weights, out=logits[wire], where=weights > 0)
        logits[-1] = -_NEVER if halt else _NEVER
        return logits
