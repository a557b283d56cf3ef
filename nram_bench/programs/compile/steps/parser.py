"""From a program in the step language to its circuits, one for each way through its `if` statements."""

import ast
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial, reduce
from itertools import islice
from typing import TypeVar

from nram_bench import limits
from nram_bench.errors import unknown_name
from nram_bench.machine.gates import ADD, BUILT_IN_GATES, EQ, LE, LT, MAX, MIN, NEGATE, READ, SUB, WRITE, Gate
from nram_bench.machine.words import LEAST, MOST
from nram_bench.programs.compile.text import error_at
from nram_bench.programs.graph import (
    ALWAYS,
    NEVER,
    SELECT,
    Condition,
    Graph,
    Node,
    StepGraph,
    Test,
    function_name,
)
from nram_bench.programs.work import Work

Known = Mapping[int, bool]  # Whether each of the registers tested so far is zero.
_Decision = TypeVar("_Decision")

# Each case goes through the text again, so the work is bounded as a whole.
_MOST_WORK = 30_000_000
_STATEMENT_WORK = 20
_TERM_WORK = 4
_TOO_LONG = "The program is too long for its number of cases. Test fewer registers, or make it shorter."

_COMPARISONS = {ast.Lt: LT, ast.LtE: LE, ast.Eq: EQ, ast.Gt: LT, ast.GtE: LE}
_NUMBERED_REGISTER = re.compile(r"r([1-9][0-9]{0,8})")
_BUILT_IN_FUNCTIONS = {function_name(gate): gate for gate in BUILT_IN_GATES}


class _UndecidedError(Exception):
    """A condition depends on a register that has not been tested yet."""

    def __init__(self, register: int) -> None:
        self.register = register


def split_cases(decide: Callable[[Known], _Decision], known: Known) -> Iterator[tuple[Known, _Decision]]:
    """Yield every result of `decide`, under disjoint extensions of `known` that together cover it."""
    pending = [known]
    while pending:
        case = pending.pop()
        try:
            yield case, decide(case)
        except _UndecidedError as undecided:
            pending += [{**case, undecided.register: is_zero} for is_zero in (False, True)]


