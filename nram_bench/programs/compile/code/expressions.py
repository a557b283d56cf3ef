"""Translate expressions, in Python's order of evaluation."""

import ast
from collections.abc import Callable, Sequence

from nram_bench.machine.words import MOST
from nram_bench.programs.compile.code import calls, operators
from nram_bench.programs.compile.code.context import Context
from nram_bench.programs.compile.code.flow import MOST_INSTRUCTIONS, Block, Operand, RefusedError
from nram_bench.programs.compile.code.iteration import for_each
from nram_bench.programs.compile.code.names import list_assigned
from nram_bench.programs.compile.code.values import (
    UNKNOWN,
    Generator,
    Plain,
    Value,
    make_tuple,
    number,
)

_LARGEST_EXPONENT = 64  # Any more gives a number that is refused just the same.
_FIXES: dict[type[ast.expr], str] = {
    ast.Dict: "Use a list, indexed by the key",
    ast.DictComp: "Use a list, indexed by the key",
    ast.Set: "Use a list, with `in` and append",
    ast.SetComp: "Use a list, with `in` and append",
    ast.Lambda: "Write the loop out",
    ast.NamedExpr: "Assign it in a statement of its own",
    ast.JoinedStr: "Join strings with + and str(…)",
    ast.Starred: "Use a slice, or + between lists",
    ast.Yield: "Append to a list, and return that",
    ast.Attribute: "Use integers, strings and lists alone. For infinity, take 10**9",
}


def evaluate(context: Context, node: ast.expr) -> Value:
    """Translate an expression. One that is refused has an unknown value."""
    return context.attempt(node, lambda: _evaluate(context, node)) or UNKNOWN


def branch(context: Context, node: ast.expr, passed: Block, failed: Block) -> None:
    """Translate a test, and go to one block or the other."""
    match node:
        case ast.UnaryOp(ast.Not(), operand):
            branch(context, operand, failed, passed)
        case ast.BoolOp(operator, [*firsts, last]):
            for operand in firsts:
                undecided = Block()
                if isinstance(operator, ast.And):
                    branch(context, operand, undecided, failed)
                else:
                    branch(context, operand, passed, undecided)
                context.flow.start(undecided)
            branch(context, last, passed, failed)
        case _:
            test = context.attempt(node, lambda: Value(Plain.INT, _test(context, node)))
            context.flow.branch(test.word if test else context.flow.variable(), passed, failed)


def leave_unless(context: Context, node: ast.expr, target: Block) -> None:
    """Translate a test, and go to `target` if it fails."""
    passed = Block()
    branch(context, node, passed, target)
    context.flow.start(passed)


def assign(context: Context, target: ast.expr, value: Value) -> None:
    """Translate the assignment of a value to a name, an item, or a tuple of those."""
    match target:
        case ast.Name(name):
            context.store_name(name, value)
        case ast.Subscript(_, ast.Slice()):
            raise RefusedError("Assign the items one by one in a loop")
        case ast.Subscript(container, index):
            operators.set_item(context, evaluate(context, container), evaluate(context, index), value)
        case ast.Tuple(targets) | ast.List(targets):
            for each, part in zip(targets, _unpack(context, value, len(targets)), strict=True):
                assign(context, each, part)
        case _:
            raise RefusedError("Assign to a name, to an item, or to a tuple of those without *")


def _unpack(context: Context, value: Value, count: int) -> Sequence[Value]:
    if value.parts:
        if len(value.parts) != count:
            raise RefusedError(f"Give {len(value.parts)} names for the {len(value.parts)} values")
        return value.parts
    value = context.as_sequence(value)
    context.flow.check(context.flow.apply("eq", context.lists.length(value), count))
    return [context.item_from_word(value, context.lists.read(value, position)) for position in range(count)]


def _test(context: Context, node: ast.expr) -> Operand:
    return operators.truth(context, _evaluate(context, node))


