"""The search on typed tasks: candidates a second, and seconds per solution."""

import itertools

import numpy as np
import pytest

import nram_bench as nb
from nram_search.structured.climber import Climb
from nram_search.structured.enumeration.enumerator import Enumerator
from nram_search.structured.explorer import Explorer
from nram_search.structured.pool import Case, Weights

short = pytest.mark.short


def draw_cases(task):
    rng = np.random.RandomState(100)
    sized = [(example, size) for size in task.train_sizes for example in task.draw(rng, size, 4)]
    return [Case(example, size, task.example_steps(example, size)) for example, size in sized]


def record_rate(benchmark, candidates):
    assert candidates > 10_000
    if benchmark.stats:
        benchmark.extra_info["candidates a second"] = round(candidates / benchmark.stats["median"])


@pytest.mark.parametrize("name", [pytest.param("lis", marks=short), "hops"])
def test_climbing(benchmark, name):
    """Climbs from the empty program on 32 examples."""
    benchmark.group = "typed search: candidates"
    task = nb.get_task(name)
    explorer = Explorer(task.signature, 0, draw_cases(task), False, np.random.RandomState(100))
    climber = explorer.climber
    how = Climb(work=20_000_000, temperature=0.01, size_penalty=0.01, most_instructions=3000)

    def climb():
        before = climber.candidates
        climber.climb(
            explorer.best.program, explorer.grammar, explorer.pool, np.arange(8, 40), Weights(), how
        )
        return climber.candidates - before

    record_rate(benchmark, benchmark.pedantic(climb, rounds=7))


def test_enumerating(benchmark):
    """One whole round on 40 examples."""
    benchmark.group = "typed search: candidates"
    task = nb.get_task("lis")
    examples = [case.example for case in draw_cases(task)]

    def enumerate_all():
        enumerator = Enumerator(task.signature, examples, 0, [], width=1500)
        list(enumerator.propose())
        return enumerator.take_counts()[0]

    record_rate(benchmark, benchmark.pedantic(enumerate_all, rounds=3))


@pytest.mark.parametrize("name", [pytest.param("maxsubarray", marks=short), "convolution", "select"])
def test_solution(benchmark, name):
    """Whole runs on seeds from 100, with their validation and their final test."""
    benchmark.group = "typed search: seconds per solution"
    seeds = itertools.count(100)

    def solve():
        (result,) = nb.run(name, method="search", seeds=next(seeds), seconds=150)
        assert result.record.solved

    benchmark.pedantic(solve, rounds=3, warmup_rounds=1)
