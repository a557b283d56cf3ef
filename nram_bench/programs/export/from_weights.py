"""Export a model as the machine that it is: `run` on a memory, and for a typed task `solve` around that."""

import textwrap

from nram_bench.errors import printable
from nram_bench.examples.layout import Layout
from nram_bench.examples.task import LEAST_STEPS, MOST_STEPS, STEPS_PER_TURN
from nram_bench.machine import Model
from nram_bench.programs.export.gates import GateWriter
from nram_bench.programs.export.steps import write_loop
from nram_bench.programs.render.printing import INDENT
from nram_bench.signature import Signature

_SIGNED = """\
def signed(word):
    return word - M if 2 * word >= M else word
"""

_ON_MEMORY = '''\
def run(memory, steps):
    """Run at most `steps` steps, and return the final memory. Values are modulo M, the memory's length."""
    M = len(memory)
    memory = [int(value) % M for value in memory]
    registers = [0] * {registers}
{loop}
    return memory'''

_ON_REGISTERS = '''\
def run(registers, steps, max_int):
    """Run at most `steps` steps, and return the final registers. Values are modulo M, which is `max_int`."""
    M = max_int
    registers = [int(value) % M for value in registers] + [0] * ({registers} - len(registers))
{loop}
    return registers'''

_ON_WIDE_WORDS = '''\
M = 2**32


{signed}

def word(value):
    if not -M <= 2 * value < M:
        raise OverflowError("The machine's words have 32 bits.")
    return value % M


def run(memory, steps):
    """Run at most `steps` steps on a dict of cells."""
    registers = [0] * {registers}
{loop}


def lay_out(inputs, room):
    """Make the starting memory: a header, the inputs' items, and room for each output list."""
    cells = [0] * {header}
    for cell, value in zip({input_cells}, inputs):
        if hasattr(value, "__len__"):
            cells[cell : cell + 2] = len(cells), len(value)
            cells += map(ord, value) if isinstance(value, str) else value
        else:
            cells[cell] = value
    for cell in {list_cells}:
        cells[cell] = len(cells)
        cells += [0] * room
    cells[{scratch_cell}] = len(cells)
    return [word(int(value)) for value in cells]


def {call}(*inputs):
    lengths = [len(value) for value in inputs if hasattr(value, "__len__")]
    largest = max([abs(int(value)) for value in inputs if not hasattr(value, "__len__")], default=0)
    steps = min({steps})
    room = 2 * sum(lengths) + 2
    while True:
        start = lay_out(inputs, room)
        memory = dict(enumerate(start))
        run(memory, steps)
        longest = max([memory[cell + 1] for cell in {list_cells}], default=0)
        if longest <= room:
            break
        if longest > {most_steps}:
            raise ValueError("The model gave no answer.")
        room = 2 * longest

    def items(cell):
        return [signed(memory[start[cell] + index]) for index in range(memory[cell + 1])]

    return {outputs}


{header_line}
    return {call}({arguments})'''

_OUTPUTS = {
    "int": "signed(memory[{}])",
    "bool": "(False, True)[memory[{}]]",
    "str": '"".join(map(chr, items({})))',
    "list[int]": "items({})",
}


def write_machine(model: Model, halt: bool) -> str:
    """Write a module that does what the model's weights do."""
    machine = model.machine
    gates = GateWriter(machine.gates, wide=model.signature is not None)
    definitions, loop = write_loop(model, gates, halt)
    if "signed(" in loop and not model.signature:
        loop = f"\n{_SIGNED}\n{loop}"
    loop = textwrap.indent(loop, INDENT)
    if model.signature:
        main = _write_typed(model, model.signature, loop)
    else:
        template = _ON_MEMORY if machine.uses_memory else _ON_REGISTERS
        main = template.format(registers=machine.registers, loop=loop)
    return "\n\n\n".join([_write_heading(model), *gates.definitions, *definitions, main]) + "\n"


def _write_heading(model: Model) -> str:
    """Names and sources are a user's text. They go in comments, past the lines that can name an encoding."""
    lines = ["A Neural Random-Access Machine in discrete mode, exported by nram-bench.", ""]
    if model.task:
        lines.append(f"Its task is {model.task}.")
    if model.step_limit:
        lines.append(f"Its step limit is {model.step_limit.per_size}n + {model.step_limit.extra} at size n.")
    if model.source:
        lines += ["Its file gives this source:", *(INDENT + line for line in model.source.splitlines())]
    return "\n".join(f"# {printable(line)}".rstrip() for line in lines).removesuffix("\n#")


def _write_typed(model: Model, signature: Signature, loop: str) -> str:
    layout = Layout(signature)
    outputs = list(zip(signature.outputs, layout.output_cells, strict=True))
    names = [parameter.name for parameter in signature.inputs]
    call = "call_model"
    while call in names:
        call += "_"
    # A task's limit goes by the size and by the outputs' lengths. The inputs have to stand in for both.
    limits = [f"{LEAST_STEPS} + {STEPS_PER_TURN} * (2 * sum(lengths) + largest) ** 2", str(MOST_STEPS)]
    if model.step_limit:
        limits.append(f"{model.step_limit.per_size} * max(lengths or [largest]) + {model.step_limit.extra}")
    return _ON_WIDE_WORDS.format(
        signed=_SIGNED,
        registers=model.machine.registers,
        loop=loop,
        header=layout.header_size,
        input_cells=list(layout.input_cells),
        list_cells=[cell for parameter, cell in outputs if parameter.is_sequence],
        scratch_cell=layout.scratch_cell,
        call=call,
        steps=", ".join(limits),
        most_steps=MOST_STEPS,
        outputs=", ".join(_OUTPUTS[parameter.type].format(cell) for parameter, cell in outputs),
        header_line=signature.header(),
        arguments=", ".join(names),
    )
