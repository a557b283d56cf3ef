"""Cut a flow into the machine's steps.

The controller sees only which registers are 0, so a step runs up to a branch, and leaves that branch's test
in a register, as a flag. Where the next tests can do no harm it works those out too, and the next step then
runs through them all. A state is a place in the flow with its flags. The first registers hold its number.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from nram_bench import limits
from nram_bench.errors import InputError
from nram_bench.programs.compile.code.flow import Block, Flow, Instruction, Liveness, Operand, Variable, fold
from nram_bench.programs.work import Work

_SYMMETRIC = ("add", "mul", "eq", "min", "max", "smin", "smax")
_NEVER_FAULT = ("eq", "lt", "le", "slt", "sle", "min", "max", "smin", "smax", "read")
_MOST_WORK = 1e7  # For each effort.
_WORK_PER_INSTRUCTION = 50
_MOST_INSTRUCTIONS = 400  # In one step. Those on constants take no gate.
_MOST_TURNS = 2  # How often a step may enter one block.


class TooLargeError(InputError):
    """The steps do not fit the largest machine."""


@dataclass(eq=False, slots=True)
class Node:
    """A register's old value, or a gate's result within one step."""

    number: int  # A register's position among those that hold no state bit. Gates come later.
    operation: str = "register"
    arguments: tuple["Word", ...] = ()
    after: tuple["Node", ...] = ()  # The accesses to memory that must come first, if they happen at all.


Word = Node | int


class Case(NamedTuple):
    """One way that a state's flags can be."""

    flags: tuple[tuple[int, bool], ...]  # Positions of flags, and whether each is set.
    decisions: tuple[bool, ...]  # What that implies for the coming branches, in their order.


class State(NamedTuple):
    """Where a step starts. Its registers hold the flags, and then the variables that are still needed."""

    block: Block
    position: int
    flag_count: int = 0
    cases: tuple[Case, ...] = (Case((), ()),)


class Step(NamedTuple):
    """What the machine does in one case of one state."""

    state: int
    flags: tuple[tuple[int, bool], ...]
    writes: list[Node]
    registers: list[Word]
    next_state: int
    halts: bool


class Effort(NamedTuple):
    """How much one step may do. Less needs fewer gates and more steps."""

    gates: int
    branches: int