def _evaluate(context: Context, node: ast.expr) -> Value:
    literal = _fold_literal(node)
    if literal is not None:
        return operators.constant(literal)
    match node:
        case ast.Name(name):
            return context.load_name(name)
        case ast.Constant(str(text)) if len(text) > MOST_INSTRUCTIONS:
            raise RefusedError("Make the string shorter")
        case ast.Constant(str(text)):
            characters = [Value(Plain.CHARACTER, ord(character)) for character in text]
            return characters[0] if len(text) == 1 else context.make_sequence(characters, is_text=True)
        case ast.Constant(None):
            raise RefusedError("Use a number such as -1, or a flag of its own, in place of None")
        case ast.Constant():
            raise RefusedError("Use an integer, since there are no floats or bytes")
        case ast.BinOp(ast.List([item]), ast.Mult(), count) | ast.BinOp(
            count, ast.Mult(), ast.List([item])
        ) if _fold_literal(item) == 0:
            return _make_zeros(context, evaluate(context, item), evaluate(context, count))
        case ast.BinOp(left, operator, right):
            return operators.calculate(context, operator, evaluate(context, left), evaluate(context, right))
        case ast.UnaryOp(operator, operand):
            return _evaluate_unary(context, operator, evaluate(context, operand))
        case ast.BoolOp(operator, operands):
            return _evaluate_and_or(context, operator, operands)
        case ast.Compare():
            return _evaluate_comparison(context, node)
        case ast.IfExp():
            return _evaluate_choice(context, node)
        case ast.Subscript(container, ast.Slice(start, stop, step)):
            sequence = evaluate(context, container)
            first, last, stride = (
                evaluate(context, bound) if bound else None for bound in (start, stop, step)
            )
            return operators.get_slice(context, sequence, first, last, stride or operators.constant(1))
        case ast.Subscript(container, index):
            return operators.get_item(context, evaluate(context, container), evaluate(context, index))
        case ast.Tuple([_, *_] as items):
            return make_tuple([evaluate(context, item) for item in items])
        case ast.List(items):
            return context.make_sequence([evaluate(context, item) for item in items])
        case ast.ListComp():
            return context.call_prelude("builtin_list", _make_generator(context, node))
        case ast.GeneratorExp():
            return _make_generator(context, node)
        case ast.Call():
            return _evaluate_call(context, node)
    raise RefusedError(_FIXES.get(type(node), "Use integers, strings and lists alone"))


def _fold_literal(node: ast.expr) -> int | None:
    """Work out a number such as `2**31 - 1`, whose parts need not fit a word."""
    match node:
        case ast.Constant(int(value)):
            return value
        case ast.UnaryOp(ast.USub(), operand):
            inner = _fold_literal(operand)
            return None if inner is None else -inner
        case ast.BinOp(ast.Constant(int(base)), ast.Pow(), ast.Constant(int(exponent))):
            return min(base, 2**_LARGEST_EXPONENT) ** min(exponent, _LARGEST_EXPONENT)
        case ast.BinOp(ast.Constant(int(base)), ast.LShift(), ast.Constant(int(bits))):
            return base << min(bits, _LARGEST_EXPONENT)
        case ast.BinOp(
            ast.BinOp(ast.Constant(), ast.Pow() | ast.LShift()) as power, ast.Sub(), ast.Constant(int(less))
        ):
            inner = _fold_literal(power)
            return None if inner is None or less > MOST else inner - less
    return None


def _make_zeros(context: Context, zero: Value, count: Value) -> Value:
    """Translate `[0] * count`, which needs no loop, since scratch starts as 0."""
    lists = context.lists
    kind = context.new_type()
    context.inference.add_item(kind.storage, zero.type)
    return lists.make(kind, context.flow.apply("smax", number(count), 0))


def _evaluate_unary(context: Context, operator: ast.unaryop, operand: Value) -> Value:
    if isinstance(operator, ast.Not):
        return Value(Plain.BOOL, operators.negate(context, operators.truth(context, operand)))
    if isinstance(operator, ast.UAdd):
        return Value(Plain.INT, number(operand))
    minuend = operators.constant(-1 if isinstance(operator, ast.Invert) else 0)
    return operators.calculate(context, ast.Sub(), minuend, operand)


def _evaluate_and_or(context: Context, operator: ast.boolop, operands: Sequence[ast.expr]) -> Value:
    result = context.new_key("and or")
    decided = Block()
    for operand in operands[:-1]:
        value = evaluate(context, operand)
        context.store(result, value)
        test = context.flow.variable() if value.type is Plain.UNKNOWN else operators.truth(context, value)
        if isinstance(operator, ast.Or):
            test = operators.negate(context, test)
        context.flow.leave_unless(test, decided)
    context.store(result, evaluate(context, operands[-1]))
    context.flow.start(decided)
    return context.load(result)


