"""From a program's text to its circuits. The text has Python's syntax, and is parsed but never run."""

import ast
import re
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial, reduce
from itertools import islice
from typing import TypeVar

from nram_bench import limits
from nram_bench.errors import InputError, unknown_name
from nram_bench.machine.gates import ADD, BUILT_IN_GATES, EQ, LE, LT, MAX, MIN, NEGATE, READ, SUB, WRITE, Gate
from nram_bench.programs.graph import (
    ALWAYS,
    LARGEST_NUMBER,
    NEVER,
    SELECT,
    Condition,
    Graph,
    Node,
    StepGraph,
    Test,
)
from nram_bench.programs.render.printing import function_name

Known = Mapping[int, bool]  # Whether each of the registers tested so far is zero.
_Decision = TypeVar("_Decision")
_MOST_CHARACTERS = 2**22
_COMPARISONS = {ast.Lt: LT, ast.LtE: LE, ast.Eq: EQ, ast.Gt: LT, ast.GtE: LE}
_NUMBERED_REGISTER = re.compile(r"r([1-9][0-9]{0,8})")


class _UndecidedError(Exception):
    """Its argument is the register to test next."""


def holds(condition: Condition, known: Known) -> bool:
    """For use under `cases`, which calls again once the register that this lacks is known."""
    possible = [term for term in condition if all(known.get(r, zero) == zero for r, zero in term)]
    untested = [[register for register, _ in term if register not in known] for term in possible]
    if possible and all(untested):
        raise _UndecidedError(min(untested, key=len)[0])
    return bool(possible)


def cases(decide: Callable[[Known], _Decision], known: Known) -> Iterator[tuple[Known, _Decision]]:
    """Every result of `decide`, under disjoint extensions of `known` that together cover it."""
    pending = [known]
    while pending:
        try:
            yield (known := pending.pop()), decide(known)
        except _UndecidedError as undecided:
            pending += [{**known, undecided.args[0]: is_zero} for is_zero in (False, True)]