@dataclass
class _Run:
    """A step in the making: the flow, run on nodes in place of numbers."""

    block: Block
    position: int
    values: dict[Variable, Word]
    is_raw: bool
    work: Work
    nodes: dict[tuple[object, ...], Node] = field(default_factory=dict)  # Shared with runs that look ahead.
    computed: set[Node] = field(default_factory=set)
    writes: list[Node] = field(default_factory=list)
    divisions: list[Node] = field(default_factory=list)
    accesses: dict[str, tuple[Node, ...]] = field(default_factory=dict)  # The last write, and later reads.
    turns: Counter[Block] = field(default_factory=Counter)

    def fork(self, block: Block) -> "_Run":
        return _Run(
            block, 0, dict(self.values), self.is_raw, self.work, self.nodes, accesses=dict(self.accesses)
        )

    def word(self, operand: Operand) -> Word:
        # A variable that is not here is not needed, or is still 0.
        return operand if isinstance(operand, int) else self.values.get(operand, 0)

    def is_known(self, word: Word) -> bool:
        """Whether it is a constant that means the same at every M."""
        return isinstance(word, int) and (not self.is_raw or word in (0, 1))

    def advance(self, decisions: Iterable[bool], gates: int, *, follow_constants: bool) -> bool:
        """Run until the end, a branch that is undecided, or the limit. Return whether the block is done."""
        pending = iter(decisions)
        performed = 0
        while True:
            block = self.block
            self.work.spend(_WORK_PER_INSTRUCTION)
            while self.position < len(block.instructions):
                if len(self.computed) >= gates or performed == _MOST_INSTRUCTIONS:
                    return False
                performed += 1
                self.work.spend(_WORK_PER_INSTRUCTION)
                self._perform(block.instructions[self.position])
                self.position += 1
            if not block.successors:
                return True
            passes: bool | None = True
            if len(block.successors) == 2:
                passes = next(pending, None)
                test = self.word(block.test)
                if passes is None and follow_constants and self.is_known(test) and not block.starts_loop:
                    passes = test != 0
            if passes is None:
                return True
            self.block = block.successors[0 if passes else 1]
            self.position = 0
            self.turns[self.block] += 1
            if self.turns[self.block] > _MOST_TURNS:
                return False

    def make_node(self, operation: str, arguments: tuple[Word, ...], after: tuple[Node, ...] = ()) -> Node:
        if operation in _SYMMETRIC:
            arguments = tuple(sorted(arguments, key=_sort_key))
        key = (operation, arguments, after)
        node = self.nodes.get(key)
        if node is None:
            node = self.nodes[key] = Node(limits.REGISTERS + len(self.nodes), operation, arguments, after)
        self.computed.add(node)
        return node

    def _perform(self, instruction: Instruction) -> None:
        arguments = tuple([self.word(argument) for argument in instruction.arguments])
        if instruction.operation == "copy":
            result = arguments[0]
        elif instruction.region:
            result = self._access(instruction, arguments)
        else:
            result = self._calculate(instruction.operation, arguments)
            if instruction.may_fault and isinstance(result, Node) and result.operation in ("div", "mod"):
                self.divisions.append(result)
        self.values[instruction.target] = result

    def _calculate(self, operation: str, arguments: tuple[Word, ...]) -> Word:
        if operation in ("lt", "le", "min", "max") and all(self._is_natural(each) for each in arguments):
            operation = f"s{operation}"
        if operation in ("add", "sub", "mul") or not self.is_raw or all(map(self._is_natural, arguments)):
            folded = fold(operation, arguments)
            if isinstance(folded, Node | int):
                return folded
        return self.make_node(operation, arguments)

    def _is_natural(self, word: Word) -> bool:
        return isinstance(word, int) and self.is_known(word) and word >= 0

    def _access(self, instruction: Instruction, arguments: tuple[Word, ...]) -> Word:
        earlier = self.accesses.get(instruction.region, ())
        if instruction.operation == "write":
            write = self.make_node("write", arguments, earlier)
            self.accesses[instruction.region] = (write,)
            self.writes.append(write)
            return 0
        last_write = earlier[:1] if earlier and earlier[0].operation == "write" else ()
        if last_write and last_write[0].arguments[0] == arguments[0]:
            return last_write[0].arguments[1]
        read = self.make_node("read", arguments, last_write)
        if read not in earlier:
            self.accesses[instruction.region] = (*earlier, read)
        return read


def _sort_key(word: Word) -> tuple[bool, int]:
    return (True, word) if isinstance(word, int) else (False, word.number)


def find_needed(roots: Iterable[Word]) -> list[Node]:
    """List the gates' results that these words depend on, themselves included, oldest first."""
    found: set[Node] = set()
    pending = list(roots)
    while pending:
        word = pending.pop()
        if isinstance(word, Node) and word.operation != "register" and word not in found:
            found.add(word)
            pending += word.arguments
    return sorted(found, key=lambda node: node.number)