def _evaluate_comparison(context: Context, node: ast.Compare) -> Value:
    left = evaluate(context, node.left)
    if len(node.ops) == 1:
        right = _evaluate_comparand(context, node.ops[0], left, node.comparators[0])
        return Value(Plain.BOOL, operators.compare(context, node.ops[0], left, right))
    result = context.flow.variable(1)
    decided = Block()
    for position, (operator, comparand) in enumerate(zip(node.ops, node.comparators, strict=True)):
        # A name or a number can be had without harm, which saves the branch.
        if position and not _is_harmless(context, comparand):
            context.flow.leave_unless(result, decided)
        right = evaluate(context, comparand)
        passes = operators.compare(context, operator, left, right)
        context.flow.copy(result, context.flow.apply("min", result, passes))
        left = right
    context.flow.start(decided)
    return Value(Plain.BOOL, context.flow.variable(result))


def _is_harmless(context: Context, node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) or (isinstance(node, ast.Name) and node.id in context.scope.fixed)


def _evaluate_comparand(context: Context, operator: ast.cmpop, left: Value, node: ast.expr) -> Value:
    """Translate a comparison's right side. For `in`, a literal's items are compared with no list made."""
    if isinstance(operator, ast.In | ast.NotIn):
        match node:
            case ast.List([_, *_] as items) | ast.Set(items):
                return make_tuple([evaluate(context, item) for item in items])
            case ast.Constant(str(text)) if text and left.type is Plain.CHARACTER:
                return make_tuple([Value(Plain.CHARACTER, ord(each)) for each in dict.fromkeys(text)])
    return evaluate(context, node)


def _evaluate_choice(context: Context, node: ast.IfExp) -> Value:
    result = context.new_key("choice")
    otherwise, after = Block(), Block()
    leave_unless(context, node.test, otherwise)
    context.store(result, evaluate(context, node.body))
    context.flow.jump(after)
    context.flow.start(otherwise)
    context.store(result, evaluate(context, node.orelse))
    context.flow.start(after)
    return context.load(result)


def _make_generator(context: Context, node: ast.ListComp | ast.GeneratorExp) -> Value:
    if any(clause.is_async for clause in node.generators):
        raise RefusedError("Leave out `async`")
    outermost = evaluate(context, node.generators[0].iter)
    names = frozenset(list_assigned(clause.target for clause in node.generators))
    scope = context.new_scope("comprehension", names, context.scope)

    def build_clause(depth: int, iterable: Value, body: Callable[[Value], None]) -> None:
        clause = node.generators[depth]

        def build_item(item: Value) -> None:
            skipped = Block()
            with context.within(scope):
                context.attempt(clause.target, lambda: assign(context, clause.target, item))
                for test in clause.ifs:
                    leave_unless(context, test, skipped)
                is_innermost = depth + 1 == len(node.generators)
                value = evaluate(context, node.elt if is_innermost else node.generators[depth + 1].iter)
            if is_innermost:
                body(value)
            else:
                build_clause(depth + 1, value, body)
            context.flow.start(skipped)

        for_each(context, iterable, build_item)

    return Value(Plain.ITERATOR, iterator=Generator(lambda body: build_clause(0, outermost, body)))


def _evaluate_call(context: Context, node: ast.Call) -> Value:
    match node.func:
        case ast.Name(name):
            calls.require_function(context, name)
            return calls.call_function(context, name, *_evaluate_arguments(context, node))
        case ast.Attribute(owner, name):
            return calls.call_method(
                context, evaluate(context, owner), name, *_evaluate_arguments(context, node)
            )
    raise RefusedError("Call a function by its name")


def _evaluate_arguments(context: Context, node: ast.Call) -> tuple[list[Value], dict[str, Value]]:
    arguments = [evaluate(context, argument) for argument in node.args]
    keywords = {}
    for keyword in node.keywords:
        if keyword.arg is None or keyword.arg in keywords:
            raise RefusedError("Name each argument once, without **")
        if keyword.arg == "key" and isinstance(keyword.value, ast.Lambda | ast.Attribute):
            raise RefusedError("Write the loop out, in place of key=")
        keywords[keyword.arg] = evaluate(context, keyword.value)
    return arguments, keywords
