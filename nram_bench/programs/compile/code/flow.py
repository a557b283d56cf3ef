"""A function as a control-flow graph: blocks of simple instructions, each of which one gate can do."""

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from nram_bench.errors import InputError
from nram_bench.machine.words import LEAST, MOST
from nram_bench.programs.work import Work

MOST_INSTRUCTIONS = 20_000
_MOST_WORK = 2e7

_ON_CONSTANTS: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.floordiv,
    "mod": operator.mod,
    "eq": operator.eq,
    "slt": operator.lt,
    "sle": operator.le,
    "smin": min,
    "smax": max,
}
_RIGHT_IDENTITY = {"add": 0, "sub": 0, "mul": 1, "div": 1}
_LEFT_IDENTITY = {"add": 0, "mul": 1}

NO_IMPORTS = "Imports cannot be compiled. Write out what it does"


class RefusedError(Exception):
    """The code in hand cannot be compiled. The message is the fix, and whoever catches it adds the line."""


@dataclass(eq=False, slots=True)
class Variable:
    """A word that instructions set. Numbers order the variables."""

    number: int


Operand = Variable | int


class Instruction(NamedTuple):
    """target = operation(*arguments), where the operation is "copy" or a gate's name."""

    target: Variable
    operation: str
    arguments: tuple[Operand, ...]
    region: str = ""  # For a read or a write. Accesses to different regions never meet in one cell.

    @property
    def may_fault(self) -> bool:
        """Whether it can divide by 0, which must fault even if nothing uses the result."""
        if self.operation not in ("div", "mod"):
            return False
        divisor = self.arguments[1]
        return not isinstance(divisor, int) or divisor == 0


@dataclass(eq=False, slots=True)
class Block:
    """Instructions, then a halt (no successor), a jump (one), or a branch on `test` (if not 0, if 0)."""

    instructions: list[Instruction] = field(default_factory=list)
    successors: tuple["Block", ...] = ()
    test: Operand = 0
    starts_loop: bool = False
    marks: frozenset[Variable] | None = None  # Those set on every way here. None if there is no way here.


class Loop(NamedTuple):
    """Where `continue` and `break` go."""

    again: Block
    done: Block


def fold(operation: str, arguments: Sequence[object]) -> object | None:
    """Find an operation's result without a gate: a constant, or one of its arguments. Else give None."""
    if operation not in _ON_CONSTANTS:
        return None
    left, right = arguments
    if isinstance(left, int) and isinstance(right, int):
        if right == 0 and operation in ("div", "mod"):
            return None
        result = int(_ON_CONSTANTS[operation](left, right))
        return result if LEAST <= result <= MOST else None
    if right == _RIGHT_IDENTITY.get(operation):
        return left
    if left == _LEFT_IDENTITY.get(operation):
        return right
    return None


