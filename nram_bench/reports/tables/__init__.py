"""The tables. A new one is a function with `@define_table` in any module of this folder."""

import importlib
import pkgutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache

from nram_bench.reports.cells import explain_backends, explain_scores
from nram_bench.reports.report import Maker, Report, make_each
from nram_bench.reports.table import Table

_Make = Callable[[Report], Table | None]
_DEFINED: dict[tuple[int, str], Maker[Table]] = {}


def define_table(
    name: str, *, place: int, needs: str = "runs", is_usual: Callable[[Report], bool] = lambda report: True
) -> Callable[[_Make], _Make]:
    """Offer a table to `--table`, to every format and to bundles. Tables stand in the order of `place`."""

    def register(make: _Make) -> _Make:
        _DEFINED[place, name] = Maker(make, needs, is_usual)
        return make

    return register


@cache
def list_tables() -> dict[str, Maker[Table]]:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return {name: _DEFINED[place, name] for place, name in sorted(_DEFINED)}


def make_tables(report: Report, names: Sequence[str] = (), usual: Iterable[str] = ()) -> dict[str, Table]:
    """Make the named tables, or else those of the `usual` ones, by default all, that these results have."""
    tables = make_each(report, "table", list_tables(), names, usual or list_tables())
    return {name: _add_shared_notes(table, report) for name, table in tables.items()}


def _add_shared_notes(table: Table, report: Report) -> Table:
    if not table.counts_runs:
        return table
    notes = [*report.notes, *explain_scores(report.runs, [report.score])]
    if "backend" in table.keys:
        notes += explain_backends(report.runs)
    return replace(table, notes=list(dict.fromkeys([*notes, *table.notes])))
