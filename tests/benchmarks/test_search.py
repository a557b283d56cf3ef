"""The search on raw memories: candidates a second, and seconds per solution."""

import pytest

import nram_bench

pytestmark = pytest.mark.short

CANDIDATES = 300_000
SEEDS = range(100, 105)


@pytest.fixture(autouse=True, scope="module")
def _compiled():
    nram_bench.run("access", method="search")


def report(benchmark, request, name, figure):
    benchmark.extra_info[name] = figure
    request.node.user_properties.append((name, figure))


@pytest.mark.parametrize("task", ["merge", "inorder"])
def test_candidates_a_second(benchmark, request, task):
    """By the run's own CPU seconds, which have all that the search does and leave the final test out."""
    benchmark.group = "search: a fixed number of candidates"
    options = {"method": "search", "overrides": {"candidates": CANDIDATES, "attempts": 1}}
    ((record, _),) = benchmark.pedantic(nram_bench.run, (task,), options, rounds=3)
    assert record.candidates == CANDIDATES
    report(benchmark, request, "candidates a second", round(record.candidates / record.cpu_seconds))


@pytest.mark.parametrize("task", ["copy", "walkbst", "gcd"])
def test_seconds_per_solution(benchmark, request, task):
    benchmark.group = "search: five solutions"
    results = benchmark.pedantic(nram_bench.run, (task,), {"method": "search", "seeds": SEEDS})
    records = [result.record for result in results]
    assert all(record.robust for record in records)
    seconds = sum(record.cpu_seconds for record in records) / len(records)
    report(benchmark, request, "seconds per solution", round(seconds, 3))
