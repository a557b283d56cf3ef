"""Choose the form of a model's export."""

from nram_bench.errors import InputError
from nram_bench.machine import MLP, Model
from nram_bench.programs.agreement import find_function
from nram_bench.programs.export.from_source import write_function
from nram_bench.programs.export.from_weights import write_machine


def export_python(model: Model, *, halt: bool = True) -> str:
    """Write the model as the text of a Python module that imports nothing.

    For a typed task it defines `solve(*inputs)`, which is the model's source if it has one. For a raw memory
    it defines `run(memory, steps)`, which returns the final memory. `halt=False` ignores the halting output.

    >>> model = nb.compile_program("def solve(xs: list[int]) -> int: return sum(xs)")
    >>> print(nb.export_python(model), end="")
    def solve(xs: list[int]) -> int:
        return sum(xs)
    >>> module = {}
    >>> exec(nb.export_python(nb.load_model("published:copy")), module)
    >>> module["run"]([3, 5, 4, 0, 0, 0], steps=16)[3:5]
    [5, 4]
    """
    if type(model.controller) is not MLP:
        raise InputError(
            f"Only a model with an mlp controller can be exported, not one with {model.controller.name!r}. "
            "Run it with `exec`, or with run_discrete."
        )
    source = find_function(model) if model.signature else None
    return write_function(source) if source else write_machine(model, halt)
