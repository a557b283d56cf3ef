import numpy as np
import pytest

from nram_bench.checks.inputs import random_batch, random_model
from nram_bench.machine.controllers import MLP
from nram_bench.machine.discrete import run_discrete
from nram_bench.machine.gates import PAPER_GATES
from nram_bench.machine.layout import Machine


@pytest.mark.parametrize("seed", range(30))
def test_skipping_dead_gates_changes_no_answer(seed):
    rng = np.random.RandomState(seed)
    machine = Machine(1 + seed % 3, PAPER_GATES * 3)
    model = random_model(rng, "sharp", machine, MLP(()), halt_bias=0)
    batch = random_batch(rng, machine, count=20, modulus=7, steps=9)
    # An observer is shown every gate's result, so with one none is skipped.
    expected = run_discrete(model, batch, halt=False, observe=lambda step: None)
    np.testing.assert_array_equal(run_discrete(model, batch, halt=False).slots(), expected.slots())
