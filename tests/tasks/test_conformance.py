"""Every installed task passes the checks that `nram-bench check` runs."""

import pytest

from nram_bench.checks import assert_passed, check_task
from nram_bench.registry import Registry


@pytest.mark.usefixtures("test_set_size")
@pytest.mark.parametrize("task", Registry().names("task"))
def test_the_task_conforms(task):
    results = check_task(task)
    assert_passed(results)
    assert all(result.cases for result in results)
