"""Translate calls of built-in functions and of methods. Those that need a loop are in the prelude."""

import functools
import sys
from collections.abc import Sequence

from nram_bench.programs.compile.code import iteration
from nram_bench.programs.compile.code.context import Context
from nram_bench.programs.compile.code.flow import NO_IMPORTS, RefusedError
from nram_bench.programs.compile.code.operators import apply_ordered, are_words, length, negate, truth
from nram_bench.programs.compile.code.source import read_prelude
from nram_bench.programs.compile.code.values import (
    NONE,
    NUMBERS,
    Cursor,
    Plain,
    SequenceType,
    Value,
    is_list,
    is_text,
    number,
    wrong_type,
)

_DIRECT = (
    "abs",
    "bool",
    "chr",
    "enumerate",
    "int",
    "len",
    "max",
    "min",
    "ord",
    "range",
    "reversed",
    "str",
    "zip",
)
_FIXES = {
    "float": "Use an integer such as 10**9, since there are no floats",
    "print": "Remove it, and return the result",
    "set": "Use a list, with `in` and append",
    "dict": "Use a list, indexed by the key",
    "map": "Use a comprehension",
    "filter": "Use a comprehension with `if`",
    "tuple": "Use a list",
    "read": "Index the memory, as in memory[i]",
    "write": "Assign to the memory, as in memory[i] = x",
}


def call_function(context: Context, name: str, arguments: list[Value], keywords: dict[str, Value]) -> Value:
    """Translate a call of a helper or a built-in function."""
    home = context.find_scope(name)
    if home and name in home.functions:
        return context.inline(home.functions[name], home, arguments, keywords)
    if context.scope.in_prelude:
        if name == "make_blank":
            return context.lists.make(context.new_type(), number(arguments[0]))
        if name == "append_item":
            context.lists.append(arguments[0], context.word_for_item(*arguments))
            return NONE
        if name in read_prelude():
            return context.call_prelude(name, *arguments)
    elif name in context.source.imported:
        raise RefusedError(NO_IMPORTS)
    elif home or name in context.source.constants:
        raise RefusedError(f"{name} is a variable here, so it cannot be called. Rename the variable")
    if name in ("min", "max"):
        return _call_extreme(context, name, arguments, keywords)
    if name == "enumerate" and list(keywords) == ["start"]:
        arguments = [*arguments, keywords.pop("start")]
    if name in _DIRECT and not keywords:
        return _call_direct(context, name, arguments)
    if name in _DIRECT:
        raise RefusedError(f"Leave out {next(iter(keywords))}=")
    if name == "list" and not arguments and not keywords:
        return context.make_sequence([])
    return context.inline(read_prelude()[f"builtin_{name}"], None, arguments, keywords)


def require_function(context: Context, name: str) -> None:
    """Refuse a call of an unknown function before its arguments are, since that says more."""
    is_defined = (
        context.find_scope(name) or name in context.source.imported or name in context.source.constants
    )
    if is_defined or context.scope.in_prelude or name in _DIRECT or f"builtin_{name}" in read_prelude():
        return
    known = ", ".join(sorted([*_DIRECT, *_list_prelude("builtin_")]))
    raise RefusedError(_FIXES.get(name, f"Define it, or use one of {known}"))


def call_method(
    context: Context, owner: Value, name: str, arguments: list[Value], keywords: dict[str, Value]
) -> Value:
    """Translate `owner.name(…)`."""
    if owner.type is Plain.CHARACTER and f"character_{name}" in read_prelude():
        return context.inline(read_prelude()[f"character_{name}"], None, [owner, *arguments], keywords)
    if owner.type is Plain.MEMORY and name in ("count", "index"):
        return context.call_prelude(f"list_{name}", owner, *arguments)
    owner = context.as_sequence(owner)
    if is_list(owner.type) and not keywords:
        match name, arguments:
            case "append", [item]:
                context.lists.append(owner, context.word_for_item(owner, item))
                return NONE
            case "pop", []:
                return context.item_from_word(owner, context.lists.pop(owner))
            case "extend", [items]:
                return extend(context, owner, items)
    prefix = "str_" if is_text(owner.type) else "list_"
    if prefix + name not in read_prelude():
        known = _list_prelude(prefix) + (["append"] if is_list(owner.type) else [])
        raise RefusedError(f"Use a loop, or one of the methods {', '.join(sorted(known))}")
    function = "split_at" if name == "split" and arguments else prefix + name
    return context.inline(read_prelude()[function], None, [owner, *arguments], keywords)


