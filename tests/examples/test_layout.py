"""Typed values in memory."""

import numpy as np
import pytest

import nram_bench as nb
from nram_bench.examples.layout import Layout

SIGNATURE = nb.Signature(
    (("xs", "list[int]"), ("k", "int"), ("text", "str")), (("ys", "list[int]"), ("flag", "bool"))
)
EXAMPLE = nb.Example(([7, -1], -2, "A"), ([-3], True))


def test_the_header_comes_first_then_the_items_and_the_rooms():
    (start,), (expected,) = Layout(SIGNATURE).encode([EXAMPLE], room=2, modulus=200)
    assert start.tolist() == [9, 2, 198, 11, 1, 12, 0, 0, 14, 7, 199, 65, 0, 0]
    assert {cell: value for cell, value in enumerate(expected) if value != nb.UNSCORED} == {
        6: 1,
        7: 1,
        12: 197,
    }


@pytest.mark.parametrize(
    "example",
    [EXAMPLE, nb.Example(([], 0, ""), ([], False)), nb.Example(([-(2**31)], 2**31 - 1, "🙂"), ([0], True))],
)
def test_values_come_back_as_they_were(example):
    layout = Layout(SIGNATURE)
    (start, _), (expected, _) = layout.encode([example, EXAMPLE], room=2)
    assert (layout.decode_inputs(start), layout.decode(start, expected)) == example


def test_cells_that_hold_no_value_of_the_type_read_as_none():
    layout = Layout(SIGNATURE)
    (start,), _ = layout.encode([EXAMPLE], room=2)
    final = start.copy()
    final[6:8] = 3, 2
    assert layout.decode(start, final) == (None, None)


def test_a_small_memory_takes_only_examples_that_do_not_wrap_round():
    def double(n: int) -> int:
        return 2 * n

    task = nb.load_task(double, sampler=lambda rng, size: rng.randint(-20, 21))
    start, expected = task.sample(np.random.RandomState(0), 1, 50, 30)
    assert (nb.signed(expected[:, 1], 30) == 2 * nb.signed(start[:, 0], 30)).all()
    assert (nb.signed(start[:, 0], 30) < 0).any()


@pytest.mark.parametrize("inputs", [(), (("class", "int"),), (("x", "float"),), (("x", "int"), ("x", "int"))])
def test_a_signature_takes_only_python_names_and_the_four_types(inputs):
    with pytest.raises(nb.InputError):
        nb.Signature(inputs, (("y", "int"),))
