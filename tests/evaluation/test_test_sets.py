import hashlib

import numpy as np
import pytest

from nram_bench import StepLimit, get_task
from nram_bench.evaluation import test_sets

# A change to any of these moves scores, so it needs a new protocol version.
HASHES = {
    "access": "c2bc4a1e468be0a6",
    "increment": "86ca3c4909b1c32f",
    "copy": "861b0f117067c59a",
    "reverse": "6030cf34c8c713aa",
    "swap": "e7eea279fe5bf8bb",
    "permutation": "b1af6ccf3eeb9efb",
    "listk": "91249651c8225e97",
    "listsearch": "d3f45b043a542a18",
    "merge": "c490e4e1b76d58a9",
    "walkbst": "ef17d97f652f84e5",
    "registers": "4a8ebe8e67fbbb50",
}


@pytest.mark.parametrize("name", HASHES)
def test_the_test_sets_are_frozen(name):
    task, digest = get_task(name), hashlib.sha256()
    for make in (test_sets.fit_set, test_sets.solved_set, test_sets.robust_set, test_sets.extrapolation_set):
        for batches in make(task).values():
            for batch in batches:
                for array in (batch.start, batch.expected, batch.steps):
                    digest.update(array.astype("<i8").tobytes())
    assert (test_sets.PROTOCOL, digest.hexdigest()[:16]) == (2, HASHES[name])


def shape_of(batches):
    return sum(map(len, batches)), [batch.modulus for batch in batches], {batch.longest for batch in batches}


def test_sizes_memories_and_limits_follow_the_protocol():
    task = get_task("merge")
    solved, robust = test_sets.solved_set(task), test_sets.robust_set(task)
    assert list(test_sets.fit_set(task)) == list(range(2, 11))
    assert list(solved) == [*range(2, 11), 15, 20, 30, 40, 50]
    assert shape_of(solved[50]) == (200, [105, 106, 107, 108], {308})
    assert list(robust) == [5, 50, 1000]
    assert shape_of(robust[1000]) == (20, [4010, 4011, 4012, 4013], {4 * 6008})
    assert shape_of(test_sets.fit_set(get_task("access"))[1]) == (200, [8, 9, 10, 11], {8})


@pytest.mark.parametrize(("own", "steps"), [(None, 20), (StepLimit(1, 2), 5), (StepLimit(9, 9), 20)])
def test_a_model_can_lower_the_step_limit_but_not_raise_it(own, steps):
    examples = {3: test_sets.draw(get_task("copy"), np.random.RandomState(0), 3, 10)}
    assert {batch.longest for batch in test_sets.under_limit(examples, own)[3]} == {steps}
