"""The interpreter as Python sees it: it gives the kernel its memory, and answers the kernel's requests."""

import functools
import threading

import numpy as np

from nram_bench import limits
from nram_bench.machine.arrays import Array
from nram_bench.machine.batch import Batch
from nram_bench.machine.circuits import tabulate_controller
from nram_bench.machine.controllers import LSTM, MLP, RNN, Controller
from nram_bench.machine.layout import Machine
from nram_bench.machine.model import Model
from nram_bench.machine.outcome import Outcome
from nram_bench.machine.words import LEAST, MOST, signed
from nram_numba.discrete.kernel import compile_interpreter
from nram_numba.discrete.plan import NO_ROW, STATE, make_plan
from nram_numba.discrete.step import FINISHED, NEEDS_ANSWER, NEEDS_ROOM, POISONED

_MOST_ROWS = 2**13  # Past so many patterns, the code is forgotten and written again as it is needed.
_ANSWERS = 2**16
_FIRST_FAR_CELLS = 2**9
# A larger recurrent network is quicker in the reference, whose products take all the examples at once.
_MOST_RECURRENT_WEIGHTS = 2**16

_NO_WEIGHTS = np.zeros(0)
_NO_CIRCUITS = np.zeros((1, 0, 0), np.int64)
_NO_TABLE = np.zeros((0, 0), np.int64)


class Interpreter:
    """Runs batches on a built-in controller's weights, or on tables of circuits that have been checked."""

    def __init__(
        self,
        machine: Machine,
        controller: Controller | None = None,
        weights: Array = _NO_WEIGHTS,
        circuits: Array = _NO_CIRCUITS,
    ) -> None:
        plan = make_plan(machine, controller)
        self._machine = machine
        self._programs = len(circuits)
        state = np.zeros(1, STATE)
        self._state = state[0]
        self._state["row"] = NO_ROW
        if controller:
            rows = 1 if controller.carry_size else min(2**machine.registers, _MOST_ROWS)
        else:
            rows = circuits.shape[1]
            self._state["tested_count"] = rows.bit_length() - 1
            self._state["tested"][: machine.registers] = range(machine.registers)
        self._far = _NO_TABLE
        self._arguments = (
            plan.packed,
            state.view(np.int64),
            np.ascontiguousarray(weights, np.float64),
            np.empty(plan.workspace_size),
            circuits,
            np.zeros((2 * rows, 2), np.int64),
            np.empty((rows, 1 + machine.sources, 4), np.uint16),
            _remembered_answers(machine, threading.get_ident()) if plan.has_plug_ins else _NO_TABLE,
        )

    @classmethod
    def for_model(cls, model: Model) -> "Interpreter | None":
        """Make a model's interpreter, or return None if only the reference can run it well."""
        kind = type(model.controller)  # A subclass may compute anything, so only the exact types count.
        if kind is MLP or (kind in (RNN, LSTM) and len(model.weights) <= _MOST_RECURRENT_WEIGHTS):
            return cls(model.machine, model.controller, model.weights)
        circuits = tabulate_controller(model)
        return None if circuits is None else cls(model.machine, circuits=circuits[None])

    @property
    def live_gates(self) -> Array:
        """Whether each gate has been live in any step so far."""
        return self._state["live"][: len(self._machine.gates)] != 0

    def run(self, batch: Batch, halt: bool, shape: tuple[int, ...]) -> Outcome:
        """Run every program on the batch. `shape` gives the outcome its leading axes."""
        batch.require_fit(self._machine)
        registers = self._machine.registers
        runs = self._programs * len(batch)
        limits.require_room("Discrete execution", 8 * runs * (registers + batch.cells + 2))
        slots = np.empty((*shape, registers + batch.cells), np.int64)
        endings = np.empty((*shape, 2), np.int64)
        if batch.wide and not len(self._far):
            self._far = np.zeros((_FIRST_FAR_CELLS, 2), np.int64)
        job = (
            batch.start,
            batch.steps,
            batch.modulus,
            bool(halt),
            slots.reshape(runs, registers + batch.cells),
            endings.reshape(runs, 2),
        )
        interpret = compile_interpreter()
        self._state["run"] = 0
        while (status := interpret(*self._arguments, self._far, *job)) != FINISHED:
            if status == NEEDS_ANSWER:
                self._answer_question(batch)
            elif status == NEEDS_ROOM:
                self._restart_with_more_room()
        return Outcome(slots[..., :registers], slots[..., registers:], endings[..., 0], endings[..., 1] != 0)

    def _answer_question(self, batch: Batch) -> None:
        """Work out the result of a plug-in gate."""
        position, *values = self._state["question"].tolist()
        gate = self._machine.gates[position]
        arguments = values[: gate.arity]
        if batch.wide:
            result = gate.call(*arguments)
            self._state["answer"] = result if LEAST <= result <= MOST else POISONED
        else:
            word = gate.apply([np.array([value % batch.modulus]) for value in arguments], batch.modulus)
            self._state["answer"] = signed(word.item(), batch.modulus)
        self._state["answered"] = 1

    def _restart_with_more_room(self) -> None:
        """Start the example again. The table grows fourfold, so all the restarts cost about one more run."""
        places = 4 * len(self._far)
        self._far = _NO_TABLE
        limits.require_room("The memory that this program writes", 16 * places)
        self._far = np.zeros((places, 2), np.int64)
        self._state["step"] = 0
        self._state["row"] = NO_ROW


@functools.lru_cache(maxsize=16)
def _remembered_answers(machine: Machine, thread: int) -> Array:
    """The plug-in gates' latest results. Each thread has its own, since the kernel takes no lock."""
    return np.zeros((_ANSWERS, 3), np.int64)
