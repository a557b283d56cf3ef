"""The one way in which typed values lie in an NRAM's memory.

    header | the inputs' items | a room for each output list | scratch, to the end of memory

The header has a field for each input and then each output, and last the first scratch address. An integer or
a truth value is one cell. A list, or a string as its code points, is two: its address and its length.
An output list's address is given, and its length starts as 0. Its room ends where the next one begins.
"""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from nram_bench.machine import UNSCORED, Array, Batch
from nram_bench.machine.words import WIDE, signed
from nram_bench.signature import Example, Parameter, Signature


class Layout:
    """The header's positions for a signature, and the way from examples to memories and back."""

    def __init__(self, signature: Signature) -> None:
        self.signature = signature
        positions = [0]
        for parameter in (*signature.inputs, *signature.outputs):
            positions.append(positions[-1] + (2 if parameter.is_sequence else 1))
        # Each field's first cell: the value, or else the address, with the length in the next cell.
        self.input_cells = tuple(positions[: len(signature.inputs)])
        self.output_cells = tuple(positions[len(signature.inputs) : -1])
        self.scratch_cell = positions[-1]  # It holds the first scratch address.
        self.header_size = self.scratch_cell + 1

    def count_cells(self, example: Example, room: int) -> int:
        """Count the cells that come before scratch."""
        rooms = sum(parameter.is_sequence for parameter in self.signature.outputs)
        return self.header_size + count_items(example.inputs) + rooms * room

    def encode(
        self, examples: Sequence[Example], room: int, modulus: int = WIDE, cells: int | None = None
    ) -> tuple[Array, Array]:
        """Lay examples out as start and expected values modulo `modulus`: example × cell.

        Each output list gets `room` cells, which must hold it. An example without outputs has no scored cell.
        By default there are as many `cells` as the longest example has before scratch.
        """
        if cells is None:
            cells = max(self.count_cells(example, room) for example in examples)
        start = np.zeros((len(examples), cells), dtype=np.int64)
        expected = np.full_like(start, UNSCORED)
        for row, example in enumerate(examples):
            memory = self._lay_out_inputs(example.inputs, room)
            start[row, : len(memory)] = memory
            for cell, value in zip(self.output_cells, example.outputs, strict=False):
                if isinstance(value, str | list):
                    address = memory[cell]
                    items = [item % modulus for item in as_items(value)]
                    expected[row, cell + 1] = len(items)
                    expected[row, address : address + len(items)] = items
                else:
                    expected[row, cell] = value % modulus
        return start % modulus, expected

    def wide_batch(self, examples: Sequence[Example], room: int, steps: int | Sequence[int]) -> Batch:
        """Lay examples out in wide words, under one step limit or one for each."""
        start, expected = self.encode(examples, room)
        return Batch(start, expected, np.asarray(steps), modulus=WIDE)

    def decode_inputs(self, start: Array, modulus: int = WIDE) -> tuple[Any, ...]:
        """Read the inputs from one starting memory."""
        fields = zip(self.signature.inputs, self.input_cells, strict=True)
        return tuple(_read(parameter, cell, start, start, modulus) for parameter, cell in fields)

    def decode(self, start: Array, final: Array, modulus: int = WIDE) -> tuple[Any, ...]:
        """Read the outputs from one final memory, at the addresses that its starting memory gave.

        An output is None if its cells hold no value of its type, such as a length past the memory's end.
        """
        fields = zip(self.signature.outputs, self.output_cells, strict=True)
        return tuple(_read(parameter, cell, start, final, modulus) for parameter, cell in fields)

    def _lay_out_inputs(self, inputs: tuple[Any, ...], room: int) -> list[int]:
        memory = [0] * self.header_size
        for cell, value in zip(self.input_cells, inputs, strict=True):
            if isinstance(value, str | list):
                memory[cell] = len(memory)
                memory[cell + 1] = len(value)
                memory += as_items(value)
            else:
                memory[cell] = value
        free = len(memory)
        for cell, parameter in zip(self.output_cells, self.signature.outputs, strict=True):
            if parameter.is_sequence:
                memory[cell] = free
                free += room
        memory[self.scratch_cell] = free
        return memory


def count_items(values: tuple[Any, ...]) -> int:
    """Count the items of the lists and strings among these values."""
    return sum(len(value) for value in values if isinstance(value, str | list))


def as_items(value: str | list[int]) -> list[int]:
    return list(map(ord, value)) if isinstance(value, str) else value


def _read(parameter: Parameter, cell: int, start: Array, memory: Array, modulus: int) -> Any:
    if parameter.type == "int":
        return signed(int(memory[cell]), modulus)
    if parameter.type == "bool":
        return {0: False, 1: True}.get(int(memory[cell]))
    address = int(start[cell])
    end = address + int(memory[cell + 1])
    if end > len(memory):
        return None
    items = memory[address:end].tolist()
    if parameter.type == "list[int]":
        return [signed(item, modulus) for item in items]
    return "".join(map(chr, items)) if max(items, default=0) <= sys.maxunicode else None
