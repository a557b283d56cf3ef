"""Match a call's arguments to a function's parameters, as Python does."""

import ast
from collections.abc import Callable, Sequence

from nram_bench.programs.compile.code.flow import RefusedError
from nram_bench.programs.compile.code.source import parameter_names
from nram_bench.programs.compile.code.values import Value, is_text, number, wrong_type


def match_arguments(
    function: ast.FunctionDef,
    arguments: Sequence[Value],
    keywords: dict[str, Value],
    evaluate: Callable[[ast.expr], Value],
    *,
    in_prelude: bool,
) -> dict[str, Value]:
    """Give each parameter its value. In the prelude, a value must be of the annotated type."""
    header = function.args
    names = parameter_names(function)
    positional = names[: len(names) - len(header.kwonlyargs)]
    if len(arguments) > len(positional):
        raise RefusedError("Give it fewer arguments")
    given = dict(zip(positional, arguments, strict=False))
    # A built-in takes by name only what has a default, or follows the *.
    unnamed = len(positional) - len(header.defaults) if in_prelude else len(header.posonlyargs)
    for name, value in keywords.items():
        if name not in names[unnamed:] or name in given:
            raise RefusedError(f"Leave out {name}=")
        given[name] = value
    defaults: dict[str, ast.expr | None] = dict(
        zip(reversed(positional), reversed(header.defaults), strict=False)
    )
    defaults.update(zip(names[len(positional) :], header.kw_defaults, strict=True))
    for name in names:
        if name not in given:
            default = defaults.get(name)
            if default is None:
                raise RefusedError("Give it more arguments" if in_prelude else f"Give it a value for {name}")
            given[name] = evaluate(default)
    if in_prelude:
        for parameter in (*header.args, *header.kwonlyargs):
            _require_type(parameter.annotation, given[parameter.arg])
    return given


def _require_type(annotation: ast.expr | None, value: Value) -> None:
    match annotation:
        case ast.Name("int" | "bool"):
            number(value)
        case ast.Name("str") if not is_text(value.type):
            raise wrong_type("a string", value.type)
