"""Gradient descent on functions and files."""

import numpy as np
import pytest

import nram_bench
from nram_bench import InputError


def product(a: int, b: int) -> int:
    return a * b


def draw_small(rng, size):
    return int(rng.randint(-size, size + 1)), int(rng.randint(-3, 4))


def test_a_function_drawn_with_small_values_is_learned_for_large_ones():
    task = nram_bench.load_task(product, sampler=draw_small)
    overrides = ["gates=zero one const_2 read inc read mul slt const_-3 write", "validation.examples=32"]
    ((record, model),) = nram_bench.run(task, method="gradient", overrides=overrides, updates=2_000)
    assert (record.fit, record.solved, record.robust) == (True, True, True)
    large = task.wide_batch([nram_bench.Example((-30_000, 1_234), (-37_020_000,))], 1)
    assert nram_bench.run_discrete(model, large).right(large).all()


def test_a_batch_has_room_for_a_smaller_size_that_needs_more_cells():
    def draw_shrinking(rng, size):
        return int(rng.randint(max(1, 40 - 4 * size))), 1

    task = nram_bench.load_task(product, sampler=draw_shrinking)
    assert task.cells(1) > task.cells(5)
    ((record, _),) = nram_bench.run(
        task, method="gradient", overrides=["curriculum.enabled=false"], updates=1
    )
    assert record.status == "finished"


def test_a_function_with_large_values_is_refused_with_the_fix():
    with pytest.raises(InputError, match=r"too large for fuzzy mode.*--method search"):
        nram_bench.run(product, method="gradient")


def test_a_file_gets_steps_for_its_longest_list(tmp_path):
    rows = "".join(f"[{' '.join(['1'] * length)}],{length}\n" for length in range(8))
    (file := tmp_path / "ones.csv").write_text(f"xs,output\n{rows}xs,output\n[2],1\n")
    overrides = {"machine.steps": [2, 3], "step_factor": 1}
    ((_, model),) = nram_bench.run(file, method="gradient", updates=1, overrides=overrides)
    assert model.step_limit == (0, 2 * 7 + 3)


def test_a_raw_memory_that_would_take_days_is_refused_with_the_fix():
    class Roomy(nram_bench.Task):
        name, train_sizes, step_limit = "roomy", range(1, 9), (2, 4)

        def cells(self, size):
            return 1_000

        def sample(self, rng, size, count, memory_size):
            start = rng.randint(memory_size, size=(count, memory_size))
            return nram_bench.Examples(start, np.zeros_like(start))

    with pytest.raises(InputError, match=r"M = 1,000 is too large.*--method search"):
        nram_bench.run(Roomy)
