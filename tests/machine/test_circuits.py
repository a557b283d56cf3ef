"""Programs as tables of circuits."""

import numpy as np
import pytest

import nram_bench as nb
from nram_bench.checks.inputs import random_batch
from nram_bench.machine import gates
from nram_bench.machine.circuits import tabulate_controller

MACHINE = nb.Machine(3, (gates.READ, gates.INC, gates.SUB, gates.WRITE))
REFERENCE = nb.get_backend("numpy")


def draw_programs(count, cases):
    return np.random.RandomState(0).randint(MACHINE.choices, size=(count, cases, len(MACHINE.choices)))


@pytest.mark.parametrize("cases", [1, 2, 8])
def test_a_tables_model_chooses_its_circuits_in_both_modes(cases):
    (table,) = draw_programs(1, cases)
    model = nb.model_from_circuits(MACHINE, table.tolist())
    np.testing.assert_array_equal(tabulate_controller(model), np.tile(table, (8 // cases, 1)))
    batch = random_batch(np.random.RandomState(0), MACHINE, count=9, modulus=5, steps=6)
    (outcome,) = REFERENCE.run_discrete(model, [batch])
    np.testing.assert_allclose(REFERENCE.output(model, batch).slots(), np.eye(5)[outcome.slots()], atol=1e-12)


def test_a_case_has_a_bit_for_each_register_that_is_zero():
    machine = nb.Machine(3, [nb.constant(case) for case in range(4)])
    table = [[0, 1, 3 + case, 1] for case in range(4)]  # The last register takes the case's number.
    batch = nb.Batch([[1, 1], [0, 1], [1, 0], [0, 0]], filled_registers=2, modulus=9)
    assert nb.run_circuits(machine, [table], batch).registers[0, :, 2].tolist() == [0, 1, 2, 3]


def test_many_programs_are_judged_as_each_would_be_alone():
    programs = draw_programs(30, 2)
    batch = random_batch(np.random.RandomState(0), MACHINE, count=9, modulus=2, steps=6)
    outcome = nb.run_circuits(MACHINE, programs, batch)
    alone = [nb.run_discrete(nb.model_from_circuits(MACHINE, table), batch) for table in programs]
    np.testing.assert_array_equal(outcome.wrong_cells(batch), [each.wrong_cells(batch) for each in alone])
    np.testing.assert_array_equal(outcome.right(batch), [each.right(batch) for each in alone])
    assert 0 < outcome.right(batch).mean() < 1


def with_choice(value):
    programs = draw_programs(2, 2)
    programs[1, 0, 0] = value
    return programs


@pytest.mark.parametrize(
    ("circuits", "message"),
    [
        (with_choice(3), r"The choice at \[1, 0, 0\] must be from 0 to 2, not 3"),
        (with_choice(-1), "must be from 0 to 2, not -1"),
        (with_choice(-1).astype(np.uint64), "must be from 0 to 2, not 1844"),
        (draw_programs(2, 2)[..., 1:], "has 10 choices"),
        (draw_programs(2, 3), "a power of two up to 8, not 3"),
        (draw_programs(2, 16), "a power of two up to 8, not 16"),
        (draw_programs(2, 0), "a power of two up to 8, not 0"),
        (draw_programs(0, 2), "at least one program"),
        (draw_programs(2, 2)[0], "program × case × choice"),
        (draw_programs(2, 2) / 1, "array of integers"),
    ],
)
def test_a_table_that_is_no_program_is_refused(circuits, message):
    with pytest.raises(nb.InputError, match=message):
        nb.run_circuits(MACHINE, circuits, nb.Batch([[0, 1]]))
