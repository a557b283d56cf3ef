"""New keys for runs whose stored records came from other data files, such as an earlier prompt."""

from dataclasses import replace

from nram_bench.errors import warn
from nram_bench.runner.plan import Run, Series
from nram_bench.storage.data_files import find_changes
from nram_bench.storage.identity import digest
from nram_bench.storage.store import Store


def follow_edits(runs: list[Run], store: Store, *, may_be_remote: bool) -> list[Run]:
    """Return the runs under keys whose stored records, if any, read the files as they are now.

    Which files a run reads is known only afterwards, so they cannot be in its key from the start.
    """
    every_series = dict.fromkeys(run.series for run in runs)
    current = {series: _follow_series(series, store, may_be_remote) for series in every_series}
    return [run._replace(series=current[run.series]) for run in runs]


def _follow_series(series: Series, store: Store, may_be_remote: bool) -> Series:
    if not series.setup.own_parts():
        return series
    method = series.setup.recipe.method
    edited: set[str] = set()
    while True:
        records = store.list_series(series.key)
        changes: dict[str, str | None] = {}
        for files in {tuple(record.files.items()) for record in records}:
            changes |= find_changes(dict(files), method, may_be_remote=may_be_remote)
        if not changes:
            break
        edited.update(changes)
        labels = series.labels | {"method_key": digest([series.labels["method_key"], changes])[:12]}
        series = replace(series, key=digest([series.key, changes])[:16], labels=labels)
    if edited and not records:
        names = ", ".join(sorted(edited))
        warn(
            f"{names} changed since {method.name!r} was stored on {series.labels['task']}, so it runs again."
        )
    return series