class Flow:
    """Builds the graph, an instruction at a time. `block` is where the next one goes."""

    def __init__(self) -> None:
        self.entry = Block(marks=frozenset())
        self.block = self.entry
        self.blocks = [self.entry]
        self.loop_depth = 0
        self._variables = 0
        self._instructions = 0

    @property
    def is_reachable(self) -> bool:
        return self.block.marks is not None

    def variable(self, value: Operand | None = None) -> Variable:
        """Make a variable, and set it if a value is given."""
        self._variables += 1
        variable = Variable(self._variables)
        if value is not None:
            self.copy(variable, value)
        return variable

    def copy(self, target: Variable, source: Operand) -> None:
        self._emit(Instruction(target, "copy", (source,)))

    def apply(self, operation: str, *arguments: Operand, region: str = "") -> Operand:
        """Apply a gate. Later changes to the arguments leave the result as it is."""
        folded = fold(operation, arguments)
        if isinstance(folded, int):
            return folded
        result = self.variable()
        self._emit(Instruction(result, operation, arguments, region))
        return result

    def check(self, passes: Operand) -> None:
        """Fault unless `passes` is non-zero."""
        self.apply("div", passes, passes)

    def set_mark(self, mark: Variable, is_set: bool = True) -> None:
        """Set or clear a variable that says whether a name has a value."""
        self.copy(mark, int(is_set))
        if self.block.marks is not None:
            self.block.marks = self.block.marks | {mark} if is_set else self.block.marks - {mark}

    def check_mark(self, mark: Variable) -> None:
        """Fault unless the mark is set. That costs nothing where every way here sets it."""
        if self.block.marks is not None and mark not in self.block.marks:
            self.check(mark)
            self.block.marks |= {mark}

    def start(self, block: Block) -> None:
        """Go on in this block, to which the present one falls through."""
        self.jump(block)
        self.block = block
        self.blocks.append(block)

    def jump(self, target: Block) -> None:
        self._finish(target)

    def branch(self, test: Operand, passed: Block, failed: Block) -> None:
        if isinstance(test, int):
            self.jump(passed if test else failed)
        else:
            self.block.test = test
            self._finish(passed, failed)

    def leave_unless(self, test: Operand, target: Block) -> None:
        """Go to `target` if the test fails, and else go on."""
        passed = Block()
        self.branch(test, passed, target)
        self.start(passed)

    def halt(self) -> None:
        self._finish()

    def fail(self) -> None:
        """Fault, as Python would raise."""
        self.check(0)
        self.halt()

    @contextmanager
    def when(self, test: Operand) -> Iterator[None]:
        """What is built inside runs only if the test passes."""
        after = Block()
        self.leave_unless(test, after)
        yield
        self.start(after)

    @contextmanager
    def loop(self) -> Iterator[Loop]:
        """What is built inside runs again and again, until it jumps to `done`."""
        loop = Loop(again=Block(starts_loop=True), done=Block())
        self.start(loop.again)
        self.loop_depth += 1
        try:
            yield loop
        finally:
            self.loop_depth -= 1
        self.jump(loop.again)
        self.start(loop.done)

    @contextmanager
    def count_to(self, count: Operand) -> Iterator[Variable]:
        """What is built inside runs for each index below `count`."""
        index = self.variable(0)
        with self.loop() as loop:
            self.leave_unless(self.apply("lt", index, count), loop.done)
            yield index
            self.copy(index, self.apply("add", index, 1))

    def _emit(self, instruction: Instruction) -> None:
        self._instructions += 1
        if self._instructions > MOST_INSTRUCTIONS:
            raise InputError(f"The program needs over {MOST_INSTRUCTIONS:,} instructions. Make it shorter.")
        self.block.instructions.append(instruction)

    def _finish(self, *successors: Block) -> None:
        marks = self.block.marks
        if marks is not None:
            self.block.successors = successors
            for successor in successors:
                successor.marks = marks if successor.marks is None else successor.marks & marks
        self.block = Block()


class Liveness:
    """Which variables can still affect the memory, a branch or a fault, at each point of a flow."""

    def __init__(self, flow: Flow) -> None:
        blocks = [block for block in reversed(flow.blocks) if block.marks is not None]
        self._at_start: dict[Block, set[Variable]] = {block: set() for block in blocks}
        work = Work(_MOST_WORK, "The program has too many variables and branches. Make it shorter.")
        changed = True
        while changed:
            changed = False
            for block in blocks:
                live = self.before(block, 0)
                work.spend(20 + len(live) + 10 * len(block.instructions))
                if live != self._at_start[block]:
                    self._at_start[block] = live
                    changed = True

    def after(self, block: Block) -> set[Variable]:
        """The variables that the block's successors need."""
        return set().union(*(self._at_start[successor] for successor in block.successors))

    def before(self, block: Block, position: int) -> set[Variable]:
        """The variables that are needed from this instruction on."""
        live = self.after(block)
        if isinstance(block.test, Variable):
            live.add(block.test)
        for instruction in reversed(block.instructions[position:]):
            if instruction.target in live or instruction.operation == "write" or instruction.may_fault:
                live.discard(instruction.target)
                live.update([each for each in instruction.arguments if isinstance(each, Variable)])
        return live
