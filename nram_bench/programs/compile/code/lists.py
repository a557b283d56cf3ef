"""Lists and strings in scratch memory, which is handed out once and never taken back.

A list's word points at its length. The cell before that has its items' address, as in the layout of an
input, and the cell after it the capacity, if the list may have to move. All names for a list share that
header, so aliases behave as in Python.
"""

from nram_bench.programs.compile.code.flow import Flow, Operand, Variable
from nram_bench.programs.compile.code.values import Inference, SequenceType, Storage, Trait, Value

# A list that is made once gets more room than the step limit lets it fill, so `append` needs no test.
_ROOM = 2**25
_MOST_ROOMY_LISTS = 32
_LEAST_CAPACITY = 4


class Lists:
    """Builds the instructions that make lists and reach their items."""

    def __init__(self, flow: Flow, inference: Inference, first_free: Operand) -> None:
        self.flow = flow
        self.inference = inference
        self._free: Variable = flow.variable(first_free)
        self._roomy_lists = 0

    def allocate(self, cells: Operand) -> Operand:
        """Take cells that were never used, and so hold 0. Return the first one's address."""
        address = self.flow.variable(self._free)
        self.flow.copy(self._free, self.flow.apply("add", address, cells))
        return address

    def make(self, kind: SequenceType, length: Operand) -> Value:
        """Make a list of this many zeros."""
        flow = self.flow
        capacity = length
        if flow.loop_depth or self._roomy_lists == _MOST_ROOMY_LISTS:
            self.inference.add_trait(kind.storage, Trait.CRAMPED)
        elif kind.has(Trait.GROWS) and not kind.has(Trait.CRAMPED):
            self._roomy_lists += 1
            capacity = flow.apply("add", length, _ROOM)
        header = self.allocate(3)
        made = Value(kind, flow.apply("add", header, 1), is_fresh=True)
        self._set_address(made, self.allocate(capacity))
        if length != 0:
            self._set_length(made, length)
            if _may_move(kind):
                self._set_capacity(made, capacity)
        return made

    def length(self, sequence: Value) -> Operand:
        return self.flow.apply("read", sequence.word, region="length")

    def position(self, sequence: Value, index: Operand) -> Operand:
        """Turn an index into a position from 0, and fault if it is out of range."""
        flow = self.flow
        length = self.length(sequence)
        if not isinstance(index, int):
            shifted = flow.apply("add", index, length)
            in_range = flow.apply("lt", shifted, flow.apply("add", length, length))
            return flow.apply("mod", index, flow.apply("mul", length, in_range))
        position = index if index >= 0 else flow.apply("add", length, index)
        return flow.apply("div", position, flow.apply("lt", position, length))

    def read(self, sequence: Value, position: Operand) -> Operand:
        return self.read_cell(self._address(sequence), position)

    def write(self, sequence: Value, position: Operand, word: Operand) -> None:
        self.write_cell(self._address(sequence), position, word)

    def read_cell(self, address: Operand, offset: Operand) -> Operand:
        return self.flow.apply("read", self.flow.apply("add", address, offset), region="item")

    def write_cell(self, address: Operand, offset: Operand, word: Operand) -> None:
        self.flow.apply("write", self.flow.apply("add", address, offset), word, region="item")

    def append(self, sequence: Value, word: Operand) -> None:
        assert isinstance(sequence.type, SequenceType)
        self.note_change(sequence.type.storage)
        self.inference.add_trait(sequence.type.storage, Trait.GROWS)
        length = self.length(sequence)
        if _may_move(sequence.type):
            capacity = self.flow.apply("read", self.flow.apply("add", sequence.word, 1), region="capacity")
            with self.flow.when(self.flow.apply("eq", length, capacity)):
                self._move(sequence, length)
        self.write(sequence, length, word)
        self._set_length(sequence, self.flow.apply("add", length, 1))

    def pop(self, sequence: Value) -> Operand:
        assert isinstance(sequence.type, SequenceType)
        self.note_change(sequence.type.storage)
        last = self.position(sequence, -1)
        self._set_length(sequence, last)
        return self.read(sequence, last)

    def copy_items(self, sequence: Value, count: Operand, destination: Operand) -> None:
        with self.flow.count_to(count) as position:
            self.write_cell(destination, position, self.read(sequence, position))

    def note_change(self, storage: Storage) -> None:
        self.inference.add_trait(storage, Trait.CHANGES)

    def _move(self, sequence: Value, length: Operand) -> None:
        capacity = self.flow.apply("smax", self.flow.apply("add", length, length), _LEAST_CAPACITY)
        destination = self.allocate(capacity)
        self._set_capacity(sequence, capacity)
        self.copy_items(sequence, length, destination)
        self._set_address(sequence, destination)

    def _address(self, sequence: Value) -> Operand:
        return self.flow.apply("read", self.flow.apply("sub", sequence.word, 1), region="address")

    def _set_address(self, sequence: Value, address: Operand) -> None:
        self.flow.apply("write", self.flow.apply("sub", sequence.word, 1), address, region="address")

    def _set_length(self, sequence: Value, length: Operand) -> None:
        self.flow.apply("write", sequence.word, length, region="length")

    def _set_capacity(self, sequence: Value, capacity: Operand) -> None:
        self.flow.apply("write", self.flow.apply("add", sequence.word, 1), capacity, region="capacity")


def _may_move(kind: SequenceType) -> bool:
    return kind.has(Trait.GROWS) and kind.has(Trait.CRAMPED)
