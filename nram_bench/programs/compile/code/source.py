"""Find the function to compile in a text, with its signature, its helpers and its constants."""

import ast
import functools
from dataclasses import dataclass
from importlib import resources

from nram_bench.errors import about
from nram_bench.programs.compile.text import error_at
from nram_bench.signature import TYPES, Parameter, Signature

_TYPES_IN_WORDS = ", ".join(TYPES)


@dataclass
class Source:
    """What a text defines. `signature` is None for a function on a raw memory."""

    main: ast.FunctionDef
    signature: Signature | None
    functions: dict[str, ast.FunctionDef]
    constants: dict[str, ast.Assign]
    imported: set[str]


def has_function(module: ast.Module) -> bool:
    """Whether the text is ordinary code, and not in the step language."""
    return any(isinstance(statement, ast.FunctionDef) for statement in module.body)


def read_source(module: ast.Module, expected: Signature | None = None) -> Source:
    """Sort a text's statements. With an `expected` signature, annotations are optional but must agree."""
    functions: dict[str, ast.FunctionDef] = {}
    constants: dict[str, ast.Assign] = {}
    imported: set[str] = set()
    for statement in module.body:
        match statement:
            case ast.FunctionDef(name) | ast.Assign([ast.Name(name)]) if (
                name in functions or name in constants
            ):
                raise error_at(statement, f"Define {name} only once")
            case ast.FunctionDef(name):
                functions[name] = statement
            case ast.Assign([ast.Name(name)], value) if is_literal(value):
                constants[name] = statement
            case ast.Import(aliases) | ast.ImportFrom(_, aliases) if aliases[0].name != "*":
                imported.update(alias.asname or alias.name for alias in aliases)
            case ast.ImportFrom("typing") | ast.Expr(ast.Constant(str())):
                pass
            case ast.If(ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant("__main__")]), _, []):
                pass
            case _:
                raise error_at(statement, "Move it into the function. Only numbers and strings may be global")
    main = _find_main(functions)
    if main.args.kwonlyargs:
        raise error_at(main, "Give each argument a plain name, without *")
    is_raw = (main.name == "run" and not main.returns) or _takes_memory(main)
    if is_raw and expected:
        raise error_at(main, f"This task needs `{expected.header()}`")
    if is_raw and len(parameter_names(main)) != 1:
        raise error_at(main, "Write `def run(memory):`, or `def solve(…)` with annotations")
    signature = None if is_raw else _read_signature(main, expected)
    return Source(main, signature, functions, constants, imported)


@functools.cache
def read_prelude() -> dict[str, ast.FunctionDef]:
    """Parse the functions that stand for Python's built-ins."""
    folder = resources.files(__package__) / "prelude"
    modules = [ast.parse((folder / name).read_bytes()) for name in ("general.py", "strings.py")]
    return {
        each.name: each for module in modules for each in module.body if isinstance(each, ast.FunctionDef)
    }


def is_literal(node: ast.expr) -> bool:
    """Whether it is a string, or arithmetic on numbers alone."""
    match node:
        case ast.Constant(int() | str()):
            return True
        case ast.UnaryOp(_, operand):
            return is_literal(operand)
        case ast.BinOp(left, _, right):
            return is_literal(left) and is_literal(right)
    return False


def parameter_names(function: ast.FunctionDef) -> list[str]:
    """List a function's parameters, and refuse a header with more than names, types and plain defaults."""
    arguments = function.args
    if function.decorator_list:
        raise error_at(function.decorator_list[0], "Remove the decorator")
    if arguments.vararg or arguments.kwarg:
        raise error_at(function, "Give each argument a plain name, without *")
    for default in (*arguments.defaults, *filter(None, arguments.kw_defaults)):
        if not is_literal(default):
            raise error_at(default, "Use a number or a string as a default")
    names = [argument.arg for argument in (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs)]
    if len(set(names)) < len(names):
        raise error_at(function, "Give each argument a name of its own")
    return names


def _find_main(functions: dict[str, ast.FunctionDef]) -> ast.FunctionDef:
    for name in ("solve", "run"):
        if name in functions:
            return functions[name]
    called = {
        node.id
        for name, function in functions.items()
        for node in ast.walk(function)
        if isinstance(node, ast.Name) and node.id != name
    }
    uncalled = [function for name, function in functions.items() if name not in called]
    if len(uncalled) != 1:
        raise error_at(
            list(functions.values())[-1], "Name the main function `solve`, or `run` on a raw memory"
        )
    return uncalled[0]


def _takes_memory(function: ast.FunctionDef) -> bool:
    """Whether it is `def run(memory: list[int]) -> None`."""
    return (
        function.name == "run" and isinstance(function.returns, ast.Constant) and not function.returns.value
    )


def _read_signature(function: ast.FunctionDef, expected: Signature | None) -> Signature:
    names = parameter_names(function)
    if expected and len(names) != len(expected.inputs):
        raise error_at(function, f"This task needs `{expected.header()}`")
    inputs = []
    for position, argument in enumerate((*function.args.posonlyargs, *function.args.args)):
        if argument.annotation:
            inputs.append(Parameter(argument.arg, _read_type(argument.annotation)))
        elif expected:
            inputs.append(Parameter(argument.arg, expected.inputs[position].type))
        else:
            raise error_at(
                argument, f"Annotate it, as in `{argument.arg}: int`, with one of {_TYPES_IN_WORDS}"
            )
    if function.returns:
        outputs = _read_outputs(function.returns)
    elif expected:
        outputs = expected.outputs
    else:
        raise error_at(function, f"Annotate its result, as in `-> int`, with {_TYPES_IN_WORDS} or a tuple")
    with about(f"Line {function.lineno} of the program"):
        found = Signature(tuple(inputs), outputs)
    if expected and found.types != expected.types:
        raise error_at(function, f"This task needs `{expected.header()}`")
    return expected or found


def _read_outputs(annotation: ast.expr) -> tuple[Parameter, ...]:
    match annotation:
        case ast.Tuple(items) | ast.Subscript(
            ast.Name("tuple" | "Tuple") | ast.Attribute(_, "Tuple"), ast.Tuple(items)
        ):
            if len(items) > 1:
                return tuple(
                    Parameter(f"output{n}", _read_type(item)) for n, item in enumerate(items, start=1)
                )
    return (Parameter("output", _read_type(annotation)),)


def _read_type(annotation: ast.expr) -> str:
    match annotation:
        case ast.Name(name) | ast.Constant(str(name)) if name in TYPES:
            return name
        case ast.Name("list" | "List"):
            return "list[int]"
        case ast.Subscript(
            ast.Name("list" | "List" | "Sequence") | ast.Attribute(_, "List"), ast.Name("int")
        ):
            return "list[int]"
    raise error_at(annotation, f"Use one of {_TYPES_IN_WORDS}, or for the result a tuple of those")