class Program:
    """A parsed program. `circuits` has each case with its circuit, and `registers` each name's position."""

    def __init__(self, module: ast.Module, gates: Sequence[Gate] = ()) -> None:
        self.graph = Graph()
        self.registers: dict[str, int] = {}
        self._functions = _BUILT_IN_FUNCTIONS | {function_name(gate): gate for gate in gates}
        self._conditions: dict[ast.expr, Condition | None] = {}
        self.work = Work(_MOST_WORK, _TOO_LONG)
        statements = self._declare_registers(module)
        cases = split_cases(partial(self._walk, statements), {})
        self.circuits = list(islice(cases, limits.LAYER_WIDTH + 1))
        limits.require_within("The number of cases in a program", len(self.circuits), 1, limits.LAYER_WIDTH)

    def holds(self, condition: Condition, known: Known) -> bool:
        """Decide a condition under `split_cases`, which calls again once a missing register is known."""
        self.work.spend(_TERM_WORK * sum(map(len, condition)))
        possible = [term for term in condition if all(known.get(r, zero) == zero for r, zero in term)]
        untested = [[register for register, _ in term if register not in known] for term in possible]
        if possible and all(untested):
            raise _UndecidedError(min(untested, key=len)[0])
        return bool(possible)

    def _declare_registers(self, module: ast.Module) -> Sequence[ast.stmt]:
        """Note the registers' names, and return the statements after their declaration."""
        statements = module.body
        match statements:
            case [ast.Expr(ast.Call(ast.Name("registers"), names, [])) as declaration, *rest]:
                self.registers = {name.id: i for i, name in enumerate(names) if isinstance(name, ast.Name)}
                if len(self.registers) != len(names):
                    raise error_at(declaration, "Give each register a name of its own")
                statements = rest
        for node in ast.walk(module):
            if isinstance(node, ast.Name) and (numbered := _NUMBERED_REGISTER.fullmatch(node.id)):
                self.registers.setdefault(node.id, int(numbered[1]) - 1)
        return statements

    def _walk(self, statements: Sequence[ast.stmt], known: Known) -> StepGraph:
        self._known = known
        self._halt = NEVER
        self._variables: dict[str, Node] = {}
        self._writes: list[Node] = []
        self._updates: dict[int, Node] = {}
        self._run(statements)
        return StepGraph(tuple(self._writes), tuple(self._updates.items()), self._halt)

    def _run(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            self.work.spend(_STATEMENT_WORK)
            match statement:
                case ast.Assign([ast.Name() as target], value):
                    self._assign(target, self._evaluate(value))
                case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
                    for name, node in zip(targets, [self._evaluate(value) for value in values], strict=True):
                        self._assign(name, node)
                case ast.Expr(ast.Name("halt")):
                    self._halt = ALWAYS
                case ast.Expr(ast.Call() as call):
                    self._evaluate(call)
                case ast.If(test, body, []) if self._find_condition(test) is None and all(
                    map(_is_write, body)
                ):
                    self._write_if(self._evaluate_test(test), body)
                case ast.If(test, [ast.Expr(ast.Name("halt"))], []):
                    # It changes no gate, so it needs no case of its own.
                    self._halt += self._require_condition(test)
                    self.work.spend(len(self._halt))
                case ast.If(test, body, otherwise):
                    self._run(body if self.holds(self._require_condition(test), self._known) else otherwise)
                case ast.Pass():
                    pass
                case ast.For() | ast.While() | ast.Return():
                    raise error_at(statement, "For ordinary code, put it under `def run(memory):`")
                case _:
                    raise error_at(statement, "Use an assignment, write(address, value), if, halt or pass")

    def _write_if(self, passes: Node, writes: Sequence[ast.stmt]) -> None:
        """Guard writes by a value. The controller cannot see one, so a write may put back what was there."""
        for statement in writes:
            assert isinstance(statement, ast.Expr)
            assert isinstance(statement.value, ast.Call)
            address, value = map(self._evaluate, statement.value.args)
            self._apply(WRITE, address, self.graph.gate(SELECT, passes, value, self._apply(READ, address)))

    def _assign(self, target: ast.expr, node: Node) -> None:
        if not isinstance(target, ast.Name):
            raise error_at(target, "Assign to a name")
        if target.id not in self.registers:
            self._variables[target.id] = node
        elif self._updates.setdefault(self.registers[target.id], node) is not node:
            raise error_at(target, "Assign a register at most once in a step")

    def _evaluate(self, expression: ast.expr) -> Node:
        self.work.spend(_STATEMENT_WORK)
        match expression:
            case ast.Name(name) if name in self.registers:
                return self.graph.register(self.registers[name])
            case ast.Name(name) if name in self._variables:
                return self._variables[name]
            case ast.Name():
                raise error_at(expression, "Assign this name first, or use a register such as r1")
            case ast.Constant(int(number)):
                return self._make_number(expression, int(number))
            case ast.UnaryOp(ast.USub(), ast.Constant(int(number))):
                return self._make_number(expression, -number)
            case ast.Compare(left, [ast.NotEq()], [right]):
                first, second = self._evaluate(left), self._evaluate(right)
                difference = first if second.number == 0 else self.graph.gate(SUB, first, second)
                return self.graph.gate(LT, self.graph.number(0), difference)
            case ast.Compare(left, [comparison], [right]) if type(comparison) in _COMPARISONS:
                sides = [self._evaluate(left), self._evaluate(right)]
                if isinstance(comparison, ast.Gt | ast.GtE):
                    sides.reverse()
                return self.graph.gate(_COMPARISONS[type(comparison)], *sides)
            case ast.BinOp(left, ast.Add() | ast.Sub() as operator, right):
                return self._call(ADD if isinstance(operator, ast.Add) else SUB, [left, right])
            case ast.UnaryOp(ast.USub(), operand):
                return self._call(NEGATE, [operand])
            case ast.Call(ast.Name(name), arguments, []):
                if name not in self._functions:
                    raise unknown_name(f"gate on line {expression.lineno}:", name, self._functions)
                gate = self._functions[name]
                if len(arguments) != gate.arity:
                    raise error_at(expression, f"Give {name} {gate.arity} argument(s)")
                return self._call(gate, arguments)
            case ast.IfExp():
                return self._evaluate_choice(expression)
        raise error_at(
            expression,
            "Use a number, a name, +, -, a comparison, a gate such as mul(a, b), or `a if test else b`",
        )

    def _make_number(self, place: ast.expr, number: int) -> Node:
        if not LEAST <= number <= MOST:
            raise error_at(place, f"Use a number from {LEAST:,} to {MOST:,}")
        return self.graph.number(number)

    def _evaluate_choice(self, choice: ast.IfExp) -> Node:
        writes = len(self._writes)
        options = [self._evaluate(choice.body), self._evaluate(choice.orelse)]
        condition = self._find_condition(choice.test)
        if condition is None:
            node = self.graph.gate(SELECT, self._evaluate_test(choice.test), *options)
        else:
            self.work.spend(len(condition))
            node = self.graph.choice([condition], options)
        if len(self._writes) != writes:
            raise error_at(choice, "Put a conditional write under an if statement")
        return node

    def _evaluate_test(self, test: ast.expr) -> Node:
        """Make the node that is 1 if a test of values passes, and else 0."""
        if not isinstance(test, ast.BoolOp):
            return self.graph.truth(self._evaluate(test))
        parts = [node.tested or node for node in map(self._evaluate_test, test.values)]
        gate = MIN if isinstance(test.op, ast.And) else MAX
        return self.graph.truth(reduce(partial(self.graph.gate, gate), parts))

    def _call(self, gate: Gate, arguments: Sequence[ast.expr]) -> Node:
        return self._apply(gate, *map(self._evaluate, arguments))

    def _apply(self, gate: Gate, *arguments: Node) -> Node:
        self.work.spend(2 * _STATEMENT_WORK)
        node = self.graph.gate(gate, *arguments, turn=len(self._writes))
        if gate != WRITE:
            return node
        self._writes.append(node)
        return self.graph.number(0)

    def _find_condition(self, expression: ast.expr) -> Condition | None:
        """Read a test as a condition on registers, or give None if the controller cannot decide it."""
        if expression not in self._conditions:
            terms = [_split(term, ast.And) for term in _split(expression, ast.Or)]
            tests = [list(map(self._read_test, term)) for term in terms]
            condition = tuple(tuple(filter(None, term)) for term in tests)
            self._conditions[expression] = condition if all(map(all, tests)) else None
        return self._conditions[expression]

    def _require_condition(self, expression: ast.expr) -> Condition:
        condition = self._find_condition(expression)
        if condition is None:
            fix = "Test registers against 0, as in `r1 == 0 and r2 != 0 or r3 == 0`"
            raise error_at(expression, f"{fix}. Any other test may guard only writes, with no else")
        return condition

    def _read_test(self, expression: ast.expr) -> Test | None:
        match expression:
            case ast.Compare(ast.Name(name), [ast.Eq() | ast.NotEq() as operator], [ast.Constant(0)]):
                if name in self.registers:
                    return self.registers[name], isinstance(operator, ast.Eq)
        return None


def _is_write(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Call(ast.Name("write"), [_, _], [])):
            return True
    return False


def _split(expression: ast.expr, operator: type[ast.boolop]) -> list[ast.expr]:
    if isinstance(expression, ast.BoolOp) and isinstance(expression.op, operator):
        return expression.values
    return [expression]
