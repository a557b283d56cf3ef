"""The one table of operations: the gates that a run may use, how often each is tried, and how it is run."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from nram_bench import Array, Gate, InputError, get_gate
from nram_search.loops.engine import program as p

MENU_LENGTH = 256


class Operation(NamedTuple):
    """A gate's code in a program, and its weights in the draws."""

    code: int
    weight: int
    test_weight: int = 0  # As a comparison in a test.
    counter_weight: int = 0  # As a counter's step.


# Any other gate, built in or a user's own, gets the weights below and is run from its table.
_VECTORISED = {
    "read": Operation(p.READ, weight=9),
    "inc": Operation(p.INC, weight=5, counter_weight=2),
    "dec": Operation(p.DEC, weight=2, counter_weight=1),
    "add": Operation(p.ADD, weight=5),
    "sub": Operation(p.SUB, weight=3, test_weight=1),
    "min": Operation(p.MIN, weight=2),
    "max": Operation(p.MAX, weight=2),
    "lt": Operation(p.LT, weight=2, test_weight=2),
    "le": Operation(p.LE, weight=1, test_weight=1),
    "eq": Operation(p.EQ, weight=1, test_weight=1),
}
_TABLED_WEIGHT = 4
_TABLED_TEST_WEIGHT = 1  # If it gives only 0 and 1.
_PROBED_MODULUS = 11

_ALWAYS_AT_HAND = ("zero", "one", "two", "write")  # As constants and statements.
# A model's choices, stack and halting are built from these, whichever gates the search may use.
CONTROL_GATES = (*_ALWAYS_AT_HAND, "read", "add", "sub", "min", "max", "lt", "eq")
_MOST_TABLED = p.OPERATION_NUMBERS - p.FIRST_TABLED


class Tables(NamedTuple):
    """The results of the tabled gates, for each modulus that the examples have."""

    results: Array  # One table after another, each flattened.
    starts: Array  # modulus × tabled gate


class Operations:
    """The operations that a list of gates gives."""

    def __init__(self, gates: Iterable[Gate]) -> None:
        self.gates: dict[int, Gate] = {}  # By code.
        self.tabled: list[Gate] = []
        self._operations: list[Operation] = []
        for gate in dict.fromkeys(gates):
            self._add(gate)
        if p.READ not in self.gates:
            raise InputError('A search needs the gate "read". Add it to machine.gates.')

    def _add(self, gate: Gate) -> None:
        is_ours = gate.name in (*_VECTORISED, *CONTROL_GATES) and gate == get_gate(gate.name)
        if gate.name in CONTROL_GATES and not is_ours:
            raise InputError(f"A search needs the built-in gate {gate.name!r}. Give your own another name.")
        if gate.name in _ALWAYS_AT_HAND:
            return
        operation = _VECTORISED[gate.name] if is_ours else self._add_tabled(gate)
        self._operations.append(operation)
        self.gates[operation.code] = gate

    def _add_tabled(self, gate: Gate) -> Operation:
        if len(self.tabled) == _MOST_TABLED:
            raise InputError(
                f"A search takes at most {_MOST_TABLED} gates beside the paper's. Shorten machine.gates."
            )
        code = p.make_operation(p.FIRST_TABLED + len(self.tabled), gate.arity)
        self.tabled.append(gate)
        is_comparison = gate.arity > 0 and gate.table(_PROBED_MODULUS).max() <= 1
        return Operation(code, _TABLED_WEIGHT, _TABLED_TEST_WEIGHT if is_comparison else 0)

    def make_menu(self, purpose: str) -> Array:
        """List codes in proportion to one of their weights. If none has that weight, all of them serve."""
        codes = [operation.code for operation in self._operations]
        weights = [getattr(operation, purpose) for operation in self._operations]
        if not any(weights):
            return self.make_menu("weight")
        return np.resize(np.repeat(codes, weights), MENU_LENGTH)

    def tabulate(self, moduli: Iterable[int], dtype: DTypeLike) -> Tables:
        """Compute the tabled gates' results at these moduli."""
        moduli = sorted(moduli)
        starts = np.zeros((moduli[-1] + 1, len(self.tabled)), np.int64)
        tables = [np.zeros(0, dtype)]
        length = 0
        for modulus in moduli:
            for index, gate in enumerate(self.tabled):
                # Transposed, so that a gate of any arity has its result at a + b × modulus.
                table = gate.table(modulus).T.astype(dtype).ravel()
                tables.append(table)
                starts[modulus, index] = length
                length += len(table)
        return Tables(np.concatenate(tables), starts)
