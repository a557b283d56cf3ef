"""A function's code as plain values, without its comments, layout, docstrings or annotations."""

import ast
import dis
import functools
import linecache
import warnings
from collections.abc import Iterator
from types import CodeType
from typing import Any

_IGNORED_FIELDS = frozenset({"annotation", "returns", "type_comment", "type_params", "kind", "ctx"})


def definition(code: CodeType) -> ast.AST | None:
    """The syntax tree of this code, unless its source is missing or no longer compiles to it."""
    linecache.checkcache(code.co_filename)
    tree, compiled = _parsed("".join(linecache.getlines(code.co_filename)))
    wanted = instructions(code)
    for twin in compiled:
        if twin.co_qualname == code.co_qualname and instructions(twin) == wanted:
            return _node_of(twin, tree)
    return None


def outline(node: Any) -> Any:
    """A syntax tree as nested lists. Empty fields are left out, since newer Pythons add some."""
    if isinstance(node, list):
        return [outline(item) for item in node if not _is_docstring(item)]
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if not isinstance(node, ast.AST):
        return node
    fields = {name: outline(value) for name, value in ast.iter_fields(node) if name not in _IGNORED_FIELDS}
    return [type(node).__name__, {name: value for name, value in fields.items() if value}]


def walk(node: ast.AST) -> Iterator[ast.AST]:
    """Every node that `outline` keeps."""
    yield node
    for name, value in ast.iter_fields(node):
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST) and name not in _IGNORED_FIELDS:
                yield from walk(child)


def instructions(code: CodeType) -> list[Any]:
    """The bytecode without its positions. Unlike an outline, it differs between Python's versions."""
    arguments = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    steps = [step for step in dis.get_instructions(code) if step.opname not in ("NOP", "EXTENDED_ARG")]
    return [arguments, *((step.opname, _operand(step, steps)) for step in steps)]


def global_names(code: CodeType) -> set[str]:
    steps = (step for part in nested(code) for step in dis.get_instructions(part))
    return {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}


def nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


def _operand(step: dis.Instruction, steps: list[dis.Instruction]) -> Any:
    if step.opcode in dis.hasjrel:  # Layout moves offsets, by way of NOPs.
        return sum(other.offset < step.argval for other in steps)
    if isinstance(step.argval, CodeType):
        return instructions(step.argval)
    return sorted(map(ascii, step.argval)) if isinstance(step.argval, frozenset) else ascii(step.argval)


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


@functools.lru_cache(maxsize=64)
def _parsed(source: str) -> tuple[ast.AST, list[CodeType]]:
    try:
        with warnings.catch_warnings(action="ignore"):  # Importing it has given them once.
            tree = ast.parse(source)
            return tree, list(nested(compile(tree, "<source>", "exec", dont_inherit=True)))
    except (SyntaxError, ValueError):
        return ast.Module([], []), []


def _node_of(code: CodeType, tree: ast.AST) -> ast.AST | None:
    # Lambdas may share a line, so they are told apart by where their instructions come from.
    starts = {(line, column) for line, _, column, end in code.co_positions() if column or end}
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            first_line = min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])
            if (node.name, first_line) == (code.co_name, code.co_firstlineno):
                return node
        elif isinstance(node, ast.Lambda):
            here = (code.co_name, code.co_firstlineno) == ("<lambda>", node.lineno)
            if here and (node.body.lineno, node.body.col_offset) in starts:
                return node
    return None
