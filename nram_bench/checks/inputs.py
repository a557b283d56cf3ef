"""The machines under test and random inputs for them.

Every number is exact in float32, so that all dtypes get the same case and share one reference result.
"""

from typing import Literal

import numpy as np

from nram_bench.machine import UNSCORED, Array, Batch, Controller, Gate, Machine, Model, gates
from nram_bench.machine.controllers import LSTM, MLP, RNN

Sharpness = Literal["soft", "nearly-sharp", "sharp"]
SHARPNESSES: tuple[Sharpness, ...] = ("soft", "nearly-sharp", "sharp")

# Stand-ins for plug-in gates. They are lopsided, so that a transposed or shifted table shows.
TABLE_GATES = (
    Gate("table0", 0, lambda: 3),
    Gate("table1", 1, lambda a: a * a + 1),
    Gate("table2", 2, lambda a, b: a * b + 2 * a + 1),
)
CONSTANT = gates.constant(-2)

CONTROLLERS: dict[str, Controller] = {
    "mlp": MLP((6, 5)),
    "mlp-linear": MLP(),
    "rnn": RNN((5,)),
    "lstm": LSTM((4, 3)),
}

# Some backends compile for each machine, slowly. So there are few, and cases vary everything else.
PAPER = Machine(4)
REPEATED = Machine(1, (gates.READ, gates.INC, gates.SUB, gates.WRITE) * 2)
NO_MEMORY = Machine(3, (gates.ONE, gates.NEGATE, gates.ADD, gates.EQ_ZERO))
# Six copies of one block, then the other core gates and a read between two writes. It has over 64 sources.
_BLOCK = (gates.READ, gates.INC, gates.ADD, gates.READ, gates.SUB, gates.LT, gates.ADD, gates.MIN)
_BLOCKS = (gates.ZERO, gates.ONE, gates.TWO, *_BLOCK * 6, gates.WRITE)
_OTHERS = tuple(gate for gate in gates.CORE_GATES if gate not in _BLOCKS)
LARGE = Machine(12, (*_BLOCKS, *_OTHERS, gates.READ, gates.WRITE))

_GRAINS = 2**20  # Probabilities are whole numbers of grains, so they add up to exactly 1.
_NEARLY_SHARP_LEAD = 7.0  # Leaves each other source about a thousandth of the weight.
_SHARP_FACTOR = 2.0**30  # Leaves them none, and overflows a softmax that is not shifted.


def with_plugin_gates(plugin_gates: tuple[Gate, ...]) -> Machine:
    return Machine(2, (gates.READ, CONSTANT, *TABLE_GATES, *gates.INTEGER_GATES, *plugin_gates, gates.WRITE))


def exact(values: Array) -> Array:
    return values.astype(np.float32).astype(np.float64)


def distributions(rng: np.random.RandomState, sharpness: Sharpness, *shape: int) -> Array:
    """Distributions along the last axis."""
    spread = {"soft": 1.0, "nearly-sharp": 1e-3, "sharp": 0.0}[sharpness]
    grains = np.floor(_GRAINS * spread * rng.dirichlet(np.ones(shape[-1]), shape[:-1]))
    peak = rng.randint(shape[-1], size=(*shape[:-1], 1)) == np.arange(shape[-1])
    return (grains + peak * (_GRAINS - grains.sum(axis=-1, keepdims=True))) / _GRAINS


def random_logits(rng: np.random.RandomState, sharpness: Sharpness, machine: Machine, count: int) -> Array:
    logits = 1.5 * rng.standard_normal((count, machine.logits))
    if sharpness == "nearly-sharp":
        logits += _leads(rng, machine, count)
    return exact(logits * _SHARP_FACTOR if sharpness == "sharp" else logits)


def _leads(rng: np.random.RandomState, machine: Machine, count: int) -> Array:
    leads = np.zeros((count, machine.logits))
    for wire in machine.wires:
        leads[np.arange(count), rng.randint(wire.start, wire.stop, size=count)] = _NEARLY_SHARP_LEAD
    return leads


def random_model(
    rng: np.random.RandomState,
    sharpness: Sharpness,
    machine: Machine,
    controller: Controller,
    halt_bias: float,
) -> Model:
    """A controller that does not name its output layer always gets soft weights."""
    tensors = {
        name: rng.standard_normal(shape) * (1.5 / np.sqrt(shape[0]) if len(shape) > 1 else 0.5)
        for name, shape in controller.shapes(machine.registers, machine.logits).items()
    }
    if controller.output_layer:
        weight, bias = (tensors[name] for name in controller.output_layer)
        bias[-1] += halt_bias
        if sharpness == "nearly-sharp":
            bias += _leads(rng, machine, 1)[0]
        if sharpness == "sharp":
            weight *= _SHARP_FACTOR
            bias *= _SHARP_FACTOR
    model = Model.from_tensors(machine, controller, tensors)
    return model.with_weights(exact(model.weights))


def random_batch(rng: np.random.RandomState, machine: Machine, count: int, modulus: int, steps: int) -> Batch:
    """Each example has its own scored slots and step limit, as when sizes are mixed."""
    filled = max(1, machine.registers - 1) if machine.uses_memory else machine.registers
    columns = filled + (modulus if machine.uses_memory else 0)
    start, expected = rng.randint(modulus, size=(2, count, columns))
    start[:, :filled] *= rng.random_sample((count, filled)) < 0.7  # Zeros are all that a controller sees.
    unscored = rng.random_sample((count, columns)) < 0.5
    unscored[np.arange(count), rng.randint(columns, size=count)] = False
    expected[unscored] = UNSCORED
    limits = rng.randint(1, steps + 1, size=count)
    limits[count // 2] = steps
    return Batch(start, expected, limits, filled_registers=filled, modulus=modulus)