def extend(context: Context, sequence: Value, items: Value) -> Value:
    """Add items to a list or string in place."""
    if items.type is Plain.CHARACTER:
        context.lists.append(sequence, context.word_for_item(sequence, items))
    elif isinstance(items.type, SequenceType):
        context.call_prelude("append_sequence", sequence, items)
    else:
        context.call_prelude("list_extend", sequence, items)
    return NONE


def _list_prelude(prefix: str) -> list[str]:
    return [name.removeprefix(prefix) for name in read_prelude() if name.startswith(prefix)]


def _call_direct(context: Context, name: str, arguments: list[Value]) -> Value:
    flow = context.flow
    match name, arguments:
        case "len", [value]:
            return length(context, value)
        case "abs", [_] if context.is_raw:
            raise RefusedError(
                "Arithmetic on a raw memory is modulo M. For a distance, use max(a, b) - min(a, b)"
            )
        case "abs", [value]:
            return Value(Plain.INT, flow.apply("smax", number(value), flow.apply("sub", 0, value.word)))
        case "bool", [value]:
            return Value(Plain.BOOL, negate(context, negate(context, truth(context, value))))
        case "int", [value] if value.type is Plain.CHARACTER:
            return context.call_prelude("parse_digit", value)
        case "int", [value] if is_text(value.type):
            return context.call_prelude("parse_integer", value)
        case "int", [value]:
            return Value(Plain.INT, number(value))
        case "str", [value]:
            return _convert_to_text(context, value)
        case "ord", [value] if value.type is Plain.CHARACTER:
            return Value(Plain.INT, value.word)
        case "ord", [value] if is_text(value.type):
            flow.check(flow.apply("eq", context.lists.length(value), 1))
            return Value(Plain.INT, context.lists.read(value, 0))
        case "ord", [value]:
            raise wrong_type("a character", value.type)
        case "chr", [value]:
            flow.check(flow.apply("le", number(value), sys.maxunicode))
            return Value(Plain.CHARACTER, value.word)
    return Value(Plain.ITERATOR, iterator=_make_cursor(context, name, arguments))


def _make_cursor(context: Context, name: str, arguments: list[Value]) -> Cursor:
    match name, arguments:
        case "range", _:
            return iteration.make_range(context, arguments)
        case "enumerate", [iterable]:
            return iteration.make_enumerate(context, iterable, 0)
        case "enumerate", [iterable, start]:
            return iteration.make_enumerate(context, iterable, number(start))
        case "zip", [_, *_]:
            return iteration.make_zip(context, arguments)
        case "reversed", [iterable]:
            return iteration.make_reversed(context, iterable)
    raise RefusedError("Give it one argument")


def _convert_to_text(context: Context, value: Value) -> Value:
    if is_text(value.type):
        return value
    if value.type is Plain.BOOL:
        return context.call_prelude("format_truth", value)
    if value.type is Plain.INT_OR_BOOL:
        raise RefusedError("It may be an integer or a truth value. Use str(int(…))")
    return context.call_prelude("format_integer", Value(Plain.INT, number(value)))


def _call_extreme(
    context: Context, name: str, arguments: Sequence[Value], keywords: dict[str, Value]
) -> Value:
    """Translate `min` or `max`."""
    if not arguments:
        raise RefusedError("Give it a list, or two values or more")
    if len(arguments) > 1 and not keywords:
        return functools.reduce(functools.partial(_pick, context, name), arguments)
    if len(arguments) > 1:
        raise RefusedError(f"Leave out {next(iter(keywords))}=")
    items = arguments[0]
    if items.parts and not keywords:
        return functools.reduce(functools.partial(_pick, context, name), items.parts)
    if items.type is Plain.ITERATOR:
        items = context.call_prelude("builtin_list", items)
    function = f"find_{name}_or_default" if keywords else f"find_{name}"
    return context.inline(read_prelude()[function], None, [items], keywords)


def _pick(context: Context, name: str, first: Value, second: Value) -> Value:
    if not are_words(first, second):
        if first.type in NUMBERS or second.type in NUMBERS:
            number(first)
            number(second)
        return context.call_prelude(f"pick_{name}", first, second)
    kind = first.type if first.type is second.type else Plain.INT_OR_BOOL
    return Value(kind, apply_ordered(context, f"s{name}", first.word, second.word))
