"""Write a gate as a Python expression on words, which run from 0 to M − 1."""

import ast
import builtins
import inspect
import operator
from collections.abc import Sequence

import numpy as np

from nram_bench.errors import InputError
from nram_bench.machine.gates import READ, WRITE, Gate, is_built_in

# These give one of their arguments, 0 or 1, so they need no reducing. They read their words as unsigned.
_EXACT = {
    "lt": "int({} < {})",
    "le": "int({} <= {})",
    "eq": "int({} == {})",
    "eq_zero": "int({} == 0)",
    "min": "min({}, {})",
    "max": "max({}, {})",
}
_ARITHMETIC = {
    "inc": "{} + 1",
    "dec": "{} - 1",
    "add": "{} + {}",
    "sub": "{} - {}",
    "negate": "-{}",
    "mul": "{} * {}",
    "div": "{} // {}",
    "mod": "{} % {}",
    "slt": "{} < {}",
    "sle": "{} <= {}",
    "smin": "min({}, {})",
    "smax": "max({}, {})",
}
# At a small M, a division by 0 gives 0.
_NARROW_DIVISION = {"div": "{0} // {1} if {1} else 0", "mod": "{0} % {1} if {1} else 0"}
# Functions without a source that a user's gate may well be.
_OPERATORS = (
    ("{} + {}", operator.add, np.add),
    ("{} - {}", operator.sub, np.subtract),
    ("{} * {}", operator.mul, np.multiply),
    ("{} & {}", operator.and_, np.bitwise_and),
    ("{} | {}", operator.or_, np.bitwise_or),
    ("{} ^ {}", operator.xor, np.bitwise_xor),
    ("{} != {}", operator.ne, np.not_equal),
    ("{} > {}", operator.gt, np.greater),
    ("{} >= {}", operator.ge, np.greater_equal),
    ("min({}, {})", min, np.minimum),
    ("max({}, {})", max, np.maximum),
    ("abs({})", abs, np.abs),
)


class GateWriter:
    """Writes one machine's gates. `definitions` has the functions that a user's own gates need."""

    def __init__(self, gates: Sequence[Gate], wide: bool) -> None:
        self.wide = wide
        self.definitions: list[str] = []
        self._templates = {gate: self._make_template(gate) for gate in dict.fromkeys(gates)}

    def write(self, gate: Gate, arguments: Sequence[str]) -> str:
        """Write the gate's result, or for `write` its statement."""
        return self._templates[gate].format(*arguments)

    def _make_template(self, gate: Gate) -> str:
        if gate == READ:
            return "memory.get({}, 0)" if self.wide else "memory[{}]"
        if gate == WRITE:
            return "memory[{}] = {}"
        if not is_built_in(gate):
            formula = self._copy_function(gate)
        elif gate.name in _EXACT:
            return _EXACT[gate.name]
        elif not gate.arity:
            value = int(gate.function())
            is_word = value in (0, 1) or (self.wide and value > 0)
            return str(value) if is_word else f"({value} % M)"
        elif gate.name in _NARROW_DIVISION and not self.wide:
            formula = _NARROW_DIVISION[gate.name]
        else:
            formula = _ARITHMETIC[gate.name]
        places = [f"{{{index}}}" for index in range(gate.arity)]
        if self.wide or gate.signed:
            places = [f"signed({place})" for place in places]
        formula = formula.format(*places)
        return f"word({formula})" if self.wide else f"({formula}) % M"

    def _copy_function(self, gate: Gate) -> str:
        for formula, *functions in _OPERATORS:
            if any(gate.function is function for function in functions):
                return formula
        name = f"gate{len(self.definitions) + 1}"
        node = _find_definition(gate)
        if isinstance(node, ast.Lambda):
            node = ast.FunctionDef(name, node.args, [ast.Return(node.body)], [], lineno=1)
        node.name = name
        self.definitions.append(ast.unparse(node))
        return f"{name}({', '.join(['{}'] * gate.arity)})"


def _find_definition(gate: Gate) -> ast.Lambda | ast.FunctionDef:
    """Find the code of a user's gate in its file, without annotations. It must need nothing from outside."""
    refusal = InputError(
        f"The gate {gate.name!r} cannot be exported. Define it in a file, by a function on a line of its own "
        "that uses only its arguments and Python's built-ins."
    )
    function = gate.function
    if not inspect.isfunction(function) or function.__closure__ or function.__defaults__:
        raise refusal
    try:
        module = ast.parse("".join(inspect.findsource(function)[0]))
    except (OSError, SyntaxError) as error:
        raise refusal from error
    definitions = [node for node in ast.walk(module) if isinstance(node, ast.Lambda | ast.FunctionDef)]
    found = [node for node in definitions if node.lineno == function.__code__.co_firstlineno]
    if len(found) != 1:
        raise refusal
    known = set(vars(builtins)) - set(function.__globals__)
    used = set()
    for node in ast.walk(found[0]):
        if isinstance(node, ast.FunctionDef):
            node.returns = None
        elif isinstance(node, ast.arg):
            node.annotation = None
    for node in ast.walk(found[0]):
        match node:
            case ast.arg(name) | ast.Name(name, ast.Store()):
                known.add(name)
            case ast.Name(name):
                used.add(name)
            case ast.Import() | ast.ImportFrom() | ast.Global():
                raise refusal
    if not used <= known:
        raise refusal
    return found[0]