class Program:
    """`circuits` has the circuit for each way through the `if` statements."""

    def __init__(self, text: str, gates: Sequence[Gate]) -> None:
        module, self.graph = _parsed(text), Graph()
        self._functions = {function_name(gate): gate for gate in (*BUILT_IN_GATES, *gates)}
        self.registers: dict[str, int] = {}
        match statements := module.body:
            case [ast.Expr(ast.Call(ast.Name("registers"), names, [])) as declaration, *statements]:
                self.registers = {name.id: i for i, name in enumerate(names) if isinstance(name, ast.Name)}
                if len(self.registers) != len(names):
                    raise _error(declaration, "Give each register a name of its own")
        for node in ast.walk(module):
            if isinstance(node, ast.Name) and (numbered := _NUMBERED_REGISTER.fullmatch(node.id)):
                self.registers.setdefault(node.id, int(numbered[1]) - 1)
        try:
            self.circuits = [*islice(cases(partial(self._walk, statements), {}), limits.LAYER_WIDTH + 1)]
        except RecursionError as error:
            raise InputError("The program is nested too deeply. Name some of its parts.") from error
        limits.require_within("The number of cases in a program", len(self.circuits), 1, limits.LAYER_WIDTH)

    def _walk(self, statements: Sequence[ast.stmt], known: Known) -> StepGraph:
        self._known, self._halt = known, NEVER
        self._variables: dict[str, Node] = {}
        self._writes: list[Node] = []
        self._updates: dict[int, Node] = {}
        self._run(statements)
        return StepGraph(tuple(self._writes), tuple(self._updates.items()), self._halt)

    def _run(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            match statement:
                case ast.Expr(ast.Name("halt")):
                    self._halt = ALWAYS
                case ast.If(test, body, []) if not self._is_condition(test) and all(map(_is_write, body)):
                    self._write_if(self._passes(test), body)
                case ast.If(test, [ast.Expr(ast.Name("halt"))], []):
                    self._halt += self._condition(test)  # It changes no gate, so it needs no case of its own.
                case ast.If(test, body, otherwise):
                    self._run(body if holds(self._condition(test), self._known) else otherwise)
                case ast.Expr(ast.Call() as call):
                    self._value(call)
                case ast.Assign([ast.Name() as target], value):
                    self._assign(target, self._value(value))
                case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
                    for name, node in zip(targets, [self._value(value) for value in values], strict=True):
                        self._assign(name, node)
                case ast.Pass():
                    pass
                case _:
                    raise _error(statement, "Use an assignment, write(address, value), if, halt or pass")

    def _write_if(self, passes: Node, writes: Sequence[ast.stmt]) -> None:
        """The controller cannot see a value, so the write always happens, and may put back what was there."""
        for statement in writes:
            assert isinstance(statement, ast.Expr)
            assert isinstance(statement.value, ast.Call)
            address, value = map(self._value, statement.value.args)
            self._apply(WRITE, address, self.graph.gate(SELECT, passes, value, self._apply(READ, address)))

    def _assign(self, target: ast.expr, node: Node) -> None:
        if not isinstance(target, ast.Name):
            raise _error(target, "Assign to a name")
        if target.id not in self.registers:
            self._variables[target.id] = node
        elif self._updates.setdefault(self.registers[target.id], node) is not node:
            raise _error(target, "Assign a register at most once in a step")

    def _value(self, expression: ast.expr) -> Node:
        match expression:
            case ast.Name(name) if name in self.registers:
                return self.graph.register(self.registers[name])
            case ast.Name(name) if name in self._variables:
                return self._variables[name]
            case ast.Name():
                raise _error(expression, "Assign this name first, or use a register such as r1")
            case ast.Constant(int(number)) if number <= LARGEST_NUMBER:
                return self.graph.number(int(number))
            case ast.UnaryOp(ast.USub(), ast.Constant(int(number))) if number <= LARGEST_NUMBER:
                return self.graph.number(-number)
            case ast.Compare(left, [ast.NotEq()], [right]):
                first, second = self._value(left), self._value(right)
                difference = first if second.number == 0 else self.graph.gate(SUB, first, second)
                return self.graph.gate(LT, self.graph.number(0), difference)
            case ast.Compare(left, [comparison], [right]) if type(comparison) in _COMPARISONS:
                sides = [self._value(left), self._value(right)]
                is_reversed = isinstance(comparison, ast.Gt | ast.GtE)
                return self.graph.gate(_COMPARISONS[type(comparison)], *sides[:: -1 if is_reversed else 1])
            case ast.BinOp(left, ast.Add() | ast.Sub() as operator, right):
                return self._gate(ADD if isinstance(operator, ast.Add) else SUB, [left, right])
            case ast.UnaryOp(ast.USub(), operand):
                return self._gate(NEGATE, [operand])
            case ast.Call(ast.Name(name), arguments, []):
                if name not in self._functions:
                    raise unknown_name(f"gate on line {expression.lineno}:", name, self._functions)
                gate = self._functions[name]
                if len(arguments) != gate.arity:
                    raise _error(expression, f"Give {name} {gate.arity} argument(s)")
                return self._gate(gate, arguments)
            case ast.IfExp(test, chosen, otherwise):
                writes = len(self._writes)
                options = [self._value(chosen), self._value(otherwise)]
                passes = None if self._is_condition(test) else self._passes(test)
                if len(self._writes) != writes:
                    raise _error(expression, "Put a conditional write under an if statement")
                if passes:
                    return self.graph.gate(SELECT, passes, *options)
                return self.graph.choice([self._condition(test)], options)
        raise _error(
            expression,
            f"Use 0, 1, 2 … {LARGEST_NUMBER}, a name, +, -, a comparison, a gate such as min(a, b), "
            "or `a if test else b`",
        )

    def _passes(self, test: ast.expr) -> Node:
        """1 if a test of values passes, and else 0."""
        if not isinstance(test, ast.BoolOp):
            return self.graph.truth(self._value(test))
        parts = [node.tested or node for node in map(self._passes, test.values)]
        return self.graph.truth(
            reduce(partial(self.graph.gate, MIN if isinstance(test.op, ast.And) else MAX), parts)
        )

    def _gate(self, gate: Gate, arguments: Sequence[ast.expr]) -> Node:
        return self._apply(gate, *map(self._value, arguments))

    def _apply(self, gate: Gate, *arguments: Node) -> Node:
        node = self.graph.gate(gate, *arguments, turn=len(self._writes))
        if gate != WRITE:
            return node
        self._writes.append(node)
        return self.graph.number(0)

    def _is_condition(self, expression: ast.expr) -> bool:
        """Whether the controller can decide it."""
        return all(self._test(test) for term in _terms(expression) for test in term)

    def _condition(self, expression: ast.expr) -> Condition:
        if not self._is_condition(expression):
            fix = "Test registers against 0, as in `r1 == 0 and r2 != 0 or r3 == 0`"
            raise _error(expression, f"{fix}. Any other test may guard only writes, with no else")
        return tuple(tuple(filter(None, map(self._test, term))) for term in _terms(expression))

    def _test(self, expression: ast.expr) -> Test | None:
        match expression:
            case ast.Compare(ast.Name(name), [ast.Eq() | ast.NotEq() as operator], [ast.Constant(0)]):
                if name in self.registers:
                    return self.registers[name], isinstance(operator, ast.Eq)
        return None


def _parsed(text: str) -> ast.Module:
    limits.require_within("The length of a program", len(text), 0, _MOST_CHARACTERS)
    # As editors save it or web pages give it: a byte-order mark, any line ends, any kind of space.
    text = re.sub(r"[^\S\n\t\f]", " ", re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff")))
    try:
        return ast.parse(textwrap.dedent(text))
    except SyntaxError as error:
        raise InputError(f"Line {error.lineno or 1} of the program: {error.msg}.") from error
    except (ValueError, MemoryError, RecursionError) as error:
        raise InputError("The program is not plain text, or is nested too deeply.") from error


def _is_write(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Call(ast.Name("write"), [_, _], [])):
            return True
    return False


def _terms(expression: ast.expr) -> list[list[ast.expr]]:
    return [_operands(term, ast.And) for term in _operands(expression, ast.Or)]


def _operands(expression: ast.expr, operator: type[ast.boolop]) -> list[ast.expr]:
    if isinstance(expression, ast.BoolOp) and isinstance(expression.op, operator):
        return expression.values
    return [expression]


def _error(place: ast.stmt | ast.expr, fix: str) -> InputError:
    found = ast.unparse(place).splitlines()[0][:60]
    return InputError(f"Line {place.lineno} of the program cannot have `{found}`. {fix}.")
