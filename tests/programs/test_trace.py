import numpy as np

from nram_bench.machine.batch import Batch
from nram_bench.machine.controllers import MLP
from nram_bench.machine.gates import INC, READ, WRITE
from nram_bench.machine.layout import Machine
from nram_bench.machine.model import Model
from nram_bench.programs.render.trace_table import write_trace_table
from nram_bench.programs.trace import fuzzy_trace
from nram_bench.registry import Registry


def test_a_fuzzy_trace_has_the_chance_of_each_address_and_of_stopping():
    machine = Machine(1, (INC, READ, WRITE))
    # Read r1 or r1 + 1, write it to r1 + 1, and halt with chance 0.2.
    logits = machine.wiring([0, [0.25, 0.75], 1, 2, 1])
    logits[-1] = np.log(0.2 / 0.8)
    tensors = {"layers.0.weight": np.zeros((1, len(logits))), "layers.0.bias": logits}
    model, batch = Model.from_tensors(machine, MLP(), tensors), Batch([[3, 2, 1, 0]], steps=3)
    trace, addresses = fuzzy_trace(model, batch, Registry().backend("numpy"), halt=True)
    np.testing.assert_allclose(addresses[1], [[0, 0.25, 0.75, 0], [0, 0, 1, 0]], atol=1e-12)
    np.testing.assert_allclose([step["stop"] for step in trace[:-1]], [0.2, 0.16, 0.64])
    first_row = write_trace_table(trace).splitlines()[1]
    assert first_row == "   1 | 3 2 1 0 |  0 | [1] -> 2 (p=0.75) | [1] <- 2 (p=1.00) | 0.200"
    trace, _ = fuzzy_trace(model, batch, Registry().backend("numpy"), halt=False)
    assert [step["stop"] for step in trace[:-1]] == [0, 0, 1]
