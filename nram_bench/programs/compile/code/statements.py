"""Translate statements."""

import ast
import functools
from collections.abc import Sequence

from nram_bench.programs.compile.code import calls, operators
from nram_bench.programs.compile.code.context import Context, Problem
from nram_bench.programs.compile.code.expressions import assign, branch, evaluate, leave_unless
from nram_bench.programs.compile.code.flow import NO_IMPORTS, Block, Loop, RefusedError
from nram_bench.programs.compile.code.iteration import for_each
from nram_bench.programs.compile.code.values import (
    NONE,
    Plain,
    SequenceType,
    Value,
    is_list,
    is_text,
    wrong_type,
)

_FIXES: dict[type[ast.stmt], str] = {
    ast.Try: "Test for the case with `if`",
    ast.Match: "Use if and elif",
    ast.Delete: "Use pop",
    ast.Global: "Pass the value in, and return it",
    ast.Nonlocal: "Pass the value in, and return it",
    ast.Import: NO_IMPORTS,
    ast.ImportFrom: NO_IMPORTS,
    ast.FunctionDef: "Define a helper once, outside any `if` or loop",
}


def execute(context: Context, statements: Sequence[ast.stmt]) -> None:
    """Translate statements. One that is refused is skipped."""
    for statement in statements:
        context.attempt(statement, functools.partial(_execute, context, statement))


def _execute(context: Context, statement: ast.stmt) -> None:
    match statement:
        case ast.Pass() | ast.Expr(ast.Constant()) | ast.AnnAssign(ast.Name(), _, None):
            pass
        case ast.Expr(expression):
            evaluate(context, expression)
        case ast.Assign([ast.Name(name)], ast.BinOp(ast.Name(same), ast.Add(), added)) if (
            name == same and is_text(context.type_of(name))
        ):
            _update_name(context, name, ast.Add(), added)
        case ast.Assign(targets, expression):
            value = evaluate(context, expression)
            for target in targets:
                assign(context, target, value if len(targets) == 1 else value._replace(is_fresh=False))
        case ast.AnnAssign(target, _, ast.expr() as expression):
            assign(context, target, evaluate(context, expression))
        case ast.AugAssign(ast.Name(name), operator, expression):
            _update_name(context, name, operator, expression)
        case ast.AugAssign(ast.Subscript(container, index), operator, expression) if not isinstance(
            index, ast.Slice
        ):
            place = evaluate(context, container), evaluate(context, index)
            old = operators.get_item(context, *place)
            operators.set_item(
                context, *place, _update(context, old, operator, evaluate(context, expression))
            )
        case ast.If():
            _execute_if(context, statement)
        case ast.While():
            _execute_while(context, statement)
        case ast.For():
            _execute_for(context, statement)
        case ast.Break() | ast.Continue():
            if not context.scope.loops:
                raise RefusedError("Put it inside a loop")
            loop = context.scope.loops[-1]
            context.flow.jump(loop.done if isinstance(statement, ast.Break) else loop.again)
        case ast.Return(None | ast.Constant(None)):
            context.leave(NONE)
        case ast.Return(ast.expr() as expression):
            _execute_return(context, evaluate(context, expression))
        case ast.Assert(test):
            passed, failed = Block(), Block()
            branch(context, test, passed, failed)
            context.flow.start(failed)
            context.flow.fail()
            context.flow.start(passed)
        case ast.Raise():
            context.flow.fail()
        case ast.FunctionDef(name) if context.scope.functions.get(name) is statement:
            pass
        case _:
            raise RefusedError(_FIXES.get(type(statement), "Use an assignment, if, while, for or return"))


def _execute_return(context: Context, value: Value) -> None:
    try:
        context.leave(value)
    finally:
        context.flow.halt()  # Even if the value is refused, what follows cannot be reached.


def _update_name(context: Context, name: str, operator: ast.operator, expression: ast.expr) -> None:
    old = context.load_name(name)
    operand = evaluate(context, expression)
    if isinstance(old.type, SequenceType) and old.type.is_text and isinstance(operator, ast.Add):
        if not is_text(operand.type):
            raise wrong_type("a string", operand.type)
        calls.extend(context, old, operand)
    else:
        context.store_name(name, _update(context, old, operator, operand))


def _update(context: Context, old: Value, operator: ast.operator, operand: Value) -> Value:
    """The result of an assignment such as `+=`, which changes a list in place."""
    if not is_list(old.type):
        return operators.calculate(context, operator, old, operand)
    if not isinstance(operator, ast.Add):
        raise RefusedError("Write it as `xs = xs * n`")
    calls.extend(context, old, operand)
    return old


def _execute_if(context: Context, statement: ast.If) -> None:
    otherwise, after = Block(), Block()
    leave_unless(context, statement.test, otherwise)
    execute(context, statement.body)
    context.flow.jump(after)
    context.flow.start(otherwise)
    execute(context, statement.orelse)
    context.flow.start(after)


def _execute_while(context: Context, statement: ast.While) -> None:
    after = Block()
    with context.flow.loop() as loop:
        leave_unless(context, statement.test, loop.done)
        _execute_body(context, statement.body, after)
    execute(context, statement.orelse)
    context.flow.start(after)


def _execute_for(context: Context, statement: ast.For) -> None:
    after = Block()

    def build_item(item: Value) -> None:
        context.attempt(statement.target, lambda: assign(context, statement.target, item))
        _execute_body(context, statement.body, after)

    iterable = evaluate(context, statement.iter)
    if iterable.type is Plain.UNKNOWN:  # The body may be what teaches its type.
        with context.flow.count_to(context.flow.variable()):
            build_item(iterable)
        context.problems.append(Problem(context.place, wrong_type("a list", iterable.type)))
    else:
        for_each(context, iterable, build_item)
    execute(context, statement.orelse)
    context.flow.start(after)


def _execute_body(context: Context, body: Sequence[ast.stmt], after_loop: Block) -> None:
    end_of_body = Block()
    loops = context.scope.loops
    loops.append(Loop(again=end_of_body, done=after_loop))
    execute(context, body)
    loops.pop()
    context.flow.start(end_of_body)
