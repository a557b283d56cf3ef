"""Conformance checks, for `nram-bench check` and for any test suite."""

from nram_bench.checks.cases import Result
from nram_bench.checks.suite import (
    BACKEND_CHECKS,
    TASK_CHECKS,
    assert_passed,
    check_backend,
    check_plugin,
    check_task,
)

__all__ = [
    "BACKEND_CHECKS",
    "TASK_CHECKS",
    "Result",
    "assert_passed",
    "check_backend",
    "check_plugin",
    "check_task",
]
