"""Export a typed function's source.

A model file may come from anyone, so the export holds only what the compiler has read. Imports, unused
helpers, annotations and the messages of errors would all be run by Python unread, and are left out.
"""

import ast
import copy

from nram_bench.programs.compile.code.source import Source, parameter_names
from nram_bench.programs.compile.code.translation import translate
from nram_bench.signature import TYPES, Parameter, Signature

_ERRORS = ("ValueError", "IndexError", "ZeroDivisionError", "RuntimeError", "Exception")


def write_function(source: Source) -> str:
    """Write `solve`, after the constants and helpers that it uses."""
    assert source.signature
    translation = translate(source)
    pruner = _Pruner({(each.lineno, each.col_offset) for each in translation.used})
    constants = [ast.unparse(each) for each in source.constants.values() if each in translation.used]
    helpers = [
        each for each in source.functions.values() if each in translation.used and each is not source.main
    ]
    main = pruner.visit(copy.deepcopy(source.main))
    _restore_header(main, source.signature)
    # The model leaves its inputs as they were, so the export does too.
    copies = [ast.parse(f"{name} = {name}[:]").body[0] for name in translation.changed_lists]
    start = 0 if ast.get_docstring(main) is None else 1
    main.body[start:start] = copies
    parts = ["\n".join(constants)] if constants else []
    parts += [ast.unparse(pruner.visit(copy.deepcopy(each))) for each in helpers]
    parts.append(ast.unparse(main))
    return "\n\n\n".join(parts) + "\n"


def _restore_header(main: ast.FunctionDef, signature: Signature) -> None:
    """Name the function `solve`, and annotate it with the signature's types."""
    inputs = map(Parameter, parameter_names(main), signature.types[0])
    (header,) = ast.parse(f"{Signature(tuple(inputs), signature.outputs).header()} pass").body
    assert isinstance(header, ast.FunctionDef)
    header.args.defaults = main.args.defaults
    main.name = header.name
    main.args = header.args
    main.returns = header.returns


def _is_plain_type(annotation: ast.expr | None) -> bool:
    return annotation is not None and ast.unparse(annotation) in TYPES


class _Pruner(ast.NodeTransformer):
    """Removes what the compiler skips. `used` has the line and column of each function that it read."""

    def __init__(self, used: set[tuple[int, int]]) -> None:
        self._used = used

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        if (node.lineno, node.col_offset) not in self._used:
            return ast.Pass()
        for argument in (*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs):
            if not _is_plain_type(argument.annotation):
                argument.annotation = None
        if not _is_plain_type(node.returns):
            node.returns = None
        return self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        if _is_plain_type(node.annotation):
            return node
        if node.value is None:
            return ast.Pass()
        return ast.copy_location(ast.Assign([node.target], node.value), node)

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        return node if isinstance(node.msg, ast.Constant) else ast.Assert(node.test)

    def visit_Raise(self, node: ast.Raise) -> ast.AST:
        match node:
            case ast.Raise(ast.Call(ast.Name(name), [ast.Constant()], []), None) if name in _ERRORS:
                return node
        return ast.Raise(ast.Name("ValueError"))
