"""Translate a whole function: read its arguments from the memory, infer its types, and write its results."""

import ast
import functools
from typing import NamedTuple

from nram_bench.errors import InputError
from nram_bench.examples.layout import Layout
from nram_bench.machine.words import LEAST
from nram_bench.programs.compile.code.context import Context, Facts
from nram_bench.programs.compile.code.expressions import evaluate
from nram_bench.programs.compile.code.flow import Flow, Operand, RefusedError
from nram_bench.programs.compile.code.lists import Lists
from nram_bench.programs.compile.code.source import Source, parameter_names
from nram_bench.programs.compile.code.statements import execute
from nram_bench.programs.compile.code.values import (
    NUMBERS,
    Inference,
    Plain,
    SequenceType,
    Trait,
    Value,
    describe,
    is_list,
    is_text,
    number,
    wrong_type,
)
from nram_bench.signature import Parameter

_MOST_PASSES = 30


class Translation(NamedTuple):
    """A function's flow, the definitions that it uses, and the input lists that it may change."""

    flow: Flow
    used: set[ast.stmt]
    changed_lists: list[str]


def translate(source: Source) -> Translation:
    """Translate the function again and again, until a pass learns nothing new of its types."""
    facts, inference = Facts(), Inference()
    for _ in range(_MOST_PASSES):
        inference.changed = False
        context = Context(source, facts, inference)
        context.execute = functools.partial(execute, context)
        context.evaluate = functools.partial(evaluate, context)
        context.attempt(source.main, functools.partial(_translate_main, context))
        if context.problems and not inference.changed:
            _assume_integers(inference)
        if inference.changed:
            continue
        if context.problems:
            raise context.first_error()
        return Translation(context.flow, context.used, context.changed_lists)
    raise InputError("The program's types cannot be worked out. Give each name a value before its first use.")


def _assume_integers(inference: Inference) -> None:
    """Take the lists that never get an item as lists of integers."""
    for storage in inference.storages:
        if storage.family.item is Plain.UNKNOWN:
            inference.add_item(storage, Plain.INT)


def _translate_main(context: Context) -> None:
    main, signature = context.source.main, context.source.signature
    if signature is None:
        arguments = [Value(Plain.MEMORY)]
        context.return_from_main = functools.partial(_return_memory, context)
    else:
        layout = Layout(signature)
        arguments = _read_inputs(context, layout)
        context.return_from_main = functools.partial(_write_outputs, context, layout)
    named = dict(zip(parameter_names(main), arguments, strict=True))
    context.changed_lists = [name for name, value in named.items() if is_list(value.type) and value.is_fresh]
    with context.within(context.enter(main, context.globals, named)):
        execute(context, main.body)
    if signature is None:
        context.flow.halt()
    else:
        context.flow.fail()  # Python would return None.


def _return_memory(context: Context, result: Value) -> None:
    if result.type not in (Plain.NONE, Plain.MEMORY):
        raise RefusedError("`run` changes the memory in place. Store the result, as in memory[0] = x")
    context.flow.halt()


def _read_inputs(context: Context, layout: Layout) -> list[Value]:
    flow = context.flow
    context.heap = Lists(flow, context.inference, flow.apply("read", layout.scratch_cell, region="address"))
    # Until the end the first output is one that no example has, so a run that is cut off is never right.
    first = layout.signature.outputs[0]
    _write_result(context, first, layout.output_cells[0], -1 if first.is_sequence else LEAST)
    fields = zip(layout.signature.inputs, layout.input_cells, strict=True)
    return [_read_input(context, parameter, cell) for parameter, cell in fields]


def _read_input(context: Context, parameter: Parameter, cell: int) -> Value:
    if not parameter.is_sequence:
        kind = Plain.BOOL if parameter.type == "bool" else Plain.INT
        return Value(kind, context.flow.apply("read", cell, region="input"))
    sequence = context.new_type(is_text=parameter.type == "str")
    if not sequence.is_text:
        context.inference.add_item(sequence.storage, Plain.INT)
    value = Value(sequence, cell + 1)
    if not sequence.has(Trait.CHANGES):
        return value
    # The function works on a copy, which has room to grow, and which keeps the program `clean`.
    copy = context.copy(value)
    context.inference.widen(sequence, copy.type)
    return copy


def _write_outputs(context: Context, layout: Layout, result: Value) -> None:
    outputs = layout.signature.outputs
    values = result.parts if len(outputs) > 1 else (result,)
    if len(values) != len(outputs):
        raise wrong_type(f"a tuple of {len(outputs)}", result.type)
    values = tuple(_check_output(context, *pair) for pair in zip(outputs, values, strict=True))
    words = [
        context.lists.length(value) if isinstance(value.type, SequenceType) else value.word
        for value in values
    ]
    fields = list(zip(outputs, layout.output_cells, values, words, strict=True))
    for parameter, cell, value, length in fields:
        if parameter.is_sequence:
            context.lists.copy_items(value, length, context.flow.apply("read", cell, region="address"))
    for parameter, cell, _, word in reversed(fields):
        _write_result(context, parameter, cell, word)
    context.flow.halt()


def _check_output(context: Context, parameter: Parameter, value: Value) -> Value:
    if not parameter.is_sequence:
        number(value)
        return value
    if not (is_text(value.type) if parameter.type == "str" else is_list(value.type)):
        raise wrong_type("a string" if parameter.type == "str" else "a list", value.type)
    value = context.as_sequence(value)
    assert isinstance(value.type, SequenceType)
    if not value.type.is_text and value.type.item not in (*NUMBERS, Plain.UNKNOWN):
        raise RefusedError(f"Return a list of integers, not one that holds {describe(value.type.item)}")
    return value


def _write_result(context: Context, parameter: Parameter, cell: int, word: Operand) -> None:
    """Write an output's value, or its length."""
    context.flow.apply("write", cell + parameter.is_sequence, word, region="output")