class Stepper:
    """Finds every state that can be reached, and its steps."""

    def __init__(self, flow: Flow, liveness: Liveness, effort: Effort, is_raw: bool) -> None:
        self._liveness = liveness
        self._effort = effort
        self._work = Work(_MOST_WORK, "The program is too long to cut into steps. Make it shorter.")
        self._is_raw = is_raw
        self._states = [State(flow.entry, 0)]
        # It changes nothing, so a run that ignores halting keeps its result.
        self._halted = State(Block(), 0)
        self._numbers = {self._states[0]: 0}
        self._variables: dict[State, list[Variable]] = {self._states[0]: []}

    def find_steps(self) -> list[Step]:
        steps = []
        for number, state in enumerate(self._states):  # The list grows as steps lead to new states.
            for case in state.cases:
                steps.append(self._make_step(number, state, case))
            if len(steps) > limits.LAYER_WIDTH:
                raise TooLargeError(
                    f"The program has over {limits.LAYER_WIDTH:,} kinds of step. Make it shorter."
                )
        return steps

    def _make_step(self, number: int, state: State, case: Case) -> Step:
        variables = enumerate(self._variables[state], start=state.flag_count)
        values: dict[Variable, Word] = {variable: Node(position) for position, variable in variables}
        run = _Run(state.block, state.position, values, self._is_raw, self._work)
        is_at_end = run.advance(case.decisions, self._effort.gates, follow_constants=True)
        registers: list[Word] = []
        halts = is_at_end and not run.block.successors
        if halts:
            following = self._halted
        elif is_at_end:
            cases = tuple(self._look_ahead(run, run, registers, Case((), ())))
            following = State(run.block, run.position, len(registers), cases)
        else:
            following = State(run.block, run.position)
        next_state = self._number(following)
        registers += [run.word(variable) for variable in self._variables[following]]
        registers += _keep_faults(run, registers)
        require_registers(len(registers))
        return Step(number, case.flags, run.writes, registers, next_state, halts)

    def _number(self, state: State) -> int:
        if state not in self._numbers:
            self._numbers[state] = len(self._states)
            self._states.append(state)
            if state.cases[0].decisions:
                live = self._liveness.after(state.block)
            else:
                live = self._liveness.before(state.block, state.position)
            self._work.spend(_WORK_PER_INSTRUCTION * len(live) + 10 * len(state.block.instructions))
            self._variables[state] = sorted(live, key=lambda variable: variable.number)
        return self._numbers[state]

    def _look_ahead(self, step: _Run, run: _Run, flags: list[Word], case: Case) -> Iterator[Case]:
        """Split a case by the branch at which `run` stands, and then by the harmless branches after it."""
        test = run.word(run.block.test)
        for passes, successor in zip((True, False), run.block.successors, strict=True):
            tested = case.flags
            if run.is_known(test):
                if passes != (test != 0):
                    continue
            else:
                if test not in flags:
                    flags.append(test)
                if (flags.index(test), not passes) in tested:
                    continue
                tested += ((flags.index(test), passes),)
            split = Case(tested, (*case.decisions, passes))
            ahead = run.fork(successor)
            if len(split.decisions) < self._effort.branches and self._reaches_harmless_test(step, ahead):
                yield from self._look_ahead(step, ahead, flags, split)
            else:
                yield split

    def _reaches_harmless_test(self, step: _Run, ahead: _Run) -> bool:
        """Run on to the next branch. Its test is harmless if `step` can work it out with no new fault."""
        if not ahead.advance((), self._effort.gates, follow_constants=False) or not ahead.block.successors:
            return False
        for node in find_needed([ahead.word(ahead.block.test)]):
            if node in step.computed:
                continue
            if node.operation not in _NEVER_FAULT and not self._is_raw:
                return False
            if not step.computed.issuperset(node.after):
                return False
        return True


def require_registers(count: int) -> None:
    if count > limits.REGISTERS:
        raise TooLargeError(
            f"The program needs {count} registers at once, and a machine has at most {limits.REGISTERS}. "
            "Keep some of its values in a list."
        )


def _keep_faults(run: _Run, registers: list[Word]) -> list[Word]:
    """Join the divisions that nothing uses into one more register, since only a stored result faults."""
    if not run.divisions or run.is_raw:
        return []
    needed = set(find_needed([*run.writes, *registers]))
    unused = [node for node in dict.fromkeys(run.divisions) if node not in needed]
    while len(unused) > 1:
        unused.append(run.make_node("eq", (unused.pop(0), unused.pop(0))))
    return list(unused)
