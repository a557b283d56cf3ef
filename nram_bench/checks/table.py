"""Results as plain-text tables."""

from collections.abc import Sequence

from tabulate import tabulate

from nram_bench.checks.cases import Result


def checks_by_subject(results: Sequence[Result]) -> str:
    """A row for each check and dtype, and a column for each backend."""
    subjects = list(dict.fromkeys(result.subject for result in results))
    checks = list(dict.fromkeys(result.check for result in results))
    cells = {(result.check, result.dtype, result.subject): result for result in results}
    rows = [
        [check, dtype, *(_cell(cells.get((check, dtype, subject))) for subject in subjects)]
        for check in checks
        for dtype in sorted({result.dtype or "" for result in results})
    ]
    return tabulate(rows, ["check", "dtype", *subjects], disable_numparse=True)


def subjects_by_check(heading: str, results: Sequence[Result]) -> str:
    """A row for each task or other plug-in, and a column for each check."""
    checks = list(dict.fromkeys(result.check for result in results))
    cells = {(result.subject, result.check): result for result in results}
    rows = [
        [subject, *(_cell(cells.get((subject, check))) for check in checks)]
        for subject in dict.fromkeys(result.subject for result in results)
    ]
    return tabulate(rows, [heading, *checks], disable_numparse=True)


def _cell(result: Result | None) -> str:
    if result is None or not (result.cases or result.failure):
        return "-"
    if not result.tolerance:
        return "FAIL" if result.failure else "ok"
    error, tolerance = f"{result.error:.1e}", f"{result.tolerance:.1e}"
    return f"FAIL {error} > {tolerance}" if result.failure else f"{error} < {tolerance}"
