"""Compile a program's text to a model. docs/programs.md has both languages."""

from dataclasses import replace

from nram_bench.errors import InputError
from nram_bench.machine import Machine, Model
from nram_bench.programs.compile.code.scheduling import build_from_flow
from nram_bench.programs.compile.code.source import has_function, read_source
from nram_bench.programs.compile.code.translation import translate
from nram_bench.programs.compile.steps.compiler import compile_steps
from nram_bench.programs.compile.text import parse, too_deep
from nram_bench.signature import Signature


def compile_program(
    text: str, machine: Machine | None = None, *, signature: Signature | None = None
) -> Model:
    """Compile a Python function, or a program in the step language. The text is parsed, never executed.

    A function is `def solve(…)` with annotations, or `def run(memory)`, and gets a machine that fits it.
    The step language gets `machine`, or else the paper's gates and any more that it needs. With a task's
    `signature`, a function's types must agree with it. docs/programs.md has both languages.

    >>> model = nb.compile_program("def run(memory): memory[0] = memory[memory[0]]")
    >>> nb.run_discrete(model, nb.Batch([[2, 0, 1, 0]])).memory.tolist()
    [[1, 0, 1, 0]]
    >>> nb.compile_program("def solve(xs: list[int]) -> int: return max(xs) - min(xs)").signature.header()
    'def solve(xs: list[int]) -> int:'
    """
    module = parse(text)
    try:
        if not has_function(module):
            return replace(compile_steps(module, machine), source=text, signature=signature)
        if machine:
            raise InputError("A function gets a machine that fits it, so give no machine.")
        source = read_source(module, signature)
        model = build_from_flow(translate(source).flow, is_raw=source.signature is None)
    except RecursionError as error:
        raise too_deep() from error
    return replace(model, source=text, signature=source.signature)
